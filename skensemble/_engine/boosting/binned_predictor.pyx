"""Predicting the binned training rows between the rounds of boosting."""
cimport cython
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from ..binning.transpose cimport transpose_bytes
from ..common.portable cimport run_vectorized, vectorized
from ..common.routing cimport CATEGORICAL, MISSING_LEFT
from ..common.thread_pool cimport CHUNK_ROWS
from ..tree.splits cimport SplitInfo
from .binned_tree cimport find_block_leaves, prepare_tree, read_nodes


cdef enum:
    MIN_ROWS_FOR_THREADS = 4 * CHUNK_ROWS


cdef struct LeafTask:
    const BinnedTree* tree
    const DatasetView* dataset
    int32_t* leaves


cdef struct Term:
    const double* values  # of the leaves
    double rate
    double* scores


cdef struct ScoreTask:
    const BinnedTree* trees
    const Term* terms
    Py_ssize_t n_trees
    const DatasetView* dataset


@cython.final
cdef class BinnedPredictor:
    def __init__(self):
        self.by_column = Buffer()

    cdef int set_dataset(self, BinnedDataset dataset) except -1:
        if dataset is not self.dataset:
            self.dataset, self.view = dataset, dataset.view
        return 0

    cdef int find_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil:
        cdef DatasetView* view = &self.view
        cdef LeafTask job = LeafTask(&self.tree, view, leaves)
        cdef uint8_t* by_column
        if view.codes and not view.by_column:
            by_column = <uint8_t*>self.by_column.reserve(view.n_rows * view.n_columns)
            transpose_bytes(view.codes, view.n_rows, view.n_columns, by_column, 0, 1)
            view.by_column = by_column
        read_nodes(&self.tree, nodes, n_nodes, level_sets)
        prepare_tree(&self.tree, view)
        if self.thread_pool is None:
            run_vectorized(leaf_task, &job, 0, 1)
        else:
            self.thread_pool.run(
                vectorized(leaf_task), &job, view.n_rows >= MIN_ROWS_FOR_THREADS
            )
        return 0


cdef inline void leaf_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef LeafTask job = (<LeafTask*>shared)[0]
    cdef Py_ssize_t start, n_rows = job.dataset.n_rows
    for start from part * CHUNK_ROWS <= start < n_rows by n_parts * CHUNK_ROWS:
        find_block_leaves(
            job.tree, job.dataset, start, min(CHUNK_ROWS, n_rows - start),
            job.leaves + start,
        )


cdef inline void score_task(void* shared, int part, int n_parts) noexcept nogil:
    """Apply all trees to a block of rows while its codes are in the cache."""
    cdef ScoreTask job = (<ScoreTask*>shared)[0]
    cdef int32_t[CHUNK_ROWS] leaves
    cdef Py_ssize_t start, tree, i, n, n_rows = job.dataset.n_rows
    cdef Py_ssize_t end = n_rows * (part + 1) // n_parts
    cdef Term term
    # Each thread takes one run of rows, which the processor can read ahead in.
    for start from n_rows * part // n_parts <= start < end by CHUNK_ROWS:
        n = min(CHUNK_ROWS, end - start)
        for tree in range(job.n_trees):
            find_block_leaves(job.trees + tree, job.dataset, start, n, leaves)
            term = job.terms[tree]
            for i in range(n):
                term.scores[start + i] += term.rate * term.values[leaves[i]]


def add_trees(
    ThreadPool thread_pool, forest, double rate, BinnedDataset dataset,
    double[:, ::1] scores,
):
    """Add `rate` times each tree's value to the scores, which have a row for each class.

    The trees must have one value in a leaf. They cycle through the classes.
    """
    cdef const int64_t[::1] starts = forest.starts
    cdef const double[:, ::1] values = forest.values
    cdef Py_ssize_t index, n_trees = starts.shape[0] - 1
    if forest.n_columns != dataset.view.n_columns or scores.shape[1] != len(dataset):
        raise ValueError("The trees, the rows and their scores do not agree.")
    if not dataset.view.by_column:
        raise ValueError("The dataset lacks its column-major codes.")
    cdef vector[BinnedTree] trees = vector[BinnedTree](n_trees)
    cdef vector[vector[int32_t]] level_sets = vector[vector[int32_t]](n_trees)
    cdef vector[Term] terms
    for index in range(n_trees):
        read_stored_tree(&trees[index], &level_sets[index], forest, index)
        prepare_tree(&trees[index], &dataset.view)
        terms.push_back(Term(
            &values[starts[index] + index, 0], rate, &scores[index % scores.shape[0], 0]
        ))
    cdef ScoreTask job = ScoreTask(trees.data(), terms.data(), n_trees, &dataset.view)
    with nogil:
        thread_pool.run(
            vectorized(score_task), &job, dataset.view.n_rows >= MIN_ROWS_FOR_THREADS
        )


cdef int read_stored_tree(
    BinnedTree* tree, vector[int32_t]* level_sets, forest, Py_ssize_t index
) except -1:
    cdef const int32_t[::1] columns = forest.columns, stored_sets = forest.level_sets
    cdef const int32_t[:, ::1] children = forest.children
    cdef const double[::1] thresholds = forest.thresholds
    cdef const uint8_t[::1] flags = forest.flags
    cdef Py_ssize_t first = forest.starts[index], first_level = forest.level_starts[index]
    cdef Py_ssize_t number, side, n_splits = forest.starts[index + 1] - first
    cdef const int32_t* level_set
    cdef SplitInfo* split
    tree.splits.resize(n_splits)
    tree.infos.resize(n_splits)
    for number in range(n_splits):
        split = &tree.infos[number]
        split.column, split.threshold = columns[first + number], thresholds[first + number]
        split.missing_left, split.levels = flags[first + number] & MISSING_LEFT, -1
        for side in range(2):
            tree.splits[number].children[side] = ~children[first + number, side]
        if flags[first + number] & CATEGORICAL:
            # Of the two sets of a growing split, only the stored one is ever read.
            split.levels = level_sets.size()
            level_set = &stored_sets[first_level + <Py_ssize_t>split.threshold]
            level_sets.resize(split.levels + split.missing_left)
            level_sets.insert(level_sets.end(), level_set, level_set + 1 + level_set[0])
    tree.level_sets = level_sets.data()
    return 0
