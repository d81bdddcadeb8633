cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.matrix cimport Matrix, MatrixView
from ..common.portable cimport bits_of, from_bits


cdef struct SplitArrays:
    const int32_t* columns
    const double* thresholds
    const uint8_t* flags
    const int32_t* children
    const int32_t* level_sets  # NULL if the tree splits no category


cdef struct Accumulator:
    const double* values  # of all leaves
    double* totals
    Py_ssize_t width, stride  # of a leaf, and of a row of the totals
    const uint8_t* skipped  # per tree, a bit for each row to leave out; or NULL
    Py_ssize_t skipped_stride
    const int32_t* sole_classes  # per leaf, the class with probability 1, or -1; or NULL


@cython.final
cdef class ForestPredictor:
    cdef const int64_t[::1] starts, level_starts
    cdef SplitArrays splits
    cdef Py_ssize_t n_columns
    cdef object owners

    cdef int check(self, Matrix matrix, const double[::1] weights) except -1
    cdef SplitArrays splits_of(self, Py_ssize_t tree) noexcept nogil
    cdef void traverse(
        self, Py_ssize_t tree, const MatrixView* values, const int32_t* rows, int n,
        int32_t* leaves,
    ) noexcept nogil


cdef Accumulator make_accumulator(
    const double[:, ::1] values, double[:, ::1] totals, const uint8_t[:, ::1] skipped
) except *


cdef inline int64_t is_set(const uint8_t* bits, Py_ssize_t node) noexcept nogil:
    return bits[node >> 3] >> (node & 7) & 1


cdef inline void add_leaves(
    Accumulator sums, Py_ssize_t tree, Py_ssize_t first_leaf, double weight,
    Py_ssize_t start, Py_ssize_t n, const int32_t* leaves,
) noexcept nogil:
    """Add one tree's weighted values to n rows of the totals."""
    cdef double* out = sums.totals + start * sums.stride + tree * sums.width % sums.stride
    cdef const uint8_t* skipped = sums.skipped + tree * sums.skipped_stride
    cdef const double* values = sums.values + first_leaf * sums.width
    cdef Py_ssize_t i, j
    cdef double factor = weight
    if sums.stride == 1 and sums.skipped == NULL:
        for i in range(n):
            out[i] += weight * values[leaves[i]]
    elif sums.width == 1 and sums.skipped:
        for i in range(n):
            out[i] += from_bits(
                bits_of(weight * values[leaves[i]]) & is_set(skipped, start + i) - 1
            )
    else:
        for i in range(n):
            if sums.skipped:
                factor = weight * (1 - is_set(skipped, start + i))
            j = sums.sole_classes[first_leaf + leaves[i]] if sums.sole_classes else -1
            if j >= 0:
                out[i * sums.stride + j] += factor
                continue
            for j in range(sums.width):
                out[i * sums.stride + j] += factor * values[leaves[i] * sums.width + j]
