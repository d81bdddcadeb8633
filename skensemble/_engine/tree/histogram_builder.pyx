"""The interface through which the grower gets each node's statistics and best split.

`target_histograms.pyx` implements it for classes and targets, and
`gbdt/gradient_histograms.pyx` for gradients.
"""


cdef class HistogramBuilder:
    cdef int set_dataset(self, BinnedDataset dataset, const double[::1] weights) except -1:
        """Set the dataset and the sample weights of the next tree."""
        self.dataset = dataset
        return 0

    cdef int init_stats(self, StatLayout* stats, bint counts_rows) except -1 nogil:
        """Declare which statistics are kept."""

    cdef int init_root(self, TreeNode* root, int64_t* sums) except -1 nogil:
        """Set `samples` and `weight_unit`, and write the root's statistics to `sums`."""

    cdef int apply_split(self, NodeData data, Siblings* siblings) except -1 nogil:
        """Partition the parent's rows by its split, and sum both children."""

    cdef void write_leaf_indices(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        """Write the leaf of each training row, which is known from the partitioning."""

    cdef int count_partitions(self) noexcept nogil:
        """The number of contiguous pieces in which a node's samples are stored."""
        return 1

    cdef NodeData partition_of(self, const TreeNode* node, int part) noexcept nogil:
        return NodeData(self.samples + node.start, node.n, NULL)

    cdef int build_histograms(self, Siblings* siblings) except -1 nogil:
        """Prepare the children for `find_split`. The parent's histogram may be reused."""

    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil:
        """Write the node's best split."""

    cdef void release(self, TreeNode* node) noexcept nogil:
        """Free the histogram of a node that will not be split."""
