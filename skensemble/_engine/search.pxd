# The state that the searches for a split and the division of rows share.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .buckets cimport GROUP, MASK_WORDS, Entry, Lanes, Planes
from .scan cimport Scan
from .table cimport Rows
from .zoom cimport Zoom


cdef struct Search:
    Rows rows
    Lanes lanes
    Scan scan
    Zoom zoom
    Planes planes  # for GROUP columns; empty between uses
    uint64_t[GROUP * MASK_WORDS] masks
    uint8_t* scratch  # GROUP bytes for each row
    int32_t* columns  # those that the tree may use, shuffled as it grows
    Py_ssize_t n_columns, max_features
    bint is_random
    uint64_t random_state


cdef struct Span:
    # The rows of a node.
    Entry* entries
    Py_ssize_t n
    int64_t* sums  # one for each lane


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
