cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from .histogram cimport Lanes, Planes
from ..common.buffer cimport Buffer
from .search_state cimport Keyed, Level, Search, Span
from .splits cimport Split
from ..binning.dataset cimport Rows


@cython.final
cdef class Splitter:
    cdef Search search
    cdef vector[int64_t] planes, listed_sums, stamps
    cdef vector[double] numbers
    cdef vector[int32_t] lanes, columns, places
    cdef vector[uint8_t] spread_codes
    cdef vector[uint64_t] members
    cdef vector[Level] levels
    cdef vector[Keyed] keyed
    cdef Buffer values, scratch, level_sets

    cdef int prepare(self, const Rows* rows, const Lanes* lanes) except -1 nogil
    cdef int find(self, Span node, const Planes* whole, Split* best) except -1 nogil
    cdef int begin(self, Span node) except -1 nogil
    cdef int reserve_levels(self, Py_ssize_t n_levels) except -1 nogil
    cdef int keep(self, const Split* best) except -1 nogil
    cdef void divide(self, Span node, Split* split, Span* children) noexcept nogil
    cdef void fill_whole(self, Span node, Planes whole, int64_t sign) noexcept nogil
    cdef void sum_rows(self, Span node) noexcept nogil
