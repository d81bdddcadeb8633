"""The tree grower, shared by all estimators.

A node is open once its best split is found and it waits in `frontier`. Depth-first and
best-first growth differ only in which open node is split next. A `HistogramBuilder`
supplies the nodes' statistics and their best splits.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..binning.dataset cimport DatasetView, BinnedDataset
from ..boosting.binned_predictor cimport BinnedPredictor
from ..common.thread_pool cimport ThreadPool
from .criteria cimport (
    ABSOLUTE_ERROR, ENTROPY, GINI, HELLINGER, NEWTON, POISSON, SQUARED_ERROR,
)
from .forest_writer cimport ForestWriter, GrownTree
from .histogram cimport StatLayout
from .histogram_builder cimport Siblings, HistogramBuilder
from .interactions cimport MAX_LIMIT, Interactions, add_to_path, clear_path, is_allowed
from .nodes cimport TreeNode
from .objective cimport Objective
from .pruning cimport prune
from .search_state cimport NodeData, SearchState, direction_of
from .split_scan cimport SplitScan
from .splitter cimport Splitter
from .unseen_values cimport UnseenRouter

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
    WORK_BETWEEN_SIGNALS = 1 << 24


@cython.final
cdef class Grower:
    """Grows trees one after another, and hands each to its `writer`."""

    cdef readonly ForestWriter writer
    cdef Splitter splitter
    cdef HistogramBuilder builder
    cdef BinnedPredictor predictor
    cdef Objective objective

    cdef Py_ssize_t max_features, max_depth, max_leaves
    cdef double min_split_rows, min_leaf_rows, min_split_share, min_leaf_share
    cdef double min_weight_share, min_decrease, ccp_alpha

    # Interaction constraints. Without any, `interaction_sets` is empty.
    cdef Interactions interactions
    cdef vector[int32_t] interaction_inputs
    cdef vector[uint64_t] interaction_sets, path_sets
    cdef bint tries_a_share

    # The current tree.
    cdef DatasetView dataset
    cdef StatLayout stats
    cdef int n_stats
    cdef double min_rows_to_split, min_leaf_weight, min_gain
    cdef vector[int64_t] sums
    cdef vector[double] values
    cdef vector[int8_t] directions
    cdef vector[TreeNode] nodes
    cdef vector[pair[double, int32_t]] frontier  # (gain, -index) of nodes to split
    cdef vector[int32_t] columns, parents  # kept only under interaction constraints

    def __init__(
        self, HistogramBuilder builder, *, criterion, bint is_random, max_features,
        max_depth, max_leaves, min_split_rows, min_leaf_rows, min_split_share,
        min_leaf_share, min_weight_share, min_decrease, ccp_alpha,
    ):
        if criterion not in CRITERIA:
            raise ValueError(
                f"criterion must be one of {list(CRITERIA)}, not {criterion!r}."
            )
        self.writer, self.predictor = ForestWriter(), BinnedPredictor()
        self.builder = builder
        self.splitter = builder.splitter = Splitter()
        self.objective = builder.objective = Objective(CRITERIA[criterion])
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
        """Set monotonic constraints per column: 1 increasing, -1 decreasing, 0 none."""
        self.directions.assign(&directions[0], &directions[0] + directions.shape[0])
        self.splitter.search.directions = self.directions.data()
        self.splitter.search.scan.is_constrained = True

    def limit_interactions(
        self, const int32_t[:, ::1] inputs, const uint64_t[:, ::1] sets, int limit,
        bint tries_a_share,
    ):
        """Set interaction constraints, in the form that `interactions.pxd` describes.

        With `tries_a_share`, `max_features` shrinks in step with a node's allowed columns.
        """
        cdef Interactions* rule = &self.interactions
        if limit > MAX_LIMIT:
            raise ValueError(f"The limit on a path's inputs must be at most {MAX_LIMIT}.")
        rule.n_slots, rule.n_words, rule.limit = inputs.shape[1], sets.shape[1], limit
        self.interaction_inputs.assign(
            &inputs[0, 0], &inputs[0, 0] + inputs.shape[0] * rule.n_slots
        )
        self.interaction_sets.assign(
            &sets[0, 0], &sets[0, 0] + sets.shape[0] * rule.n_words
        )
        self.path_sets.resize(rule.n_words)
        rule.inputs = self.interaction_inputs.data()
        rule.sets, rule.path_sets = self.interaction_sets.data(), self.path_sets.data()
        self.tries_a_share = tries_a_share

    def grow(
        self, BinnedDataset dataset, const double[::1] weights, uint64_t seed,
        const int32_t[::1] columns, Py_ssize_t bag_size, UnseenRouter unseen not None,
    ):
        """Grow a tree on the given columns. Fractional row limits refer to `bag_size`."""
        cdef double leaf_rows = max(
            self.min_leaf_rows, ceil(self.min_leaf_share * bag_size)
        )
        self.min_rows_to_split = max(
            self.min_split_rows, ceil(self.min_split_share * bag_size), 2 * leaf_rows
        )
        self.dataset = dataset.view
        self.builder.set_dataset(dataset, weights)
        self.splitter.columns.assign(&columns[0], &columns[0] + columns.shape[0])
        self.splitter.search.max_features = min(self.max_features, columns.shape[0])
        self.splitter.search.random_state = seed
        self.splitter.search.scan.min_rows = leaf_rows
        with nogil:
            self.prepare(leaf_rows > 1)
            self.init_root()
            self.split_nodes()
            if self.splitter.search.scan.has_unknown_criterion:
                raise NotImplementedError(
                    "split_scan.pxd lacks a branch for this criterion."
                )
            if self.ccp_alpha > 0:
                self.nodes.resize(prune(
                    self.nodes.data(), self.nodes.size(), self.sums.data(), self.n_stats,
                    self.ccp_alpha * self.nodes[0].weight,
                ))
            unseen.route(self.nodes.data(), self.nodes.size(), self.builder, self.splitter)
            self.writer.write(
                GrownTree(
                    self.nodes.data(), self.nodes.size(), self.n_stats, self.sums.data(),
                    self.builder.samples, self.splitter.search.level_sets,
                    self.builder.weight_unit,
                ),
                self.objective,
            )

    def set_leaf_values(self, const double[::1] values):
        """Replace the latest tree's leaf values, clipped to their monotonic bounds."""
        cdef TreeNode node
        cdef double* stored = self.writer.latest_values()
        for node in self.nodes:
            if not node.left:
                stored[~node.number] = min(
                    max(values[~node.number], node.lower), node.upper
                )

    def leaves(self, BinnedDataset dataset, ThreadPool thread_pool=None):
        """The leaf of each of the dataset's rows in the latest tree."""
        result = np.empty(dataset.view.n_rows, dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef bint was_grown_on = self.builder.n_samples == self.dataset.n_rows and (
            dataset is self.builder.dataset
            or dataset.view.origins == NULL and dataset.view.n_rows == self.dataset.n_real
            and dataset.view.bins.lowest == self.dataset.bins.lowest  # the same bins
        )
        self.predictor.set_dataset(dataset)
        self.predictor.thread_pool = thread_pool
        with nogil:
            if was_grown_on:
                self.builder.write_leaf_indices(self.nodes.data(), self.nodes.size(), out)
            else:
                self.predictor.find_leaves(
                    self.nodes.data(), self.nodes.size(), self.splitter.search.level_sets,
                    &out[0],
                )
        return result

    cdef int prepare(self, bint counts_rows) except -1 nogil:
        self.builder.init_stats(&self.stats, counts_rows)
        self.n_stats = self.stats.n_weights + self.stats.n_extra
        self.values.resize(self.dataset.n_outputs)
        self.objective.prepare(&self.dataset, &self.stats)
        self.splitter.prepare(&self.dataset, &self.stats)
        self.nodes.clear()
        self.sums.clear()
        self.frontier.clear()
        return 0

    cdef int init_root(self) except -1 nogil:
        cdef TreeNode* root
        self.nodes.resize(1)
        self.sums.resize(self.n_stats)
        root = &self.nodes[0]
        root.lower, root.upper = -INFINITY, INFINITY
        self.builder.init_root(root, self.sums.data())
        root.n = self.builder.n_samples
        if root.n == 0:
            raise ValueError("A tree needs a row of positive weight.")
        root.weight = self.total_weight(self.data_of(0))
        root.target_range = INFINITY
        self.min_gain = self.min_decrease * root.weight
        self.min_leaf_weight = self.min_weight_share * root.weight
        self.splitter.search.scan.min_weight = self.min_leaf_weight
        return self.open_children(NULL)

    cdef int split_nodes(self) except -1 nogil:
        cdef Py_ssize_t index, n_leaves = 1, work = 0
        while not self.frontier.empty() and n_leaves != self.max_leaves:
            if self.max_leaves:
                pop_heap(self.frontier.begin(), self.frontier.end())
            index = -self.frontier.back().second
            self.frontier.pop_back()
            self.apply_split(index)
            n_leaves += 1
            if n_leaves != self.max_leaves:
                self.open_children(&self.nodes[index])
            work += (self.nodes[index].n + 64) * self.splitter.search.max_features
            if work > WORK_BETWEEN_SIGNALS:
                work = 0
                with gil:
                    PyErr_CheckSignals()
                    raise_if_cancelled()
        return 0

    cdef inline NodeData data_of(self, Py_ssize_t index) noexcept nogil:
        return NodeData(
            self.builder.samples + self.nodes[index].start, self.nodes[index].n,
            self.sums.data() + index * self.n_stats,
        )

    cdef inline double total_weight(self, NodeData data) noexcept nogil:
        cdef int64_t weight = 0
        cdef int stat
        for stat in range(self.stats.n_weights):
            weight += data.sums[stat]
        return weight

    cdef bint may_split(self, Py_ssize_t index) noexcept nogil:
        cdef TreeNode* node = &self.nodes[index]
        return (
            node.depth < self.max_depth
            and node.n >= self.min_rows_to_split
            and node.weight >= 2 * self.min_leaf_weight
            and self.objective.is_impure(node, self.data_of(index))
        )

    cdef int open_node(self, Py_ssize_t index) except -1 nogil:
        """Find the node's best split, and queue the node if the gain is large enough."""
        cdef TreeNode* node = &self.nodes[index]
        self.bound_scan(node)
        self.builder.find_split(node, self.data_of(index))
        if node.split.cost < INFINITY:
            node.gain = self.objective.gain(node, self.data_of(index))
            if node.gain * (1 + 1e-12) >= self.min_gain:
                self.frontier.push_back(pair[double, int32_t](node.gain, -index))
                if self.max_leaves:
                    push_heap(self.frontier.begin(), self.frontier.end())
                return 0
        self.builder.release(node)
        return 0

    cdef inline void bound_scan(self, const TreeNode* node) noexcept nogil:
        """Give the scan the node's monotonic bounds, in fixed-point units."""
        cdef SplitScan* scan = &self.splitter.search.scan
        if not scan.is_constrained:
            return
        scan.lower, scan.upper = node.lower, node.upper
        if self.objective.criterion in (ABSOLUTE_ERROR, NEWTON):
            scan.lower, scan.upper = -INFINITY, INFINITY  # leaf values are not means
        elif not self.dataset.labels:
            scan.lower = (node.lower - node.target_origin) / self.objective.unit(node)
            scan.upper = (node.upper - node.target_origin) / self.objective.unit(node)

    cdef inline double impurity(self, NodeData data) noexcept nogil:
        """Weight times impurity. The rows' leaf value is written to `self.values`."""
        cdef double weight = self.total_weight(data)
        return weight * self.objective.evaluate_leaf(data, weight, self.values.data())

    cdef int apply_split(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t side, first = self.nodes.size()
        cdef Siblings siblings
        cdef NodeData* child_data = siblings.child_data
        cdef TreeNode* child
        cdef TreeNode blank
        memset(&blank, 0, sizeof(TreeNode))
        self.nodes.push_back(blank)
        self.nodes.push_back(blank)
        if self.sums.size() < <size_t>(first + 2) * self.n_stats:
            self.sums.resize(2 * (first + 2) * self.n_stats)
        cdef TreeNode* node = &self.nodes[index]
        cdef double binned_cost = node.split.cost
        child_data[0].sums = self.data_of(first).sums
        child_data[1].sums = self.data_of(first + 1).sums
        self.bound_scan(node)
        siblings.parent, siblings.children = node, &self.nodes[first]
        self.builder.apply_split(self.data_of(index), &siblings)
        if node.split.cost != binned_cost:
            node.gain = self.objective.gain(node, self.data_of(index))
        node.left = first
        for side in range(2):
            child = &self.nodes[first + side]
            child.n, child.depth, child.slot = child_data[side].n, node.depth + 1, -1
            child.weight = self.total_weight(child_data[side])
            child.target_origin, child.target_range = node.target_origin, node.target_range
            child.lower, child.upper = node.lower, node.upper
        if direction_of(&self.splitter.search, node.split.column):
            self.bound_children(node, child_data)
        return 0

    cdef void bound_children(
        self, const TreeNode* node, const NodeData* child_data
    ) noexcept nogil:
        """For a monotonic constraint, bound both subtrees by the children's mean value."""
        cdef bint falls = self.directions[node.split.column] < 0
        cdef double middle = 0.0
        cdef int side
        for side in range(2):
            self.impurity(child_data[side])
            middle += 0.5 * min(max(self.values[0], node.lower), node.upper)
        self.nodes[node.left + falls].upper = middle
        self.nodes[node.left + 1 - falls].lower = middle

    cdef int allow_columns(self, const TreeNode* parent) except -1 nogil:
        """Limit the search to the columns that may follow the path through `parent`."""
        cdef SearchState* search = &self.splitter.search
        cdef Py_ssize_t n_tried, n_allowed = 0
        cdef int32_t column, index = -1
        self.parents.resize(self.nodes.size())
        if parent:
            index = parent - self.nodes.data()
            self.parents[parent.left] = self.parents[parent.left + 1] = index
        else:
            self.parents[0], self.columns = -1, self.splitter.columns
        clear_path(&self.interactions)
        while index >= 0:
            add_to_path(&self.interactions, self.nodes[index].split.column)
            index = self.parents[index]
        for column in self.columns:
            if is_allowed(&self.interactions, column):
                search.columns[n_allowed] = column
                n_allowed += 1
        n_tried = self.max_features
        if self.tries_a_share and n_allowed:
            n_tried = 1 + (n_tried * n_allowed - 1) // <Py_ssize_t>self.columns.size()
        search.n_columns, search.max_features = n_allowed, min(n_tried, n_allowed)
        return 0

    cdef int open_children(self, TreeNode* parent) except -1 nogil:
        """Find the splits of the children of `parent`, or of the root if that is NULL."""
        cdef Siblings siblings
        cdef Py_ssize_t child, first = parent.left if parent else 0
        siblings.parent = parent
        siblings.children = &self.nodes[first]
        siblings.is_splittable[1] = False
        for child in range(2 if parent else 1):
            siblings.is_splittable[child] = self.may_split(first + child)
            siblings.child_data[child] = self.data_of(first + child)
        if not self.interaction_sets.empty() and (
            siblings.is_splittable[0] or siblings.is_splittable[1]
        ):
            self.allow_columns(parent)
        if parent or siblings.is_splittable[0]:
            self.builder.build_histograms(&siblings)
        for child in range(1, -1, -1):
            if siblings.is_splittable[child]:
                self.open_node(first + child)
        return 0
