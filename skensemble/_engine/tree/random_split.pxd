# The random search of extremely randomised trees: one random split per column.
#
# Each column has a single candidate, so the scan compares the columns of a group as it
# otherwise compares the candidates of a column. A row's codes in these columns are gathered
# into one 64-bit word and processed together. A row goes left if its code is below the
# column's *limit*.
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.bin_codes cimport MISSING, BinView, code_of
from ..binning.dataset cimport raw_value
from ..common.portable cimport (
    CodeVector, SumVector, add_where_below, make_sums, max_codes, min_codes, prefetch,
    sum_at, to_codes, to_word, unlikely,
)
from ..common.splitmix cimport next_bits, next_uniform
from .categorical_split cimport FEW_LEVELS, draw_level_split, write_drawn_sets
from .histogram cimport (
    GROUP_WIDTH, HISTOGRAM_SIZE, MASK_WORDS, PREFETCH_DISTANCE, ColumnCodes, Histograms,
    OccupiedBins, WeightedSample, count_prefetched, list_marked_bins, sample_code,
)
from .search_state cimport NodeData, SearchState, direction_of
from .sparse_columns cimport column_of, fill_sparse
from .split_scan cimport best_candidate
from .splits cimport SplitInfo


cdef enum:
    NARROW_BINS = 3  # a node that spans at most this many bins draws from raw values
    # So does a small node of a wide table, whose bins are not in the cache as its rows are.
    FEW_ROWS = 16
    MANY_COLUMNS = 200
    CLASSES = 128  # the most that are summed in one pass


cdef inline bint try_random_splits(
    SearchState* search, NodeData node, const Histograms* full, const int32_t* columns,
    int width, SplitInfo* best,
) noexcept nogil:
    """Update the best split from these columns. Return whether any is non-constant."""
    cdef SplitInfo[GROUP_WIDTH] splits
    cdef uint8_t[GROUP_WIDTH] varying
    cdef uint64_t[GROUP_WIDTH] salts
    cdef int64_t[GROUP_WIDTH] limits
    cdef Histograms[GROUP_WIDTH] histograms
    cdef uint64_t min_code, max_code
    cdef bint is_sparse = search.dataset.codes == NULL
    cdef bint has_histograms = is_sparse or full != NULL
    cdef int j, n_varying = 0
    if is_sparse:
        fill_sparse(search, node, columns, width)
    if has_histograms:
        for j in range(width):
            histograms[j] = full[0] if full else search.histograms
            histograms[j].sums += (<Py_ssize_t>columns[j] if full else j) * HISTOGRAM_SIZE
    if has_histograms:
        has_histograms = read_ranges(
            search, node.n, histograms, columns, width, &min_code, &max_code
        )
    if not has_histograms:
        gather_codes(search, node, columns, width, &min_code, &max_code)

    for j in range(GROUP_WIDTH):
        limits[j] = 0
    for j in range(width):
        splits[j].column = columns[j]
        limits[j] = draw_split(
            search, node, j, min_code >> 8 * j & 255, max_code >> 8 * j & 255, &splits[j],
            &salts[j],
        )
        varying[n_varying] = j
        search.scan.directions[n_varying] = direction_of(search, columns[j])
        n_varying += limits[j] != 0
    if n_varying:
        sum_candidates(
            search, node, &histograms[0] if has_histograms else <Histograms*>NULL, limits,
            varying, n_varying,
        )
    if is_sparse:
        for j in range(width):
            clear_histograms(search, j)

    j = best_candidate(&search.scan, n_varying, best.cost)
    if j >= 0:
        best[0] = splits[varying[j]]
        best.cost = search.scan.costs[j]
        if best.levels >= 0:
            write_drawn_sets(search, node, best, salts[varying[j]])
        elif best.first_right:
            move_between_bins(search, best)
    return n_varying != 0


cdef inline void clear_histograms(SearchState* search, int j) noexcept nogil:
    cdef OccupiedBins bins
    cdef int k, position
    list_marked_bins(&bins, search.masks + j * MASK_WORDS)
    for position in range(search.scan.n_stats):
        for k in range(bins.n + bins.has_missing):
            search.histograms.sums[
                search.scan.stats[position] * search.histograms.stat_stride
                + j * HISTOGRAM_SIZE + bins.order[k]
            ] = 0


