from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from .histogram cimport Planes
from ..binning.dataset cimport Rows


cdef class HistogramPool:
    cdef vector[vector[int64_t]] slots
    cdef vector[int] idle
    cdef Py_ssize_t n_lanes, n_columns
    cdef const int32_t* n_bins
    cdef int pinned  # a slot that lasts from tree to tree, or -1

    cdef void reset(self, const Rows* rows, int n_lanes) noexcept nogil
    cdef int acquire(self) except -2 nogil
    cdef void release(self, int slot) noexcept nogil
    cdef void unpin(self) noexcept nogil
    cdef int writable(self, int slot) except -2 nogil
    cdef Planes planes(self, int slot) noexcept nogil
    cdef void subtract(self, int slot, int part) noexcept nogil
