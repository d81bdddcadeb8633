"""Choosing the splits to vectorise, and laying out the row sets that they read."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, uint8_t
from libcpp.algorithm cimport sort, unique

from ..common.portable cimport lowest_bit
from ..common.routing cimport CATEGORICAL, MISSING_LEFT
from .column_page cimport PAGE_ROWS, to_ordered_int
from .row_sets cimport ALL_ROWS, NO_ROWS, SET_WORDS, find_ranks
from .traversal cimport ForestPredictor, SplitArrays
from .vectorized_splits cimport MAX_VECTOR_SPLITS

import numpy as np


cdef enum:
    MAX_VECTOR_LEVEL = 1023
    # Times for a page, in units of a vectorised split on a number.
    STEP_COST = 350  # of sending each row one step down; twice that with categories
    TRAVERSAL_COST = 150  # of having any rows to traverse the tree
    CATEGORY_COST = 3
    LEVELS_PER_COST = 4


cdef struct ChosenSplit:
    int32_t split  # among those of its tree
    int32_t first, size  # the first node id of its subtree, and the chosen splits there
    int32_t[2] children  # indices among the chosen splits, or 0


@cython.final
cdef class SplitPlan:
    """The vectorised splits of a forest. `positions` is as in `column_page.pxd`."""

    def __init__(self, forest, const int32_t[::1] positions):
        cdef ForestPredictor predictor = forest.predictor
        cdef const int32_t[::1] leaf_rows = forest.leaf_rows
        cdef vector[ChosenSplit] chosen
        cdef vector[int64_t] stored  # each vectorised split's index in the forest
        cdef vector[int64_t] rows
        cdef Py_ssize_t tree, first, n
        self.starts.push_back(0)
        for tree in range(len(forest)):
            first = predictor.starts[tree]
            n = predictor.starts[tree + 1] - first
            rows.resize(2 * n + 1)
            choose_splits(
                self, predictor.splits_of(tree), n, &leaf_rows[first + tree],
                rows.data() + n + 1, chosen,
            )
            number_nodes(self, predictor.splits_of(tree), n, chosen)
            for split in chosen:
                stored.push_back(first + split.split)
        self.n_vectorized, self.n_words = stored.size(), NO_ROWS + SET_WORDS
        plan_numbers(self, predictor.splits, stored, positions)
        plan_levels(self, predictor, stored, positions)


cdef inline const int32_t* levels_of(SplitArrays splits, Py_ssize_t split) noexcept:
    return splits.level_sets + <Py_ssize_t>splits.thresholds[split]


cdef inline double cost_of(SplitArrays splits, Py_ssize_t split) noexcept:
    if not splits.flags[split] & CATEGORICAL:
        return 1.0
    cdef const int32_t* levels = levels_of(splits, split)
    cdef Py_ssize_t k
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] <= MAX_VECTOR_LEVEL:
            return INFINITY
    return CATEGORY_COST + <double>levels[0] / LEVELS_PER_COST


cdef int choose_splits(
    SplitPlan plan, SplitArrays splits, Py_ssize_t n, const int32_t* leaf_rows,
    int64_t* rows, vector[ChosenSplit]& chosen,
) except -1:
    """List, breadth first, the splits that enough training rows reach to pay for them.

    `rows` is scratch space, indexed by split and by ~leaf.
    """
    cdef Py_ssize_t side, split, child, index
    cdef int64_t n_steps = 0
    cdef double step_cost, waste = 0.0
    chosen.clear()
    if n == 0:
        return 0
    for index in range(n + 1):
        rows[~index] = leaf_rows[index]
    for split in range(n - 1, -1, -1):
        rows[split] = rows[splits.children[2 * split]]
        rows[split] += rows[splits.children[2 * split + 1]]
        n_steps += rows[split]
    plan.n_steps += n_steps / max(<double>rows[0], 1.0)
    step_cost = STEP_COST * (2 if splits.level_sets else 1) / max(<double>rows[0], 1.0)
    for split in range(n):
        waste += max(cost_of(splits, split) - step_cost * rows[split], 0.0)
        if waste > TRAVERSAL_COST:
            break
    if cost_of(splits, 0) < INFINITY:
        chosen.push_back(ChosenSplit(0, 0, 1, [0, 0]))
    index = 0
    while index < <Py_ssize_t>chosen.size():
        split = chosen[index].split
        n_steps -= rows[split]
        for side in range(2):
            child = splits.children[2 * split + side]
            if child >= 0 and chosen.size() < MAX_VECTOR_SPLITS and (
                waste <= TRAVERSAL_COST or cost_of(splits, child) <= step_cost * rows[child]
            ):
                chosen[index].children[side] = chosen.size()
                chosen.push_back(ChosenSplit(child, 0, 1, [0, 0]))
        index += 1
    plan.n_remaining_steps += n_steps / max(<double>rows[0], 1.0)
    return 0


cdef int number_nodes(
    SplitPlan plan, SplitArrays splits, Py_ssize_t n, vector[ChosenSplit]& chosen
) except -1:
    """Append a tree's chosen splits with their node ids, and the node of each id."""
    cdef Py_ssize_t index, side, own, n_chosen = chosen.size()
    cdef Py_ssize_t first_end = plan.ends.size(), first_split = plan.splits.size()
    cdef ChosenSplit* split
    cdef VectorSplit* planned
    plan.ends.resize(first_end + n_chosen + 1, 0 if n else ~0)
    plan.splits.resize(first_split + n_chosen)
    plan.starts.push_back(plan.splits.size())
    if n_chosen < n:
        plan.n_traversed += n
        plan.max_traversed = max(plan.max_traversed, n)
    for index in range(n_chosen - 1, -1, -1):
        split = &chosen[index]
        for side in range(2):
            split.size += chosen[split.children[side]].size * (split.children[side] > 0)
    for index in range(n_chosen):
        split, planned = &chosen[index], &plan.splits[first_split + index]
        own = split.first + 1 + chosen[split.children[0]].size * (split.children[0] > 0)
        planned.own, planned.first = own * SET_WORDS, split.first * SET_WORDS
        planned.stop = (split.first + split.size + 1) * SET_WORDS
        for side in range(2):
            if split.children[side]:
                chosen[split.children[side]].first = own if side else split.first
            else:
                plan.ends[first_end + own - 1 + side] = splits.children[
                    2 * split.split + side
                ]
    return 0


