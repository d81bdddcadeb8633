# Turning a column's cumulative histogram into a split. The fast scan has covered the
# unconstrained numeric columns. Categories and columns with monotonic constraints go
# through the general scan here.
from libc.math cimport INFINITY, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t

from ..binning.bin_codes cimport MISSING
from ..binning.dataset cimport DatasetView
from ..common.matrix cimport midpoint
from ..common.portable cimport pair_at
from ..tree.best_split cimport try_numbers
from ..tree.categorical_split cimport FEW_LEVELS, order_levels, scan_levels, try_few_levels
from ..tree.histogram cimport OccupiedBins
from ..tree.search_state cimport LevelSums, NodeData, SearchState, direction_of
from ..tree.splits cimport SplitInfo, locate_threshold
from .cumulative_histogram cimport ColumnLayout, count_missing_right
from .node_task cimport ChildHistogram


cdef struct BinSums:
    int64_t hessian, neg_gradient, n_rows


cdef inline BinSums sums_of_bin(
    const ColumnLayout* layout, const ChildHistogram* node, int count_bits, Py_ssize_t k
) noexcept nogil:
    """The sums of bin k of the column. Bin `n_bins` holds the missing values."""
    cdef int64_t neg_gradient = pair_at(node.total, 0)
    cdef int64_t hessian_count = pair_at(node.total, 1)
    cdef Py_ssize_t candidate = layout.first_candidate + k
    cdef Py_ssize_t n_candidates = count_missing_right(layout)
    if k > n_candidates:
        return BinSums(0, 0, 0)
    if k < n_candidates:
        neg_gradient = node.cumulative.neg_gradients[candidate]
        hessian_count = node.cumulative.hessian_counts[candidate]
    if k:
        neg_gradient -= node.cumulative.neg_gradients[candidate - 1]
        hessian_count -= node.cumulative.hessian_counts[candidate - 1]
    return BinSums(
        hessian_count >> count_bits, neg_gradient,
        hessian_count & (<int64_t>1 << count_bits) - 1,
    )


cdef inline void read_split(
    const SearchState* search, const ColumnLayout* layout, const ChildHistogram* node,
    int count_bits, int candidate, SplitInfo* split,
) noexcept nogil:
    """Write the split of a candidate. Its threshold lies midway across any empty bins."""
    cdef Py_ssize_t first = search.dataset.bins.starts[layout.column]
    cdef int right, left = candidate - layout.first_candidate
    split.missing_left = left >= count_missing_right(layout)
    if split.missing_left:
        left -= count_missing_right(layout)
    right = left + 1
    while right < layout.n_bins and not sums_of_bin(layout, node, count_bits, right).n_rows:
        right += 1
    split.threshold = INFINITY if right == layout.n_bins else midpoint(
        search.dataset.bins.highest[first + left], search.dataset.bins.lowest[first + right]
    )
    split.saw_missing = sums_of_bin(layout, node, count_bits, layout.n_bins).n_rows > 0
    split.column, split.levels, split.discount = layout.column, -1, 0.0
    split.needs_refining = False
    split.first_undecided = split.first_right = left + 1


cdef inline void move_to_edge(SplitInfo* split, const DatasetView* dataset) noexcept nogil:
    """If the threshold is within a bin that the node lacks, send all of that bin left."""
    cdef SplitInfo located = split[0]
    locate_threshold(&located, dataset)
    if located.first_undecided < located.first_right:
        split.threshold = dataset.bins.edges[
            dataset.bins.starts[split.column] + located.first_undecided
        ]


cdef inline void add_bin(OccupiedBins* bins, int code, BinSums sums) noexcept nogil:
    bins.histograms.sums[code] += sums.hessian
    bins.histograms.sums[bins.histograms.stat_stride + code] += sums.neg_gradient
    bins.histograms.sums[3 * bins.histograms.stat_stride + code] += sums.n_rows


cdef inline void scan_column(
    SearchState* search, NodeData data, const ColumnLayout* layout,
    const ChildHistogram* node, int count_bits, SplitInfo* best,
) noexcept nogil:
    """Update the best split from one column, by the general scan."""
    cdef OccupiedBins bins
    cdef BinSums sums = sums_of_bin(layout, node, count_bits, layout.n_bins)
    cdef int k
    bins.histograms, bins.n, bins.has_missing = search.histograms, 0, sums.n_rows > 0
    search.scan.directions[0] = direction_of(search, layout.column)
    if search.dataset.n_levels[layout.column] > FEW_LEVELS:
        scan_many_levels(search, data, layout, node, count_bits, &bins, best)
        return
    add_bin(&bins, MISSING, sums)
    for k in range(layout.n_bins):
        sums = sums_of_bin(layout, node, count_bits, k)
        add_bin(&bins, k, sums)
        bins.order[bins.n] = k
        bins.n += sums.n_rows > 0
    if search.dataset.n_levels[layout.column]:
        try_few_levels(search, layout.column, &bins, True, best)
    else:
        try_numbers(search, data, layout.column, &bins, True, best)


cdef inline double dispersion_of(NodeData data, int count_bits) noexcept nogil:
    """The sum of squared deviations of the gradients, per unit of Hessian."""
    cdef double neg_gradient = data.sums[1]
    cdef double squares = ldexp(data.sums[2] + data.n, count_bits)
    return max(squares - neg_gradient * neg_gradient / data.n, 0.0) / data.sums[0]


cdef inline void scan_many_levels(
    SearchState* search, NodeData data, const ColumnLayout* layout,
    const ChildHistogram* node, int count_bits, OccupiedBins* bins, SplitInfo* best,
) noexcept nogil:
    """Scan a high-cardinality column, which here has one bin per level.

    Levels with a single row do not count towards its reliability.
    """
    cdef double mean = data.sums[1] / <double>data.sums[0]
    cdef double share, chance = 0.0, variance = 0.0, between = 0.0
    cdef double typical = data.sums[0] / <double>min(layout.n_bins, data.n)
    cdef Py_ssize_t k, n_levels = 0
    cdef BinSums sums
    cdef LevelSums* level
    for k in range(layout.n_bins):
        sums = sums_of_bin(layout, node, count_bits, k)
        if sums.n_rows:
            level = search.levels + k
            level.weight = sums.hessian
            level.residual = sums.neg_gradient - mean * sums.hessian
            search.keyed[n_levels].second = k
            n_levels += 1
        if sums.n_rows > 1:
            between += level.residual * level.residual / (level.weight + typical)
            share = level.weight / (level.weight + typical)
            chance, variance = chance + share, variance + 2 * share * share
    chance = dispersion_of(data, count_bits) * (chance + sqrt(variance))
    cdef double reliability = 1.0 - chance / between if between > chance else 0.0
    if n_levels + bins.has_missing < 2 or not (reliability or bins.has_missing):
        return
    order_levels(search, n_levels, reliability, bins)
    add_bin(bins, MISSING, sums_of_bin(layout, node, count_bits, layout.n_bins))
    for k in range(n_levels):
        add_bin(
            bins, search.levels[search.keyed[k].second].bin,
            sums_of_bin(layout, node, count_bits, search.keyed[k].second),
        )
    scan_levels(search, layout.column, n_levels, reliability, bins, best)
