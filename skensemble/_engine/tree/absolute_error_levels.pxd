# What a split on a category needs under absolute error, beyond `categorical_split.pxd`.
from libc.math cimport log
from libc.stdint cimport uint8_t
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING, N_CODES
from .histogram cimport OccupiedBins
from .running_medians cimport RankedRow
from .search_state cimport KeyedIndex, LevelSums, SearchState


cdef inline void order_by_medians(
    OccupiedBins* bins, const RankedRow* rows, Py_ssize_t n_rows, const uint8_t* bin_of,
    KeyedIndex* keyed,
) noexcept nogil:
    """Sort the bins by median target. The histograms must still hold their weights."""
    cdef double[N_CODES] remaining
    cdef Py_ssize_t i, bin, n = 0
    for i in range(bins.n):
        remaining[bins.order[i]] = 0.5 * bins.histograms.sums[bins.order[i]]
    remaining[<int>MISSING] = 0.0
    for i in range(n_rows):
        bin = bin_of[rows[i].row]
        if 0 < remaining[bin] <= rows[i].weight:
            keyed[n] = KeyedIndex(rows[i].target, bin)
            n += 1
        remaining[bin] -= rows[i].weight
    sort(keyed, keyed + n)
    for i in range(n):
        bins.order[i] = keyed[i].second


cdef inline double top_level_reliability(
    const SearchState* search, int n_levels
) noexcept nogil:
    """The share of the most extreme level's deviation in rank that is not noise.

    Ranks hide how far one level lies from the others, so `measure_levels` can miss it.
    """
    cdef const LevelSums* level
    cdef double own_squares, spread, noise = 0.0, top = 0.0
    cdef int k
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        noise += level.squares / level.weight / n_levels
    if noise > 0:
        for k in range(n_levels):
            level = search.levels + search.keyed[k].second
            own_squares = level.squares / level.weight
            spread = level.residual**2 / level.weight
            # Subtracting the rows' own squares leaves only what different rows have in
            # common. A squared centred rank is at most 3 times the average.
            top = max(top, (spread - own_squares) / max(noise, own_squares / 3))
    # The largest of n chi-squared values seldom passes 2 log n + 2.
    return max(0.0, 1.0 - (2 * log(n_levels) + 2) / top) if top > 0 else 0.0
