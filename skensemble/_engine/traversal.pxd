cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from .matrix cimport Matrix, Values


# The flags of a stored split.
cdef enum:
    MISSING_LEFT = 1
    CATEGORICAL = 2


cdef struct Splits:
    const int32_t* columns
    const double* thresholds
    const uint8_t* flags
    const int32_t* children
    const int32_t* level_sets  # NULL if the tree splits no category


cdef struct Sums:
    const double* values  # of all leaves
    double* totals
    Py_ssize_t width, stride  # of a leaf, and of a row of the totals
    const uint8_t* skipped  # for each tree, a bit for each row that it leaves out; or NULL
    Py_ssize_t skipped_stride


@cython.final
cdef class Walker:
    cdef const int64_t[::1] starts, level_starts
    cdef Splits splits
    cdef Py_ssize_t n_columns
    cdef object owners

    cdef int check(self, Matrix matrix, const double[::1] weights) except -1
    cdef Splits splits_of(self, Py_ssize_t tree) noexcept nogil
    cdef void walk(
        self, Py_ssize_t tree, const Values* values, const int32_t* rows, int n,
        int32_t* leaves,
    ) noexcept nogil


cdef Sums view_sums(
    const double[:, ::1] values, double[:, ::1] totals, const uint8_t[:, ::1] skipped
) except *


cdef inline void add_leaves(
    Sums sums, Py_ssize_t tree, const double* values, double weight, Py_ssize_t start,
    Py_ssize_t n, const int32_t* leaves,
) noexcept nogil:
    """Add one tree's weighted values to n rows of the totals."""
    cdef double* out = sums.totals + start * sums.stride + tree * sums.width % sums.stride
    cdef const uint8_t* skipped = sums.skipped + tree * sums.skipped_stride
    cdef Py_ssize_t i, j
    cdef double factor = weight
    if sums.stride == 1 and skipped == NULL:
        for i in range(n):
            out[i] += weight * values[leaves[i]]
        return
    for i in range(n):
        if skipped:
            factor = weight * (~skipped[(start + i) >> 3] >> ((start + i) & 7) & 1)
        if sums.width == 1:
            out[i * sums.stride] += factor * values[leaves[i]]
            continue
        for j in range(sums.width):
            out[i * sums.stride + j] += factor * values[leaves[i] * sums.width + j]
