"""Seeing what a model has learnt, and why combining helps."""

from ._bias_variance import bias_variance
from ._diversity import diversity

__all__ = ["bias_variance", "diversity"]
