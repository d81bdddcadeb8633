"""The one tree grower. Depth-first and best-first differ only in the next node."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from .buckets cimport Lanes, Planes
from .criteria cimport ABSOLUTE_ERROR, ENTROPY, GINI, HELLINGER, POISSON, SQUARED_ERROR
from .histograms cimport HistogramPool
from .nodes cimport Node
from .objective cimport Objective
from .pruning cimport prune
from .roots cimport Roots
from .routing cimport read_leaves, route
from .scan cimport Scan
from .search cimport Span, direction_of
from .splitter cimport Splitter
from .table cimport Rows, Table
from .writer cimport ForestWriter, Grown

import numpy as np

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "hellinger": HELLINGER,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
}


cdef enum:
    WHOLE_ROWS = 384  # a smaller node is cheaper to fill than to subtract
    CELLS_BETWEEN_SIGNALS = 1 << 24


cdef inline bint has_same_moments(const Node* parent, const Node* child) noexcept nogil:
    return (
        child.target_span == parent.target_span
        and child.target_origin == parent.target_origin
    )


@cython.final
cdef class Grower:
    """Grows trees one after another, and hands each to its `writer`."""

    cdef readonly ForestWriter writer
    cdef Splitter splitter
    cdef HistogramPool pool
    cdef Roots roots
    cdef Objective objective

    cdef Py_ssize_t max_depth, max_leaves
    cdef double min_split_rows, min_leaf_rows, min_split_share, min_leaf_share
    cdef double min_weight_share, min_decrease, ccp_alpha

    # The tree in hand.
    cdef Rows rows
    cdef Lanes lanes
    cdef int n_lanes
    cdef double least_rows, least_weight, least_gain
    cdef Py_ssize_t whole_rows  # a node with as many gets a whole histogram
    cdef vector[int64_t] extras, sums
    cdef vector[double] values
    cdef vector[int8_t] directions
    cdef vector[Node] nodes
    cdef vector[pair[double, int32_t]] frontier  # (gain, -index) of nodes to split

    def __init__(
        self, *, criterion, bint is_random, max_features, max_depth, max_leaves,
        min_split_rows, min_leaf_rows, min_split_share, min_leaf_share,
        min_weight_share, min_decrease, ccp_alpha,
    ):
        self.writer = ForestWriter()
        self.splitter = Splitter()
        self.pool = HistogramPool()
        self.roots = Roots()
        self.objective = Objective(CRITERIA[criterion])
        self.splitter.search.scan.criterion = self.objective.criterion
        self.splitter.search.is_random = is_random
        self.splitter.search.max_features = max_features
        self.max_depth = max_depth or 2**31 - 1
        self.max_leaves = max_leaves or 0
        self.min_split_rows, self.min_split_share = min_split_rows, min_split_share
        self.min_leaf_rows, self.min_leaf_share = min_leaf_rows, min_leaf_share
        self.min_weight_share = min_weight_share
        self.min_decrease, self.ccp_alpha = min_decrease, ccp_alpha

    def constrain(self, const int8_t[::1] directions):
        """Make later trees rise (1) or fall (-1) with each column, or neither (0)."""
        self.directions.assign(&directions[0], &directions[0] + directions.shape[0])
        self.splitter.search.directions = self.directions.data()
        self.splitter.search.scan.is_constrained = True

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
            if self.ccp_alpha > 0:
                self.nodes.resize(prune(
                    self.nodes.data(), self.nodes.size(), self.sums.data(), self.n_lanes,
                    self.ccp_alpha * self.nodes[0].weight,
                ))
            self.writer.write(
                Grown(
                    self.nodes.data(), self.nodes.size(), self.n_lanes, self.sums.data(),
                    self.roots.entries, self.splitter.search.level_sets, self.roots.unit,
                ),
                self.objective,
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
                route(
                    self.nodes.data(), self.nodes.size(), self.splitter.search.level_sets,
                    &table.rows, &out[0],
                )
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
        self.values.resize(self.rows.n_outputs)
        self.objective.prepare(&self.rows, &self.lanes)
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
        if (
            self.rows.n_columns > (8 if self.splitter.search.is_random else 3) * n_tried
            or self.rows.codes == NULL
            or self.objective.criterion == ABSOLUTE_ERROR
        ):
            return self.rows.n_rows + 1
        return WHOLE_ROWS * self.rows.n_columns // n_tried

    cdef int plant_root(self, const double* weights) except -1 nogil:
        cdef Node* root
        self.nodes.resize(1)
        self.sums.resize(self.n_lanes)
        root = &self.nodes[0]
        root.lower, root.upper = -INFINITY, INFINITY
        root.slot = self.roots.plant(
            weights, self.splitter, self.pool,
            self.rows.n_rows >= self.whole_rows,
        )
        root.n = self.roots.n_entries
        if root.n == 0:
            raise ValueError("A tree needs a row of positive weight.")
        self.splitter.sum_rows(self.span(0))
        root.weight = self.weigh(self.span(0))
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
            n_cells += (self.nodes[index].n + 64) * self.splitter.search.max_features
            if n_cells > CELLS_BETWEEN_SIGNALS:
                n_cells = 0
                with gil:
                    PyErr_CheckSignals()
        return 0

    cdef inline Span span(self, Py_ssize_t index) noexcept nogil:
        return Span(
            self.roots.entries + self.nodes[index].start, self.nodes[index].n,
            self.sums.data() + index * self.n_lanes,
        )

    cdef inline double weigh(self, Span span) noexcept nogil:
        cdef int64_t weight = 0
        cdef int lane
        for lane in range(self.lanes.n_own):
            weight += span.sums[lane]
        return weight

    cdef bint may_split(self, Py_ssize_t index) noexcept nogil:
        cdef Node* node = &self.nodes[index]
        return (
            node.depth < self.max_depth
            and node.n >= self.least_rows
            and node.weight >= 2 * self.least_weight
            and self.objective.is_mixed(node, self.span(index))
        )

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
        self.bound_scan(node)
        self.splitter.find(
            self.span(index), &whole if node.slot >= 0 else NULL, &node.split
        )
        if node.split.cost < INFINITY:
            if self.objective.criterion == ABSOLUTE_ERROR:
                node.gain = self.measure_gain(index)
            else:
                node.gain = self.objective.gain(node, self.span(index))
            if node.gain * (1 + 1e-12) >= self.least_gain:
                self.frontier.push_back(pair[double, int32_t](node.gain, -index))
                if self.max_leaves:
                    push_heap(self.frontier.begin(), self.frontier.end())
                return 0
        self.pool.release(node.slot)
        return 0

    cdef inline void bound_scan(self, const Node* node) noexcept nogil:
        cdef Scan* scan = &self.splitter.search.scan
        if not scan.is_constrained:
            return
        scan.lower, scan.upper = node.lower, node.upper
        if self.objective.criterion == ABSOLUTE_ERROR:
            scan.lower, scan.upper = -INFINITY, INFINITY  # signs say nothing of values
        elif not self.rows.labels:
            scan.lower = (node.lower - node.target_origin) / self.objective.unit(node)
            scan.upper = (node.upper - node.target_origin) / self.objective.unit(node)

    cdef inline double impurity(self, Span span) noexcept nogil:
        """Weight times impurity. Leaves the rows' value in `values`."""
        cdef double weight = self.weigh(span)
        return weight * self.objective.summarize(span, weight, self.values.data())

    cdef double measure_gain(self, Py_ssize_t index) except -1 nogil:
        """The signs of residuals do not tell the gain, so try the split out."""
        cdef Span[2] spans
        cdef size_t size = self.sums.size()
        self.sums.resize(size + 2 * self.n_lanes)
        spans[0].sums, spans[1].sums = &self.sums[size], &self.sums[size + self.n_lanes]
        self.splitter.divide(self.span(index), &self.nodes[index].split, spans)
        cdef double gain = self.impurity(self.span(index))
        gain -= self.impurity(spans[0]) + self.impurity(spans[1])
        self.sums.resize(size)
        return max(gain, 0.0)

    cdef int divide(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t side, first = self.nodes.size()
        cdef Span[2] spans
        cdef Node* child
        self.nodes.resize(first + 2)
        self.sums.resize((first + 2) * self.n_lanes)
        cdef Node* node = &self.nodes[index]
        cdef double rough_cost = node.split.cost
        spans[0].sums, spans[1].sums = self.span(first).sums, self.span(first + 1).sums
        self.bound_scan(node)
        self.splitter.divide(self.span(index), &node.split, spans)
        if node.split.cost != rough_cost:
            node.gain = self.objective.gain(node, self.span(index))
        node.left = first
        for side in range(2):
            child = &self.nodes[first + side]
            child.start, child.n = spans[side].entries - self.roots.entries, spans[side].n
            child.depth, child.slot = node.depth + 1, -1
            child.weight = self.weigh(spans[side])
            child.target_origin, child.target_span = node.target_origin, node.target_span
            child.lower, child.upper = node.lower, node.upper
        if not node.split.saw_missing:
            node.split.missing_left = self.nodes[first].weight > child.weight
        if direction_of(&self.splitter.search, node.split.column):
            self.bound_children(node, spans)
        return 0

    cdef void bound_children(self, const Node* node, const Span* spans) noexcept nogil:
        """All leaves on one side stay below the middle, and all on the other above."""
        cdef bint falls = self.directions[node.split.column] < 0
        cdef double middle = 0.0
        cdef int side
        for side in range(2):
            self.impurity(spans[side])
            middle += 0.5 * min(max(self.values[0], node.lower), node.upper)
        self.nodes[node.left + falls].upper = middle
        self.nodes[node.left + 1 - falls].lower = middle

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
            and has_same_moments(parent, &children[0])
            and has_same_moments(parent, &children[1])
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
