# Weights and targets in fixed point.
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int64_t

from .buckets cimport Entry, Lanes
from .sums cimport ordered_sum
from .table cimport Rows


cdef enum:
    WEIGHT_BITS = 52  # sums of weights stay exact as doubles
    TARGET_BITS = 31
    MOMENT_BITS = 61
    LEAST_TARGET_BITS = 16  # a node whose targets span fewer bits is scaled afresh


cdef inline double weight_scale(const double* weights, Py_ssize_t n) noexcept nogil:
    """A power of two, which keeps whole weights exact. It seldom changes in boosting."""
    cdef int exponent
    frexp(ordered_sum(weights, n), &exponent)
    return ldexp(1.0, WEIGHT_BITS - ((exponent + 3) & ~3))


cdef inline int64_t fixed_weight(double weight, double scale) noexcept nogil:
    """No row of positive weight rounds to nothing."""
    return max(<int64_t>(weight * scale), <int64_t>(weight > 0))


cdef inline double target_of(
    const Rows* rows, const Entry* entry, int output
) noexcept nogil:
    return rows.targets[<Py_ssize_t>entry.row * rows.n_outputs + output]


cdef inline double target_spread(
    const Rows* rows, const Entry* entries, Py_ssize_t n, double enough
) noexcept nogil:
    """The farthest that a target lies from the first row's, or the first past `enough`."""
    cdef double spread = 0.0
    cdef Py_ssize_t i
    cdef int output
    for i in range(1, n):
        for output in range(rows.n_outputs):
            spread = max(spread, fabs(
                target_of(rows, &entries[i], output) - target_of(rows, entries, output)
            ))
        if spread > enough:
            break
    return spread


cdef inline double state_moments(
    const Rows* rows, const Entry* entries, Py_ssize_t n, Lanes* lanes, int64_t* sums,
    double* lowest,
) noexcept nogil:
    """Write weight times (target - lowest) for the entries. Return the range used."""
    cdef double low, high, target, level, span = 0.0
    cdef int64_t moment
    cdef Py_ssize_t i
    cdef int output
    for output in range(rows.n_outputs):
        low = high = target_of(rows, entries, output)
        for i in range(n):
            target = target_of(rows, &entries[i], output)
            low, high = min(target, low), max(target, high)
        lowest[output] = low
        span = max(span, high - low)
    for output in range(rows.n_outputs):
        sums[1 + output] = 0
        for i in range(n):
            target = target_of(rows, &entries[i], output) - lowest[output]
            # Rounding the target first makes a weight equal to as many copies.
            level = <int64_t>(target / span * ldexp(1.0, TARGET_BITS) + 0.5)
            moment = <int64_t>(
                entries[i].weight * level
                * ldexp(1.0, MOMENT_BITS - WEIGHT_BITS - TARGET_BITS)
            )
            lanes.extras[output * rows.n_rows + entries[i].row] = moment
            sums[1 + output] += moment
    return span


cdef inline double target_unit(double span) noexcept nogil:
    """What 1 in moment over weight stands for."""
    return ldexp(span, WEIGHT_BITS - MOMENT_BITS)
