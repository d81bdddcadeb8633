# The general split scan: cumulative sums over a column's bins, then the cost of each
# candidate split. Candidate k sends bins 0 to k left. `histogram.pxd` defines the terms.
#
# Gradient boosting has a faster scan for unconstrained numeric columns, in
# `gbdt/cumulative_histogram.pxd`.
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t

from ..binning.bin_codes cimport MISSING
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, HELLINGER, NEWTON, POISSON, SQUARED_ERROR, Criterion,
    Penalty, class_cost, is_for_classes, leaf_score, newton_score, target_gain,
    two_class_cost,
)
from .histogram cimport HISTOGRAM_SIZE, OccupiedBins
from .splits cimport SplitInfo


cdef enum:
    SCAN_BLOCK = 8  # candidates evaluated together; the arrays are padded to match


cdef struct SplitScan:
    Criterion criterion
    bint has_unknown_criterion  # The scan cannot raise, so the grower does.
    Penalty penalty
    double min_rows, min_weight  # of a leaf
    # Monotonic constraints. Candidate k has the direction at `k & direction_mask`, so a
    # mask of 0 gives all the same one. `lower` and `upper` bound a child's mean target,
    # or its share of the second class.
    bint is_constrained
    int8_t[SCAN_BLOCK] directions
    int direction_mask
    double lower, upper

    # The statistics in use at this node: the non-zero weights, then the extra ones. The
    # arrays below are indexed by position in this list.
    int32_t* stats
    int n_stats, n_weights
    int count_index  # the position of the row count, or -1
    double* totals
    double weight

    double* cumulative  # [position][HISTOGRAM_SIZE]
    double* missing
    double* base  # the sums of the rows to the left of the first bin
    double[HISTOGRAM_SIZE] left_weights
    double[HISTOGRAM_SIZE] costs


cdef inline void accumulate_bins(
    SplitScan* scan, OccupiedBins* bins, bint clear
) noexcept nogil:
    """Compute cumulative sums, two statistics at a time. `clear` zeroes the histograms."""
    cdef Py_ssize_t k, code, stride = bins.histograms.stat_stride
    cdef int position, other, n = bins.n
    cdef int64_t first_sum, second_sum
    cdef int64_t* first
    cdef int64_t* second
    cdef double* cumulative
    for position in range(0, scan.n_stats, 2):
        other = min(position + 1, scan.n_stats - 1)
        first = bins.histograms.sums + scan.stats[position] * stride
        second = bins.histograms.sums + scan.stats[other] * stride
        cumulative = scan.cumulative + position * HISTOGRAM_SIZE
        first_sum = second_sum = 0
        for k in range(n):
            code = bins.order[k]
            first_sum += first[code]
            second_sum += second[code]
            cumulative[k] = first_sum
            cumulative[HISTOGRAM_SIZE + k] = second_sum
            if clear:
                first[code] = second[code] = 0
        if bins.has_missing:
            scan.missing[position] = first[MISSING]
            scan.missing[other] = second[MISSING]
            if clear:
                first[MISSING] = second[MISSING] = 0


cdef inline void compute_two_class_costs(
    SplitScan* scan, Criterion criterion, Py_ssize_t n
) noexcept nogil:
    cdef double first_base = scan.base[0], first_total = scan.totals[0]
    cdef double second_base = scan.base[1], second_total = scan.totals[1]
    cdef const double* cumulative = scan.cumulative
    cdef double[SCAN_BLOCK] first, second
    cdef Py_ssize_t block, j
    for block from 0 <= block < n by SCAN_BLOCK:
        for j in range(SCAN_BLOCK):
            first[j] = first_base + cumulative[block + j]
            second[j] = second_base + cumulative[HISTOGRAM_SIZE + block + j]
        for j in range(SCAN_BLOCK):
            scan.costs[block + j] = two_class_cost(
                criterion, first[j], second[j], first_total - first[j],
                second_total - second[j],
            )


cdef inline void sum_left_weights(
    SplitScan* scan, Py_ssize_t n
) noexcept nogil:
    cdef double[SCAN_BLOCK] weights
    cdef Py_ssize_t block, j, position
    for block from 0 <= block < n by SCAN_BLOCK:
        for j in range(SCAN_BLOCK):
            weights[j] = 0.0
        for position in range(scan.n_weights):
            for j in range(SCAN_BLOCK):
                weights[j] += (
                    scan.base[position]
                    + scan.cumulative[position * HISTOGRAM_SIZE + block + j]
                )
        for j in range(SCAN_BLOCK):
            scan.left_weights[block + j] = weights[j]


cdef inline double stat_cost(
    Criterion criterion, double left, double total, double left_weight, double weight
) noexcept nogil:
    if is_for_classes(criterion):
        return class_cost(criterion, left, left_weight) + class_cost(
            criterion, total - left, weight - left_weight
        )
    return -target_gain(criterion, left_weight, left, weight, total)


