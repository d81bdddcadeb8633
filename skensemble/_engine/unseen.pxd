cimport cython
from libcpp.vector cimport vector

from .nodes cimport Node
from .source cimport Source
from .splitter cimport Splitter


@cython.final
cdef class UnseenRouter:
    cdef const double[::1] weights, class_totals
    cdef vector[double] totals, factors, sums

    cdef int route(
        self, Node* nodes, Py_ssize_t n_nodes, Source source, Splitter splitter
    ) except -1 nogil
    cdef int weigh_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, Source source
    ) except -1 nogil