cdef int plan_numbers(
    SplitPlan plan, SplitArrays splits, const vector[int64_t]& stored,
    const int32_t[::1] positions,
) except -1:
    """Group the splits on numbers by their column, and give each column its sets."""
    cdef vector[int64_t] ends = vector[int64_t](positions.shape[0] + 1)
    cdef vector[int64_t] indices = vector[int64_t](stored.size())
    cdef vector[int64_t] values = vector[int64_t](stored.size() + 8)  # see `find_ranks`
    cdef int32_t[PAGE_ROWS] ranks
    cdef Py_ssize_t index, column, start, first = 0, n, i
    cdef ColumnSets sets
    cdef VectorSplit* split
    for index in range(<Py_ssize_t>stored.size()):
        if not splits.flags[stored[index]] & CATEGORICAL:
            ends[splits.columns[stored[index]] + 1] += 1
    for column in range(positions.shape[0]):
        ends[column + 1] += ends[column]
    for index in range(<Py_ssize_t>stored.size()):
        if not splits.flags[stored[index]] & CATEGORICAL:
            column = splits.columns[stored[index]]
            indices[ends[column]] = index
            values[ends[column]] = to_ordered_int(splits.thresholds[stored[index]])
            ends[column] += 1
    for column in range(positions.shape[0]):
        if ends[column] == first:
            continue
        sets = add_column(plan, positions[column], &values[first], ends[column] - first)
        for start from first <= start < ends[column] by PAGE_ROWS:
            n = min(PAGE_ROWS, ends[column] - start)
            find_ranks(
                &plan.thresholds[sets.first_threshold], sets.depth, &values[start], n, ranks
            )
            for i in range(n):
                split = &plan.splits[indices[start + i]]
                split.low = sets.first + ranks[i] % sets.n_low * SET_WORDS
                split.high[0] = split.high[1] = sets.first + SET_WORDS * (
                    sets.n_low + (ranks[i] >> sets.low_bits)
                )
                if splits.flags[stored[indices[start + i]]] & MISSING_LEFT:
                    split.high[1] += sets.n_high * SET_WORDS
        first = ends[column]
    return 0


