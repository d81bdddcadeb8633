# Splitting a category: its levels are put in order of their mean target, and then cut by
# the usual scan. With two classes or one target, that finds the best of all subsets.
#
# Among many levels some order always looks good. So there the gain counts only as far as
# different rows of a level agree with each other. An identifier gains nothing.
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING
from .histogram cimport Buckets, Column, Entry, add_entry, code_in
from .criteria cimport NEWTON, class_cost, is_for_classes
from ..common.splitmix cimport next_below, next_bits
from .split_scan cimport Scan, run_sums, try_cuts
from .search_state cimport Keyed, Level, Search, Span
from .sparse_columns cimport column_of
from .splits cimport Split
from ..binning.dataset cimport raw_value


cdef enum:
    FEW_LEVELS = 32
    MOST_ORDERS = 8  # of many classes or targets, how many get to order the levels


cdef inline int count_orders(const Scan* scan) noexcept nogil:
    if scan.criterion == NEWTON:
        return 1
    if not is_for_classes(scan.criterion):
        return scan.n_lanes - 1 - (scan.count >= 0)
    return scan.n_own if scan.n_own > 2 else 1


cdef inline int ordering_lane(const Scan* scan, int order) noexcept nogil:
    cdef int first = 0 if is_for_classes(scan.criterion) else 1
    return scan.lanes[first + order % count_orders(scan)]


cdef inline void write_sets(
    Search* search, int n_left, int n_levels, Split* split
) noexcept nogil:
    """Make the first keyed levels the left side, and the rest the right."""
    cdef int32_t* left = search.level_sets + search.n_level_items
    cdef int32_t* right = left + 1 + n_left
    cdef int k
    left[0], right[0] = n_left, n_levels - n_left
    for k in range(n_levels):
        left[1 + k + (k >= n_left)] = search.keyed[k].second
    sort(left + 1, right)
    sort(right + 1, right + 1 + right[0])
    split.levels, split.is_rough = search.n_level_items, False


cdef inline bint try_few_levels(
    Search* search, Py_ssize_t column, Buckets* buckets, bint clear, Split* best
) noexcept nogil:
    cdef Scan* scan = &search.scan
    cdef const double* levels = search.rows.bins.lowest + search.rows.bins.starts[column]
    cdef const int64_t* sums
    cdef Py_ssize_t stride = buckets.planes.lane_stride
    cdef int k, cut, order, position, n_orders = count_orders(scan), first = 0
    cdef int64_t weight
    if buckets.n + buckets.has_missing < 2:
        run_sums(scan, buckets, clear)
        return False
    if n_orders > MOST_ORDERS:
        first, n_orders = next_below(&search.random_state, n_orders), MOST_ORDERS
    for order in range(n_orders):
        for k in range(buckets.n):
            sums, weight = buckets.planes.sums + buckets.order[k], 0
            for position in range(scan.n_own):
                weight += sums[scan.lanes[position] * stride]
            search.keyed[k] = Keyed(
                sums[ordering_lane(scan, first + order) * stride]
                / (weight + scan.penalty.l2),
                buckets.order[k],
            )
        sort(search.keyed, search.keyed + buckets.n)
        for k in range(buckets.n):
            buckets.order[k] = search.keyed[k].second
        run_sums(scan, buckets, clear and order == n_orders - 1)
        cut = try_cuts(scan, buckets, column, best)
        if cut >= 0:
            for k in range(buckets.n):
                search.keyed[k].second = <int32_t>levels[buckets.order[k]]
            write_sets(search, cut + 1, buckets.n, best)
    return True


