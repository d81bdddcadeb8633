# Trying one random cut in each of some columns, as extremely randomised trees do.
#
# A column then has only two buckets, so the columns take the place of the cuts in the
# scan. A row's codes in all of them are gathered into one word, and handled at once. A
# row goes left if its code is below the column's limit.
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from .binning cimport MISSING, N_CODES, BinView, code_of
from .buckets cimport FILL_AHEAD, GROUP, PLANE, Entry
from .generator cimport next_bits, next_uniform
from .portable cimport EightSums, add_where_below, prefetch, rarely
from .scan cimport cheapest_cut
from .search cimport Search, Span
from .splits cimport Split
from .table cimport raw_value


cdef enum:
    NARROW_BINS = 3  # a node that spans no more bins draws from the raw values


cdef inline bint try_random_cuts(
    Search* search, Span node, const int32_t* columns, int width, Split* best
) noexcept nogil:
    """Improve on the best split if these columns can. Tell whether any varies."""
    cdef Split[GROUP] splits
    cdef uint8_t[GROUP] least, greatest, varying
    cdef int64_t[GROUP] limits, first, second
    cdef int j, position, other, n_varying = 0
    # Each call gets a constant width, and so an unrolled loop.
    if width <= 2:
        gather_codes(search, node, columns, width, 2)
    elif width <= 4:
        gather_codes(search, node, columns, width, 4)
    elif width <= 6:
        gather_codes(search, node, columns, width, 6)
    else:
        gather_codes(search, node, columns, width, 8)
    find_ranges(search.scratch, node.n, least, greatest)
    for j in range(GROUP):
        limits[j] = 0
    for j in range(width):
        splits[j].column = columns[j]
        limits[j] = draw_cut(search, node, j, least[j], greatest[j], &splits[j])
        varying[n_varying] = j
        n_varying += limits[j] != 0
    if n_varying == 0:
        return False

    for position in range(0, search.scan.n_lanes, 2):
        other = min(position + 1, search.scan.n_lanes - 1)
        sum_left_sides(
            search, node, limits, search.scan.lanes[position], search.scan.lanes[other],
            first, second,
        )
        for j in range(n_varying):
            search.scan.running[position * PLANE + j] = first[varying[j]]
            search.scan.running[other * PLANE + j] = second[varying[j]]
    j = cheapest_cut(&search.scan, n_varying, best.cost)
    if j >= 0:
        best[0] = splits[varying[j]]
        best.cost = search.scan.costs[j]
    return True


cdef inline void gather_codes(
    Search* search, Span node, const int32_t* columns, int n_columns, int width
) noexcept nogil:
    cdef Py_ssize_t[GROUP] offsets
    cdef Py_ssize_t i, j, stride = search.rows.n_columns
    cdef const uint8_t* table = search.rows.codes
    cdef const uint8_t* codes
    cdef uint64_t* words = <uint64_t*>search.scratch
    cdef uint64_t word = 0
    for j in range(width):
        offsets[j] = columns[min(j, n_columns - 1)]
    for i in range(node.n):
        prefetch(table + node.entries[i + FILL_AHEAD].row * stride + offsets[0])
        codes = table + node.entries[i].row * stride
        word = 0
        for j in range(width):
            word |= <uint64_t>codes[offsets[j]] << (8 * j)
        words[i] = word
    for i in range(node.n, node.n + 8):
        words[i] = word


cdef inline void find_ranges(
    const uint8_t* gathered, Py_ssize_t n, uint8_t* least, uint8_t* greatest
) noexcept nogil:
    cdef uint8_t[8 * GROUP] low, high
    cdef const uint8_t* codes
    cdef Py_ssize_t i, j
    for j in range(8 * GROUP):
        low[j], high[j] = MISSING, 0
    for i in range(0, n, 8):
        codes = gathered + i * GROUP
        for j in range(8 * GROUP):
            low[j], high[j] = min(codes[j], low[j]), max(codes[j], high[j])
    for j in range(4 * GROUP):
        low[j], high[j] = min(low[j + 32], low[j]), max(high[j + 32], high[j])
    for j in range(2 * GROUP):
        low[j], high[j] = min(low[j + 16], low[j]), max(high[j + 16], high[j])
    for j in range(GROUP):
        least[j], greatest[j] = min(low[j + 8], low[j]), max(high[j + 8], high[j])


