from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from ..binning.dataset cimport BinnedDataset
from ..common.thread_pool cimport ThreadPool
from ..tree.nodes cimport TreeNode
from .binned_tree cimport BinnedCodes, BinnedTree


cdef class BinnedPredictor:
    cdef BinnedDataset dataset
    cdef ThreadPool thread_pool  # or None
    cdef BinnedTree tree
    cdef vector[const uint8_t*] columns
    cdef vector[vector[uint8_t]] copies  # of the columns, made when first used

    cdef int set_dataset(self, BinnedDataset dataset) except -1
    cdef int find_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil
    cdef int find_codes(self, const BinnedTree* tree, BinnedCodes* found) except -1 nogil
