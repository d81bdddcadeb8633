"""Binning the training rows, once for all members."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy
from typing import Any

import numpy as np
from scipy import sparse

from .._engine.binning import bin_codes, refine_edges
from .._engine.binning.bin_edges import EdgeFinder
from .._typing import Floats, Indices
from .features import Features

MAX_BINS = bin_codes.MISSING  # every code below it can be a bin
_VALUES_AT_A_TIME = 2**22  # bounds the memory, and the wait after Ctrl-C
_MIN_ROWS_FOR_THREADS = 16_384
_MAX_SAMPLE_SIZE = 4096
# The same in every fit. NumPy keeps this generator's stream from version to version.
_OFFSETS = np.random.RandomState(0).random_sample(_MAX_SAMPLE_SIZE)


class Bins:
    """A one-byte bin code for each value of X, and the range of values in each bin.

    A column with at most `max_bins` distinct values gets a bin for each. Other columns
    get edges at the quantiles of a sample in which all classes weigh the same, so that
    a rare class in a tail gets bins of its own.

    Attributes
    ----------
    edges, lowest, highest : ndarray
        Each bin's upper edge and range of values, column after column.
    starts : ndarray
        Each column's offset in those. A sparse column takes space in proportion to
        its distinct values.
    codes : ndarray or tuple
        The codes of X. If X is sparse, what `encode_sparse` returns.
    is_exact : ndarray
        For each column, whether no bin holds two distinct values.
    """

    edges: Floats
    lowest: Floats
    highest: Floats
    starts: np.ndarray

    def __init__(
        self,
        X: Features,
        pools: list[Indices],
        weights: Floats | None,
        max_bins: int,
        n_threads: int,
        is_column_major: bool = False,
    ) -> None:
        self.n_threads = n_threads
        self.n_levels = X.schema.n_levels
        self.max_bins = np.where(self.n_levels, MAX_BINS, max_bins).astype(np.int32)
        rows = sampled_rows(pools, weights, X.n_columns)
        self.n_bins = self.max_bins.copy()
        by_column = X.values.tocsc() if X.is_sparse else None
        bin_codes.allocate_bins(self, by_column)
        self.codes: Any = None
        if not X.is_sparse:
            order: Any = "F" if is_column_major else "C"
            self.codes = np.empty(X.values.shape, np.uint8, order)
        columns = np.flatnonzero(~self._code_indicators(X)).astype(np.int32)
        few_values = self._choose_edges(X, rows, columns)
        self._encode(X, by_column, columns)

        overlooked = columns[few_values & ~self.is_exact[columns]]
        if len(overlooked):
            refine_edges.add_edges(X.matrix, by_column, self, overlooked)
            self._encode(X, by_column, overlooked)
        refine_edges.center_edges(self)
        bin_codes.build_grids(self, np.arange(X.n_columns, dtype=np.int32))

    def _code_indicators(self, X: Features) -> np.ndarray:
        """If most columns are 0/1, use those values as codes. Return their mask."""
        if X.is_sparse or not _has_mostly_indicators(X.values):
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
            indices = self.starts[:-1][columns] + code
            self.lowest[indices] = self.highest[indices] = code
        return is_indicator

    def _choose_edges(self, X: Features, rows: Indices, columns: Indices) -> np.ndarray:
        """Set the edges. Return where each sampled value got a bin of its own."""
        rows, counts = np.unique(rows, return_counts=True)
        finder = EdgeFinder(self, counts.astype(np.int32))
        if X.is_sparse:
            return finder.fit_sparse(X.values[rows].tocsc())
        return finder.fit_dense(X.matrix, rows.astype(np.int32), columns)

    def _encode(self, X: Features, by_column: Any, columns: Indices) -> None:
        bin_codes.build_grids(self, columns)
        if X.is_sparse:
            self.codes = self.encode_sparse(by_column, updates_ranges=True)
        elif len(columns):
            self._encode_dense(X, columns)
        self.is_exact: Any = refine_edges.find_exact(self)

    def _encode_dense(self, X: Features, columns: Indices) -> None:
        def encode(bins: Bins, part: slice) -> None:
            bin_codes.encode(X.matrix, bins, part.start, part.stop, columns)

        if self.n_threads == 1 or X.n_rows < _MIN_ROWS_FOR_THREADS:
            for part in _row_blocks(X.n_rows, len(columns)):
                encode(self, part)
            return
        # Each thread updates its own copy of the bins' ranges.
        copies = [copy(self) for _ in range(self.n_threads)]
        for bins in copies:
            bins.lowest, bins.highest = self.lowest.copy(), self.highest.copy()
        with ThreadPoolExecutor(self.n_threads) as threads:
            for block in _row_blocks(X.n_rows, max(len(columns) // self.n_threads, 1)):
                bounds = np.linspace(
                    block.start, block.stop, len(copies) + 1, dtype=int
                )
                list(threads.map(encode, copies, map(slice, bounds[:-1], bounds[1:])))
        self.lowest = np.min([bins.lowest for bins in copies], axis=0)
        self.highest = np.max([bins.highest for bins in copies], axis=0)

    def of_rows(self, X: Features) -> "Bins":
        """The same bins, with the codes of X, a subset of the rows that made them."""
        bins = deepcopy(self)
        bins.n_threads = 1
        bins.codes = None if X.is_sparse else np.empty(X.values.shape, np.uint8)
        columns = np.arange(X.n_columns, dtype=np.int32)
        bins._encode(X, X.values.tocsc() if X.is_sparse else None, columns)
        return bins

    def encode_sparse(
        self, by_column: Any, updates_ranges: bool = False
    ) -> tuple[Any, Any, Any]:
        """The codes of a CSC matrix as CSR and as CSC, and the codes of zero."""
        codes, zero_codes = bin_codes.encode_csc(by_column, self, updates_ranges)
        parts = codes, by_column.indices, by_column.indptr
        coded = sparse.csc_array(parts, shape=by_column.shape)
        return coded.tocsr(), coded, zero_codes


def _has_mostly_indicators(values: np.ndarray) -> bool:
    sample = values[:: max(len(values) // 32, 1)]
    is_indicator = ((sample == 0) | (sample == 1)).all(axis=0)
    return 2 * int(np.count_nonzero(is_indicator)) >= len(is_indicator)


def _row_blocks(n_rows: int, values_per_row: int) -> list[slice]:
    step = max(_VALUES_AT_A_TIME // values_per_row, 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def sampled_rows(
    pools: list[Indices], weights: Floats | None, n_columns: int
) -> Indices:
    """The sample from which edges are computed: equally many rows of each pool."""
    total = int(np.clip(2**16 // n_columns, 2048, _MAX_SAMPLE_SIZE))
    size = max(total // len(pools), 1)
    return np.concatenate([systematic_sample(pool, weights, size) for pool in pools])


def systematic_sample(pool: Indices, weights: Floats | None, size: int) -> Indices:
    """One row from each of `size` equal slices of the pool's cumulative weight.

    A weight of k gives the same result as k repeated rows. The offset within a slice is
    irregular, because even steps would miss whole groups in periodic data, such as
    interleaved readings of several sensors.
    """
    steps = (np.arange(size) + _OFFSETS[:size]) / size
    if weights is None:
        return pool[(steps * len(pool)).astype(np.intp)]
    cumulative = np.cumsum(weights[pool])
    return pool[np.searchsorted(cumulative[:-1], steps * cumulative[-1], side="right")]
