"""A forest prepared for many rows.

`_engine/predict/vectorized_splits.pxd` explains the terms.
"""

from typing import Any

import numpy as np

from .._data.features import Features
from .._engine.common.routing import CATEGORICAL, MISSING_LEFT
from .._engine.predict.batch_predictor import (
    COLUMN_CODING_DTYPE,
    PAGE_ROWS,
    PLANE_LIMITS,
    VECTOR_SPLIT_DTYPE,
    choose_sweeps,
    to_ordered_ints,
)

_PLANE_SETS = 8  # the bits of a byte
_BATCH_CELLS = 2**22
_MOST_COLUMNS = 2**15  # whose keys an int32 offset reaches, with room to spare


class SweepPlan:
    def __init__(self, forest: Any) -> None:
        self.walker = forest.walker
        chosen, names, self.starts, self.ends, self.n_steps = choose_sweeps(forest)
        is_category = np.zeros(forest.n_columns, dtype=np.uint8)
        is_category[forest.columns[forest.flags >= CATEGORICAL]] = True
        is_used = np.zeros(forest.n_columns, dtype=bool)
        is_used[forest.columns] = True
        self.columns = np.flatnonzero(is_used).astype(np.int32)
        self.places = np.where(is_used, is_used.cumsum() - 1, -1).astype(np.int32)
        self.is_category = is_category[self.columns]

        self.sweeps = np.zeros(len(chosen), dtype=VECTOR_SPLIT_DTYPE)
        self.sweeps["name"], self.n_planes = names, 0
        on_levels = forest.flags[chosen] >= CATEGORICAL
        numbers = self._plan_numbers(forest, chosen, np.flatnonzero(~on_levels))
        categories = self._plan_levels(forest, chosen, np.flatnonzero(on_levels))
        self.recipes = np.empty(len(numbers["n"]) + len(categories["n"]), COLUMN_CODING_DTYPE)
        for field in numbers:
            self.recipes[field] = np.concatenate([numbers[field], categories[field]])

        sizes = np.diff(forest.starts)
        walked = sizes[sizes > np.diff(self.starts)]
        self.most_walked, self.n_walked = walked.max(initial=0), walked.sum()
        # Each batch packs the walked trees anew, and small ones stay in the cache.
        room = _BATCH_CELLS // max(len(self.columns), 1)
        self.batch_rows = max(min(8 * self.n_walked // len(forest), room), PAGE_ROWS)

    def pays_for(self, X: Features) -> bool:
        """Whether it beats walking the stored trees, by rough costs in nanoseconds."""
        is_slow = X.n_columns > 200 or self.is_category.any()
        direct = self.n_steps * (5 if is_slow else 1.6)
        packing = 4 * self.n_walked / min(self.batch_rows, X.n_rows)
        copying = len(self.columns) + 0.3 * np.log2(1 + self.recipes["n"]).sum()
        is_cheaper = packing + copying + self.n_steps / 4 < direct
        return is_cheaper and len(self.columns) < _MOST_COLUMNS

    def _plan_numbers(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> dict[str, np.ndarray]:
        splits = chosen[which]
        keys = to_ordered_ints(forest.thresholds[splits])
        keys, key_ranks = np.unique(keys, return_inverse=True)
        cuts = self.places[forest.columns[splits]].astype(np.int64) << 32 | key_ranks
        cuts, cut_of_split = np.unique(cuts, return_inverse=True)
        places, firsts, counts = np.unique(
            cuts >> 32, return_index=True, return_counts=True
        )
        ranks = np.arange(len(cuts)) - firsts.repeat(counts)

        sizes = 1 << np.frexp(counts)[1].astype(np.int64)
        starts = sizes.cumsum() - sizes
        # The padding lies just below a missing value, which so outranks all limits.
        self.limits = np.full(sizes.sum(), np.iinfo(np.int64).max - 1)
        self.limits[starts.repeat(counts) + ranks] = keys[cuts & 0xFFFFFFFF]
        n_planes = -(-counts // PLANE_LIMITS)
        first_planes, self.n_planes = n_planes.cumsum() - n_planes, n_planes.sum()

        planes = first_planes.repeat(counts) + ranks // PLANE_LIMITS
        self.sweeps["plane"][which] = planes[cut_of_split]
        self.sweeps["limit"][which] = ranks[cut_of_split] % PLANE_LIMITS
        self.sweeps["mask"][which] = 255
        self.sweeps["missing_left"][which] = forest.flags[splits] & MISSING_LEFT
        return {"place": places, "first_plane": first_planes, "first": starts, "n": counts}

    def _plan_levels(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> dict[str, np.ndarray]:
        which = which[np.argsort(forest.columns[chosen[which]], kind="stable")]
        splits = chosen[which]
        places = self.places[forest.columns[splits]]
        bits = (np.arange(len(places)) - np.searchsorted(places, places)) % _PLANE_SETS
        planes, is_first = (bits == 0).cumsum() - 1, bits == 0

        levels, counts = forest.listed_levels(splits)
        sizes = np.ones(is_first.sum(), dtype=np.int64)
        np.maximum.at(sizes, planes.repeat(counts), levels + 2)
        starts = sizes.cumsum() - sizes

        masks = (1 << bits).astype(np.uint8)
        others_go_right = masks * (forest.flags[splits] & MISSING_LEFT == 0)
        defaults = np.bincount(planes, others_go_right).astype(np.uint8)
        self.tables = defaults.repeat(sizes)
        cells = starts[planes].repeat(counts) + levels
        np.bitwise_xor.at(self.tables, cells, masks.repeat(counts))
        planes += self.n_planes
        self.n_planes += len(sizes)
        self.sweeps["plane"][which], self.sweeps["mask"][which] = planes, masks
        return {"place": places[is_first], "first_plane": planes[is_first], "first": starts, "n": sizes}
