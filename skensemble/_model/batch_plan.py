"""A forest prepared for many rows.

`_engine/predict/vectorized_splits.pxd` explains the terms.
"""

from typing import Any

import numpy as np

from .._data.features import Features
from .._engine.predict.batch_predictor import choose_sweeps

_MISSING_LEFT, _CATEGORICAL = 1, 2
_PLANE_LIMITS, _PLANE_SETS = 254, 8
_SWEEP = np.dtype(
    [("plane", "i4"), ("name", "u1"), ("mask", "u1"), ("limit", "u1"), ("left", "u1")]
)
_BATCH_CELLS = 2**22
_MOST_COLUMNS = 2**15  # whose keys an int32 offset reaches, with room to spare


class SweepPlan:
    def __init__(self, forest: Any) -> None:
        self.walker = forest.walker
        chosen, names, self.starts, self.ends, self.n_steps = choose_sweeps(forest)
        is_category = np.zeros(forest.n_columns, dtype=np.uint8)
        is_category[forest.columns[forest.flags >= _CATEGORICAL]] = True
        is_used = np.zeros(forest.n_columns, dtype=bool)
        is_used[forest.columns] = True
        self.columns = np.flatnonzero(is_used).astype(np.int32)
        self.places = np.where(is_used, is_used.cumsum() - 1, -1).astype(np.int32)
        self.is_category = is_category[self.columns]

        self.sweeps = np.zeros(len(chosen), dtype=_SWEEP)
        self.sweeps["name"], self.n_planes = names, 0
        on_levels = forest.flags[chosen] >= _CATEGORICAL
        recipes = [
            self._plan_numbers(forest, chosen, np.flatnonzero(~on_levels)),
            self._plan_levels(forest, chosen, np.flatnonzero(on_levels)),
        ]
        self.recipes = np.concatenate(recipes).astype(np.int32)

        sizes = np.diff(forest.starts)
        walked = sizes[sizes > np.diff(self.starts)]
        self.most_walked, self.n_walked = walked.max(initial=0), walked.sum()
        # Each batch packs the walked trees anew, and small ones stay in the cache.
        room = _BATCH_CELLS // max(len(self.columns), 1)
        self.batch_rows = max(min(8 * self.n_walked // len(forest), room), 512)

    def pays_for(self, X: Features) -> bool:
        """Whether it beats walking the stored trees, by rough costs in nanoseconds."""
        is_slow = X.n_columns > 200 or self.is_category.any()
        direct = self.n_steps * (5 if is_slow else 1.6)
        packing = 4 * self.n_walked / min(self.batch_rows, X.n_rows)
        copying = len(self.columns) + 0.3 * np.log2(1 + self.recipes[:, 3]).sum()
        is_cheaper = packing + copying + self.n_steps / 4 < direct
        return is_cheaper and len(self.columns) < _MOST_COLUMNS

    def _plan_numbers(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> np.ndarray:
        splits = chosen[which]
        bits = (forest.thresholds[splits] + 0.0).view(np.int64)
        keys = bits ^ (bits >> 63 & np.iinfo(np.int64).max)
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
        n_planes = -(-counts // _PLANE_LIMITS)
        first_planes, self.n_planes = n_planes.cumsum() - n_planes, n_planes.sum()

        planes = first_planes.repeat(counts) + ranks // _PLANE_LIMITS
        self.sweeps["plane"][which] = planes[cut_of_split]
        self.sweeps["limit"][which] = ranks[cut_of_split] % _PLANE_LIMITS
        self.sweeps["mask"][which] = 255
        self.sweeps["left"][which] = forest.flags[splits] & _MISSING_LEFT
        return np.column_stack([places, first_planes, starts, counts])

    def _plan_levels(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> np.ndarray:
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
        others_go_right = masks * (forest.flags[splits] & _MISSING_LEFT == 0)
        defaults = np.bincount(planes, others_go_right).astype(np.uint8)
        self.tables = defaults.repeat(sizes)
        cells = starts[planes].repeat(counts) + levels
        np.bitwise_xor.at(self.tables, cells, masks.repeat(counts))
        planes += self.n_planes
        self.n_planes += len(sizes)
        self.sweeps["plane"][which], self.sweeps["mask"][which] = planes, masks
        return np.column_stack([places[is_first], planes[is_first], starts, sizes])
