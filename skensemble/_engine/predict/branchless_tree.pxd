# A tree flattened so that many rows can traverse it without branches. Splits and leaves
# keep their stored numbers.
from libc.stdint cimport int32_t, int64_t

from ..common.portable cimport keep_scalar, unlikely
from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right
from .column_page cimport COLUMN_STRIDE, OTHER_LEVEL, PAGE_ROWS, UsedColumns, to_ordered_int
from .traversal cimport SplitArrays


cdef enum:
    # Flags in the low bits of an offset, which is a multiple of 8.
    LEVEL_MASK = 1  # `threshold` has a bit for each level that goes right
    LEVEL_SET = 2  # the stored level set decides


cdef struct FlatSplit:
    int64_t threshold  # a greater value goes right
    int32_t offset  # of the column in a page
    int32_t[2] children


cdef inline void flatten_level_split(
    const SplitArrays* splits, const UsedColumns* used, int32_t split, FlatSplit* flat
) noexcept nogil:
    cdef const int32_t* levels = splits.level_sets + <Py_ssize_t>splits.thresholds[split]
    cdef Py_ssize_t k, position = used.positions[splits.columns[split]]
    flat.offset = position * COLUMN_STRIDE + LEVEL_MASK
    flat.threshold = 0 if splits.flags[split] & MISSING_LEFT else -1
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] < OTHER_LEVEL:
            flat.offset = (position + used.second_offset) * COLUMN_STRIDE + LEVEL_SET
            return
        flat.threshold ^= <int64_t>1 << levels[k]


cdef inline void flatten_tree(
    SplitArrays splits, Py_ssize_t n_splits, UsedColumns used, FlatSplit* flat_splits
) noexcept nogil:
    cdef Py_ssize_t split
    cdef FlatSplit* flat
    for split in range(n_splits):
        flat = flat_splits + split
        flat.threshold = to_ordered_int(splits.thresholds[split])
        flat.children[0] = splits.children[2 * split]
        flat.children[1] = splits.children[2 * split + 1]
        flat.offset = COLUMN_STRIDE * (
            used.positions[splits.columns[split]]
            + used.second_offset * (splits.flags[split] & MISSING_LEFT)
        )
        if splits.level_sets and splits.flags[split] & CATEGORICAL:
            flatten_level_split(&splits, &used, split, flat)


cdef inline int32_t next_node(
    const SplitArrays* splits, const FlatSplit* flat_splits, Py_ssize_t split,
    const int64_t* int_values, bint has_levels,
) noexcept nogil:
    cdef const FlatSplit* flat = flat_splits + split
    if not has_levels:
        return flat.children[int_values[flat.offset] > flat.threshold]
    cdef int64_t int_value = int_values[flat.offset & -8]
    if unlikely(flat.offset & LEVEL_SET):
        return flat.children[level_goes_right(
            int_value, splits.level_sets + <Py_ssize_t>splits.thresholds[split],
            splits.flags[split] & MISSING_LEFT,
        )]
    return flat.children[
        (int_value > flat.threshold) & ~flat.offset
        | ((int_value & flat.threshold) != 0) & flat.offset
    ]


cdef inline void traverse_rows(
    SplitArrays splits, const FlatSplit* flat_splits, const int64_t* page, Py_ssize_t n,
    int32_t* nodes, bint has_levels,
) noexcept nogil:
    """Advance each row's node to a leaf. `has_levels` is a constant once inlined."""
    cdef int32_t[PAGE_ROWS] active
    cdef Py_ssize_t k, row, n_active = 0
    for row in range(n):
        active[n_active] = row
        n_active += nodes[row] >= 0
    while n_active:
        # The list is shortened in a loop of its own, so that these reads overlap.
        for k in range(n_active):
            row = active[k]
            keep_scalar(row)
            nodes[row] = next_node(&splits, flat_splits, nodes[row], page + row, has_levels)
        n, n_active = n_active, 0
        for k in range(n):
            active[n_active] = row = active[k]
            n_active += nodes[row] >= 0
