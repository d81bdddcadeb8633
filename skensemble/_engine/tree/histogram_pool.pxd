from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from ..binning.dataset cimport DatasetView
from .histogram cimport Histograms


cdef class HistogramPool:
    cdef vector[vector[int64_t]] slots
    cdef vector[int] idle
    cdef Py_ssize_t n_stats, n_columns
    cdef const int32_t* n_bins
    cdef int pinned  # a slot that is kept from tree to tree, or -1

    cdef void reset(self, const DatasetView* dataset, int n_stats) noexcept nogil
    cdef int acquire(self) except -2 nogil
    cdef void release(self, int slot) noexcept nogil
    cdef void unpin(self) noexcept nogil
    cdef int writable(self, int slot) except -2 nogil
    cdef Histograms histograms(self, int slot) noexcept nogil
    cdef void subtract(self, int slot, int part) noexcept nogil
