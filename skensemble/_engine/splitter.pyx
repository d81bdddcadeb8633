"""Finding a node's best split, and dividing its rows by it."""
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from .binning cimport N_CODES
from .buckets cimport (
    PLANE, Buckets, add_entry, fill, list_filled, list_marked,
)
from .criteria cimport HELLINGER
from .generator cimport next_below, next_bits, next_uniform
from .matrix cimport midpoint
from .portable cimport prefetch, rarely, vectorized
from .scan cimport cheapest_cut, run_sums
from .splits cimport LEFT, assign_sides
from .table cimport raw_value
from .zoom cimport zoom_in


cdef enum:
    FEW_BINS = 8  # a node that occupies no more bins of a column zooms in on them
    MARKED_ROWS = 128  # up to here, marking buckets beats looking for them
    TILE_ROWS = 4096
    AHEAD = 12


cdef class Splitter:
    """Owns the working memory of the search."""

    cdef int prepare(self, const Rows* rows, const Lanes* lanes) except -1 nogil:
        cdef Search* search = &self.search
        cdef Py_ssize_t n_lanes = lanes.n_own + lanes.n_extra
        search.rows = rows[0]
        search.lanes = lanes[0]
        self.planes.resize(n_lanes * GROUP * PLANE)
        search.planes = Planes(self.planes.data(), GROUP * PLANE)
        self.lanes.resize(n_lanes)
        search.scan.lanes = self.lanes.data()
        self.numbers.resize(3 * n_lanes + (n_lanes + 1) * PLANE)
        search.scan.totals = self.numbers.data()
        search.scan.missing = search.scan.totals + n_lanes
        search.scan.base = search.scan.missing + n_lanes
        search.scan.running = search.scan.base + n_lanes
        if <Py_ssize_t>self.values.size() < rows.n_rows:
            self.values.resize(rows.n_rows)
            self.spare.resize(2 * rows.n_rows + 1)
        search.zoom.values = self.values.data()
        search.spare = self.spare.data()
        search.columns = self.columns.data()
        search.n_columns = self.columns.size()
        return 0

    cdef void find(self, Span node, const Planes* whole, Split* best) noexcept nogil:
        """Search random columns, in the whole histogram of the node if it has one."""
        find_split(&self.search, node, whole, best)

    cdef void divide(
        self, Span node, Split* split, Span* left, Span* right
    ) noexcept nogil:
        """Settle the threshold, reorder the entries, and sum both children."""
        divide_rows(&self.search, node, split, left, right)

    cdef void fill_whole(self, Span node, Planes whole, int64_t sign) noexcept nogil:
        fill_all_columns(&self.search, node, whole, sign)

    cdef void sum_rows(self, Span node) noexcept nogil:
        sum_entries(&self.search, node.entries, node.n, node.sums)


cdef vectorized fill_all_columns(
    Search* search, Span node, Planes whole, int64_t sign
) noexcept nogil:
    cdef Py_ssize_t first, start, n_columns = search.rows.n_columns
    cdef Py_ssize_t group, n_groups = (n_columns + GROUP - 1) // GROUP
    cdef int32_t[GROUP] columns
    cdef int j
    # A tile of rows stays in the cache while each group of columns visits it.
    for start from 0 <= start < node.n by TILE_ROWS:
        for group in range(n_groups):
            first = group * n_columns // n_groups
            for j in range(GROUP):
                columns[j] = first + j
            fill(
                node.entries + start, min(TILE_ROWS, node.n - start), &search.rows,
                &search.lanes, columns, (group + 1) * n_columns // n_groups - first,
                Planes(whole.sums + first * PLANE, whole.lane_stride), sign, NULL, False,
            )


cdef inline void enter_node(Search* search, const int64_t* sums) noexcept nogil:
    """Choose the lanes to scan. Classes absent from the node cost nothing."""
    cdef Scan* scan = &search.scan
    cdef int lane, n = 0
    cdef int64_t weight = 0
    for lane in range(search.lanes.n_own + search.lanes.n_extra):
        if lane < search.lanes.n_own and sums[lane] == 0:
            continue
        scan.lanes[n] = lane
        scan.totals[n] = sums[lane]
        scan.base[n] = 0.0
        n += 1
        if lane < search.lanes.n_own:
            weight += sums[lane]
    scan.n_lanes = n
    scan.n_own = n - search.lanes.n_extra
    scan.count = n - 1 if search.lanes.count >= 0 else -1
    scan.weight = weight


