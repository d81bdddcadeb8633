"""Choosing the side for values that a split did not see in training.

These are new levels, levels that the bag missed, and missing values if there were none.
They go where most of the real rows go. The tree's own weights cannot tell that, because
balancing, class weights and boosting all favour the rare rows.
"""
cimport cython
from libc.string cimport memcpy

from ..binning.dataset cimport DatasetView, BinnedDataset
from .histogram cimport WeightedSample
from .nodes cimport list_splits_then_leaves
from .search_state cimport NodeData, SearchState
from .splits cimport SplitInfo


@cython.final
cdef class UnseenRouter:
    """Estimates the real weight in a node by rescaling each class to its real total."""

    def __init__(self, const double[::1] class_totals):
        self.class_totals = class_totals

    def use_real_rows(self, BinnedDataset sample, const double[::1] counts):
        """Count a sample of the real rows, and use the bag only where none of them go.

        This is for bags that are not a random sample of their classes.
        """
        self.predictor, self.counts = BinnedPredictor(), counts
        self.predictor.set_dataset(sample)
        self.leaves.resize(len(sample))

    cdef int route(
        self, TreeNode* nodes, Py_ssize_t n_nodes, HistogramBuilder builder,
        Splitter splitter,
    ) except -1 nogil:
        cdef Py_ssize_t k
        cdef TreeNode* node
        self.indices.resize(n_nodes)
        list_splits_then_leaves(nodes, n_nodes, self.indices.data())
        self.weigh_leaves(nodes, n_nodes, builder)
        self.choose_sides(nodes, n_nodes)
        if self.predictor is not None:
            self.add_real_rows(nodes, n_nodes, splitter.search.level_sets)
            self.choose_sides(nodes, n_nodes)
        for k in range(n_nodes // 2):
            node = &nodes[self.indices[k]]
            if node.split.levels >= 0 and (
                node.split.missing_left != self.most_go_left(node.left)
            ):
                list_unseen_levels(&node.split, splitter)
        return 0

    cdef inline bint most_go_left(self, Py_ssize_t left) noexcept nogil:
        # The margin keeps rounding from breaking a tie.
        return self.totals[left] > self.totals[left + 1] * (1 + 1e-11)

    cdef void choose_sides(self, TreeNode* nodes, Py_ssize_t n_nodes) noexcept nogil:
        """Choose the side for missing values at the splits that saw none."""
        cdef Py_ssize_t k, index, left
        for k in range(n_nodes // 2 - 1, -1, -1):
            index = self.indices[k]
            left = nodes[index].left
            self.totals[index] = self.totals[left] + self.totals[left + 1]
            if not nodes[index].split.saw_missing:
                nodes[index].split.missing_left = self.most_go_left(left)

    cdef int add_real_rows(
        self, TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets
    ) except -1 nogil:
        cdef Py_ssize_t index, n_splits = 0
        cdef double total = self.totals[0]
        for index in range(n_nodes):
            nodes[index].number = n_splits if nodes[index].left else ~index
            n_splits += nodes[index].left != 0
        self.predictor.find_leaves(nodes, n_nodes, level_sets, self.leaves.data())
        # The whole bag counts for as much as one row of the sample.
        for index in range(self.counts.shape[0]):
            self.totals[self.leaves[index]] += total * self.counts[index]
        return 0

    cdef int weigh_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, HistogramBuilder builder
    ) except -1 nogil:
        cdef const DatasetView* dataset = &builder.dataset.view
        cdef Py_ssize_t leaf, k, n_classes = dataset.n_outputs if dataset.labels else 1
        cdef Py_ssize_t n_leaves = n_nodes // 2 + 1
        cdef const int32_t* leaves = &self.indices[n_leaves - 1]
        cdef int part, n_parts = builder.count_partitions()
        cdef double* sums
        self.totals.assign(n_nodes, 0.0)
        self.factors.assign(n_classes, 0.0)
        self.sums.assign(n_leaves * n_classes, 0.0)
        for leaf in range(n_leaves):
            sums = &self.sums[leaf * n_classes]
            for part in range(n_parts):
                add_weights(dataset, builder.partition_of(&nodes[leaves[leaf]], part), sums)
            for k in range(n_classes):
                self.factors[k] += sums[k]
        if dataset.labels:
            scale_classes(self.factors.data(), &self.class_totals[0], n_classes)
        else:
            self.factors[0] = 1.0
        for leaf in range(n_leaves):
            sums = &self.sums[leaf * n_classes]
            for k in range(n_classes):
                self.totals[leaves[leaf]] += sums[k] * self.factors[k]
        return 0


cdef inline void add_weights(
    const DatasetView* dataset, NodeData data, double* sums
) noexcept nogil:
    """Add each row's sample weight to the sum of its class."""
    cdef const WeightedSample* samples = data.samples
    cdef const double* weights = dataset.weights
    cdef Py_ssize_t i, row
    cdef int32_t n_second = 0
    if weights == NULL and dataset.labels == NULL:
        sums[0] += data.n
    elif weights == NULL and dataset.n_outputs == 2:
        for i in range(data.n):
            n_second += samples[i].stat
        sums[0], sums[1] = sums[0] + (data.n - n_second), sums[1] + n_second
    else:
        for i in range(data.n):
            row = dataset.origins[samples[i].row] if dataset.origins else samples[i].row
            sums[samples[i].stat if dataset.labels else 0] += (
                weights[row] if weights else 1.0
            )


cdef inline void scale_classes(
    double* in_bag, const double* real, Py_ssize_t n_classes
) noexcept nogil:
    """Replace each class's weight in the bag by the factor to its real weight."""
    cdef double total = 0.0
    cdef Py_ssize_t k
    for k in range(n_classes):
        total += real[k]
    for k in range(n_classes):
        # The small term gives a tie to the side of the larger class.
        in_bag[k] = real[k] / in_bag[k] * (1 + 1e-7 * real[k] / total) if in_bag[k] else 0.0


cdef int list_unseen_levels(SplitInfo* split, Splitter splitter) except -1 nogil:
    """Rewrite the level sets so that unseen levels go opposite to the missing values.

    They must be listed, because unlisted levels follow the missing values. The level after
    the column's last stands for any new one.
    """
    cdef SearchState* search = &splitter.search
    cdef int32_t level, k = 0, n_levels = search.dataset.n_levels[split.column]
    splitter.reserve_levels(n_levels + 1)
    cdef const int32_t* left = search.level_sets + split.levels
    cdef const int32_t* kept = left if split.missing_left else left + 1 + left[0]
    cdef int32_t* first = search.level_sets + search.n_level_items
    cdef int32_t* rest = first + 1 + kept[0] if split.missing_left else first
    rest[0] = 0
    for level in range(n_levels + 1):
        if k < kept[0] and kept[1 + k] == level:
            k += 1
        else:
            rest[0] += 1
            rest[rest[0]] = level
    memcpy(first if split.missing_left else rest + 1 + rest[0], kept, 4 * (1 + kept[0]))
    split.levels = search.n_level_items
    return splitter.keep_level_sets(split)
