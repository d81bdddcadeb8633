# A set of a category's levels: their number, then the levels in ascending order.
from libc.stdint cimport int32_t


cdef inline bint has_level(const int32_t* level_set, double value) noexcept nogil:
    cdef const int32_t* levels = level_set + 1
    cdef Py_ssize_t half, n = level_set[0]
    while n > 1:
        half = n >> 1
        levels += half & -<Py_ssize_t>(levels[half] <= value)
        n -= half
    return n > 0 and levels[0] == value
