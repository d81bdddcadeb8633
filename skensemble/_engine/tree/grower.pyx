"""The one tree grower. Depth-first and best-first differ only in the next node."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from .histogram cimport Lanes
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, HELLINGER, NEWTON, POISSON, SQUARED_ERROR,
)
from .nodes cimport Node
from .objective cimport Objective
from .pruning cimport prune
from ..boosting.binned_predictor cimport Router
from .split_scan cimport Scan
from .search_state cimport Span, direction_of
from .histogram_builder cimport Family, Source
from .splitter cimport Splitter
from ..binning.dataset cimport Rows, Table
from .unseen_values cimport UnseenRouter
from .forest_writer cimport ForestWriter, Grown

import numpy as np

from ..common.cancellation import raise_if_cancelled

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "hellinger": HELLINGER,
    "squared_error": SQUARED_ERROR,
    "absolute_error": ABSOLUTE_ERROR,
    "poisson": POISSON,
    "newton": NEWTON,
}


cdef enum:
    CELLS_BETWEEN_SIGNALS = 1 << 24


@cython.final
cdef class Grower:
    """Grows trees one after another, and hands each to its `writer`."""

    cdef readonly ForestWriter writer
    cdef Splitter splitter
    cdef Source source
    cdef Router router
    cdef Objective objective

    cdef Py_ssize_t max_features, max_depth, max_leaves
    cdef double min_split_rows, min_leaf_rows, min_split_share, min_leaf_share
    cdef double min_weight_share, min_decrease, ccp_alpha

    # The tree in hand.
    cdef Rows rows
    cdef Lanes lanes
    cdef int n_lanes
    cdef double least_rows, least_weight, least_gain
    cdef vector[int64_t] sums
    cdef vector[double] values
    cdef vector[int8_t] directions
    cdef vector[Node] nodes
    cdef vector[pair[double, int32_t]] frontier  # (gain, -index) of nodes to split

    def __init__(
        self, Source source, *, criterion, bint is_random, max_features, max_depth,
        max_leaves, min_split_rows, min_leaf_rows, min_split_share, min_leaf_share,
        min_weight_share, min_decrease, ccp_alpha,
    ):
        if criterion not in CRITERIA:
            raise ValueError(f"criterion must be one of {list(CRITERIA)}, not {criterion!r}.")
        self.writer, self.router = ForestWriter(), Router()
        self.source = source
        self.splitter = source.splitter = Splitter()
        self.objective = source.objective = Objective(CRITERIA[criterion])
        self.splitter.search.scan.criterion = self.objective.criterion
        self.splitter.search.is_random = is_random
        self.max_features = max_features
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
        const int32_t[::1] columns, Py_ssize_t bag_size, UnseenRouter unseen not None,
    ):
        """Grow a tree on the given columns. Shares of rows refer to `bag_size`."""
        cdef double leaf_rows = max(
            self.min_leaf_rows, ceil(self.min_leaf_share * bag_size)
        )
        self.least_rows = max(
            self.min_split_rows, ceil(self.min_split_share * bag_size), 2 * leaf_rows
        )
        self.rows = table.rows
        self.source.visit(table, weights)
        self.splitter.columns.assign(&columns[0], &columns[0] + columns.shape[0])
        self.splitter.search.max_features = min(self.max_features, columns.shape[0])
        self.splitter.search.random_state = seed
        self.splitter.search.scan.min_rows = leaf_rows
        with nogil:
            self.prepare(leaf_rows > 1)
            self.plant_root()
            self.split_nodes()
            if self.splitter.search.scan.has_unknown_criterion:
                raise NotImplementedError("split_scan.pxd lacks a branch for this criterion.")
            if self.ccp_alpha > 0:
                self.nodes.resize(prune(
                    self.nodes.data(), self.nodes.size(), self.sums.data(), self.n_lanes,
                    self.ccp_alpha * self.nodes[0].weight,
                ))
            unseen.route(self.nodes.data(), self.nodes.size(), self.source, self.splitter)
            self.writer.write(
                Grown(
                    self.nodes.data(), self.nodes.size(), self.n_lanes, self.sums.data(),
                    self.source.entries, self.splitter.search.level_sets, self.source.unit,
                ),
                self.objective,
            )

    def revalue(self, const double[::1] values):
        """Give the latest tree other leaf values, as far as its constraints allow."""
        cdef Node node
        cdef double* stored = self.writer.latest_values()
        for node in self.nodes:
            if not node.left:
                stored[~node.number] = min(
                    max(values[~node.number], node.lower), node.upper
                )

    def leaves(self, Table table):
        """The leaf of each of the table's rows in the latest tree."""
        result = np.empty(table.rows.n_rows, dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef bint was_grown_on = self.source.n_entries == self.rows.n_rows and (
            table is self.source.table
            or table.rows.origins == NULL and table.rows.n_rows == self.rows.n_real
            and table.rows.bins.lowest == self.rows.bins.lowest  # not a sampler's rows
        )
        self.router.visit(table)
        with nogil:
            if was_grown_on:
                self.source.read_leaves(self.nodes.data(), self.nodes.size(), out)
            else:
                self.router.route(
                    self.nodes.data(), self.nodes.size(), self.splitter.search.level_sets,
                    &out[0],
                )
        return result

    cdef int prepare(self, bint counts_rows) except -1 nogil:
        self.source.lay_lanes(&self.lanes, counts_rows)
        self.n_lanes = self.lanes.n_own + self.lanes.n_extra
        self.values.resize(self.rows.n_outputs)
        self.objective.prepare(&self.rows, &self.lanes)
        self.splitter.prepare(&self.rows, &self.lanes)
        self.nodes.clear()
        self.sums.clear()
        self.frontier.clear()
        return 0

    cdef int plant_root(self) except -1 nogil:
        cdef Node* root
        self.nodes.resize(1)
        self.sums.resize(self.n_lanes)
        root = &self.nodes[0]
        root.lower, root.upper = -INFINITY, INFINITY
        self.source.plant(root, self.sums.data())
        root.n = self.source.n_entries
        if root.n == 0:
            raise ValueError("A tree needs a row of positive weight.")
        root.weight = self.weigh(self.span(0))
        root.target_span = INFINITY
        self.least_gain = self.min_decrease * root.weight
        self.least_weight = self.min_weight_share * root.weight
        self.splitter.search.scan.min_weight = self.least_weight
        return self.open_children(NULL)

    cdef int split_nodes(self) except -1 nogil:
        cdef Py_ssize_t index, n_leaves = 1, n_cells = 0
        while not self.frontier.empty() and n_leaves != self.max_leaves:
            if self.max_leaves:
                pop_heap(self.frontier.begin(), self.frontier.end())
            index = -self.frontier.back().second
            self.frontier.pop_back()
            self.divide(index)
            n_leaves += 1
            if n_leaves != self.max_leaves:
                self.open_children(&self.nodes[index])
            n_cells += (self.nodes[index].n + 64) * self.splitter.search.max_features
            if n_cells > CELLS_BETWEEN_SIGNALS:
                n_cells = 0
                with gil:
                    PyErr_CheckSignals()
                    raise_if_cancelled()
        return 0

    cdef inline Span span(self, Py_ssize_t index) noexcept nogil:
        return Span(
            self.source.entries + self.nodes[index].start, self.nodes[index].n,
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

    cdef int open(self, Py_ssize_t index) except -1 nogil:
        """Find the node's split, and queue the node if that is worth making."""
        cdef Node* node = &self.nodes[index]
        self.bound_scan(node)
        self.source.find(node, self.span(index))
        if node.split.cost < INFINITY:
            node.gain = self.objective.gain(node, self.span(index))
            if node.gain * (1 + 1e-12) >= self.least_gain:
                self.frontier.push_back(pair[double, int32_t](node.gain, -index))
                if self.max_leaves:
                    push_heap(self.frontier.begin(), self.frontier.end())
                return 0
        self.source.release(node)
        return 0

    cdef inline void bound_scan(self, const Node* node) noexcept nogil:
        cdef Scan* scan = &self.splitter.search.scan
        if not scan.is_constrained:
            return
        scan.lower, scan.upper = node.lower, node.upper
        if self.objective.criterion in (ABSOLUTE_ERROR, NEWTON):
            scan.lower, scan.upper = -INFINITY, INFINITY  # the means are not the values
        elif not self.rows.labels:
            scan.lower = (node.lower - node.target_origin) / self.objective.unit(node)
            scan.upper = (node.upper - node.target_origin) / self.objective.unit(node)

    cdef inline double impurity(self, Span span) noexcept nogil:
        """Weight times impurity. Leaves the rows' value in `values`."""
        cdef double weight = self.weigh(span)
        return weight * self.objective.summarize(span, weight, self.values.data())

    cdef int divide(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t side, first = self.nodes.size()
        cdef Family family
        cdef Span* spans = family.spans
        cdef Node* child
        self.nodes.resize(first + 2)
        self.sums.resize((first + 2) * self.n_lanes)
        cdef Node* node = &self.nodes[index]
        cdef double rough_cost = node.split.cost
        spans[0].sums, spans[1].sums = self.span(first).sums, self.span(first + 1).sums
        self.bound_scan(node)
        family.parent, family.children = node, &self.nodes[first]
        self.source.divide(self.span(index), &family)
        if node.split.cost != rough_cost:
            node.gain = self.objective.gain(node, self.span(index))
        node.left = first
        for side in range(2):
            child = &self.nodes[first + side]
            child.n, child.depth, child.slot = spans[side].n, node.depth + 1, -1
            child.weight = self.weigh(spans[side])
            child.target_origin, child.target_span = node.target_origin, node.target_span
            child.lower, child.upper = node.lower, node.upper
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

    cdef int open_children(self, Node* parent) except -1 nogil:
        """Without a parent, open the root."""
        cdef Family family
        cdef Py_ssize_t child, first = parent.left if parent else 0
        family.parent, family.children, family.splits[1] = parent, &self.nodes[first], False
        for child in range(2 if parent else 1):
            family.splits[child] = self.may_split(first + child)
            family.spans[child] = self.span(first + child)
        if parent or family.splits[0]:
            self.source.furnish(&family)
        for child in range(1, -1, -1):
            if family.splits[child]:
                self.open(first + child)
        return 0