cdef vectorized find_split(
    Search* search, Span node, const Planes* whole, Split* best
) noexcept nogil:
    cdef Buckets buckets
    cdef int32_t* group
    cdef Py_ssize_t j, other, column, width, n_seen = 0
    cdef bint any_varies = False, marks = whole == NULL and node.n <= MARKED_ROWS
    cdef bint has_classes = search.scan.criterion <= HELLINGER
    enter_node(search, node.sums)
    best.cost = INFINITY

    # Columns that are constant here count as seen, but one must vary before we stop.
    while n_seen < search.n_columns and (n_seen < search.max_features or not any_varies):
        width = max(1, search.max_features - n_seen)
        if width > GROUP:
            width = min(GROUP, (width + 1) // 2)
        group = search.columns + n_seen
        for j in range(width):
            other = j + next_below(&search.random_state, search.n_columns - n_seen - j)
            group[j], group[other] = group[other], group[j]
        n_seen += width

        if marks:
            fill(
                node.entries, node.n, &search.rows, &search.lanes, group, width,
                search.planes, 1, search.masks, True,
            )
        elif whole == NULL:
            fill(
                node.entries, node.n, &search.rows, &search.lanes, group, width,
                search.planes, 1, NULL, False,
            )
        for j in range(width):
            column = group[j]
            buckets.planes = whole[0] if whole else search.planes
            buckets.planes.sums += (column if whole else j) * PLANE
            if marks:
                list_marked(&buckets, search.masks + j * MASK_WORDS)
            else:
                list_filled(
                    &buckets, search.rows.n_bins[column], search.scan.lanes,
                    search.scan.n_own,
                )
            any_varies |= search_column(
                search, node, column, &buckets, whole == NULL, best
            )
        if has_classes and best.cost == 0:
            return


cdef inline bint holds_many_values(const Buckets* buckets, int k) noexcept nogil:
    return buckets.lowest[buckets.order[k]] < buckets.highest[buckets.order[k]]


cdef inline bint is_too_coarse(const Buckets* buckets, Py_ssize_t n_rows) noexcept nogil:
    cdef int k
    if buckets.n <= FEW_BINS and buckets.n + buckets.has_missing < n_rows:
        for k in range(buckets.n):
            if holds_many_values(buckets, k):
                return True
    return False


cdef inline bint search_column(
    Search* search, Span node, Py_ssize_t column, Buckets* buckets, bint clear,
    Split* best,
) noexcept nogil:
    """Improve on the best split if this column can. Tell whether the column varies."""
    cdef Scan* scan = &search.scan
    cdef bint is_fine = search.rows.is_exact[column]
    cdef int k, position, side, first_side = 0, last_side, start = 0, stop
    cdef double threshold = 0.0
    buckets.lowest = search.rows.lowest + column * N_CODES
    buckets.highest = search.rows.highest + column * N_CODES
    run_sums(scan, buckets, clear)
    if not is_fine and rarely(is_too_coarse(buckets, node.n)):
        if not clear:
            buckets.planes = search.planes
        zoom_in(
            &search.zoom, node.entries, node.n, &search.rows, &search.lanes, column,
            buckets,
        )
        run_sums(scan, buckets, True)
        is_fine = True
    if buckets.n + buckets.has_missing < 2:
        return False

    last_side = buckets.has_missing
    if search.is_random:
        start = draw_cut(search, buckets, &threshold)
        if buckets.has_missing:
            first_side = last_side = start + 1 < buckets.n and (
                next_bits(&search.random_state) & 1
            )
    # Missing values go right, where they may be alone, and then left.
    for side in range(first_side, last_side + 1):
        stop = buckets.n - 1 + (buckets.has_missing and not side)
        if search.is_random:
            stop = start + 1
        if side:
            for position in range(scan.n_lanes):
                scan.base[position] = scan.missing[position]
        k = cheapest_cut(scan, start, stop, best.cost)
        if side:
            for position in range(scan.n_lanes):
                scan.base[position] = 0.0
        if k < 0:
            continue
        best.cost = scan.costs[k]
        best.column = column
        best.missing_left = side
        best.saw_missing = buckets.has_missing
        best.threshold = threshold if search.is_random else threshold_of(buckets, k)
        best.is_rough = not (is_fine or search.is_random) and k + 1 < buckets.n and (
            holds_many_values(buckets, k) or holds_many_values(buckets, k + 1)
        )
        if best.is_rough:
            best.left_bin, best.right_bin = buckets.order[k], buckets.order[k + 1]
    return True


cdef inline double threshold_of(const Buckets* buckets, int cut) noexcept nogil:
    if cut + 1 == buckets.n:
        return INFINITY
    return midpoint(
        buckets.highest[buckets.order[cut]], buckets.lowest[buckets.order[cut + 1]]
    )


cdef inline int draw_cut(
    Search* search, const Buckets* buckets, double* threshold
) noexcept nogil:
    """Draw a threshold uniformly in the node's range; move it to the nearest cut."""
    cdef const uint8_t* order = &buckets.order[0]
    cdef int half, code, cut = 0, n = buckets.n - 1
    cdef double share = next_uniform(&search.random_state)
    cdef double drawn = (
        (1.0 - share) * buckets.lowest[order[0]] + share * buckets.highest[order[n]]
    )
    if buckets.has_missing and next_below(&search.random_state, buckets.n) == 0:
        threshold[0] = INFINITY
        return n
    while n > 1:
        half = n >> 1
        code = order[cut + half]
        cut += half * (0.5 * buckets.lowest[code] + 0.5 * buckets.highest[code] <= drawn)
        n -= half
    if buckets.highest[order[cut]] <= drawn < buckets.lowest[order[cut + 1]]:
        threshold[0] = drawn
    else:
        threshold[0] = threshold_of(buckets, cut)
    return cut


cdef inline void sum_entries(
    Search* search, const Entry* entries, Py_ssize_t n, int64_t* sums
) noexcept nogil:
    """Add the entries to the sums."""
    cdef Py_ssize_t i
    cdef int64_t both = 0, second = 0
    if search.lanes.n_own == 2 and search.lanes.n_extra == 0:
        for i in range(n):
            both += entries[i].weight
            second += entries[i].weight & -<int64_t>entries[i].lane
        sums[0] += both - second
        sums[1] += second
    else:
        for i in range(n):
            add_entry(&entries[i], &search.rows, &search.lanes, sums, 1)


cdef inline void refine(
    Search* search, Span node, const Entry* border, Py_ssize_t n_border,
    const int64_t* left_sums, Split* split,
) noexcept nogil:
    """Move a rough threshold to the best place among the rows that border it."""
    cdef Scan* scan = &search.scan
    cdef Buckets buckets
    cdef int position, cut
    buckets.planes = search.planes
    buckets.n = 2
    buckets.order[0], buckets.order[1] = split.left_bin, split.right_bin
    zoom_in(
        &search.zoom, border, n_border, &search.rows, &search.lanes, split.column,
        &buckets,
    )
    enter_node(search, node.sums)
    for position in range(scan.n_lanes):
        scan.base[position] = left_sums[scan.lanes[position]]
    run_sums(scan, &buckets, True)
    cut = cheapest_cut(scan, 0, buckets.n - 1, INFINITY)
    if cut >= 0:
        split.cost = scan.costs[cut]
        split.threshold = threshold_of(&buckets, cut)
    split.is_rough = False


cdef vectorized divide_rows(
    Search* search, Span node, Split* split, Span* left, Span* right
) noexcept nogil:
    cdef uint8_t[N_CODES] sides
    cdef const uint8_t* codes = search.rows.codes + split.column
    cdef Entry* entries = node.entries
    cdef Entry* rights = search.spare
    cdef Entry* border = search.spare + node.n
    cdef Entry entry
    cdef Py_ssize_t i, side, n_left = 0, n_right = 0, n_border = 0
    cdef Py_ssize_t stride = search.rows.n_columns
    cdef int lane, n_lanes = search.lanes.n_own + search.lanes.n_extra
    assign_sides(split, &search.rows, sides)

    # Stable and branch-free: each entry is written to all three lists, and kept in one.
    for i in range(node.n):
        prefetch(codes + entries[i + AHEAD].row * stride)
        entry = entries[i]
        side = sides[codes[entry.row * stride]]
        entries[n_left] = rights[n_right] = border[n_border] = entry
        n_left += side == LEFT
        n_right += side & 1
        n_border += side >> 1

    for lane in range(n_lanes):
        left.sums[lane] = 0
    if n_left <= n_right + n_border:
        sum_entries(search, entries, n_left, left.sums)
    else:
        sum_entries(search, rights, n_right, left.sums)
        sum_entries(search, border, n_border, left.sums)
        for lane in range(n_lanes):
            left.sums[lane] = node.sums[lane] - left.sums[lane]

    if split.is_rough:
        refine(search, node, border, n_border, left.sums, split)
    else:
        for i in range(n_border):
            search.zoom.values[i] = raw_value(&search.rows, border[i].row, split.column)
    left.n = n_left
    for i in range(n_border):
        side = search.zoom.values[i] > split.threshold
        entries[left.n] = rights[n_right] = border[i]
        left.n += 1 - side
        n_right += side
    sum_entries(search, entries + n_left, left.n - n_left, left.sums)

    memcpy(entries + left.n, rights, n_right * sizeof(Entry))
    left.entries, right.entries, right.n = entries, entries + left.n, n_right
    for lane in range(n_lanes):
        right.sums[lane] = node.sums[lane] - left.sums[lane]
