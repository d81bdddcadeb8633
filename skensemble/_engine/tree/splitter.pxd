cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from ..binning.dataset cimport DatasetView
from ..common.buffer cimport Buffer
from .histogram cimport Histograms, StatLayout
from .search_state cimport KeyedIndex, LevelSums, NodeData, SearchState
from .splits cimport SplitInfo


@cython.final
cdef class Splitter:
    cdef SearchState search
    cdef vector[int64_t] histograms, stored_sums, stamps
    cdef vector[double] numbers
    cdef vector[int32_t] stats, columns, positions
    cdef vector[uint8_t] expanded_codes
    cdef vector[uint64_t] in_node
    cdef vector[LevelSums] levels
    cdef vector[KeyedIndex] keyed
    cdef Buffer values, scratch, level_sets

    cdef int prepare(
        self, const DatasetView* dataset, const StatLayout* stats
    ) except -1 nogil
    cdef int find_split(
        self, NodeData node, const Histograms* full, SplitInfo* best
    ) except -1 nogil
    cdef int begin_node(self, NodeData node) except -1 nogil
    cdef int reserve_levels(self, Py_ssize_t n_levels) except -1 nogil
    cdef int keep_level_sets(self, const SplitInfo* best) except -1 nogil
    cdef void apply_split(
        self, NodeData node, SplitInfo* split, NodeData* children
    ) noexcept nogil
    cdef void fill_full(self, NodeData node, Histograms full, int64_t sign) noexcept nogil
    cdef void sum_rows(self, NodeData node) noexcept nogil
