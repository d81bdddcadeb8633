# The state that the searches for a split and the division of rows share.
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint64_t
from libcpp.pair cimport pair

from .histogram cimport GROUP, MASK_WORDS, Entry, Lanes, Planes
from .split_scan cimport Scan
from ..binning.dataset cimport Rows
from .refine_split cimport Zoom

ctypedef pair[double, int32_t] Keyed


cdef struct Level:
    # Sums over a node's rows of one level. Residuals are from the node's mean.
    double weight, residual
    double real_weight, real_residual, squares
    int64_t stamp  # they hold only while this is the search's
    int32_t bucket


cdef struct Search:
    Rows rows
    Lanes lanes
    Scan scan
    Zoom zoom
    Planes planes  # for GROUP columns; empty between uses
    uint64_t[GROUP * MASK_WORDS] masks
    uint8_t* scratch  # GROUP bytes for each row
    uint8_t* spread_codes  # of a sparse or categorical column, for each row
    int32_t* columns  # those that the tree may use, shuffled as it grows
    Py_ssize_t n_columns, max_features
    bint is_random
    uint64_t random_state
    const int8_t* directions  # each column's monotonic constraint, or NULL

    # For Newton trees.
    bint keeps_to_bins
    const uint8_t* by_column  # a dense table's codes, column after column

    # For categories.
    Level* levels  # indexed by level, and by -1 for missing values
    Keyed* keyed
    int64_t stamp_of_levels
    int32_t* level_sets  # of the tree's splits, with room for one more split
    Py_ssize_t n_level_items

    # For sparse tables.
    uint64_t* members  # a bit for each row of the node
    int32_t* places  # of each row among the node's entries
    int64_t* listed_sums
    int64_t* stamps  # `stamp` for each column that the node touches
    int64_t stamp
    bint knows_columns


cdef struct Span:
    # The rows of a node.
    Entry* entries
    Py_ssize_t n
    int64_t* sums  # one for each lane


cdef inline int direction_of(const Search* search, Py_ssize_t column) noexcept nogil:
    return search.directions[column] if search.directions else 0


cdef inline void enter_node(Search* search, const int64_t* sums) noexcept nogil:
    """Choose the lanes to scan. Classes absent from the node cost nothing."""
    cdef Scan* scan = &search.scan
    cdef int lane, n = 0
    cdef int64_t weight = 0
    for lane in range(search.lanes.n_own + search.lanes.n_extra):
        if lane < search.lanes.n_own and sums[lane] == 0:
            continue
        scan.lanes[n] = lane
        scan.totals[n] = sums[lane]
        scan.base[n] = 0.0
        n += 1
        if lane < search.lanes.n_own:
            weight += sums[lane]
    scan.n_lanes = n
    scan.n_own = n - search.lanes.n_extra
    scan.count = n - 1 if search.lanes.count >= 0 else -1
    scan.weight = weight
