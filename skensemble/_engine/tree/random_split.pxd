# Trying one random cut in each of some columns, as extremely randomised trees do.
#
# A column then has only two buckets, so the columns take the place of the cuts in the
# scan. A row's codes in all of them are gathered into one word, and handled at once. A
# row goes left if its code is below the column's limit.
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.bin_codes cimport MISSING, BinView, code_of
from .histogram cimport (
    GROUP, MASK_WORDS, PLANE, Buckets, Column, Entry, Planes, code_in, list_marked,
)
from .categorical_split cimport FEW_LEVELS, draw_level_cut, write_drawn_sets
from ..common.splitmix cimport next_bits, next_uniform
from ..common.portable cimport (
    Codes, Sums, add_where_below, greatest_codes, least_codes, make_sums, rarely, sum_at,
    to_codes, to_word,
)
from .split_scan cimport cheapest_cut
from .search_state cimport Search, Span, direction_of
from .sparse_columns cimport column_of, fill_sparse
from .splits cimport Split
from ..binning.dataset cimport raw_value


cdef enum:
    NARROW_BINS = 3  # a node that spans no more bins draws from the raw values


cdef inline bint try_random_cuts(
    Search* search, Span node, const Planes* whole, const int32_t* columns, int width,
    Split* best,
) noexcept nogil:
    """Improve on the best split if these columns can. Tell whether any varies."""
    cdef Split[GROUP] splits
    cdef uint8_t[GROUP] varying
    cdef uint64_t[GROUP] salts
    cdef int64_t[GROUP] limits
    cdef Planes[GROUP] planes
    cdef uint64_t least, greatest
    cdef bint is_sparse = search.rows.codes == NULL
    cdef bint has_planes = is_sparse or whole != NULL
    cdef int j, n_varying = 0
    if is_sparse:
        fill_sparse(search, node, columns, width)
    for j in range(width * has_planes):
        planes[j] = whole[0] if whole else search.planes
        planes[j].sums += (<Py_ssize_t>columns[j] if whole else j) * PLANE
    if has_planes:
        has_planes = read_ranges(search, planes, columns, width, &least, &greatest)
    if not has_planes:
        gather(search, node, columns, width, &least, &greatest)

    for j in range(GROUP):
        limits[j] = 0
    for j in range(width):
        splits[j].column = columns[j]
        limits[j] = draw_cut(
            search, node, j, least >> 8 * j & 255, greatest >> 8 * j & 255, &splits[j],
            &salts[j],
        )
        varying[n_varying] = j
        search.scan.directions[n_varying] = direction_of(search, columns[j])
        n_varying += limits[j] != 0
    if n_varying:
        sum_cuts(
            search, node, &planes[0] if has_planes else <Planes*>NULL, limits, varying,
            n_varying,
        )
    for j in range(width * is_sparse):
        empty_planes(search, j)

    j = cheapest_cut(&search.scan, n_varying, best.cost)
    if j >= 0:
        best[0] = splits[varying[j]]
        best.cost = search.scan.costs[j]
        if best.levels >= 0:
            write_drawn_sets(search, node, best, salts[varying[j]])
        elif best.first_right:
            move_between_bins(search, best)
    return n_varying != 0


cdef inline void empty_planes(Search* search, int j) noexcept nogil:
    cdef Buckets buckets
    cdef int k, position
    list_marked(&buckets, search.masks + j * MASK_WORDS)
    for position in range(search.scan.n_lanes):
        for k in range(buckets.n + buckets.has_missing):
            search.planes.sums[
                search.scan.lanes[position] * search.planes.lane_stride + j * PLANE
                + buckets.order[k]
            ] = 0


cdef inline void sum_cuts(
    Search* search, Span node, const Planes* planes, const int64_t* limits,
    const uint8_t* varying, int n,
) noexcept nogil:
    """Hand the scan the left sums of the columns that vary, two lanes at a time."""
    cdef int64_t[GROUP] first, second
    cdef const int32_t* lanes = search.scan.lanes
    cdef int j, k, position, other
    for position in range(0, search.scan.n_lanes, 2):
        other = min(position + 1, search.scan.n_lanes - 1)
        if planes:
            for k in range(n):
                j = varying[k]
                first[j] = sum_below(planes[j], lanes[position], limits[j])
                second[j] = sum_below(planes[j], lanes[other], limits[j])
        elif search.lanes.n_own != 2 or position:
            sum_left_sides(
                search, node, limits, lanes[position], lanes[other], first, second,
                GROUP, False,
            )
        elif varying[n - 1] < 4:
            sum_left_sides(search, node, limits, 0, 1, first, second, 4, True)
        else:
            sum_left_sides(search, node, limits, 0, 1, first, second, GROUP, True)
        for k in range(n):
            search.scan.running[position * PLANE + k] = first[varying[k]]
            search.scan.running[other * PLANE + k] = second[varying[k]]


