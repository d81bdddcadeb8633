"""Prediction for many rows: sweeps for the busiest splits, a packed walk for the rest."""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from ..common.buffer cimport Buffer
from .column_page cimport KEY_STRIDE, PAGE_ROWS, Places, copy_values, key_of, make_keys
from ..common.matrix cimport Matrix, Values
from .branchless_tree cimport Slot, pack, walk_on
from ..common.portable cimport vectorized
from ..common.routing cimport CATEGORICAL
from .vectorized_splits cimport PLANE_LIMITS, Recipe, Sweep, look_up_levels, rank_numbers, sweep_page
from .traversal cimport Splits, Sums, Walker, add_leaves, view_sums

import numpy as np

from ..common.cancellation import raise_if_cancelled


cdef enum:
    MOST_SWEEPS = 255
    SMALL_TREE = 128  # splits; sweeping all of them costs less than starting a walk
    MOST_SWEPT_LEVEL = 1023

# A split is swept if it has this share of the rows.
cdef double BUSY_NUMBER = 0.015, BUSY_CATEGORY = 0.08

# `skensemble._model.batch_plan` fills arrays of these structs.
cdef Sweep any_split
cdef Recipe any_column
VECTOR_SPLIT_DTYPE = np.asarray(<Sweep[:1]>&any_split).dtype
COLUMN_CODING_DTYPE = np.asarray(<Recipe[:1]>&any_column).dtype
globals().update(PAGE_ROWS=PAGE_ROWS, PLANE_LIMITS=PLANE_LIMITS)


def to_ordered_ints(const double[::1] values):
    """Integers that compare as the values do, as in a page of rows."""
    result = np.empty(values.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        out[i] = key_of(values[i])
    return result


def choose_sweeps(forest):
    """The splits to sweep, the name of each, and where each tree's sweeps start.

    Then the slot at which each name ends, and the mean steps of a row through all trees.
    """
    cdef Walker walker = forest.walker
    cdef const int32_t[::1] leaf_rows = forest.leaf_rows
    cdef vector[int64_t] chosen, starts = [0]
    cdef vector[uint8_t] names
    cdef vector[int32_t] ends, own_names
    cdef vector[double] rows, ranked
    cdef Py_ssize_t tree, split, j, child, first, n, n_chosen, first_end
    cdef double n_steps = 0.0, least, busy
    cdef Splits splits
    for tree in range(len(forest)):
        splits, first = walker.splits_of(tree), walker.starts[tree]
        n, n_chosen, first_end = walker.starts[tree + 1] - first, 0, ends.size()
        rows.assign(n + 1, 0.0)
        for j in range(2 * n - 1, -1, -1):
            child = splits.children[j]
            rows[j >> 1] += rows[max(child, 0)] * (child >= 0) + (
                leaf_rows[first + tree + max(~child, 0)] * (child < 0)
            )
        busy = BUSY_NUMBER * rows[0]
        ranked.clear()
        for split in range(n):
            if rows[split] >= busy:
                ranked.push_back(-rows[split])
        if ranked.size() > MOST_SWEEPS:
            nth_element(ranked.begin(), ranked.begin() + MOST_SWEEPS - 1, ranked.end())
            busy = -ranked[MOST_SWEEPS - 1]
        own_names.assign(n + 1, -1)
        own_names[0] = 0
        ends.push_back(0)
        for split in range(n):
            n_steps += rows[split] / max(rows[0], 1.0)
            if own_names[split] < 0 or n_chosen == MOST_SWEEPS:
                continue
            least = busy
            if splits.flags[split] & CATEGORICAL:
                least = max(BUSY_CATEGORY * rows[0], busy)
                if not has_small_levels(splits, split):
                    continue
            if n > SMALL_TREE and rows[split] < least:
                continue
            chosen.push_back(first + split)
            names.push_back(own_names[split])
            n_chosen += 1
            ends[first_end + own_names[split]] = 1 + 2 * split
            ends.push_back(2 + 2 * split)
            for j in range(2):
                if splits.children[2 * split + j] >= 0:
                    own_names[splits.children[2 * split + j]] = (
                        n_chosen if j else own_names[split]
                    )
        starts.push_back(chosen.size())
    return (
        to_array(chosen.data(), 8 * chosen.size(), np.int64),
        to_array(names.data(), names.size(), np.uint8),
        to_array(starts.data(), 8 * starts.size(), np.int64),
        to_array(ends.data(), 4 * ends.size(), np.int32), n_steps,
    )


cdef object to_array(const void* items, Py_ssize_t size, dtype):
    return np.frombuffer((<const char*>items)[:size] if size else b"", dtype)


cdef inline bint has_small_levels(Splits splits, Py_ssize_t split) noexcept nogil:
    cdef const int32_t* levels = splits.level_sets + <Py_ssize_t>splits.thresholds[split]
    cdef Py_ssize_t k
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] <= MOST_SWEPT_LEVEL:
            return False
    return True