cdef inline int list_levels(Search* search, Span node, Py_ssize_t column) noexcept nogil:
    """Put each entry's level in `zoom.values`, and the distinct ones in `keyed`."""
    cdef Column codes = column_of(search, node, column)
    cdef const double* levels = search.rows.bins.lowest + search.rows.bins.starts[column]
    cdef double* values = search.zoom.values
    cdef Py_ssize_t i
    cdef int code, n_levels = 0
    cdef Level* level
    for i in range(node.n):
        code = code_in(codes, &node.entries[i])
        if code == MISSING:
            values[i] = -1.0
        elif search.rows.is_exact[column]:
            values[i] = levels[code]
        else:
            values[i] = raw_value(&search.rows, node.entries[i].row, column)
    search.stamp_of_levels += 1
    for i in range(node.n):
        level = search.levels + <Py_ssize_t>values[i]
        if level.stamp != search.stamp_of_levels:
            memset(level, 0, sizeof(Level))
            level.stamp = search.stamp_of_levels
            search.keyed[n_levels].second = <int32_t>values[i]
            n_levels += values[i] >= 0
    return n_levels


cdef inline double response(
    const Search* search, const Entry* entry, int lane
) noexcept nogil:
    """What the entry adds to the lane."""
    if lane < search.lanes.n_own:
        return entry.weight * (entry.lane == lane)
    return search.lanes.extras[(lane - search.lanes.n_own) * search.rows.n_rows + entry.row]


cdef inline double measure_levels(
    Search* search, Span node, int n_levels, int lane
) noexcept nogil:
    """Sum each level's real rows. Return the share of their spread that is no chance."""
    cdef double residual, spread, weight = 0.0, mean = 0.0
    cdef double between = 0.0, chance = 0.0, variance = 0.0
    cdef const Entry* entry
    cdef Level* level
    cdef Py_ssize_t i
    # Synthetic rows copy levels, and would vouch for their own parents.
    for i in range(node.n):
        if node.entries[i].row < search.rows.n_real:
            weight += node.entries[i].weight
            mean += response(search, &node.entries[i], lane)
    mean /= max(weight, 1.0)
    for i in range(node.n):
        entry = &node.entries[i]
        level = search.levels + <Py_ssize_t>search.zoom.values[i]
        residual = response(search, entry, lane) - entry.weight * mean
        level.weight += entry.weight
        level.residual += residual
        if entry.row < search.rows.n_real:
            level.real_weight += entry.weight
            level.real_residual += residual
            level.squares += residual * residual
    for i in range(n_levels):
        level = search.levels + search.keyed[i].second
        if level.real_weight:
            spread = level.real_residual * level.real_residual / level.real_weight
            between += spread
            chance += level.squares / level.real_weight
            variance += (spread - level.squares / level.real_weight) ** 2
    return max(0.0, 1.0 - (chance + sqrt(variance)) / between) if between > 0 else 0.0


cdef inline void order_levels(
    Search* search, Py_ssize_t n_levels, double trust, Buckets* buckets
) noexcept nogil:
    """Sort the keyed levels, and give each a bucket. Random splits draw one cut."""
    cdef Level* level
    cdef Py_ssize_t k, drawn = 0
    # The less the levels can be trusted, the nearer the light ones move to the middle.
    cdef double prior = search.scan.weight / n_levels * (1.0 - trust) / max(trust, 0.01)
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        search.keyed[k].first = level.residual / (level.weight + prior)
    sort(search.keyed, search.keyed + n_levels)

    buckets.planes, buckets.n = search.planes, min(n_levels, MISSING)
    if search.is_random and n_levels > 1:
        buckets.n, drawn = 2, 1 + next_below(&search.random_state, n_levels - 1)
    for k in range(buckets.n):
        buckets.order[k] = k
    for k in range(n_levels):
        level = search.levels + search.keyed[k].second
        level.bucket = <Py_ssize_t>(k >= drawn) if drawn else k * buckets.n // n_levels
    (search.levels - 1).bucket = MISSING


