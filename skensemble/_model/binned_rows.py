"""Predicting many validation rows with each new tree, from their bin codes."""

from typing import Any

import numpy as np

from .._data.bins import MAX_BINS, Bins
from .._data.features import Features
from .._engine.binning.dataset import BinnedDataset
from .._engine.boosting.binned_predictor import add_trees
from .._engine.common.thread_pool import ThreadPool
from .._typing import Floats
from .forest import Forest

# Outside these limits, making the bins takes longer than they save.
_MIN_ROWS, _MAX_COLUMNS, _MIN_SPLITS = 5_000, 200, 10


class BinnedRows:
    """Stands in for regression trees, and gives their outputs several times faster.

    The rows get bins of their own. Where a bin holds a threshold the raw value decides,
    so the outputs are exact.
    """

    def __init__(self, X: Features) -> None:
        self.X, self.pool = X, ThreadPool()
        self.encoded: Features | None = None  # that `table` was made of

    def in_place_of(self, members: Any) -> Any:
        """The members, or itself if it is faster at predicting its rows."""
        if (
            self.X.n_rows < _MIN_ROWS
            or self.X.is_sparse
            or not isinstance(members, Forest)
            or members.n_classes
            or members.n_columns > _MAX_COLUMNS
            or len(members.columns) < _MIN_SPLITS * len(members)
        ):
            return members
        self.forest = members
        if (encoded := members.encoded(self.X)) is not self.encoded:
            self.encoded, self.table = encoded, _binned(encoded)
        return self

    def output(self, member: int, X: Features) -> Floats:
        outputs = np.zeros((1, X.n_rows))
        add_trees(self.pool, self.forest.member(member), 1.0, self.table, outputs)
        return outputs.T


def _binned(X: Features) -> BinnedDataset:
    # Levels are binned as numbers, since a new level has no code as a category.
    X = Features.of_values(X.values, np.zeros(X.n_columns, dtype=np.int32))
    bins = Bins(X, [X.all_rows], None, MAX_BINS, 1, is_column_major=True)
    return BinnedDataset(X.matrix, bins, None, None, 1, X.n_rows, None, bins.codes.T)
