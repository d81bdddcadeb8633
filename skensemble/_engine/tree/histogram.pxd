# Building histograms: the sums of a node's rows in each bin.
#
# sample     A row of the bag, with its weight in fixed point.
# stat       A statistic, one of the sums kept for a set of rows. The first `n_weights`
#            are weights: one per class, or a single one in regression. The extra ones
#            are weight times target for each target, and optionally the row count.
# histogram  One statistic's sums for all bins of one column.
# full       Histograms of all columns of a node. They are kept, so that a child's can
#            be computed as the parent's minus the sibling's.
#
# All sums are integers, so the order of additions and subtractions cannot change them.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.bin_codes cimport MISSING, N_CODES
from ..binning.dataset cimport DatasetView
from ..common.portable cimport prefetch
from ..common.set_bits cimport BITS_AT_ONCE, list_set_bits


cdef enum:
    HISTOGRAM_SIZE = N_CODES + 8  # padded against cache aliasing
    GROUP_WIDTH = 8  # columns filled in one pass over the rows
    MASK_WORDS = N_CODES // 64
    WEIGHT_BITS = 52  # of the total weight, so that sums are exact as doubles too
    PREFETCH_DISTANCE = 24
    # A smaller table stays in the cache, as does a smaller node after its parent's pass.
    CACHED_CODES = 1 << 20
    CACHED_ROWS = 1024


cdef struct WeightedSample:
    int64_t weight
    int32_t row
    int32_t stat  # the statistic that its weight is added to: its class, or 0


cdef struct ColumnCodes:
    const uint8_t* codes
    Py_ssize_t stride


cdef struct StatLayout:
    int n_weights, n_extra
    int count_index  # the statistic that counts rows, or -1
    int64_t* extras  # [extra statistic][row of the dataset]
    # Non-zero in gradient boosting; see `gbdt/quantized_gradients.pxd`. The statistics are
    # then the Hessian, the negative gradient, its square shifted right by this many bits,
    # and the row count.
    int count_bits


cdef struct Histograms:
    int64_t* sums  # [stat][column][HISTOGRAM_SIZE]
    Py_ssize_t stat_stride


cdef struct OccupiedBins:
    # The non-empty bins of one column, in the order in which they are scanned.
    Histograms histograms
    uint8_t[N_CODES + BITS_AT_ONCE] order
    int n  # not counting the missing values
    bint has_missing
    const double* lowest
    const double* highest


cdef inline int sample_code(
    ColumnCodes column, const WeightedSample* sample
) noexcept nogil:
    return column.codes[sample.row * column.stride]


cdef inline Py_ssize_t count_prefetched(
    const DatasetView* dataset, Py_ssize_t n
) noexcept nogil:
    """How many of a node's n samples should prefetch a later one's codes."""
    if dataset.n_rows * dataset.n_columns < CACHED_CODES or n < CACHED_ROWS:
        return 0
    return n - PREFETCH_DISTANCE


cdef inline void set_bit(uint64_t* mask, Py_ssize_t code) noexcept nogil:
    mask[code >> 6] |= <uint64_t>1 << (code & 63)


cdef inline void add_rows(
    const WeightedSample* samples, Py_ssize_t n, const DatasetView* dataset,
    const int32_t* columns, Histograms histograms, int64_t sign, int64_t weight_sign,
    const int64_t* amounts, int64_t* extra, uint64_t* masks, int width, bint has_extra,
    bint has_masks,
) noexcept nogil:
    """The innermost loop. Its last three arguments are constants once inlined."""
    cdef const uint8_t* all_codes = dataset.codes
    cdef const uint8_t* codes
    cdef Py_ssize_t[GROUP_WIDTH] offsets
    cdef Py_ssize_t i, code, stride = dataset.n_columns
    cdef int64_t weight, amount = 0
    cdef int64_t* weights
    cdef int j
    cdef Py_ssize_t first = columns[0], last = first, n_ahead = count_prefetched(dataset, n)
    for j in range(width):
        offsets[j] = columns[j]
        first, last = min(first, offsets[j]), max(last, offsets[j])
    for i in range(n):
        if i < n_ahead:
            codes = all_codes + samples[i + PREFETCH_DISTANCE].row * stride
            prefetch(codes + first)
            prefetch(codes + last)
        codes = all_codes + samples[i].row * stride
        weights = histograms.sums + samples[i].stat * histograms.stat_stride
        weight = samples[i].weight * weight_sign
        if has_extra:
            amount = amounts[samples[i].row] * sign
        for j in range(width):
            code = codes[offsets[j]]
            weights[j * HISTOGRAM_SIZE + code] += weight
            if has_extra:
                extra[j * HISTOGRAM_SIZE + code] += amount
            if has_masks:
                set_bit(masks + j * MASK_WORDS, code)


