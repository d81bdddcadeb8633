"""Checks of loaded trees, each in one pass."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from .portable cimport vectorized
from .traversal cimport CATEGORICAL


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
    cdef int64_t tree, first, split, place, room, n_columns = forest.n_columns
    cdef Strays strays
    for tree in range(starts.shape[0] - 1):
        first = starts[tree]
        count_strays(
            &columns[first], &children[first, 0], &flags[first], starts[tree + 1] - first,
            n_columns, &strays,
        )
        if strays.columns:
            return "a split reads a column that does not exist"
        if strays.children:
            return "a split leads outside its tree"
        room = level_starts[tree + 1] - level_starts[tree]
        for split in range(first, starts[tree + 1] if strays.sets else first):
            if not flags[split] & CATEGORICAL:
                continue
            if not 0 <= thresholds[split] < room:
                return "a set of levels starts outside its tree"
            place = <int64_t>thresholds[split]
            if not 0 <= level_sets[level_starts[tree] + place] < room - place:
                return "a set of levels is cut"
    return None


cdef struct Strays:
    uint32_t columns, children
    uint32_t sets  # not stray, but to be looked at one by one


cdef vectorized count_strays(
    const int32_t* columns, const int32_t* children, const uint8_t* flags, int64_t size,
    int64_t n_columns, Strays* strays,
) noexcept nogil:
    cdef Strays found = Strays(0, 0, 0)
    cdef int64_t i, child
    for i in range(size):
        found.columns |= (columns[i] < 0) | (columns[i] >= n_columns)
        found.sets |= flags[i] & CATEGORICAL
    for i in range(2 * size):
        child = children[i]
        found.children |= (child >= size) | (child < ~size)
        found.children |= (child >= 0) & (child <= i >> 1)
    strays[0] = found
