"""Finding the leaves of binned rows in the tree that was just grown, for boosting.

The splits that most rows reach are each applied to a whole block of rows, with SIMD on
bytes. Rows that end at another split, or whose bin contains the threshold, then continue
one by one.
"""
cimport cython
from libc.string cimport memset
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue

from ..binning.bin_codes cimport MISSING, N_CODES
from ..binning.dataset cimport DatasetView, raw_value
from ..common.portable cimport unlikely, vectorized
from ..tree.sparse_columns cimport sparse_code
from ..tree.splits cimport UNDECIDED, SplitInfo, assign_sides, goes_right, locate_threshold


cdef enum:
    BLOCK_ROWS = 2048
    MAX_VECTOR_SPLITS = 127


cdef inline int32_t destination(const TreeNode* nodes, int32_t index) noexcept nogil:
    return ~index if nodes[index].left else ~nodes[index].number


@cython.final
cdef class BinnedPredictor:
    cdef int set_dataset(self, BinnedDataset dataset) except -1:
        if dataset is not self.dataset:
            self.dataset = dataset
            self.columns.clear()
            self.columns.resize(dataset.view.n_columns if dataset.view.codes else 0)
        return 0

    cdef int find_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil:
        cdef Py_ssize_t index, side
        cdef uint8_t* sides
        cdef BinnedSplit* binned
        self.sides.resize(n_nodes // 2 * N_CODES)
        self.binned_splits.resize(n_nodes)
        for index in range(n_nodes):
            if nodes[index].left:
                sides = self.sides.data() + nodes[index].number * <Py_ssize_t>N_CODES
                assign_sides(nodes[index].split, level_sets, &self.dataset.view, sides)
                binned = &self.binned_splits[index]
                binned.sides, binned.column = sides, nodes[index].split.column
                for side in range(2):
                    binned.children[side] = destination(nodes, nodes[index].left + side)
        self.plan_vector_splits(nodes)
        traverse(
            nodes, level_sets, self.binned_splits.data(), self.vector_splits.data(),
            self.vector_splits.size(), self.node_of_id.data(), self.dataset.view, leaves,
        )
        return 0

    cdef int plan_vector_splits(self, const TreeNode* nodes) except -1 nogil:
        cdef priority_queue[pair[int32_t, int32_t]] frontier  # (rows, node id)
        cdef int32_t node_id, index, left
        cdef const TreeNode* node
        cdef SplitInfo split
        self.vector_splits.clear()
        self.node_of_id.assign(1, destination(nodes, 0))
        if self.dataset.view.codes:
            frontier.push(pair[int32_t, int32_t](0, 0))
        while not frontier.empty() and self.vector_splits.size() < MAX_VECTOR_SPLITS:
            node_id = frontier.top().second
            frontier.pop()
            if (
                self.node_of_id[node_id] >= 0
                or nodes[~self.node_of_id[node_id]].split.levels >= 0
            ):
                continue
            node, left = &nodes[~self.node_of_id[node_id]], self.node_of_id.size()
            split = node.split
            locate_threshold(&split, &self.dataset.view)
            self.vector_splits.push_back(BinnedVectorSplit(
                self.column(split.column), node_id, left, left + (not split.missing_left),
                split.first_undecided, split.first_right,
            ))
            for index in range(node.left, node.left + 2):
                frontier.push(
                    pair[int32_t, int32_t](nodes[index].n, self.node_of_id.size())
                )
                self.node_of_id.push_back(destination(nodes, index))
        return 0

    cdef const uint8_t* column(self, Py_ssize_t column) except NULL nogil:
        cdef Py_ssize_t row, n_rows = self.dataset.view.n_rows
        cdef Py_ssize_t width = self.dataset.view.n_columns
        cdef const uint8_t* codes = self.dataset.view.codes + column
        cdef uint8_t* copy
        if self.columns[column].empty():
            self.columns[column].resize((n_rows // BLOCK_ROWS + 1) * BLOCK_ROWS)
            copy = self.columns[column].data()
            for row in range(n_rows):
                copy[row] = codes[row * width]
        return self.columns[column].data()


cdef inline void apply_split(
    BinnedVectorSplit split, Py_ssize_t start, Py_ssize_t n, uint8_t* node_ids
) noexcept nogil:
    cdef const uint8_t* codes = split.codes + start
    cdef uint8_t code, node_id, next_id, right = split.left + 1
    cdef uint8_t own_id = split.node_id, left = split.left, missing = split.missing
    cdef uint8_t first_undecided = split.first_undecided, first_right = split.first_right
    cdef Py_ssize_t i
    for i in range(n):
        code, node_id = codes[i], node_ids[i]
        next_id = left if code < first_undecided else own_id
        next_id = right if code >= first_right else next_id
        next_id = missing if code == <uint8_t>MISSING else next_id
        node_ids[i] = next_id if node_id == own_id else node_id


cdef inline int32_t next_node(
    const TreeNode* node, const int32_t* level_sets, const BinnedSplit* binned,
    const DatasetView* dataset, Py_ssize_t row,
) noexcept nogil:
    cdef int side = binned.sides[
        dataset.codes[row * dataset.n_columns + binned.column] if dataset.codes
        else sparse_code(dataset, row, binned.column)
    ]
    if unlikely(side == UNDECIDED):
        side = goes_right(&node.split, level_sets, raw_value(dataset, row, binned.column))
    return binned.children[side]


cdef vectorized traverse(
    const TreeNode* nodes, const int32_t* level_sets, const BinnedSplit* binned_splits,
    const BinnedVectorSplit* vector_splits, Py_ssize_t n_vectorized,
    const int32_t* node_of_id, DatasetView dataset, int32_t* reached,
) noexcept nogil:
    cdef uint8_t[BLOCK_ROWS] node_ids
    cdef int32_t[BLOCK_ROWS] active
    cdef Py_ssize_t start, n, i, n_active, n_remaining
    cdef int32_t row, target, node
    for start from 0 <= start < dataset.n_rows by BLOCK_ROWS:
        n = min(BLOCK_ROWS, dataset.n_rows - start)
        memset(node_ids, 0, BLOCK_ROWS)
        for i in range(n_vectorized):
            # The column copies are padded to whole blocks.
            apply_split(vector_splits[i], start, (n + 63) & ~63, node_ids)
        n_active = 0
        for i in range(n):
            reached[start + i] = target = node_of_id[node_ids[i]]
            active[n_active] = start + i
            n_active += target < 0
        while n_active:
            for i in range(n_active):
                row = active[i]
                node = ~reached[row]
                reached[row] = next_node(
                    nodes + node, level_sets, binned_splits + node, &dataset, row
                )
            n_remaining = 0
            for i in range(n_active):
                active[n_remaining] = row = active[i]
                n_remaining += reached[row] < 0
            n_active = n_remaining
