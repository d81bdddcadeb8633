# What a split on a category needs under absolute error, beyond `categorical_split.pxd`.
from libc.math cimport log
from libc.stdint cimport uint8_t
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING, N_CODES
from .histogram cimport Buckets
from .running_medians cimport Ranked
from .search_state cimport Keyed, Level, Search


cdef inline void order_by_medians(
    Buckets* buckets, const Ranked* rows, Py_ssize_t n_rows, const uint8_t* bucket_of,
    Keyed* keyed,
) noexcept nogil:
    """The planes must still hold the buckets' weights."""
    cdef double[N_CODES] remaining
    cdef Py_ssize_t i, bucket, n = 0
    for i in range(buckets.n):
        remaining[buckets.order[i]] = 0.5 * buckets.planes.sums[buckets.order[i]]
    remaining[<int>MISSING] = 0.0
    for i in range(n_rows):
        bucket = bucket_of[rows[i].row]
        if 0 < remaining[bucket] <= rows[i].weight:
            keyed[n] = Keyed(rows[i].target, bucket)
            n += 1
        remaining[bucket] -= rows[i].weight
    sort(keyed, keyed + n)
    for i in range(n):
        buckets.order[i] = keyed[i].second


cdef inline double trust_top_level(const Search* search, int n_levels) noexcept nogil:
    """The share of the most extreme level's spread in rank that is no chance.

    Ranks hide how far one level lies from the rest, so it hardly shows in their total.
    """
    cdef const Level* level
    cdef double own, spread, noise = 0.0, top = 0.0
    cdef int k
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        noise += level.squares / level.weight / n_levels
    for k in range(n_levels if noise > 0 else 0):
        level = search.levels + search.keyed[k].second
        own, spread = level.squares / level.weight, level.residual**2 / level.weight
        # Rows must agree with each other. A squared rank is at most 3 times the average.
        top = max(top, (spread - own) / max(noise, own / 3))
    # The largest of n chi-squared values seldom passes 2 log n + 2.
    return max(0.0, 1.0 - (2 * log(n_levels) + 2) / top) if top > 0 else 0.0
