"""Finding the real rows among those that an outside sampler returns."""

import numpy as np

from .._data.training import TrainingData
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


def _fingerprints(data: TrainingData) -> np.ndarray:
    """64 bits for each row. Integer sums give equal rows the same in any position."""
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
