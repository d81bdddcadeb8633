"""X, y and weights on their way in."""
