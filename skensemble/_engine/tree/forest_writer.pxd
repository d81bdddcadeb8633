from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from ..common.buffer cimport Buffer
from .histogram cimport WeightedSample
from .nodes cimport TreeNode
from .objective cimport Objective


cdef struct GrownTree:
    TreeNode* nodes
    Py_ssize_t n_nodes, n_stats
    int64_t* sums
    WeightedSample* samples
    const int32_t* level_sets
    double weight_unit


cdef class ForestWriter:
    cdef vector[int64_t] starts, level_starts
    cdef Buffer columns, thresholds, flags, children, gains, level_sets
    cdef Buffer values, leaf_rows, leaf_weights, leaf_impurities
    cdef Py_ssize_t width
    cdef vector[int32_t] indices  # of the latest tree's splits, and then of its leaves
    cdef vector[double] pseudo_counts, inverse_weights  # of each class, or empty
    cdef vector[double] unsmoothed  # the latest tree's values, if it has pseudo-counts

    cdef int write(self, GrownTree tree, Objective objective) except -1 nogil
    cdef void smooth_leaf(
        self, GrownTree tree, Py_ssize_t parent, Py_ssize_t child, double* values
    ) noexcept nogil
    cdef double* latest_values(self) noexcept nogil
    cdef int write_splits(self, GrownTree tree) except -1 nogil
    cdef int write_leaves(self, GrownTree tree, Objective objective) except -1 nogil