cdef inline void sum_candidates(
    SearchState* search, NodeData node, const Histograms* histograms, const int64_t* limits,
    const uint8_t* varying, int n,
) noexcept nogil:
    """Give the scan the left sums of the non-constant columns, two statistics at a time."""
    cdef int64_t[GROUP_WIDTH] first, second
    cdef const int32_t* stats = search.scan.stats
    cdef int j, k, position, other, n_summed = 0
    if not histograms and 2 < search.scan.n_weights <= search.stats.n_weights <= CLASSES:
        sum_all_classes(search, node, limits, varying, n)
        n_summed = search.scan.n_weights
    for position in range(n_summed, search.scan.n_stats, 2):
        other = min(position + 1, search.scan.n_stats - 1)
        if histograms:
            for k in range(n):
                j = varying[k]
                first[j] = sum_below(histograms[j], stats[position], limits[j])
                second[j] = sum_below(histograms[j], stats[other], limits[j])
        elif search.stats.n_weights != 2 or position:
            sum_left_sides(
                search, node, limits, stats[position], stats[other], first, second,
                GROUP_WIDTH, False,
            )
        elif varying[n - 1] < 4:
            sum_left_sides(search, node, limits, 0, 1, first, second, 4, True)
        else:
            sum_left_sides(search, node, limits, 0, 1, first, second, GROUP_WIDTH, True)
        for k in range(n):
            search.scan.cumulative[position * HISTOGRAM_SIZE + k] = first[varying[k]]
            search.scan.cumulative[other * HISTOGRAM_SIZE + k] = second[varying[k]]


cdef inline void sum_all_classes(
    SearchState* search, NodeData node, const int64_t* limits, const uint8_t* varying, int n
) noexcept nogil:
    """Give the scan the left sums of all classes, from one pass over the rows."""
    cdef const uint64_t* words = <const uint64_t*>search.scratch
    cdef SumVector low_limits = make_sums(limits[0], limits[1], limits[2], limits[3])
    cdef SumVector high_limits = make_sums(limits[4], limits[5], limits[6], limits[7])
    cdef SumVector[2 * CLASSES] sums
    cdef SumVector* own
    cdef Py_ssize_t i, k, position
    cdef bint is_wide = varying[n - 1] >= 4
    for position in range(search.scan.n_weights):
        own = sums + 2 * search.scan.stats[position]
        own[0] = own[1] = make_sums(0, 0, 0, 0)
    for i in range(node.n):
        own = sums + 2 * node.samples[i].stat
        own[0] = add_where_below(own[0], words[i], low_limits, node.samples[i].weight)
        if is_wide:
            own[1] = add_where_below(
                own[1], words[i] >> 32, high_limits, node.samples[i].weight
            )
    for position in range(search.scan.n_weights):
        own = sums + 2 * search.scan.stats[position]
        for k in range(n):
            search.scan.cumulative[position * HISTOGRAM_SIZE + k] = sum_at(
                own[varying[k] >> 2], varying[k] & 3
            )


cdef inline bint is_occupied(
    const SearchState* search, Histograms histograms, int code
) noexcept nogil:
    cdef int position
    for position in range(search.scan.n_weights):
        if histograms.sums[search.scan.stats[position] * histograms.stat_stride + code]:
            return True
    return False


cdef inline bint read_ranges(
    const SearchState* search, Py_ssize_t n, const Histograms* histograms,
    const int32_t* columns, int width, uint64_t* min_code, uint64_t* max_code,
) noexcept nogil:
    """Read each column's range of codes from its histogram.

    Return False if the histograms are not enough, and the rows must be read.
    """
    cdef int j, low, high
    min_code[0] = max_code[0] = 0
    for j in range(width):
        if search.dataset.n_levels[columns[j]] or is_occupied(
            search, histograms[j], MISSING
        ):
            return False
        low, high = 0, search.dataset.bins.n_bins[columns[j]] - 1
        while not is_occupied(search, histograms[j], low):
            low += 1
        while not is_occupied(search, histograms[j], high):
            high -= 1
        if draws_raw_values(search, n, columns[j], low, high):
            return False
        min_code[0] |= <uint64_t>low << 8 * j
        max_code[0] |= <uint64_t>high << 8 * j
    return True


cdef inline int64_t sum_below(
    Histograms histograms, int stat, Py_ssize_t limit
) noexcept nogil:
    cdef const int64_t* histogram = histograms.sums + stat * histograms.stat_stride
    cdef int64_t total = 0
    cdef Py_ssize_t code
    for code in range(limit):
        total += histogram[code]
    return total