cdef inline bint cut_levels(
    Search* search, Py_ssize_t column, Py_ssize_t n_levels, double trust, Buckets* buckets,
    Split* best,
) noexcept nogil:
    """Scan the filled buckets. Tell whether the column gains more than chance."""
    cdef Scan* scan = &search.scan
    cdef Split split
    cdef Py_ssize_t k, n_left = 0
    cdef double node_cost = 0.0
    run_sums(scan, buckets, True)
    split.cost = INFINITY
    cdef int cut = try_cuts(scan, buckets, column, &split)
    if cut < 0:
        return False

    for k in range(scan.n_own if is_for_classes(scan.criterion) else 0):
        node_cost += class_cost(scan.criterion, scan.totals[k], scan.weight)
    # Parting the missing values from the rest takes no ordering, so there is no doubt.
    if cut == buckets.n - 1:
        trust = 1.0
    split.doubt = (1.0 - trust) * (node_cost - split.cost)
    split.cost += split.doubt
    if split.cost < best.cost:
        best[0] = split
        for k in range(n_levels):
            n_left += search.levels[search.keyed[k].second].bucket <= cut
        write_sets(search, n_left, n_levels, best)
    return trust > 0


cdef inline bint try_many_levels(
    Search* search, Span node, Py_ssize_t column, Split* best
) noexcept nogil:
    cdef Scan* scan = &search.scan
    cdef Buckets buckets
    cdef Py_ssize_t i, n_levels = list_levels(search, node, column)
    buckets.has_missing = (search.levels - 1).stamp == search.stamp_of_levels
    if n_levels + buckets.has_missing < 2:
        return False
    cdef double trust = measure_levels(
        search, node, n_levels,
        ordering_lane(scan, next_below(&search.random_state, count_orders(scan))),
    )
    order_levels(search, n_levels, trust, &buckets)
    for i in range(node.n):
        add_entry(
            &node.entries[i], &search.rows, &search.lanes,
            buckets.planes.sums + search.levels[<Py_ssize_t>search.zoom.values[i]].bucket,
            buckets.planes.lane_stride,
        )
    return cut_levels(search, column, n_levels, trust, &buckets, best)


cdef inline bint try_crowded_columns(
    Search* search, Span node, const int32_t* columns, int width, Split* best
) noexcept nogil:
    """Try those of the columns that have many levels. The planes must be empty."""
    cdef bint any_gains = False
    cdef int j
    for j in range(width):
        if search.rows.n_levels[columns[j]] > FEW_LEVELS:
            search.scan.directions[0] = search.scan.directions[1] = 0
            any_gains |= try_many_levels(search, node, columns[j], best)
    return any_gains


cdef inline bint draws_left(uint64_t salt, double level) noexcept nogil:
    cdef uint64_t state = salt + <uint64_t>level
    return next_bits(&state) >> 63


cdef inline int draw_level_cut(
    Search* search, Span node, uint8_t* codes, int stride, Split* split, uint64_t* salt
) noexcept nogil:
    """Draw a side for each level, and recode the rows as 0 or 1. Return 1 if they vary."""
    cdef Py_ssize_t i, k, n_left = 0, n_levels = list_levels(search, node, split.column)
    split.levels = 0
    if n_levels < 2:
        return 0
    while n_left == 0 or n_left == n_levels:
        salt[0], n_left = next_bits(&search.random_state), 0
        for k in range(n_levels):
            n_left += draws_left(salt[0], search.keyed[k].second)
    for i in range(node.n):
        if search.zoom.values[i] >= 0:
            codes[i * stride] = not draws_left(salt[0], search.zoom.values[i])
    return 1


cdef inline void write_drawn_sets(
    Search* search, Span node, Split* split, uint64_t salt
) noexcept nogil:
    cdef int k, n_left = 0, n_levels = list_levels(search, node, split.column)
    for k in range(n_levels):
        if n_levels == 1 or draws_left(salt, search.keyed[k].second):
            search.keyed[k], search.keyed[n_left] = search.keyed[n_left], search.keyed[k]
            n_left += 1
    write_sets(search, n_left, n_levels, split)
