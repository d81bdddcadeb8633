"""What trees predict when one column of a row is taken from another row, its donor.

Rows are handed down a tree node by node. Where a donor's value first takes the other
side than its row, a stray starts, and only strays can end in another leaf.
"""
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right, number_goes_right
from ..common.matrix cimport Matrix, Values, value_at
from ..common.portable cimport vectorized
from ..predict.traversal cimport Splits, Walker


cdef struct Stray:
    int32_t row, donor, slot
    int32_t shuffle  # slot * n_repeats + repeat


cdef struct Visit:
    int32_t node
    Py_ssize_t first_row, end_row, first_stray, end_stray


cdef struct Test:
    Values values
    int32_t column, slot
    double threshold
    bint missing_left
    const int32_t* level_set  # NULL for a number


cdef struct Shuffles:  # of the tested column
    const int32_t* donors
    uint8_t* has_strayed
    Py_ssize_t first, n_repeats, lowest


cdef struct Parts:
    int32_t* rows
    int32_t* left_rows
    Stray* strays
    Stray* left_strays
    Py_ssize_t n_rows, n_strays  # before a split, all; after it, those on the right
    Py_ssize_t n_left  # strays


cdef class Permuter:
    """Adds what each shuffle alters in the trees' `values` to `changes`.

    `donors` is by row and repeat, and `changes` by shuffle, row and output. A column
    of slot -1 is not shuffled, and columns of one slot are shuffled together. Each thread
    needs a Permuter and rows of its own.
    """

    cdef Walker walker
    cdef const int32_t[::1] slots
    cdef const int32_t[:, ::1] donors
    cdef const double[:, ::1] values
    cdef double[:, :, ::1] changes
    cdef Matrix matrix
    cdef Py_ssize_t lowest, span  # of the rows of this call
    cdef vector[int32_t] rows, left_rows, own_leaves
    cdef vector[Stray] strays, left_strays
    cdef vector[uint8_t] has_strayed  # by slot, row and repeat
    cdef vector[Visit] waiting

    def __init__(self, walker, values, matrix, donors, slots, changes):
        self.walker, self.values, self.matrix = walker, values, matrix
        self.donors, self.slots, self.changes = donors, slots, changes

    def add_tree(
        self, Py_ssize_t tree, const int32_t[::1] rows, const int32_t[::1] leaves
    ):
        """For some ascending rows, and the leaves that they end in unshuffled."""
        cdef Py_ssize_t i, n = rows.shape[0], first = self.walker.starts[tree]
        cdef Splits splits = self.walker.splits_of(tree)
        cdef Visit visit
        if not n or first == self.walker.starts[tree + 1]:
            return
        with nogil:
            self.lowest, self.span = rows[0], rows[n - 1] - rows[0] + 1
            self.rows.resize(n)
            self.left_rows.resize(n)
            self.own_leaves.resize(self.span)
            for i in range(n):
                self.rows[i], self.own_leaves[rows[i] - self.lowest] = rows[i], leaves[i]
            self.has_strayed.assign(self.changes.shape[0] * self.span, 0)
            self.waiting.push_back(Visit(0, 0, n, 0, 0))
            while not self.waiting.empty():
                visit = self.waiting.back()
                self.waiting.pop_back()
                if visit.node < 0:
                    self.arrive(&self.values[first + tree, 0], visit)
                elif (
                    visit.first_row < visit.end_row or visit.first_stray < visit.end_stray
                ):
                    self.split(&splits, visit)

    cdef void arrive(self, const double* values, Visit visit) noexcept nogil:
        cdef Py_ssize_t i, k, own, width = self.values.shape[1]
        cdef const double* reached = values + ~visit.node * width
        cdef Stray stray
        cdef double* change
        for i in range(visit.first_stray, visit.end_stray):
            stray = self.strays[i]
            own = self.own_leaves[stray.row - self.lowest] * width
            change = &self.changes[stray.shuffle, stray.row, 0]
            if width == 1:
                change[0] += reached[0] - values[own]
                continue
            for k in range(width):
                change[k] += reached[k] - values[own + k]

    cdef int split(self, const Splits* splits, Visit visit) except -1 nogil:
        """The visit's strays lie last of all that wait, so their number can grow."""
        cdef Py_ssize_t node = visit.node
        cdef Test test = Test(
            self.matrix.values, splits.columns[node], self.slots[splits.columns[node]],
            splits.thresholds[node], splits.flags[node] & MISSING_LEFT, NULL,
        )
        if splits.flags[node] & CATEGORICAL:
            test.level_set = splits.level_sets + <Py_ssize_t>test.threshold
        cdef size_t most = visit.end_stray + 1 + (
            (visit.end_row - visit.first_row) * self.donors.shape[1]
        )
        if self.strays.size() < most:
            self.strays.resize(2 * most)
            self.left_strays.resize(2 * most)
        cdef Py_ssize_t shuffle = test.slot * self.donors.shape[1]
        cdef Parts parts = Parts(
            self.rows.data() + visit.first_row, self.left_rows.data(),
            self.strays.data() + visit.first_stray, self.left_strays.data(),
            visit.end_row - visit.first_row, visit.end_stray - visit.first_stray, 0,
        )
        cdef Shuffles shuffles = Shuffles(
            &self.donors[0, 0],
            self.has_strayed.data() + max(shuffle, 0) * self.span,
            shuffle, self.donors.shape[1] if shuffle >= 0 else 0, self.lowest,
        )
        hand_down(test, shuffles, &parts)
        cdef Py_ssize_t row = visit.first_row + parts.n_rows
        cdef Py_ssize_t stray = visit.first_stray + parts.n_strays
        cdef int32_t left = splits.children[2 * node], right = splits.children[2 * node + 1]
        self.waiting.push_back(Visit(right, visit.first_row, row, visit.first_stray, stray))
        self.waiting.push_back(Visit(left, row, visit.end_row, stray, stray + parts.n_left))
        return 0