cdef inline void add_stats(
    const WeightedSample* samples, Py_ssize_t n, const DatasetView* dataset,
    const StatLayout* stats, const int32_t* columns, Histograms histograms, int64_t sign,
    uint64_t* masks, int width, bint has_masks,
) noexcept nogil:
    cdef int stat
    if stats.n_extra == 0:
        add_rows(
            samples, n, dataset, columns, histograms, sign, sign, NULL, NULL, masks,
            width, False, has_masks,
        )
    for stat in range(stats.n_extra):
        add_rows(
            samples, n, dataset, columns, histograms, sign, sign if stat == 0 else 0,
            stats.extras + stat * dataset.n_rows,
            histograms.sums + (stats.n_weights + stat) * histograms.stat_stride, masks,
            width, True, has_masks,
        )


cdef inline void fill_histograms(
    const WeightedSample* samples, Py_ssize_t n, const DatasetView* dataset,
    const StatLayout* stats, const int32_t* columns, int width, Histograms histograms,
    int64_t sign, uint64_t* masks, bint has_masks,
) noexcept nogil:
    """Add rows to the histograms of up to GROUP_WIDTH columns. Sign -1 removes them.

    With `has_masks`, the bins that they touch are marked. Each branch passes a constant
    width, so that its loop is unrolled.
    """
    if width == 1:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 1, has_masks
        )
    elif width == 2:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 2, has_masks
        )
    elif width == 3:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 3, has_masks
        )
    elif width == 4:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 4, has_masks
        )
    elif width == 5:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 5, has_masks
        )
    elif width == 6:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 6, has_masks
        )
    elif width == 7:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 7, has_masks
        )
    else:
        add_stats(
            samples, n, dataset, stats, columns, histograms, sign, masks, 8, has_masks
        )


cdef inline void add_sample(
    const WeightedSample* sample, const DatasetView* dataset, const StatLayout* stats,
    int64_t* sums, Py_ssize_t stat_stride,
) noexcept nogil:
    cdef int stat
    sums[sample.stat * stat_stride] += sample.weight
    for stat in range(stats.n_extra):
        sums[(stats.n_weights + stat) * stat_stride] += (
            stats.extras[stat * dataset.n_rows + sample.row]
        )


cdef inline void list_marked_bins(OccupiedBins* bins, uint64_t* mask) noexcept nogil:
    """List the bins that are set in a mask, and clear the mask."""
    cdef int block
    bins.has_missing = mask[MASK_WORDS - 1] >> 63
    bins.n = list_set_bits(mask, MASK_WORDS, &bins.order[0]) - bins.has_missing
    for block in range(MASK_WORDS):
        mask[block] = 0


cdef inline void list_nonempty_bins(
    OccupiedBins* bins, int n_bins, const int32_t* own_stats, int n_weights
) noexcept nogil:
    """List the bins that hold any weight. For many rows this is faster than a mask."""
    cdef int64_t[N_CODES] merged
    cdef const int64_t* filled = NULL
    cdef const int64_t* histogram
    cdef int stat, code, n = 0
    bins.has_missing = False
    for stat in range(n_weights):
        histogram = bins.histograms.sums + own_stats[stat] * bins.histograms.stat_stride
        bins.has_missing |= histogram[MISSING] != 0
        if filled:
            for code in range(n_bins):
                merged[code] = filled[code] | histogram[code]
            histogram = merged
        filled = histogram
    for code in range(n_bins):
        bins.order[n] = code
        n += filled[code] != 0
    bins.n = n
