# A row's *moment*, its weight times its target, in fixed point.
from libc.math cimport ldexp
from libc.stdint cimport int64_t

from .histogram cimport WEIGHT_BITS


cdef enum:
    TARGET_BITS = 31
    MOMENT_BITS = 61


cdef inline int64_t moment_of(int64_t weight, double share) noexcept nogil:
    """`share` is the target over the node's range. A positive one never rounds to 0."""
    cdef double level = share * ldexp(1.0, TARGET_BITS)
    # Rounding the target first makes a weight of k equal to k copies of the row.
    if level < ldexp(1.0, 52):
        level = <int64_t>(level + 0.5)
    return max(
        <int64_t>(weight * level * ldexp(1.0, MOMENT_BITS - WEIGHT_BITS - TARGET_BITS)),
        <int64_t>(share > 0),
    )
