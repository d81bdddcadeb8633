"""Whole histograms, so that a large child's can be had by subtraction."""
from libc.string cimport memset

from ..binning.bin_codes cimport MISSING
from .histogram cimport PLANE


cdef enum:
    POOL_BYTES = 64 * 1024 * 1024


cdef class HistogramPool:
    """A bounded set of slots, each with a plane for every lane and column."""

    def __init__(self):
        self.pinned = -1

    cdef void reset(self, const Rows* rows, int n_lanes) noexcept nogil:
        cdef int slot
        if n_lanes != self.n_lanes or rows.n_columns != self.n_columns:
            self.slots.clear()
            self.pinned = -1
        self.n_lanes, self.n_columns = n_lanes, rows.n_columns
        self.n_bins = rows.bins.n_bins
        self.idle.clear()
        for slot in range(<int>self.slots.size()):
            self.release(slot)

    cdef int acquire(self) except -2 nogil:
        """An empty slot, or -1 if the pool is used up."""
        cdef Py_ssize_t _lane, column, size = self.n_lanes * self.n_columns * PLANE
        cdef int64_t* plane
        cdef int slot = self.slots.size()
        if self.idle.empty():
            if (slot + 1) * size * sizeof(int64_t) > POOL_BYTES:
                return -1
            self.slots.resize(slot + 1)
            self.slots[slot].resize(size)
            self.idle.reserve(slot + 1)
            return slot
        slot = self.idle.back()
        self.idle.pop_back()
        plane = self.slots[slot].data()
        for _lane in range(self.n_lanes):
            for column in range(self.n_columns):
                memset(plane, 0, self.n_bins[column] * sizeof(int64_t))
                plane[MISSING] = 0
                plane += PLANE
        return slot

    cdef void release(self, int slot) noexcept nogil:
        if slot >= 0 and slot != self.pinned:
            self.idle.push_back(slot)

    cdef void unpin(self) noexcept nogil:
        cdef int slot = self.pinned
        self.pinned = -1
        self.release(slot)

    cdef int writable(self, int slot) except -2 nogil:
        """The slot itself or, if it is pinned, a copy. -1 if the pool is used up."""
        if slot != self.pinned:
            return slot
        slot = self.acquire()
        if slot >= 0:
            self.slots[slot] = self.slots[self.pinned]
        return slot

    cdef Planes planes(self, int slot) noexcept nogil:
        return Planes(self.slots[slot].data(), self.n_columns * PLANE)

    cdef void subtract(self, int slot, int part) noexcept nogil:
        cdef int64_t* plane = self.slots[slot].data()
        cdef const int64_t* removed = self.slots[part].data()
        cdef Py_ssize_t _lane, column, code
        for _lane in range(self.n_lanes):
            for column in range(self.n_columns):
                for code in range(self.n_bins[column]):
                    plane[code] -= removed[code]
                plane[MISSING] -= removed[MISSING]
                plane += PLANE
                removed += PLANE
