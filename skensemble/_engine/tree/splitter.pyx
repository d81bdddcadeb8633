"""Finding a node's best split, and partitioning its rows by it."""
cimport cython
from libc.math cimport INFINITY

from ..common.portable cimport run_vectorized
from .best_split cimport try_best_splits
from .categorical_split cimport FEW_LEVELS, try_high_cardinality
from .criteria cimport is_for_classes
from .feature_sampling cimport draw_columns, needs_more_columns
from .histogram cimport GROUP_WIDTH, HISTOGRAM_SIZE, fill_histograms
from .partition cimport partition_rows, sum_samples
from .random_split cimport try_random_splits
from .search_state cimport enter_node
from .sparse_columns cimport clear_node_index, drop_zero_columns, index_node


cdef enum:
    TILE_ROWS = 4096
    TINY_ROWS = 6


@cython.final
cdef class Splitter:
    """Owns the working memory of the search."""

    def __init__(self):
        self.values, self.scratch, self.level_sets = Buffer(), Buffer(), Buffer()

    cdef int prepare(
        self, const DatasetView* dataset, const StatLayout* stats
    ) except -1 nogil:
        cdef SearchState* search = &self.search
        cdef Py_ssize_t n_stats = stats.n_weights + stats.n_extra
        search.dataset = dataset[0]
        search.stats = stats[0]
        self.histograms.resize(n_stats * GROUP_WIDTH * HISTOGRAM_SIZE)
        search.histograms = Histograms(self.histograms.data(), GROUP_WIDTH * HISTOGRAM_SIZE)
        self.stats.resize(n_stats)
        search.scan.stats = self.stats.data()
        self.numbers.resize(3 * n_stats + (n_stats + 1) * HISTOGRAM_SIZE)
        search.scan.totals = self.numbers.data()
        search.scan.missing = search.scan.totals + n_stats
        search.scan.base = search.scan.missing + n_stats
        search.scan.cumulative = search.scan.base + n_stats
        search.fine_bins.values = <double*>self.values.reserve(8 * dataset.n_rows)
        search.scratch = <uint8_t*>self.scratch.reserve(GROUP_WIDTH * dataset.n_rows)
        search.columns = self.columns.data()
        search.n_columns = self.columns.size()
        search.scan.direction_mask = GROUP_WIDTH - 1 if search.is_random else 0
        if dataset.n_categories:
            self.levels.resize(dataset.max_levels + 1)
            self.keyed.resize(dataset.max_levels + 1)
            search.levels, search.keyed = self.levels.data() + 1, self.keyed.data()
            search.n_level_items = 0
        if dataset.n_categories or dataset.codes == NULL:
            self.expanded_codes.resize(dataset.n_rows)
            search.expanded_codes = self.expanded_codes.data()
        if dataset.codes == NULL:
            self.positions.resize(dataset.n_rows)
            self.in_node.resize(dataset.n_rows // 64 + 1)
            search.in_node = self.in_node.data()
            self.stored_sums.resize(n_stats)
            self.stamps.resize(dataset.n_columns)
            search.positions = self.positions.data()
            search.stored_sums, search.stamps = self.stored_sums.data(), self.stamps.data()
        return 0

    cdef int find_split(
        self, NodeData node, const Histograms* full, SplitInfo* best
    ) except -1 nogil:
        """Search randomly drawn columns. `full` is the node's full histogram, or NULL."""
        self.begin_node(node)
        run_vectorized(search_columns, &self.search, node, full, best)
        return self.keep_level_sets(best)

    cdef int begin_node(self, NodeData node) except -1 nogil:
        cdef SearchState* search = &self.search
        enter_node(search, node.sums)
        if search.dataset.n_categories:
            self.reserve_levels(min(node.n, search.dataset.max_levels))
        return 0

    cdef int reserve_levels(self, Py_ssize_t n_levels) except -1 nogil:
        """Make room for the two level sets of one more split."""
        self.search.level_sets = <int32_t*>self.level_sets.reserve(
            4 * (self.search.n_level_items + n_levels + 2)
        )
        return 0

    cdef int keep_level_sets(self, const SplitInfo* best) except -1 nogil:
        """Keep the best split's level sets, so that later ones do not overwrite them."""
        cdef SearchState* search = &self.search
        cdef const int32_t* left
        if best.cost < INFINITY and best.levels >= 0:
            left = search.level_sets + best.levels
            search.n_level_items += 2 + left[0] + left[1 + left[0]]
            if search.n_level_items >= 1 << 30:
                with gil:
                    raise MemoryError("A tree's level sets exceed 4 GB. Limit its depth.")
        return 0

    cdef void apply_split(
        self, NodeData node, SplitInfo* split, NodeData* children
    ) noexcept nogil:
        """Refine the threshold, partition the samples, and sum both children."""
        run_vectorized(partition_node, &self.search, node, split, children)

    cdef void fill_full(self, NodeData node, Histograms full, int64_t sign) noexcept nogil:
        run_vectorized(fill_all_columns, &self.search, node, full, sign)

    cdef void sum_rows(self, NodeData node) noexcept nogil:
        run_vectorized(sum_node, &self.search, node)


cdef inline void partition_node(
    SearchState* search, NodeData node, SplitInfo* split, NodeData* children
) noexcept nogil:
    partition_rows(search, node, split, children)


cdef inline void sum_node(const SearchState* search, NodeData node) noexcept nogil:
    sum_samples(search, node.samples, node.n, node.sums)


cdef inline void fill_all_columns(
    SearchState* search, NodeData node, Histograms full, int64_t sign
) noexcept nogil:
    cdef Py_ssize_t first, start, n_columns = search.dataset.n_columns
    cdef Py_ssize_t group, n_groups = (n_columns + GROUP_WIDTH - 1) // GROUP_WIDTH
    cdef int32_t[GROUP_WIDTH] columns
    cdef int j
    # A tile of rows stays in the cache while all groups of columns are filled.
    for start from 0 <= start < node.n by TILE_ROWS:
        for group in range(n_groups):
            first = group * n_columns // n_groups
            for j in range(GROUP_WIDTH):
                columns[j] = first + j
            fill_histograms(
                node.samples + start, min(TILE_ROWS, node.n - start), &search.dataset,
                &search.stats, columns, (group + 1) * n_columns // n_groups - first,
                Histograms(full.sums + first * HISTOGRAM_SIZE, full.stat_stride), sign,
                NULL, False,
            )


cdef inline void search_columns(
    SearchState* search, NodeData node, const Histograms* full, SplitInfo* best
) noexcept nogil:
    cdef int32_t[GROUP_WIDTH] nonzero
    cdef int32_t* group
    cdef Py_ssize_t width, j, step, n_seen = 0
    cdef bint any_varies = False, has_classes = is_for_classes(search.scan.criterion)
    best.cost = INFINITY
    if search.dataset.codes == NULL:
        index_node(search, node)

    while needs_more_columns(search, n_seen, any_varies):
        width, group = draw_columns(search, n_seen), search.columns + n_seen
        n_seen += width
        if search.dataset.codes == NULL:
            width, group = drop_zero_columns(search, group, width, nonzero), nonzero
            if width == 0:
                continue
        if search.is_random:
            any_varies |= try_random_splits(search, node, full, group, width, best)
        else:
            # In a tiny node, the first column often separates the classes.
            step = 1 if node.n <= TINY_ROWS and has_classes else width
            for j from 0 <= j < width by step:
                if not (has_classes and best.cost == 0):
                    any_varies |= try_best_splits(search, node, full, group + j, step, best)
        if search.dataset.max_levels > FEW_LEVELS:
            any_varies |= try_high_cardinality(search, node, group, width, best)
        if has_classes and best.cost == 0:
            break
    if search.dataset.codes == NULL:
        clear_node_index(search, node)
