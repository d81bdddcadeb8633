cimport cython
from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..binning.bin_codes cimport N_CODES
from .absolute_error_bins cimport BinSummary, Shortlist
from .histogram cimport GROUP_WIDTH, OccupiedBins
from .nodes cimport TreeNode
from .running_medians cimport MedianTracker, RankedRow, SortedTargets
from .search_state cimport KeyedIndex, NodeData, SearchState
from .splits cimport SplitInfo
from .splitter cimport Splitter


@cython.final
cdef class AbsoluteSplitter:
    cdef Splitter splitter
    cdef SearchState* search
    cdef MedianTracker tracker
    cdef vector[RankedRow] ranked  # per target, all rows, sorted within each node
    cdef vector[RankedRow] spare
    cdef vector[KeyedIndex] keyed
    cdef vector[uint8_t] bin_of  # per row of the dataset
    cdef vector[double] errors  # per row of the dataset, at its node's median
    cdef BinSummary[N_CODES] summaries
    cdef Shortlist[GROUP_WIDTH] shortlists
    cdef double[N_CODES] lowest, highest  # the ranges of subdivided bins

    # The current node.
    cdef NodeData data
    cdef vector[SortedTargets] rankings
    cdef double lower, upper
    cdef SplitInfo* best
    cdef double best_gain, best_rank_cost

    cdef int init_root(self, NodeData root) except -1 nogil
    cdef void apply_split(
        self, const TreeNode* parent, const TreeNode* children, NodeData left
    ) noexcept nogil
    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil
    cdef inline bint is_solved(self) noexcept nogil
    cdef void rank_targets(self, const TreeNode* node, int output) noexcept nogil
    cdef bint try_group(self, const int32_t* columns, int width) noexcept nogil
    cdef void read_codes(self, int j) noexcept nogil
    cdef void sum_bins(self, OccupiedBins* bins, bint clear) noexcept nogil
    cdef int try_candidates(
        self, const OccupiedBins* bins, int column, double reliability
    ) noexcept nogil
    cdef void try_thresholds(
        self, OccupiedBins* bins, int column, Shortlist* shortlist, const uint8_t* is_merged
    ) noexcept nogil
    cdef bint try_bins(self, int column, int j) noexcept nogil
    cdef bint refine(self, int column, int j) noexcept nogil
    cdef bint try_random_split(
        self, int column, int j, int min_code, int max_code
    ) noexcept nogil
    cdef bint try_category(self, int column) noexcept nogil
    cdef void try_levels(
        self, const OccupiedBins* bins, int column, int n_levels, double reliability
    ) noexcept nogil
