"""Prediction: sending raw rows down stored trees."""
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from .levels cimport has_level
from .matrix cimport Matrix, Values, value_at
from .portable cimport rarely, vectorized

import numpy as np


cdef enum:
    BLOCK_ROWS = 1024


cdef struct Splits:
    const int32_t* columns
    const double* thresholds
    const uint8_t* flags
    const int32_t* children
    const int32_t* level_sets  # NULL if the tree splits no category


cdef class Walker:
    """The routing arrays of a forest whose indices have been checked."""

    cdef const int64_t[::1] starts, level_starts
    cdef Splits splits
    cdef Py_ssize_t n_columns
    cdef object owners

    def __init__(self, forest):
        cdef const int32_t[::1] columns = forest.columns
        cdef const double[::1] thresholds = forest.thresholds
        cdef const uint8_t[::1] flags = forest.flags
        cdef const int32_t[:, ::1] children = forest.children
        cdef const int32_t[::1] level_sets = forest.level_sets
        self.owners = columns, thresholds, flags, children, level_sets
        self.n_columns = forest.n_columns
        self.starts, self.level_starts = forest.starts, forest.level_starts
        self.splits = Splits(
            &columns[0], &thresholds[0], &flags[0], &children[0, 0], &level_sets[0]
        )

    cdef int check_width(self, Matrix matrix) except -1:
        if matrix.values.n_columns != self.n_columns:
            raise ValueError(
                f"X has {matrix.values.n_columns} features, but the trees are expecting "
                f"{self.n_columns}."
            )
        return 0

    cdef void walk(
        self, Py_ssize_t tree, const Values* values, const int32_t* rows, int n,
        int32_t* places,
    ) noexcept nogil:
        """Write ~leaf, counted within the tree, for up to BLOCK_ROWS rows."""
        cdef int64_t first = self.starts[tree]
        cdef const int32_t* level_sets = NULL
        cdef int i
        if self.level_starts[tree] < self.level_starts[tree + 1]:
            level_sets = self.splits.level_sets + self.level_starts[tree]
        if first == self.starts[tree + 1]:
            for i in range(n):
                places[i] = ~0
            return
        descend(
            Splits(
                self.splits.columns + first, self.splits.thresholds + first,
                self.splits.flags + first, self.splits.children + 2 * first, level_sets,
            ),
            values[0], rows, n, places,
        )

    def leaves(self, Matrix matrix, const int32_t[::1] rows, Py_ssize_t tree):
        """The leaf of each of the rows, counted within the tree."""
        self.check_width(matrix)
        result = np.empty(rows.shape[0], dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef Py_ssize_t start
        with nogil:
            for start from 0 <= start < rows.shape[0] by BLOCK_ROWS:
                self.walk(
                    tree, &matrix.values, &rows[start],
                    min(BLOCK_ROWS, rows.shape[0] - start), &out[start],
                )
        return np.invert(result, out=result)

    def add_values(
        self, Matrix matrix, const int32_t[::1] rows, const double[:, ::1] values,
        const double[::1] weights, double[:, ::1] totals,
    ):
        """Add each tree's weighted leaf values to the rows' totals, in their order."""
        if weights.shape[0] != self.starts.shape[0] - 1:
            raise ValueError("The trees and their weights differ in number.")
        self.check_width(matrix)
        cdef int32_t[BLOCK_ROWS] places
        cdef Py_ssize_t start, tree, i, j, n, width = values.shape[1]
        cdef Py_ssize_t stride = totals.shape[1]
        cdef const double* own_values
        cdef double* out
        cdef double weight
        with nogil:
            for start from 0 <= start < rows.shape[0] by BLOCK_ROWS:
                n = min(BLOCK_ROWS, rows.shape[0] - start)
                for tree in range(weights.shape[0]):
                    self.walk(tree, &matrix.values, &rows[start], n, places)
                    out = &totals[start, tree * width % stride]
                    own_values = &values[self.starts[tree] + tree, 0]
                    weight = weights[tree]
                    if width == 1:
                        for i in range(n):
                            out[i * stride] += weight * own_values[~places[i]]
                        continue
                    for i in range(n):
                        for j in range(width):
                            out[i * stride + j] += (
                                weight * own_values[~places[i] * width + j]
                            )


cdef inline int32_t child_of(
    const Splits* splits, Py_ssize_t node, const Values* values, Py_ssize_t row
) noexcept nogil:
    cdef double value = value_at(values, row, splits.columns[node])
    cdef Py_ssize_t goes_right = value > splits.thresholds[node]
    if splits.level_sets and splits.flags[node] & CATEGORICAL:
        goes_right = (splits.flags[node] & MISSING_LEFT) == has_level(
            splits.level_sets + <Py_ssize_t>splits.thresholds[node], value
        )
    elif rarely(isnan(value)):
        goes_right = not splits.flags[node] & MISSING_LEFT
    return splits.children[2 * node + goes_right]


cdef vectorized descend(
    Splits splits, Values values, const int32_t* rows, int n, int32_t* places
) noexcept nogil:
    # Inside each branch the tests above have known answers, and so cost nothing.
    if values.starts or splits.level_sets:
        step_down(&splits, &values, rows, n, places)
    elif values.is_single:
        step_down(&splits, &values, rows, n, places)
    else:
        step_down(&splits, &values, rows, n, places)


cdef inline void step_down(
    const Splits* splits, const Values* values, const int32_t* rows, int n,
    int32_t* places,
) noexcept nogil:
    # All rows step down together and drop out at their leaves, without a branch.
    cdef int32_t[BLOCK_ROWS] moving
    cdef Py_ssize_t i, k, n_left, n_moving = n
    for i in range(n):
        places[i], moving[i] = child_of(splits, 0, values, rows[i]), i
    while n_moving:
        n_left = 0
        for k in range(n_moving):
            moving[n_left] = i = moving[k]
            n_left += places[i] >= 0
        n_moving = n_left
        for k in range(n_moving):
            i = moving[k]
            places[i] = child_of(splits, places[i], values, rows[i])
