"""Binning the training rows, once for all members."""

import numpy as np

from .._engine import binning
from .._typing import Floats, Indices
from .features import Features

_CELLS_BETWEEN_SIGNALS = 2**25


class Bins:
    """A byte code for each cell of X, and the range of values in each bin.

    A column of at most 255 distinct values gets a bin for each. Other columns are cut
    at the quantiles of a sample in which all classes weigh the same, so that a rare
    class in a tail gets bins of its own.
    """

    def __init__(
        self, X: Features, pools: list[Indices], weights: Floats | None
    ) -> None:
        size = int(np.clip(2**16 // X.n_columns, 2048, 4096))
        rows = np.concatenate(
            [_spread_over(pool, weights, max(size // len(pools), 1)) for pool in pools]
        )
        sample = np.array(X.values[rows].T, order="C")
        sample.sort(axis=1)
        self.edges, self.n_bins, few_values = binning.choose_edges(
            sample.astype(np.float64, copy=False)
        )
        self.codes = np.empty(X.values.shape, dtype=np.uint8)
        self.lowest = np.empty_like(self.edges)
        self.highest = np.empty_like(self.edges)
        self._encode(X, [(0, X.n_columns)])

        overlooked = np.flatnonzero(few_values & ~self.is_exact)
        completed = [column for column in overlooked if self._complete(X, column)]
        if completed:
            self._encode(X, [(column, column + 1) for column in completed])
        binning.center_edges(self.edges, self.n_bins, self.lowest, self.highest)
        binning.lay_grids(self)

    def _encode(self, X: Features, column_ranges: list[tuple[int, int]]) -> None:
        binning.lay_grids(self)
        for first, end in column_ranges:
            self.lowest[first:end], self.highest[first:end] = np.inf, -np.inf
            step = max(_CELLS_BETWEEN_SIGNALS // (end - first), 1)
            for start in range(0, X.n_rows, step):
                stop = min(start + step, X.n_rows)
                binning.encode(X.matrix, self, start, stop, first, end)
        self.is_exact = ~(self.lowest < self.highest).any(axis=1)

    def _complete(self, X: Features, column: int) -> bool:
        """Give bins to the values that the sample missed, if there is room for all."""
        lowest, highest = self.lowest[column], self.highest[column]
        in_mixed_bin = (lowest < highest).take(self.codes[:, column])
        distinct = np.union1d(X.values[in_mixed_bin, column], lowest[lowest == highest])
        if len(distinct) > 255:
            return False
        self.edges[column] = np.inf
        self.edges[column, : len(distinct) - 1] = distinct[:-1]
        self.n_bins[column] = len(distinct)
        return True


def _spread_over(pool: Indices, weights: Floats | None, size: int) -> Indices:
    """Rows at even steps of the pool's weight: the same rows as if repeated."""
    steps = (np.arange(size) + 0.5) / size
    if weights is None:
        return pool[(steps * len(pool)).astype(np.intp)]
    cumulative = np.cumsum(weights[pool])
    return pool[np.searchsorted(cumulative[:-1], steps * cumulative[-1], side="right")]
