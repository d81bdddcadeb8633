"""The sums of classes and targets: filled a few columns at a time, or kept whole."""
cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from .absolute_error cimport AbsoluteSplitter
from .histogram cimport Entry, Lanes, Planes
from .criteria cimport ABSOLUTE_ERROR, NEWTON
from .histogram_pool cimport HistogramPool
from .nodes cimport Node, largest_leaf
from .root_histogram cimport Roots
from .search_state cimport Search, Span
from .histogram_builder cimport Family, Source
from ..binning.dataset cimport Rows, Table


cdef enum:
    WHOLE_ROWS = 384  # a smaller node is cheaper to fill than to subtract


cdef inline bint has_same_moments(const Node* parent, const Node* child) noexcept nogil:
    return (
        child.target_span == parent.target_span
        and child.target_origin == parent.target_origin
    )


cdef inline Py_ssize_t least_rows_for_histogram(const Search* search) noexcept nogil:
    """Subtraction pays if a node would read much of a row anyway."""
    # Random cuts are the more lopsided, and so leave the less to subtract.
    if (
        search.rows.n_columns > (8 if search.is_random else 3) * search.max_features
        or search.rows.codes == NULL
        or search.scan.criterion == ABSOLUTE_ERROR
    ):
        return search.rows.n_rows + 1
    return WHOLE_ROWS * search.rows.n_columns // search.max_features


@cython.final
cdef class PlaneSource(Source):
    cdef HistogramPool pool
    cdef Roots roots
    cdef AbsoluteSplitter absolute  # None under other criteria
    cdef const double[::1] weights
    cdef vector[int64_t] extras
    cdef Py_ssize_t whole_rows  # a node with as many gets a whole histogram

    def __init__(self):
        self.pool, self.roots = HistogramPool(), Roots()

    cdef int visit(self, Table table, const double[::1] weights) except -1:
        if self.objective.criterion == NEWTON:
            raise ValueError("The criterion 'newton' needs gradient histograms.")
        if weights.shape[0] != table.rows.n_rows:
            raise ValueError("The table and its weights differ in length.")
        self.table, self.weights = table, weights
        if self.objective.criterion == ABSOLUTE_ERROR and self.absolute is None:
            self.absolute = AbsoluteSplitter(self.splitter)
        return self.roots.visit(table)

    cdef int lay_lanes(self, Lanes* lanes, bint counts_rows) except -1 nogil:
        cdef const Rows* rows = &self.table.rows
        cdef Py_ssize_t row, n_targets = 0 if rows.labels else rows.n_outputs
        lanes.n_own = rows.n_outputs if rows.labels else 1
        lanes.n_extra = n_targets + counts_rows
        lanes.count = lanes.n_own + n_targets if counts_rows else -1
        self.extras.resize(lanes.n_extra * rows.n_rows)
        lanes.extras = self.extras.data()
        for row in range(rows.n_rows * counts_rows):
            self.extras[n_targets * rows.n_rows + row] = 1
        self.pool.reset(rows, lanes.n_own + lanes.n_extra)
        return 0

    cdef int plant(self, Node* root, int64_t* sums) except -1 nogil:
        self.whole_rows = least_rows_for_histogram(&self.splitter.search)
        root.slot = self.roots.plant(
            &self.weights[0], self.splitter, self.pool,
            self.table.rows.n_rows >= self.whole_rows,
        )
        self.entries, self.n_entries = self.roots.entries, self.roots.n_entries
        self.unit = self.roots.unit
        self.splitter.sum_rows(Span(self.entries, self.n_entries, sums))
        if self.absolute is not None:
            self.absolute.plant(Span(self.entries, self.n_entries, sums))
        return 0

    cdef int divide(self, Span span, Family* family) except -1 nogil:
        cdef int side
        self.splitter.divide(span, &family.parent.split, family.spans)
        for side in range(2):
            family.children[side].start = family.spans[side].entries - self.entries
        if self.absolute is not None:
            self.absolute.divide(family.parent, family.children, family.spans[0])
        return 0

    cdef void read_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        cdef Py_ssize_t index, i, n_rows = leaves.shape[0]
        cdef int32_t* out = &leaves[0]
        cdef const Entry* entries = self.entries
        cdef const Node* largest = largest_leaf(nodes, n_nodes)
        cdef const Node* node
        fill(out, out + n_rows, <int32_t>~largest.number)
        for index in range(n_nodes):
            node = &nodes[index]
            if not node.left and node != largest:
                for i in range(node.start, node.start + node.n):
                    if entries[i].row < n_rows:  # and not synthetic
                        out[entries[i].row] = ~node.number

    cdef inline int give_histogram(self, Node* node, Span span) except -1 nogil:
        if node.n >= self.whole_rows and node.slot < 0:
            node.slot = self.pool.acquire()
            if node.slot >= 0:
                self.splitter.fill_whole(span, self.pool.planes(node.slot), 1)
        return 0

    cdef int furnish(self, Family* family) except -1 nogil:
        cdef Node* parent = family.parent
        cdef Node* children = family.children
        if parent == NULL:
            return self.give_histogram(children, family.spans[0])
        cdef int small = children[0].n > children[1].n, large = 1 - small

        # The large child inherits the histogram, less the rows of the small one.
        cdef bint inherits = (
            parent.slot >= 0
            and family.splits[large]
            and children[large].n >= self.whole_rows
            and has_same_moments(parent, &children[0])
            and has_same_moments(parent, &children[1])
        )
        if inherits:
            children[large].slot = self.pool.writable(parent.slot)
        else:
            self.pool.release(parent.slot)
        if family.splits[small]:
            self.give_histogram(&children[small], family.spans[small])
        if children[large].slot < 0:
            if family.splits[large]:
                self.give_histogram(&children[large], family.spans[large])
        elif children[small].slot >= 0:
            self.pool.subtract(children[large].slot, children[small].slot)
        else:
            self.splitter.fill_whole(
                family.spans[small], self.pool.planes(children[large].slot), -1
            )
        return 0

    cdef int find(self, Node* node, Span span) except -1 nogil:
        cdef Planes whole
        if self.absolute is not None:
            return self.absolute.find(node, span)
        if node.slot >= 0:
            whole = self.pool.planes(node.slot)
        return self.splitter.find(span, &whole if node.slot >= 0 else NULL, &node.split)

    cdef void release(self, Node* node) noexcept nogil:
        self.pool.release(node.slot)
