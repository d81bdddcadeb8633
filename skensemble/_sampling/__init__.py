"""Which rows a member sees."""
