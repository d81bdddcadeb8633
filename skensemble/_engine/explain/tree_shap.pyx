"""Exact path-dependent TreeSHAP, for a block of rows at a time."""
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from .shap_paths cimport LANES, Step, Walk, visit_all
from ..common.matrix cimport Matrix, value_at
from ..common.portable cimport vectorized

import numpy as np
from scipy.special import roots_sh_legendre


cdef enum:
    FEW_ROWS = 5  # so few are quicker one by one


cdef class Shapley:
    """A checked forest, whose column j is column `used[j]` of the rows to explain.

    That column encodes the user's column `sources[j]`, which gets its credit.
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
    cdef vector[vector[double]] rules  # by their number of points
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
            self.weigh(tree, &leaf_weights[self.starts[tree] + tree])
            self.n_points.push_back((self.trace(tree) + 1) // 2)
        self.rules.resize(max(self.n_points) + 1)
        for n in set(self.n_points) - {0}:
            self.rules[n] = np.concatenate(roots_sh_legendre(n))

    cdef int weigh(self, Py_ssize_t tree, const double* leaf_weights) except -1:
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

    cdef int trace(self, Py_ssize_t tree) except -1:
        """Fill `previous`, and return the most distinct columns on any path."""
        cdef Py_ssize_t split, above, side, child, first = self.starts[tree]
        cdef Py_ssize_t n = self.starts[tree + 1] - first
        cdef vector[int32_t] parents = vector[int32_t](n, -1)
        cdef vector[int32_t] depths = vector[int32_t](n), counts = vector[int32_t](n)
        cdef int most = 0
        for split in range(n):
            above = parents[split]
            while above >= 0 and (
                self.sources[self.columns[first + above]]
                != self.sources[self.columns[first + split]]
            ):
                above = parents[above]
            self.previous[first + split] = 0 if above < 0 else depths[above] + 1
            counts[split] += above < 0
            most = max(most, counts[split])
            self.depth = max(self.depth, depths[split] + 1)
            for side in range(2):
                child = self.children[first + split, side]
                if child >= 0 and depths[child] <= depths[split]:
                    parents[child], depths[child] = split, depths[split] + 1
                    counts[child] = counts[split]
        return most

    def explain(self, Matrix matrix, Py_ssize_t first_row, double[:, :, ::1] out):
        """Add to `out`, by row, column and score, for the rows from `first_row` on.

        Where there are more scores than a leaf has values, the trees take them in turn.
        """
        cdef Py_ssize_t n_used = self.used.shape[0], n_scores = out.shape[2]
        cdef Py_ssize_t size = (self.depth + 1) * self.rules.size() * LANES
        cdef vector[double] cells = vector[double](n_used * LANES), credits
        cdef vector[double] products = vector[double](size, 1.0)
        cdef vector[double] sums = vector[double](size * self.values.shape[1])
        cdef vector[Step] path = vector[Step](self.depth + 1)
        cdef Py_ssize_t start = 0, n, lanes, tree, i, j, k
        cdef Walk walk
        walk.width, walk.n_scores = self.values.shape[1], n_scores
        walk.cells, walk.path = cells.data(), path.data()
        walk.products, walk.sums = products.data(), sums.data()
        with nogil:
            while start < out.shape[0]:
                lanes = LANES if out.shape[0] - start > FEW_ROWS else 1
                n = min(lanes, out.shape[0] - start)
                credits.assign(n_used * n_scores * lanes, 0.0)
                for i in range(n):
                    for j in range(n_used):
                        cells[j * lanes + i] = value_at(
                            &matrix.values, first_row + start + i, self.used[j]
                        )
                for tree in range(self.starts.shape[0] - 1):
                    if self.n_points[tree]:
                        self.point_at(tree, &walk)
                        walk.credits = &credits[tree * walk.width % n_scores * lanes]
                        credit_tree(walk, lanes)
                for i in range(n):
                    for j in range(n_used):
                        for k in range(n_scores):
                            out[start + i, self.sources[j], k] += credits[
                                (j * n_scores + k) * lanes + i
                            ]
                start += n

    cdef void point_at(self, Py_ssize_t tree, Walk* walk) noexcept nogil:
        cdef Py_ssize_t first = self.starts[tree]
        walk.columns, walk.thresholds = &self.columns[first], &self.thresholds[first]
        walk.flags, walk.children = &self.flags[first], &self.children[first, 0]
        walk.level_sets = &self.level_sets[self.level_starts[tree]]
        walk.previous, walk.shares = &self.previous[first], &self.shares[2 * first]
        walk.values = &self.values[first + tree, 0]
        walk.n_points = self.n_points[tree]
        walk.points = self.rules[walk.n_points].data()


cdef vectorized credit_tree(Walk walk, Py_ssize_t lanes) noexcept nogil:
    # In each branch the loops over lanes have a known length.
    if lanes == LANES:
        visit_all(&walk, LANES)
    else:
        visit_all(&walk, 1)
