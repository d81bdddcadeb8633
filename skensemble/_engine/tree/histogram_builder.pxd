from libc.stdint cimport int32_t, int64_t

from ..binning.dataset cimport BinnedDataset
from .histogram cimport StatLayout, WeightedSample
from .nodes cimport TreeNode
from .objective cimport Objective
from .search_state cimport NodeData
from .splitter cimport Splitter


cdef struct Siblings:
    # A node and its two children. A root is the first child of no parent.
    TreeNode* parent
    TreeNode* children
    NodeData[2] child_data
    bint[2] is_splittable  # whether the child will be searched for a split


cdef class HistogramBuilder:
    cdef Splitter splitter
    cdef Objective objective
    cdef BinnedDataset dataset
    cdef WeightedSample* samples
    cdef Py_ssize_t n_samples
    cdef double weight_unit  # the sample weight of one fixed-point unit

    cdef int set_dataset(self, BinnedDataset dataset, const double[::1] weights) except -1
    cdef int init_stats(self, StatLayout* stats, bint counts_rows) except -1 nogil
    cdef int init_root(self, TreeNode* root, int64_t* sums) except -1 nogil
    cdef int apply_split(self, NodeData data, Siblings* siblings) except -1 nogil
    cdef void write_leaf_indices(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil
    cdef int count_partitions(self) noexcept nogil
    cdef NodeData partition_of(self, const TreeNode* node, int part) noexcept nogil
    cdef int build_histograms(self, Siblings* siblings) except -1 nogil
    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil
    cdef void release(self, TreeNode* node) noexcept nogil
