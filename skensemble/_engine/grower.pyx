"""The one tree grower. Depth-first and best-first differ only in the next node."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, ceil, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from .amounts cimport (
    LEAST_TARGET_BITS, TARGET_BITS, state_moments, target_spread,
    target_unit,
)
from .buckets cimport Lanes, Planes
from .criteria cimport (
    ENTROPY, GINI, HELLINGER, SQUARED_ERROR, Criterion, class_cost,
)
from .histograms cimport HistogramPool
from .nodes cimport Node
from .roots cimport Roots
from .routing cimport read_leaves, route
from .search cimport Span
from .splitter cimport Splitter
from .table cimport Rows, Table
from .writer cimport ForestWriter

import numpy as np

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "hellinger": HELLINGER,
    "squared_error": SQUARED_ERROR,
}


cdef enum:
    WHOLE_ROWS = 256  # a smaller node is cheaper to fill than to subtract
    CELLS_BETWEEN_SIGNALS = 1 << 27


@cython.final
cdef class Grower:
    """Grows trees one after another, and hands each to its `writer`."""

    cdef readonly ForestWriter writer
    cdef Splitter splitter
    cdef HistogramPool pool
    cdef Roots roots

    cdef Criterion criterion
    cdef Py_ssize_t max_depth, max_leaves
    cdef double min_split_rows, min_leaf_rows, min_split_share, min_leaf_share
    cdef double min_weight_share, min_decrease

    # The tree in hand.
    cdef Rows rows
    cdef Lanes lanes
    cdef int n_lanes
    cdef double least_rows, least_weight, least_gain
    cdef Py_ssize_t whole_rows  # a node with as many gets a whole histogram
    cdef vector[int64_t] extras, sums
    cdef vector[double] lowest_targets
    cdef vector[Node] nodes
    cdef vector[pair[double, int32_t]] frontier  # (gain, -index) of nodes to split

    def __init__(
        self, *, criterion, bint is_random, max_features, max_depth, max_leaves,
        min_split_rows, min_leaf_rows, min_split_share, min_leaf_share,
        min_weight_share, min_decrease,
    ):
        self.writer = ForestWriter()
        self.splitter = Splitter()
        self.pool = HistogramPool()
        self.roots = Roots()
        self.criterion = CRITERIA[criterion]
        self.splitter.search.scan.criterion = self.criterion
        self.splitter.search.is_random = is_random
        self.splitter.search.max_features = max_features
        self.max_depth = max_depth or 2**31 - 1
        self.max_leaves = max_leaves or 0
        self.min_split_rows, self.min_split_share = min_split_rows, min_split_share
        self.min_leaf_rows, self.min_leaf_share = min_leaf_rows, min_leaf_share
        self.min_weight_share = min_weight_share
        self.min_decrease = min_decrease

    def grow(
        self, Table table, const double[::1] weights, uint64_t seed,
        const int32_t[::1] columns, Py_ssize_t bag_size,
    ):
        """Grow a tree on the given columns. Shares of rows refer to `bag_size`."""
        if weights.shape[0] != table.rows.n_rows:
            raise ValueError("The table and its weights differ in length.")
        cdef double leaf_rows = max(
            self.min_leaf_rows, ceil(self.min_leaf_share * bag_size)
        )
        self.least_rows = max(
            self.min_split_rows, ceil(self.min_split_share * bag_size), 2 * leaf_rows
        )
        self.rows = table.rows
        self.roots.visit(table)
        self.splitter.columns.assign(&columns[0], &columns[0] + columns.shape[0])
        self.splitter.search.random_state = seed
        self.splitter.search.scan.min_rows = leaf_rows
        with nogil:
            self.prepare(leaf_rows > 1)
            self.plant_root(&weights[0])
            self.split_nodes()
            self.writer.write(
                self.nodes.data(), self.nodes.size(), self.sums.data(), self.n_lanes,
                &self.rows, self.roots.entries, self.roots.unit,
            )

    def leaves(self, Table table):
        """The leaf of each of the table's rows in the latest tree."""
        result = np.empty(table.rows.n_rows, dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef bint was_grown_on = self.roots.n_entries == self.rows.n_rows and (
            table is self.roots.table
            or table.rows.origins == NULL and table.rows.n_rows == self.rows.n_real
        )
        with nogil:
            if was_grown_on:
                read_leaves(
                    self.nodes.data(), self.nodes.size(), self.roots.entries, out
                )
            else:
                route(self.nodes.data(), self.nodes.size(), &table.rows, &out[0])
        return result

    cdef int prepare(self, bint counts_rows) except -1 nogil:
        cdef Py_ssize_t row, n_rows = self.rows.n_rows
        cdef int n_targets = 0 if self.rows.labels else self.rows.n_outputs
        self.lanes.n_own = self.rows.n_outputs if self.rows.labels else 1
        self.lanes.n_extra = n_targets + counts_rows
        self.n_lanes = self.lanes.n_own + self.lanes.n_extra
        self.lanes.count = self.n_lanes - 1 if counts_rows else -1
        self.extras.resize(self.lanes.n_extra * n_rows)
        self.lanes.extras = self.extras.data()
        if counts_rows:
            for row in range(n_rows):
                self.extras[n_targets * n_rows + row] = 1
        self.lowest_targets.resize(n_targets)
        self.splitter.prepare(&self.rows, &self.lanes)
        self.pool.reset(&self.rows, self.n_lanes)
        self.whole_rows = self.least_rows_for_histogram()
        self.nodes.clear()
        self.sums.clear()
        self.frontier.clear()
        return 0

    cdef Py_ssize_t least_rows_for_histogram(self) noexcept nogil:
        """Subtraction pays if a node would read much of a row anyway."""
        cdef Py_ssize_t n_tried = self.splitter.search.max_features
        # Random cuts are the more lopsided, and so leave the less to subtract.
        if self.rows.n_columns > (8 if self.splitter.search.is_random else 3) * n_tried:
            return self.rows.n_rows + 1
        return WHOLE_ROWS * self.rows.n_columns // n_tried

    cdef int plant_root(self, const double* weights) except -1 nogil:
        cdef Node* root
        self.add_nodes(1, 0)
        root = &self.nodes[0]
        root.slot = self.roots.plant(
            weights, self.splitter, self.pool,
            self.rows.n_rows >= self.whole_rows,
        )
        root.n = self.roots.n_entries
        if root.n == 0:
            raise ValueError("A tree needs a row of positive weight.")
        self.splitter.sum_rows(self.span(0))
        root.weight = self.weigh(0)
        root.target_span = INFINITY
        self.least_gain = self.min_decrease * root.weight
        self.least_weight = self.min_weight_share * root.weight
        self.splitter.search.scan.min_weight = self.least_weight
        if self.may_split(0):
            self.give_histogram(0)
            self.open(0)
        return 0

    cdef int split_nodes(self) except -1 nogil:
        cdef Py_ssize_t index, n_leaves = 1, n_cells = 0
        while not self.frontier.empty() and n_leaves != self.max_leaves:
            if self.max_leaves:
                pop_heap(self.frontier.begin(), self.frontier.end())
            index = -self.frontier.back().second
            self.frontier.pop_back()
            self.divide(index)
            self.open_children(index)
            n_leaves += 1
            n_cells += (self.nodes[index].n + 64) * self.rows.n_columns
            if n_cells > CELLS_BETWEEN_SIGNALS:
                n_cells = 0
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef int add_nodes(self, int n, int depth) except -1 nogil:
        cdef Node node
        node.start = node.left = 0
        node.depth = depth
        node.slot = -1
        self.nodes.resize(self.nodes.size() + n, node)
        self.sums.resize(self.nodes.size() * self.n_lanes)
        return 0

    cdef inline Span span(self, Py_ssize_t index) noexcept nogil:
        return Span(
            self.roots.entries + self.nodes[index].start, self.nodes[index].n,
            self.sums.data() + index * self.n_lanes,
        )

    cdef inline double weigh(self, Py_ssize_t index) noexcept nogil:
        cdef int64_t weight = 0
        cdef int lane
        for lane in range(self.lanes.n_own):
            weight += self.sums[index * self.n_lanes + lane]
        return weight

    cdef inline double class_costs(self, Py_ssize_t index) noexcept nogil:
        cdef const int64_t* sums = self.span(index).sums
        cdef double cost = 0.0
        cdef int lane
        for lane in range(self.lanes.n_own):
            if sums[lane]:
                cost += class_cost(self.criterion, sums[lane], self.nodes[index].weight)
        return cost

    cdef inline double gain_of(self, Py_ssize_t index, double cost) noexcept nogil:
        """The fall in weight times impurity, from the cost that the scan gave."""
        cdef double unit
        if self.rows.labels:
            return max(self.class_costs(index) - cost, 0.0)
        unit = target_unit(self.nodes[index].target_span)
        return -cost * unit * unit / self.rows.n_outputs

    cdef bint may_split(self, Py_ssize_t index) noexcept nogil:
        """Test the limits and purity; scale the targets afresh if they got coarse."""
        cdef Node* node = &self.nodes[index]
        cdef Span span = self.span(index)
        cdef double spread, enough
        if (
            node.depth >= self.max_depth
            or node.n < self.least_rows
            or node.weight < 2 * self.least_weight
        ):
            return False
        if self.rows.labels:
            return span.sums[span.entries[0].lane] != node.weight
        enough = ldexp(node.target_span, LEAST_TARGET_BITS - TARGET_BITS)
        spread = target_spread(&self.rows, span.entries, span.n, enough)
        if 0 < spread <= enough:
            node.target_span = state_moments(
                &self.rows, span.entries, span.n, &self.lanes, span.sums,
                self.lowest_targets.data(),
            )
        return spread > 0

    cdef int give_histogram(self, Py_ssize_t index) except -1 nogil:
        cdef Node* node = &self.nodes[index]
        if node.n >= self.whole_rows and node.slot < 0:
            node.slot = self.pool.acquire()
            if node.slot >= 0:
                self.splitter.fill_whole(self.span(index), self.pool.planes(node.slot), 1)
        return 0

    cdef int open(self, Py_ssize_t index) except -1 nogil:
        """Find the node's split, and queue the node if that is worth making."""
        cdef Node* node = &self.nodes[index]
        cdef Planes whole
        if node.slot >= 0:
            whole = self.pool.planes(node.slot)
        self.splitter.find(
            self.span(index), &whole if node.slot >= 0 else NULL, &node.split
        )
        if node.split.cost < INFINITY:
            node.gain = self.gain_of(index, node.split.cost)
            if node.gain * (1 + 1e-12) >= self.least_gain:
                self.frontier.push_back(pair[double, int32_t](node.gain, -index))
                if self.max_leaves:
                    push_heap(self.frontier.begin(), self.frontier.end())
                return 0
        self.pool.release(node.slot)
        return 0

    cdef int divide(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t child, first = self.nodes.size()
        cdef Span[2] spans
        self.add_nodes(2, self.nodes[index].depth + 1)
        cdef Node* node = &self.nodes[index]
        cdef double rough_cost = node.split.cost
        spans[0].sums, spans[1].sums = self.span(first).sums, self.span(first + 1).sums
        self.splitter.divide(self.span(index), &node.split, spans)
        if node.split.cost != rough_cost:
            node.gain = self.gain_of(index, node.split.cost)
        node.left = first
        for child in range(2):
            self.nodes[first + child].start = spans[child].entries - self.roots.entries
            self.nodes[first + child].n = spans[child].n
            self.nodes[first + child].weight = self.weigh(first + child)
            self.nodes[first + child].target_span = node.target_span
        if not node.split.saw_missing:
            node.split.missing_left = (
                self.nodes[first].weight > self.nodes[first + 1].weight
            )
        return 0

    cdef int open_children(self, Py_ssize_t index) except -1 nogil:
        cdef Node* parent = &self.nodes[index]
        cdef Node* children = &self.nodes[parent.left]
        cdef int child, small = children[0].n > children[1].n, large = 1 - small
        cdef bint[2] splits
        for child in range(2):
            splits[child] = self.may_split(parent.left + child)

        # The large child inherits the histogram, less the rows of the small one.
        cdef bint inherits = (
            parent.slot >= 0
            and splits[large]
            and children[large].n >= self.whole_rows
            and children[0].target_span == children[1].target_span == parent.target_span
        )
        if inherits:
            children[large].slot = self.pool.writable(parent.slot)
        else:
            self.pool.release(parent.slot)
        if splits[small]:
            self.give_histogram(parent.left + small)
        if children[large].slot < 0:
            if splits[large]:
                self.give_histogram(parent.left + large)
        elif children[small].slot >= 0:
            self.pool.subtract(children[large].slot, children[small].slot)
        else:
            self.splitter.fill_whole(
                self.span(parent.left + small), self.pool.planes(children[large].slot), -1
            )

        for child in range(1, -1, -1):
            if splits[child]:
                self.open(parent.left + child)
        return 0
