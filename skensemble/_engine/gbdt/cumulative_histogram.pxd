# The histograms of gradient boosting, and the fast scan over them.
#
# pair        A bin's two 64-bit sums, which one SIMD add updates: the negative
#             gradient, and `hessian_count`, which holds the Hessian in its high bits
#             and the row count in its low `count_bits`.
# candidate   A possible split of a column. With missing values each one occurs twice:
#             first with them on the right, then with them on the left.
# cumulative  A node's histogram, stored as the sums to the left of every candidate of
#             every column. Subtraction works on this form too, and scoring all
#             candidates is one flat loop.
# position    A column's index in the layout; see `_data/histogram_layout.py`.
# group       Columns that are filled together: up to 31 dense ones, or any number of
#             sparse ones.
# sparse      A column that stores only the rows outside its *default bin*, the most
#             common one. That bin's sums are found by subtraction.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.portable cimport (
    SumPair, add_pair_at, add_pairs, bits_of, int_to_double, make_pair, pair_at, prefetch,
)
from ..tree.criteria cimport Penalty, newton_score
from ..tree.histogram cimport HISTOGRAM_SIZE, WeightedSample


cdef enum:
    PREFETCH_DISTANCE = 24  # rows; the samples are padded by as many
    CANDIDATES_AT_ONCE = 256
    CANDIDATE_PADDING = 8
    WIDTH_BITS = 5  # of the number of columns in a dense group


cdef struct ColumnLayout:
    int32_t column, n_bins, first_bin, first_candidate
    int32_t missing_bin  # or -1 if no value is missing
    int32_t default_bin  # or -1 if the column is dense


cdef struct ColumnGroupView:
    int32_t first, end  # its positions
    const uint8_t* codes  # if dense, those of the first row
    Py_ssize_t stride
    const int64_t* starts  # if sparse, where each row's bins start
    const int32_t* bins


cdef struct CumulativeHistogram:
    int64_t* neg_gradients
    int64_t* hessian_counts


cdef struct SplitLimits:
    # The constraints and penalties on the splits of a node.
    int count_bits
    int64_t min_rows, min_hessian
    Penalty penalty


cdef inline int count_missing_right(const ColumnLayout* layout) noexcept nogil:
    """The number of candidates that have the missing values on the right."""
    return layout.n_bins - (layout.missing_bin < 0)


cdef inline SumPair pair_of(const WeightedSample* sample, int count_bits) noexcept nogil:
    return make_pair(sample.stat, (sample.weight << count_bits) + 1)


cdef inline void add_row(
    const uint8_t* codes, SumPair pair, SumPair* bins, int width
) noexcept nogil:
    """The innermost loop. The width is a constant once inlined."""
    cdef Py_ssize_t j
    for j in range(width):
        add_pair_at(bins + j * HISTOGRAM_SIZE, codes[j], pair)


cdef inline void fill_dense_group(
    const ColumnGroupView* group, const WeightedSample* samples, Py_ssize_t n,
    int count_bits, SumPair* bins, Py_ssize_t width,
) noexcept nogil:
    cdef const uint8_t* all_codes = group.codes
    cdef const uint8_t* codes
    cdef SumPair* column_bins
    cdef Py_ssize_t i, stride = group.stride
    cdef SumPair pair
    cdef int bit
    for i in range(n):
        prefetch(all_codes + samples[i + PREFETCH_DISTANCE].row * stride)
        if width > 10:
            prefetch(all_codes + samples[i + PREFETCH_DISTANCE].row * stride + width - 1)
        pair = pair_of(&samples[i], count_bits)
        codes, column_bins = all_codes + samples[i].row * stride, bins
        for bit in range(WIDTH_BITS):
            if width >> bit & 1:
                add_row(codes, pair, column_bins, 1 << bit)
                codes = codes + (1 << bit)
                column_bins = column_bins + (HISTOGRAM_SIZE << bit)


