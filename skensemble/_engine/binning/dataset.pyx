"""Binned rows with their targets: what a tree is grown on."""
from libc.string cimport memcpy

from ..common.matrix cimport Matrix, address_of, dense_value
from ..common.portable cimport prefetch, run_vectorized
from .bin_codes cimport BLOCK_ROWS, find_codes, view_bins

import numpy as np


cdef enum:
    PREFETCH_DISTANCE = 16
    TILE_COLUMNS = 24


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

    def take(self, const int32_t[::1] real, synthetic, const int32_t[::1] categories):
        """A contiguous copy of the given ascending rows, followed by any synthetic ones."""
        if self.view.origins or not self.view.codes:
            raise ValueError("Rows are taken from a whole, dense dataset only.")
        cdef const int32_t[::1] origins = real, partners
        cdef const double[::1] steps
        cdef BinnedDataset subset = BinnedDataset.__new__(BinnedDataset)
        subset.view = self.view
        subset.view.by_column = NULL
        if synthetic is not None:
            seeds, partners, steps, _ = synthetic
            origins = np.concatenate([real, seeds])
            subset.view.partners = &partners[0]
            subset.view.steps = &steps[0]
            subset.view.categories = &categories[0]
        subset.view.n_real, subset.view.n_rows = real.shape[0], origins.shape[0]
        subset.view.origins = &origins[0]

        cdef Py_ssize_t i, n_same, n = origins.shape[0]
        cdef Py_ssize_t output, n_targets = 0 if self.view.labels else self.view.n_outputs
        # The size is rounded up so that malloc can reuse the previous bag's memory for a
        # slightly larger bag.
        cdef Py_ssize_t capacity = n | (1 << int(n >> 5).bit_length()) - 1
        cdef uint8_t[::1] memory = np.empty(
            capacity * (8 * n_targets + 4 + self.view.n_columns), dtype=np.uint8
        )
        cdef double* targets = <double*>&memory[0]
        cdef int32_t* labels = <int32_t*>(targets + n * n_targets)
        cdef uint8_t* codes = <uint8_t*>(labels + n)
        subset.owners = self, synthetic, categories, origins, memory
        subset.view.codes = codes
        with nogil:
            run_vectorized(copy_codes, self.view, &origins[0], real.shape[0], codes)
            run_vectorized(code_synthetic_rows, subset.view, codes)
            if self.view.labels:
                subset.view.labels = labels
                n_same = real.shape[0] if real.shape[0] == self.view.n_rows else 0
                memcpy(labels, self.view.labels, 4 * n_same)
                for i in range(n_same, n):
                    labels[i] = self.view.labels[origins[i]]
            else:
                subset.view.targets = targets
                for i in range(n):
                    for output in range(n_targets):
                        targets[i * n_targets + output] = self.view.targets[
                            origins[i] * n_targets + output
                        ]
        return subset


cdef SparseCodes view_sparse_codes(
    by_row, by_column, const uint8_t[::1] zero_codes, owners
) except *:
    cdef const int64_t[::1] starts = by_column.indptr.astype(np.int64, copy=False)
    cdef const int32_t[::1] indices = by_column.indices.astype(np.int32, copy=False)
    cdef const uint8_t[::1] codes = by_column.data, row_codes = by_row.data
    owners += starts, indices
    return SparseCodes(&starts[0], &indices[0], &codes[0], &row_codes[0], &zero_codes[0])


cdef inline void copy_codes(
    DatasetView source, const int32_t* chosen, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i, width = source.n_columns
    # A fixed 32-byte copy is two instructions. It overruns into the next rows, which are
    # written later, so it is safe for all but the last rows.
    cdef Py_ssize_t spill = 32 // width + 1
    if n == source.n_rows:
        memcpy(out, source.codes, n * width)
        return
    for i in range(n):
        prefetch(source.codes + chosen[min(i + PREFETCH_DISTANCE, n - 1)] * width)
        if width <= 32 and i + spill < n and chosen[i] + spill < source.n_rows:
            memcpy(out + i * width, source.codes + chosen[i] * width, 32)
        else:
            memcpy(out + i * width, source.codes + chosen[i] * width, width)


cdef inline void code_synthetic_rows(DatasetView dataset, uint8_t* codes) noexcept nogil:
    cdef double[TILE_COLUMNS * BLOCK_ROWS] tile
    cdef double[BLOCK_ROWS] values
    cdef int32_t[BLOCK_ROWS] found
    cdef Py_ssize_t start, synthetic, n, first, width, column, i, j
    for start from dataset.n_real <= start < dataset.n_rows by BLOCK_ROWS:
        n, synthetic = min(BLOCK_ROWS, dataset.n_rows - start), start - dataset.n_real
        for first from 0 <= first < dataset.n_columns by TILE_COLUMNS:
            width = min(TILE_COLUMNS, dataset.n_columns - first)
            for i in range(n):
                interpolate_row(
                    &dataset, synthetic + i, first, width, tile + i * TILE_COLUMNS
                )
            for j in range(width):
                column = first + j
                if dataset.categories[column] >= 0:
                    for i in range(n):
                        values[i] = synthetic_level(&dataset, synthetic + i, column)
                else:
                    for i in range(n):
                        values[i] = tile[i * TILE_COLUMNS + j]
                find_codes(&dataset.bins, column, values, n, found)
                for i in range(n):
                    codes[(start + i) * dataset.n_columns + column] = found[i]


cdef inline void interpolate_row(
    const DatasetView* dataset, Py_ssize_t synthetic, Py_ssize_t first, Py_ssize_t width,
    double* out,
) noexcept nogil:
    cdef const MatrixView* values = &dataset.values
    cdef Py_ssize_t j, seed = dataset.origins[dataset.n_real + synthetic]
    cdef Py_ssize_t partner = dataset.partners[synthetic]
    cdef Py_ssize_t ahead = min(
        synthetic + PREFETCH_DISTANCE, dataset.n_rows - dataset.n_real - 1
    )
    cdef double step = dataset.steps[synthetic]
    cdef const double* seeds = <const double*>address_of(values, seed, first)
    cdef const double* partners = <const double*>address_of(values, partner, first)
    for j in range(0, width, 8):
        prefetch(address_of(values, dataset.origins[dataset.n_real + ahead], first + j))
        prefetch(address_of(values, dataset.partners[ahead], first + j))
    # Reading whole SIMD vectors may overrun into the next rows of X, so the last rows take
    # the scalar loop.
    if (
        not values.is_float32
        and values.column_stride == 8
        and values.row_stride > 0
        and max(seed, partner) + 8 < values.n_rows
    ):
        for j in range((width + 7) & ~7):
            out[j] = interpolate(seeds[j], partners[j], step)
    else:
        for j in range(width):
            out[j] = interpolate(
                dense_value(values, seed, first + j),
                dense_value(values, partner, first + j), step,
            )
