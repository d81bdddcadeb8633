"""Permutation importance for trees, without predicting each permuted dataset in full.

donor     The row from which a row takes its value in the permuted column.
group     Columns that are permuted together.
shuffle   One permutation of one group.
diverged  A row under one shuffle, from the first split at which its donor's value
          takes the other side.

Rows are passed down a tree node by node. Only diverged rows can reach another leaf, so
only they are followed in addition to the original rows.
"""
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, MatrixView, value_at
from ..common.portable cimport run_vectorized
from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right, number_goes_right
from ..predict.traversal cimport ForestPredictor, SplitArrays


cdef struct DivergedRow:
    int32_t row, donor, group
    int32_t shuffle  # group * n_repeats + repeat


cdef struct PendingNode:
    int32_t node
    Py_ssize_t first_row, end_row, first_diverged, end_diverged


cdef struct SplitTest:
    MatrixView values
    int32_t column, group
    double threshold
    bint missing_left
    const int32_t* level_set  # NULL for a number


cdef struct ColumnShuffles:  # those of the split's column
    const int32_t* donors
    uint8_t* has_diverged
    Py_ssize_t first, n_repeats, lowest


cdef struct NodeRows:
    int32_t* rows
    int32_t* left_rows
    DivergedRow* diverged
    DivergedRow* left_diverged
    Py_ssize_t n_rows, n_diverged  # before a split, all; after it, those on the right
    Py_ssize_t n_left  # diverged rows on the left


cdef class PermutationPredictor:
    """Adds the effect of each shuffle on the trees' `values` to `changes`.

    `donors` is indexed by row and repeat, and `changes` by shuffle, row and output.
    `groups` gives each column's group, or -1 if it is not shuffled. Each thread needs its
    own instance and its own rows.
    """

    cdef ForestPredictor predictor
    cdef const int32_t[::1] groups
    cdef const int32_t[:, ::1] donors
    cdef const double[:, ::1] values
    cdef double[:, :, ::1] changes
    cdef Matrix matrix
    cdef Py_ssize_t lowest, span  # of the rows of this call
    cdef vector[int32_t] rows, left_rows, own_leaves
    cdef vector[DivergedRow] diverged, left_diverged
    cdef vector[uint8_t] has_diverged  # by group, row and repeat
    cdef vector[PendingNode] stack

    def __init__(self, predictor, values, matrix, donors, groups, changes):
        self.predictor, self.values, self.matrix = predictor, values, matrix
        self.donors, self.groups, self.changes = donors, groups, changes

    def add_tree(
        self, Py_ssize_t tree, const int32_t[::1] rows, const int32_t[::1] leaves
    ):
        """Process one tree, given ascending rows and their leaves without shuffling."""
        cdef Py_ssize_t i, n = rows.shape[0], first = self.predictor.starts[tree]
        cdef SplitArrays splits = self.predictor.splits_of(tree)
        cdef PendingNode pending
        if not n or first == self.predictor.starts[tree + 1]:
            return
        with nogil:
            self.lowest, self.span = rows[0], rows[n - 1] - rows[0] + 1
            self.rows.resize(n)
            self.left_rows.resize(n)
            self.own_leaves.resize(self.span)
            for i in range(n):
                self.rows[i], self.own_leaves[rows[i] - self.lowest] = rows[i], leaves[i]
            self.has_diverged.assign(self.changes.shape[0] * self.span, 0)
            self.stack.push_back(PendingNode(0, 0, n, 0, 0))
            while not self.stack.empty():
                pending = self.stack.back()
                self.stack.pop_back()
                if pending.node < 0:
                    self.add_leaf_changes(&self.values[first + tree, 0], pending)
                elif (
                    pending.first_row < pending.end_row
                    or pending.first_diverged < pending.end_diverged
                ):
                    self.split(&splits, pending)

    cdef void add_leaf_changes(
        self, const double* values, PendingNode pending
    ) noexcept nogil:
        cdef Py_ssize_t i, k, own, width = self.values.shape[1]
        cdef const double* reached = values + ~pending.node * width
        cdef DivergedRow item
        cdef double* change
        for i in range(pending.first_diverged, pending.end_diverged):
            item = self.diverged[i]
            own = self.own_leaves[item.row - self.lowest] * width
            change = &self.changes[item.shuffle, item.row, 0]
            if width == 1:
                change[0] += reached[0] - values[own]
                continue
            for k in range(width):
                change[k] += reached[k] - values[own + k]

    cdef int split(self, const SplitArrays* splits, PendingNode pending) except -1 nogil:
        """Split a pending node. Its diverged rows are last in the buffer, so can grow."""
        cdef Py_ssize_t node = pending.node
        cdef SplitTest test = SplitTest(
            self.matrix.values, splits.columns[node], self.groups[splits.columns[node]],
            splits.thresholds[node], splits.flags[node] & MISSING_LEFT, NULL,
        )
        if splits.flags[node] & CATEGORICAL:
            test.level_set = splits.level_sets + <Py_ssize_t>test.threshold
        cdef size_t capacity = pending.end_diverged + 1 + (
            (pending.end_row - pending.first_row) * self.donors.shape[1]
        )
        if self.diverged.size() < capacity:
            self.diverged.resize(2 * capacity)
            self.left_diverged.resize(2 * capacity)
        cdef Py_ssize_t shuffle = test.group * self.donors.shape[1]
        cdef NodeRows node_rows = NodeRows(
            self.rows.data() + pending.first_row, self.left_rows.data(),
            self.diverged.data() + pending.first_diverged, self.left_diverged.data(),
            pending.end_row - pending.first_row,
            pending.end_diverged - pending.first_diverged, 0,
        )
        cdef ColumnShuffles shuffles = ColumnShuffles(
            &self.donors[0, 0],
            self.has_diverged.data() + max(shuffle, 0) * self.span,
            shuffle, self.donors.shape[1] if shuffle >= 0 else 0, self.lowest,
        )
        run_vectorized(partition_node, test, shuffles, &node_rows)
        cdef Py_ssize_t row = pending.first_row + node_rows.n_rows
        cdef Py_ssize_t middle = pending.first_diverged + node_rows.n_diverged
        cdef int32_t left = splits.children[2 * node], right = splits.children[2 * node + 1]
        self.stack.push_back(
            PendingNode(right, pending.first_row, row, pending.first_diverged, middle)
        )
        self.stack.push_back(
            PendingNode(left, row, pending.end_row, middle, middle + node_rows.n_left)
        )
        return 0


