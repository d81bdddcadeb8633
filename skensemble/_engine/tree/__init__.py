"""The tree grower, and the split search for classes and targets."""
