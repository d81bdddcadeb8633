"""A forest prepared for the batch predictor.

`_engine/predict/vectorized_splits.pxd` and `column_page.pxd` explain the terms.
"""

from typing import Any

import numpy as np

from .._data.features import Features
from .._engine.common.routing import CATEGORICAL
from .._engine.predict.batch_predictor import PAGE_ROWS
from .._engine.predict.split_plan import SplitPlan

_BATCH_VALUES = 2**22
_MAX_COLUMNS = 2**15  # keeps the offsets in a page within int32


class BatchPlan:
    """Which columns to copy, which splits to vectorise, and how many rows at a time."""

    def __init__(self, forest: Any) -> None:
        self.predictor = forest.predictor
        is_category = np.zeros(forest.n_columns, dtype=np.uint8)
        is_category[forest.columns[forest.flags >= CATEGORICAL]] = True
        is_used = np.zeros(forest.n_columns, dtype=bool)
        is_used[forest.columns] = True
        self.columns = np.flatnonzero(is_used).astype(np.int32)
        self.positions = np.where(is_used, is_used.cumsum() - 1, -1).astype(np.int32)
        self.is_category = is_category[self.columns]
        self.splits = SplitPlan(forest, self.positions)

        # Each batch flattens the traversed trees again, which favours large batches.
        # Small ones stay in the cache.
        row_size = len(self.columns) + self.splits.n_words // PAGE_ROWS
        max_rows = _BATCH_VALUES // max(row_size, 1)
        self.batch_rows = max(
            min(8 * self.splits.n_traversed // len(forest), max_rows), PAGE_ROWS
        )

    def pays_for(self, X: Features) -> bool:
        """Whether this beats plain traversal, by rough costs in nanoseconds per row."""
        splits, n_rows = self.splits, min(self.batch_rows, X.n_rows)
        is_slow = X.n_columns > 200 or self.is_category.any()
        direct = splits.n_steps * (5 if is_slow else 1.6)
        batched = (
            len(self.columns)
            + 0.3 * splits.n_search_steps
            + (splits.n_vectorized + splits.n_words / 4) / min(n_rows, PAGE_ROWS)
            + 4 * splits.n_traversed / n_rows
            + splits.n_remaining_steps
        )
        return batched < direct and len(self.columns) < _MAX_COLUMNS
