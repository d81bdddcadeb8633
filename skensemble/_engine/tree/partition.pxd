# Dividing a node's rows by its split.
#
# Splits of imbalanced data are lopsided, so only the smaller side is listed and moved.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .best_split cimport threshold_of
from ..binning.bin_codes cimport N_CODES
from .histogram cimport Buckets, Column, Entry, add_entry, code_in
from ..common.matrix cimport midpoint
from .split_scan cimport Scan, cheapest_cut, run_sums
from .search_state cimport Search, Span, direction_of, enter_node
from .sparse_columns cimport column_of
from .splits cimport (
    LEFT, RIGHT, UNDECIDED, Split, assign_sides, goes_right, locate_threshold,
)
from ..binning.dataset cimport raw_value
from .refine_split cimport zoom_in


cdef inline void sum_entries(
    const Search* search, const Entry* entries, Py_ssize_t n, int64_t* sums
) noexcept nogil:
    """Add the entries to the sums."""
    cdef Py_ssize_t i
    cdef int64_t both = 0, second = 0, pull, squares = 0
    if search.lanes.count_bits:
        for i in range(n):
            both += (<const int64_t*>entries)[2 * i]
            pull = (<const int64_t*>entries)[2 * i + 1] >> 32
            second += pull
            squares += <uint64_t>(pull * pull) >> search.lanes.count_bits
        sums[0], sums[1] = sums[0] + both, sums[1] + second
        sums[2], sums[3] = sums[2] + squares, sums[3] + n
        return
    if search.lanes.n_own > 2:
        for i in range(n):
            add_entry(&entries[i], &search.rows, &search.lanes, sums, 1)
        return
    for i in range(n):
        both += entries[i].weight
        second += entries[i].weight & -<int64_t>entries[i].lane
    sums[0] += both - second
    sums[search.lanes.n_own - 1] += second
    cdef const int64_t* amounts = search.lanes.extras
    cdef int lane
    for lane in range(search.lanes.n_own, search.lanes.n_own + search.lanes.n_extra):
        both = 0
        for i in range(n):
            both += amounts[entries[i].row]
        sums[lane] += both
        amounts += search.rows.n_rows


cdef inline void move_to_end(
    Entry* entries, Py_ssize_t n, const int32_t* listed, Py_ssize_t n_listed
) noexcept nogil:
    """The listed entries keep their order."""
    cdef Py_ssize_t k
    for k in range(n_listed - 1, -1, -1):
        n -= 1
        entries[listed[k]], entries[n] = entries[n], entries[listed[k]]


cdef struct Range:
    # Codes, going round from 255 to 0. Any side is one range, missing values included.
    uint8_t first
    int size


cdef inline bint is_in(Range codes, int code) noexcept nogil:
    return <uint8_t>(code - codes.first) < codes.size


cdef inline Range all_but(Range codes) noexcept nogil:
    return Range(codes.first + codes.size, N_CODES - codes.size)


cdef inline Py_ssize_t set_apart(
    int32_t* listed, Entry* entries, Py_ssize_t n, Column codes, Range moved
) noexcept nogil:
    """Move the entries with those codes to the end. Count them."""
    cdef Py_ssize_t i, n_listed = 0
    for i in range(n):
        listed[n_listed] = i
        n_listed += is_in(moved, code_in(codes, &entries[i]))
    move_to_end(entries, n, listed, n_listed)
    return n_listed


cdef inline int larger_side(Span node, Column codes, Range right) noexcept nogil:
    """A guess from a few rows. It affects only the speed."""
    cdef Py_ssize_t k, n_right = 0
    if node.n < 128:
        for k in range(1, 4):
            n_right += is_in(right, code_in(codes, &node.entries[k * node.n >> 2]))
        return RIGHT if n_right >= 2 else LEFT
    for k in range(1, 16):
        n_right += is_in(right, code_in(codes, &node.entries[k * node.n >> 4]))
    return RIGHT if n_right >= 8 else LEFT


cdef inline Column recode_levels(
    Search* search, Span node, Column codes, Split* split
) noexcept nogil:
    """Give the rows codes in the order of their sides, as if the column were a number."""
    cdef uint8_t[N_CODES] sides
    cdef Py_ssize_t i
    cdef int side
    assign_sides(split[0], search.level_sets, &search.rows, sides)
    for i in range(node.n):
        side = sides[code_in(codes, &node.entries[i])]
        search.spread_codes[node.entries[i].row] = 1 if side == UNDECIDED else 2 * side
    split.first_undecided, split.first_right = 1, 2
    return Column(search.spread_codes, 1)


