"""Turning grown trees into the stored form: one set of arrays for all of them."""
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..common.routing cimport CATEGORICAL, MISSING_LEFT
from .nodes cimport list_splits_then_leaves
from .search_state cimport NodeData
from .splits cimport stored_level_set

import numpy as np


cdef class ForestWriter:
    """Collects trees. `skensemble._model.forest.Forest` describes the arrays."""

    def __init__(self):
        self.starts.push_back(0)
        self.level_starts.push_back(0)
        self.columns, self.thresholds, self.flags = Buffer(), Buffer(), Buffer()
        self.children, self.gains, self.level_sets = Buffer(), Buffer(), Buffer()
        self.values, self.leaf_rows = Buffer(), Buffer()
        self.leaf_weights, self.leaf_impurities = Buffer(), Buffer()

    def smooth_leaves(self, pseudo_counts, inverse_weights):
        """Add pseudo-counts of each class to the leaves of later trees.

        A class's count is multiplied by its share in the leaf's parent, so a class that is
        absent nearby gets none. `inverse_weights` undo the class weights, and are 1 for the
        lightest class. One pseudo-count weighs as much as the leaf's average row without
        class weights.
        """
        self.pseudo_counts, self.inverse_weights = pseudo_counts, inverse_weights

    cdef int write(self, GrownTree tree, Objective objective) except -1 nogil:
        cdef Py_ssize_t k, n_splits = tree.n_nodes // 2
        self.indices.resize(tree.n_nodes)
        list_splits_then_leaves(tree.nodes, tree.n_nodes, self.indices.data())
        for k in range(tree.n_nodes):
            tree.nodes[self.indices[k]].number = k if k < n_splits else ~(k - n_splits)
        self.write_splits(tree)
        self.write_leaves(tree, objective)
        self.starts.push_back(self.starts.back() + n_splits)
        self.level_starts.push_back(self.level_sets.size // 4)
        return 0

    cdef int write_splits(self, GrownTree tree) except -1 nogil:
        cdef Py_ssize_t number, size, n = tree.n_nodes // 2
        cdef int32_t* columns = <int32_t*>self.columns.extend(4 * n)
        cdef double* thresholds = <double*>self.thresholds.extend(8 * n)
        cdef uint8_t* flags = <uint8_t*>self.flags.extend(n)
        cdef int32_t* children = <int32_t*>self.children.extend(8 * n)
        cdef double* gains = <double*>self.gains.extend(8 * n)
        cdef const int32_t* level_set
        cdef const TreeNode* node
        for number in range(n):
            node = &tree.nodes[self.indices[number]]
            columns[number] = node.split.column
            thresholds[number] = node.split.threshold
            flags[number] = MISSING_LEFT if node.split.missing_left else 0
            children[2 * number] = tree.nodes[node.left].number
            children[2 * number + 1] = tree.nodes[node.left + 1].number
            gains[number] = node.gain * tree.weight_unit
            if node.split.levels >= 0:
                flags[number] |= CATEGORICAL
                thresholds[number] = (
                    self.level_sets.size // 4 - self.level_starts.back()
                )
                level_set = stored_level_set(&node.split, tree.level_sets)
                size = 4 * (1 + level_set[0])
                memcpy(self.level_sets.extend(size), level_set, size)
        return 0

    cdef int write_leaves(self, GrownTree tree, Objective objective) except -1 nogil:
        cdef Py_ssize_t index, leaf, n = tree.n_nodes // 2 + 1
        cdef bint has_classes = objective.dataset.labels != NULL
        cdef Py_ssize_t width = objective.dataset.n_outputs
        self.width = width = 1 if has_classes and width == 2 else width
        cdef double* values = <double*>self.values.extend(8 * n * width)
        cdef int32_t* leaf_rows = <int32_t*>self.leaf_rows.extend(4 * n)
        cdef double* weights = <double*>self.leaf_weights.extend(8 * n)
        cdef double* impurities = <double*>self.leaf_impurities.extend(
            0 if has_classes else 8 * n
        )
        cdef const TreeNode* node
        cdef double impurity
        for leaf in range(n):
            index = self.indices[n - 1 + leaf]
            node = &tree.nodes[index]
            leaf_rows[leaf] = node.n
            weights[leaf] = node.weight * tree.weight_unit
            impurity = objective.evaluate_leaf(
                NodeData(
                    tree.samples + node.start, node.n, tree.sums + index * tree.n_stats
                ),
                node.weight, values + leaf * width,
            )
            values[leaf * width] = min(max(values[leaf * width], node.lower), node.upper)
            if not has_classes:
                impurities[leaf] = impurity
        self.unsmoothed.clear()
        if not self.pseudo_counts.empty():
            self.unsmoothed.assign(values, values + n * width)
            for index in range(tree.n_nodes):
                if tree.nodes[index].left:
                    self.smooth_leaf(tree, index, tree.nodes[index].left, values)
                    self.smooth_leaf(tree, index, tree.nodes[index].left + 1, values)
        return 0

    cdef void smooth_leaf(
        self, GrownTree tree, Py_ssize_t parent, Py_ssize_t child, double* values
    ) noexcept nogil:
        cdef const TreeNode* leaf = &tree.nodes[child]
        if leaf.left:
            return
        cdef const int64_t* sums = tree.sums + child * tree.n_stats
        cdef const int64_t* parent_sums = tree.sums + parent * tree.n_stats
        cdef Py_ssize_t k, n_classes = self.pseudo_counts.size()
        cdef Py_ssize_t skipped = n_classes - self.width
        cdef double row = 0.0, in_root = 0.0, in_parent = 0.0, total = 0.0, others, mass
        for k in range(n_classes):
            row += sums[k] * self.inverse_weights[k] / leaf.n
            in_root += tree.sums[k] * self.inverse_weights[k]
            in_parent += parent_sums[k]
        values += ~leaf.number * self.width
        for k in range(n_classes):
            # The cap lets a leaf that holds most of a class in a tiny bag still predict it.
            others = in_root - tree.sums[k] * self.inverse_weights[k]
            mass = min(row * self.pseudo_counts[k], 0.5 * others)
            mass = sums[k] + mass * parent_sums[k] / in_parent
            total += mass
            if k >= skipped:
                values[k - skipped] = mass
        for k in range(self.width):
            values[k] /= total
        values[0] = min(max(values[0], leaf.lower), leaf.upper)

    cdef double* latest_values(self) noexcept nogil:
        cdef Py_ssize_t last = self.starts.size() - 2
        return <double*>self.values.data + (self.starts[last] + last) * self.width

    def last_values(self):
        """The leaf values of the latest tree, without pseudo-counts.

        A booster would treat the smoothing as error, and spend later rounds undoing it.
        """
        cdef Py_ssize_t n_leaves = self.indices.size() // 2 + 1
        cdef const double* values = self.latest_values()
        if not self.unsmoothed.empty():
            values = self.unsmoothed.data()
        copy = (<const char*>values)[:8 * n_leaves * self.width]
        return np.ndarray((n_leaves, self.width), None, copy)

    def drop_last(self):
        self.starts.pop_back()
        self.level_starts.pop_back()
        self.level_sets.size = 4 * self.level_starts.back()
        cdef Py_ssize_t n_splits = self.starts.back()
        cdef Py_ssize_t n_leaves = n_splits + self.starts.size() - 1
        self.flags.size = n_splits
        self.columns.size = 4 * n_splits
        self.thresholds.size = self.children.size = self.gains.size = 8 * n_splits
        self.values.size = 8 * n_leaves * self.width
        self.leaf_rows.size = 4 * n_leaves
        self.leaf_weights.size = 8 * n_leaves
        self.leaf_impurities.size = min(8 * n_leaves, self.leaf_impurities.size)

    def take_arrays(self):
        """Return the arrays of all trees so far, and reset the writer."""
        starts = np.array(self.starts, dtype=np.int64)
        level_starts = np.array(self.level_starts, dtype=np.int64)
        self.starts.resize(1)
        self.level_starts.resize(1)
        return {
            "starts": starts,
            "columns": self.columns.to_array(np.int32),
            "thresholds": self.thresholds.to_array(np.float64),
            "flags": self.flags.to_array(np.uint8),
            "children": self.children.to_array(np.int32).reshape(-1, 2),
            "gains": self.gains.to_array(np.float64),
            "level_starts": level_starts,
            "level_sets": self.level_sets.to_array(np.int32),
            "values": self.values.to_array(np.float64).reshape(-1, self.width),
            "leaf_rows": self.leaf_rows.to_array(np.int32),
            "leaf_weights": self.leaf_weights.to_array(np.float64),
            "leaf_impurities": self.leaf_impurities.to_array(np.float64),
        }
