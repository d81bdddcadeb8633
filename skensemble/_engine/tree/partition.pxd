# Partitioning a node's rows by its split.
#
# Splits of imbalanced data are lopsided, so only the smaller side is listed and moved. A
# row is *undecided* if its bin contains the threshold, so that its raw value is needed.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.bin_codes cimport N_CODES
from ..binning.dataset cimport raw_value
from ..common.matrix cimport midpoint
from ..common.portable cimport prefetch
from .best_split cimport threshold_of
from .histogram cimport (
    PREFETCH_DISTANCE, ColumnCodes, OccupiedBins, WeightedSample, add_sample,
    count_prefetched, sample_code,
)
from .refine_split cimport subdivide_bins
from .search_state cimport NodeData, SearchState, direction_of, enter_node
from .sparse_columns cimport column_of
from .split_scan cimport SplitScan, accumulate_bins, best_candidate
from .splits cimport (
    LEFT, RIGHT, UNDECIDED, SplitInfo, assign_sides, goes_right, locate_threshold,
)


cdef inline void sum_samples(
    const SearchState* search, const WeightedSample* samples, Py_ssize_t n, int64_t* sums
) noexcept nogil:
    """Add the samples' statistics to `sums`."""
    cdef Py_ssize_t i
    cdef int64_t total = 0, second = 0, neg_gradient, squares = 0
    if search.stats.count_bits:
        for i in range(n):
            total += (<const int64_t*>samples)[2 * i]
            neg_gradient = (<const int64_t*>samples)[2 * i + 1] >> 32
            second += neg_gradient
            squares += <uint64_t>(neg_gradient * neg_gradient) >> search.stats.count_bits
        sums[0], sums[1] = sums[0] + total, sums[1] + second
        sums[2], sums[3] = sums[2] + squares, sums[3] + n
        return
    if search.stats.n_weights > 2:
        for i in range(n):
            add_sample(&samples[i], &search.dataset, &search.stats, sums, 1)
        return
    for i in range(n):
        total += samples[i].weight
        second += samples[i].weight & -<int64_t>samples[i].stat
    sums[0] += total - second
    sums[search.stats.n_weights - 1] += second
    cdef const int64_t* amounts = search.stats.extras
    cdef int stat
    for stat in range(
        search.stats.n_weights, search.stats.n_weights + search.stats.n_extra
    ):
        total = 0
        for i in range(n):
            total += amounts[samples[i].row]
        sums[stat] += total
        amounts += search.dataset.n_rows


cdef inline void move_to_end(
    WeightedSample* samples, Py_ssize_t n, const int32_t* listed, Py_ssize_t n_listed
) noexcept nogil:
    """Move the samples at the listed indices to the end, keeping their order."""
    cdef Py_ssize_t k
    for k in range(n_listed - 1, -1, -1):
        n -= 1
        samples[listed[k]], samples[n] = samples[n], samples[listed[k]]


cdef struct CodeRange:
    # A range of codes that wraps from 255 to 0, so that either side of a split is one
    # range, missing values included.
    uint8_t first
    int size


cdef inline bint is_in(CodeRange codes, int code) noexcept nogil:
    return <uint8_t>(code - codes.first) < codes.size


cdef inline CodeRange complement(CodeRange codes) noexcept nogil:
    return CodeRange(codes.first + codes.size, N_CODES - codes.size)


cdef inline Py_ssize_t move_codes_to_end(
    const SearchState* search, WeightedSample* samples, Py_ssize_t n, ColumnCodes codes,
    CodeRange moved,
) noexcept nogil:
    """Move the samples whose code is in the range to the end. Return their number."""
    cdef int32_t* listed = <int32_t*>search.scratch
    cdef Py_ssize_t i, n_listed = 0, n_ahead = count_prefetched(&search.dataset, n)
    for i in range(n):
        if i < n_ahead:
            prefetch(codes.codes + samples[i + PREFETCH_DISTANCE].row * codes.stride)
        listed[n_listed] = i
        n_listed += is_in(moved, sample_code(codes, &samples[i]))
    move_to_end(samples, n, listed, n_listed)
    return n_listed


cdef inline int larger_side(
    NodeData node, ColumnCodes codes, CodeRange right
) noexcept nogil:
    """Guess the larger side from a few rows. A wrong guess only costs time."""
    cdef Py_ssize_t k, n_right = 0
    if node.n < 128:
        for k in range(1, 4):
            n_right += is_in(right, sample_code(codes, &node.samples[k * node.n >> 2]))
        return RIGHT if n_right >= 2 else LEFT
    for k in range(1, 16):
        n_right += is_in(right, sample_code(codes, &node.samples[k * node.n >> 4]))
    return RIGHT if n_right >= 8 else LEFT


