from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from .buckets cimport Entry
from .nodes cimport Node
from .table cimport Rows


cdef class ForestWriter:
    cdef vector[int64_t] starts
    cdef vector[int32_t] columns, children, leaf_rows
    cdef vector[uint8_t] flags
    cdef vector[double] thresholds, gains, values, leaf_weights, leaf_impurities
    cdef Py_ssize_t width

    cdef int write(
        self, Node* nodes, Py_ssize_t n_nodes, const int64_t* sums, int n_lanes,
        const Rows* rows, const Entry* entries, double weight_unit,
    ) except -1 nogil
    cdef int write_mean(
        self, const Node* leaf, const Rows* rows, const Entry* entries
    ) except -1 nogil
    cdef int keep(self, Py_ssize_t n_trees) except -1
