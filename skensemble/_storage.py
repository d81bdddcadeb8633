"""The stored form of fitted state.

A pickle names public classes only. Private state is flattened into dictionaries under
fixed names, so its classes are free to move.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

FORMAT_VERSION = 2

_KIND, _NARROWED = "skensemble_kind", "narrowed array"
_FEWEST_NARROWED = 2048  # shorter arrays are not worth the time
_CLASSES: dict[str, type] = {}
_FORMS: dict[type, tuple[str, list[str], tuple[str, ...]]] = {}

_Class = TypeVar("_Class", bound=type)


def stored_as(name: str, counts: tuple[str, ...] = ()) -> Callable[[_Class], _Class]:
    """Register a dataclass. Its `check` method, if any, vets what is loaded.

    The arrays named in `counts` often hold only small integers, and are then narrowed.
    """

    def register(cls: _Class) -> _Class:
        _CLASSES[name] = cls
        _FORMS[cls] = name, [part.name for part in fields(cls)], counts
        return cls

    return register


def pack(value: Any) -> Any:
    if type(value) not in _FORMS:
        return [pack(item) for item in value] if type(value) is list else value
    kind, names, counts = _FORMS[type(value)]
    packed = {name: pack(getattr(value, name)) for name in names}
    return {_KIND: kind, **packed, **{name: _narrow(packed[name]) for name in counts}}


def _narrow(array: np.ndarray) -> Any:
    if array.size >= _FEWEST_NARROWED:
        for dtype in (np.uint8, np.uint16):
            with np.errstate(invalid="ignore"):
                narrowed = array.astype(dtype)
            if (narrowed == array).all():
                return {_KIND: _NARROWED, "array": narrowed, "dtype": array.dtype.name}
    return array


def unpack(value: Any) -> Any:
    if type(value) is list:
        return [unpack(item) for item in value]
    if type(value) is not dict or _KIND not in value:
        return value
    if value[_KIND] == _NARROWED:
        return value["array"].astype(value["dtype"])
    parts = {name: unpack(part) for name, part in value.items() if name != _KIND}
    loaded = _CLASSES[value[_KIND]](**parts)
    if hasattr(loaded, "check"):
        loaded.check()
    return loaded


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"This stored model is damaged: {what}. Fit it again.")