cdef inline bint goes_right(const SplitTest* test, Py_ssize_t row) noexcept nogil:
    cdef double value = value_at(&test.values, row, test.column)
    if test.level_set:
        return level_goes_right(value, test.level_set, test.missing_left)
    return number_goes_right(value, test.threshold, test.missing_left)


cdef inline void partition_node(
    SplitTest test, ColumnShuffles shuffles, NodeRows* node_rows
) noexcept nogil:
    # The calls are identical, but each is compiled with its condition known, which removes
    # those tests from the loop.
    if test.level_set or test.values.starts or test.values.is_float32:
        partition(&test, &shuffles, node_rows)
    elif test.missing_left:
        partition(&test, &shuffles, node_rows)
    else:
        partition(&test, &shuffles, node_rows)


cdef inline void partition(
    const SplitTest* test, const ColumnShuffles* shuffles, NodeRows* node_rows
) noexcept nogil:
    """Partition the rows and the diverged rows, including new ones: right, then left."""
    cdef NodeRows p = node_rows[0]
    cdef Py_ssize_t i, n_right_rows = 0, n_right = 0, n_left = 0
    cdef bint is_right
    cdef int32_t row
    cdef DivergedRow item
    # Each item is written to both sides and counted on one, which needs no branch.
    for i in range(p.n_diverged):
        p.diverged[n_right] = p.left_diverged[n_left] = item = p.diverged[i]
        row = item.row ^ (item.row ^ item.donor) & -(item.group == test.group)
        is_right = goes_right(test, row)
        n_right += is_right
        n_left += not is_right
    for i in range(p.n_rows):
        p.rows[n_right_rows] = p.left_rows[i - n_right_rows] = row = p.rows[i]
        n_right_rows += goes_right(test, row)
    cdef Py_ssize_t n_left_rows = p.n_rows - n_right_rows
    n_left += find_diverging(
        test, shuffles, p.rows, n_right_rows, False, p.left_diverged + n_left
    )
    n_right += find_diverging(
        test, shuffles, p.left_rows, n_left_rows, True, p.diverged + n_right
    )
    memcpy(p.rows + n_right_rows, p.left_rows, n_left_rows * sizeof(int32_t))
    memcpy(p.diverged + n_right, p.left_diverged, n_left * sizeof(DivergedRow))
    node_rows.n_rows, node_rows.n_diverged, node_rows.n_left = n_right_rows, n_right, n_left


cdef inline Py_ssize_t find_diverging(
    const SplitTest* test, const ColumnShuffles* shuffles, const int32_t* rows,
    Py_ssize_t n_rows, bint to_right, DivergedRow* diverged,
) noexcept nogil:
    """Write the rows that newly diverge to the other side, and return their number."""
    cdef Py_ssize_t i, repeat, n = 0
    cdef const int32_t* donors
    cdef uint8_t* has_diverged
    cdef uint8_t diverges, had_diverged
    cdef DivergedRow item = DivergedRow(0, 0, test.group, 0)
    for i in range(n_rows):
        item.row = rows[i]
        donors = shuffles.donors + item.row * shuffles.n_repeats
        has_diverged = (
            shuffles.has_diverged + (item.row - shuffles.lowest) * shuffles.n_repeats
        )
        for repeat in range(shuffles.n_repeats):
            item.donor, item.shuffle = donors[repeat], shuffles.first + repeat
            diverges = goes_right(test, item.donor) == to_right
            had_diverged = has_diverged[repeat]
            diverged[n], has_diverged[repeat] = item, had_diverged | diverges
            n += diverges > had_diverged
    return n