cdef struct Batch:
    Places places
    const Recipe* recipes
    Py_ssize_t n_recipes
    const int64_t* limits
    const uint8_t* tables
    Py_ssize_t second_planes  # how many bytes on they are; 0 if no value is missing

    Py_ssize_t start, n_rows
    int64_t* keys
    uint8_t* planes
    Py_ssize_t key_size, plane_size  # of a page
    Slot* slots


cdef struct Tree:
    Py_ssize_t index, first_leaf, n_splits, n_sweeps
    Splits splits
    const Sweep* sweeps
    const int32_t* ends
    double weight


def add_values(
    plan, Matrix matrix, bint has_missing, Py_ssize_t start, Py_ssize_t stop, values,
    const double[::1] weights, totals, skipped,
):
    """`Walker.add_values`, by a `skensemble._model.batch_plan.SweepPlan`."""
    cdef Walker walker = plan.walker
    walker.check(matrix, weights)
    cdef Sums sums = view_sums(values, totals, skipped)
    cdef const int32_t[::1] columns = plan.columns, of_columns = plan.places
    cdef const int32_t[::1] ends = plan.ends
    cdef const uint8_t[::1] is_category = plan.is_category, tables = plan.tables
    cdef const Sweep[::1] sweeps = plan.sweeps
    cdef const Recipe[::1] recipes = plan.recipes
    cdef const int64_t[::1] limits = plan.limits, starts = plan.starts
    cdef Batch batch
    batch.places = Places(len(columns), &columns[0], &of_columns[0], &is_category[0], 0)
    if has_missing or plan.is_category.any():
        batch.places.second = len(columns)
    batch.recipes, batch.n_recipes = &recipes[0], len(recipes)
    batch.limits, batch.tables = &limits[0], &tables[0]
    batch.second_planes = plan.n_planes * PAGE_ROWS * has_missing
    batch.key_size = (batch.places.n + batch.places.second) * KEY_STRIDE
    batch.plane_size = plan.n_planes * PAGE_ROWS + batch.second_planes

    cdef Py_ssize_t index, most_splits = plan.most_walked
    cdef Py_ssize_t n_pages = (min(plan.batch_rows, stop - start) - 1) // PAGE_ROWS + 1
    cdef Buffer keys = Buffer(), planes = Buffer(), slots = Buffer()
    batch.keys = <int64_t*>align(keys.reserve(8 * n_pages * batch.key_size + 64))
    batch.planes = <uint8_t*>align(planes.reserve(n_pages * batch.plane_size + 64))
    batch.slots = <Slot*>slots.reserve((2 * sizeof(Slot) + 4) * (most_splits + 1))
    cdef Buffer winners = Buffer()
    if sums.width > 1 and 2 * len(values) < len(weights) * (stop - start):
        sums.winners = find_winners(values, <int32_t*>winners.reserve(4 * len(values)))
    cdef Tree tree
    while start < stop:
        batch.start, batch.n_rows = start, min(n_pages * PAGE_ROWS, stop - start)
        with nogil:
            load(batch, matrix.values)
            for index in range(weights.shape[0]):
                tree.index, tree.splits = index, walker.splits_of(index)
                tree.n_splits = walker.starts[index + 1] - walker.starts[index]
                tree.n_sweeps = starts[index + 1] - starts[index]
                tree.sweeps = &sweeps[starts[index]]
                tree.ends, tree.weight = &ends[starts[index] + index], weights[index]
                tree.first_leaf = walker.starts[index] + index
                add_tree(batch, tree, sums)
        start += batch.n_rows
        PyErr_CheckSignals()
        raise_if_cancelled()


