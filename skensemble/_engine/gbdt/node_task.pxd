# Filling a node's cuts, deriving its sibling's, and finding the best of each: all in one
# pass over the groups, which threads share.
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from .cumulative_histogram cimport (
    CUTS_AT_ONCE, Cuts, Group, Limits, Place, accumulate, add_buckets, best_of_cuts,
    fill_group, subtract_cuts,
)
from ..common.portable cimport Pair
from .row_partition cimport Shard
from ..common.thread_pool cimport MOST_THREADS


cdef enum:
    TILE_ROWS = 4096  # they stay in the cache while each group visits them
    LEAD_SPACING = 8  # keeps threads off each other's cache lines


cdef struct Lead:
    int64_t score  # its bits
    int32_t place, cut  # -1 if no cut beats the score


cdef struct Child:
    Cuts cuts
    Pair total
    const uint8_t* is_screened  # for each place, and then a 0; NULL if none is


cdef struct Survey:
    const Place* places  # one more marks the end
    const Group* groups  # in the order of their owners
    const int32_t* first_groups  # of each thread, and then their number
    int n_threads
    Limits limits

    Pair* buckets  # a set for each thread
    Py_ssize_t n_buckets
    int n_filled  # how many of these sets `fill_rows` has filled
    bint are_stale  # they hold sums that another thread has read; else they are empty

    const Shard* shards  # of the first child; NULL if its cuts are there already
    Child[2] children  # the second has its parent's cuts, or none
    Lead[2] to_beat
    Lead[LEAD_SPACING * MOST_THREADS] leads  # of each thread and child


cdef inline void clear_buckets(const Survey* survey, int part) noexcept nogil:
    """By their owner, in one sweep: lines that another core holds would stall a fill."""
    if survey.are_stale:
        memset(own_buckets(survey, part, 0), 0, survey.n_buckets * sizeof(Pair))


cdef inline void fill_rows(Survey* survey, int part, int n_parts) noexcept nogil:
    """For a large node. Each thread takes its own rows, and all groups."""
    cdef const Shard* shard = survey.shards + part
    cdef Py_ssize_t start
    cdef const Group* group
    cdef int index
    clear_buckets(survey, part)
    for start from 0 <= start < shard.n by TILE_ROWS:
        for index in range(survey.first_groups[survey.n_threads]):
            group = survey.groups + index
            fill_group(
                group, shard.entries + start, min(TILE_ROWS, shard.n - start),
                survey.limits.count_bits, own_buckets(survey, part, group.first),
            )


cdef inline Pair* own_buckets(const Survey* survey, int part, int place) noexcept nogil:
    return survey.buckets + part * survey.n_buckets + survey.places[place].first_bucket


cdef inline void write_cuts(Survey* survey, const Group* group, int part) noexcept nogil:
    cdef const Place* places = survey.places
    cdef Pair* buckets = own_buckets(survey, part, group.first)
    cdef Pair* column
    cdef int place, other
    if not survey.n_filled:
        buckets = own_buckets(survey, part, 0)  # the same for all groups, and so cached
        for other in range(survey.n_threads):
            fill_group(
                group, survey.shards[other].entries, survey.shards[other].n,
                survey.limits.count_bits, buckets,
            )
    for place in range(group.first, group.end):
        column = buckets + places[place].first_bucket - places[group.first].first_bucket
        for other in range(survey.n_filled):
            if other != part:
                add_buckets(places + place, own_buckets(survey, other, place), column)
        accumulate(
            places + place, column, survey.children[0].total, survey.children[0].cuts
        )
    if survey.children[1].cuts.pulls:
        subtract_cuts(
            survey.children[1].cuts, survey.children[0].cuts,
            places[group.first].first_cut, places[group.end].first_cut,
        )


cdef inline void keep_better(const Place* places, Lead* lead, Lead other) noexcept nogil:
    """A tie goes to the first column, and in it to the first cut."""
    if other.place >= 0 and (other.score > lead.score or other.score == lead.score and (
        lead.place < 0 or places[other.place].column < places[lead.place].column
    )):
        lead[0] = other


cdef inline void screen(
    const Survey* survey, const Group* group, const Child* child, Lead* lead
) noexcept nogil:
    """Cost each run of neighbouring places as if it were one column."""
    cdef const Place* places = survey.places
    cdef Py_ssize_t start, stop, first = group.first, end
    cdef Lead found
    while first < group.end:
        end = first
        while end < group.end and child.is_screened[end]:
            end += 1
        stop = places[end].first_cut
        for start from places[first].first_cut <= start < stop by CUTS_AT_ONCE:
            found.score = lead.score
            found.cut = best_of_cuts(
                child.cuts, start, min(CUTS_AT_ONCE, stop - start), child.total,
                survey.limits, &found.score,
            )
            if found.cut >= 0:
                while places[first + 1].first_cut <= found.cut:
                    first += 1
                found.place = first
                keep_better(places, lead, found)
        first = end + 1


cdef inline void visit_groups(Survey* survey, int part, int n_parts) noexcept nogil:
    cdef Lead[2] leads
    cdef int index, child
    clear_buckets(survey, part)
    leads[0], leads[1] = survey.to_beat[0], survey.to_beat[1]
    for index in range(survey.first_groups[part], survey.first_groups[part + 1]):
        if survey.shards:
            write_cuts(survey, survey.groups + index, part)
        for child in range(2):
            if survey.children[child].is_screened:
                screen(
                    survey, survey.groups + index, &survey.children[child], leads + child
                )
    for child in range(2):
        survey.leads[LEAD_SPACING * (part + 1) - 2 + child] = leads[child]