cdef inline bint goes_right(const Test* test, Py_ssize_t row) noexcept nogil:
    cdef double value = value_at(&test.values, row, test.column)
    if test.level_set:
        return level_goes_right(value, test.level_set, test.missing_left)
    return number_goes_right(value, test.threshold, test.missing_left)


cdef vectorized hand_down(Test test, Shuffles shuffles, Parts* parts) noexcept nogil:
    # Inside each branch the tests above have known answers, and so cost nothing.
    if test.level_set or test.values.starts or test.values.is_single:
        part(&test, &shuffles, parts)
    elif test.missing_left:
        part(&test, &shuffles, parts)
    else:
        part(&test, &shuffles, parts)


cdef inline void part(
    const Test* test, const Shuffles* shuffles, Parts* parts
) noexcept nogil:
    """Order the rows and the strays, new ones too: first the right, then the left."""
    cdef Parts p = parts[0]
    cdef Py_ssize_t i, n_right_rows = 0, n_right = 0, n_left = 0
    cdef bint is_right
    cdef int32_t row
    cdef Stray stray
    # Each item is written to both sides and counted on one, which needs no branch.
    for i in range(p.n_strays):
        p.strays[n_right] = p.left_strays[n_left] = stray = p.strays[i]
        row = stray.row ^ (stray.row ^ stray.donor) & -(stray.slot == test.slot)
        is_right = goes_right(test, row)
        n_right += is_right
        n_left += not is_right
    for i in range(p.n_rows):
        p.rows[n_right_rows] = p.left_rows[i - n_right_rows] = row = p.rows[i]
        n_right_rows += goes_right(test, row)
    cdef Py_ssize_t n_left_rows = p.n_rows - n_right_rows
    n_left += start(test, shuffles, p.rows, n_right_rows, False, p.left_strays + n_left)
    n_right += start(test, shuffles, p.left_rows, n_left_rows, True, p.strays + n_right)
    memcpy(p.rows + n_right_rows, p.left_rows, n_left_rows * sizeof(int32_t))
    memcpy(p.strays + n_right, p.left_strays, n_left * sizeof(Stray))
    parts.n_rows, parts.n_strays, parts.n_left = n_right_rows, n_right, n_left


cdef inline Py_ssize_t start(
    const Test* test, const Shuffles* shuffles, const int32_t* rows, Py_ssize_t n_rows,
    bint to_right, Stray* strays,
) noexcept nogil:
    """Write the strays that leave these rows for the other side, and count them."""
    cdef Py_ssize_t i, repeat, n = 0
    cdef const int32_t* donors
    cdef uint8_t* has_strayed
    cdef uint8_t leaves, had_left
    cdef Stray stray = Stray(0, 0, test.slot, 0)
    for i in range(n_rows):
        stray.row = rows[i]
        donors = shuffles.donors + stray.row * shuffles.n_repeats
        has_strayed = (
            shuffles.has_strayed + (stray.row - shuffles.lowest) * shuffles.n_repeats
        )
        for repeat in range(shuffles.n_repeats):
            stray.donor, stray.shuffle = donors[repeat], shuffles.first + repeat
            leaves = goes_right(test, stray.donor) == to_right
            had_left = has_strayed[repeat]
            strays[n], has_strayed[repeat] = stray, had_left | leaves
            n += leaves > had_left
    return n
