# Weighted quantiles by quickselect, with a branch-free partition step.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libcpp.pair cimport pair

from .portable cimport bits_of, from_bits
from .splitmix cimport next_below

ctypedef pair[double, double] WeightedValue  # a value and its weight


cdef inline Py_ssize_t partition_below(
    WeightedValue* items, Py_ssize_t n, double pivot, bint or_equal, double* weight
) noexcept nogil:
    """Move the values below the pivot to the front, and return their number.

    Their total weight is written to `weight`.
    """
    cdef Py_ssize_t i, n_moved = 0
    cdef double total = 0.0
    cdef int64_t moves
    cdef WeightedValue item
    for i in range(n):
        item = items[i]
        moves = item.first <= pivot if or_equal else item.first < pivot
        items[i] = items[n_moved]
        items[n_moved] = item
        total += from_bits(bits_of(item.second) & -moves)
        n_moved += moves
    weight[0] = total
    return n_moved


cdef inline double select_quantile(
    WeightedValue* items, Py_ssize_t n, double target_weight, bint average
) noexcept nogil:
    """The smallest value at which the cumulative weight reaches `target_weight`.

    With `average`, an exact tie gives the midpoint to the next value. The items are
    reordered.
    """
    cdef uint64_t state = 0
    cdef Py_ssize_t i, n_moved
    cdef double first, last, pivot, moved_weight, below = 0.0, above = INFINITY
    while True:
        first, last = items[0].first, items[n - 1].first
        pivot = items[next_below(&state, n)].first
        pivot = max(min(first, last), min(max(first, last), pivot))
        n_moved = partition_below(items, n, pivot, False, &moved_weight)
        if n_moved and below + moved_weight >= target_weight:
            n, above = n_moved, pivot
            continue
        if n_moved == 0:
            n_moved = partition_below(items, n, pivot, True, &moved_weight)
            # 0 if NaN.
            if below + moved_weight >= target_weight or n_moved == n or n_moved == 0:
                break
        items, n, below = items + n_moved, n - n_moved, below + moved_weight
    if not average or below + moved_weight != target_weight:
        return pivot
    for i in range(n_moved, n):
        above = min(items[i].first, above)
    return 0.5 * pivot + 0.5 * above if above < INFINITY else pivot
