"""How Newton trees read the columns.

`_engine/gbdt/cumulative_histogram.pxd` explains the terms.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._engine.binning.bin_codes import MISSING
from .._engine.binning.column_major import list_cells, transpose
from .._engine.gbdt.gradient_histograms import COLUMN_LAYOUT_DTYPE, FEW_LEVELS, PLANE
from .._typing import Indices
from .bins import Bins
from .features import Features

_GROUP = 20  # dense columns whose buckets the cache can keep up with
_UNLISTED_SHARE = 0.85  # a column whose commonest code has as many rows is listed
_FEWEST_LISTED = 12  # a row's list costs about as much as this many dense cells


class Group(NamedTuple):
    first: int
    end: int
    codes: np.ndarray | None = None
    starts: np.ndarray | None = None
    buckets: Indices | None = None


class Layout:
    """Dense columns come first. Each thread owns some groups of either kind."""

    def __init__(self, X: Features, bins: Bins, n_threads: int) -> None:
        # Here each of a category's many levels has a bin, however many there are.
        has_many_levels = bins.n_levels > FEW_LEVELS
        n_bins = np.where(has_many_levels, bins.n_levels, bins.n_bins)
        self.by_column: Any = None
        if X.is_sparse:
            _, by_column, commonest = bins.codes
            highest = by_column.max(axis=0).toarray().ravel()
            is_listed = np.ones(X.n_columns, dtype=bool)
        else:
            self.by_column = transpose(bins.codes)
            highest = self.by_column.max(axis=1)
            commonest, is_listed = _commonest_codes(self.by_column)
            is_listed &= is_listed.sum() >= _FEWEST_LISTED
        has_missing = highest == MISSING
        is_recoded = has_many_levels & ~_codes_are_levels(bins)
        is_listed |= is_recoded
        varies = n_bins + has_missing > 1
        dense, listed = (
            np.flatnonzero(varies & (is_listed == v)) for v in (False, True)
        )
        columns = np.concatenate([dense, listed])

        missing = np.where(is_listed, n_bins, MISSING)
        unlisted = np.where(commonest == MISSING, n_bins, commonest)
        unlisted[is_recoded] = 0  # any will do, as all their rows are listed
        n_buckets = np.where(is_listed, n_bins + has_missing, PLANE)
        n_cuts = np.where(has_missing, 2 * n_bins - 1, n_bins - 1)
        # One more item marks the end of the last column.
        self.places = places = np.zeros(len(columns) + 1, dtype=COLUMN_LAYOUT_DTYPE)
        places["column"][:-1], places["n_bins"][:-1] = columns, n_bins[columns]
        places["first_bucket"][1:] = np.cumsum(n_buckets[columns])
        places["first_cut"][1:] = np.cumsum(n_cuts[columns])
        places["missing_bucket"][:-1] = np.where(has_missing, missing, -1)[columns]
        places["unlisted_bucket"][:-1] = np.where(is_listed, unlisted, -1)[columns]
        self.place_of = np.full(X.n_columns, -1, dtype=np.int32)
        self.place_of[columns] = np.arange(len(columns))

        cells = self._listed_cells(X, bins, listed, commonest, is_recoded)
        owned = zip(
            _dense_groups(bins.codes, dense, n_threads),
            self._listed_groups(cells, len(dense), n_threads),
            strict=True,
        )
        by_thread = [[*first, *second] for first, second in owned]
        self.groups = [group for groups in by_thread for group in groups]
        self.first_groups = np.cumsum([0, *map(len, by_thread)], dtype=np.int32)

    def _listed_cells(
        self,
        X: Features,
        bins: Bins,
        columns: np.ndarray,
        commonest: np.ndarray,
        is_recoded: np.ndarray,
    ) -> Any:
        """A CSC matrix of each listed cell's bucket within its column."""
        if X.is_sparse:
            cells = bins.codes[1][:, columns].astype(np.int32)
        else:
            left_out = np.where(is_recoded, -1, commonest.astype(np.int32))
            cells = list_cells(self.by_column, columns, left_out[columns])
            cells = sparse.csc_array(cells, shape=(X.n_rows, len(columns)))
        n_bins = self.places["n_bins"][-1 - len(columns) : -1]
        ends = np.repeat(n_bins, np.diff(cells.indptr))
        cells.data = np.where(cells.data == MISSING, ends, cells.data)
        for place in np.flatnonzero(is_recoded[columns]):
            part = slice(*cells.indptr[place : place + 2])
            levels = X.values[:, columns[place]]
            cells.data[part] = np.nan_to_num(levels, nan=n_bins[place])
        return cells

    def _listed_groups(
        self, cells: Any, first: int, n_threads: int
    ) -> list[list[Group]]:
        first_buckets = self.places["first_bucket"][first:]
        cells.data += np.repeat(first_buckets[:-1], np.diff(cells.indptr))
        work = cells.indptr + first_buckets - first_buckets[0]
        bounds = np.searchsorted(work, np.linspace(0, work[-1], n_threads + 1))
        by_thread: list[list[Group]] = [[] for _ in range(n_threads)]
        for groups, (start, end) in zip(by_thread, pairwise(bounds), strict=True):
            if start < end:
                rows = (cells[:, start:end] if n_threads > 1 else cells).tocsr()
                starts, buckets = rows.indptr.astype(np.int64), rows.data
                buckets -= first_buckets[start]
                groups.append(Group(first + start, first + end, None, starts, buckets))
        return by_thread


def _commonest_codes(by_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median code, and whether most rows have it. A sample will do."""
    sample = by_column[:, :: max(by_column.shape[1] // 100, 1)]
    middle = np.sort(sample, axis=1, kind="stable")[:, sample.shape[1] // 2]
    return middle, (sample == middle[:, None]).mean(axis=1) >= _UNLISTED_SHARE


def _codes_are_levels(bins: Bins) -> np.ndarray:
    return bins.is_exact & (bins.n_bins == bins.n_levels)


def _dense_groups(codes: Any, columns: np.ndarray, n_threads: int) -> list[list[Group]]:
    if len(columns) and len(columns) < codes.shape[1]:
        codes = codes.take(columns, axis=1)
    shares = np.linspace(0, len(columns), n_threads + 1).astype(int)
    by_thread = []
    for start, end in pairwise(shares):
        bounds = np.linspace(start, end, -((start - end) // _GROUP) + 1).astype(int)
        by_thread.append([Group(a, b, codes[:, a:b]) for a, b in pairwise(bounds)])
    return by_thread
