# The exhaustive search: every candidate split in a group of columns.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..common.matrix cimport midpoint
from ..common.portable cimport unlikely
from .categorical_split cimport FEW_LEVELS, try_few_levels
from .histogram cimport (
    HISTOGRAM_SIZE, MASK_WORDS, Histograms, OccupiedBins, fill_histograms, list_marked_bins,
    list_nonempty_bins,
)
from .refine_split cimport subdivide_bins
from .search_state cimport NodeData, SearchState, direction_of
from .sparse_columns cimport column_of, fill_sparse
from .split_scan cimport SplitScan, accumulate_bins, try_candidates
from .splits cimport SplitInfo


cdef enum:
    FEW_BINS = 8  # a node that occupies at most this many bins subdivides them
    MARKED_ROWS = 128  # up to this size, a bit mask finds occupied bins faster than a scan


cdef inline bint try_best_splits(
    SearchState* search, NodeData node, const Histograms* full, const int32_t* columns,
    int width, SplitInfo* best,
) noexcept nogil:
    """Update the best split from these columns. Return whether any is non-constant.

    `full` is the node's histogram of all columns, or NULL to build histograms here.
    """
    cdef OccupiedBins bins
    cdef bint any_varies = False, marks = full == NULL and node.n <= MARKED_ROWS
    cdef Py_ssize_t j, column
    if search.dataset.codes == NULL:
        fill_sparse(search, node, columns, width)
        marks = True
    elif marks:
        fill_histograms(
            node.samples, node.n, &search.dataset, &search.stats, columns, width,
            search.histograms, 1, search.masks, True,
        )
    elif full == NULL:
        fill_histograms(
            node.samples, node.n, &search.dataset, &search.stats, columns, width,
            search.histograms, 1, NULL, False,
        )
    for j in range(width):
        column = columns[j]
        bins.histograms = full[0] if full else search.histograms
        bins.histograms.sums += (column if full else j) * HISTOGRAM_SIZE
        if marks:
            list_marked_bins(&bins, search.masks + j * MASK_WORDS)
        else:
            list_nonempty_bins(
                &bins, search.dataset.bins.n_bins[column], search.scan.stats,
                search.scan.n_weights,
            )
        search.scan.directions[0] = direction_of(search, column)
        if search.dataset.n_levels[column] == 0:
            any_varies |= try_numbers(search, node, column, &bins, not full, best)
        elif search.dataset.n_levels[column] <= FEW_LEVELS:
            any_varies |= try_few_levels(search, column, &bins, not full, best)
        else:  # `try_high_cardinality` handles these, so only clear the histogram
            accumulate_bins(&search.scan, &bins, not full)
    return any_varies


cdef inline bint holds_many_values(const OccupiedBins* bins, int k) noexcept nogil:
    return bins.lowest[bins.order[k]] < bins.highest[bins.order[k]]


cdef inline bint is_too_coarse(const OccupiedBins* bins, Py_ssize_t n) noexcept nogil:
    """Whether the node's n rows fall into few bins, which may hide distinct values."""
    cdef int k
    if bins.n <= FEW_BINS and bins.n + bins.has_missing < n:
        for k in range(bins.n):
            if holds_many_values(bins, k):
                return True
    return False


cdef inline double threshold_of(const OccupiedBins* bins, int candidate) noexcept nogil:
    if candidate + 1 == bins.n:
        return INFINITY
    return midpoint(
        bins.highest[bins.order[candidate]], bins.lowest[bins.order[candidate + 1]]
    )


cdef inline bint try_numbers(
    SearchState* search, NodeData node, Py_ssize_t column, OccupiedBins* bins, bint clear,
    SplitInfo* best,
) noexcept nogil:
    """Update the best split from a numeric column. Return whether it is non-constant."""
    cdef SplitScan* scan = &search.scan
    cdef bint is_subdivided = False
    cdef bint is_fine = search.dataset.is_exact[column] or search.never_refines
    cdef int k
    bins.lowest = search.dataset.bins.lowest + search.dataset.bins.starts[column]
    bins.highest = search.dataset.bins.highest + search.dataset.bins.starts[column]
    accumulate_bins(scan, bins, clear)
    if not is_fine and unlikely(is_too_coarse(bins, node.n)):
        if not clear:
            bins.histograms = search.histograms
        subdivide_bins(
            &search.fine_bins, node.samples, node.n, &search.dataset, &search.stats, column,
            column_of(search, node, column), bins,
        )
        accumulate_bins(scan, bins, True)
        is_subdivided = is_fine = True
    if bins.n + bins.has_missing < 2:
        return False

    k = try_candidates(scan, bins, column, best)
    if k >= 0:
        best.threshold = threshold_of(bins, k)
        best.needs_refining = not is_fine and k + 1 < bins.n and (
            holds_many_values(bins, k) | holds_many_values(bins, k + 1)
        )
        best.first_undecided = best.first_right = 0 if is_subdivided else bins.order[k] + 1
        if best.needs_refining:
            best.first_undecided = bins.order[k]
            best.first_right = bins.order[k + 1] + 1
    return True
