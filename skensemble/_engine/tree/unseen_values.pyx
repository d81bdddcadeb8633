"""Where a split sends a new level, a level that its bag missed, or a first missing value.

They go where most of the real rows go. A tree's own weights cannot tell that, because
balancing, class weights and boosting all favour the rare rows.
"""
cimport cython
from libc.string cimport memcpy

from .histogram cimport Entry
from .search_state cimport Search, Span
from .splits cimport Split
from ..binning.dataset cimport Rows, Table


@cython.final
cdef class UnseenRouter:
    """It scales each class of a bag back to its total of the user's weights."""

    def __init__(self, const double[::1] class_totals):
        self.class_totals = class_totals

    def consult(self, Table sample, const double[::1] counts):
        """Go by a sample of the real rows, and by the bag only where none of those go.

        That is for bags which are no fair sample of their classes.
        """
        self.router, self.counts = Router(), counts
        self.router.visit(sample)
        self.leaves.resize(len(sample))

    cdef int route(
        self, Node* nodes, Py_ssize_t n_nodes, Source source, Splitter splitter
    ) except -1 nogil:
        cdef Py_ssize_t index
        cdef Split* split
        self.weigh_leaves(nodes, n_nodes, source)
        self.choose_sides(nodes, n_nodes)
        if self.router is not None:
            self.add_sample(nodes, n_nodes, splitter.search.level_sets)
            self.choose_sides(nodes, n_nodes)
        for index in range(n_nodes):
            split = &nodes[index].split
            if nodes[index].left and split.levels >= 0 and (
                split.missing_left != self.most_go_left(nodes[index].left)
            ):
                list_unseen_levels(split, splitter)
        return 0

    cdef inline bint most_go_left(self, Py_ssize_t left) noexcept nogil:
        # The margin keeps rounding from breaking a tie.
        return self.totals[left] > self.totals[left + 1] * (1 + 1e-11)

    cdef void choose_sides(self, Node* nodes, Py_ssize_t n_nodes) noexcept nogil:
        """For the missing values of the splits that saw none."""
        cdef Py_ssize_t index, left
        for index in range(n_nodes - 1, -1, -1):
            left = nodes[index].left
            if left:
                self.totals[index] = self.totals[left] + self.totals[left + 1]
                if not nodes[index].split.saw_missing:
                    nodes[index].split.missing_left = self.most_go_left(left)

    cdef int add_sample(
        self, Node* nodes, Py_ssize_t n_nodes, const int32_t* level_sets
    ) except -1 nogil:
        cdef Py_ssize_t index, n_splits = 0
        cdef double total = self.totals[0]
        for index in range(n_nodes):
            nodes[index].number = n_splits if nodes[index].left else ~index
            n_splits += nodes[index].left != 0
        self.router.route(nodes, n_nodes, level_sets, self.leaves.data())
        # The whole bag counts for as much as one row of the sample.
        for index in range(self.counts.shape[0]):
            self.totals[self.leaves[index]] += total * self.counts[index]
        return 0

    cdef int weigh_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, Source source
    ) except -1 nogil:
        cdef const Rows* rows = &source.table.rows
        cdef Py_ssize_t index, k, n_classes = rows.n_outputs if rows.labels else 1
        cdef int part
        cdef double* sums
        self.totals.assign(n_nodes, 0.0)
        self.factors.assign(n_classes, 0.0)
        self.sums.assign(n_nodes * n_classes, 0.0)
        for index in range(n_nodes):
            if not nodes[index].left:
                sums = &self.sums[index * n_classes]
                for part in range(source.count_parts()):
                    add_weights(rows, source.part_of(&nodes[index], part), sums)
                for k in range(n_classes):
                    self.factors[k] += sums[k]
        if rows.labels:
            scale_classes(self.factors.data(), &self.class_totals[0], n_classes)
        else:
            self.factors[0] = 1.0
        for index in range(n_nodes):
            for k in range(0 if nodes[index].left else n_classes):
                self.totals[index] += self.sums[index * n_classes + k] * self.factors[k]
        return 0


cdef inline void add_weights(const Rows* rows, Span span, double* sums) noexcept nogil:
    """Add the user's weight of each row to the sum of its class."""
    cdef const Entry* entries = span.entries
    cdef const double* weights = rows.weights
    cdef Py_ssize_t i, row
    cdef int32_t n_second = 0
    if weights == NULL and rows.labels == NULL:
        sums[0] += span.n
    elif weights == NULL and rows.n_outputs == 2:
        for i in range(span.n):
            n_second += entries[i].lane
        sums[0], sums[1] = sums[0] + (span.n - n_second), sums[1] + n_second
    else:
        for i in range(span.n):
            row = rows.origins[entries[i].row] if rows.origins else entries[i].row
            sums[entries[i].lane if rows.labels else 0] += weights[row] if weights else 1.0


cdef inline void scale_classes(
    double* in_bag, const double* real, Py_ssize_t n_classes
) noexcept nogil:
    """Replace each class's weight in the bag by the factor to its real weight."""
    cdef double total = 0.0
    cdef Py_ssize_t k
    for k in range(n_classes):
        total += real[k]
    for k in range(n_classes):
        # The small term gives a tie to the side of the larger class.
        in_bag[k] = real[k] / in_bag[k] * (1 + 1e-7 * real[k] / total) if in_bag[k] else 0.0


cdef int list_unseen_levels(Split* split, Splitter splitter) except -1 nogil:
    """Part the unseen levels from the missing values, which an unlisted level follows.

    The level after the column's last stands for a new one.
    """
    cdef Search* search = &splitter.search
    cdef int32_t level, k = 0, n_levels = search.rows.n_levels[split.column]
    splitter.reserve_levels(n_levels + 1)
    cdef const int32_t* left = search.level_sets + split.levels
    cdef const int32_t* kept = left if split.missing_left else left + 1 + left[0]
    cdef int32_t* first = search.level_sets + search.n_level_items
    cdef int32_t* rest = first + (1 + kept[0]) * split.missing_left
    rest[0] = 0
    for level in range(n_levels + 1):
        if k < kept[0] and kept[1 + k] == level:
            k += 1
        else:
            rest[0] += 1
            rest[rest[0]] = level
    memcpy(first if split.missing_left else rest + 1 + rest[0], kept, 4 * (1 + kept[0]))
    split.levels = search.n_level_items
    return splitter.keep(split)
