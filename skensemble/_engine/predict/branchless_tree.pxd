# A tree flattened so that many rows can traverse it without branches. Node 0 is the root,
# and node 1 + j is `children[j]` of the stored tree. A leaf points to itself.
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from ..common.portable cimport unlikely
from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right
from .column_page cimport COLUMN_STRIDE, OTHER_LEVEL, PAGE_ROWS, UsedColumns, to_ordered_int
from .traversal cimport SplitArrays


cdef enum:
    INTERLEAVED_ROWS = 8  # rows that step in turn, to hide memory latency
    STEPS_AT_ONCE = 4
    # Flags in the low bits of an offset, which is a multiple of 8.
    LEVEL_MASK = 1  # `threshold` has a bit for each level that goes right
    LEVEL_SET = 2  # `threshold` is the index of the stored split


cdef struct FlatNode:
    int64_t threshold  # a greater value goes right
    int32_t offset  # of the column in a page
    int32_t left


cdef inline void flatten_level_split(
    const SplitArrays* splits, const UsedColumns* used, int32_t split, FlatNode* node
) noexcept nogil:
    cdef const int32_t* levels = splits.level_sets + <Py_ssize_t>splits.thresholds[split]
    cdef Py_ssize_t k, position = used.positions[splits.columns[split]]
    node.offset = position * COLUMN_STRIDE + LEVEL_MASK
    node.threshold = 0 if splits.flags[split] & MISSING_LEFT else -1
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] < OTHER_LEVEL:
            node.threshold = split
            node.offset = (position + used.second_offset) * COLUMN_STRIDE + LEVEL_SET
            return
        node.threshold ^= <int64_t>1 << levels[k]


cdef inline void flatten_tree(
    SplitArrays splits, Py_ssize_t n_splits, UsedColumns used, FlatNode* flat_nodes,
    int32_t* node_of_split,
) noexcept nogil:
    """Write the flat nodes. `node_of_split` is scratch space for n_splits + 1 ints."""
    cdef Py_ssize_t split, k
    cdef FlatNode* node
    node_of_split[1] = 0
    for k in range(2 * n_splits):
        flat_nodes[k + 1] = FlatNode(INT64_MAX, 0, k + 1)
        node_of_split[max(splits.children[k] + 1, 0)] = k + 1
    for split in range(n_splits):
        node = flat_nodes + node_of_split[split + 1]
        node.threshold, node.left = to_ordered_int(splits.thresholds[split]), 1 + 2 * split
        node.offset = COLUMN_STRIDE * (
            used.positions[splits.columns[split]]
            + used.second_offset * (splits.flags[split] & MISSING_LEFT)
        )
        if splits.level_sets and splits.flags[split] & CATEGORICAL:
            flatten_level_split(&splits, &used, split, node)


cdef inline Py_ssize_t next_node(
    const SplitArrays* splits, const FlatNode* node, const int64_t* int_values,
    bint has_levels,
) noexcept nogil:
    if not has_levels:
        return <Py_ssize_t>node.left + (int_values[node.offset] > node.threshold)
    cdef int64_t int_value = int_values[node.offset & -8]
    if unlikely(node.offset & LEVEL_SET):
        return node.left + level_goes_right(
            int_value, splits.level_sets + <Py_ssize_t>splits.thresholds[node.threshold],
            splits.flags[node.threshold] & MISSING_LEFT,
        )
    return <Py_ssize_t>node.left + (
        (int_value > node.threshold) & ~node.offset
        | ((int_value & node.threshold) != 0) & node.offset
    )


cdef inline void traverse_rows(
    SplitArrays splits, const FlatNode* flat_nodes, const int64_t* page, Py_ssize_t n,
    int32_t* nodes, bint has_levels,
) noexcept nogil:
    """Advance each row's node to a leaf. `has_levels` is a constant once inlined."""
    cdef int32_t[PAGE_ROWS + INTERLEAVED_ROWS] active
    cdef Py_ssize_t[INTERLEAVED_ROWS] reached
    cdef Py_ssize_t k, j, _, row, n_remaining, n_active = 0
    for row in range(n):
        active[n_active] = row
        n_active += flat_nodes[nodes[row]].left != nodes[row]
    while n_active:
        for j in range(INTERLEAVED_ROWS):
            active[n_active + j] = active[0]
        for k from 0 <= k < n_active by INTERLEAVED_ROWS:
            for j in range(INTERLEAVED_ROWS):
                reached[j] = nodes[active[k + j]]
            for _ in range(STEPS_AT_ONCE):
                for j in range(INTERLEAVED_ROWS):
                    reached[j] = next_node(
                        &splits, flat_nodes + reached[j], page + active[k + j], has_levels
                    )
            for j in range(INTERLEAVED_ROWS):
                nodes[active[k + j]] = reached[j]
        n_remaining = 0
        for k in range(n_active):
            active[n_remaining] = row = active[k]
            n_remaining += flat_nodes[nodes[row]].left != nodes[row]
        n_active = n_remaining
