"""Exact path-dependent TreeSHAP, for a block of rows at a time."""
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, value_at
from ..common.portable cimport run_vectorized
from .shap_paths cimport BLOCK_ROWS, PathElement, ShapState, visit_all

import numpy as np
from scipy.special import roots_sh_legendre


cdef enum:
    FEW_ROWS = 5  # this few rows are faster one at a time


cdef class TreeShap:
    """Explains a checked forest, whose column j is column `used[j]` of the given rows.

    Its contribution is added to the user's column `sources[j]`.
    """

    cdef const int64_t[::1] starts, level_starts
    cdef const int32_t[::1] used, sources, columns, level_sets
    cdef const double[::1] thresholds
    cdef const uint8_t[::1] flags
    cdef const int32_t[:, ::1] children
    cdef const double[:, ::1] values
    cdef vector[double] shares  # of each child, in its parent's weight
    cdef vector[int32_t] previous  # the depth of the last edge on a split's column, or 0
    cdef vector[int32_t] n_points  # of each tree
    # Gauss-Legendre points and weights, by their number.
    cdef vector[vector[double]] quadratures
    cdef Py_ssize_t depth

    def __init__(self, forest, used, sources):
        self.sources = sources
        self.starts, self.level_starts = forest.starts, forest.level_starts
        self.used, self.columns, self.level_sets = used, forest.columns, forest.level_sets
        self.thresholds, self.flags = forest.thresholds, forest.flags
        self.children, self.values = forest.children, forest.values
        self.shares.resize(2 * self.columns.shape[0])
        self.previous.resize(self.columns.shape[0])
        cdef const double[::1] leaf_weights = forest.leaf_weights
        cdef Py_ssize_t tree
        for tree in range(self.starts.shape[0] - 1):
            self.compute_shares(tree, &leaf_weights[self.starts[tree] + tree])
            self.n_points.push_back((self.link_repeated_columns(tree) + 1) // 2)
        self.quadratures.resize(max(self.n_points) + 1)
        for n in set(self.n_points) - {0}:
            self.quadratures[n] = np.concatenate(roots_sh_legendre(n))

    cdef int compute_shares(self, Py_ssize_t tree, const double* leaf_weights) except -1:
        cdef Py_ssize_t split, side, child, first = self.starts[tree]
        cdef vector[double] totals = vector[double](self.starts[tree + 1] - first)
        cdef double[2] weights
        for split in range(<Py_ssize_t>totals.size() - 1, -1, -1):
            for side in range(2):
                child = self.children[first + split, side]
                weights[side] = leaf_weights[~child] if child < 0 else totals[child]
            totals[split] = weights[0] + weights[1]
            for side in range(2):
                self.shares[2 * (first + split) + side] = weights[side] / totals[split]
        return 0

    cdef int link_repeated_columns(self, Py_ssize_t tree) except -1:
        """Fill `previous`, and return the most distinct columns on any path."""
        cdef Py_ssize_t split, above, side, child, first = self.starts[tree]
        cdef Py_ssize_t n = self.starts[tree + 1] - first
        cdef vector[int32_t] parents = vector[int32_t](n, -1)
        cdef vector[int32_t] depths = vector[int32_t](n), counts = vector[int32_t](n)
        cdef int max_columns = 0
        for split in range(n):
            above = parents[split]
            while above >= 0 and (
                self.sources[self.columns[first + above]]
                != self.sources[self.columns[first + split]]
            ):
                above = parents[above]
            self.previous[first + split] = 0 if above < 0 else depths[above] + 1
            counts[split] += above < 0
            max_columns = max(max_columns, counts[split])
            self.depth = max(self.depth, depths[split] + 1)
            for side in range(2):
                child = self.children[first + split, side]
                if child >= 0 and depths[child] <= depths[split]:
                    parents[child], depths[child] = split, depths[split] + 1
                    counts[child] = counts[split]
        return max_columns

    def explain(self, Matrix matrix, Py_ssize_t first_row, double[:, :, ::1] out):
        """Add the SHAP values of the rows from `first_row` on to `out[row, column, score]`.

        If there are more scores than a leaf has values, the trees cycle through the scores.
        """
        cdef Py_ssize_t n_used = self.used.shape[0], n_scores = out.shape[2]
        cdef Py_ssize_t size = (self.depth + 1) * self.quadratures.size() * BLOCK_ROWS
        cdef vector[double] x = vector[double](n_used * BLOCK_ROWS), contributions
        cdef vector[double] products = vector[double](size, 1.0)
        cdef vector[double] sums = vector[double](size * self.values.shape[1])
        cdef vector[PathElement] path = vector[PathElement](self.depth + 1)
        cdef Py_ssize_t start = 0, n, n_rows, tree, i, j, k
        cdef ShapState state
        state.width, state.n_scores = self.values.shape[1], n_scores
        state.x, state.path = x.data(), path.data()
        state.products, state.sums = products.data(), sums.data()
        with nogil:
            while start < out.shape[0]:
                n_rows = BLOCK_ROWS if out.shape[0] - start > FEW_ROWS else 1
                n = min(n_rows, out.shape[0] - start)
                contributions.assign(n_used * n_scores * n_rows, 0.0)
                for i in range(n):
                    for j in range(n_used):
                        x[j * n_rows + i] = value_at(
                            &matrix.values, first_row + start + i, self.used[j]
                        )
                for tree in range(self.starts.shape[0] - 1):
                    if self.n_points[tree]:
                        self.select_tree(tree, &state)
                        state.contributions = &contributions[
                            tree * state.width % n_scores * n_rows
                        ]
                        run_vectorized(explain_tree, state, n_rows)
                for i in range(n):
                    for j in range(n_used):
                        for k in range(n_scores):
                            out[start + i, self.sources[j], k] += contributions[
                                (j * n_scores + k) * n_rows + i
                            ]
                start += n

    cdef void select_tree(self, Py_ssize_t tree, ShapState* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[tree]
        state.columns, state.thresholds = &self.columns[first], &self.thresholds[first]
        state.flags, state.children = &self.flags[first], &self.children[first, 0]
        state.level_sets = &self.level_sets[self.level_starts[tree]]
        state.previous, state.shares = &self.previous[first], &self.shares[2 * first]
        state.values = &self.values[first + tree, 0]
        state.n_points = self.n_points[tree]
        state.points = self.quadratures[state.n_points].data()


cdef inline void explain_tree(ShapState state, Py_ssize_t n_rows) noexcept nogil:
    # A constant number of rows lets the compiler vectorise or remove the inner loops.
    if n_rows == BLOCK_ROWS:
        visit_all(&state, BLOCK_ROWS)
    else:
        visit_all(&state, 1)