cdef inline bint is_occupied(const Search* search, Planes planes, int code) noexcept nogil:
    cdef int position
    for position in range(search.scan.n_own):
        if planes.sums[search.scan.lanes[position] * planes.lane_stride + code]:
            return True
    return False


cdef inline bint read_ranges(
    const Search* search, const Planes* planes, const int32_t* columns, int width,
    uint64_t* least, uint64_t* greatest,
) noexcept nogil:
    """Take the ranges from histograms, and tell whether those can do for the rows."""
    cdef int j, low, high
    least[0] = greatest[0] = 0
    for j in range(width):
        if search.rows.n_levels[columns[j]] or is_occupied(search, planes[j], MISSING):
            return False
        low, high = 0, search.rows.bins.n_bins[columns[j]] - 1
        while not is_occupied(search, planes[j], low):
            low += 1
        while not is_occupied(search, planes[j], high):
            high -= 1
        if is_narrow(search, columns[j], low, high):
            return False
        least[0] |= <uint64_t>low << 8 * j
        greatest[0] |= <uint64_t>high << 8 * j
    return True


cdef inline int64_t sum_below(Planes planes, int lane, Py_ssize_t limit) noexcept nogil:
    cdef const int64_t* plane = planes.sums + lane * planes.lane_stride
    cdef int64_t total = 0
    cdef Py_ssize_t code
    for code in range(limit):
        total += plane[code]
    return total


cdef inline bint is_narrow(
    const Search* search, Py_ssize_t column, int least, int greatest
) noexcept nogil:
    cdef Py_ssize_t cell, first = search.rows.bins.starts[column]
    if greatest - least < NARROW_BINS and not search.rows.is_exact[column]:
        for cell in range(first + least, first + greatest + 1):
            if search.rows.bins.lowest[cell] < search.rows.bins.highest[cell]:
                return True
    return False


cdef inline void gather(
    Search* search, Span node, const int32_t* columns, int width, uint64_t* least,
    uint64_t* greatest,
) noexcept nogil:
    """Write a word of codes for each row, and find each byte's range."""
    cdef uint64_t code, low, high
    cdef Py_ssize_t i, j
    cdef Column codes
    if search.rows.codes == NULL:
        least[0] = greatest[0] = 0
        for j in range(width):
            codes, low, high = column_of(search, node, columns[j]), MISSING, 0
            for i in range(node.n):
                search.scratch[i * GROUP + j] = code = code_in(codes, &node.entries[i])
                low, high = min(low, code), max(high, code)
            least[0] |= low << 8 * j
            greatest[0] |= high << 8 * j
    # Each call gets a constant width, and so an unrolled loop.
    elif width <= 2:
        gather_dense(search, node, columns, width, least, greatest, 2)
    elif width == 3:
        gather_dense(search, node, columns, width, least, greatest, 3)
    elif width == 4:
        gather_dense(search, node, columns, width, least, greatest, 4)
    elif width == 5:
        gather_dense(search, node, columns, width, least, greatest, 5)
    elif width == 6:
        gather_dense(search, node, columns, width, least, greatest, 6)
    else:
        gather_dense(search, node, columns, width, least, greatest, 8)


cdef inline void gather_dense(
    Search* search, Span node, const int32_t* columns, int n_columns, uint64_t* least,
    uint64_t* greatest, int width,
) noexcept nogil:
    cdef Py_ssize_t[GROUP] offsets
    cdef Py_ssize_t i, j, stride = search.rows.n_columns
    cdef const uint8_t* table = search.rows.codes
    cdef const uint8_t* codes
    cdef uint64_t* words = <uint64_t*>search.scratch
    cdef uint64_t word
    cdef Codes low = to_codes(~<uint64_t>0), high = to_codes(0)
    for j in range(width):
        offsets[j] = columns[min(j, n_columns - 1)]
    for i in range(node.n):
        codes = table + node.entries[i].row * stride
        word = 0
        for j in range(width):
            word |= <uint64_t>codes[offsets[j]] << (8 * j)
        words[i] = word
        low = least_codes(low, to_codes(word))
        high = greatest_codes(high, to_codes(word))
    least[0], greatest[0] = to_word(low), to_word(high)


