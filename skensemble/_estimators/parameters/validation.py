"""Constraints on the values of parameters, each with its text for docstrings."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type."""


class Constraint(NamedTuple):
    """A test of a value, and its description. `a | b` accepts what either does."""

    text: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            f"{self.text} or {other.text}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


class Parameter(NamedTuple):
    constraint: Constraint
    text: str


def instance(text: str, *types: type) -> Constraint:
    return Constraint(text, lambda value: isinstance(value, types))


def having(text: str, *methods: str) -> Constraint:
    """An object that has these methods."""
    return Constraint(
        text,
        lambda value: (
            not isinstance(value, type) and all(hasattr(value, m) for m in methods)
        ),
    )


def one_of(*options: str) -> Constraint:
    return Constraint(
        "{" + ", ".join(f'"{option}"' for option in options) + "}",
        lambda value: isinstance(value, str) and value in options,
    )


def integer(low: int, high: int = 2**31 - 1) -> Constraint:
    return Constraint(
        f"int >= {low}",
        lambda value: isinstance(value, Integral) and low <= int(value) <= high,
    )


def number(low: float, high: float = math.inf, ends: str = "[)") -> Constraint:
    """A number in an interval. `ends` tells which ends are included."""

    def accepts(value: Any) -> bool:
        above = isinstance(value, Real) and (
            low <= float(value) if ends[0] == "[" else low < float(value)
        )
        return above and (value <= high if ends[1] == "]" else value < high)

    return Constraint(f"float in {ends[0]}{low:g}, {high:g}{ends[1]}", accepts)


def share(high: float = 1.0, ends: str = "(]") -> Constraint:
    """A float that is a share. An int is refused, since it would mean a count."""
    text, accepts = number(0, high, ends)
    return Constraint(
        text, lambda value: not isinstance(value, Integral) and accepts(value)
    )


def _are_scorers(value: Any) -> bool:
    if not (isinstance(value, list | tuple | dict) and value):
        return False
    scorers = value.values() if isinstance(value, dict) else ()
    return all(isinstance(name, str) for name in value) and all(
        isinstance(scorer, str) or callable(scorer) for scorer in scorers
    )


SCORERS = Constraint("list of str or dict of scorers", _are_scorers)
NONE = Constraint("None", lambda value: value is None)
BOOL = instance("bool", bool, np.bool_)
DICT = instance("dict", dict)
ARRAY = Constraint("array-like", lambda value: np.ndim(value) == 1)
CALLABLE = Constraint("callable", callable)
SEED = integer(0, 2**32 - 1) | instance("RandomState", np.random.RandomState) | NONE
JOBS = Constraint(
    "non-zero int", lambda value: isinstance(value, Integral) and value != 0
)
