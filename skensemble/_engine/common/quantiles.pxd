# Weighted quantiles, by a selection whose inner loop has no branch.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libcpp.pair cimport pair

from .splitmix cimport next_below
from .portable cimport bits_of, from_bits

ctypedef pair[double, double] Weighted  # a value and its weight


cdef inline Py_ssize_t move_ahead(
    Weighted* ranked, Py_ssize_t n, double pivot, bint takes_equal, double* weight
) noexcept nogil:
    """Move the values below the pivot to the front. Count and weigh them."""
    cdef Py_ssize_t i, n_moved = 0
    cdef double total = 0.0
    cdef int64_t moves
    cdef Weighted own
    for i in range(n):
        own = ranked[i]
        moves = own.first <= pivot if takes_equal else own.first < pivot
        ranked[i] = ranked[n_moved]
        ranked[n_moved] = own
        total += from_bits(bits_of(own.second) & -moves)
        n_moved += moves
    weight[0] = total
    return n_moved


cdef inline double select_quantile(
    Weighted* ranked, Py_ssize_t n, double wanted, bint averages
) noexcept nogil:
    """The least value at which the weight so far reaches `wanted`. It reorders them.

    With `averages`, the answer is half-way to the next value if the weight divides there.
    """
    cdef uint64_t state = 0
    cdef Py_ssize_t i, n_moved
    cdef double first, last, pivot, part, below = 0.0, above = INFINITY
    while True:
        first, last = ranked[0].first, ranked[n - 1].first
        pivot = ranked[next_below(&state, n)].first
        pivot = max(min(first, last), min(max(first, last), pivot))
        n_moved = move_ahead(ranked, n, pivot, False, &part)
        if n_moved and below + part >= wanted:
            n, above = n_moved, pivot
            continue
        if n_moved == 0:
            n_moved = move_ahead(ranked, n, pivot, True, &part)
            if below + part >= wanted or n_moved == n or n_moved == 0:  # 0 after a NaN
                break
        ranked, n, below = ranked + n_moved, n - n_moved, below + part
    if not averages or below + part != wanted:
        return pivot
    for i in range(n_moved, n):
        above = min(ranked[i].first, above)
    return 0.5 * pivot + 0.5 * above if above < INFINITY else pivot