cdef inline double draw_between(Search* search, double low, double high) noexcept nogil:
    cdef double share = next_uniform(&search.random_state)
    cdef double drawn = (1.0 - share) * low + share * high
    return drawn if low <= drawn < high else low


cdef inline int draw_cut(
    Search* search, Span node, int j, int least, int greatest, Split* split
) noexcept nogil:
    """Draw a threshold uniformly in the node's range. Return the limit, or 0."""
    cdef const BinView* bins = &search.rows.bins
    cdef Py_ssize_t i, first = split.column * <Py_ssize_t>N_CODES
    cdef const double* lowest = bins.lowest + first
    cdef const double* highest = bins.highest + first
    cdef uint8_t* codes = search.scratch + j
    cdef bint is_narrow = False
    cdef int code, limit = 0
    split.is_rough = split.missing_left = False
    split.saw_missing = greatest == MISSING
    if rarely(split.saw_missing):
        if least == MISSING:
            return 0
        greatest = least
        for i in range(node.n):
            greatest = max(greatest, codes[i * GROUP] % MISSING)

    if greatest - least < NARROW_BINS and not search.rows.is_exact[split.column]:
        for code in range(least, greatest + 1):
            is_narrow |= lowest[code] < highest[code]
    if is_narrow:
        limit = draw_raw_cut(search, node, codes, split)
    elif least < greatest:
        split.threshold = draw_between(search, lowest[least], highest[greatest])
        code = code_of(bins, split.column, split.threshold)
        limit = code + (0.5 * lowest[code] + 0.5 * highest[code] <= split.threshold)
        limit = min(max(limit, least + 1), greatest)
        if (lowest[code] <= split.threshold) & (split.threshold < highest[code]):
            split.threshold = bins.edges[first + limit - 1]
            if -INFINITY < highest[limit - 1] and lowest[limit] < INFINITY:
                split.threshold = draw_between(search, highest[limit - 1], lowest[limit])

    if rarely(split.saw_missing):
        if limit == 0:
            split.threshold = INFINITY
            return MISSING
        split.missing_left = next_bits(&search.random_state) & 1
        for i in range(node.n * split.missing_left):
            codes[i * GROUP] %= MISSING
    return limit


cdef inline int draw_raw_cut(
    Search* search, Span node, uint8_t* codes, Split* split
) noexcept nogil:
    """Draw between raw values, and recode the rows as 0 for left and 1 for right."""
    cdef double* values = search.zoom.values
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(node.n):
        values[i] = raw_value(&search.rows, node.entries[i].row, split.column)
        low, high = min(low, values[i]), max(high, values[i])
    if low >= high:
        return 0
    split.threshold = draw_between(search, low, high)
    for i in range(node.n):
        codes[i * GROUP] = MISSING if isnan(values[i]) else values[i] > split.threshold
    return 1


cdef inline int64_t amount_in(
    const Search* search, const Entry* entry, int lane, bint is_own
) noexcept nogil:
    if is_own:
        return entry.weight & -<int64_t>(entry.lane == lane)
    return search.lanes.extras[
        (lane - search.lanes.n_own) * search.rows.n_rows + entry.row
    ]


cdef inline void sum_left_sides(
    const Search* search, Span node, const int64_t* limits, int lane, int other_lane,
    int64_t* sums, int64_t* other_sums,
) noexcept nogil:
    cdef const uint64_t* words = <const uint64_t*>search.scratch
    cdef bint is_own = lane < search.lanes.n_own
    cdef bint other_is_own = other_lane < search.lanes.n_own
    cdef EightSums first, second
    cdef Py_ssize_t i
    memset(&first, 0, sizeof(first))
    memset(&second, 0, sizeof(second))
    for i in range(node.n):
        add_where_below(
            &first, words[i], limits, amount_in(search, &node.entries[i], lane, is_own)
        )
        add_where_below(
            &second, words[i], limits,
            amount_in(search, &node.entries[i], other_lane, other_is_own),
        )
    memcpy(sums, &first, sizeof(first))
    memcpy(other_sums, &second, sizeof(second))