cdef inline double draw_between(Search* search, double low, double high) noexcept nogil:
    cdef double share = next_uniform(&search.random_state)
    cdef double drawn = (1.0 - share) * low + share * high
    return drawn if low <= drawn < high else low


cdef inline int draw_cut(
    Search* search, Span node, int j, int least, int greatest, Split* split,
    uint64_t* salt,
) noexcept nogil:
    """Draw a threshold uniformly in the node's range. Return the limit, or 0."""
    cdef const BinView* bins = &search.rows.bins
    cdef Py_ssize_t i, first = bins.starts[split.column]
    cdef const double* lowest = bins.lowest + first
    cdef const double* highest = bins.highest + first
    cdef uint8_t* codes = search.scratch + j
    cdef int code, limit = 0
    split.is_rough = split.missing_left = False
    split.doubt, split.levels = 0.0, -1
    split.first_undecided = split.first_right = 0
    split.saw_missing = greatest == MISSING
    if rarely(search.rows.n_levels[split.column] > FEW_LEVELS):
        return 0  # tried later
    if rarely(split.saw_missing):
        if least == MISSING:
            return 0
        greatest = least
        for i in range(node.n):
            greatest = max(greatest, codes[i * GROUP] % MISSING)

    if search.rows.n_levels[split.column]:
        limit = draw_level_cut(search, node, codes, GROUP, split, salt)
    elif is_narrow(search, split.column, least, greatest):
        limit = draw_raw_cut(search, node, codes, split)
    elif least < greatest:
        split.threshold = draw_between(search, lowest[least], highest[greatest])
        code = code_of(bins, split.column, split.threshold)
        limit = code + (0.5 * lowest[code] + 0.5 * highest[code] <= split.threshold)
        limit = min(max(limit, least + 1), greatest)
        split.first_undecided = split.first_right = limit

    if rarely(split.saw_missing):
        if limit == 0:
            split.threshold = INFINITY
            return MISSING
        split.missing_left = next_bits(&search.random_state) & 1
        for i in range(node.n * split.missing_left):
            codes[i * GROUP] %= MISSING
    return limit


cdef inline void move_between_bins(Search* search, Split* split) noexcept nogil:
    """A threshold that fell inside a bin moves to the gap where the rows were cut."""
    cdef const BinView* bins = &search.rows.bins
    cdef Py_ssize_t right = bins.starts[split.column] + split.first_right
    cdef double low = bins.highest[right - 1], high = bins.lowest[right]
    # Beside an empty bin, the edge marks the gap.
    low = low if low > -INFINITY else bins.edges[right - 1]
    high = high if high < INFINITY else bins.edges[right - 1]
    if not low <= split.threshold < high:
        split.threshold = draw_between(search, low, high)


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
    int64_t* sums, int64_t* other_sums, int width, bint are_both_classes,
) noexcept nogil:
    """Sum two lanes. The last two arguments are constants once inlined."""
    cdef const uint64_t* words = <const uint64_t*>search.scratch
    cdef bint is_own = lane < search.lanes.n_own
    cdef bint other_is_own = other_lane < search.lanes.n_own
    cdef Sums first = make_sums(0, 0, 0, 0), second = first, third = first, fourth = first
    cdef Sums low_limits = make_sums(limits[0], limits[1], limits[2], limits[3])
    cdef Sums high_limits = make_sums(limits[4], limits[5], limits[6], limits[7])
    cdef uint64_t amount, other_amount, word
    cdef Py_ssize_t i
    for i in range(node.n):
        if are_both_classes:
            other_amount = node.entries[i].weight & -<int64_t>node.entries[i].lane
            amount = node.entries[i].weight - other_amount
        else:
            amount = amount_in(search, &node.entries[i], lane, is_own)
            other_amount = amount_in(search, &node.entries[i], other_lane, other_is_own)
        word = words[i]
        first = add_where_below(first, word, low_limits, amount)
        second = add_where_below(second, word, low_limits, other_amount)
        if width > 4:
            third = add_where_below(third, word >> 32, high_limits, amount)
            fourth = add_where_below(fourth, word >> 32, high_limits, other_amount)
    for i in range(4):
        sums[i], other_sums[i] = sum_at(first, i), sum_at(second, i)
        sums[4 + i], other_sums[4 + i] = sum_at(third, i), sum_at(fourth, i)
