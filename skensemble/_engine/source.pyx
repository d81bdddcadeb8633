"""Where the grower gets a node's sums from."""


cdef class Source:
    cdef int visit(self, Table table, const double[::1] weights) except -1:
        """Take the table and the weights of the next tree."""
        self.table = table
        return 0

    cdef int lay_lanes(self, Lanes* lanes, bint counts_rows) except -1 nogil:
        """Say which sums are kept."""

    cdef int plant(self, Node* root) except -1 nogil:
        """Write the entries, and their unit."""

    cdef int furnish(self, Family* family) except -1 nogil:
        """Get the children ready for `find`. The parent is done with."""

    cdef int find(self, Node* node, Span span) except -1 nogil:
        """Write the node's best split."""

    cdef void release(self, Node* node) noexcept nogil:
        """The node will not be divided."""
