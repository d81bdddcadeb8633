from ..binning.dataset cimport BinnedDataset
from ..common.buffer cimport Buffer
from .histogram cimport WeightedSample
from .histogram_pool cimport HistogramPool
from .splitter cimport Splitter


cdef class RootBuilder:
    cdef Buffer sample_memory, last_weights, change_memory
    cdef WeightedSample* samples
    cdef Py_ssize_t n_samples
    cdef double weight_unit  # the sample weight of one fixed-point unit
    cdef BinnedDataset dataset
    cdef bint is_same_table

    cdef int set_dataset(self, BinnedDataset dataset) except -1
    cdef int init_root(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram,
    ) except -2 nogil
