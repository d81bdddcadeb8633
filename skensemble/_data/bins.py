"""Binning the training rows, once for all members."""

from copy import deepcopy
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
        rows = sampled_rows(pools, weights, X.n_columns)
        self.edges = np.full((X.n_columns, MOST_BINS + 1), np.inf)
        self.lowest, self.highest = self.edges.copy(), -self.edges
        self.n_bins = self.most_bins.astype(np.int32)
        self.codes: Any = None if X.is_sparse else np.empty(X.values.shape, np.uint8)
        columns = np.flatnonzero(~self._code_indicators(X)).astype(np.int32)
        chosen = rows if len(columns) == X.n_columns else np.ix_(rows, columns)
        few_values = self._choose_edges(X.values[chosen], columns)
        by_column = X.values.tocsc() if X.is_sparse else None
        self._encode(X, by_column, columns)

        overlooked = columns[few_values & ~self.is_exact[columns]]
        for column in overlooked.tolist():
            self._add_edges(column, self._values_in_mixed_bins(X, by_column, column))
        if len(overlooked):
            self.lowest[overlooked], self.highest[overlooked] = np.inf, -np.inf
            self._encode(X, by_column, overlooked)
        binning.center_edges(self.edges, self.n_bins, self.lowest, self.highest)
        binning.lay_grids(self)

    def _code_indicators(self, X: Features) -> np.ndarray:
        """If most columns hold only 0 and 1, those are their own codes. Tell which."""
        sample = X.values[:: max(X.n_rows // 32, 1)]
        if X.is_sparse or ((sample == 0) | (sample == 1)).all(axis=0).mean() < 0.5:
            return np.zeros(X.n_columns, dtype=bool)
        is_indicator = np.ones(X.n_columns, dtype=bool)
        has_zero, has_one = np.zeros((2, X.n_columns), dtype=bool)
        for part in _row_blocks(X.n_rows, 16 * X.n_columns):
            zeros = X.values[part] == 0
            ones = np.equal(X.values[part], 1, out=self.codes[part].view(bool))
            is_indicator &= (zeros | ones).all(axis=0)
            has_zero, has_one = has_zero | zeros.any(axis=0), has_one | ones.any(axis=0)
        is_indicator &= has_zero
        self.n_bins[is_indicator] = 1 + has_one[is_indicator]
        for code, columns in enumerate((is_indicator, is_indicator & has_one)):
            self.lowest[columns, code] = self.highest[columns, code] = code
        return is_indicator

    def _choose_edges(self, sample: Any, columns: Indices) -> np.ndarray:
        """Tell in which of the columns each sampled value has its own bin."""
        few_values = np.empty(len(columns), dtype=np.uint8)
        by_column = sample.T.tocsr() if sparse.issparse(sample) else sample.T
        for part in _row_blocks(len(columns), 16 * sample.shape[0]):
            values = by_column[part]
            values = values.toarray() if sparse.issparse(values) else values.copy()
            values.sort(axis=1)
            values = values.astype(np.float64, copy=False)
            binning.choose_edges(
                values, columns[part], self.edges, self.n_bins, few_values[part]
            )
        return few_values.view(bool)

    def _encode(self, X: Features, by_column: Any, columns: Indices) -> None:
        binning.lay_grids(self)
        if X.is_sparse:
            self.codes = self.code_cells(by_column, widens=True)
        elif len(columns):
            for part in _row_blocks(X.n_rows, len(columns)):
                binning.encode(X.matrix, self, part.start, part.stop, columns)
        self.is_exact: Any = ~(self.lowest < self.highest).any(axis=1)

    def of_rows(self, X: Features) -> "Bins":
        """The same bins, with the codes of some rows of the table that made them."""
        bins = deepcopy(self)
        bins.codes = None if X.is_sparse else np.empty(X.values.shape, np.uint8)
        columns = np.arange(X.n_columns, dtype=np.int32)
        bins._encode(X, X.values.tocsc() if X.is_sparse else None, columns)
        return bins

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


def _row_blocks(n_rows: int, cells_of_a_row: int) -> list[slice]:
    step = max(_CELLS_AT_A_TIME // cells_of_a_row, 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def sampled_rows(
    pools: list[Indices], weights: Floats | None, n_columns: int
) -> Indices:
    """The rows that choose the edges: equally many of each pool."""
    size = max(int(np.clip(2**16 // n_columns, 2048, 4096)) // len(pools), 1)
    return np.concatenate([_spread_over(pool, weights, size) for pool in pools])


def _spread_over(pool: Indices, weights: Floats | None, size: int) -> Indices:
    """Rows at even steps of the pool's weight: the same rows as if repeated."""
    steps = (np.arange(size) + 0.5) / size
    if weights is None:
        return pool[(steps * len(pool)).astype(np.intp)]
    cumulative = np.cumsum(weights[pool])
    return pool[np.searchsorted(cumulative[:-1], steps * cumulative[-1], side="right")]
