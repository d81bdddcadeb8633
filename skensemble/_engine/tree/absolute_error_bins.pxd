# Refining an absolute-error split on raw values.
#
# With heavy tails, a threshold that is off by a row or two can lose much of the gain. So
# each bin gets an estimate of the most that a threshold inside it could gain. Bins whose
# estimate beats the best split go on a shortlist, are subdivided, and are searched again.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING, N_CODES
from ..binning.dataset cimport DatasetView, raw_value
from ..common.matrix cimport midpoint
from .best_split cimport holds_many_values, is_too_coarse
from .histogram cimport ColumnCodes, OccupiedBins, sample_code
from .running_medians cimport MedianTracker
from .search_state cimport KeyedIndex, NodeData, SearchState
from .sparse_columns cimport column_of
from .split_scan cimport SplitScan
from .splits cimport SplitInfo


cdef enum:
    MAX_REFINED = 32  # bins of a column that are subdivided at a time
    N_FINE_BINS = MISSING - 2 * MAX_REFINED - 1  # leaves codes for the bins in between


cdef struct BinSummary:
    # The node's rows in one bin.
    Py_ssize_t n_rows
    double error  # at the node's median
    double potential_gain  # an estimate of the most that a threshold inside it can gain


cdef struct Shortlist:
    # The bins that may hide a better threshold, keyed by minus their potential gain.
    KeyedIndex[N_CODES] bins
    int n


cdef inline bint is_clearly_above(double gain, double other) noexcept nogil:
    """Gains that differ only by rounding count as equal."""
    return gain > other * (1 + 1e-10)


cdef inline bint is_clearly_below(double gain, double other) noexcept nogil:
    return gain < other * (1 - 1e-10)


cdef inline void update_potential_gains(
    BinSummary* summaries, const OccupiedBins* bins, const SplitScan* scan,
    const MedianTracker* tracker, int candidate,
) noexcept nogil:
    """Update the two bins next to a candidate.

    A row that changes sides gains at most the distance between the two medians.
    """
    cdef BinSummary* summary
    cdef double weight
    cdef int k
    for k in range(candidate, candidate + 2):
        summary = &summaries[bins.order[k]]
        weight = scan.cumulative[k] - (scan.cumulative[k - 1] if k else 0.0)
        summary.potential_gain = max(
            summary.potential_gain,
            tracker.gains[candidate] + 0.5 * weight * tracker.shifts[candidate],
        )


cdef inline void fill_shortlist(
    Shortlist* shortlist, BinSummary* summaries, const OccupiedBins* bins,
    const double* cumulative, const uint8_t* is_merged, Py_ssize_t n_rows, double best_gain,
) noexcept nogil:
    """List the bins inside which a threshold may gain more than `best_gain`."""
    cdef BinSummary* summary
    cdef double before, weight
    cdef int k
    cdef bint is_coarse = not is_merged and is_too_coarse(bins, n_rows)
    for k in range(bins.n):
        summary = &summaries[bins.order[k]]
        before = cumulative[k - 1] if k else 0.0
        weight = cumulative[k] - before
        # Outliers near either end do not move the median of whole bins, but splitting them
        # off alone may gain.
        if weight >= min(before, cumulative[bins.n - 1] - cumulative[k]):
            summary.potential_gain += summary.error
        if is_coarse:
            summary.potential_gain = INFINITY
        if (
            is_clearly_above(summary.potential_gain, best_gain)
            and summary.n_rows > 1
            and holds_many_values(bins, k)
            and not (is_merged and is_merged[bins.order[k]])
        ):
            shortlist.bins[shortlist.n] = KeyedIndex(-summary.potential_gain, bins.order[k])
            shortlist.n += 1


cdef inline int keep_promising(Shortlist* shortlist, double best_gain) noexcept nogil:
    """Keep the most promising of the bins that may beat the gain. Return their number."""
    cdef int k, n = 0
    for k in range(shortlist.n):
        shortlist.bins[n] = shortlist.bins[k]
        n += is_clearly_above(-shortlist.bins[k].first, best_gain)
    if n > MAX_REFINED:
        sort(&shortlist.bins[0], &shortlist.bins[0] + n)
    shortlist.n = min(n, MAX_REFINED)
    return shortlist.n


cdef inline void subdivide(
    const DatasetView* dataset, NodeData data, int column, const Shortlist* shortlist,
    OccupiedBins* bins, uint8_t* bin_of, uint8_t* is_merged, double* new_lowest,
    double* new_highest, KeyedIndex* keyed,
) noexcept nogil:
    """Subdivide the shortlisted bins by raw value, and merge the bins between them.

    The rows are reassigned in `bin_of`. `keyed` is scratch space.
    """
    cdef uint8_t[N_CODES] is_listed, is_occupied, renamed
    cdef double[N_CODES] lowest, highest
    cdef Py_ssize_t i, row, n_free, n = 0, n_values = 1
    cdef int old, first, bin = -1
    memset(is_listed, 0, N_CODES)
    memset(is_occupied, 0, N_CODES)
    for i in range(shortlist.n):
        is_listed[shortlist.bins[i].second] = True
    for i in range(data.n):
        row = data.samples[i].row
        is_occupied[bin_of[row]] = True
        if is_listed[bin_of[row]]:
            keyed[n] = KeyedIndex(raw_value(dataset, row, column), row)
            n += 1
    sort(keyed, keyed + n)
    for i in range(1, n):
        n_values += keyed[i].first != keyed[i - 1].first

    i, renamed[<int>MISSING] = 0, MISSING
    for old in range(MISSING):
        if is_occupied[old] and not is_listed[old]:
            if bin < 0 or not is_merged[bin]:
                bin += 1
                is_merged[bin], lowest[bin] = True, bins.lowest[old]
            highest[bin] = bins.highest[old]
        renamed[old], n_free, first = bin, 0, bin + 1
        while i < n and bin_of[keyed[i].second] == old:
            if bin < first or keyed[i].first != highest[bin]:
                if n_free == 0:
                    bin, n_free = bin + 1, (n_values + N_FINE_BINS - 1) // N_FINE_BINS
                    is_merged[bin], lowest[bin] = False, keyed[i].first
                highest[bin], n_free = keyed[i].first, n_free - 1
            keyed[i].first = bin  # its value is no longer needed
            i += 1

    for i in range(data.n):
        row = data.samples[i].row
        bin_of[row] = renamed[bin_of[row]]
    for i in range(n):
        bin_of[keyed[i].second] = <uint8_t>keyed[i].first
    for old in range(bin + 1):
        new_lowest[old], new_highest[old] = lowest[old], highest[old]
    bins.lowest, bins.highest = new_lowest, new_highest


cdef inline void center_threshold(
    SearchState* search, NodeData data, SplitInfo* best
) noexcept nogil:
    """Move a threshold between two bins half-way between the node's own values."""
    cdef ColumnCodes codes = column_of(search, data, best.column)
    cdef double value, low = -INFINITY, high = INFINITY
    cdef Py_ssize_t i
    cdef int code
    for i in range(data.n):
        code = sample_code(codes, &data.samples[i])
        if best.first_undecided <= code < best.first_right:
            value = raw_value(&search.dataset, data.samples[i].row, best.column)
            if value <= best.threshold:
                low = max(low, value)
            else:
                high = min(high, value)
    best.threshold, best.needs_refining = midpoint(low, high), False
