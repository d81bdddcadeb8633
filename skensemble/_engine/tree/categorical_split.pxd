# Splitting a categorical column. Its levels are sorted by mean target and then scanned like
# the bins of a number. With two classes or one target, this finds the best of all subsets.
#
# With more than FEW_LEVELS levels, some order always fits the training rows by chance. So
# the gain is multiplied by the column's *reliability*: the share of the variance between
# levels that exceeds what noise would give. A column of row identifiers has reliability 0,
# and gains nothing.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING
from ..binning.dataset cimport raw_value
from ..common.splitmix cimport next_below, next_bits
from .criteria cimport NEWTON, class_cost, is_for_classes
from .histogram cimport ColumnCodes, OccupiedBins, WeightedSample, add_sample, sample_code
from .search_state cimport KeyedIndex, LevelSums, NodeData, SearchState
from .sparse_columns cimport column_of
from .split_scan cimport SplitScan, accumulate_bins, try_candidates
from .splits cimport SplitInfo


cdef enum:
    FEW_LEVELS = 32
    MAX_ORDERS = 8  # at most this many classes or targets are used to sort the levels


cdef inline int count_orders(const SplitScan* scan) noexcept nogil:
    """How many classes or targets there are to sort the levels by."""
    if scan.criterion == NEWTON:
        return 1
    if not is_for_classes(scan.criterion):
        return scan.n_stats - 1 - (scan.count_index >= 0)
    return scan.n_weights if scan.n_weights > 2 else 1


cdef inline int ordering_stat(const SplitScan* scan, int order) noexcept nogil:
    cdef int first = 0 if is_for_classes(scan.criterion) else 1
    return scan.stats[first + order % count_orders(scan)]


cdef inline void write_level_sets(
    SearchState* search, int n_left, int n_levels, SplitInfo* split
) noexcept nogil:
    """The first `n_left` levels of `search.keyed` go left, and the rest right."""
    cdef int32_t* left = search.level_sets + search.n_level_items
    cdef int32_t* right = left + 1 + n_left
    cdef int k
    left[0], right[0] = n_left, n_levels - n_left
    for k in range(n_levels):
        left[1 + k + (k >= n_left)] = search.keyed[k].second
    sort(left + 1, right)
    sort(right + 1, right + 1 + right[0])
    split.levels, split.needs_refining = search.n_level_items, False


cdef inline bint try_few_levels(
    SearchState* search, Py_ssize_t column, OccupiedBins* bins, bint clear, SplitInfo* best
) noexcept nogil:
    """Update the best split from a column with one bin per level.

    Return whether the column is non-constant.
    """
    cdef SplitScan* scan = &search.scan
    cdef const double* levels = (
        search.dataset.bins.lowest + search.dataset.bins.starts[column]
    )
    cdef const int64_t* sums
    cdef Py_ssize_t stride = bins.histograms.stat_stride
    cdef int k, candidate, order, position, n_orders = count_orders(scan), first = 0
    cdef int64_t weight
    if bins.n + bins.has_missing < 2:
        accumulate_bins(scan, bins, clear)
        return False
    if n_orders > MAX_ORDERS:
        first, n_orders = next_below(&search.random_state, n_orders), MAX_ORDERS
    for order in range(n_orders):
        for k in range(bins.n):
            sums, weight = bins.histograms.sums + bins.order[k], 0
            for position in range(scan.n_weights):
                weight += sums[scan.stats[position] * stride]
            search.keyed[k] = KeyedIndex(
                sums[ordering_stat(scan, first + order) * stride]
                / (weight + scan.penalty.l2),
                bins.order[k],
            )
        sort(search.keyed, search.keyed + bins.n)
        for k in range(bins.n):
            bins.order[k] = search.keyed[k].second
        accumulate_bins(scan, bins, clear and order == n_orders - 1)
        candidate = try_candidates(scan, bins, column, best)
        if candidate >= 0:
            for k in range(bins.n):
                search.keyed[k].second = <int32_t>levels[bins.order[k]]
            write_level_sets(search, candidate + 1, bins.n, best)
    return True


