# How far each cut of some buckets lowers the absolute error, exactly.
#
# The node's rows are sorted by target. One side of the cut takes in bucket after bucket,
# while a cursor follows its median along the sorted rows. The side gains what it saves by
# predicting that median instead of the node's. This depends only on the rows between the
# two medians, so outliers cost no precision. A sweep takes about one step for each row.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

from ..binning.bin_codes cimport N_CODES
from .split_scan cimport Scan


cdef struct Ranked:
    double target, weight
    int32_t row


cdef struct Ranking:
    # A node's rows in the order of one target.
    Ranked* rows
    Py_ssize_t middle  # the place of their median


cdef struct Tally:
    double below  # the weight before the cursor
    double moment  # weight times distance from the node's median, from there to the cursor


cdef struct Sweep:
    const uint8_t* bucket_of  # each row of the table
    uint8_t[N_CODES] order  # of the buckets, that of missing values included
    int n_buckets
    int n_fixed  # leading buckets that are on the left of every cut, besides the first
    bint wants_medians

    double[N_CODES] first_below  # each bucket's weight before the node's median
    double[N_CODES] is_inside  # 1 for the buckets of the side, else 0
    Tally[N_CODES] tallies

    # For each cut.
    double[N_CODES] gains
    double[N_CODES] shifts  # how far the medians move
    double[2][N_CODES] medians


cdef inline double weight_inside(const Sweep* sweep, const Ranked* row) noexcept nogil:
    return row.weight * sweep.is_inside[sweep.bucket_of[row.row]]


cdef inline void cross(
    Sweep* sweep, const Ranked* row, double origin, double sign, Tally* side
) noexcept nogil:
    """Move the cursor past a row, up (1) or down (-1)."""
    cdef int bucket = sweep.bucket_of[row.row]
    cdef double weight = sign * row.weight, moment = weight * (row.target - origin)
    sweep.tallies[bucket].below += weight
    sweep.tallies[bucket].moment += moment
    side.below += weight * sweep.is_inside[bucket]
    side.moment += moment * sweep.is_inside[bucket]


cdef inline const Ranked* follow_median(
    Sweep* sweep, const Ranked* cursor, double origin, double half, Tally* side
) noexcept nogil:
    """Move the cursor until neither direction holds more than half the side's weight."""
    while side.below > half:
        cursor -= 1
        cross(sweep, cursor, origin, -1.0, side)
    while side.below + weight_inside(sweep, cursor) < half:
        cross(sweep, cursor, origin, 1.0, side)
        cursor += 1
    return cursor


cdef inline Tally rewind(Sweep* sweep) noexcept nogil:
    """Set the tallies for a cursor at the node's median. Return the side's."""
    cdef Tally side = Tally(0.0, 0.0)
    cdef int k, bucket
    for k in range(sweep.n_buckets):
        bucket = sweep.order[k]
        sweep.tallies[bucket] = Tally(sweep.first_below[bucket], 0.0)
        side.below += sweep.first_below[bucket] * sweep.is_inside[bucket]
    return side


cdef inline double leaf_median(
    const Sweep* sweep, const Ranked* cursor, double below, double half
) noexcept nogil:
    """Where the weight divides evenly, a leaf predicts the middle of two targets."""
    cdef const Ranked* low = cursor - (below == half)
    cdef const Ranked* high = cursor + (below + weight_inside(sweep, cursor) == half)
    while not weight_inside(sweep, low):
        low -= 1
    while not weight_inside(sweep, high):
        high += 1
    return 0.5 * low.target + 0.5 * high.target


cdef inline void sweep_side(
    Sweep* sweep, const Scan* scan, Ranking ranking, bint is_right
) noexcept nogil:
    cdef const Ranked* middle = ranking.rows + ranking.middle
    cdef const Ranked* cursor = middle
    cdef double half, shift, gain, farthest = 0.0, origin = middle.target
    cdef int k, place, bucket, cut
    for k in range(sweep.n_buckets):
        sweep.is_inside[sweep.order[k]] = 0.0
    cdef Tally side = rewind(sweep)
    for k in range(sweep.n_buckets - 1):
        place = sweep.n_buckets - 1 - k if is_right else k
        bucket, cut = sweep.order[place], place - is_right - sweep.n_fixed
        sweep.is_inside[bucket] = 1.0
        side.below += sweep.tallies[bucket].below
        side.moment += sweep.tallies[bucket].moment
        if cut < 0 or scan.costs[cut] == INFINITY:
            continue
        half = scan.left_weights[cut]
        half = 0.5 * (scan.weight - half if is_right else half)
        cursor = follow_median(sweep, cursor, origin, half, &side)
        shift = cursor.target - origin
        if 0 < fabs(shift) < 1e-5 * farthest:
            # Back from an outlier, the moments hold its rounding errors.
            side, farthest = rewind(sweep), 0.0
            cursor = follow_median(sweep, middle, origin, half, &side)
            shift = cursor.target - origin
        farthest = max(farthest, fabs(shift))
        gain = 2.0 * (side.moment + shift * (half - side.below))
        # Rounding must not choose among cuts that gain nothing.
        sweep.gains[cut] += gain * ((gain > 1e-11 * fabs(shift) * half) & (shift != 0))
        sweep.shifts[cut] += fabs(shift)
        if sweep.wants_medians:
            sweep.medians[is_right][cut] = leaf_median(sweep, cursor, side.below, half)


cdef inline void add_gains(Sweep* sweep, const Scan* scan, Ranking ranking) noexcept nogil:
    """Add one target's gain to each cut that the scan allows."""
    cdef Py_ssize_t i
    for i in range(sweep.n_buckets):
        sweep.first_below[sweep.order[i]] = 0.0
    for i in range(ranking.middle):
        sweep.first_below[sweep.bucket_of[ranking.rows[i].row]] += ranking.rows[i].weight
    sweep_side(sweep, scan, ranking, False)
    sweep_side(sweep, scan, ranking, True)