cdef inline void fill_sparse_group(
    const ColumnGroupView* group, const WeightedSample* samples, Py_ssize_t n,
    int count_bits, SumPair* bins,
) noexcept nogil:
    cdef const int32_t* stored = group.bins
    cdef const int64_t* starts = group.starts
    cdef Py_ssize_t i, index
    cdef SumPair pair
    for i in range(n):
        prefetch(starts + samples[i + PREFETCH_DISTANCE].row)
        prefetch(stored + starts[samples[i + PREFETCH_DISTANCE // 2].row])
        pair = pair_of(&samples[i], count_bits)
        for index in range(starts[samples[i].row], starts[samples[i].row + 1]):
            add_pair_at(bins, stored[index], pair)


cdef inline void fill_group(
    const ColumnGroupView* group, const WeightedSample* samples, Py_ssize_t n,
    int count_bits, SumPair* bins,
) noexcept nogil:
    """Add the rows to the group's bins. Constant widths give unrolled loops."""
    cdef int width = group.end - group.first
    if group.starts:
        fill_sparse_group(group, samples, n, count_bits, bins)
    elif width == 3:
        fill_dense_group(group, samples, n, count_bits, bins, 3)
    elif width == 4:
        fill_dense_group(group, samples, n, count_bits, bins, 4)
    elif width == 5:
        fill_dense_group(group, samples, n, count_bits, bins, 5)
    elif width == 6:
        fill_dense_group(group, samples, n, count_bits, bins, 6)
    elif width == 7:
        fill_dense_group(group, samples, n, count_bits, bins, 7)
    elif width == 8:
        fill_dense_group(group, samples, n, count_bits, bins, 8)
    elif width == 9:
        fill_dense_group(group, samples, n, count_bits, bins, 9)
    elif width == 10:
        fill_dense_group(group, samples, n, count_bits, bins, 10)
    else:
        fill_dense_group(group, samples, n, count_bits, bins, width)


cdef inline void add_bins(
    const ColumnLayout* layout, const SumPair* added, SumPair* into
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(layout.n_bins):
        into[k] = add_pairs(into[k], added[k])
    if layout.missing_bin >= 0:
        k = layout.missing_bin
        into[k] = add_pairs(into[k], added[k])


cdef inline void accumulate(
    const ColumnLayout* layout, SumPair* bins, SumPair total, CumulativeHistogram cumulative
) noexcept nogil:
    """Write a column's cumulative histogram from its bins, and zero the bins."""
    cdef int64_t* sums = <int64_t*>bins
    cdef int64_t* neg_gradients = cumulative.neg_gradients + layout.first_candidate
    cdef int64_t* hessian_counts = cumulative.hessian_counts + layout.first_candidate
    cdef int64_t neg_gradient = 0, hessian_count = 0
    cdef Py_ssize_t k, n = count_missing_right(layout), n_bins = layout.n_bins
    if layout.default_bin == 0 and n_bins == 2 and n == 1:  # a binary column
        neg_gradients[0] = pair_at(total, 0) - sums[2]
        hessian_counts[0] = pair_at(total, 1) - sums[3]
        bins[0] = bins[1] = make_pair(0, 0)
        return
    if layout.default_bin >= 0:
        for k in range(n_bins + (layout.missing_bin >= 0)):
            neg_gradient = neg_gradient + sums[2 * k]
            hessian_count = hessian_count + sums[2 * k + 1]
        sums[2 * layout.default_bin] += pair_at(total, 0) - neg_gradient
        sums[2 * layout.default_bin + 1] += pair_at(total, 1) - hessian_count
        neg_gradient = hessian_count = 0
    for k in range(n):
        neg_gradient = neg_gradient + sums[2 * k]
        hessian_count = hessian_count + sums[2 * k + 1]
        neg_gradients[k], hessian_counts[k] = neg_gradient, hessian_count
        bins[k] = make_pair(0, 0)
    bins[n_bins - 1] = make_pair(0, 0)
    if layout.missing_bin >= 0:
        bins[layout.missing_bin] = make_pair(0, 0)
        neg_gradient = pair_at(total, 0) - neg_gradient
        hessian_count = pair_at(total, 1) - hessian_count
        for k in range(n_bins - 1):
            neg_gradients[n + k] = neg_gradients[k] + neg_gradient
            hessian_counts[n + k] = hessian_counts[k] + hessian_count


cdef inline void subtract_histogram(
    CumulativeHistogram cumulative, CumulativeHistogram removed, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(start, stop):
        cumulative.neg_gradients[k] -= removed.neg_gradients[k]
    for k in range(start, stop):
        cumulative.hessian_counts[k] -= removed.hessian_counts[k]


cdef inline bint is_too_sparse(
    const ColumnLayout* layout, CumulativeHistogram cumulative, SumPair total,
    SplitLimits limits,
) noexcept nogil:
    """Whether too few rows lie outside the default bin to make a leaf."""
    if layout.default_bin < 0 or layout.n_bins <= CANDIDATE_PADDING:  # as quick to scan
        return False
    cdef const int64_t* left = cumulative.hessian_counts + layout.first_candidate
    cdef int64_t outside = left[layout.default_bin - 1] if layout.default_bin else 0
    if layout.default_bin < count_missing_right(layout):
        outside += pair_at(total, 1) - left[layout.default_bin]
    return outside & ((<int64_t>1 << limits.count_bits) - 1) < limits.min_rows


cdef inline Py_ssize_t scan_candidates(
    CumulativeHistogram cumulative, Py_ssize_t start, Py_ssize_t n, SumPair total,
    SplitLimits limits, int64_t* best,
) noexcept nogil:
    """The first best of up to CANDIDATES_AT_ONCE candidates, or -1 if it is below `best`.

    Scores are positive, so their bit patterns compare as they do, and that vectorises. A
    candidate that breaks a limit is masked to 0.
    """
    cdef int64_t[CANDIDATES_AT_ONCE] scores
    cdef const int64_t* neg_gradients = cumulative.neg_gradients + start
    cdef const int64_t* hessian_counts = cumulative.hessian_counts + start
    cdef int64_t n_rows, hessian, score, top = 0
    cdef int64_t mask = (<int64_t>1 << limits.count_bits) - 1
    cdef int64_t total_hessian = pair_at(total, 1) >> limits.count_bits
    cdef int64_t max_rows = (pair_at(total, 1) & mask) - limits.min_rows
    cdef int64_t max_hessian = total_hessian - limits.min_hessian
    cdef double neg_gradient, node_neg_gradient = pair_at(total, 0)
    cdef double node_hessian = total_hessian
    cdef Py_ssize_t k
    for k in range((n + CANDIDATE_PADDING - 1) & -<Py_ssize_t>CANDIDATE_PADDING):
        n_rows = hessian_counts[k] & mask
        hessian = <size_t>hessian_counts[k] >> limits.count_bits
        neg_gradient = int_to_double(neg_gradients[k])
        score = bits_of(
            newton_score(
                limits.penalty, neg_gradient, int_to_double(hessian),
                node_neg_gradient - neg_gradient, node_hessian - int_to_double(hessian),
            )
        )
        scores[k] = score = score & ~((
            (n_rows - limits.min_rows) | (max_rows - n_rows) | (n - 1 - k)
            | (hessian - limits.min_hessian) | (max_hessian - hessian)
        ) >> 63)
        top = max(score, top)
    if top < best[0]:
        return -1
    best[0], k = top, 0
    while scores[k] != top:
        k += 1
    return start + k