cdef inline bint draws_raw_values(
    const SearchState* search, Py_ssize_t n, Py_ssize_t column, int min_code, int max_code
) noexcept nogil:
    cdef Py_ssize_t index, first = search.dataset.bins.starts[column]
    if search.dataset.is_exact[column]:
        return False
    if n <= FEW_ROWS and search.dataset.n_columns > MANY_COLUMNS:
        return True
    if max_code - min_code < NARROW_BINS:
        for index in range(first + min_code, first + max_code + 1):
            if search.dataset.bins.lowest[index] < search.dataset.bins.highest[index]:
                return True
    return False


cdef inline void gather_codes(
    SearchState* search, NodeData node, const int32_t* columns, int width,
    uint64_t* min_code, uint64_t* max_code,
) noexcept nogil:
    """Gather each row's codes into one word, and find each column's range of codes."""
    cdef uint64_t code, low, high
    cdef Py_ssize_t i, j
    cdef ColumnCodes codes
    if search.dataset.codes == NULL:
        min_code[0] = max_code[0] = 0
        for j in range(width):
            codes, low, high = column_of(search, node, columns[j]), MISSING, 0
            for i in range(node.n):
                search.scratch[i * GROUP_WIDTH + j] = code = sample_code(
                    codes, &node.samples[i]
                )
                low, high = min(low, code), max(high, code)
            min_code[0] |= low << 8 * j
            max_code[0] |= high << 8 * j
    # Each call gets a constant width, and so an unrolled loop.
    elif width <= 2:
        gather_dense(search, node, columns, width, min_code, max_code, 2)
    elif width == 3:
        gather_dense(search, node, columns, width, min_code, max_code, 3)
    elif width == 4:
        gather_dense(search, node, columns, width, min_code, max_code, 4)
    elif width == 5:
        gather_dense(search, node, columns, width, min_code, max_code, 5)
    elif width == 6:
        gather_dense(search, node, columns, width, min_code, max_code, 6)
    else:
        gather_dense(search, node, columns, width, min_code, max_code, 8)


cdef inline void gather_dense(
    SearchState* search, NodeData node, const int32_t* columns, int n_columns,
    uint64_t* min_code, uint64_t* max_code, int width,
) noexcept nogil:
    cdef Py_ssize_t[GROUP_WIDTH] offsets
    cdef Py_ssize_t i, j, stride = search.dataset.n_columns
    cdef const uint8_t* all_codes = search.dataset.codes
    cdef const uint8_t* codes
    cdef uint64_t* words = <uint64_t*>search.scratch
    cdef uint64_t word
    cdef CodeVector low = to_codes(~<uint64_t>0), high = to_codes(0)
    for j in range(width):
        offsets[j] = columns[min(j, n_columns - 1)]
    cdef Py_ssize_t n_ahead = count_prefetched(&search.dataset, node.n)
    for i in range(node.n):
        if i < n_ahead:
            codes = all_codes + node.samples[i + PREFETCH_DISTANCE].row * stride
            prefetch(codes + offsets[0])
            prefetch(codes + offsets[1])
        codes = all_codes + node.samples[i].row * stride
        word = 0
        for j in range(width):
            word |= <uint64_t>codes[offsets[j]] << (8 * j)
        words[i] = word
        low = min_codes(low, to_codes(word))
        high = max_codes(high, to_codes(word))
    min_code[0], max_code[0] = to_word(low), to_word(high)


cdef inline double draw_between(
    SearchState* search, double low, double high
) noexcept nogil:
    cdef double share = next_uniform(&search.random_state)
    cdef double drawn = (1.0 - share) * low + share * high
    return drawn if low <= drawn < high else low


