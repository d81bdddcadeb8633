"""How gradient boosting arranges the columns in its histograms.

`_engine/gbdt/cumulative_histogram.pxd` explains the terms.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._engine.binning.bin_codes import MISSING
from .._engine.binning.column_major import to_sparse_codes
from .._engine.gbdt.gradient_histograms import (
    COLUMN_LAYOUT_DTYPE,
    FEW_LEVELS,
    HISTOGRAM_SIZE,
)
from .._typing import Indices
from .bins import Bins

_GROUP_WIDTH = 20  # dense columns whose histograms fit in the cache
_MIN_DEFAULT_SHARE = 0.85  # a column is sparse if one bin has this share of rows
_MIN_SPARSE_COLUMNS = 12  # fewer sparse columns are faster as dense ones


class ColumnGroup(NamedTuple):
    first: int
    end: int
    codes: np.ndarray | None = None
    starts: np.ndarray | None = None
    bins: Indices | None = None


class HistogramLayout:
    """Dense columns come first, then sparse ones. Each thread owns groups of both."""

    def __init__(
        self, bins: Bins, codes: Any, by_column: Any, values: Any, n_threads: int
    ) -> None:
        """`codes` are as in `Bins`. If they are dense, `by_column` is their transpose.

        The raw `values` are needed only for a category of more levels than codes.
        """
        # A high-cardinality category gets one bin per level, even beyond 255.
        has_many_levels = bins.n_levels > FEW_LEVELS
        n_bins = np.where(has_many_levels, bins.n_levels, bins.n_bins)
        if by_column is None:
            _, by_column, commonest = codes
            highest = by_column.max(axis=0).toarray().ravel()
            is_sparse = np.ones(len(n_bins), dtype=bool)
        else:
            highest = by_column.max(axis=1)
            commonest, is_sparse = _commonest_codes(by_column)
            is_sparse &= is_sparse.sum() >= _MIN_SPARSE_COLUMNS
        has_missing = highest == MISSING
        is_recoded = has_many_levels & ~_codes_are_levels(bins)
        is_sparse |= is_recoded
        varies = n_bins + has_missing > 1
        dense_columns, sparse_columns = (
            np.flatnonzero(varies & (is_sparse == v)) for v in (False, True)
        )
        columns = np.concatenate([dense_columns, sparse_columns])

        missing = np.where(is_sparse, n_bins, MISSING)
        default_bins = np.where(commonest == MISSING, n_bins, commonest)
        default_bins[is_recoded] = 0  # any bin will do, as all their rows are stored
        sizes = np.where(is_sparse, n_bins + has_missing, HISTOGRAM_SIZE)
        n_candidates = np.where(has_missing, 2 * n_bins - 1, n_bins - 1)
        # One more item marks the end of the last column.
        self.column_layouts = layouts = np.zeros(
            len(columns) + 1, dtype=COLUMN_LAYOUT_DTYPE
        )
        layouts["column"][:-1], layouts["n_bins"][:-1] = columns, n_bins[columns]
        layouts["first_bin"][1:] = np.cumsum(sizes[columns])
        layouts["first_candidate"][1:] = np.cumsum(n_candidates[columns])
        layouts["missing_bin"][:-1] = np.where(has_missing, missing, -1)[columns]
        layouts["default_bin"][:-1] = np.where(is_sparse, default_bins, -1)[columns]
        self.position_of = np.full(len(n_bins), -1, dtype=np.int32)
        self.position_of[columns] = np.arange(len(columns))

        stored = self._stored_bins(
            by_column, values, bins, sparse_columns, commonest, is_recoded
        )
        owned = zip(
            _dense_groups(codes, dense_columns, n_threads),
            self._sparse_groups(stored, len(dense_columns), n_threads),
            strict=True,
        )
        by_thread = [[*first, *second] for first, second in owned]
        self.groups = [group for groups in by_thread for group in groups]
        self.first_groups = np.cumsum([0, *map(len, by_thread)], dtype=np.int32)

    def _stored_bins(
        self,
        by_column: Any,
        values: Any,
        bins: Bins,
        columns: np.ndarray,
        commonest: np.ndarray,
        is_recoded: np.ndarray,
    ) -> Any:
        """A CSC matrix of the sparse columns, holding each stored value's bin."""
        if sparse.issparse(by_column):
            stored = by_column[:, columns].astype(np.int32)
        else:
            default_codes = np.where(is_recoded, -1, commonest.astype(np.int32))
            stored = to_sparse_codes(by_column, columns, default_codes[columns])
            stored = sparse.csc_array(stored, shape=(by_column.shape[1], len(columns)))
        n_bins = self.column_layouts["n_bins"][-1 - len(columns) : -1]
        ends = np.repeat(n_bins, np.diff(stored.indptr))
        stored.data = np.where(stored.data == MISSING, ends, stored.data)
        for position in np.flatnonzero(is_recoded[columns]):
            part = slice(*stored.indptr[position : position + 2])
            column = columns[position]
            if bins.is_exact[column]:
                levels = bins.lowest[bins.starts[column] :].take(by_column[column])
                levels[by_column[column] == MISSING] = np.nan
            else:
                levels = values[:, column]
            stored.data[part] = np.nan_to_num(levels, nan=n_bins[position])
        return stored

    def _sparse_groups(
        self, stored: Any, first: int, n_threads: int
    ) -> list[list[ColumnGroup]]:
        first_bins = self.column_layouts["first_bin"][first:]
        stored.data += np.repeat(first_bins[:-1], np.diff(stored.indptr))
        work = stored.indptr + first_bins - first_bins[0]
        bounds = np.searchsorted(work, np.linspace(0, work[-1], n_threads + 1))
        by_thread: list[list[ColumnGroup]] = [[] for _ in range(n_threads)]
        for groups, (start, end) in zip(by_thread, pairwise(bounds), strict=True):
            if start < end:
                rows = (stored[:, start:end] if n_threads > 1 else stored).tocsr()
                starts, bins = rows.indptr.astype(np.int64), rows.data
                bins -= first_bins[start]
                groups.append(
                    ColumnGroup(first + start, first + end, None, starts, bins)
                )
        return by_thread


def _commonest_codes(by_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median code, and whether most rows have it, from a sample."""
    sample = by_column[:, :: max(by_column.shape[1] // 100, 1)]
    middle = np.sort(sample, axis=1, kind="stable")[:, sample.shape[1] // 2]
    return middle, (sample == middle[:, None]).mean(axis=1) >= _MIN_DEFAULT_SHARE


def _codes_are_levels(bins: Bins) -> np.ndarray:
    return bins.is_exact & (bins.n_bins == bins.n_levels)


def _dense_groups(
    codes: Any, columns: np.ndarray, n_threads: int
) -> list[list[ColumnGroup]]:
    if len(columns) and len(columns) < codes.shape[1]:
        codes = codes.take(columns, axis=1)
    shares = np.linspace(0, len(columns), n_threads + 1).astype(int)
    by_thread = []
    for start, end in pairwise(shares):
        bounds = np.linspace(start, end, -((start - end) // _GROUP_WIDTH) + 1).astype(
            int
        )
        by_thread.append(
            [ColumnGroup(a, b, codes[:, a:b]) for a, b in pairwise(bounds)]
        )
    return by_thread
