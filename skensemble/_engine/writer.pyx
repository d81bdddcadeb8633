"""Turning grown trees into the stored form: one set of arrays for all of them."""
from libc.stdint cimport int32_t, uint8_t

from .amounts cimport target_of
from .traversal cimport MISSING_LEFT

import numpy as np


cdef class ForestWriter:
    """Collects trees. `skensemble._fitting.forest.Forest` describes the arrays."""

    def __init__(self):
        self.starts.push_back(0)
        self.columns, self.thresholds, self.flags = Buffer(), Buffer(), Buffer()
        self.children, self.gains, self.values = Buffer(), Buffer(), Buffer()
        self.leaf_rows, self.leaf_weights = Buffer(), Buffer()
        self.leaf_impurities = Buffer()

    cdef int write(
        self, Node* nodes, Py_ssize_t n_nodes, const int64_t* sums, int n_lanes,
        const Rows* rows, const Entry* entries, double weight_unit,
    ) except -1 nogil:
        cdef Py_ssize_t index, leaf, label, n_splits = 0, n_leaves = 0
        cdef int first_label = rows.labels != NULL and rows.n_outputs == 2
        cdef Node* node
        for index in range(n_nodes):
            node = &nodes[index]
            node.number = n_splits if node.left else ~n_leaves
            n_splits += node.left != 0
            n_leaves += node.left == 0
        self.write_splits(nodes, n_nodes, weight_unit)

        self.width = rows.n_outputs - first_label
        cdef double* values = <double*>self.values.extend(8 * n_leaves * self.width)
        cdef int32_t* leaf_rows = <int32_t*>self.leaf_rows.extend(4 * n_leaves)
        cdef double* weights = <double*>self.leaf_weights.extend(8 * n_leaves)
        cdef double* impurities = <double*>self.leaf_impurities.extend(
            0 if rows.labels else 8 * n_leaves
        )
        for index in range(n_nodes):
            node = &nodes[index]
            if node.left:
                continue
            leaf = ~node.number
            leaf_rows[leaf] = node.n
            weights[leaf] = node.weight * weight_unit
            if rows.labels:
                for label in range(self.width):
                    values[leaf * self.width + label] = (
                        sums[index * n_lanes + first_label + label] / node.weight
                    )
            else:
                impurities[leaf] = write_means(
                    node, rows, entries + node.start, values + leaf * self.width
                )
        self.starts.push_back(self.starts.back() + n_splits)
        return 0

    cdef int write_splits(
        self, const Node* nodes, Py_ssize_t n_nodes, double weight_unit
    ) except -1 nogil:
        cdef Py_ssize_t index, n = n_nodes // 2
        cdef int32_t* columns = <int32_t*>self.columns.extend(4 * n)
        cdef double* thresholds = <double*>self.thresholds.extend(8 * n)
        cdef uint8_t* flags = <uint8_t*>self.flags.extend(n)
        cdef int32_t* children = <int32_t*>self.children.extend(8 * n)
        cdef double* gains = <double*>self.gains.extend(8 * n)
        cdef const Node* node
        for index in range(n_nodes):
            node = &nodes[index]
            if node.left:
                columns[node.number] = node.split.column
                thresholds[node.number] = node.split.threshold
                flags[node.number] = MISSING_LEFT * node.split.missing_left
                children[2 * node.number] = nodes[node.left].number
                children[2 * node.number + 1] = nodes[node.left + 1].number
                gains[node.number] = node.gain * weight_unit
        return 0

    def last_values(self):
        """The leaf values of the latest tree."""
        cdef Py_ssize_t last = self.starts.size() - 2
        cdef Py_ssize_t first = 8 * (self.starts[last] + last) * self.width
        copy = self.values.data[first:self.values.size]
        return np.frombuffer(copy).reshape(-1, self.width)

    def drop_last(self):
        self.starts.pop_back()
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
        """Hand over all trees so far."""
        starts = np.array(self.starts, dtype=np.int64)
        self.starts.resize(1)
        return {
            "starts": starts,
            "columns": self.columns.to_array(np.int32),
            "thresholds": self.thresholds.to_array(np.float64),
            "flags": self.flags.to_array(np.uint8),
            "children": self.children.to_array(np.int32).reshape(-1, 2),
            "gains": self.gains.to_array(np.float64),
            "values": self.values.to_array(np.float64).reshape(-1, self.width),
            "leaf_rows": self.leaf_rows.to_array(np.int32),
            "leaf_weights": self.leaf_weights.to_array(np.float64),
            "leaf_impurities": self.leaf_impurities.to_array(np.float64),
        }


cdef double write_means(
    const Node* leaf, const Rows* rows, const Entry* entries, double* means
) noexcept nogil:
    """Write the means of the true targets, and return their variance."""
    cdef double first, shift, gap, variance = 0.0
    cdef Py_ssize_t i
    cdef int output
    for output in range(rows.n_outputs):
        # Measuring from the first row keeps a pure leaf exact.
        first = target_of(rows, entries, output)
        shift = 0.0
        for i in range(1, leaf.n):
            shift += entries[i].weight * (target_of(rows, &entries[i], output) - first)
        shift /= leaf.weight
        for i in range(leaf.n):
            gap = target_of(rows, &entries[i], output) - first - shift
            variance += entries[i].weight / leaf.weight * gap * gap
        means[output] = first + shift
    return variance / rows.n_outputs
