"""Binned rows with their targets: what a tree is grown on."""
from libc.string cimport memcpy

from .bin_codes cimport BLOCK_ROWS, find_codes, view_bins
from ..common.matrix cimport Matrix, address_of, dense_value
from ..common.portable cimport prefetch, vectorized

import numpy as np


cdef enum:
    AHEAD = 16
    TILE_COLUMNS = 24


cdef class Table:
    """Rows with their codes. `targets` is int32 class codes, or a float64 matrix.

    `codes` is an array, or a sparse table's codes as (CSR, CSC, code of zero). Rows from
    `n_real` on are synthetic.
    """

    def __init__(
        self, Matrix matrix, bins, codes, targets, int n_outputs, n_real,
        const double[::1] weights,
    ):
        cdef const uint8_t[:, ::1] dense
        cdef const uint8_t[::1] is_exact = bins.is_exact.view(np.uint8)
        cdef const int32_t[::1] labels, n_levels = bins.n_levels
        cdef const double[:, ::1] numbers
        self.owners = [matrix, bins, codes, targets, weights]
        if weights is not None:
            self.rows.weights = &weights[0]
        self.rows.values = matrix.values
        self.rows.n_rows, self.rows.n_real = matrix.values.n_rows, n_real
        self.rows.n_columns = matrix.values.n_columns
        if isinstance(codes, np.ndarray):
            dense = codes
            self.rows.codes = &dense[0, 0]
        else:
            self.rows.cells = view_cells(codes[0], codes[1], codes[2], self.owners)
        self.rows.n_levels = &n_levels[0]
        self.rows.n_categories = np.count_nonzero(bins.n_levels)
        self.rows.most_levels = bins.n_levels.max()
        self.rows.bins = view_bins(bins)
        self.rows.is_exact = &is_exact[0]
        self.rows.n_outputs = n_outputs
        if targets.ndim == 1:
            labels = targets
            self.rows.labels = &labels[0]
        else:
            numbers = targets
            self.rows.targets = &numbers[0, 0]

    def __len__(self):
        return self.rows.n_rows

    def shares_bins(self, Table other):
        return self.rows.bins.lowest == other.rows.bins.lowest

    def take(self, const int32_t[::1] real, synthetic, const int32_t[::1] categories):
        """The given ascending rows, then any synthetic ones, as one compact table."""
        if self.rows.origins or not self.rows.codes:
            raise ValueError("Rows are taken from a whole, dense table only.")
        cdef const int32_t[::1] origins = real, partners
        cdef const double[::1] steps
        cdef Table part = Table.__new__(Table)
        part.rows = self.rows
        if synthetic is not None:
            seeds, partners, steps, _ = synthetic
            origins = np.concatenate([real, seeds])
            part.rows.partners = &partners[0]
            part.rows.steps = &steps[0]
            part.rows.categories = &categories[0]
        part.rows.n_real, part.rows.n_rows = real.shape[0], origins.shape[0]
        part.rows.origins = &origins[0]

        cdef Py_ssize_t i, n_same, n = origins.shape[0]
        cdef Py_ssize_t output, n_targets = 0 if self.rows.labels else self.rows.n_outputs
        # Rounded up, so that a bag fits where the last lay, though it is a little larger.
        cdef Py_ssize_t room = n | (1 << int(n >> 5).bit_length()) - 1
        cdef uint8_t[::1] memory = np.empty(
            room * (8 * n_targets + 4 + self.rows.n_columns), dtype=np.uint8
        )
        cdef double* targets = <double*>&memory[0]
        cdef int32_t* labels = <int32_t*>(targets + n * n_targets)
        cdef uint8_t* codes = <uint8_t*>(labels + n)
        part.owners = self, synthetic, categories, origins, memory
        part.rows.codes = codes
        with nogil:
            copy_codes(self.rows, &origins[0], real.shape[0], codes)
            code_synthetic_rows(part.rows, codes)
            if self.rows.labels:
                part.rows.labels = labels
                n_same = real.shape[0] if real.shape[0] == self.rows.n_rows else 0
                memcpy(labels, self.rows.labels, 4 * n_same)
                for i in range(n_same, n):
                    labels[i] = self.rows.labels[origins[i]]
            else:
                part.rows.targets = targets
                for i in range(n):
                    for output in range(n_targets):
                        targets[i * n_targets + output] = self.rows.targets[
                            origins[i] * n_targets + output
                        ]
        return part


cdef Cells view_cells(by_row, by_column, const uint8_t[::1] zero_codes, owners) except *:
    cdef const int64_t[::1] starts = by_column.indptr.astype(np.int64, copy=False)
    cdef const int32_t[::1] rows = by_column.indices.astype(np.int32, copy=False)
    cdef const uint8_t[::1] codes = by_column.data, row_codes = by_row.data
    owners += starts, rows
    return Cells(&starts[0], &rows[0], &codes[0], &row_codes[0], &zero_codes[0])


cdef vectorized copy_codes(
    Rows source, const int32_t* chosen, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i, width = source.n_columns
    # A copy of fixed size is two instructions. It spills into the next row, which is
    # written later, so it serves all but the last rows.
    cdef Py_ssize_t spill = 32 // width + 1
    if n == source.n_rows:
        memcpy(out, source.codes, n * width)
        return
    for i in range(n):
        prefetch(source.codes + chosen[min(i + AHEAD, n - 1)] * width)
        if width <= 32 and i + spill < n and chosen[i] + spill < source.n_rows:
            memcpy(out + i * width, source.codes + chosen[i] * width, 32)
        else:
            memcpy(out + i * width, source.codes + chosen[i] * width, width)


cdef vectorized code_synthetic_rows(Rows rows, uint8_t* codes) noexcept nogil:
    cdef double[TILE_COLUMNS * BLOCK_ROWS] tile
    cdef double[BLOCK_ROWS] values
    cdef int32_t[BLOCK_ROWS] found
    cdef Py_ssize_t start, made, n, first, width, column, i, j
    for start from rows.n_real <= start < rows.n_rows by BLOCK_ROWS:
        n, made = min(BLOCK_ROWS, rows.n_rows - start), start - rows.n_real
        for first from 0 <= first < rows.n_columns by TILE_COLUMNS:
            width = min(TILE_COLUMNS, rows.n_columns - first)
            for i in range(n):
                interpolate_row(&rows, made + i, first, width, tile + i * TILE_COLUMNS)
            for j in range(width):
                column = first + j
                if rows.categories[column] >= 0:
                    for i in range(n):
                        values[i] = synthetic_level(&rows, made + i, column)
                else:
                    for i in range(n):
                        values[i] = tile[i * TILE_COLUMNS + j]
                find_codes(&rows.bins, column, values, n, found)
                for i in range(n):
                    codes[(start + i) * rows.n_columns + column] = found[i]


cdef inline void interpolate_row(
    const Rows* rows, Py_ssize_t made, Py_ssize_t first, Py_ssize_t width, double* out
) noexcept nogil:
    cdef const Values* values = &rows.values
    cdef Py_ssize_t j, seed = rows.origins[rows.n_real + made]
    cdef Py_ssize_t partner = rows.partners[made]
    cdef Py_ssize_t ahead = min(made + AHEAD, rows.n_rows - rows.n_real - 1)
    cdef double step = rows.steps[made]
    cdef const double* seeds = <const double*>address_of(values, seed, first)
    cdef const double* partners = <const double*>address_of(values, partner, first)
    for j in range(0, width, 8):
        prefetch(address_of(values, rows.origins[rows.n_real + ahead], first + j))
        prefetch(address_of(values, rows.partners[ahead], first + j))
    # Whole vectors may run into the next rows, so they serve all but the last.
    if (
        not values.is_single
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
