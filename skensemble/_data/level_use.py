"""Leaving the levels that a model does not use out of its stored and exported forms.

Such a level is routed like an unseen one, so the model predicts the same without it.
It is replaced by `None`, not removed, since trees refer to levels by index.
"""

from dataclasses import replace

import numpy as np

from .column_values import TEXT
from .feature_types import CategoricalFeature, FeatureType, normalize_text
from .schema import Schema
from .text import BLANKS

# For each category that a model reads, a mask of the levels that it treats
# differently from a new one.
LevelUse = dict[int, np.ndarray]


def add_use(use: LevelUse, more: LevelUse) -> LevelUse:
    return use | {
        column: mask | use.get(column, False) for column, mask in more.items()
    }


def without_unused(schema: Schema, use: LevelUse) -> Schema:
    kinds = [
        _only(kind, use.get(column)) if isinstance(kind, CategoricalFeature) else kind
        for column, kind in schema.feature_types.items()
    ]
    return replace(schema, kinds=kinds)


def _only(kind: CategoricalFeature, is_used: np.ndarray | None) -> CategoricalFeature:
    if is_used is None:
        return replace(kind, levels=(None,) * len(kind.levels))
    if is_used.all():
        return kind
    pairs = list(zip(kind.levels, is_used.tolist(), strict=False))
    if kind.holds == TEXT:
        # Without "US", that text would be read as a spelling of "us", and without
        # "None" as a missing value.
        kept = {
            normalize_text(level) for level, used in pairs if used and level is not None
        }
        kept |= set(BLANKS)
        pairs = [
            (x, used or (x is not None and normalize_text(x) in kept))
            for x, used in pairs
        ]
    return replace(kind, levels=tuple(x if used else None for x, used in pairs))


def with_levels_restored(schema: Schema, fresh: Schema) -> Schema:
    """For a warm start: the levels of `fresh` take the places of those left out."""
    kinds = list(schema.kinds)
    for place, (column, kind) in enumerate(schema.feature_types.items()):
        other = fresh.feature_types.get(column)
        if isinstance(kind, CategoricalFeature) and isinstance(
            other, CategoricalFeature
        ):
            known = set(kind.levels)
            spare = (
                x for x in other.levels if x not in known and other.holds == kind.holds
            )
            levels = (next(spare, None) if x is None else x for x in kind.levels)
            kinds[place] = replace(kind, levels=tuple(levels))
    return replace(schema, kinds=kinds)


def united(
    kind: FeatureType | None, other: FeatureType | None
) -> CategoricalFeature | None:
    """Merge the levels that each feature has kept. Return None if they conflict."""
    if not (
        isinstance(kind, CategoricalFeature) and isinstance(other, CategoricalFeature)
    ):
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
