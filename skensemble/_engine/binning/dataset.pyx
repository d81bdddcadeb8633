"""Binned rows with their targets: what a tree is grown on."""
from ..common.matrix cimport Matrix
from .bin_codes cimport view_bins

import numpy as np


cdef class BinnedDataset:
    """Raw values, bin codes and targets of the rows that a tree is grown on.

    `targets` holds int32 class codes, or is a float64 matrix. `codes` is an array, or for
    sparse data the tuple (CSR, CSC, codes of zero). Rows from `n_real` on are synthetic.

    `by_column` is the transposed codes. With only those, and no `codes` or `targets`, rows
    can be predicted but no tree can be grown.
    """

    def __init__(
        self, Matrix matrix, bins, codes, targets, int n_outputs, n_real,
        const double[::1] weights, const uint8_t[:, ::1] by_column=None,
    ):
        cdef const uint8_t[:, ::1] dense
        cdef const uint8_t[::1] is_exact = bins.is_exact.view(np.uint8)
        cdef const int32_t[::1] labels, n_levels = bins.n_levels
        cdef const double[:, ::1] numbers
        self.owners = [matrix, bins, codes, targets, weights, by_column]
        if by_column is not None:
            self.view.by_column = &by_column[0, 0]
        if weights is not None:
            self.view.weights = &weights[0]
        self.view.values = matrix.values
        self.view.n_rows, self.view.n_real = matrix.values.n_rows, n_real
        self.view.n_columns = matrix.values.n_columns
        if isinstance(codes, np.ndarray):
            dense = codes
            self.view.codes = &dense[0, 0]
        elif codes is not None:
            self.view.sparse = view_sparse_codes(codes[0], codes[1], codes[2], self.owners)
        self.view.n_levels = &n_levels[0]
        self.view.n_categories = np.count_nonzero(bins.n_levels)
        self.view.max_levels = bins.n_levels.max()
        self.view.bins = view_bins(bins)
        self.view.is_exact = &is_exact[0]
        self.view.n_outputs = n_outputs
        if targets is None:
            return
        if targets.ndim == 1:
            labels = targets
            self.view.labels = &labels[0]
        else:
            numbers = targets
            self.view.targets = &numbers[0, 0]

    def __len__(self):
        return self.view.n_rows

    def shares_bins(self, BinnedDataset other):
        return self.view.bins.lowest == other.view.bins.lowest


cdef SparseCodes view_sparse_codes(
    by_row, by_column, const uint8_t[::1] zero_codes, owners
) except *:
    cdef const int64_t[::1] starts = by_column.indptr.astype(np.int64, copy=False)
    cdef const int32_t[::1] indices = by_column.indices.astype(np.int32, copy=False)
    cdef const uint8_t[::1] codes = by_column.data, row_codes = by_row.data
    owners += starts, indices
    return SparseCodes(&starts[0], &indices[0], &codes[0], &row_codes[0], &zero_codes[0])