cdef inline int draw_split(
    SearchState* search, NodeData node, int j, int min_code, int max_code, SplitInfo* split,
    uint64_t* salt,
) noexcept nogil:
    """Draw a threshold uniformly in the node's range. Return the limit, or 0."""
    cdef const BinView* bins = &search.dataset.bins
    cdef Py_ssize_t i, first = bins.starts[split.column]
    cdef const double* lowest = bins.lowest + first
    cdef const double* highest = bins.highest + first
    cdef uint8_t* codes = search.scratch + j
    cdef int code, limit = 0
    split.needs_refining = split.missing_left = False
    split.discount, split.levels = 0.0, -1
    split.first_undecided = split.first_right = 0
    split.saw_missing = max_code == MISSING
    if unlikely(search.dataset.n_levels[split.column] > FEW_LEVELS):
        return 0  # `try_high_cardinality` handles these
    if unlikely(split.saw_missing):
        if min_code == MISSING:
            return 0
        max_code = min_code
        for i in range(node.n):
            max_code = max(max_code, codes[i * GROUP_WIDTH] % MISSING)

    if search.dataset.n_levels[split.column]:
        limit = draw_level_split(search, node, codes, GROUP_WIDTH, split, salt)
    elif draws_raw_values(search, node.n, split.column, min_code, max_code):
        limit = draw_raw_split(search, node, codes, split)
    elif min_code < max_code:
        split.threshold = draw_between(search, lowest[min_code], highest[max_code])
        code = code_of(bins, split.column, split.threshold)
        limit = code + (0.5 * lowest[code] + 0.5 * highest[code] <= split.threshold)
        limit = min(max(limit, min_code + 1), max_code)
        split.first_undecided = split.first_right = limit

    if unlikely(split.saw_missing):
        if limit == 0:
            split.threshold = INFINITY
            return MISSING
        split.missing_left = next_bits(&search.random_state) & 1
        if split.missing_left:
            for i in range(node.n):
                codes[i * GROUP_WIDTH] %= MISSING
    return limit


cdef inline void move_between_bins(SearchState* search, SplitInfo* split) noexcept nogil:
    """Move a threshold that was drawn inside a bin to the gap where the rows were split."""
    cdef const BinView* bins = &search.dataset.bins
    cdef Py_ssize_t right = bins.starts[split.column] + split.first_right
    cdef double low = bins.highest[right - 1], high = bins.lowest[right]
    # Beside an empty bin, the edge marks the gap.
    low = low if low > -INFINITY else bins.edges[right - 1]
    high = high if high < INFINITY else bins.edges[right - 1]
    if not low <= split.threshold < high:
        split.threshold = draw_between(search, low, high)


cdef inline int draw_raw_split(
    SearchState* search, NodeData node, uint8_t* codes, SplitInfo* split
) noexcept nogil:
    """Draw between raw values, and recode the rows as 0 for left and 1 for right."""
    cdef double* values = search.fine_bins.values
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(node.n):
        values[i] = raw_value(&search.dataset, node.samples[i].row, split.column)
        low, high = min(low, values[i]), max(high, values[i])
    if low >= high:
        return 0
    split.threshold = draw_between(search, low, high)
    for i in range(node.n):
        codes[i * GROUP_WIDTH] = (
            MISSING if isnan(values[i]) else values[i] > split.threshold
        )
    return 1


cdef inline int64_t amount_in(
    const SearchState* search, const WeightedSample* sample, int stat, bint is_weight
) noexcept nogil:
    if is_weight:
        return sample.weight & -<int64_t>(sample.stat == stat)
    return search.stats.extras[
        (stat - search.stats.n_weights) * search.dataset.n_rows + sample.row
    ]


cdef inline void sum_left_sides(
    const SearchState* search, NodeData node, const int64_t* limits, int stat,
    int other_stat, int64_t* sums, int64_t* other_sums, int width, bint are_both_classes,
) noexcept nogil:
    """Sum two statistics left of each limit. The last two arguments become constants."""
    cdef const uint64_t* words = <const uint64_t*>search.scratch
    cdef bint is_weight = stat < search.stats.n_weights
    cdef bint other_is_weight = other_stat < search.stats.n_weights
    cdef SumVector first = make_sums(0, 0, 0, 0), second = first, third = first
    cdef SumVector fourth = first
    cdef SumVector low_limits = make_sums(limits[0], limits[1], limits[2], limits[3])
    cdef SumVector high_limits = make_sums(limits[4], limits[5], limits[6], limits[7])
    cdef uint64_t amount, other_amount, word
    cdef Py_ssize_t i
    for i in range(node.n):
        if are_both_classes:
            other_amount = node.samples[i].weight & -<int64_t>node.samples[i].stat
            amount = node.samples[i].weight - other_amount
        else:
            amount = amount_in(search, &node.samples[i], stat, is_weight)
            other_amount = amount_in(search, &node.samples[i], other_stat, other_is_weight)
        word = words[i]
        first = add_where_below(first, word, low_limits, amount)
        second = add_where_below(second, word, low_limits, other_amount)
        if width > 4:
            third = add_where_below(third, word >> 32, high_limits, amount)
            fourth = add_where_below(fourth, word >> 32, high_limits, other_amount)
    for i in range(4):
        sums[i], other_sums[i] = sum_at(first, i), sum_at(second, i)
        sums[4 + i], other_sums[4 + i] = sum_at(third, i), sum_at(fourth, i)
