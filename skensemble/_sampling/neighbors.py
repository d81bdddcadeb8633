"""Nearest-neighbour searches for SMOTE, on numeric, categorical or sparse columns."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context

from .._data.training_data import TrainingData
from .._engine.common.matrix import Matrix
from .._engine.sampling.nearest_neighbors import NeighborIndex, tie_ranks
from .._engine.sampling.standardize import Standardizer
from .._typing import Indices

_LEVEL_SPACING = 2.0**16  # larger than any distance that a mismatch counts as
# A search is exact among few rows, where that is as fast, and for a small class, where
# it costs little beside the fit. Otherwise each row is compared with a fixed number.
_MAX_EXACT_ROWS = 8000
_MAX_EXACT_CLASS = 250
_N_MEASURED = 2000


def neighbor_search(data: TrainingData) -> "_NeighborSearch":
    """Choose a search by the values alone, so that sparse and dense X agree."""
    X, is_nominal = data.X, data.X.schema.n_levels > 0
    if is_nominal.all():
        return _ValueDifferenceSearch(data)
    if X.n_columns > 64 and not is_nominal.any():
        n_cells = np.count_nonzero(X.values.data if X.is_sparse else X.values)
        if n_cells < 0.1 * X.n_rows * X.n_columns:
            return _SparseSearch(data)
    return _StandardizedSearch(data)


class _NeighborSearch:
    def __init__(self, data: TrainingData) -> None:
        self.data = data

    def within_class(self, rows: Indices, k: int) -> Indices:
        """For each of a class's rows, the k nearest others among them."""
        found = self._nearest(rows, min(k + 1, len(rows)), among_all=False)
        return rows[_without_selves(found, np.arange(len(rows)))]

    def among_all(self, rows: Indices, k: int) -> Indices:
        found = self._nearest(rows, min(k + 1, self.data.n_rows), among_all=True)
        return _without_selves(found, rows)

    def _nearest(self, rows: Indices, k: int, among_all: bool) -> Indices:
        raise NotImplementedError

    def _max_measured(self, rows: Indices, k: int, among_all: bool) -> int:
        """How many rows each of `rows` is compared with. 0 sets no limit."""
        n_searched = self.data.n_rows if among_all else len(rows)
        if n_searched <= _MAX_EXACT_ROWS or len(rows) <= _MAX_EXACT_CLASS:
            return 0
        return max(_N_MEASURED, 50 * k)


def _without_selves(found: Indices, selves: np.ndarray) -> Indices:
    if found.shape[1] == 1:  # a lone row is its own neighbour
        return found
    is_self = found == selves[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)  # Its duplicates may have replaced it.
    return found[~is_self].reshape(len(found), -1)


class _StandardizedSearch(_NeighborSearch):
    """SMOTE and SMOTE-NC. A differing category counts as the median deviation."""

    def __init__(self, data: TrainingData) -> None:
        super().__init__(data)
        self.scaler = Standardizer(Matrix(data.X.bounded_values))
        self.is_nominal = data.X.schema.n_levels > 0

    def _points(self, rows: Indices) -> np.ndarray:
        points = self.scaler.transform(rows)
        if self.is_nominal.any():
            points[:, self.is_nominal] = _LEVEL_SPACING * levels_of(self.data, rows)
        return points

    @cached_property
    def _all_points(self) -> NeighborIndex:
        return NeighborIndex(self._points(self.data.X.all_rows), self.is_nominal)

    def _nearest(self, rows: Indices, k: int, among_all: bool) -> Indices:
        points, mismatch = self._points(rows), 1.0
        if self.is_nominal.any():
            deviations = points[:, ~self.is_nominal].std(axis=0, dtype=np.float64)
            mismatch = float(np.median(deviations)) or 1.0
        own = NeighborIndex(points, self.is_nominal)
        return (self._all_points if among_all else own).nearest(
            own, k, mismatch, False, self._max_measured(rows, k, among_all)
        )


class _ValueDifferenceSearch(_NeighborSearch):
    """SMOTE-N. The distance of two levels is that of their class distributions."""

    def _blocks(self, rows: Indices) -> NeighborIndex:
        data, parts = self.data, []
        for column in levels_of(data, data.X.all_rows).T + 1:
            cells = column * data.n_outputs + data.targets
            counts = np.bincount(cells, minlength=(column.max() + 1) * data.n_outputs)
            counts = counts.reshape(-1, data.n_outputs)[column[rows]]
            parts.append(counts / counts.sum(axis=1, keepdims=True))
        points = np.concatenate(parts, axis=1, dtype=np.float32)
        return NeighborIndex(points, np.zeros(points.shape[1], dtype=bool))

    @cached_property
    def _all_points(self) -> NeighborIndex:
        return self._blocks(self.data.X.all_rows)

    def _nearest(self, rows: Indices, k: int, among_all: bool) -> Indices:
        own = self._blocks(rows)
        return (self._all_points if among_all else own).nearest(
            own, k, 0.0, True, self._max_measured(rows, k, among_all)
        )


class _SparseSearch(_NeighborSearch):
    """Standardised distances that keep the matrix sparse."""

    @cached_property
    def _points(self) -> Any:
        from sklearn.preprocessing import StandardScaler, maxabs_scale

        values = self.data.X.bounded_values
        points = sparse.csr_array(values, dtype=np.float64, copy=True)
        points.eliminate_zeros()
        with config_context(transform_output="default"):  # A frame cannot be sparse.
            points = maxabs_scale(points)
            scaler = StandardScaler(with_mean=False).fit(points)
            is_missing = np.isnan(points.data)
            points.data[is_missing] = scaler.mean_[points.indices[is_missing]]
            points = scaler.transform(points)
        # Rounding keeps the units of a column from breaking ties.
        points.data[:] = np.nan_to_num(points.data).astype(np.float32)
        return points

    def _nearest(self, rows: Indices, k: int, among_all: bool) -> Indices:
        from sklearn.metrics import pairwise_distances_chunked

        own = self._points[rows]
        points = self._points if among_all else own
        ranks = tie_ranks(points.shape[0])

        def nearest(distances: np.ndarray, _: int) -> np.ndarray:
            # NumPy orders ties differently on each processor, so the keys have none.
            # The bits of non-negative floats sort as their values do.
            keys = distances.astype(np.float32).view(np.uint32).astype(np.uint64)
            keys <<= np.uint64(32)
            keys |= ranks
            found = np.argpartition(keys, k - 1, axis=1)[:, :k]
            order = np.take_along_axis(keys, found, axis=1).argsort(axis=1)
            return np.take_along_axis(found, order, axis=1)

        chunks = pairwise_distances_chunked(
            own, points, reduce_func=nearest, working_memory=16, squared=True
        )
        return np.concatenate(list(chunks), dtype=np.int32)


def levels_of(data: TrainingData, rows: Indices) -> np.ndarray:
    """The rows' categorical columns, with -1 for a missing value."""
    values = data.X.values[np.ix_(rows, data.X.schema.n_levels > 0)]
    return np.nan_to_num(values, nan=-1).astype(np.int64)
