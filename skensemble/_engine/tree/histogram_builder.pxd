from libc.stdint cimport int32_t, int64_t

from .histogram cimport Entry, Lanes
from .nodes cimport Node
from .objective cimport Objective
from .search_state cimport Span
from .splitter cimport Splitter
from ..binning.dataset cimport Table


cdef struct Family:
    # A node and its two children. A root is the first child of no parent.
    Node* parent
    Node* children
    Span[2] spans
    bint[2] splits  # whether the child is to be searched


cdef class Source:
    cdef Splitter splitter
    cdef Objective objective
    cdef Table table
    cdef Entry* entries
    cdef Py_ssize_t n_entries
    cdef double unit  # the weight that 1 stands for

    cdef int visit(self, Table table, const double[::1] weights) except -1
    cdef int lay_lanes(self, Lanes* lanes, bint counts_rows) except -1 nogil
    cdef int plant(self, Node* root, int64_t* sums) except -1 nogil
    cdef int divide(self, Span span, Family* family) except -1 nogil
    cdef void read_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil
    cdef int count_parts(self) noexcept nogil
    cdef Span part_of(self, const Node* node, int part) noexcept nogil
    cdef int furnish(self, Family* family) except -1 nogil
    cdef int find(self, Node* node, Span span) except -1 nogil
    cdef void release(self, Node* node) noexcept nogil
