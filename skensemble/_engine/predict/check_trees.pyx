"""Validating loaded trees, because prediction runs without bounds checks."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr
from libcpp.vector cimport vector

from ..common.portable cimport run_vectorized
from ..common.routing cimport CATEGORICAL


def are_valid_offsets(const int64_t[::1] starts, int64_t n_items):
    """Whether `starts` ascends from 0 to `n_items`, with at least one segment."""
    cdef Py_ssize_t i, n = starts.shape[0]
    for i in range(1, n):
        if starts[i] < starts[i - 1]:
            return False
    return n > 1 and starts[0] == 0 and starts[n - 1] == n_items


def find_corruption(forest):
    """Describe a fault that makes traversal unsafe, or return None.

    The shapes and offsets must have been checked already.
    """
    cdef const int64_t[::1] starts = forest.starts, level_starts = forest.level_starts
    cdef const int32_t[::1] columns = forest.columns, level_sets = forest.level_sets
    cdef const int32_t[:, ::1] children = forest.children
    cdef const double[::1] thresholds = forest.thresholds
    cdef const uint8_t[::1] flags = forest.flags
    cdef int64_t tree, first, size, split, offset, n_level_items
    cdef int64_t n_columns = forest.n_columns
    cdef vector[uint8_t] is_reached
    cdef TreeCheck found
    cdef uint32_t all_flags = 0
    for tree in range(starts.shape[0] - 1):
        first, size = starts[tree], starts[tree + 1] - starts[tree]
        run_vectorized(
            check_tree, &columns[first], &children[first, 0], &flags[first], size,
            n_columns, &found,
        )
        if found.has_bad_column:
            return "a split reads a column that does not exist"
        if found.has_bad_child:
            return "a split leads outside its tree"
        is_reached.assign(size + 1, False)
        if size and not (
            found.n_inner == size - 1
            and reaches_all(&children[first, 0], size, is_reached.data())
        ):
            return "a split has not just one parent"
        all_flags |= found.flags
        n_level_items = level_starts[tree + 1] - level_starts[tree]
        if found.flags & CATEGORICAL:
            for split in range(first, first + size):
                if not flags[split] & CATEGORICAL:
                    continue
                if not 0 <= thresholds[split] < n_level_items:
                    return "a set of levels starts outside its tree"
                offset = <int64_t>thresholds[split]
                if (
                    not 0 <= level_sets[level_starts[tree] + offset]
                    < n_level_items - offset
                ):
                    return "a set of levels is cut"
    if all_flags >= 2 * CATEGORICAL:
        return "a split is of no known kind"
    if all_flags & CATEGORICAL and mixes_split_types(columns, flags, n_columns):
        return "a column is split both as a number and as a category"
    return None


cdef struct TreeCheck:
    uint32_t has_bad_column, has_bad_child
    uint32_t flags  # those that any split has
    uint32_t n_inner  # children that are splits


cdef inline void check_tree(
    const int32_t* columns, const int32_t* children, const uint8_t* flags, int64_t size,
    int64_t n_columns, TreeCheck* result,
) noexcept nogil:
    cdef TreeCheck found = TreeCheck(0, 0, 0, 0)
    cdef int64_t i, child
    for i in range(size):
        found.has_bad_column |= (columns[i] < 0) | (columns[i] >= n_columns)
        found.flags |= flags[i]
    for i in range(2 * size):
        child = children[i]
        found.has_bad_child |= (child >= size) | (child < ~size)
        found.has_bad_child |= (child >= 0) & (child <= i >> 1)
        found.n_inner += child >= 0
    result[0] = found


cdef bint reaches_all(
    const int32_t* children, int64_t size, uint8_t* is_reached
) noexcept nogil:
    """Whether every split is reached. Leaves mark index 0, as the root has no parent."""
    cdef int64_t i
    for i in range(2 * size):
        is_reached[children[i] & ~(children[i] >> 31)] = True
    return memchr(is_reached, False, size) == NULL


cdef bint mixes_split_types(
    const int32_t[::1] columns, const uint8_t[::1] flags, int64_t n_columns
) except -1:
    cdef vector[uint8_t] has_split_type
    cdef int64_t i
    has_split_type.resize(2 * n_columns)
    for i in range(columns.shape[0]):
        has_split_type[2 * <int64_t>columns[i] + (flags[i] >= CATEGORICAL)] = True
    for i in range(n_columns):
        if has_split_type[2 * i] and has_split_type[2 * i + 1]:
            return True
    return False