cdef inline ColumnCodes recode_levels(
    SearchState* search, NodeData node, ColumnCodes codes, SplitInfo* split
) noexcept nogil:
    """Recode rows as 0 left, 1 undecided or 2 right, to partition them like a number."""
    cdef uint8_t[N_CODES] sides
    cdef Py_ssize_t i
    cdef int side
    assign_sides(split[0], search.level_sets, &search.dataset, sides)
    for i in range(node.n):
        side = sides[sample_code(codes, &node.samples[i])]
        search.expanded_codes[node.samples[i].row] = 1 if side == UNDECIDED else 2 * side
    split.first_undecided, split.first_right = 1, 2
    return ColumnCodes(search.expanded_codes, 1)


cdef inline void refine_threshold(
    SearchState* search, NodeData node, const WeightedSample* undecided,
    Py_ssize_t n_undecided, ColumnCodes codes, const int64_t* left_sums, SplitInfo* split,
) noexcept nogil:
    """Move the threshold to the best raw value among the undecided rows."""
    cdef SplitScan* scan = &search.scan
    cdef OccupiedBins bins
    cdef int position, candidate
    bins.histograms = search.histograms
    bins.n = 2
    bins.order[0], bins.order[1] = split.first_undecided, split.first_right - 1
    subdivide_bins(
        &search.fine_bins, undecided, n_undecided, &search.dataset, &search.stats,
        split.column, codes, &bins,
    )
    enter_node(search, node.sums)
    scan.directions[0] = direction_of(search, split.column)
    for position in range(scan.n_stats):
        scan.base[position] = left_sums[scan.stats[position]]
    accumulate_bins(scan, &bins, True)
    candidate = best_candidate(scan, bins.n - 1, INFINITY)
    if candidate >= 0:
        split.cost = scan.costs[candidate]
        split.threshold = threshold_of(&bins, candidate)
    split.needs_refining = False


cdef inline void partition_rows(
    SearchState* search, NodeData node, SplitInfo* split, NodeData* children
) noexcept nogil:
    # The samples end up in the order: larger side, undecided rows, smaller side.
    cdef ColumnCodes codes = column_of(search, node, split.column)
    cdef CodeRange[2] sides
    if split.levels >= 0:
        codes = recode_levels(search, node, codes, split)
    elif split.first_right == 0:
        locate_threshold(split, &search.dataset)
    sides[0] = CodeRange(-split.missing_left, split.first_undecided + split.missing_left)
    sides[1] = CodeRange(
        split.first_right, N_CODES - split.first_right - split.missing_left
    )

    cdef bint has_undecided = split.first_undecided < split.first_right
    cdef int large = larger_side(node, codes, sides[1]), small = 1 - large
    cdef int stat, n_stats = search.stats.n_weights + search.stats.n_extra
    cdef int64_t* small_sums = children[small].sums
    cdef WeightedSample* end = node.samples + node.n
    cdef Py_ssize_t n_moved = move_codes_to_end(
        search, node.samples, node.n, codes, complement(sides[large])
    )
    cdef Py_ssize_t n_small = n_moved
    if has_undecided:
        n_small = move_codes_to_end(search, end - n_moved, n_moved, codes, sides[small])
    for stat in range(n_stats):
        small_sums[stat] = 0
    sum_samples(search, end - n_small, n_small, small_sums)
    if has_undecided:
        n_small += partition_undecided(
            search, node, end - n_moved, n_moved - n_small, codes, split, small, children
        )
    children[large].samples, children[large].n = node.samples, node.n - n_small
    children[small].samples, children[small].n = end - n_small, n_small
    for stat in range(n_stats):
        children[large].sums[stat] = node.sums[stat] - small_sums[stat]


cdef inline Py_ssize_t partition_undecided(
    SearchState* search, NodeData node, WeightedSample* undecided, Py_ssize_t n,
    ColumnCodes codes, SplitInfo* split, int small, NodeData* children,
) noexcept nogil:
    """Partition the undecided rows by raw value. Return how many join the small side."""
    cdef double* values = search.fine_bins.values
    cdef int32_t* listed = <int32_t*>search.scratch
    cdef int64_t* left_sums = children[<int>LEFT].sums
    cdef Py_ssize_t i, n_listed = 0
    cdef int stat, n_stats = search.stats.n_weights + search.stats.n_extra
    if split.needs_refining and n > 2:
        if small == RIGHT:
            for stat in range(n_stats):
                left_sums[stat] = children[small].sums[stat]
            sum_samples(search, undecided, n, left_sums)
            for stat in range(n_stats):
                left_sums[stat] = node.sums[stat] - left_sums[stat]
        refine_threshold(search, node, undecided, n, codes, left_sums, split)
    else:
        for i in range(n):
            values[i] = raw_value(&search.dataset, undecided[i].row, split.column)
    if split.needs_refining:
        split.threshold = midpoint(min(values[0], values[1]), max(values[0], values[1]))
        split.needs_refining = False
    for i in range(n):
        listed[n_listed] = i
        n_listed += goes_right(split, search.level_sets, values[i]) == small
    move_to_end(undecided, n, listed, n_listed)
    sum_samples(search, undecided + n - n_listed, n_listed, children[small].sums)
    return n_listed
