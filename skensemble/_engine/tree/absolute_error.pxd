cimport cython
from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..binning.bin_codes cimport N_CODES
from .absolute_error_bins cimport Content, Shortlist
from .histogram cimport GROUP, Buckets
from .running_medians cimport Ranked, Ranking, Sweep
from .nodes cimport Node
from .search_state cimport Keyed, Search, Span
from .splits cimport Split
from .splitter cimport Splitter


@cython.final
cdef class AbsoluteSplitter:
    cdef Splitter splitter
    cdef Search* search
    cdef Sweep sweep
    cdef vector[Ranked] ranked  # for each target, all entries, sorted within each node
    cdef vector[Ranked] spare
    cdef vector[Keyed] keyed
    cdef vector[uint8_t] bucket_of  # each row of the table
    cdef vector[double] errors  # of each row of the table, at its node's median
    cdef Content[N_CODES] contents
    cdef Shortlist[GROUP] shortlists
    cdef double[N_CODES] lowest, highest  # of buckets that are finer than bins

    # The node in hand.
    cdef Span span
    cdef vector[Ranking] rankings
    cdef double lower, upper
    cdef Split* best
    cdef double best_gain, best_rank_cost

    cdef int plant(self, Span root) except -1 nogil
    cdef void divide(
        self, const Node* parent, const Node* children, Span left
    ) noexcept nogil
    cdef int find(self, Node* node, Span span) except -1 nogil
    cdef inline bint is_solved(self) noexcept nogil
    cdef void rank(self, const Node* node, int output) noexcept nogil
    cdef bint try_group(self, const int32_t* columns, int width) noexcept nogil
    cdef void read_codes(self, int j) noexcept nogil
    cdef void sum_buckets(self, Buckets* buckets, bint clear) noexcept nogil
    cdef int try_cuts(self, const Buckets* buckets, int column, double trust) noexcept nogil
    cdef void try_thresholds(
        self, Buckets* buckets, int column, Shortlist* shortlist, const uint8_t* is_merged
    ) noexcept nogil
    cdef bint try_bins(self, int column, int j) noexcept nogil
    cdef bint refine(self, int column, int j) noexcept nogil
    cdef bint try_random_cut(
        self, int column, int j, int least, int greatest
    ) noexcept nogil
    cdef bint try_category(self, int column) noexcept nogil
    cdef void try_levels(
        self, const Buckets* buckets, int column, int n_levels, double trust
    ) noexcept nogil
