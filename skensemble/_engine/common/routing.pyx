"""Gives Python the flags of a stored split, which `routing.pxd` defines."""
