from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from .buckets cimport Entry
from .buffer cimport Buffer
from .nodes cimport Node
from .table cimport Rows


cdef class ForestWriter:
    cdef vector[int64_t] starts
    cdef Buffer columns, thresholds, flags, children, gains
    cdef Buffer values, leaf_rows, leaf_weights, leaf_impurities
    cdef Py_ssize_t width

    cdef int write(
        self, Node* nodes, Py_ssize_t n_nodes, const int64_t* sums, int n_lanes,
        const Rows* rows, const Entry* entries, double weight_unit,
    ) except -1 nogil
    cdef int write_splits(
        self, const Node* nodes, Py_ssize_t n_nodes, double weight_unit
    ) except -1 nogil
