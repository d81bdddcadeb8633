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
from ..binning.dataset cimport Rows, raw_value
from ..common.matrix cimport midpoint
from .best_split cimport holds_many_values, is_too_coarse
from .histogram cimport Buckets, Column, code_in
from .running_medians cimport Sweep
from .search_state cimport Keyed, Search, Span
from .sparse_columns cimport column_of
from .split_scan cimport Scan
from .splits cimport Split


cdef enum:
    MOST_REFINED = 32  # buckets of a column at a time
    PARTS = MISSING - 2 * MOST_REFINED - 1  # spares buckets for their borders and the rest


cdef struct Content:
    # Of a bucket.
    Py_ssize_t n_rows
    double error  # at the node's median
    double prospect  # about the most that a cut inside it can gain


cdef struct Shortlist:
    # The buckets of a column that may hide a better cut, keyed by minus their prospect.
    Keyed[N_CODES] buckets
    int n


cdef inline bint is_clearly_above(double gain, double other) noexcept nogil:
    """Gains that differ only by rounding count as equal."""
    return gain > other * (1 + 1e-10)


cdef inline bint is_clearly_below(double gain, double other) noexcept nogil:
    return gain < other * (1 - 1e-10)


cdef inline void note_prospects(
    Content* contents, const Buckets* buckets, const Scan* scan, const Sweep* sweep, int cut
) noexcept nogil:
    """A row that crosses the cut gains at most the distance between the two medians."""
    cdef Content* content
    cdef double weight
    cdef int k
    for k in range(cut, cut + 2):
        content = &contents[buckets.order[k]]
        weight = scan.running[k] - (scan.running[k - 1] if k else 0.0)
        content.prospect = max(
            content.prospect, sweep.gains[cut] + 0.5 * weight * sweep.shifts[cut]
        )


cdef inline void fill_shortlist(
    Shortlist* shortlist, Content* contents, const Buckets* buckets, const double* running,
    const uint8_t* is_merged, Py_ssize_t n_rows, double best_gain,
) noexcept nogil:
    """List the bins inside which a threshold may gain more than `best_gain`."""
    cdef Content* content
    cdef double before, weight
    cdef int k
    cdef bint is_coarse = not is_merged and is_too_coarse(buckets, n_rows)
    for k in range(buckets.n):
        content = &contents[buckets.order[k]]
        before = running[k - 1] if k else 0.0
        weight = running[k] - before
        # Outliers near an end move no median of whole buckets, but may gain alone.
        if weight >= min(before, running[buckets.n - 1] - running[k]):
            content.prospect += content.error
        if is_coarse:
            content.prospect = INFINITY
        if (
            is_clearly_above(content.prospect, best_gain)
            and content.n_rows > 1
            and holds_many_values(buckets, k)
            and not (is_merged and is_merged[buckets.order[k]])
        ):
            shortlist.buckets[shortlist.n] = Keyed(-content.prospect, buckets.order[k])
            shortlist.n += 1


cdef inline int keep_promising(Shortlist* shortlist, double best_gain) noexcept nogil:
    """Keep the best buckets of those that may beat the gain. Count them."""
    cdef int k, n = 0
    for k in range(shortlist.n):
        shortlist.buckets[n] = shortlist.buckets[k]
        n += is_clearly_above(-shortlist.buckets[k].first, best_gain)
    if n > MOST_REFINED:
        sort(&shortlist.buckets[0], &shortlist.buckets[0] + n)
    shortlist.n = min(n, MOST_REFINED)
    return shortlist.n


cdef inline void subdivide(
    const Rows* rows, Span span, int column, const Shortlist* shortlist, Buckets* buckets,
    uint8_t* bucket_of, uint8_t* is_merged, double* new_lowest, double* new_highest,
    Keyed* keyed,
) noexcept nogil:
    """Cut the shortlisted buckets into finer ones, and merge those between them."""
    cdef uint8_t[N_CODES] is_listed, is_occupied, renamed
    cdef double[N_CODES] lowest, highest
    cdef Py_ssize_t i, row, room, n = 0, n_values = 1
    cdef int old, first, bucket = -1
    memset(is_listed, 0, N_CODES)
    memset(is_occupied, 0, N_CODES)
    for i in range(shortlist.n):
        is_listed[shortlist.buckets[i].second] = True
    for i in range(span.n):
        row = span.entries[i].row
        is_occupied[bucket_of[row]] = True
        if is_listed[bucket_of[row]]:
            keyed[n] = Keyed(raw_value(rows, row, column), row)
            n += 1
    sort(keyed, keyed + n)
    for i in range(1, n):
        n_values += keyed[i].first != keyed[i - 1].first

    i, renamed[<int>MISSING] = 0, MISSING
    for old in range(MISSING):
        if is_occupied[old] and not is_listed[old]:
            if bucket < 0 or not is_merged[bucket]:
                bucket += 1
                is_merged[bucket], lowest[bucket] = True, buckets.lowest[old]
            highest[bucket] = buckets.highest[old]
        renamed[old], room, first = bucket, 0, bucket + 1
        while i < n and bucket_of[keyed[i].second] == old:
            if bucket < first or keyed[i].first != highest[bucket]:
                if room == 0:
                    bucket, room = bucket + 1, (n_values + PARTS - 1) // PARTS
                    is_merged[bucket], lowest[bucket] = False, keyed[i].first
                highest[bucket], room = keyed[i].first, room - 1
            keyed[i].first = bucket  # its value is no longer needed
            i += 1

    for i in range(span.n):
        row = span.entries[i].row
        bucket_of[row] = renamed[bucket_of[row]]
    for i in range(n):
        bucket_of[keyed[i].second] = <uint8_t>keyed[i].first
    for old in range(bucket + 1):
        new_lowest[old], new_highest[old] = lowest[old], highest[old]
    buckets.lowest, buckets.highest = new_lowest, new_highest


cdef inline void centre_threshold(Search* search, Span span, Split* best) noexcept nogil:
    """Move a threshold between two bins half-way between the node's own values."""
    cdef Column codes = column_of(search, span, best.column)
    cdef double value, low = -INFINITY, high = INFINITY
    cdef Py_ssize_t i
    cdef int code
    for i in range(span.n):
        code = code_in(codes, &span.entries[i])
        if best.first_undecided <= code < best.first_right:
            value = raw_value(&search.rows, span.entries[i].row, best.column)
            if value <= best.threshold:
                low = max(low, value)
            else:
                high = min(high, value)
    best.threshold, best.is_rough = midpoint(low, high), False