cdef inline int list_levels(
    SearchState* search, NodeData node, Py_ssize_t column
) noexcept nogil:
    """List the node's distinct levels in `search.keyed`, and return their number.

    Each sample's level, or -1 if missing, is written to `search.fine_bins.values`.
    """
    cdef ColumnCodes codes = column_of(search, node, column)
    cdef const double* levels = (
        search.dataset.bins.lowest + search.dataset.bins.starts[column]
    )
    cdef double* values = search.fine_bins.values
    cdef Py_ssize_t i
    cdef int code, n_levels = 0
    cdef LevelSums* level
    for i in range(node.n):
        code = sample_code(codes, &node.samples[i])
        if code == MISSING:
            values[i] = -1.0
        elif search.dataset.is_exact[column]:
            values[i] = levels[code]
        else:
            values[i] = raw_value(&search.dataset, node.samples[i].row, column)
    search.level_stamp += 1
    for i in range(node.n):
        level = search.levels + <Py_ssize_t>values[i]
        if level.stamp != search.level_stamp:
            memset(level, 0, sizeof(LevelSums))
            level.stamp = search.level_stamp
            search.keyed[n_levels].second = <int32_t>values[i]
            n_levels += values[i] >= 0
    return n_levels


cdef inline double response(
    const SearchState* search, const WeightedSample* sample, int stat
) noexcept nogil:
    """What the sample adds to the statistic."""
    if stat < search.stats.n_weights:
        return sample.weight * (sample.stat == stat)
    return search.stats.extras[
        (stat - search.stats.n_weights) * search.dataset.n_rows + sample.row
    ]


cdef inline double measure_levels(
    SearchState* search, NodeData node, int n_levels, int stat
) noexcept nogil:
    """Sum the residuals of each level, and return the column's reliability."""
    cdef double residual, spread, weight = 0.0, mean = 0.0
    cdef double between = 0.0, chance = 0.0, variance = 0.0
    cdef const WeightedSample* sample
    cdef LevelSums* level
    cdef Py_ssize_t i
    # Synthetic rows copy their parents' levels, so counting them would inflate the
    # reliability.
    for i in range(node.n):
        if node.samples[i].row < search.dataset.n_real:
            weight += node.samples[i].weight
            mean += response(search, &node.samples[i], stat)
    mean /= max(weight, 1.0)
    for i in range(node.n):
        sample = &node.samples[i]
        level = search.levels + <Py_ssize_t>search.fine_bins.values[i]
        residual = response(search, sample, stat) - sample.weight * mean
        level.weight += sample.weight
        level.residual += residual
        if sample.row < search.dataset.n_real:
            level.real_weight += sample.weight
            level.real_residual += residual
            level.squares += residual * residual
    for i in range(n_levels):
        level = search.levels + search.keyed[i].second
        if level.real_weight:
            spread = level.real_residual * level.real_residual / level.real_weight
            between += spread
            chance += level.squares / level.real_weight
            variance += (spread - level.squares / level.real_weight) ** 2
    return max(0.0, 1.0 - (chance + sqrt(variance)) / between) if between > 0 else 0.0


cdef inline void order_levels(
    SearchState* search, Py_ssize_t n_levels, double reliability, OccupiedBins* bins
) noexcept nogil:
    """Sort the levels by smoothed mean residual, and assign each a bin.

    For a random split there are two bins, divided at a random position.
    """
    cdef LevelSums* level
    cdef Py_ssize_t k, drawn = 0
    # The lower the reliability, the more the means of rare levels shrink to zero.
    cdef double prior = (
        search.scan.weight / n_levels * (1.0 - reliability) / max(reliability, 0.01)
    )
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        search.keyed[k].first = level.residual / (level.weight + prior)
    sort(search.keyed, search.keyed + n_levels)

    bins.histograms, bins.n = search.histograms, min(n_levels, MISSING)
    if search.is_random and n_levels > 1:
        bins.n, drawn = 2, 1 + next_below(&search.random_state, n_levels - 1)
    for k in range(bins.n):
        bins.order[k] = k
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        level.bin = <Py_ssize_t>(k >= drawn) if drawn else k * bins.n // n_levels
    (search.levels - 1).bin = MISSING


