# A tree laid out for walking many rows without a branch. Slot 0 is the root, and slot
# 1 + j holds `children[j]`. A leaf leads to itself.
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from .column_page cimport KEY_STRIDE, OTHER_LEVEL, PAGE_ROWS, Places, key_of
from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right
from ..common.portable cimport rarely
from .traversal cimport Splits


cdef enum:
    ABREAST = 8  # rows that step in turn, which hides the wait for each load
    STEPS_AT_ONCE = 4
    # Offsets are multiples of 8, which leaves room for these.
    FEW_LEVELS = 1  # the limit has a bit for each level that goes right
    MANY_LEVELS = 2  # the limit is the split's index


cdef struct Slot:
    int64_t limit  # a greater key goes right
    int32_t offset  # of the column's keys in a page
    int32_t left


cdef inline void pack_levels(
    const Splits* splits, const Places* places, int32_t split, Slot* slot
) noexcept nogil:
    cdef const int32_t* levels = splits.level_sets + <Py_ssize_t>splits.thresholds[split]
    cdef Py_ssize_t k, place = places.of_columns[splits.columns[split]]
    slot.offset = place * KEY_STRIDE + FEW_LEVELS
    slot.limit = 0 if splits.flags[split] & MISSING_LEFT else -1
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] < OTHER_LEVEL:
            slot.limit = split
            slot.offset = (place + places.second) * KEY_STRIDE + MANY_LEVELS
            return
        slot.limit ^= <int64_t>1 << levels[k]


cdef inline void pack(
    Splits splits, Py_ssize_t n_splits, Places places, Slot* slots, int32_t* homes
) noexcept nogil:
    """`homes` is room for an int for each split, and one more."""
    cdef Py_ssize_t split, k
    cdef Slot* slot
    homes[1] = 0
    for k in range(2 * n_splits):
        slots[k + 1] = Slot(INT64_MAX, 0, k + 1)
        homes[max(splits.children[k] + 1, 0)] = k + 1
    for split in range(n_splits):
        slot = slots + homes[split + 1]
        slot.limit, slot.left = key_of(splits.thresholds[split]), 1 + 2 * split
        slot.offset = KEY_STRIDE * (
            places.of_columns[splits.columns[split]]
            + places.second * (splits.flags[split] & MISSING_LEFT)
        )
        if splits.level_sets and splits.flags[split] & CATEGORICAL:
            pack_levels(&splits, &places, split, slot)


cdef inline Py_ssize_t step(
    const Splits* splits, const Slot* slot, const int64_t* keys, bint has_levels
) noexcept nogil:
    if not has_levels:
        return <Py_ssize_t>slot.left + (keys[slot.offset] > slot.limit)
    cdef int64_t key = keys[slot.offset & -8]
    if rarely(slot.offset & MANY_LEVELS):
        return slot.left + level_goes_right(
            key, splits.level_sets + <Py_ssize_t>splits.thresholds[slot.limit],
            splits.flags[slot.limit] & MISSING_LEFT,
        )
    return <Py_ssize_t>slot.left + (
        (key > slot.limit) & ~slot.offset | ((key & slot.limit) != 0) & slot.offset
    )


cdef inline void walk_on(
    Splits splits, const Slot* slots, const int64_t* page, Py_ssize_t n, int32_t* places,
    bint has_levels,
) noexcept nogil:
    """Take each row on to its leaf's slot. `has_levels` is a constant once inlined."""
    cdef int32_t[PAGE_ROWS + ABREAST] moving
    cdef Py_ssize_t[ABREAST] reached
    cdef Py_ssize_t k, j, _, row, n_left, n_moving = 0
    for row in range(n):
        moving[n_moving] = row
        n_moving += slots[places[row]].left != places[row]
    while n_moving:
        for j in range(ABREAST):
            moving[n_moving + j] = moving[0]
        for k from 0 <= k < n_moving by ABREAST:
            for j in range(ABREAST):
                reached[j] = places[moving[k + j]]
            for _ in range(STEPS_AT_ONCE):
                for j in range(ABREAST):
                    reached[j] = step(
                        &splits, slots + reached[j], page + moving[k + j], has_levels
                    )
            for j in range(ABREAST):
                places[moving[k + j]] = reached[j]
        n_left = 0
        for k in range(n_moving):
            moving[n_left] = row = moving[k]
            n_left += slots[places[row]].left != places[row]
        n_moving = n_left
