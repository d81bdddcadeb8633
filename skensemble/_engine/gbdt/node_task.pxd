# The threads' work on two sibling nodes: build the histogram of one, derive the other's by
# subtraction, and find the best candidate of each. All of it happens in one pass over the
# column groups, while they are in the cache.
#
# `cumulative_histogram.pxd` defines candidate, position and group. `part` is the index
# of the calling thread.
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from ..common.portable cimport SumPair
from ..common.thread_pool cimport MAX_THREADS
from .cumulative_histogram cimport (
    CANDIDATES_AT_ONCE, ColumnGroupView, ColumnLayout, CumulativeHistogram, SplitLimits,
    accumulate, add_bins, fill_group, is_too_sparse, scan_candidates, subtract_histogram,
)
from .row_partition cimport RowPartition


cdef enum:
    TILE_ROWS = 4096  # rows that stay in the cache while all groups are filled
    BEST_SPACING = 8  # keeps threads off each other's cache lines


cdef struct ScoredCandidate:
    int64_t score  # the bit pattern of a double
    int32_t position, candidate  # -1 if no candidate beats the score


cdef struct ChildHistogram:
    CumulativeHistogram cumulative
    SumPair total
    const uint8_t* in_fast_scan  # per position, then a 0; NULL if the child is not searched


cdef struct NodeTask:
    const ColumnLayout* layouts  # one more marks the end
    const ColumnGroupView* groups  # ordered by thread
    const int32_t* first_groups  # each thread's first group, then the number of groups
    int n_threads
    SplitLimits limits

    SumPair* bins  # a set for each thread
    Py_ssize_t n_bins
    int n_filled  # how many of these sets `fill_rows` has filled
    bint are_stale  # the bins still hold sums that another thread has read

    # Of the first child; NULL if its histogram is already built.
    const RowPartition* partitions
    ChildHistogram[2] children  # the second starts with its parent's histogram, or has none
    ScoredCandidate[2] to_beat
    ScoredCandidate[BEST_SPACING * MAX_THREADS] bests  # per thread and child


cdef inline void clear_bins(const NodeTask* task, int part) noexcept nogil:
    """Zero this thread's bins in one pass, which moves them back into its own cache."""
    if task.are_stale:
        memset(thread_bins(task, part, 0), 0, task.n_bins * sizeof(SumPair))


cdef inline void fill_rows(NodeTask* task, int part, int n_parts) noexcept nogil:
    """Fill the bins of a large node: each thread takes its own rows, and all groups."""
    cdef const RowPartition* partition = task.partitions + part
    cdef Py_ssize_t start
    cdef const ColumnGroupView* group
    cdef int index
    clear_bins(task, part)
    for start from 0 <= start < partition.n by TILE_ROWS:
        for index in range(task.first_groups[task.n_threads]):
            group = task.groups + index
            fill_group(
                group, partition.samples + start, min(TILE_ROWS, partition.n - start),
                task.limits.count_bits, thread_bins(task, part, group.first),
            )


cdef inline SumPair* thread_bins(
    const NodeTask* task, int part, int position
) noexcept nogil:
    return task.bins + part * task.n_bins + task.layouts[position].first_bin


cdef inline void write_histogram(
    NodeTask* task, const ColumnGroupView* group, int part
) noexcept nogil:
    cdef const ColumnLayout* layouts = task.layouts
    cdef SumPair* bins = thread_bins(task, part, group.first)
    cdef SumPair* column
    cdef int position, other
    if not task.n_filled:
        bins = thread_bins(task, part, 0)  # reused for all groups, so it stays in the cache
        for other in range(task.n_threads):
            fill_group(
                group, task.partitions[other].samples, task.partitions[other].n,
                task.limits.count_bits, bins,
            )
    for position in range(group.first, group.end):
        column = bins + layouts[position].first_bin - layouts[group.first].first_bin
        for other in range(task.n_filled):
            if other != part:
                add_bins(layouts + position, thread_bins(task, other, position), column)
        accumulate(
            layouts + position, column, task.children[0].total, task.children[0].cumulative
        )
    if task.children[1].cumulative.neg_gradients:
        subtract_histogram(
            task.children[1].cumulative, task.children[0].cumulative,
            layouts[group.first].first_candidate, layouts[group.end].first_candidate,
        )


cdef inline void keep_better(
    const ColumnLayout* layouts, ScoredCandidate* best_so_far, ScoredCandidate other
) noexcept nogil:
    """A tie goes to the first column, and in it to the first candidate."""
    if other.position >= 0 and (
        other.score > best_so_far.score
        or other.score == best_so_far.score and (
            best_so_far.position < 0
            or layouts[other.position].column < layouts[best_so_far.position].column
        )
    ):
        best_so_far[0] = other


cdef inline void fast_scan(
    const NodeTask* task, const ColumnGroupView* group, const ChildHistogram* child,
    ScoredCandidate* best_so_far,
) noexcept nogil:
    """Scan each run of adjacent columns as one flat array of candidates."""
    cdef const ColumnLayout* layouts = task.layouts
    cdef Py_ssize_t start, stop, first = group.first, end
    cdef ScoredCandidate found
    while first < group.end:
        end = first
        while end < group.end and child.in_fast_scan[end] and not is_too_sparse(
            layouts + end, child.cumulative, child.total, task.limits
        ):
            end += 1
        stop = layouts[end].first_candidate
        for start from layouts[first].first_candidate <= start < stop by CANDIDATES_AT_ONCE:
            found.score = best_so_far.score
            found.candidate = scan_candidates(
                child.cumulative, start, min(CANDIDATES_AT_ONCE, stop - start), child.total,
                task.limits, &found.score,
            )
            if found.candidate >= 0:
                while layouts[first + 1].first_candidate <= found.candidate:
                    first += 1
                found.position = first
                keep_better(layouts, best_so_far, found)
        first = end + 1


cdef inline void process_groups(NodeTask* task, int part, int n_parts) noexcept nogil:
    """Build and scan the histograms of one thread's column groups."""
    cdef ScoredCandidate[2] bests
    cdef int index, child
    clear_bins(task, part)
    bests[0], bests[1] = task.to_beat[0], task.to_beat[1]
    for index in range(task.first_groups[part], task.first_groups[part + 1]):
        if task.partitions:
            write_histogram(task, task.groups + index, part)
        for child in range(2):
            if task.children[child].in_fast_scan:
                fast_scan(
                    task, task.groups + index, &task.children[child], bests + child
                )
    for child in range(2):
        task.bests[BEST_SPACING * (part + 1) - 2 + child] = bests[child]