cdef inline void refine(
    Search* search, Span node, const Entry* border, Py_ssize_t n_border,
    Column codes, const int64_t* left_sums, Split* split,
) noexcept nogil:
    """Move a rough threshold to the best place among the rows that border it."""
    cdef Scan* scan = &search.scan
    cdef Buckets buckets
    cdef int position, cut
    buckets.planes = search.planes
    buckets.n = 2
    buckets.order[0], buckets.order[1] = split.first_undecided, split.first_right - 1
    zoom_in(
        &search.zoom, border, n_border, &search.rows, &search.lanes, split.column,
        codes, &buckets,
    )
    enter_node(search, node.sums)
    scan.directions[0] = direction_of(search, split.column)
    for position in range(scan.n_lanes):
        scan.base[position] = left_sums[scan.lanes[position]]
    run_sums(scan, &buckets, True)
    cut = cheapest_cut(scan, buckets.n - 1, INFINITY)
    if cut >= 0:
        split.cost = scan.costs[cut]
        split.threshold = threshold_of(&buckets, cut)
    split.is_rough = False


cdef inline void divide_rows(
    Search* search, Span node, Split* split, Span* children
) noexcept nogil:
    # The entries end up as: the larger side, then the border, then the smaller side.
    cdef Column codes = column_of(search, node, split.column)
    cdef Range[2] sides
    if split.levels >= 0:
        codes = recode_levels(search, node, codes, split)
    elif split.first_right == 0:
        locate_threshold(split, &search.rows)
    sides[0] = Range(-split.missing_left, split.first_undecided + split.missing_left)
    sides[1] = Range(split.first_right, N_CODES - split.first_right - split.missing_left)

    cdef bint has_border = split.first_undecided < split.first_right
    cdef int large = larger_side(node, codes, sides[1]), small = 1 - large
    cdef int lane, n_lanes = search.lanes.n_own + search.lanes.n_extra
    cdef int64_t* small_sums = children[small].sums
    cdef Entry* end = node.entries + node.n
    cdef int32_t* listed = <int32_t*>search.scratch
    cdef Py_ssize_t n_moved = set_apart(
        listed, node.entries, node.n, codes, all_but(sides[large])
    )
    cdef Py_ssize_t n_small = n_moved
    if has_border:
        n_small = set_apart(listed, end - n_moved, n_moved, codes, sides[small])
    for lane in range(n_lanes):
        small_sums[lane] = 0
    sum_entries(search, end - n_small, n_small, small_sums)
    if has_border:
        n_small += settle_border(
            search, node, end - n_moved, n_moved - n_small, codes, split, small, children
        )
    children[large].entries, children[large].n = node.entries, node.n - n_small
    children[small].entries, children[small].n = end - n_small, n_small
    for lane in range(n_lanes):
        children[large].sums[lane] = node.sums[lane] - small_sums[lane]


cdef inline Py_ssize_t settle_border(
    Search* search, Span node, Entry* border, Py_ssize_t n, Column codes, Split* split,
    int small, Span* children,
) noexcept nogil:
    """Divide the rows whose raw values decide. Count those that join the small side."""
    cdef double* values = search.zoom.values
    cdef int32_t* listed = <int32_t*>search.scratch
    cdef int64_t* left_sums = children[<int>LEFT].sums
    cdef Py_ssize_t i, n_listed = 0
    cdef int lane, n_lanes = search.lanes.n_own + search.lanes.n_extra
    if split.is_rough and n > 2:
        if small == RIGHT:
            for lane in range(n_lanes):
                left_sums[lane] = children[small].sums[lane]
            sum_entries(search, border, n, left_sums)
            for lane in range(n_lanes):
                left_sums[lane] = node.sums[lane] - left_sums[lane]
        refine(search, node, border, n, codes, left_sums, split)
    else:
        for i in range(n):
            values[i] = raw_value(&search.rows, border[i].row, split.column)
    if split.is_rough:
        split.threshold = midpoint(min(values[0], values[1]), max(values[0], values[1]))
        split.is_rough = False
    for i in range(n):
        listed[n_listed] = i
        n_listed += goes_right(split, search.level_sets, values[i]) == small
    move_to_end(border, n, listed, n_listed)
    sum_entries(search, border + n - n_listed, n_listed, children[small].sums)
    return n_listed
