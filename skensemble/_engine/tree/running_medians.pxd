# The exact decrease in absolute error for each candidate split.
#
# The node's rows are sorted by target. One side of the split grows bin by bin, while a
# cursor follows that side's median along the sorted rows. The side's gain is the error
# saved by predicting its own median instead of the node's. That depends only on the rows
# between the two medians, so outliers cost no precision. A pass takes about one step per
# row.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

from ..binning.bin_codes cimport N_CODES
from .split_scan cimport SplitScan


cdef struct RankedRow:
    double target, weight
    int32_t row


cdef struct SortedTargets:
    # A node's rows in the order of one target.
    RankedRow* ranked
    Py_ssize_t middle  # the index of their median


cdef struct CursorSums:
    double below  # the weight before the cursor
    double moment  # weight times (target - node's median), from there to the cursor


cdef struct MedianTracker:
    const uint8_t* bin_of  # per row of the dataset
    uint8_t[N_CODES] order  # of the bins, including that of missing values
    int n_bins
    int n_fixed  # 1 if the missing values come first and are always on the left
    bint wants_medians

    double[N_CODES] first_below  # each bin's weight before the node's median
    double[N_CODES] is_inside  # 1 for the bins of the side, else 0
    CursorSums[N_CODES] cursor_sums

    # Per candidate.
    double[N_CODES] gains
    double[N_CODES] shifts  # how far the medians move
    double[2][N_CODES] medians


cdef inline double weight_inside(
    const MedianTracker* tracker, const RankedRow* row
) noexcept nogil:
    return row.weight * tracker.is_inside[tracker.bin_of[row.row]]


cdef inline void move_cursor(
    MedianTracker* tracker, const RankedRow* row, double origin, double sign,
    CursorSums* side,
) noexcept nogil:
    """Move the cursor past a row, up (1) or down (-1)."""
    cdef int bin = tracker.bin_of[row.row]
    cdef double weight = sign * row.weight, moment = weight * (row.target - origin)
    tracker.cursor_sums[bin].below += weight
    tracker.cursor_sums[bin].moment += moment
    side.below += weight * tracker.is_inside[bin]
    side.moment += moment * tracker.is_inside[bin]


cdef inline const RankedRow* follow_median(
    MedianTracker* tracker, const RankedRow* cursor, double origin, double half,
    CursorSums* side,
) noexcept nogil:
    """Move the cursor until neither direction holds more than half the side's weight."""
    while side.below > half:
        cursor -= 1
        move_cursor(tracker, cursor, origin, -1.0, side)
    while side.below + weight_inside(tracker, cursor) < half:
        move_cursor(tracker, cursor, origin, 1.0, side)
        cursor += 1
    return cursor


cdef inline CursorSums reset_cursor(MedianTracker* tracker) noexcept nogil:
    """Reset the sums for a cursor at the node's median. Return those of the side."""
    cdef CursorSums side = CursorSums(0.0, 0.0)
    cdef int k, bin
    for k in range(tracker.n_bins):
        bin = tracker.order[k]
        tracker.cursor_sums[bin] = CursorSums(tracker.first_below[bin], 0.0)
        side.below += tracker.first_below[bin] * tracker.is_inside[bin]
    return side


cdef inline double leaf_median(
    const MedianTracker* tracker, const RankedRow* cursor, double below, double half
) noexcept nogil:
    """Where the weight divides evenly, a leaf predicts the middle of two targets."""
    cdef const RankedRow* low = cursor - (below == half)
    cdef const RankedRow* high = cursor + (below + weight_inside(tracker, cursor) == half)
    while not weight_inside(tracker, low):
        low -= 1
    while not weight_inside(tracker, high):
        high += 1
    return 0.5 * low.target + 0.5 * high.target


cdef inline void scan_side(
    MedianTracker* tracker, const SplitScan* scan, SortedTargets ranking, bint is_right
) noexcept nogil:
    cdef const RankedRow* middle = ranking.ranked + ranking.middle
    cdef const RankedRow* cursor = middle
    cdef double half, shift, gain, farthest = 0.0, origin = middle.target
    cdef int k, position, bin, candidate
    for k in range(tracker.n_bins):
        tracker.is_inside[tracker.order[k]] = 0.0
    cdef CursorSums side = reset_cursor(tracker)
    for k in range(tracker.n_bins - 1):
        position = tracker.n_bins - 1 - k if is_right else k
        bin, candidate = tracker.order[position], position - is_right - tracker.n_fixed
        tracker.is_inside[bin] = 1.0
        side.below += tracker.cursor_sums[bin].below
        side.moment += tracker.cursor_sums[bin].moment
        if candidate < 0 or scan.costs[candidate] == INFINITY:
            continue
        half = scan.left_weights[candidate]
        half = 0.5 * (scan.weight - half if is_right else half)
        cursor = follow_median(tracker, cursor, origin, half, &side)
        shift = cursor.target - origin
        if 0 < fabs(shift) < 1e-5 * farthest:
            # After the cursor has passed an outlier, the moments carry its rounding error,
            # so they are recomputed.
            side, farthest = reset_cursor(tracker), 0.0
            cursor = follow_median(tracker, middle, origin, half, &side)
            shift = cursor.target - origin
        farthest = max(farthest, fabs(shift))
        gain = 2.0 * (side.moment + shift * (half - side.below))
        # Gains at rounding level count as 0, so that noise does not break ties.
        tracker.gains[candidate] += (
            gain * ((gain > 1e-11 * fabs(shift) * half) & (shift != 0))
        )
        tracker.shifts[candidate] += fabs(shift)
        if tracker.wants_medians:
            tracker.medians[is_right][candidate] = leaf_median(
                tracker, cursor, side.below, half
            )


cdef inline void add_gains(
    MedianTracker* tracker, const SplitScan* scan, SortedTargets ranking
) noexcept nogil:
    """Add one target's gain to each candidate that the scan allows."""
    cdef Py_ssize_t i
    for i in range(tracker.n_bins):
        tracker.first_below[tracker.order[i]] = 0.0
    for i in range(ranking.middle):
        tracker.first_below[
            tracker.bin_of[ranking.ranked[i].row]
        ] += ranking.ranked[i].weight
    scan_side(tracker, scan, ranking, False)
    scan_side(tracker, scan, ranking, True)
