from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp.vector cimport vector

from .buckets cimport GROUP, MASK_WORDS, Entry, Lanes, Planes
from .scan cimport Scan
from .splits cimport Split
from .table cimport Rows
from .zoom cimport Zoom


cdef struct Search:
    Rows rows
    Lanes lanes
    Scan scan
    Zoom zoom
    Planes planes  # for GROUP columns; empty between uses
    uint64_t[GROUP * MASK_WORDS] masks
    Entry* spare  # room for two more copies of the bag
    int32_t* columns  # those that the tree may use, shuffled as it grows
    Py_ssize_t n_columns, max_features
    bint is_random
    uint64_t random_state


cdef struct Span:
    # The rows of a node.
    Entry* entries
    Py_ssize_t n
    int64_t* sums  # one for each lane


cdef class Splitter:
    cdef Search search
    cdef vector[int64_t] planes
    cdef vector[double] numbers, values
    cdef vector[int32_t] lanes, columns
    cdef vector[Entry] spare

    cdef int prepare(self, const Rows* rows, const Lanes* lanes) except -1 nogil
    cdef void find(self, Span node, const Planes* whole, Split* best) noexcept nogil
    cdef void divide(
        self, Span node, Split* split, Span* left, Span* right
    ) noexcept nogil
    cdef void fill_whole(self, Span node, Planes whole, int64_t sign) noexcept nogil
    cdef void sum_rows(self, Span node) noexcept nogil
