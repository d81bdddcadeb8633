from libc.stdint cimport int32_t

from ..binning.dataset cimport BinnedDataset, DatasetView
from ..common.buffer cimport Buffer
from ..common.thread_pool cimport ThreadPool
from ..tree.nodes cimport TreeNode
from .binned_tree cimport BinnedTree


cdef class BinnedPredictor:
    cdef BinnedDataset dataset
    cdef ThreadPool thread_pool  # or None
    cdef BinnedTree tree
    cdef DatasetView view  # of the dataset, with column-major codes once they are needed
    cdef Buffer by_column

    cdef int set_dataset(self, BinnedDataset dataset) except -1
    cdef int find_leaves(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil
