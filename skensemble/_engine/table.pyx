"""Binned rows with their targets: what a tree is grown on."""
from libc.string cimport memcpy

from .binning cimport BLOCK_ROWS, find_codes, view_bins
from .matrix cimport Matrix, address_of
from .portable cimport prefetch, vectorized

import numpy as np


cdef enum:
    AHEAD = 16


cdef class Table:
    """All training rows. `targets` is int32 class codes, or a float64 matrix."""

    def __init__(self, Matrix matrix, bins, targets, int n_outputs):
        cdef const uint8_t[:, ::1] codes = bins.codes
        cdef const uint8_t[::1] is_exact = bins.is_exact.view(np.uint8)
        cdef const int32_t[::1] labels
        cdef const double[:, ::1] numbers
        self.owners = matrix, bins, targets
        self.rows.values = matrix.values
        self.rows.n_rows = self.rows.n_real = codes.shape[0]
        self.rows.n_columns = codes.shape[1]
        self.rows.codes = &codes[0, 0]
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

    def take(self, const int32_t[::1] real, synthetic=None):
        """The given rows, then any synthetic ones, as one compact table."""
        if self.rows.origins:
            raise ValueError("Rows are taken from the whole table only.")
        cdef const int32_t[::1] origins = real, partners
        cdef const double[::1] steps
        cdef Table part = Table.__new__(Table)
        part.rows = self.rows
        if synthetic is not None:
            seeds, partners, steps, _ = synthetic
            origins = np.concatenate([real, seeds])
            part.rows.partners = &partners[0]
            part.rows.steps = &steps[0]
        part.rows.n_real, part.rows.n_rows = real.shape[0], origins.shape[0]
        part.rows.origins = &origins[0]

        cdef Py_ssize_t i, n = origins.shape[0]
        cdef Py_ssize_t output, n_targets = 0 if self.rows.labels else self.rows.n_outputs
        cdef uint8_t[::1] memory = np.empty(
            n * (8 * n_targets + 4 + self.rows.n_columns), dtype=np.uint8
        )
        cdef double* targets = <double*>&memory[0]
        cdef int32_t* labels = <int32_t*>(targets + n * n_targets)
        cdef uint8_t* codes = <uint8_t*>(labels + n)
        part.owners = self, synthetic, origins, memory
        part.rows.codes = codes
        with nogil:
            copy_codes(self.rows, &origins[0], real.shape[0], codes)
            code_synthetic_rows(part.rows, codes)
            if self.rows.labels:
                part.rows.labels = labels
                for i in range(n):
                    labels[i] = self.rows.labels[origins[i]]
            else:
                part.rows.targets = targets
                for i in range(n):
                    for output in range(n_targets):
                        targets[i * n_targets + output] = self.rows.targets[
                            origins[i] * n_targets + output
                        ]
        return part


cdef vectorized copy_codes(
    Rows source, const int32_t* chosen, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i, width = source.n_columns
    # A copy of fixed size is two instructions. It spills into the next row, which is
    # written later, so it serves all but the last rows.
    cdef Py_ssize_t spill = 32 // width + 1
    for i in range(n):
        prefetch(source.codes + chosen[min(i + AHEAD, n - 1)] * width)
        if width <= 32 and i + spill < n and chosen[i] + spill < source.n_rows:
            memcpy(out + i * width, source.codes + chosen[i] * width, 32)
        else:
            memcpy(out + i * width, source.codes + chosen[i] * width, width)


cdef vectorized code_synthetic_rows(Rows rows, uint8_t* codes) noexcept nogil:
    cdef double[BLOCK_ROWS] values, others
    cdef int32_t[BLOCK_ROWS] found
    cdef Py_ssize_t start, n, n_next, column, i
    cdef const int32_t* seeds
    cdef const int32_t* partners
    cdef const double* steps
    for start from rows.n_real <= start < rows.n_rows by BLOCK_ROWS:
        n = min(BLOCK_ROWS, rows.n_rows - start)
        seeds = rows.origins + start
        partners = rows.partners + (start - rows.n_real)
        steps = rows.steps + (start - rows.n_real)
        n_next = min(BLOCK_ROWS, rows.n_rows - start - n)
        for column in range(rows.n_columns):
            # The parents of the next block, a part of them for each column.
            for i in range(n + (column & 7), n + n_next, 8):
                prefetch(address_of(&rows.values, seeds[i], column))
                prefetch(address_of(&rows.values, partners[i], column))
            for i in range(n):
                values[i] = value_at(&rows.values, seeds[i], column)
                others[i] = value_at(&rows.values, partners[i], column)
            for i in range(n):
                values[i] = interpolate(values[i], others[i], steps[i])
            find_codes(&rows.bins, column, values, n, found)
            for i in range(n):
                codes[(start + i) * rows.n_columns + column] = found[i]
