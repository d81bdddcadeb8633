"""Where a split sends a new level, a level that its bag missed, or a first missing value.

They go where most of the real rows go. A tree's own weights cannot tell that, because
balancing, class weights and boosting all favour the rare rows.
"""
cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from .buckets cimport Entry
from .search cimport Search, Span
from .splits cimport Split
from .table cimport Rows


@cython.final
cdef class UnseenRouter:
    """`weights` are the user's, for each row of the whole table, and `class_totals` their
    sum in each class. Each class of a bag is scaled back to that total.
    """

    def __init__(self, const double[::1] weights, const double[::1] class_totals):
        self.weights, self.class_totals = weights, class_totals

    cdef int route(
        self, Node* nodes, Py_ssize_t n_nodes, Source source, Splitter splitter
    ) except -1 nogil:
        cdef Py_ssize_t index, left
        cdef Split* split
        cdef bint most_go_left
        self.weigh_leaves(nodes, n_nodes, source)
        for index in range(n_nodes - 1, -1, -1):
            left, split = nodes[index].left, &nodes[index].split
            if not left:
                continue
            self.totals[index] = self.totals[left] + self.totals[left + 1]
            # The margin keeps rounding from breaking a tie.
            most_go_left = self.totals[left] > self.totals[left + 1] * (1 + 1e-11)
            if not split.saw_missing:
                split.missing_left = most_go_left
            elif split.levels >= 0 and split.missing_left != most_go_left:
                list_unseen_levels(split, splitter)
        return 0

    cdef int weigh_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, Source source
    ) except -1 nogil:
        cdef const Rows* rows = &source.table.rows
        cdef const double* weights = NULL
        cdef Py_ssize_t index, k, n_classes = rows.n_outputs if rows.labels else 1
        cdef int part
        cdef double* sums
        if self.weights is not None:
            weights = &self.weights[0]
        self.totals.assign(n_nodes, 0.0)
        self.factors.assign(n_classes, 0.0)
        self.sums.assign(n_nodes * n_classes, 0.0)
        for index in range(n_nodes):
            if not nodes[index].left:
                sums = &self.sums[index * n_classes]
                for part in range(source.count_parts()):
                    add_weights(rows, weights, source.part_of(&nodes[index], part), sums)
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


cdef inline void add_weights(
    const Rows* rows, const double* weights, Span span, double* sums
) noexcept nogil:
    """Add the user's weight of each row to the sum of its class."""
    cdef const Entry* entries = span.entries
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
