"""Where the grower gets a node's sums from."""


cdef class Source:
    cdef int visit(self, Table table, const double[::1] weights) except -1:
        """Take the table and the weights of the next tree."""
        self.table = table
        return 0

    cdef int lay_lanes(self, Lanes* lanes, bint counts_rows) except -1 nogil:
        """Say which sums are kept."""

    cdef int plant(self, Node* root, int64_t* sums) except -1 nogil:
        """Write the entries, their unit and their sums."""

    cdef int divide(self, Span span, Family* family) except -1 nogil:
        """Give the children their rows and their sums, by the parent's split."""

    cdef void read_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        """For rows that the tree grew on, growing has already found the leaves."""

    cdef int count_parts(self) noexcept nogil:
        """In how many runs the entries of a node lie."""
        return 1

    cdef Span part_of(self, const Node* node, int part) noexcept nogil:
        return Span(self.entries + node.start, node.n, NULL)

    cdef int furnish(self, Family* family) except -1 nogil:
        """Get the children ready for `find`. The parent is done with."""

    cdef int find(self, Node* node, Span span) except -1 nogil:
        """Write the node's best split."""

    cdef void release(self, Node* node) noexcept nogil:
        """The node will not be divided."""
