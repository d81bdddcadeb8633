# Bins are a shortcut, not a limit: zooming cuts a few bins into many buckets, from the
# raw values of a node's own rows. Two rows that differ always come apart in the end.
from libc.math cimport INFINITY, isinf
from libc.stdint cimport uint64_t

from ..binning.bin_codes cimport MISSING, N_CODES
from .histogram cimport (
    MASK_WORDS, Buckets, Column, Entry, Lanes, add_entry, code_in, list_marked,
)
from ..binning.dataset cimport Rows, raw_value


cdef struct Zoom:
    double* values  # the raw value of each entry zoomed on
    double[N_CODES] lowest
    double[N_CODES] highest


cdef inline double share_of_range(double value, double low, double high) noexcept nogil:
    if isinf(high - low):
        return (0.5 * value - 0.5 * low) / (0.5 * high - 0.5 * low)
    return (value - low) / (high - low) if low < high else 0.0


cdef inline void zoom_in(
    Zoom* zoom, const Entry* entries, Py_ssize_t n, const Rows* rows,
    const Lanes* lanes, Py_ssize_t column, Column codes, Buckets* buckets,
) noexcept nogil:
    """Replace the listed bins by finer buckets. The planes must be empty."""
    cdef double[N_CODES] low, high
    cdef int[N_CODES] first_part
    cdef uint64_t[MASK_WORDS] mask
    cdef uint64_t bit
    cdef int k, code, bucket, n_parts = MISSING // buckets.n
    cdef Py_ssize_t i
    cdef double value
    for k in range(MASK_WORDS):
        mask[k] = 0
    for k in range(buckets.n):
        code = buckets.order[k]
        low[code], high[code], first_part[code] = INFINITY, -INFINITY, k * n_parts
    low[MISSING], high[MISSING], first_part[MISSING] = 0.0, 0.0, MISSING

    # A loop of its own lets the cache misses overlap.
    for i in range(n):
        zoom.values[i] = raw_value(rows, entries[i].row, column)
    for i in range(n):
        code = code_in(codes, &entries[i])
        low[code] = min(zoom.values[i], low[code])
        high[code] = max(zoom.values[i], high[code])
    low[MISSING] = high[MISSING] = 0.0

    for i in range(n):
        code = code_in(codes, &entries[i])
        value = zoom.values[i]
        # The odd offset keeps round numbers off the borders, whatever the units.
        bucket = first_part[code] + <int>(
            share_of_range(value, low[code], high[code]) * (n_parts - 1) + 0.381966011
        )
        bit = <uint64_t>1 << (bucket & 63)
        if not mask[bucket >> 6] & bit:
            zoom.lowest[bucket] = zoom.highest[bucket] = value
            mask[bucket >> 6] |= bit
        zoom.lowest[bucket] = min(value, zoom.lowest[bucket])
        zoom.highest[bucket] = max(value, zoom.highest[bucket])
        add_entry(
            &entries[i], rows, lanes, buckets.planes.sums + bucket,
            buckets.planes.lane_stride,
        )
    list_marked(buckets, mask)
    buckets.lowest = zoom.lowest
    buckets.highest = zoom.highest
