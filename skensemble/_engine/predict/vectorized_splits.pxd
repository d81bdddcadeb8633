# The busiest splits of a tree each sweep over a whole page, a vector of bytes at a time.
#
# plane  A byte for each row of a page. For numbers, how many of up to 254 thresholds lie
#        below the row's value; for a category, a bit for each of up to 8 sets of levels.
# name   Where a row has got to. All start at 0, and sweep k renames to k + 1 the rows
#        that it sends right.
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t

from .column_page cimport PAGE_ROWS
from ..common.portable cimport keep_loop_order


cdef enum:
    PLANE_LIMITS = 254


cdef struct Sweep:
    int32_t plane
    uint8_t name, mask, limit  # rows of the name go right if code & mask > limit
    uint8_t missing_left


cdef struct Recipe:
    # How a column's planes are made.
    int32_t place, first_plane
    int32_t first, n  # its limits, padded to a power of two; or its table of levels


cdef inline void rank_numbers(
    const int64_t* keys, const int64_t* limits, Recipe recipe, Py_ssize_t n,
    uint8_t* planes, Py_ssize_t second,
) noexcept nogil:
    """If `second` is not 0, planes with the missing values on the left go there."""
    cdef int32_t[PAGE_ROWS] ranks
    cdef Py_ssize_t i
    cdef int32_t first, half = 1
    while 2 * half <= recipe.n:
        half *= 2
    for i in range(n):
        ranks[i] = half if limits[half - 1] < keys[i] else 0
    while half > 1:
        half >>= 1
        for i in range(n):
            ranks[i] += half & -<int32_t>(limits[ranks[i] + half - 1] < keys[i])
    for first from 0 <= first < recipe.n by PLANE_LIMITS:
        for i in range(n):
            planes[i] = min(max(ranks[i] - first, 0), PLANE_LIMITS)
        for i in range(n if second else 0):
            planes[second + i] = 0 if keys[i] == INT64_MAX else planes[i]
        planes += PAGE_ROWS


cdef inline void look_up_levels(
    const int64_t* levels, const uint8_t* table, Py_ssize_t n, Py_ssize_t n_rows,
    uint8_t* plane,
) noexcept nogil:
    """The last of the table's n entries serves all other levels."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        plane[i] = table[min(levels[i], n - 1)]


cdef inline void sweep_page(
    const Sweep* sweeps, Py_ssize_t n_sweeps, const uint8_t* planes, Py_ssize_t second,
    uint8_t* out,
) noexcept nogil:
    cdef uint8_t[PAGE_ROWS] names
    cdef const uint8_t* codes
    cdef uint8_t own, mask, limit, fresh, code, name, onward
    cdef Py_ssize_t k, i
    for i in range(PAGE_ROWS):
        names[i] = 0
    for k in range(n_sweeps):
        keep_loop_order()
        codes = planes + sweeps[k].plane * PAGE_ROWS + sweeps[k].missing_left * second
        own, mask, limit, fresh = sweeps[k].name, sweeps[k].mask, sweeps[k].limit, k + 1
        for i in range(PAGE_ROWS):
            code, name = codes[i] & mask, names[i]
            onward = fresh if code > limit else own
            names[i] = onward if name == own else name
    for i in range(PAGE_ROWS):
        out[i] = names[i]
