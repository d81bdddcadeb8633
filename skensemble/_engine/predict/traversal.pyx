"""Prediction by sending raw rows down the stored trees. It needs no preparation."""
cimport cython
from libc.math cimport isnan

from ..common.matrix cimport dense_value, value_at
from ..common.portable cimport run_vectorized, unlikely
from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right, number_goes_right

import numpy as np


cdef enum:
    BLOCK_ROWS = 1024
    FEW_ROWS = 3
    MAX_DENSE_VALUES = 1 << 17
    # Densifying this many values costs as much as one sparse traversal.
    VALUES_PER_TRAVERSAL = 40


@cython.final
cdef class RowBlock:
    """A block of rows. Sparse rows are made dense where that is faster than searching."""

    cdef MatrixView source, values
    cdef double[:, ::1] dense
    cdef int32_t[BLOCK_ROWS] rows, origins
    cdef Py_ssize_t n, max_rows

    def __init__(self, Matrix matrix, Py_ssize_t n_rows, Py_ssize_t n_trees):
        cdef const int64_t* starts = matrix.values.starts
        cdef Py_ssize_t n_all = matrix.values.n_rows, width = matrix.values.n_columns
        self.source = self.values = matrix.values
        self.max_rows = BLOCK_ROWS
        if starts and starts[n_all] < VALUES_PER_TRAVERSAL * n_trees * n_all and (
            width < 100 * n_trees * n_rows
        ):
            self.max_rows = max(min(MAX_DENSE_VALUES // width, BLOCK_ROWS, n_rows), 1)
            self.dense = np.zeros((self.max_rows, width))
            self.values = (<Matrix>Matrix(self.dense.base)).values

    cdef void load(self, const int32_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, index
        cdef const int64_t* starts = self.source.starts
        cdef bint densifies = starts != self.values.starts
        if densifies:
            for i in range(self.n):
                for index in range(starts[self.origins[i]], starts[self.origins[i] + 1]):
                    self.dense[i, self.source.indices[index]] = 0.0
        for i in range(n):
            self.origins[i], self.rows[i] = rows[i], i if densifies else rows[i]
        if densifies:
            for i in range(n):
                for index in range(starts[rows[i]], starts[rows[i] + 1]):
                    self.dense[i, self.source.indices[index]] = dense_value(
                        &self.source, 0, index
                    )
        self.n = n


@cython.final
cdef class ForestPredictor:
    """Traverses a `Forest`, whose indices must have been checked."""

    def __init__(self, forest):
        cdef const int32_t[::1] columns = forest.columns
        cdef const double[::1] thresholds = forest.thresholds
        cdef const uint8_t[::1] flags = forest.flags
        cdef const int32_t[:, ::1] children = forest.children
        cdef const int32_t[::1] level_sets = forest.level_sets
        self.owners = columns, thresholds, flags, children, level_sets
        self.n_columns = forest.n_columns
        self.starts, self.level_starts = forest.starts, forest.level_starts
        self.splits = SplitArrays(
            &columns[0], &thresholds[0], &flags[0], &children[0, 0], &level_sets[0]
        )

    cdef int check(self, Matrix matrix, const double[::1] weights) except -1:
        if matrix.values.n_columns != self.n_columns:
            raise ValueError(
                f"X has {matrix.values.n_columns} features, but the trees are expecting "
                f"{self.n_columns}."
            )
        if weights is not None and weights.shape[0] != self.starts.shape[0] - 1:
            raise ValueError("The trees and their weights differ in number.")
        return 0

    cdef SplitArrays splits_of(self, Py_ssize_t tree) noexcept nogil:
        cdef int64_t first = self.starts[tree]
        cdef const int32_t* level_sets = NULL
        if self.level_starts[tree] < self.level_starts[tree + 1]:
            level_sets = self.splits.level_sets + self.level_starts[tree]
        return SplitArrays(
            self.splits.columns + first, self.splits.thresholds + first,
            self.splits.flags + first, self.splits.children + 2 * first, level_sets,
        )

    cdef void traverse(
        self, Py_ssize_t tree, const MatrixView* values, const int32_t* rows, int n,
        int32_t* leaves,
    ) noexcept nogil:
        """Write the leaves, counted within the tree, of up to BLOCK_ROWS rows."""
        cdef SplitArrays splits = self.splits_of(tree)
        cdef int i, node
        if n <= FEW_ROWS or self.starts[tree] == self.starts[tree + 1]:
            for i in range(n):
                node = 0 if self.starts[tree] < self.starts[tree + 1] else ~0
                while node >= 0:
                    node = child_of(&splits, node, values, rows[i])
                leaves[i] = ~node
        else:
            run_vectorized(traverse_block, splits, values[0], rows, n, leaves)

    def leaves(self, Matrix matrix, const int32_t[::1] rows, Py_ssize_t tree):
        """The leaf of each of the rows, counted within the tree."""
        self.check(matrix, None)
        result = np.empty(rows.shape[0], dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef RowBlock block = RowBlock(matrix, rows.shape[0], 1)
        cdef Py_ssize_t start, size = block.max_rows
        with nogil:
            for start from 0 <= start < rows.shape[0] by size:
                block.load(&rows[start], min(size, rows.shape[0] - start))
                self.traverse(tree, &block.values, block.rows, block.n, &out[start])
        return result

    def add_values(
        self, Matrix matrix, Py_ssize_t start, Py_ssize_t stop, values,
        const double[::1] weights, totals, skipped,
    ):
        """Add each tree's weighted leaf values to these rows' totals, in their order."""
        self.check(matrix, weights)
        cdef Accumulator sums = make_accumulator(values, totals, skipped)
        cdef int32_t[BLOCK_ROWS] rows, leaves
        cdef RowBlock block = RowBlock(matrix, stop - start, weights.shape[0])
        cdef Py_ssize_t first, tree, i, n, size = block.max_rows
        with nogil:
            for first from start <= first < stop by size:
                n = min(size, stop - first)
                for i in range(n):
                    rows[i] = first + i
                block.load(rows, n)
                for tree in range(weights.shape[0]):
                    self.traverse(tree, &block.values, block.rows, n, leaves)
                    add_leaves(
                        sums, tree, self.starts[tree] + tree, weights[tree], first, n,
                        leaves,
                    )


cdef Accumulator make_accumulator(
    const double[:, ::1] values, double[:, ::1] totals, const uint8_t[:, ::1] skipped
) except *:
    if 0 in (totals.shape[1], values.shape[1]) or totals.shape[1] % values.shape[1]:
        raise ValueError("The leaves do not fit the totals.")
    cdef Accumulator sums = Accumulator(
        &values[0, 0], &totals[0, 0], values.shape[1], totals.shape[1], NULL, 0, NULL
    )
    if skipped is not None:
        sums.skipped, sums.skipped_stride = &skipped[0, 0], skipped.shape[1]
    return sums


cdef inline int32_t child_of(
    const SplitArrays* splits, Py_ssize_t node, const MatrixView* values, Py_ssize_t row
) noexcept nogil:
    cdef double value = value_at(values, row, splits.columns[node])
    # The flags matter only for categories and NaN, so the common case does not load them.
    cdef Py_ssize_t goes_right = value > splits.thresholds[node]
    if splits.level_sets and splits.flags[node] & CATEGORICAL:
        goes_right = level_goes_right(
            value, splits.level_sets + <Py_ssize_t>splits.thresholds[node],
            splits.flags[node] & MISSING_LEFT,
        )
    elif unlikely(isnan(value)):
        goes_right = number_goes_right(
            value, splits.thresholds[node], splits.flags[node] & MISSING_LEFT
        )
    return splits.children[2 * node + goes_right]


cdef inline void traverse_block(
    SplitArrays splits, MatrixView values, const int32_t* rows, int n, int32_t* nodes
) noexcept nogil:
    # The calls are identical, but each is compiled with its condition known, which removes
    # those tests from the loop.
    if values.starts or splits.level_sets:
        traverse_by_level(&splits, &values, rows, n, nodes)
    elif values.is_float32:
        traverse_by_level(&splits, &values, rows, n, nodes)
    else:
        traverse_by_level(&splits, &values, rows, n, nodes)
    cdef int i
    for i in range(n):
        nodes[i] = ~nodes[i]


cdef inline void traverse_by_level(
    const SplitArrays* splits, const MatrixView* values, const int32_t* rows, int n,
    int32_t* nodes,
) noexcept nogil:
    # All rows advance one level at a time, and drop out at their leaves.
    cdef int32_t[BLOCK_ROWS] active
    cdef Py_ssize_t i, k, n_remaining, n_active = n
    for i in range(n):
        nodes[i], active[i] = child_of(splits, 0, values, rows[i]), i
    while n_active:
        n_remaining = 0
        for k in range(n_active):
            active[n_remaining] = i = active[k]
            n_remaining += nodes[i] >= 0
        n_active = n_remaining
        for k in range(n_active):
            i = active[k]
            nodes[i] = child_of(splits, nodes[i], values, rows[i])
