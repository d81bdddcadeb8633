"""Finding the real rows among those that the user's sampler returns."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from .._data.training_data import TrainingData
from .._typing import Floats, Indices

_ODD = np.uint64(0x9E3779B97F4A7C15)


class RowFinder:
    """Rows with the same values and class form a group."""

    def __init__(self, data: TrainingData) -> None:
        self.keys, self.groups = np.unique(_fingerprints(data), return_inverse=True)

    def is_real(self, other: TrainingData) -> np.ndarray:
        return np.isin(_fingerprints(other), self.keys)

    def weights(self, other: TrainingData, rows: Indices, weights: Floats) -> Floats:
        """A copy of one of the rows gets its weight, and a new row the mean weight."""
        keys = _fingerprints(other)
        groups = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        totals, sizes = (
            np.bincount(self.groups[rows], each, len(self.keys))[groups]
            for each in (weights, None)
        )
        is_copy = (self.keys[groups] == keys) & (sizes > 0)
        return np.where(is_copy, totals / np.maximum(sizes, 1), weights.mean())


def are_same_rows(first: Any, second: Any) -> bool:
    """Whether two arrays, sparse matrices or pandas frames hold the same values."""
    if np.shape(first) != np.shape(second):
        return False
    if sparse.issparse(first):
        rows, columns = (first != second).nonzero()
        # NaN differs from itself.
        return not len(rows) or all(
            np.isnan(table.tocsr()[rows, columns]).all() for table in (first, second)
        )
    if is_pandas_dataframe(first) and is_pandas_dataframe(second):
        pairs = zip(first.items(), second.items(), strict=True)
        return all(_are_same_cells(a, b) for (_, a), (_, b) in pairs)
    return _are_same_cells(first, second)


def _are_same_cells(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        # As floats, since a sampler's copy of a mixed frame rounds large integers.
        return np.array_equal(first.astype("f8"), second.astype("f8"), equal_nan=True)
    # Missing objects, such as pandas' NA, equal nothing, but print alike.
    return all(
        a is b or repr(a) == repr(b)
        for a, b in zip(first.flat, second.flat, strict=True)
    )


def _fingerprints(data: TrainingData) -> np.ndarray:
    """A 64-bit hash of each row's values and class."""
    values = data.X.values
    if data.X.is_sparse:
        running = np.cumsum(_hash(values.data, values.indices))
        sums = np.diff(np.concatenate([np.zeros(1, np.uint64), running])[values.indptr])
    else:
        sums = _hash(values, np.arange(values.shape[1])).sum(axis=1)
    return sums + data.targets.astype(np.uint64)


def _hash(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Zero gives zero, so that it does not matter whether a zero is stored."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    for factor in ((2 * columns.astype(np.uint64) + 1) * _ODD, _ODD):
        bits ^= bits >> 32
        bits *= factor
    return bits ^ bits >> 32
