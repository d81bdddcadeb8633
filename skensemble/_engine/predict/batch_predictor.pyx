"""Prediction for many rows, a page at a time.

The splits that most rows reach are vectorised (`vectorized_splits.pxd`). Rows that are not
yet at a leaf then traverse the rest of the tree (`branchless_tree.pxd`). The sums equal
those of `traversal.pyx` bit for bit.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ..common.buffer cimport Buffer
from ..common.matrix cimport Matrix, MatrixView
from ..common.portable cimport keep_scalar, run_vectorized
from .branchless_tree cimport FlatSplit, flatten_tree, traverse_rows
from .column_page cimport COLUMN_STRIDE, PAGE_ROWS, UsedColumns, convert_values, copy_values
from .row_sets cimport (
    ALL_ROWS, NO_ROWS, SET_BYTES, ColumnSets, write_level_sets, write_number_sets,
)
from .split_plan cimport SplitPlan
from .traversal cimport (
    Accumulator, ForestPredictor, SplitArrays, add_leaves, make_accumulator,
)
from .vectorized_splits cimport (
    MAX_VECTOR_SPLITS, VectorSplit, apply_splits, read_ids, unite_levels,
)

from ..common.cancellation import raise_if_cancelled

globals().update(PAGE_ROWS=PAGE_ROWS)


cdef enum:
    # A group of trees finds its node ids page by page, while a page's sets are in the
    # cache. It then goes on tree by tree, while a tree's nodes are.
    GROUP_TREES = 16
    TREES_AT_ONCE = 4  # that share one read and write of the totals


cdef struct PageBatch:
    UsedColumns used
    const ColumnSets* columns
    Py_ssize_t n_columns
    const int64_t* thresholds
    bint has_missing

    Py_ssize_t start, n_rows
    int64_t* int_values
    uint64_t* sets
    Py_ssize_t values_stride, sets_stride  # from page to page
    uint64_t* from_id
    FlatSplit* flat_splits


cdef struct BatchTree:
    Py_ssize_t index, first_leaf, n_splits, n_vectorized
    SplitArrays splits
    const VectorSplit* vector_splits
    const int32_t* level_items
    const int32_t* level_end
    const int32_t* ends
    double weight
    const double* terms  # what each node id adds to one column of the totals, or NULL
    uint16_t* ids  # of the batch's rows


def add_values(
    plan, Matrix matrix, bint has_missing, Py_ssize_t start, Py_ssize_t stop, values,
    const double[::1] weights, totals, skipped,
):
    """Like `ForestPredictor.add_values`, using a `_model.batch_plan.BatchPlan`."""
    cdef ForestPredictor predictor = plan.predictor
    cdef SplitPlan splits = plan.splits
    predictor.check(matrix, weights)
    cdef Accumulator sums = make_accumulator(values, totals, skipped)
    cdef const int32_t[::1] columns = plan.columns, positions = plan.positions
    cdef const uint8_t[::1] is_category = plan.is_category
    cdef PageBatch batch
    batch.used = UsedColumns(len(columns), &columns[0], &positions[0], &is_category[0], 0)
    if has_missing and splits.n_traversed or plan.is_category.any():
        batch.used.second_offset = len(columns)
    batch.columns, batch.n_columns = splits.columns.data(), splits.columns.size()
    batch.thresholds, batch.has_missing = splits.thresholds.data(), has_missing
    batch.values_stride = (batch.used.n + batch.used.second_offset) * COLUMN_STRIDE
    batch.sets_stride = splits.n_words

    cdef Py_ssize_t index, n, n_trees = weights.shape[0]
    cdef Py_ssize_t n_pages = (min(plan.batch_rows, stop - start) - 1) // PAGE_ROWS + 1
    cdef list buffers = []
    batch.int_values = <int64_t*>allocate(buffers, 8 * n_pages * batch.values_stride)
    batch.sets = <uint64_t*>allocate(buffers, 8 * n_pages * batch.sets_stride)
    batch.from_id = <uint64_t*>allocate(buffers, (MAX_VECTOR_SPLITS + 9) * SET_BYTES)
    batch.flat_splits = <FlatSplit*>allocate(
        buffers, splits.max_traversed * sizeof(FlatSplit)
    )
    if sums.width > 1 and 2 * len(values) < n_trees * (stop - start):
        sums.sole_classes = find_sole_classes(
            values, <int32_t*>allocate(buffers, 4 * len(values))
        )
    cdef uint16_t* ids = <uint16_t*>allocate(buffers, 2 * GROUP_TREES * n_pages * PAGE_ROWS)
    cdef double* terms = <double*>allocate(buffers, 8 * splits.ends.size())
    cdef BatchTree* trees = <BatchTree*>allocate(buffers, n_trees * sizeof(BatchTree))
    with nogil:
        for index in range(n_trees):
            trees[index] = read_tree(predictor, splits, index, weights[index], sums, terms)
            trees[index].ids = ids + index % GROUP_TREES * n_pages * PAGE_ROWS
    while start < stop:
        batch.start, batch.n_rows = start, min(n_pages * PAGE_ROWS, stop - start)
        with nogil:
            run_vectorized(load_pages, batch, matrix.values)
            for index from 0 <= index < n_trees by GROUP_TREES:
                n = min(GROUP_TREES, n_trees - index)
                run_vectorized(find_ids, batch, trees + index, n)
                run_vectorized(add_trees, batch, trees + index, n, sums)
        start += batch.n_rows
        PyErr_CheckSignals()
        raise_if_cancelled()


cdef void* allocate(list buffers, Py_ssize_t size) except NULL:
    """Memory that starts on a cache line, and lives as long as the list."""
    cdef Buffer memory = Buffer()
    buffers.append(memory)
    return <void*>((<size_t>memory.reserve(size + 64) + 63) & ~<size_t>63)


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


cdef BatchTree read_tree(
    ForestPredictor predictor, SplitPlan plan, Py_ssize_t index, double weight,
    Accumulator sums, double* all_terms,
) noexcept nogil:
    cdef BatchTree tree
    cdef Py_ssize_t i, first = plan.starts[index]
    cdef double* terms = all_terms + first + index
    tree.index, tree.weight, tree.splits = index, weight, predictor.splits_of(index)
    tree.first_leaf = predictor.starts[index] + index
    tree.n_splits = predictor.starts[index + 1] - predictor.starts[index]
    tree.n_vectorized = plan.starts[index + 1] - first
    tree.vector_splits, tree.ends = plan.splits.data() + first, &plan.ends[first + index]
    tree.level_items = plan.level_items.data() + plan.level_starts[index]
    tree.level_end = plan.level_items.data() + plan.level_starts[index + 1]
    tree.terms = NULL
    if tree.n_vectorized == tree.n_splits and sums.width == 1 and sums.skipped == NULL:
        for i in range(tree.n_splits + 1):
            terms[i] = weight * sums.values[tree.first_leaf + ~tree.ends[i]]
        tree.terms = terms
    return tree


cdef inline void load_pages(PageBatch batch, MatrixView values) noexcept nogil:
    cdef Py_ssize_t first, n, k
    cdef ColumnSets column
    cdef int64_t* int_values
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        copy_values(&values, &batch.used, batch.start + first, n, batch.int_values)
        convert_values(&batch.used, n, batch.int_values)
        memset(batch.sets + ALL_ROWS, 255, SET_BYTES)
        memset(batch.sets + NO_ROWS, 0, SET_BYTES)
        for k in range(batch.n_columns):
            column = batch.columns[k]
            int_values = batch.int_values + column.position * <Py_ssize_t>COLUMN_STRIDE
            if column.n_high:
                write_number_sets(
                    column, batch.thresholds + column.first_threshold, int_values, n,
                    batch.has_missing, batch.sets + column.first,
                )
            else:
                write_level_sets(
                    column, int_values + batch.used.second_offset * COLUMN_STRIDE, n,
                    batch.sets + column.first,
                )
        batch.int_values += batch.values_stride
        batch.sets += batch.sets_stride


cdef inline void find_ids(
    PageBatch batch, const BatchTree* trees, Py_ssize_t n_trees
) noexcept nogil:
    cdef Py_ssize_t first, k
    cdef const BatchTree* tree
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        for k in range(n_trees):
            tree = trees + k
            unite_levels(tree.level_items, tree.level_end, batch.sets)
            apply_splits(
                tree.vector_splits, tree.n_vectorized, batch.sets, batch.has_missing,
                batch.from_id,
            )
            read_ids(batch.from_id, tree.n_vectorized, tree.ids + first)
        batch.sets += batch.sets_stride


cdef inline void add_trees(
    PageBatch batch, const BatchTree* trees, Py_ssize_t n_trees, Accumulator sums
) noexcept nogil:
    cdef const BatchTree* end = trees + n_trees
    cdef double* totals = sums.totals + batch.start * sums.stride
    cdef Py_ssize_t n_alike
    while trees < end:
        n_alike = 0
        while trees + n_alike < end and n_alike < TREES_AT_ONCE and trees[n_alike].terms:
            n_alike += 1
        if n_alike == 0:
            add_tree(batch, trees[0], sums)
        elif sums.stride == 1 and trees.n_splits == 1:
            add_stump(trees.ids, trees.terms[0], trees.terms[1], batch.n_rows, totals)
        elif sums.stride == 1 and n_alike == TREES_AT_ONCE:
            add_terms(trees, TREES_AT_ONCE, batch.n_rows, totals, 1)
            trees += TREES_AT_ONCE - 1
        else:
            add_terms(
                trees, 1, batch.n_rows, totals + trees.index % sums.stride, sums.stride
            )
        trees += 1


cdef inline void add_stump(
    const uint16_t* ids, double left, double right, Py_ssize_t n, double* totals
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        totals[i] += right if ids[i] else left


cdef inline void add_terms(
    const BatchTree* trees, int n_trees, Py_ssize_t n, double* totals, Py_ssize_t stride
) noexcept nogil:
    """`n_trees` is a constant once inlined."""
    cdef double total
    cdef Py_ssize_t i, k, node_id
    for i in range(n):
        total = totals[i * stride]
        for k in range(n_trees):
            node_id = trees[k].ids[i]
            keep_scalar(node_id)
            total += trees[k].terms[node_id]
        totals[i * stride] = total


cdef inline void add_tree(PageBatch batch, BatchTree tree, Accumulator sums) noexcept nogil:
    cdef int32_t[PAGE_ROWS] nodes
    cdef Py_ssize_t first, n, i
    if tree.n_vectorized < tree.n_splits:
        flatten_tree(tree.splits, tree.n_splits, batch.used, batch.flat_splits)
    for first from 0 <= first < batch.n_rows by PAGE_ROWS:
        n = min(PAGE_ROWS, batch.n_rows - first)
        for i in range(n):
            nodes[i] = tree.ends[tree.ids[first + i]]
        if tree.n_vectorized < tree.n_splits:
            if tree.splits.level_sets:
                traverse_rows(
                    tree.splits, batch.flat_splits, batch.int_values, n, nodes, True
                )
            else:
                traverse_rows(
                    tree.splits, batch.flat_splits, batch.int_values, n, nodes, False
                )
        for i in range(n):
            nodes[i] = ~nodes[i]
        add_leaves(
            sums, tree.index, tree.first_leaf, tree.weight, batch.start + first, n, nodes
        )
        batch.int_values += batch.values_stride