cdef ColumnSets add_column(
    SplitPlan plan, int32_t position, const int64_t* values, Py_ssize_t n
) except *:
    """Append a numeric column, and the search tree of its distinct thresholds."""
    cdef vector[int64_t] distinct
    cdef ColumnSets sets
    cdef Py_ssize_t rank, size
    distinct.assign(values, values + n)
    if n > 100:  # NumPy sorts many times faster, but its call takes longer.
        np.asarray(<int64_t[:n]>distinct.data()).sort()
    else:
        sort(distinct.begin(), distinct.end())
    n = unique(distinct.begin(), distinct.end()) - distinct.begin()
    sets.position, sets.first, sets.depth = position, plan.n_words, 1
    while n >> sets.depth:
        sets.depth += 1
    sets.low_bits = min(sets.depth // 2, 8)
    sets.n_low, sets.n_high = 1 << sets.low_bits, ((n - 1) >> sets.low_bits) + 2
    sets.first_threshold, size = plan.thresholds.size(), 1 << sets.depth
    # The padding is just below a missing value, which thus exceeds all thresholds.
    plan.thresholds.resize(sets.first_threshold + size, INT64_MAX - 1)
    for rank in range(1, n + 1):
        plan.thresholds[
            sets.first_threshold + ((size + rank) >> (lowest_bit(rank) + 1))
        ] = distinct[rank - 1]
    plan.n_words += (sets.n_low + 2 * sets.n_high) * SET_WORDS
    plan.n_search_steps += sets.depth
    plan.columns.push_back(sets)
    return sets


cdef int plan_levels(
    SplitPlan plan, ForestPredictor predictor, const vector[int64_t]& stored,
    const int32_t[::1] positions,
) except -1:
    """Give each category its sets, and list those that each of its splits unites."""
    cdef vector[int32_t] n_sets = vector[int32_t](positions.shape[0])
    cdef vector[int32_t] firsts = vector[int32_t](positions.shape[0])
    cdef Py_ssize_t tree, index, split, column, k, own, first_own
    cdef Py_ssize_t n_trees = plan.starts.size() - 1
    cdef SplitArrays splits
    cdef const int32_t* levels
    cdef uint8_t is_inverted
    for tree in range(n_trees):
        splits = predictor.splits_of(tree)
        for index in range(plan.starts[tree], plan.starts[tree + 1]):
            split = stored[index] - predictor.starts[tree]
            if splits.flags[split] & CATEGORICAL:
                column, levels = splits.columns[split], levels_of(splits, split)
                for k in range(1, 1 + levels[0]):
                    n_sets[column] = max(n_sets[column], levels[k] + 2)
    for column in range(positions.shape[0]):
        if n_sets[column]:
            firsts[column] = plan.n_words
            plan.columns.push_back(
                ColumnSets(positions[column], plan.n_words, n_sets[column], 0, 0, 0, 0)
            )
            plan.n_words += n_sets[column] * SET_WORDS
    first_own = plan.n_words  # Each tree writes its splits' sets from here on.
    plan.level_starts.push_back(0)
    for tree in range(n_trees):
        splits, own = predictor.splits_of(tree), first_own
        for index in range(plan.starts[tree], plan.starts[tree + 1]):
            split = stored[index] - predictor.starts[tree]
            if not splits.flags[split] & CATEGORICAL:
                continue
            column, levels = splits.columns[split], levels_of(splits, split)
            is_inverted = not splits.flags[split] & MISSING_LEFT
            plan.level_items.push_back(own)
            plan.level_items.push_back(levels[0] + is_inverted)
            for k in range(1, 1 + levels[0]):
                plan.level_items.push_back(firsts[column] + levels[k] * SET_WORDS)
            if is_inverted:
                plan.level_items.push_back(ALL_ROWS)
            # With these two high sets, the low set alone decides.
            plan.splits[index].high[0] = plan.splits[index].high[1] = ALL_ROWS
            plan.splits[index].low = own
            own += SET_WORDS
        plan.n_words = max(plan.n_words, own)
        plan.level_starts.push_back(plan.level_items.size())
    return 0
