"""Binning the training rows, once for all members."""

from typing import Any

import numpy as np
from scipy import sparse

from .._engine import binning
from .._typing import Floats, Indices
from .features import Features

MOST_BINS = MISSING = 255  # the code after the last bin
_CELLS_AT_A_TIME = 2**22  # bounds the memory, and the wait after Ctrl-C


class Bins:
    """A byte code for each cell of X, and the range of values in each bin.

    A column of at most `max_bins` distinct values gets a bin for each. Other columns
    are cut at the quantiles of a sample in which all classes weigh the same, so that a
    rare class in a tail gets bins of its own.
    """

    def __init__(
        self, X: Features, pools: list[Indices], weights: Floats | None, max_bins: int
    ) -> None:
        self.n_levels = X.schema.n_levels
        self.most_bins = np.where(self.n_levels > 0, MOST_BINS, max_bins)
        size = int(np.clip(2**16 // X.n_columns, 2048, 4096))
        rows = np.concatenate(
            [_spread_over(pool, weights, max(size // len(pools), 1)) for pool in pools]
        )
        few_values = self._choose_edges(X.values[rows])
        self.lowest = np.empty_like(self.edges)
        self.highest = np.empty_like(self.edges)
        by_column = X.values.tocsc() if X.is_sparse else None
        self.codes: Any = None if X.is_sparse else np.empty(X.values.shape, np.uint8)
        self._encode(X, by_column, [(0, X.n_columns)])

        overlooked = np.flatnonzero(few_values & ~self.is_exact).tolist()
        for column in overlooked:
            self._add_edges(column, self._values_in_mixed_bins(X, by_column, column))
        if overlooked:
            self._encode(X, by_column, [(column, column + 1) for column in overlooked])
        binning.center_edges(self.edges, self.n_bins, self.lowest, self.highest)
        binning.lay_grids(self)

    def _choose_edges(self, sample: Any) -> np.ndarray:
        n_rows, n_columns = sample.shape
        self.edges = np.full((n_columns, MOST_BINS + 1), np.inf)
        self.n_bins = self.most_bins.astype(np.int32)
        few_values = np.empty(n_columns, dtype=np.uint8)
        columns = sample.T.tocsr() if sparse.issparse(sample) else sample.T
        step = max(_CELLS_AT_A_TIME // n_rows, 1)
        for first in range(0, n_columns, step):
            part = slice(first, first + step)
            values = columns[part]
            values = values.toarray() if sparse.issparse(values) else values.copy()
            values.sort(axis=1)
            values = values.astype(np.float64, copy=False)
            binning.choose_edges(
                values, self.edges[part], self.n_bins[part], few_values[part]
            )
        return few_values.view(bool)

    def _encode(
        self, X: Features, by_column: Any, column_ranges: list[tuple[int, int]]
    ) -> None:
        binning.lay_grids(self)
        for first, end in column_ranges:
            self.lowest[first:end], self.highest[first:end] = np.inf, -np.inf
            step = max(_CELLS_AT_A_TIME // (end - first), 1)
            for start in range(0, 0 if X.is_sparse else X.n_rows, step):
                stop = min(start + step, X.n_rows)
                binning.encode(X.matrix, self, start, stop, first, end)
        if X.is_sparse:
            self.codes = self.code_cells(by_column, widens=True)
        self.is_exact = ~(self.lowest < self.highest).any(axis=1)

    def code_cells(self, by_column: Any, widens: bool = False) -> tuple[Any, Any, Any]:
        """The codes of a CSC matrix as CSR and as CSC, and the codes of zero."""
        codes, zero_codes = binning.encode_cells(by_column, self, widens)
        parts = codes, by_column.indices, by_column.indptr
        coded = sparse.csc_array(parts, shape=by_column.shape)
        return coded.tocsr(), coded, zero_codes

    def _values_in_mixed_bins(self, X: Features, by_column: Any, column: int) -> Floats:
        is_mixed = self.lowest[column] < self.highest[column]
        if not X.is_sparse:
            return X.values[is_mixed.take(self.codes[:, column]), column]
        start, stop = by_column.indptr[column : column + 2]
        values = by_column.data[start:stop][is_mixed[self.codes[1].data[start:stop]]]
        has_zeros = stop - start < X.n_rows and is_mixed[self.codes[2][column]]
        return np.append(values, 0) if has_zeros else values

    def _add_edges(self, column: int, overlooked: Floats) -> None:
        """Give the spare bins to values that the sample missed."""
        lowest, highest = self.lowest[column], self.highest[column]
        distinct = np.unique(np.concatenate([overlooked, lowest[lowest == highest]]))
        edges = distinct[:-1]
        if len(distinct) > self.most_bins[column]:
            edges = self.edges[column, : self.n_bins[column] - 1]
            n_spare = self.most_bins[column] - self.n_bins[column] - 2
            if n_spare < 0:
                return
            places = np.linspace(0, len(distinct) - 1, n_spare + 2)[1:-1].astype(int)
            # Zero stands alone, or every sparse node would have to look at raw values.
            around_zero = [np.nextafter(0, -1), 0] if 0 in distinct else []
            edges = np.unique(np.concatenate([edges, distinct[places], around_zero]))
        self.edges[column, : len(edges)] = edges
        self.edges[column, len(edges) :] = np.inf
        self.n_bins[column] = len(edges) + 1


def _spread_over(pool: Indices, weights: Floats | None, size: int) -> Indices:
    """Rows at even steps of the pool's weight: the same rows as if repeated."""
    steps = (np.arange(size) + 0.5) / size
    if weights is None:
        return pool[(steps * len(pool)).astype(np.intp)]
    cumulative = np.cumsum(weights[pool])
    return pool[np.searchsorted(cumulative[:-1], steps * cumulative[-1], side="right")]
