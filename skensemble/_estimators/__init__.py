"""The public classes: defaults, documentation and a choice of parts."""
