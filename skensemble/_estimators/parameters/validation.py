"""Kinds of parameter values. Each knows how to describe itself."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has a wrong value or type."""


class Kind(NamedTuple):
    text: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Kind") -> "Kind":
        return Kind(
            f"{self.text} or {other.text}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


class Parameter(NamedTuple):
    kind: Kind
    text: str


def instance(text: str, *types: type) -> Kind:
    return Kind(text, lambda value: isinstance(value, types))


def having(text: str, *methods: str) -> Kind:
    return Kind(
        text,
        lambda value: (
            not isinstance(value, type) and all(hasattr(value, m) for m in methods)
        ),
    )


def one_of(*options: str) -> Kind:
    return Kind(
        "{" + ", ".join(f'"{option}"' for option in options) + "}",
        lambda value: isinstance(value, str) and value in options,
    )


def integer(low: int, high: int = 2**31 - 1) -> Kind:
    return Kind(
        f"int >= {low}",
        lambda value: isinstance(value, Integral) and low <= int(value) <= high,
    )


def number(low: float, high: float = math.inf, ends: str = "[)") -> Kind:
    def accepts(value: Any) -> bool:
        above = isinstance(value, Real) and (
            low <= float(value) if ends[0] == "[" else low < float(value)
        )
        return above and (value <= high if ends[1] == "]" else value < high)

    return Kind(f"float in {ends[0]}{low:g}, {high:g}{ends[1]}", accepts)


def share(high: float = 1.0, ends: str = "(]") -> Kind:
    """A float that stands beside an int, which means a count instead."""
    text, accepts = number(0, high, ends)
    return Kind(text, lambda value: not isinstance(value, Integral) and accepts(value))


NONE = Kind("None", lambda value: value is None)
BOOL = instance("bool", bool, np.bool_)
DICT = instance("dict", dict)
ARRAY = Kind("array-like", lambda value: np.ndim(value) == 1)
CALLABLE = Kind("callable", callable)
SEED = integer(0, 2**32 - 1) | instance("RandomState", np.random.RandomState) | NONE
JOBS = Kind("non-zero int", lambda value: isinstance(value, Integral) and value != 0)
