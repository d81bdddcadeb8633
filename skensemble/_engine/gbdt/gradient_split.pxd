# From a column's cuts to a split. Plain numbers were screened already; categories and
# constrained columns go through the usual scan.
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t

from ..tree.best_split cimport try_numbers
from ..binning.bin_codes cimport MISSING
from ..tree.histogram cimport Buckets
from ..tree.categorical_split cimport FEW_LEVELS, cut_levels, order_levels, try_few_levels
from .cumulative_histogram cimport Place, count_plain_cuts
from ..common.matrix cimport midpoint
from ..common.portable cimport pair_at
from ..tree.search_state cimport Level, Search, Span, direction_of
from ..tree.splits cimport Split
from .node_task cimport Child


cdef struct Bucket:
    int64_t weight, pull, n_rows


cdef inline Bucket bucket_of(
    const Place* place, const Child* node, int count_bits, Py_ssize_t k
) noexcept nogil:
    """Bin k of the column. The missing values come after the last."""
    cdef int64_t pull = pair_at(node.total, 0), word = pair_at(node.total, 1)
    cdef Py_ssize_t cut = place.first_cut + k, n_cuts = count_plain_cuts(place)
    if k > n_cuts:
        return Bucket(0, 0, 0)
    if k < n_cuts:
        pull, word = node.cuts.pulls[cut], node.cuts.words[cut]
    if k:
        pull, word = pull - node.cuts.pulls[cut - 1], word - node.cuts.words[cut - 1]
    return Bucket(word >> count_bits, pull, word & (<int64_t>1 << count_bits) - 1)


cdef inline void read_split(
    const Search* search, const Place* place, const Child* node, int count_bits, int cut,
    Split* split,
) noexcept nogil:
    """The threshold lies midway across empty bins."""
    cdef Py_ssize_t first = search.rows.bins.starts[place.column]
    cdef int right, left = cut - place.first_cut
    split.missing_left = left >= count_plain_cuts(place)
    left -= count_plain_cuts(place) * split.missing_left
    right = left + 1
    while right < place.n_bins and not bucket_of(place, node, count_bits, right).n_rows:
        right += 1
    split.threshold = INFINITY if right == place.n_bins else midpoint(
        search.rows.bins.highest[first + left], search.rows.bins.lowest[first + right]
    )
    split.saw_missing = bucket_of(place, node, count_bits, place.n_bins).n_rows > 0
    split.column, split.levels, split.doubt = place.column, -1, 0.0
    split.is_rough, split.first_undecided, split.first_right = False, left + 1, left + 1


cdef inline void add_bucket(Buckets* buckets, int code, Bucket bucket) noexcept nogil:
    buckets.planes.sums[code] += bucket.weight
    buckets.planes.sums[buckets.planes.lane_stride + code] += bucket.pull
    buckets.planes.sums[3 * buckets.planes.lane_stride + code] += bucket.n_rows


cdef inline void scan_column(
    Search* search, Span span, const Place* place, const Child* node, int count_bits,
    Split* best,
) noexcept nogil:
    cdef Buckets buckets
    cdef Bucket bucket = bucket_of(place, node, count_bits, place.n_bins)
    cdef int k
    buckets.planes, buckets.n, buckets.has_missing = search.planes, 0, bucket.n_rows > 0
    search.scan.directions[0] = direction_of(search, place.column)
    if search.rows.n_levels[place.column] > FEW_LEVELS:
        scan_many_levels(search, span, place, node, count_bits, &buckets, best)
        return
    add_bucket(&buckets, MISSING, bucket)
    for k in range(place.n_bins):
        bucket = bucket_of(place, node, count_bits, k)
        add_bucket(&buckets, k, bucket)
        buckets.order[buckets.n] = k
        buckets.n += bucket.n_rows > 0
    if search.rows.n_levels[place.column]:
        try_few_levels(search, place.column, &buckets, True, best)
    else:
        try_numbers(search, span, place.column, &buckets, True, best)


cdef inline double dispersion_of(Span span, int count_bits) noexcept nogil:
    """The squared deviations of the pulls, per weight."""
    cdef double pull = span.sums[1], squares = ldexp(span.sums[2] + span.n, count_bits)
    return max(squares - pull * pull / span.n, 0.0) / span.sums[0]


cdef inline void scan_many_levels(
    Search* search, Span span, const Place* place, const Child* node, int count_bits,
    Buckets* buckets, Split* best,
) noexcept nogil:
    """Here a bin is a level. A level of one row is no evidence that levels matter."""
    cdef double mean = span.sums[1] / <double>span.sums[0]
    cdef double share, chance = 0.0, variance = 0.0, between = 0.0
    cdef double typical = span.sums[0] / <double>min(place.n_bins, span.n)
    cdef Py_ssize_t k, n_levels = 0
    cdef Bucket bucket
    cdef Level* level
    for k in range(place.n_bins):
        bucket = bucket_of(place, node, count_bits, k)
        if bucket.n_rows:
            level = search.levels + k
            level.weight, level.residual = bucket.weight, bucket.pull - mean * bucket.weight
            search.keyed[n_levels].second = k
            n_levels += 1
        if bucket.n_rows > 1:
            between += level.residual * level.residual / (level.weight + typical)
            share = level.weight / (level.weight + typical)
            chance, variance = chance + share, variance + 2 * share * share
    chance = dispersion_of(span, count_bits) * (chance + sqrt(variance))
    cdef double trust = 1.0 - chance / between if between > chance else 0.0
    if n_levels + buckets.has_missing < 2 or not (trust or buckets.has_missing):
        return
    order_levels(search, n_levels, trust, buckets)
    add_bucket(buckets, MISSING, bucket_of(place, node, count_bits, place.n_bins))
    for k in range(n_levels):
        add_bucket(
            buckets, search.levels[search.keyed[k].second].bucket,
            bucket_of(place, node, count_bits, search.keyed[k].second),
        )
    cut_levels(search, place.column, n_levels, trust, buckets, best)
