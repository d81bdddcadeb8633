# The rule that sends a value left or right at a split.
#
# A split on a category has a level set: the number of levels, then the levels in
# ascending order. They go to the side that missing values do not take, and all other
# levels follow the missing values.
#
# The batch predictor encodes the same rule in integers; see `predict/column_page.pxd`.
from libc.math cimport isnan
from libc.stdint cimport int32_t


cpdef enum:
    # The bits of `Forest.flags`.
    MISSING_LEFT = 1
    CATEGORICAL = 2


cdef inline bint has_level(const int32_t* level_set, double value) noexcept nogil:
    """A binary search without branches. NaN is in no set."""
    cdef const int32_t* levels = level_set + 1
    cdef Py_ssize_t half, n = level_set[0]
    while n > 1:
        half = n >> 1
        levels += half & -<Py_ssize_t>(levels[half] <= value)
        n -= half
    return n > 0 and levels[0] == value


cdef inline bint level_goes_right(
    double value, const int32_t* level_set, bint missing_left
) noexcept nogil:
    return has_level(level_set, value) == missing_left


cdef inline bint number_goes_right(
    double value, double threshold, bint missing_left
) noexcept nogil:
    """Without a branch, because the inner loops of `explain/` call this."""
    return (value > threshold) | (isnan(value) & (not missing_left))
