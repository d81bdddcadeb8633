from .histogram cimport Entry
from ..common.buffer cimport Buffer
from .histogram_pool cimport HistogramPool
from .splitter cimport Splitter
from ..binning.dataset cimport Table


cdef class Roots:
    cdef Buffer entry_memory, last_weights, change_memory
    cdef Entry* entries
    cdef Py_ssize_t n_entries
    cdef double unit  # the weight that 1 stands for
    cdef Table table
    cdef bint is_same_table

    cdef int visit(self, Table table) except -1
    cdef int plant(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram,
    ) except -2 nogil
