"""The stored form of fitted state.

A pickle names public classes only. Private state is flattened into dictionaries under
fixed names, so its classes are free to move.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

FORMAT_VERSION = 1

_KIND = "skensemble_kind"
_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}

_Class = TypeVar("_Class", bound=type)


def stored_as(name: str) -> Callable[[_Class], _Class]:
    """Register a dataclass. Its `check` method, if any, vets what is loaded."""

    def register(cls: _Class) -> _Class:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def pack(value: Any) -> Any:
    if type(value) in _NAMES:
        packed = {part.name: pack(getattr(value, part.name)) for part in fields(value)}
        return {_KIND: _NAMES[type(value)], **packed}
    return [pack(item) for item in value] if type(value) is list else value


def unpack(value: Any) -> Any:
    if type(value) is list:
        return [unpack(item) for item in value]
    if type(value) is not dict or _KIND not in value:
        return value
    parts = {name: unpack(part) for name, part in value.items() if name != _KIND}
    loaded = _CLASSES[value[_KIND]](**parts)
    if hasattr(loaded, "check"):
        loaded.check()
    return loaded


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"This stored model is damaged: {what}. Fit it again.")
