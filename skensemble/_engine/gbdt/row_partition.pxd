# Each thread keeps its own rows for a whole Newton tree, as moving them between cores
# costs more than the work on them. A node has a shard of entries for each thread.
from libc.stdint cimport int32_t, int64_t

from ..tree.histogram cimport Entry
from ..tree.nodes cimport Node, largest_leaf
from ..tree.partition cimport divide_rows, sum_entries
from ..tree.search_state cimport Search, Span
from ..tree.splits cimport Split
from ..common.thread_pool cimport OWNED_ROWS


cdef enum:
    PULL_LANES = 4


cdef struct Shard:
    Entry* entries
    Py_ssize_t n
    int64_t[PULL_LANES] sums
    int64_t[2] padding  # to a cache line


cdef struct Division:
    Search* searches  # one for each thread, with working memory of its own
    int32_t* level_sets
    Split split
    Shard* shards  # of the node
    Shard* children  # those of the left child, then those of the right


cdef struct Reading:
    const Node* nodes
    Py_ssize_t n_nodes, n_rows
    const Shard* shards
    int32_t* leaves


cdef inline void sum_shard(const Search* search, Shard* shard) noexcept nogil:
    cdef int lane
    for lane in range(PULL_LANES):
        shard.sums[lane] = 0
    sum_entries(search, shard.entries, shard.n, shard.sums)


cdef inline void divide_shard(const Division* job, int part, int n_parts) noexcept nogil:
    cdef Shard* own = job.shards + part
    cdef Shard* child
    cdef Split split = job.split
    cdef Span[2] spans
    cdef int side
    for side in range(2):
        child = job.children + side * n_parts + part
        child[0] = own[0]
        spans[side] = Span(own.entries, 0, &child.sums[0])
    if own.n:
        job.searches[part].level_sets = job.level_sets
        divide_rows(
            job.searches + part, Span(own.entries, own.n, &own.sums[0]), &split, spans
        )
    for side in range(2):
        child = job.children + side * n_parts + part
        child.entries, child.n = spans[side].entries, spans[side].n


cdef inline void add_shards(const Shard* shards, int n, int64_t* sums) noexcept nogil:
    cdef int lane, part
    for lane in range(PULL_LANES):
        sums[lane] = 0
        for part in range(n):
            sums[lane] += shards[part].sums[lane]


cdef inline void read_shard(const Reading* job, int part, int n_parts) noexcept nogil:
    """Write the leaf of each of a thread's rows. Most are in the largest."""
    cdef const Node* largest = largest_leaf(job.nodes, job.n_nodes)
    cdef const Node* node
    cdef Shard shard
    cdef int32_t* leaves = job.leaves
    cdef int32_t leaf = ~largest.number
    cdef Py_ssize_t index, i, start, step = n_parts * OWNED_ROWS
    for start from part * OWNED_ROWS <= start < job.n_rows by step:
        for i in range(start, min(start + OWNED_ROWS, job.n_rows)):
            leaves[i] = leaf
    for index in range(job.n_nodes):
        node = job.nodes + index
        if not node.left and node != largest:
            shard, leaf = job.shards[node.start + part], ~node.number
            for i in range(shard.n):
                leaves[shard.entries[i].row] = leaf
