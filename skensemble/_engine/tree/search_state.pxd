# The state that the split searches and the partitioning of rows share.
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libcpp.pair cimport pair

from ..binning.dataset cimport DatasetView
from .histogram cimport GROUP_WIDTH, MASK_WORDS, Histograms, StatLayout, WeightedSample
from .refine_split cimport FineBins
from .split_scan cimport SplitScan

ctypedef pair[double, int32_t] KeyedIndex


cdef struct LevelSums:
    # Sums over a node's rows of one level. Residuals are from the node's mean.
    double weight, residual
    double real_weight, real_residual, squares
    int64_t stamp  # the sums are valid only if this equals the search's `level_stamp`
    int32_t bin


cdef struct SearchState:
    DatasetView dataset
    StatLayout stats
    SplitScan scan
    FineBins fine_bins
    Histograms histograms  # for GROUP_WIDTH columns; empty between uses
    uint64_t[GROUP_WIDTH * MASK_WORDS] masks
    uint8_t* scratch  # GROUP_WIDTH bytes per row
    uint8_t* expanded_codes  # per row, for a sparse or categorical column
    int32_t* columns  # those that the tree may use, shuffled as it grows
    Py_ssize_t n_columns, max_features
    bint is_random
    uint64_t random_state
    const int8_t* directions  # each column's monotonic constraint, or NULL

    # For gradient boosting.
    bint never_refines

    # For categories.
    LevelSums* levels  # indexed by level, and by -1 for missing values
    KeyedIndex* keyed
    int64_t level_stamp
    int32_t* level_sets  # of the tree's splits, with room for one more split
    Py_ssize_t n_level_items

    # For sparse datasets.
    uint64_t* in_node  # a bit per row of the dataset, set if it is in the node
    int32_t* positions  # of each row among the node's samples
    int64_t* stored_sums
    int64_t* stamps  # equal to `stamp` for columns with a stored value in the node
    int64_t stamp
    bint has_column_stamps


cdef struct NodeData:
    # The rows of a node.
    WeightedSample* samples
    Py_ssize_t n
    int64_t* sums  # one for each statistic


cdef inline int direction_of(const SearchState* search, Py_ssize_t column) noexcept nogil:
    return search.directions[column] if search.directions else 0


cdef inline void enter_node(SearchState* search, const int64_t* sums) noexcept nogil:
    """Choose the statistics to scan, skipping classes that are absent from the node."""
    cdef SplitScan* scan = &search.scan
    cdef int stat, n = 0
    cdef int64_t weight = 0
    for stat in range(search.stats.n_weights + search.stats.n_extra):
        if stat < search.stats.n_weights and sums[stat] == 0:
            continue
        scan.stats[n] = stat
        scan.totals[n] = sums[stat]
        scan.base[n] = 0.0
        n += 1
        if stat < search.stats.n_weights:
            weight += sums[stat]
    scan.n_stats = n
    scan.n_weights = n - search.stats.n_extra
    scan.count_index = n - 1 if search.stats.count_index >= 0 else -1
    scan.weight = weight
