"""Leaving the levels that a model does not use out of its stored and exported forms.

Such a level goes where a new one does, so the model predicts the same without it. None
holds its place, since the trees know the levels by their places.
"""

from dataclasses import replace

import numpy as np

from .column_values import TEXT
from .feature_types import Category, Kind, fold
from .schema import Schema
from .text import BLANKS

# For each category that a model reads, which levels it tells from a new one.
LevelUse = dict[int, np.ndarray]


def add_use(use: LevelUse, more: LevelUse) -> LevelUse:
    return use | {
        column: mask | use.get(column, False) for column, mask in more.items()
    }


def without_unused(schema: Schema, use: LevelUse) -> Schema:
    kinds = [
        _only(kind, use.get(column)) if isinstance(kind, Category) else kind
        for column, kind in schema.kind_of.items()
    ]
    return replace(schema, kinds=kinds)


def _only(kind: Category, is_used: np.ndarray | None) -> Category:
    if is_used is None:
        return replace(kind, levels=(None,) * len(kind.levels))
    if is_used.all():
        return kind
    pairs = list(zip(kind.levels, is_used.tolist(), strict=False))
    if kind.holds == TEXT:
        # Without "US", that text would be read as a spelling of "us", and without
        # "None" as a missing value.
        kept = {fold(level) for level, used in pairs if used and level is not None}
        kept |= set(BLANKS)
        pairs = [(x, used or (x is not None and fold(x) in kept)) for x, used in pairs]
    return replace(kind, levels=tuple(x if used else None for x, used in pairs))


def with_vacancies_filled(schema: Schema, fresh: Schema) -> Schema:
    """For a warm start: the levels of `fresh` take the places of those left out."""
    kinds = list(schema.kinds)
    for place, (column, kind) in enumerate(schema.kind_of.items()):
        other = fresh.kind_of.get(column)
        if isinstance(kind, Category) and isinstance(other, Category):
            known = set(kind.levels)
            spare = (
                x for x in other.levels if x not in known and other.holds == kind.holds
            )
            levels = (next(spare, None) if x is None else x for x in kind.levels)
            kinds[place] = replace(kind, levels=tuple(levels))
    return replace(schema, kinds=kinds)


def united(kind: Kind | None, other: Kind | None) -> Category | None:
    """With the levels that either has kept, or None if they differ otherwise."""
    if not (isinstance(kind, Category) and isinstance(other, Category)):
        return None
    if len(kind.levels) != len(other.levels):
        return None
    pairs = list(zip(kind.levels, other.levels, strict=True))
    levels = tuple(b if a is None else a for a, b in pairs)
    present = [level for level in levels if level is not None]
    agree = len(set(present)) == len(present) and all(
        a == b for a, b in pairs if a is not None and b is not None
    )
    joint = replace(kind, levels=levels)
    return joint if agree and joint == replace(other, levels=levels) else None
