# Each thread keeps the same rows for a whole tree, because moving rows between cores costs
# more than processing them. So a node has one partition of samples per thread.
from libc.stdint cimport int32_t, int64_t

from ..common.thread_pool cimport CHUNK_ROWS
from ..tree.histogram cimport WeightedSample
from ..tree.nodes cimport TreeNode, largest_leaf
from ..tree.partition cimport partition_rows, sum_samples
from ..tree.search_state cimport NodeData, SearchState
from ..tree.splits cimport SplitInfo


cdef enum:
    N_GRADIENT_STATS = 4  # Hessian, negative gradient, squared gradient, row count


cdef struct RowPartition:
    WeightedSample* samples
    Py_ssize_t n
    int64_t[N_GRADIENT_STATS] sums
    int64_t[2] padding  # to a cache line


cdef struct PartitionTask:
    SearchState* searches  # one for each thread, with working memory of its own
    int32_t* level_sets
    SplitInfo split
    RowPartition* partitions  # of the node
    RowPartition* children  # those of the left child, then those of the right


cdef struct LeafTask:
    const TreeNode* nodes
    Py_ssize_t n_nodes, n_rows
    const RowPartition* partitions
    int32_t* leaves


cdef inline void sum_partition(
    const SearchState* search, RowPartition* partition
) noexcept nogil:
    cdef int stat
    for stat in range(N_GRADIENT_STATS):
        partition.sums[stat] = 0
    sum_samples(search, partition.samples, partition.n, partition.sums)


cdef inline void split_partition(
    const PartitionTask* job, int part, int n_parts
) noexcept nogil:
    cdef RowPartition* own = job.partitions + part
    cdef RowPartition* child
    cdef SplitInfo split = job.split
    cdef NodeData[2] child_data
    cdef int side
    for side in range(2):
        child = job.children + side * n_parts + part
        child[0] = own[0]
        child_data[side] = NodeData(own.samples, 0, &child.sums[0])
    if own.n:
        job.searches[part].level_sets = job.level_sets
        partition_rows(
            job.searches + part, NodeData(own.samples, own.n, &own.sums[0]), &split,
            child_data,
        )
    for side in range(2):
        child = job.children + side * n_parts + part
        child.samples, child.n = child_data[side].samples, child_data[side].n


cdef inline void add_partitions(
    const RowPartition* partitions, int n, int64_t* sums
) noexcept nogil:
    cdef int stat, part
    for stat in range(N_GRADIENT_STATS):
        sums[stat] = 0
        for part in range(n):
            sums[stat] += partitions[part].sums[stat]


cdef inline void write_partition_leaves(
    const LeafTask* job, int part, int n_parts
) noexcept nogil:
    """Write the leaf of each of a thread's rows, starting from the largest leaf for all."""
    cdef const TreeNode* largest = largest_leaf(job.nodes, job.n_nodes)
    cdef const TreeNode* node
    cdef RowPartition partition
    cdef int32_t* leaves = job.leaves
    cdef int32_t leaf = ~largest.number
    cdef Py_ssize_t index, i, start, step = n_parts * CHUNK_ROWS
    for start from part * CHUNK_ROWS <= start < job.n_rows by step:
        for i in range(start, min(start + CHUNK_ROWS, job.n_rows)):
            leaves[i] = leaf
    for index in range(job.n_nodes):
        node = job.nodes + index
        if not node.left and node != largest:
            partition, leaf = job.partitions[node.start + part], ~node.number
            for i in range(partition.n):
                leaves[partition.samples[i].row] = leaf
