from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..binning.dataset cimport BinnedDataset
from ..tree.nodes cimport TreeNode


cdef struct BinnedSplit:
    const uint8_t* sides
    int32_t column
    int32_t[2] children  # for each side, a leaf's number, or ~node for a split


cdef struct BinnedVectorSplit:
    # A split near the root, applied to a block of rows with SIMD. Its nodes have one-byte
    # ids.
    const uint8_t* codes  # of its column
    # The ids of this node, its left child and the child for NaN.
    uint8_t node_id, left, missing
    uint8_t first_undecided, first_right


cdef class BinnedPredictor:
    cdef BinnedDataset dataset
    cdef vector[vector[uint8_t]] columns  # column-major codes, copied when first used
    cdef vector[uint8_t] sides
    cdef vector[BinnedSplit] binned_splits
    cdef vector[BinnedVectorSplit] vector_splits
    cdef vector[int32_t] node_of_id  # per node id, a leaf's number or ~node

    cdef int set_dataset(self, BinnedDataset dataset) except -1
    cdef int find_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil
    cdef int plan_vector_splits(self, const TreeNode* nodes) except -1 nogil
    cdef const uint8_t* column(self, Py_ssize_t column) except NULL nogil
