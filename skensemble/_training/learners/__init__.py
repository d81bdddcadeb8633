"""The kinds of member that the two loops can fit."""
