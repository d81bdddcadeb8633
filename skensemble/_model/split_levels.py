"""Expressing splits on encoded columns as sets of the original levels."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.derived_levels import Combination
from .._data.encoder import Encoder
from .._data.level_use import LevelUse, add_use
from .._data.schema import Schema
from .._engine.common.routing import CATEGORICAL, MISSING_LEFT
from .._typing import Indices
from .forest import Forest


def level_use(forests: list[Forest], schema: Schema) -> LevelUse:
    """For each category, the levels that the forests treat unlike a new level."""
    use: LevelUse = {}
    categories = schema.categories
    for forest in forests:
        encoder = forest.encoder or Encoder.identity(forest.n_columns)
        for column in np.unique(forest.columns).tolist():
            source, encoding = int(encoder.sources[column]), encoder.encodings[column]
            if source not in categories:
                continue
            if isinstance(derived := encoder.derived.get(column), Combination):
                use = add_use(use, _combined_levels(derived))
                continue
            n_levels = len(categories[source].levels)
            if encoding:
                known, new = encoding.table[:n_levels], encoding.table[-2]
                is_used = ~np.isnan(known) if np.isnan(new) else known != new
            elif categories[source].is_ordered:
                is_used = np.ones(n_levels, dtype=bool)
            else:
                is_used = _separated_from_new(forest, column, n_levels)
            use = add_use(use, {source: is_used})
    return use


def _combined_levels(combination: Combination) -> LevelUse:
    parts = combination.columns.tolist(), combination.n_levels, combination.levels()
    return {
        column: np.bincount(levels, minlength=size)[:size] > 0
        for column, size, levels in zip(*parts, strict=True)
    }


def _separated_from_new(forest: Forest, column: int, n_levels: int) -> np.ndarray:
    """A mask of the levels that some split of the column separates from a new one."""
    levels, counts = forest.listed_levels(np.flatnonzero(forest.columns == column))
    splits = np.arange(len(counts)).repeat(counts)
    lists_new = np.bincount(splits[levels == n_levels], minlength=len(counts)) > 0
    with_new, without_new = (
        np.bincount(levels[mask], minlength=n_levels)[:n_levels]
        for mask in (lists_new[splits], ~lists_new[splits])
    )
    return (without_new > 0) | (with_new < lists_new.sum())


def without_new_level(levels: Indices, n_levels: int) -> tuple[np.ndarray, bool]:
    """The levels on the side without new ones, and whether missing values join."""
    if len(levels) and levels[-1] == n_levels:
        return np.setdiff1d(np.arange(n_levels), levels), True
    return levels, False


def with_level_sets(tree: Forest, schema: Schema) -> Forest:
    """One tree, with level sets in place of thresholds on encodings or ordinal codes.

    The result needs no encoder, but may be many times larger.
    """
    ranked = {
        c: category for c, category in schema.categories.items() if category.is_ordered
    }
    if tree.encoder is None and not ranked:
        return tree
    encoder = tree.encoder or Encoder.identity(tree.n_columns)
    if not encoder.derived.keys().isdisjoint(tree.columns.tolist()):
        raise ValueError(
            "This tree splits on a combination of categories or on a part of a date, "
            "which no single column can express. Export to ONNX, or fit gradient "
            "boosting on its own with combine_categories=False."
        )
    tables = [encoding and encoding.table for encoding in encoder.encodings]
    for column, source in enumerate(encoder.sources.tolist()):
        if source in ranked:
            tables[column] = np.append(range(len(ranked[source].levels)), [np.nan] * 2)
    return _convert_splits(tree, encoder.sources, tables)


def _convert_splits(tree: Forest, sources: Indices, tables: list[Any]) -> Forest:
    thresholds, flags = tree.thresholds.copy(), tree.flags.copy()
    sets, size = [tree.level_sets], len(tree.level_sets)
    # A set lists only levels that can reach its split. These masks track them.
    reaching: dict[int, dict[int, np.ndarray]] = {}
    for split, column in enumerate(tree.columns.tolist()):
        masks = reaching.pop(split, {})
        left, right = tree.children[split].tolist()
        reaching[left] = reaching[right] = masks
        source, table = sources[column], tables[column]
        if table is not None:
            goes_left = table <= thresholds[split : split + 1]
            goes_left[np.isnan(table)] = flags[split] & MISSING_LEFT
            mask = masks.get(source, True)
            levels = np.flatnonzero(mask & (goes_left != goes_left[-1]))
            sets.append(np.append(len(levels), levels).astype(np.int32))
            thresholds[split], size = size, size + len(sets[-1])
            flags[split] = CATEGORICAL + MISSING_LEFT * goes_left[-1]
            reaching[left] = masks | {source: mask & goes_left}
            reaching[right] = masks | {source: mask & ~goes_left}
    return replace(
        tree,
        n_columns=tree.n_inputs,
        columns=tree.inputs,
        thresholds=thresholds,
        flags=flags,
        level_starts=np.array([0, size], dtype=np.int64),
        level_sets=np.concatenate(sets),
        encoder=None,
    )