cdef const int32_t* find_winners(const double[:, ::1] values, int32_t* winners) noexcept:
    """Most leaves of deep trees, and all votes, add to one class alone."""
    cdef Py_ssize_t leaf, label, winner, n_shares
    for leaf in range(values.shape[0]):
        winner, n_shares = -1, 0
        for label in range(values.shape[1]):
            winner = label if values[leaf, label] == 1 else winner
            n_shares += values[leaf, label] != 0
        winners[leaf] = winner if n_shares == 1 else -1
    return winners


cdef inline void* align(void* memory) noexcept nogil:
    return <void*>((<size_t>memory + 63) & ~<size_t>63)


cdef vectorized load(Batch batch, Values values) noexcept nogil:
    cdef Py_ssize_t first, n, k
    cdef Recipe recipe
    cdef int64_t* keys
    cdef uint8_t* planes
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        copy_values(&values, &batch.places, batch.start + first, n, batch.keys)
        make_keys(&batch.places, n, batch.keys)
        for k in range(batch.n_recipes):
            recipe = batch.recipes[k]
            keys = batch.keys + recipe.place * <Py_ssize_t>KEY_STRIDE
            planes = batch.planes + recipe.first_plane * <Py_ssize_t>PAGE_ROWS
            if batch.places.is_category[recipe.place]:
                look_up_levels(
                    keys + batch.places.second * KEY_STRIDE, batch.tables + recipe.first,
                    recipe.n, n, planes,
                )
            else:
                rank_numbers(
                    keys, batch.limits + recipe.first, recipe, n, planes,
                    batch.second_planes,
                )
        batch.keys += batch.key_size
        batch.planes += batch.plane_size


cdef vectorized add_tree(Batch batch, Tree tree, Sums sums) noexcept nogil:
    cdef uint8_t[PAGE_ROWS] names
    cdef int32_t[PAGE_ROWS] places
    cdef int32_t[MOST_SWEEPS + 1] leaves, columns
    cdef double[MOST_SWEEPS + 1] terms
    cdef Py_ssize_t first, n, i, winner
    cdef double* out
    cdef double left, right
    cdef bint is_swept = tree.n_sweeps == tree.n_splits
    # Whether each name stands for one term, in one column of the totals.
    cdef bint has_terms = is_swept and sums.skipped == NULL and (
        sums.width == 1 or sums.winners != NULL
    )
    if not is_swept:
        pack(
            tree.splits, tree.n_splits, batch.places, batch.slots,
            <int32_t*>(batch.slots + 2 * tree.n_splits + 1),
        )
    for i in range(is_swept * (tree.n_sweeps + 1)):
        leaves[i] = ~tree.splits.children[tree.ends[i] - 1] if tree.n_splits else 0
        columns[i] = tree.index * sums.width % sums.stride
        if sums.winners:
            winner = sums.winners[tree.first_leaf + leaves[i]]
            terms[i], columns[i] = tree.weight, columns[i] + winner
            has_terms &= winner >= 0
        else:
            terms[i] = tree.weight * sums.values[tree.first_leaf + leaves[i]]
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        sweep_page(tree.sweeps, tree.n_sweeps, batch.planes, batch.second_planes, names)
        if has_terms:
            out = sums.totals + (batch.start + first) * sums.stride
            if sums.stride == 1 and tree.n_splits == 1:  # Choosing vectorises.
                left, right = terms[0], terms[1]
                for i in range(n):
                    out[i] += right if names[i] else left
            elif sums.stride == 1:
                for i in range(n):
                    out[i] += terms[names[i]]
            else:
                for i in range(n):
                    out[i * sums.stride + columns[names[i]]] += terms[names[i]]
        elif is_swept:
            for i in range(n):
                places[i] = leaves[names[i]]
        else:
            for i in range(n):
                places[i] = tree.ends[names[i]]
            if tree.splits.level_sets:
                walk_on(tree.splits, batch.slots, batch.keys, n, places, True)
            else:
                walk_on(tree.splits, batch.slots, batch.keys, n, places, False)
            for i in range(n):
                places[i] = ~tree.splits.children[places[i] - 1]
        if not has_terms:
            add_leaves(
                sums, tree.index, tree.first_leaf, tree.weight, batch.start + first, n,
                places,
            )
        batch.keys += batch.key_size
        batch.planes += batch.plane_size