cdef inline bint scan_levels(
    SearchState* search, Py_ssize_t column, Py_ssize_t n_levels, double reliability,
    OccupiedBins* bins, SplitInfo* best,
) noexcept nogil:
    """Scan the sorted levels. Return whether the column gains more than chance would."""
    cdef SplitScan* scan = &search.scan
    cdef SplitInfo split
    cdef Py_ssize_t k, n_left = 0
    cdef double node_cost = 0.0
    accumulate_bins(scan, bins, True)
    split.cost = INFINITY
    cdef int candidate = try_candidates(scan, bins, column, &split)
    if candidate < 0:
        return False

    if is_for_classes(scan.criterion):
        for k in range(scan.n_weights):
            node_cost += class_cost(scan.criterion, scan.totals[k], scan.weight)
    # Splitting off the missing values uses no order of levels, so its gain is not
    # discounted.
    if candidate == bins.n - 1:
        reliability = 1.0
    split.discount = (1.0 - reliability) * (node_cost - split.cost)
    split.cost += split.discount
    if split.cost < best.cost:
        best[0] = split
        for k in range(n_levels):
            n_left += search.levels[search.keyed[k].second].bin <= candidate
        write_level_sets(search, n_left, n_levels, best)
    return reliability > 0


cdef inline bint try_many_levels(
    SearchState* search, NodeData node, Py_ssize_t column, SplitInfo* best
) noexcept nogil:
    cdef SplitScan* scan = &search.scan
    cdef OccupiedBins bins
    cdef Py_ssize_t i, n_levels = list_levels(search, node, column)
    bins.has_missing = (search.levels - 1).stamp == search.level_stamp
    if n_levels + bins.has_missing < 2:
        return False
    cdef double reliability = measure_levels(
        search, node, n_levels,
        ordering_stat(scan, next_below(&search.random_state, count_orders(scan))),
    )
    order_levels(search, n_levels, reliability, &bins)
    for i in range(node.n):
        add_sample(
            &node.samples[i], &search.dataset, &search.stats,
            bins.histograms.sums + search.levels[
                <Py_ssize_t>search.fine_bins.values[i]
            ].bin,
            bins.histograms.stat_stride,
        )
    return scan_levels(search, column, n_levels, reliability, &bins, best)


cdef inline bint try_high_cardinality(
    SearchState* search, NodeData node, const int32_t* columns, int width, SplitInfo* best
) noexcept nogil:
    """Try the columns with more than FEW_LEVELS levels. The histograms must be empty."""
    cdef bint any_gains = False
    cdef int j
    for j in range(width):
        if search.dataset.n_levels[columns[j]] > FEW_LEVELS:
            search.scan.directions[0] = search.scan.directions[1] = 0
            any_gains |= try_many_levels(search, node, columns[j], best)
    return any_gains


cdef inline bint draws_left(uint64_t salt, double level) noexcept nogil:
    cdef uint64_t state = salt + <uint64_t>level
    return next_bits(&state) >> 63


cdef inline int draw_level_split(
    SearchState* search, NodeData node, uint8_t* codes, int stride, SplitInfo* split,
    uint64_t* salt,
) noexcept nogil:
    """Draw a side for each level, and recode the rows as 0 for left and 1 for right.

    Return 1, or 0 if there are fewer than two levels.
    """
    cdef Py_ssize_t i, k, n_left = 0, n_levels = list_levels(search, node, split.column)
    split.levels = 0
    if n_levels < 2:
        return 0
    while n_left == 0 or n_left == n_levels:
        salt[0], n_left = next_bits(&search.random_state), 0
        for k in range(n_levels):
            n_left += draws_left(salt[0], search.keyed[k].second)
    for i in range(node.n):
        if search.fine_bins.values[i] >= 0:
            codes[i * stride] = not draws_left(salt[0], search.fine_bins.values[i])
    return 1


cdef inline void write_drawn_sets(
    SearchState* search, NodeData node, SplitInfo* split, uint64_t salt
) noexcept nogil:
    cdef int k, n_left = 0, n_levels = list_levels(search, node, split.column)
    for k in range(n_levels):
        if n_levels == 1 or draws_left(salt, search.keyed[k].second):
            search.keyed[k], search.keyed[n_left] = search.keyed[n_left], search.keyed[k]
            n_left += 1
    write_level_sets(search, n_left, n_levels, split)
