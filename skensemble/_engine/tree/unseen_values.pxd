cimport cython
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..boosting.binned_predictor cimport BinnedPredictor
from .histogram_builder cimport HistogramBuilder
from .nodes cimport TreeNode
from .splitter cimport Splitter


@cython.final
cdef class UnseenRouter:
    cdef const double[::1] class_totals
    cdef vector[double] totals, factors, sums
    cdef vector[int32_t] indices  # of the splits, and then of the leaves
    # For a sample of the real rows, if there is one.
    cdef BinnedPredictor predictor
    cdef const double[::1] counts
    cdef vector[int32_t] leaves

    cdef int route(
        self, TreeNode* nodes, Py_ssize_t n_nodes, HistogramBuilder builder,
        Splitter splitter,
    ) except -1 nogil
    cdef inline bint most_go_left(self, Py_ssize_t left) noexcept nogil
    cdef void choose_sides(self, TreeNode* nodes, Py_ssize_t n_nodes) noexcept nogil
    cdef int add_real_rows(
        self, TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets
    ) except -1 nogil
    cdef int weigh_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, HistogramBuilder builder
    ) except -1 nogil
