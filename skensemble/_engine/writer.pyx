"""Turning grown trees into the stored form: one set of arrays for all of them."""
from libc.string cimport memcpy

from .amounts cimport target_of
from .traversal cimport MISSING_LEFT

import numpy as np


cdef object to_array(const void* first, Py_ssize_t n, dtype):
    result = np.empty(n, dtype=dtype)
    cdef uint8_t[::1] out = result.view(np.uint8)
    if n:
        memcpy(&out[0], first, out.shape[0])
    return result


cdef class ForestWriter:
    """Collects trees. `skensemble._fitting.forest.Forest` describes the arrays."""

    def __init__(self):
        self.starts.push_back(0)

    def __len__(self):
        return self.starts.size() - 1

    cdef int write(
        self, Node* nodes, Py_ssize_t n_nodes, const int64_t* sums, int n_lanes,
        const Rows* rows, const Entry* entries, double weight_unit,
    ) except -1 nogil:
        cdef Py_ssize_t index, n_splits = 0, n_leaves = 0
        cdef int label, first_label = rows.labels != NULL and rows.n_outputs == 2
        cdef Node* node
        self.width = rows.n_outputs - first_label
        for index in range(n_nodes):
            node = &nodes[index]
            node.number = n_splits if node.left else ~n_leaves
            n_splits += node.left != 0
            n_leaves += node.left == 0
        for index in range(n_nodes):
            node = &nodes[index]
            if node.left:
                self.columns.push_back(node.split.column)
                self.thresholds.push_back(node.split.threshold)
                self.flags.push_back(MISSING_LEFT * node.split.missing_left)
                self.children.push_back(nodes[node.left].number)
                self.children.push_back(nodes[node.left + 1].number)
                self.gains.push_back(node.gain * weight_unit)
                continue
            self.leaf_rows.push_back(node.n)
            self.leaf_weights.push_back(node.weight * weight_unit)
            if rows.labels:
                for label in range(first_label, rows.n_outputs):
                    self.values.push_back(sums[index * n_lanes + label] / node.weight)
            else:
                self.write_mean(node, rows, entries + node.start)
        self.starts.push_back(self.columns.size())
        return 0

    cdef int write_mean(
        self, const Node* leaf, const Rows* rows, const Entry* entries
    ) except -1 nogil:
        """From the true targets, measured from the first so that a pure leaf is exact."""
        cdef double first, shift, gap, variance = 0.0
        cdef Py_ssize_t i
        cdef int output
        for output in range(rows.n_outputs):
            first = target_of(rows, entries, output)
            shift = 0.0
            for i in range(1, leaf.n):
                shift += entries[i].weight * (target_of(rows, &entries[i], output) - first)
            shift /= leaf.weight
            for i in range(leaf.n):
                gap = target_of(rows, &entries[i], output) - first - shift
                variance += entries[i].weight / leaf.weight * gap * gap
            self.values.push_back(first + shift)
        self.leaf_impurities.push_back(variance / rows.n_outputs)
        return 0

    def last_values(self):
        """The leaf values of the latest tree."""
        cdef Py_ssize_t last = self.starts.size() - 2
        cdef Py_ssize_t first = (self.starts[last] + last) * self.width
        return to_array(
            &self.values[first], self.values.size() - first, np.float64
        ).reshape(-1, self.width)

    def drop_last(self):
        self.keep(len(self) - 1)

    cdef int keep(self, Py_ssize_t n_trees) except -1:
        self.starts.resize(n_trees + 1)
        cdef size_t n_splits = self.starts.back()
        cdef size_t n_leaves = n_splits + self.starts.size() - 1
        self.columns.resize(n_splits)
        self.thresholds.resize(n_splits)
        self.flags.resize(n_splits)
        self.children.resize(2 * n_splits)
        self.gains.resize(n_splits)
        self.values.resize(n_leaves * self.width)
        self.leaf_rows.resize(n_leaves)
        self.leaf_weights.resize(n_leaves)
        self.leaf_impurities.resize(min(n_leaves, self.leaf_impurities.size()))
        return 0

    def take_arrays(self):
        """Hand over all trees so far."""
        cdef Py_ssize_t n_splits = self.columns.size(), n_leaves = self.leaf_rows.size()
        arrays = {
            "starts": to_array(self.starts.data(), self.starts.size(), np.int64),
            "columns": to_array(self.columns.data(), n_splits, np.int32),
            "thresholds": to_array(self.thresholds.data(), n_splits, np.float64),
            "flags": to_array(self.flags.data(), n_splits, np.uint8),
            "children": to_array(
                self.children.data(), 2 * n_splits, np.int32
            ).reshape(-1, 2),
            "gains": to_array(self.gains.data(), n_splits, np.float64),
            "values": to_array(
                self.values.data(), self.values.size(), np.float64
            ).reshape(-1, self.width),
            "leaf_rows": to_array(self.leaf_rows.data(), n_leaves, np.int32),
            "leaf_weights": to_array(self.leaf_weights.data(), n_leaves, np.float64),
            "leaf_impurities": to_array(
                self.leaf_impurities.data(), self.leaf_impurities.size(), np.float64
            ),
        }
        self.keep(0)
        return arrays
