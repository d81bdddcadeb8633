"""The root of each tree: its samples, its sums and its full histogram.

A boosting round often changes the weights of only a few rows. The previous root's histogram
is then updated with those changes instead of being rebuilt. That histogram leaves out any
synthetic rows, which are new in each round.
"""
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..common.ordered_sums cimport ordered_sum
from ..common.portable cimport bits_of, pack_row_and_stat, run_vectorized
from .histogram cimport WEIGHT_BITS
from .search_state cimport NodeData


cdef enum:
    BLOCK_ROWS = 2048


cdef class RootBuilder:
    def __init__(self):
        self.sample_memory, self.last_weights = Buffer(), Buffer()

    cdef int set_dataset(self, BinnedDataset dataset) except -1:
        cdef BinnedDataset lasting = dataset.starts_with
        lasting = dataset if lasting is None else lasting
        self.n_lasting = lasting.view.n_rows if lasting is self.lasting else 0
        self.dataset, self.lasting = dataset, lasting
        return 0

    cdef int init_root(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram, int64_t* sums,
    ) except -2 nogil:
        """List and sum the rows of positive weight. Return a histogram's slot, or -1."""
        cdef const int32_t* labels = self.dataset.view.labels
        cdef Py_ssize_t row, n_zeros, n_rows = self.dataset.view.n_rows
        cdef int64_t[2] two_sums
        cdef int slot = -1
        cdef WeightedSample* samples = <WeightedSample*>self.sample_memory.reserve(
            n_rows * sizeof(WeightedSample)
        )
        run_vectorized(
            write_samples, labels, weights, n_rows, <int64_t*>samples, &n_zeros, two_sums,
            &self.weight_unit,
        )
        if wants_histogram and self.n_lasting and not splitter.search.stats.n_extra:
            slot = self.update_histogram(samples, splitter, pool)
        else:
            pool.unpin()

        self.samples, self.n_samples = samples, 0 if n_zeros else n_rows
        for row in range(self.n_samples, n_rows):
            samples[self.n_samples] = samples[row]
            self.n_samples += samples[row].weight != 0
        if splitter.search.stats.n_weights == 2 and not splitter.search.stats.n_extra:
            sums[0], sums[1] = two_sums[0], two_sums[1]
        else:
            splitter.sum_rows(NodeData(samples, self.n_samples, sums))
        return slot

    cdef int update_histogram(
        self, WeightedSample* samples, Splitter splitter, HistogramPool pool
    ) except -2 nogil:
        cdef Py_ssize_t start, n, n_new = self.dataset.view.n_rows - self.n_lasting
        cdef WeightedSample[BLOCK_ROWS] changes
        cdef int slot
        if pool.pinned < 0:
            pool.pinned = pool.acquire()
            memset(self.last_weights.reserve(8 * self.n_lasting), 0, 8 * self.n_lasting)
        if pool.pinned < 0:
            return -1
        for start from 0 <= start < self.n_lasting by BLOCK_ROWS:
            n = list_changes(
                samples + start, min(BLOCK_ROWS, self.n_lasting - start),
                <int64_t*>self.last_weights.data + start, changes,
            )
            splitter.fill_full(
                NodeData(&changes[0], n, NULL), pool.histograms(pool.pinned), 1
            )
        slot = pool.writable(pool.pinned) if n_new else pool.pinned
        if n_new and slot >= 0:
            splitter.fill_full(
                NodeData(samples + self.n_lasting, n_new, NULL), pool.histograms(slot), 1
            )
        return slot


cdef inline double weight_scale(const double* weights, Py_ssize_t n) noexcept nogil:
    """The fixed-point scale of the weights: a power of two, so integers stay exact.

    It moves in steps of 16, so that it seldom changes between boosting rounds.
    """
    cdef int exponent
    frexp(ordered_sum(weights, n), &exponent)
    return ldexp(1.0, WEIGHT_BITS - ((exponent + 3) & ~3))


cdef inline void write_samples(
    const int32_t* labels, const double* weights, Py_ssize_t n_rows, int64_t* words,
    Py_ssize_t* n_zeros, int64_t* two_sums, double* weight_unit,
) noexcept nogil:
    """Write each sample as two words. Also sum each class, in case there are two."""
    cdef double scale = weight_scale(weights, n_rows), offset = ldexp(1.0, WEIGHT_BITS)
    cdef int64_t row, weight, label, total = 0, second = 0, zeros = 0
    for row in range(n_rows):
        # The offset makes the low bits an integer. A positive weight never rounds to zero.
        weight = bits_of(offset + max(weights[row] * scale, 1.0)) - bits_of(offset)
        weight = weight if weights[row] > 0 else 0
        label = labels[row] if labels else 0
        zeros += weight == 0
        total += weight
        second += weight & -label
        words[2 * row], words[2 * row + 1] = weight, pack_row_and_stat(row, label)
    n_zeros[0], weight_unit[0] = zeros, 1.0 / scale
    two_sums[0], two_sums[1] = total - second, second


cdef inline Py_ssize_t list_changes(
    const WeightedSample* samples, Py_ssize_t n, int64_t* last, WeightedSample* changes
) noexcept nogil:
    """List the samples whose weight differs from the last, with the difference."""
    cdef Py_ssize_t i, n_changes = 0
    cdef int64_t change
    for i in range(n):
        change, last[i] = samples[i].weight - last[i], samples[i].weight
        changes[n_changes] = samples[i]
        changes[n_changes].weight = change
        n_changes += change != 0
    return n_changes
