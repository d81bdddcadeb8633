from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..tree.nodes cimport Node
from ..binning.dataset cimport Table


cdef struct Step:
    const uint8_t* sides
    int32_t column
    int32_t[2] children  # for each side, a leaf's number, or ~node for a split


cdef struct Sweep:
    # A split near the root. Nodes there have names of one byte.
    const uint8_t* codes  # of its column
    uint8_t name, left, missing  # the names of itself and of two destinations
    uint8_t first_undecided, first_right


cdef class Router:
    cdef Table table
    cdef vector[vector[uint8_t]] columns  # of the table's codes, copied when first used
    cdef vector[uint8_t] sides
    cdef vector[Step] steps
    cdef vector[Sweep] sweeps
    cdef vector[int32_t] named  # for each name, a leaf's number or ~node

    cdef int visit(self, Table table) except -1
    cdef int route(
        self, const Node* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil
    cdef int plan_sweeps(self, const Node* nodes) except -1 nogil
    cdef const uint8_t* column(self, Py_ssize_t column) except NULL nogil
