"""Finding a node's best split, and dividing its rows by it."""
cimport cython
from libc.math cimport INFINITY

from .best_split cimport try_best_cuts
from .histogram cimport GROUP, PLANE, fill
from .categorical_split cimport FEW_LEVELS, try_crowded_columns
from .criteria cimport is_for_classes
from .feature_sampling cimport draw_columns, wants_columns
from .partition cimport divide_rows, sum_entries
from ..common.portable cimport vectorized
from .random_split cimport try_random_cuts
from .search_state cimport enter_node
from .sparse_columns cimport forget_node, index_node, keep_touched


cdef enum:
    TILE_ROWS = 4096


@cython.final
cdef class Splitter:
    """Owns the working memory of the search."""

    def __init__(self):
        self.values, self.scratch, self.level_sets = Buffer(), Buffer(), Buffer()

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
        search.zoom.values = <double*>self.values.reserve(8 * rows.n_rows)
        search.scratch = <uint8_t*>self.scratch.reserve(GROUP * rows.n_rows)
        search.columns = self.columns.data()
        search.n_columns = self.columns.size()
        search.scan.direction_mask = GROUP - 1 if search.is_random else 0
        if rows.n_categories:
            self.levels.resize(rows.most_levels + 1)
            self.keyed.resize(rows.most_levels + 1)
            search.levels, search.keyed = self.levels.data() + 1, self.keyed.data()
            search.n_level_items = 0
        if rows.n_categories or rows.codes == NULL:
            self.spread_codes.resize(rows.n_rows)
            search.spread_codes = self.spread_codes.data()
        if rows.codes == NULL:
            self.places.resize(rows.n_rows)
            self.members.resize(rows.n_rows // 64 + 1)
            search.members = self.members.data()
            self.listed_sums.resize(n_lanes)
            self.stamps.resize(rows.n_columns)
            search.places = self.places.data()
            search.listed_sums, search.stamps = self.listed_sums.data(), self.stamps.data()
        return 0

    cdef int find(self, Span node, const Planes* whole, Split* best) except -1 nogil:
        """Search random columns, in the whole histogram of the node if it has one."""
        self.begin(node)
        find_split(&self.search, node, whole, best)
        return self.keep(best)

    cdef int begin(self, Span node) except -1 nogil:
        cdef Search* search = &self.search
        enter_node(search, node.sums)
        if search.rows.n_categories:
            self.reserve_levels(min(node.n, search.rows.most_levels))
        return 0

    cdef int reserve_levels(self, Py_ssize_t n_levels) except -1 nogil:
        """Make room for the two level sets of one more split."""
        self.search.level_sets = <int32_t*>self.level_sets.reserve(
            4 * (self.search.n_level_items + n_levels + 2)
        )
        return 0

    cdef int keep(self, const Split* best) except -1 nogil:
        """Keep the level sets of the split that the search has found."""
        cdef Search* search = &self.search
        cdef const int32_t* left
        if best.cost < INFINITY and best.levels >= 0:
            left = search.level_sets + best.levels
            search.n_level_items += 2 + left[0] + left[1 + left[0]]
            if search.n_level_items >= 1 << 30:
                with gil:
                    raise MemoryError("A tree's level sets exceed 4 GB. Limit its depth.")
        return 0

    cdef void divide(self, Span node, Split* split, Span* children) noexcept nogil:
        """Settle the threshold, reorder the entries, and sum both children."""
        divide_node(&self.search, node, split, children)

    cdef void fill_whole(self, Span node, Planes whole, int64_t sign) noexcept nogil:
        fill_all_columns(&self.search, node, whole, sign)

    cdef void sum_rows(self, Span node) noexcept nogil:
        sum_node(&self.search, node)


cdef vectorized divide_node(
    Search* search, Span node, Split* split, Span* children
) noexcept nogil:
    divide_rows(search, node, split, children)


cdef vectorized sum_node(const Search* search, Span node) noexcept nogil:
    sum_entries(search, node.entries, node.n, node.sums)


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


cdef vectorized find_split(
    Search* search, Span node, const Planes* whole, Split* best
) noexcept nogil:
    cdef int32_t[GROUP] touched
    cdef int32_t* group
    cdef Py_ssize_t width, n_seen = 0
    cdef bint any_varies = False
    best.cost = INFINITY
    if search.rows.codes == NULL:
        index_node(search, node)

    while wants_columns(search, n_seen, any_varies):
        width, group = draw_columns(search, n_seen), search.columns + n_seen
        n_seen += width
        if search.rows.codes == NULL:
            width, group = keep_touched(search, group, width, touched), touched
            if width == 0:
                continue
        if search.is_random:
            any_varies |= try_random_cuts(search, node, whole, group, width, best)
        else:
            any_varies |= try_best_cuts(search, node, whole, group, width, best)
        if search.rows.most_levels > FEW_LEVELS:
            any_varies |= try_crowded_columns(search, node, group, width, best)
        if is_for_classes(search.scan.criterion) and best.cost == 0:
            break
    if search.rows.codes == NULL:
        forget_node(search, node)
