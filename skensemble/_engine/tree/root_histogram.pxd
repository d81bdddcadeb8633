from libc.stdint cimport int64_t

from ..binning.dataset cimport BinnedDataset
from ..common.buffer cimport Buffer
from .histogram cimport WeightedSample
from .histogram_pool cimport HistogramPool
from .splitter cimport Splitter


cdef class RootBuilder:
    cdef Buffer sample_memory, last_weights
    cdef WeightedSample* samples
    cdef Py_ssize_t n_samples
    cdef double weight_unit  # the sample weight of one fixed-point unit
    cdef BinnedDataset dataset
    # The table whose rows come first in `dataset`, and their number if the previous tree's
    # dataset also began with them.
    cdef BinnedDataset lasting
    cdef Py_ssize_t n_lasting

    cdef int set_dataset(self, BinnedDataset dataset) except -1
    cdef int init_root(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram, int64_t* sums,
    ) except -2 nogil
    cdef int update_histogram(
        self, WeightedSample* samples, Splitter splitter, HistogramPool pool
    ) except -2 nogil
