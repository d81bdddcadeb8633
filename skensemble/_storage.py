"""The stored form of fitted state.

A pickle names only public classes. Private objects are stored as dictionaries under the
fixed names that `stored_as` gives them, so their classes can move or be renamed. A
change to their fields needs a new FORMAT_VERSION and an entry in MIGRATIONS.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

FORMAT_VERSION = 4

# A migration edits the fields of one stored object in place. It also gets the object's
# kind: its `stored_as` name, or ESTIMATOR for the attributes of a public estimator.
Migration = Callable[[str, dict[str, Any]], None]
ESTIMATOR = "estimator"


def _no_change(kind: str, parts: dict[str, Any]) -> None:
    """For a format that only added encodings of arrays, or fields with defaults."""


def _reset_ignored_parameters(kind: str, parts: dict[str, Any]) -> None:
    """Gradient boosting refuses these since format 4, and could not be fitted again."""
    if kind == ESTIMATOR and "l2_regularization" in parts:
        if "gamma" in parts and parts["loss"] != "focal":
            parts["gamma"] = None
        if "alpha" in parts and parts["loss"] not in ("huber", "quantile"):
            parts["alpha"] = 0.9


# MIGRATIONS[n] turns format n into n + 1. Each new FORMAT_VERSION needs an entry.
MIGRATIONS: dict[int, Migration] = {
    1: _no_change,
    2: _no_change,
    3: _reset_ignored_parameters,
}

_VERSION = "_format_version"
_KIND, _NARROWED, _SPARSE = "skensemble_kind", "narrowed array", "sparse rows"
_MIN_NARROWED = 2048  # shorter arrays are not worth the time
_MAX_FILLED = 0.5  # of a table's cells, for it to be stored sparsely
_CLASSES: dict[str, type] = {}
_FORMS: dict[type, tuple[str, list[str], tuple[str, ...]]] = {}

_Class = TypeVar("_Class", bound=type)


def stored_as(name: str, counts: tuple[str, ...] = ()) -> Callable[[_Class], _Class]:
    """Register a dataclass. Its `check` method, if any, is called after loading.

    The arrays named in `counts` often hold only small integers, and are then stored in
    a narrower type.
    """

    def register(cls: _Class) -> _Class:
        _CLASSES[name] = cls
        _FORMS[cls] = name, [part.name for part in fields(cls)], counts
        return cls

    return register


def pack_state(attributes: dict[str, Any]) -> dict[str, Any]:
    """An estimator's attributes in their stored form, for `__getstate__`."""
    state = {name: _pack(value) for name, value in attributes.items()}
    return {**state, _VERSION: FORMAT_VERSION}


def unpack_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes, migrated to the present format, for `__setstate__`."""
    state = dict(state)
    version = state.pop(_VERSION, None)
    require(isinstance(version, int) and version > 0, "it has no format version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format {version}, and this skensemble reads formats "
            f"up to {FORMAT_VERSION}. Upgrade skensemble."
        )
    migrations = [MIGRATIONS[old] for old in range(version, FORMAT_VERSION)]
    return _unpack_fields(ESTIMATOR, state, migrations)


def _unpack_fields(
    kind: str, stored: dict[str, Any], migrations: list[Migration]
) -> dict[str, Any]:
    """Nested objects are migrated and built before the object that holds them."""
    parts = {
        name: _unpack(part, migrations)
        for name, part in stored.items()
        if name != _KIND
    }
    for migrate in migrations:
        migrate(kind, parts)
    return parts


def _pack(value: Any) -> Any:
    if type(value) not in _FORMS:
        return [_pack(item) for item in value] if type(value) is list else value
    kind, names, counts = _FORMS[type(value)]
    packed = {_KIND: kind}
    for name in names:
        shrink = _narrow if name in counts else _without_zeros
        packed[name] = shrink(_pack(getattr(value, name)))
    return packed


def _without_zeros(table: Any) -> Any:
    """Store a mostly zero matrix sparsely, as suits the leaves of many classes."""
    is_table = isinstance(table, np.ndarray) and table.ndim == 2 and table.dtype == "f8"
    if not is_table or table.size < _MIN_NARROWED or table.shape[1] < 3:
        return table
    is_filled = table != 0
    if np.count_nonzero(is_filled) > _MAX_FILLED * table.size:
        return table
    rows, columns = np.divmod(np.flatnonzero(is_filled), table.shape[1])
    return {
        _KIND: _SPARSE,
        "width": table.shape[1],
        "sizes": _narrow(np.bincount(rows, minlength=len(table))),
        "places": _narrow(columns),
        "cells": _narrow(table[rows, columns]),
    }


def _with_zeros(width: int, sizes: Any, places: Any, cells: Any) -> np.ndarray:
    """Undo `_without_zeros`, without trusting the stored parts."""
    require(
        all(isinstance(a, np.ndarray) and a.ndim == 1 for a in (sizes, places, cells))
        and sizes.dtype == places.dtype
        and sizes.dtype.kind == "i"
        and cells.dtype == "f8"
        and isinstance(width, int)
        and 0 < width < 2**31
        and ((sizes >= 0) & (sizes <= width)).all()
        and sizes.sum() == len(places) == len(cells)
        and ((places >= 0) & (places < width)).all(),
        "the parts of a sparse table do not agree",
    )
    flat = np.repeat(np.arange(len(sizes)) * width, sizes) + places
    require((np.diff(flat) > 0).all(), "a sparse table lists a cell twice")
    table = np.zeros((len(sizes), width))
    table.put(flat, cells)
    return table


def _narrow(array: np.ndarray) -> Any:
    """Store an array as uint8 or uint16 if that loses nothing."""
    if array.size >= _MIN_NARROWED:
        for dtype in (np.uint8, np.uint16):
            with np.errstate(invalid="ignore"):
                narrowed = array.astype(dtype)
            if (narrowed == array).all():
                return {_KIND: _NARROWED, "array": narrowed, "dtype": array.dtype.name}
    return array


def _unpack(value: Any, migrations: list[Migration]) -> Any:
    if type(value) is list:
        return [_unpack(item, migrations) for item in value]
    if type(value) is not dict or _KIND not in value:
        return value
    if value[_KIND] == _NARROWED:
        return value["array"].astype(value["dtype"])
    parts = _unpack_fields(value[_KIND], value, migrations)
    if value[_KIND] == _SPARSE:
        return _with_zeros(**parts)
    loaded = _CLASSES[value[_KIND]](**parts)
    if hasattr(loaded, "check"):
        loaded.check()
    return loaded


def require(condition: Any, what: str) -> None:
    """Refuse a stored model that fails a check."""
    if not condition:
        raise ValueError(f"This stored model is damaged: {what}. Fit it again.")
