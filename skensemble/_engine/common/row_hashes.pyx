"""Hashes of the rows of a dense matrix, to find equal rows."""
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from .matrix cimport Matrix, dense_value


def hash_rows(Matrix matrix, const int32_t[::1] columns, uint64_t[::1] hashes):
    """Add a hash of the given columns of each row to `hashes`."""
    cdef Py_ssize_t row, i, block, n_rows = hashes.shape[0]
    cdef uint64_t bits, factor
    cdef double value
    with nogil:
        # Blocks of rows keep the reads in the cache for both C and Fortran order.
        for block in range(0, n_rows, 256):
            for i in range(columns.shape[0]):
                factor = (2 * <uint64_t>i + 1) * 0x9E3779B97F4A7C15ULL
                for row in range(block, min(block + 256, n_rows)):
                    value = dense_value(&matrix.values, row, columns[i]) + 0.0
                    memcpy(&bits, &value, 8)
                    bits = (bits ^ (bits >> 32) if value == value else 1) * factor
                    hashes[row] += (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL
