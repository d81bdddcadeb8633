# The one split scan: running sums over a column's buckets, then the cost of each cut.
# Cut k sends buckets 0 to k left.
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t

from ..binning.bin_codes cimport MISSING
from .histogram cimport PLANE, Buckets
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, HELLINGER, NEWTON, POISSON, SQUARED_ERROR, Criterion,
    Penalty, class_cost, is_for_classes, leaf_score, newton_score, target_gain,
    two_class_cost,
)
from .splits cimport Split


cdef enum:
    CUTS = 8  # costed at once; the arrays are padded to suit


cdef struct Scan:
    Criterion criterion
    bint has_unknown_criterion  # The scan cannot raise, so the grower does.
    Penalty penalty
    double min_rows, min_weight  # of a leaf
    # Monotonic constraints: of each cut, or of all if the mask is 0; and the bounds on
    # the mean of the second lane.
    bint is_constrained
    int8_t[CUTS] directions
    int direction_mask
    double lower, upper

    # The lanes in use at this node: own lanes that hold weight, then the extra ones.
    # The arrays below are indexed by position in this list.
    int32_t* lanes
    int n_lanes, n_own
    int count  # the position of the lane that counts rows, or -1
    double* totals
    double weight

    double* running  # [position][PLANE]
    double* missing
    double* base  # what lies left of the first bucket
    double[PLANE] left_weights
    double[PLANE] costs


cdef inline void run_sums(Scan* scan, Buckets* buckets, bint clear) noexcept nogil:
    """Take running sums, two lanes at a time, and leave the planes empty if asked."""
    cdef Py_ssize_t k, code, stride = buckets.planes.lane_stride
    cdef int position, other, n = buckets.n
    cdef int64_t first_sum, second_sum
    cdef int64_t* first
    cdef int64_t* second
    cdef double* running
    for position in range(0, scan.n_lanes, 2):
        other = min(position + 1, scan.n_lanes - 1)
        first = buckets.planes.sums + scan.lanes[position] * stride
        second = buckets.planes.sums + scan.lanes[other] * stride
        running = scan.running + position * PLANE
        first_sum = second_sum = 0
        for k in range(n):
            code = buckets.order[k]
            first_sum += first[code]
            second_sum += second[code]
            running[k] = first_sum
            running[PLANE + k] = second_sum
            if clear:
                first[code] = second[code] = 0
        if buckets.has_missing:
            scan.missing[position] = first[MISSING]
            scan.missing[other] = second[MISSING]
            if clear:
                first[MISSING] = second[MISSING] = 0


cdef inline void cost_two_classes(
    Scan* scan, Criterion criterion, Py_ssize_t n
) noexcept nogil:
    cdef double first_base = scan.base[0], first_total = scan.totals[0]
    cdef double second_base = scan.base[1], second_total = scan.totals[1]
    cdef const double* running = scan.running
    cdef double[CUTS] first, second
    cdef Py_ssize_t block, j
    for block from 0 <= block < n by CUTS:
        for j in range(CUTS):
            first[j] = first_base + running[block + j]
            second[j] = second_base + running[PLANE + block + j]
        for j in range(CUTS):
            scan.costs[block + j] = two_class_cost(criterion, first[j], second[j]) + (
                two_class_cost(
                    criterion, first_total - first[j], second_total - second[j]
                )
            )


cdef inline void weigh_left_sides(
    Scan* scan, Py_ssize_t n
) noexcept nogil:
    cdef double[CUTS] weights
    cdef Py_ssize_t block, j, position
    for block from 0 <= block < n by CUTS:
        for j in range(CUTS):
            weights[j] = 0.0
        for position in range(scan.n_own):
            for j in range(CUTS):
                weights[j] += (
                    scan.base[position] + scan.running[position * PLANE + block + j]
                )
        for j in range(CUTS):
            scan.left_weights[block + j] = weights[j]


cdef inline double lane_cost(
    Criterion criterion, double left, double total, double left_weight, double weight
) noexcept nogil:
    if is_for_classes(criterion):
        return class_cost(criterion, left, left_weight) + class_cost(
            criterion, total - left, weight - left_weight
        )
    return -target_gain(criterion, left_weight, left, weight, total)


cdef inline void cost_lanes(
    Scan* scan, Criterion criterion, Py_ssize_t n
) noexcept nogil:
    """Costs as a sum over the classes, or over the targets."""
    cdef double[CUTS] costs
    cdef Py_ssize_t block, j, position
    cdef int first = 0 if is_for_classes(criterion) else 1
    if is_for_classes(criterion) and scan.n_own == 2:
        cost_two_classes(scan, criterion, n)
        return
    weigh_left_sides(scan, n)
    for block from 0 <= block < n by CUTS:
        for j in range(CUTS):
            costs[j] = 0.0
        for position in range(first, scan.n_lanes - (scan.count >= 0)):
            for j in range(CUTS):
                costs[j] += lane_cost(
                    criterion,
                    scan.base[position] + scan.running[position * PLANE + block + j],
                    scan.totals[position], scan.left_weights[block + j], scan.weight,
                )
        for j in range(CUTS):
            scan.costs[block + j] = costs[j]


cdef inline void cost_newton(Scan* scan, Py_ssize_t n) noexcept nogil:
    cdef double pull, weight, own = leaf_score(scan.penalty, scan.totals[1], scan.weight)
    cdef Py_ssize_t k
    for k in range(n):
        weight = scan.base[0] + scan.running[k]
        pull = scan.base[1] + scan.running[PLANE + k]
        scan.costs[k] = own - newton_score(
            scan.penalty, pull, weight, scan.totals[1] - pull, scan.weight - weight
        )


cdef inline void forbid_small_sides(
    Scan* scan, const double* running, double base, double total, double least,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        if min(base + running[k], total - base - running[k]) < least:
            scan.costs[k] = INFINITY


cdef inline void forbid_wrong_directions(Scan* scan, Py_ssize_t n) noexcept nogil:
    cdef double left, right
    cdef Py_ssize_t k
    cdef int direction
    weigh_left_sides(scan, n)
    for k in range(n):
        direction = scan.directions[k & scan.direction_mask]
        left = scan.base[1] + scan.running[PLANE + k]
        right = (scan.totals[1] - left) / (scan.weight - scan.left_weights[k])
        left /= scan.left_weights[k]
        if direction and (
            direction * (right - left) < 0
            or min(left, right) < scan.lower
            or max(left, right) > scan.upper
        ):
            scan.costs[k] = INFINITY


cdef inline int cheapest_cut(
    Scan* scan, Py_ssize_t n, double to_beat
) noexcept nogil:
    """The first allowed cut of least cost, or -1 if none costs less than `to_beat`."""
    cdef double even = to_beat, odd = to_beat
    cdef Py_ssize_t k
    # Each call gets a constant criterion, and so a loop of its own.
    if scan.criterion == GINI:
        cost_lanes(scan, GINI, n)
    elif scan.criterion == ENTROPY:
        cost_lanes(scan, ENTROPY, n)
    elif scan.criterion == HELLINGER:
        cost_lanes(scan, HELLINGER, n)
    elif scan.criterion == POISSON:
        cost_lanes(scan, POISSON, n)
    elif scan.criterion == NEWTON:
        cost_newton(scan, n)
    elif scan.criterion in (SQUARED_ERROR, ABSOLUTE_ERROR):  # the latter on ranks
        cost_lanes(scan, SQUARED_ERROR, n)
    else:
        scan.has_unknown_criterion = True
        return -1

    if scan.count >= 0:
        forbid_small_sides(
            scan, scan.running + scan.count * PLANE, scan.base[scan.count],
            scan.totals[scan.count], scan.min_rows, n,
        )
    if scan.min_weight > 0:
        weigh_left_sides(scan, n)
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


cdef inline int try_cuts(
    Scan* scan, const Buckets* buckets, Py_ssize_t column, Split* best
) noexcept nogil:
    """Begin a new best split if a cut of these running sums beats it. Return it, or -1."""
    cdef int k, position, side, cut = -1
    # Missing values go right, where they may be alone, and then left.
    for side in range(1 + buckets.has_missing):
        for position in range(scan.n_lanes * side):
            scan.base[position] = scan.missing[position]
        k = cheapest_cut(scan, buckets.n - 1 + buckets.has_missing - side, best.cost)
        for position in range(scan.n_lanes * side):
            scan.base[position] = 0.0
        if k >= 0:
            cut, best.cost, best.missing_left = k, scan.costs[k], side
    if cut >= 0:
        best.column, best.saw_missing = column, buckets.has_missing
        best.doubt, best.levels = 0.0, -1
    return cut
