"""Prediction for many rows, a page at a time.

The splits that most rows reach are vectorised (`vectorized_splits.pxd`). Rows that are not
yet at a leaf then traverse the rest of the tree (`branchless_tree.pxd`). The sums equal
those of `traversal.pyx` bit for bit.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from ..common.buffer cimport Buffer
from ..common.matrix cimport Matrix, MatrixView
from ..common.portable cimport run_vectorized
from ..common.routing cimport CATEGORICAL
from .branchless_tree cimport FlatNode, flatten_tree, traverse_rows
from .column_page cimport (
    COLUMN_STRIDE, PAGE_ROWS, UsedColumns, convert_values, copy_values, to_ordered_int,
)
from .traversal cimport (
    Accumulator, ForestPredictor, SplitArrays, add_leaves, make_accumulator,
)
from .vectorized_splits cimport (
    THRESHOLDS_PER_CODE, ColumnCoding, VectorSplit, apply_splits, encode_levels,
    encode_numbers,
)

import numpy as np

from ..common.cancellation import raise_if_cancelled


cdef enum:
    MAX_VECTOR_SPLITS = 255
    SMALL_TREE = 128  # a tree with at most this many splits is vectorised whole
    MAX_VECTOR_LEVEL = 1023

# A split is vectorised if at least this share of the training rows reach it.
cdef double MIN_SHARE_NUMBER = 0.015, MIN_SHARE_CATEGORY = 0.08

# `skensemble._model.batch_plan` fills arrays of these structs.
cdef VectorSplit any_split
cdef ColumnCoding any_column
VECTOR_SPLIT_DTYPE = np.asarray(<VectorSplit[:1]>&any_split).dtype
COLUMN_CODING_DTYPE = np.asarray(<ColumnCoding[:1]>&any_column).dtype
globals().update(PAGE_ROWS=PAGE_ROWS, THRESHOLDS_PER_CODE=THRESHOLDS_PER_CODE)


def to_ordered_ints(const double[::1] values):
    """Integers that compare as the values do, as in a page of rows."""
    result = np.empty(values.shape[0], dtype=np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        out[i] = to_ordered_int(values[i])
    return result


def choose_vector_splits(forest):
    """Choose the splits to vectorise.

    Returns their indices, their node ids, each tree's offset in those, the flat node at
    which each id ends, and the mean number of splits that a row passes in all trees.
    """
    cdef ForestPredictor predictor = forest.predictor
    cdef const int32_t[::1] leaf_rows = forest.leaf_rows
    cdef vector[int64_t] chosen, starts = [0]
    cdef vector[uint8_t] node_ids
    cdef vector[int32_t] end_nodes, split_ids
    cdef vector[double] rows, ranked
    cdef Py_ssize_t tree, split, j, child, first, n, n_chosen, first_end
    cdef double n_steps = 0.0, split_min_rows, min_rows
    cdef SplitArrays splits
    for tree in range(len(forest)):
        splits, first = predictor.splits_of(tree), predictor.starts[tree]
        n, n_chosen, first_end = predictor.starts[tree + 1] - first, 0, end_nodes.size()
        # Count each split's training rows. Leaves and splits alternate unpredictably,
        # so the loop has no branch.
        rows.assign(n + 1, 0.0)
        for j in range(2 * n - 1, -1, -1):
            child = splits.children[j]
            rows[j >> 1] += rows[max(child, 0)] * (child >= 0) + (
                leaf_rows[first + tree + max(~child, 0)] * (child < 0)
            )
        min_rows = MIN_SHARE_NUMBER * rows[0]
        ranked.clear()
        for split in range(n):
            if rows[split] >= min_rows:
                ranked.push_back(-rows[split])
        if ranked.size() > MAX_VECTOR_SPLITS:
            nth_element(
                ranked.begin(), ranked.begin() + MAX_VECTOR_SPLITS - 1, ranked.end()
            )
            min_rows = -ranked[MAX_VECTOR_SPLITS - 1]
        split_ids.assign(n + 1, -1)
        split_ids[0] = 0
        end_nodes.push_back(0)
        for split in range(n):
            n_steps += rows[split] / max(rows[0], 1.0)
            if split_ids[split] < 0 or n_chosen == MAX_VECTOR_SPLITS:
                continue
            split_min_rows = min_rows
            if splits.flags[split] & CATEGORICAL:
                split_min_rows = max(MIN_SHARE_CATEGORY * rows[0], min_rows)
                if not has_small_levels(splits, split):
                    continue
            if n > SMALL_TREE and rows[split] < split_min_rows:
                continue
            chosen.push_back(first + split)
            node_ids.push_back(split_ids[split])
            n_chosen += 1
            end_nodes[first_end + split_ids[split]] = 1 + 2 * split
            end_nodes.push_back(2 + 2 * split)
            for j in range(2):
                if splits.children[2 * split + j] >= 0:
                    split_ids[splits.children[2 * split + j]] = (
                        n_chosen if j else split_ids[split]
                    )
        starts.push_back(chosen.size())
    return (
        to_array(chosen.data(), 8 * chosen.size(), np.int64),
        to_array(node_ids.data(), node_ids.size(), np.uint8),
        to_array(starts.data(), 8 * starts.size(), np.int64),
        to_array(end_nodes.data(), 4 * end_nodes.size(), np.int32), n_steps,
    )


cdef object to_array(const void* items, Py_ssize_t size, dtype):
    return np.frombuffer((<const char*>items)[:size] if size else b"", dtype)


cdef inline bint has_small_levels(SplitArrays splits, Py_ssize_t split) noexcept nogil:
    cdef const int32_t* levels = splits.level_sets + <Py_ssize_t>splits.thresholds[split]
    cdef Py_ssize_t k
    for k in range(1, 1 + levels[0]):
        if not 0 <= levels[k] <= MAX_VECTOR_LEVEL:
            return False
    return True


cdef struct PageBatch:
    UsedColumns used
    const ColumnCoding* codings
    Py_ssize_t n_codings
    const int64_t* thresholds
    const uint8_t* tables
    # The offset of the missing-left codes; 0 if no value is missing.
    Py_ssize_t missing_left_offset

    Py_ssize_t start, n_rows
    int64_t* int_values
    uint8_t* code_columns
    Py_ssize_t values_size, codes_size  # of a page
    FlatNode* flat_nodes


cdef struct BatchTree:
    Py_ssize_t index, first_leaf, n_splits, n_vectorized
    SplitArrays splits
    const VectorSplit* vector_splits
    const int32_t* end_nodes
    double weight


def add_values(
    plan, Matrix matrix, bint has_missing, Py_ssize_t start, Py_ssize_t stop, values,
    const double[::1] weights, totals, skipped,
):
    """Like `ForestPredictor.add_values`, using a `_model.batch_plan.BatchPlan`."""
    cdef ForestPredictor predictor = plan.predictor
    predictor.check(matrix, weights)
    cdef Accumulator sums = make_accumulator(values, totals, skipped)
    cdef const int32_t[::1] columns = plan.columns, positions = plan.positions
    cdef const int32_t[::1] end_nodes = plan.end_nodes
    cdef const uint8_t[::1] is_category = plan.is_category, tables = plan.tables
    cdef const VectorSplit[::1] vector_splits = plan.vector_splits
    cdef const ColumnCoding[::1] codings = plan.codings
    cdef const int64_t[::1] thresholds = plan.thresholds, starts = plan.starts
    cdef PageBatch batch
    batch.used = UsedColumns(len(columns), &columns[0], &positions[0], &is_category[0], 0)
    if has_missing or plan.is_category.any():
        batch.used.second_offset = len(columns)
    batch.codings, batch.n_codings = &codings[0], len(codings)
    batch.thresholds, batch.tables = &thresholds[0], &tables[0]
    batch.missing_left_offset = plan.n_code_columns * PAGE_ROWS if has_missing else 0
    batch.values_size = (batch.used.n + batch.used.second_offset) * COLUMN_STRIDE
    batch.codes_size = plan.n_code_columns * PAGE_ROWS + batch.missing_left_offset

    cdef Py_ssize_t index, max_splits = plan.max_traversed
    cdef Py_ssize_t n_pages = (min(plan.batch_rows, stop - start) - 1) // PAGE_ROWS + 1
    cdef Buffer int_values = Buffer(), code_columns = Buffer(), flat_nodes = Buffer()
    batch.int_values = <int64_t*>align(
        int_values.reserve(8 * n_pages * batch.values_size + 64)
    )
    batch.code_columns = <uint8_t*>align(
        code_columns.reserve(n_pages * batch.codes_size + 64)
    )
    batch.flat_nodes = <FlatNode*>flat_nodes.reserve(
        (2 * sizeof(FlatNode) + 4) * (max_splits + 1)
    )
    cdef Buffer sole_classes = Buffer()
    if sums.width > 1 and 2 * len(values) < len(weights) * (stop - start):
        sums.sole_classes = find_sole_classes(
            values, <int32_t*>sole_classes.reserve(4 * len(values))
        )
    cdef BatchTree tree
    while start < stop:
        batch.start, batch.n_rows = start, min(n_pages * PAGE_ROWS, stop - start)
        with nogil:
            run_vectorized(load_pages, batch, matrix.values)
            for index in range(weights.shape[0]):
                tree.index, tree.splits = index, predictor.splits_of(index)
                tree.n_splits = predictor.starts[index + 1] - predictor.starts[index]
                tree.n_vectorized = starts[index + 1] - starts[index]
                tree.vector_splits = &vector_splits[starts[index]]
                tree.end_nodes = &end_nodes[starts[index] + index]
                tree.weight = weights[index]
                tree.first_leaf = predictor.starts[index] + index
                run_vectorized(add_tree, batch, tree, sums)
        start += batch.n_rows
        PyErr_CheckSignals()
        raise_if_cancelled()


cdef const int32_t* find_sole_classes(
    const double[:, ::1] values, int32_t* sole_classes
) noexcept:
    """For each leaf, the class with probability 1, or -1.

    Most leaves of deep trees, and all votes, then need a single addition.
    """
    cdef Py_ssize_t leaf, label, sole_class, n_shares
    for leaf in range(values.shape[0]):
        sole_class, n_shares = -1, 0
        for label in range(values.shape[1]):
            sole_class = label if values[leaf, label] == 1 else sole_class
            n_shares += values[leaf, label] != 0
        sole_classes[leaf] = sole_class if n_shares == 1 else -1
    return sole_classes


cdef inline void* align(void* memory) noexcept nogil:
    return <void*>((<size_t>memory + 63) & ~<size_t>63)


cdef inline void load_pages(PageBatch batch, MatrixView values) noexcept nogil:
    cdef Py_ssize_t first, n, k
    cdef ColumnCoding coding
    cdef int64_t* int_values
    cdef uint8_t* code_columns
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        copy_values(&values, &batch.used, batch.start + first, n, batch.int_values)
        convert_values(&batch.used, n, batch.int_values)
        for k in range(batch.n_codings):
            coding = batch.codings[k]
            int_values = batch.int_values + coding.position * <Py_ssize_t>COLUMN_STRIDE
            code_columns = (
                batch.code_columns + coding.first_code_column * <Py_ssize_t>PAGE_ROWS
            )
            if batch.used.is_category[coding.position]:
                encode_levels(
                    int_values + batch.used.second_offset * COLUMN_STRIDE,
                    batch.tables + coding.first, coding.n, n, code_columns,
                )
            else:
                encode_numbers(
                    int_values, batch.thresholds + coding.first, coding, n, code_columns,
                    batch.missing_left_offset,
                )
        batch.int_values += batch.values_size
        batch.code_columns += batch.codes_size


cdef inline void add_tree(PageBatch batch, BatchTree tree, Accumulator sums) noexcept nogil:
    cdef uint8_t[PAGE_ROWS] node_ids
    cdef int32_t[PAGE_ROWS] nodes
    cdef int32_t[MAX_VECTOR_SPLITS + 1] leaves, columns
    cdef double[MAX_VECTOR_SPLITS + 1] terms
    cdef Py_ssize_t first, n, i, sole_class
    cdef double* out
    cdef double left, right
    cdef bint is_vectorized = tree.n_vectorized == tree.n_splits
    # Whether each node id adds one fixed term to one column of the totals.
    cdef bint has_terms = is_vectorized and sums.skipped == NULL and (
        sums.width == 1 or sums.sole_classes != NULL
    )
    if not is_vectorized:
        flatten_tree(
            tree.splits, tree.n_splits, batch.used, batch.flat_nodes,
            <int32_t*>(batch.flat_nodes + 2 * tree.n_splits + 1),
        )
    if is_vectorized:
        for i in range(tree.n_vectorized + 1):
            leaves[i] = ~tree.splits.children[tree.end_nodes[i] - 1] if tree.n_splits else 0
            columns[i] = tree.index * sums.width % sums.stride
            if sums.sole_classes:
                sole_class = sums.sole_classes[tree.first_leaf + leaves[i]]
                terms[i], columns[i] = tree.weight, columns[i] + sole_class
                has_terms &= sole_class >= 0
            else:
                terms[i] = tree.weight * sums.values[tree.first_leaf + leaves[i]]
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        apply_splits(
            tree.vector_splits, tree.n_vectorized, batch.code_columns,
            batch.missing_left_offset, node_ids,
        )
        if has_terms:
            out = sums.totals + (batch.start + first) * sums.stride
            if sums.stride == 1 and tree.n_splits == 1:  # A select vectorises.
                left, right = terms[0], terms[1]
                for i in range(n):
                    out[i] += right if node_ids[i] else left
            elif sums.stride == 1:
                for i in range(n):
                    out[i] += terms[node_ids[i]]
            else:
                for i in range(n):
                    out[i * sums.stride + columns[node_ids[i]]] += terms[node_ids[i]]
        elif is_vectorized:
            for i in range(n):
                nodes[i] = leaves[node_ids[i]]
        else:
            for i in range(n):
                nodes[i] = tree.end_nodes[node_ids[i]]
            if tree.splits.level_sets:
                traverse_rows(
                    tree.splits, batch.flat_nodes, batch.int_values, n, nodes, True
                )
            else:
                traverse_rows(
                    tree.splits, batch.flat_nodes, batch.int_values, n, nodes, False
                )
            for i in range(n):
                nodes[i] = ~tree.splits.children[nodes[i] - 1]
        if not has_terms:
            add_leaves(
                sums, tree.index, tree.first_leaf, tree.weight, batch.start + first, n,
                nodes,
            )
        batch.int_values += batch.values_size
        batch.code_columns += batch.codes_size
