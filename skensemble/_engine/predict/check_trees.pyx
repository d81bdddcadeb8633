"""Checks of loaded trees."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr
from libcpp.vector cimport vector

from ..common.portable cimport vectorized
from ..common.routing cimport CATEGORICAL


def are_starts(const int64_t[::1] starts, int64_t n_items):
    """Whether they cut so many items into one run or more."""
    cdef Py_ssize_t i, n = starts.shape[0]
    for i in range(1, n):
        if starts[i] < starts[i - 1]:
            return False
    return n > 1 and starts[0] == 0 and starts[n - 1] == n_items


def find_damage(forest):
    """What would lead a walk astray, or None. Shapes and starts must be sound."""
    cdef const int64_t[::1] starts = forest.starts, level_starts = forest.level_starts
    cdef const int32_t[::1] columns = forest.columns, level_sets = forest.level_sets
    cdef const int32_t[:, ::1] children = forest.children
    cdef const double[::1] thresholds = forest.thresholds
    cdef const uint8_t[::1] flags = forest.flags
    cdef int64_t tree, first, size, split, place, room, n_columns = forest.n_columns
    cdef vector[uint8_t] is_reached
    cdef Survey found
    cdef uint32_t all_flags = 0
    for tree in range(starts.shape[0] - 1):
        first, size = starts[tree], starts[tree + 1] - starts[tree]
        survey(
            &columns[first], &children[first, 0], &flags[first], size, n_columns, &found
        )
        if found.has_stray_column:
            return "a split reads a column that does not exist"
        if found.has_stray_child:
            return "a split leads outside its tree"
        is_reached.assign(size + 1, False)
        if size and not (
            found.n_inner == size - 1
            and reaches_all(&children[first, 0], size, is_reached.data())
        ):
            return "a split has not just one parent"
        all_flags |= found.flags
        room = level_starts[tree + 1] - level_starts[tree]
        for split in range(first, first + size if found.flags & CATEGORICAL else first):
            if not flags[split] & CATEGORICAL:
                continue
            if not 0 <= thresholds[split] < room:
                return "a set of levels starts outside its tree"
            place = <int64_t>thresholds[split]
            if not 0 <= level_sets[level_starts[tree] + place] < room - place:
                return "a set of levels is cut"
    if all_flags >= 2 * CATEGORICAL:
        return "a split is of no known kind"
    if all_flags & CATEGORICAL and mixes_kinds(columns, flags, n_columns):
        return "a column is split both as a number and as a category"
    return None


cdef struct Survey:
    uint32_t has_stray_column, has_stray_child
    uint32_t flags  # those that any split has
    uint32_t n_inner  # children that are splits


cdef vectorized survey(
    const int32_t* columns, const int32_t* children, const uint8_t* flags, int64_t size,
    int64_t n_columns, Survey* result,
) noexcept nogil:
    cdef Survey found = Survey(0, 0, 0, 0)
    cdef int64_t i, child
    for i in range(size):
        found.has_stray_column |= (columns[i] < 0) | (columns[i] >= n_columns)
        found.flags |= flags[i]
    for i in range(2 * size):
        child = children[i]
        found.has_stray_child |= (child >= size) | (child < ~size)
        found.has_stray_child |= (child >= 0) & (child <= i >> 1)
        found.n_inner += child >= 0
    result[0] = found


cdef bint reaches_all(
    const int32_t* children, int64_t size, uint8_t* is_reached
) noexcept nogil:
    """Leaves mark the root, which has no parent."""
    cdef int64_t i
    for i in range(2 * size):
        is_reached[children[i] & ~(children[i] >> 31)] = True
    return memchr(is_reached, False, size) == NULL


cdef bint mixes_kinds(
    const int32_t[::1] columns, const uint8_t[::1] flags, int64_t n_columns
) except -1:
    cdef vector[uint8_t] is_split_so
    cdef int64_t i
    is_split_so.resize(2 * n_columns)
    for i in range(columns.shape[0]):
        is_split_so[2 * <int64_t>columns[i] + (flags[i] >= CATEGORICAL)] = True
    for i in range(n_columns):
        if is_split_so[2 * i] and is_split_so[2 * i + 1]:
            return True
    return False
