"""Binned rows with their targets: what a tree is grown on."""
from libc.string cimport memcpy

from .binning cimport IN_FLIGHT, find_codes
from .matrix cimport Matrix
from .portable cimport prefetch, vectorized

import numpy as np


cdef enum:
    BLOCK_ROWS = 256
    AHEAD = 16


cdef class Table:
    """All training rows. `targets` is int32 class codes, or a float64 matrix."""

    def __init__(self, Matrix matrix, bins, targets, int n_outputs):
        cdef const uint8_t[:, ::1] codes = bins.codes
        cdef const double[:, ::1] edges = bins.edges
        cdef const double[:, ::1] lowest = bins.lowest
        cdef const double[:, ::1] highest = bins.highest
        cdef const int32_t[::1] n_bins = bins.n_bins
        cdef const uint8_t[::1] is_exact = bins.is_exact.view(np.uint8)
        cdef const int32_t[::1] labels
        cdef const double[:, ::1] numbers
        self.owners = matrix, bins, targets
        self.rows.values = matrix.values
        self.rows.n_rows = self.rows.n_real = codes.shape[0]
        self.rows.n_columns = codes.shape[1]
        self.rows.codes = &codes[0, 0]
        self.rows.edges = &edges[0, 0]
        self.rows.lowest = &lowest[0, 0]
        self.rows.highest = &highest[0, 0]
        self.rows.n_bins = &n_bins[0]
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
        cdef const int32_t[::1] seeds, partners
        cdef const double[::1] steps
        cdef Table part = Table.__new__(Table)
        part.rows = self.rows
        part.rows.n_rows = part.rows.n_real = real.shape[0]
        part.origins.assign(&real[0], &real[0] + real.shape[0])
        if synthetic is not None:
            seeds, partners, steps = synthetic
            part.origins.insert(
                part.origins.end(), &seeds[0], &seeds[0] + seeds.shape[0]
            )
            part.rows.n_rows += seeds.shape[0]
            part.rows.partners = &partners[0]
            part.rows.steps = &steps[0]

        cdef Py_ssize_t i, n = part.rows.n_rows
        cdef int output, n_outputs = self.rows.n_outputs
        cdef uint8_t[:, ::1] codes = np.empty((n, self.rows.n_columns), dtype=np.uint8)
        part.owners = self, synthetic, codes
        part.rows.codes = &codes[0, 0]
        part.rows.origins = part.origins.data()
        with nogil:
            copy_codes(self.rows, part.rows.origins, part.rows.n_real, &codes[0, 0])
            code_synthetic_rows(part.rows, &codes[0, 0])
            if self.rows.labels:
                part.labels.resize(n)
                part.rows.labels = part.labels.data()
                for i in range(n):
                    part.labels[i] = self.rows.labels[part.origins[i]]
            else:
                part.targets.resize(n * n_outputs)
                part.rows.targets = part.targets.data()
                for i in range(n):
                    for output in range(n_outputs):
                        part.targets[i * n_outputs + output] = self.rows.targets[
                            <Py_ssize_t>part.origins[i] * n_outputs + output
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
    cdef double[IN_FLIGHT] values
    cdef uint8_t[IN_FLIGHT] found
    cdef Py_ssize_t column, start, stop, row, block = rows.n_real
    cdef int i
    while block < rows.n_rows:
        stop = min(block + BLOCK_ROWS, rows.n_rows)
        for column in range(rows.n_columns):
            for start from block <= start < stop by IN_FLIGHT:
                for i in range(IN_FLIGHT):
                    row = min(start + i, stop - 1)
                    values[i] = interpolate(
                        value_at(&rows.values, rows.origins[row], column),
                        value_at(&rows.values, rows.partners[row - rows.n_real], column),
                        rows.steps[row - rows.n_real],
                    )
                find_codes(
                    rows.edges + column * N_CODES, rows.n_bins[column], values, found,
                    IN_FLIGHT,
                )
                for i in range(IN_FLIGHT):
                    codes[min(start + i, stop - 1) * rows.n_columns + column] = found[i]
        block = stop