cdef inline void compute_costs(
    SplitScan* scan, Criterion criterion, Py_ssize_t n
) noexcept nogil:
    """Compute each candidate's cost as a sum over the classes or the targets."""
    cdef double[SCAN_BLOCK] costs
    cdef Py_ssize_t block, j, position
    cdef int first = 0 if is_for_classes(criterion) else 1
    if is_for_classes(criterion) and scan.n_weights == 2:
        compute_two_class_costs(scan, criterion, n)
        return
    sum_left_weights(scan, n)
    for block from 0 <= block < n by SCAN_BLOCK:
        for j in range(SCAN_BLOCK):
            costs[j] = 0.0
        for position in range(first, scan.n_stats - (scan.count_index >= 0)):
            for j in range(SCAN_BLOCK):
                costs[j] += stat_cost(
                    criterion,
                    scan.base[position] + scan.cumulative[
                        position * HISTOGRAM_SIZE + block + j
                    ],
                    scan.totals[position], scan.left_weights[block + j], scan.weight,
                )
        for j in range(SCAN_BLOCK):
            scan.costs[block + j] = costs[j]


cdef inline void compute_newton_costs(SplitScan* scan, Py_ssize_t n) noexcept nogil:
    cdef double neg_gradient, hessian
    cdef double node_score = leaf_score(scan.penalty, scan.totals[1], scan.weight)
    cdef Py_ssize_t k
    for k in range(n):
        hessian = scan.base[0] + scan.cumulative[k]
        neg_gradient = scan.base[1] + scan.cumulative[HISTOGRAM_SIZE + k]
        scan.costs[k] = node_score - newton_score(
            scan.penalty, neg_gradient, hessian, scan.totals[1] - neg_gradient,
            scan.weight - hessian,
        )


cdef inline void forbid_small_sides(
    SplitScan* scan, const double* cumulative, double base, double total, double minimum,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        if min(base + cumulative[k], total - base - cumulative[k]) < minimum:
            scan.costs[k] = INFINITY


cdef inline void forbid_wrong_directions(SplitScan* scan, Py_ssize_t n) noexcept nogil:
    cdef double left, right
    cdef Py_ssize_t k
    cdef int direction
    sum_left_weights(scan, n)
    for k in range(n):
        direction = scan.directions[k & scan.direction_mask]
        left = scan.base[1] + scan.cumulative[HISTOGRAM_SIZE + k]
        right = (scan.totals[1] - left) / (scan.weight - scan.left_weights[k])
        left /= scan.left_weights[k]
        if direction and (
            direction * (right - left) < 0
            or min(left, right) < scan.lower
            or max(left, right) > scan.upper
        ):
            scan.costs[k] = INFINITY


cdef inline int best_candidate(
    SplitScan* scan, Py_ssize_t n, double to_beat
) noexcept nogil:
    """The first allowed candidate of lowest cost, or -1 if none is below `to_beat`."""
    cdef double even = to_beat, odd = to_beat
    cdef Py_ssize_t k
    # Passing the criterion as a constant gives each one a vectorised loop of its own.
    if scan.criterion == GINI:
        compute_costs(scan, GINI, n)
    elif scan.criterion == ENTROPY:
        compute_costs(scan, ENTROPY, n)
    elif scan.criterion == HELLINGER:
        compute_costs(scan, HELLINGER, n)
    elif scan.criterion == POISSON:
        compute_costs(scan, POISSON, n)
    elif scan.criterion == NEWTON:
        compute_newton_costs(scan, n)
    elif scan.criterion in (SQUARED_ERROR, ABSOLUTE_ERROR):  # the latter on ranks
        compute_costs(scan, SQUARED_ERROR, n)
    else:
        scan.has_unknown_criterion = True
        return -1

    if scan.count_index >= 0:
        forbid_small_sides(
            scan, scan.cumulative + scan.count_index * HISTOGRAM_SIZE,
            scan.base[scan.count_index], scan.totals[scan.count_index], scan.min_rows, n,
        )
    if scan.min_weight > 0:
        sum_left_weights(scan, n)
        forbid_small_sides(
            scan, scan.left_weights, 0.0, scan.weight, scan.min_weight, n
        )
    if scan.is_constrained:
        forbid_wrong_directions(scan, n)

    scan.costs[n] = INFINITY
    for k in range(0, n, 2):
        even = min(scan.costs[k], even)
        odd = min(scan.costs[k + 1], odd)
    even = min(odd, even)
    if even >= to_beat:
        return -1
    k = 0
    while scan.costs[k] != even:
        k += 1
    return k


cdef inline int try_candidates(
    SplitScan* scan, const OccupiedBins* bins, Py_ssize_t column, SplitInfo* best
) noexcept nogil:
    """Return the candidate that beats `best`, or -1.

    `best` is updated, except for its threshold or level sets.
    """
    cdef int k, position, side, candidate = -1
    # Try missing values on the right, where they may be alone, and then on the left.
    for side in range(1 + bins.has_missing):
        if side:
            for position in range(scan.n_stats):
                scan.base[position] = scan.missing[position]
        k = best_candidate(scan, bins.n - 1 + bins.has_missing - side, best.cost)
        if side:
            for position in range(scan.n_stats):
                scan.base[position] = 0.0
        if k >= 0:
            candidate, best.cost, best.missing_left = k, scan.costs[k], side
    if candidate >= 0:
        best.column, best.saw_missing = column, bins.has_missing
        best.discount, best.levels = 0.0, -1
    return candidate
