"""A forest prepared for the batch predictor.

`_engine/predict/vectorized_splits.pxd` and `column_page.pxd` explain the terms.
"""

from typing import Any

import numpy as np

from .._data.features import Features
from .._engine.common.routing import CATEGORICAL, MISSING_LEFT
from .._engine.predict.batch_predictor import (
    COLUMN_CODING_DTYPE,
    PAGE_ROWS,
    THRESHOLDS_PER_CODE,
    VECTOR_SPLIT_DTYPE,
    choose_vector_splits,
    to_ordered_ints,
)

_SETS_PER_CODE = 8  # the bits of a byte
_BATCH_VALUES = 2**22
_MAX_COLUMNS = 2**15  # keeps the offsets in a page within int32


class BatchPlan:
    """Which splits to vectorise, and how to encode the columns for them."""

    def __init__(self, forest: Any) -> None:
        self.predictor = forest.predictor
        chosen, node_ids, self.starts, self.end_nodes, self.n_steps = (
            choose_vector_splits(forest)
        )
        is_category = np.zeros(forest.n_columns, dtype=np.uint8)
        is_category[forest.columns[forest.flags >= CATEGORICAL]] = True
        is_used = np.zeros(forest.n_columns, dtype=bool)
        is_used[forest.columns] = True
        self.columns = np.flatnonzero(is_used).astype(np.int32)
        self.positions = np.where(is_used, is_used.cumsum() - 1, -1).astype(np.int32)
        self.is_category = is_category[self.columns]

        self.vector_splits = np.zeros(len(chosen), dtype=VECTOR_SPLIT_DTYPE)
        self.vector_splits["node_id"], self.n_code_columns = node_ids, 0
        on_levels = forest.flags[chosen] >= CATEGORICAL
        numbers = self._plan_numbers(forest, chosen, np.flatnonzero(~on_levels))
        categories = self._plan_levels(forest, chosen, np.flatnonzero(on_levels))
        self.codings = np.empty(
            len(numbers["n"]) + len(categories["n"]), COLUMN_CODING_DTYPE
        )
        for field in numbers:
            self.codings[field] = np.concatenate([numbers[field], categories[field]])

        sizes = np.diff(forest.starts)
        traversed = sizes[sizes > np.diff(self.starts)]
        self.max_traversed, self.n_traversed = traversed.max(initial=0), traversed.sum()
        # Each batch flattens the traversed trees again, which favours large batches.
        # Small ones stay in the cache.
        max_rows = _BATCH_VALUES // max(len(self.columns), 1)
        self.batch_rows = max(
            min(8 * self.n_traversed // len(forest), max_rows), PAGE_ROWS
        )

    def pays_for(self, X: Features) -> bool:
        """Whether this beats plain traversal, by rough costs in nanoseconds per row."""
        is_slow = X.n_columns > 200 or self.is_category.any()
        direct = self.n_steps * (5 if is_slow else 1.6)
        flattening = 4 * self.n_traversed / min(self.batch_rows, X.n_rows)
        copying = len(self.columns) + 0.3 * np.log2(1 + self.codings["n"]).sum()
        is_cheaper = flattening + copying + self.n_steps / 4 < direct
        return is_cheaper and len(self.columns) < _MAX_COLUMNS

    def _plan_numbers(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Plan the numeric splits. Return the fields of their columns' codings."""
        splits = chosen[which]
        int_values = to_ordered_ints(forest.thresholds[splits])
        int_values, value_ranks = np.unique(int_values, return_inverse=True)
        # The distinct pairs of column and threshold, each as one sortable integer.
        pairs = (
            self.positions[forest.columns[splits]].astype(np.int64) << 32 | value_ranks
        )
        pairs, pair_of_split = np.unique(pairs, return_inverse=True)
        positions, firsts, counts = np.unique(
            pairs >> 32, return_index=True, return_counts=True
        )
        ranks = np.arange(len(pairs)) - firsts.repeat(counts)

        sizes = 1 << np.frexp(counts)[1].astype(np.int64)
        starts = sizes.cumsum() - sizes
        # The padding is just below a missing value, which thus exceeds all thresholds.
        self.thresholds = np.full(sizes.sum(), np.iinfo(np.int64).max - 1)
        self.thresholds[starts.repeat(counts) + ranks] = int_values[pairs & 0xFFFFFFFF]
        n_code_columns = -(-counts // THRESHOLDS_PER_CODE)
        first_code_columns = n_code_columns.cumsum() - n_code_columns
        self.n_code_columns = n_code_columns.sum()

        code_columns = first_code_columns.repeat(counts) + ranks // THRESHOLDS_PER_CODE
        self.vector_splits["code_column"][which] = code_columns[pair_of_split]
        self.vector_splits["threshold"][which] = (
            ranks[pair_of_split] % THRESHOLDS_PER_CODE
        )
        self.vector_splits["mask"][which] = 255
        self.vector_splits["missing_left"][which] = forest.flags[splits] & MISSING_LEFT
        return {
            "position": positions,
            "first_code_column": first_code_columns,
            "first": starts,
            "n": counts,
        }

    def _plan_levels(
        self, forest: Any, chosen: np.ndarray, which: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Plan the categorical splits. Return the fields of their codings."""
        which = which[np.argsort(forest.columns[chosen[which]], kind="stable")]
        splits = chosen[which]
        positions = self.positions[forest.columns[splits]]
        bits = (
            np.arange(len(positions)) - np.searchsorted(positions, positions)
        ) % _SETS_PER_CODE
        code_columns, is_first = (bits == 0).cumsum() - 1, bits == 0

        levels, counts = forest.listed_levels(splits)
        sizes = np.ones(is_first.sum(), dtype=np.int64)
        np.maximum.at(sizes, code_columns.repeat(counts), levels + 2)
        starts = sizes.cumsum() - sizes

        masks = (1 << bits).astype(np.uint8)
        others_go_right = masks * (forest.flags[splits] & MISSING_LEFT == 0)
        defaults = np.bincount(code_columns, others_go_right).astype(np.uint8)
        self.tables = defaults.repeat(sizes)
        indices = starts[code_columns].repeat(counts) + levels
        np.bitwise_xor.at(self.tables, indices, masks.repeat(counts))
        code_columns += self.n_code_columns
        self.n_code_columns += len(sizes)
        self.vector_splits["code_column"][which] = code_columns
        self.vector_splits["mask"][which] = masks
        return {
            "position": positions[is_first],
            "first_code_column": code_columns[is_first],
            "first": starts,
            "n": sizes,
        }
