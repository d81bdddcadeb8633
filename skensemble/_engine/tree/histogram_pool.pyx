"""Memory for full histograms, which are kept for histogram subtraction."""
from libc.string cimport memset

from ..binning.bin_codes cimport MISSING
from .histogram cimport HISTOGRAM_SIZE


cdef enum:
    POOL_BYTES = 64 * 1024 * 1024


cdef class HistogramPool:
    """A bounded set of slots, each with a histogram for every statistic and column."""

    def __init__(self):
        self.pinned = -1

    cdef void reset(self, const DatasetView* dataset, int n_stats) noexcept nogil:
        cdef int slot
        if n_stats != self.n_stats or dataset.n_columns != self.n_columns:
            self.slots.clear()
            self.pinned = -1
        self.n_stats, self.n_columns = n_stats, dataset.n_columns
        self.n_bins = dataset.bins.n_bins
        self.idle.clear()
        for slot in range(<int>self.slots.size()):
            self.release(slot)

    cdef int acquire(self) except -2 nogil:
        """An empty slot, or -1 if the pool is used up."""
        cdef Py_ssize_t _stat, column, size = self.n_stats * self.n_columns * HISTOGRAM_SIZE
        cdef int64_t* histogram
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
        histogram = self.slots[slot].data()
        for _stat in range(self.n_stats):
            for column in range(self.n_columns):
                memset(histogram, 0, self.n_bins[column] * sizeof(int64_t))
                histogram[MISSING] = 0
                histogram += HISTOGRAM_SIZE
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

    cdef Histograms histograms(self, int slot) noexcept nogil:
        return Histograms(self.slots[slot].data(), self.n_columns * HISTOGRAM_SIZE)

    cdef void subtract(self, int slot, int part) noexcept nogil:
        cdef int64_t* histogram = self.slots[slot].data()
        cdef const int64_t* removed = self.slots[part].data()
        cdef Py_ssize_t _stat, column, code
        for _stat in range(self.n_stats):
            for column in range(self.n_columns):
                for code in range(self.n_bins[column]):
                    histogram[code] -= removed[code]
                histogram[MISSING] -= removed[MISSING]
                histogram += HISTOGRAM_SIZE
                removed += HISTOGRAM_SIZE
