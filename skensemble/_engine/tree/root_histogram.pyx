"""The root of each tree: its samples and its full histogram.

A boosting round often changes the weights of only a few rows. The previous root's histogram
is then updated with those changes instead of being rebuilt.
"""
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..common.ordered_sums cimport ordered_sum
from ..common.portable cimport run_vectorized
from .histogram cimport WEIGHT_BITS
from .search_state cimport NodeData


cdef class RootBuilder:
    def __init__(self):
        self.sample_memory, self.change_memory = Buffer(), Buffer()
        self.last_weights = Buffer()

    cdef int set_dataset(self, BinnedDataset dataset) except -1:
        self.is_same_table = dataset is self.dataset
        self.dataset = dataset
        return 0

    cdef int init_root(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram,
    ) except -2 nogil:
        """List the rows of positive weight. Return the updated histogram's slot, or -1."""
        cdef Py_ssize_t n_changes, n_rows = self.dataset.view.n_rows
        cdef Py_ssize_t size = (n_rows + 1) * sizeof(WeightedSample)
        cdef WeightedSample* changes = NULL
        cdef int64_t* last = NULL
        if not (wants_histogram and self.is_same_table) or splitter.search.stats.n_extra:
            pool.unpin()
        elif pool.pinned < 0:
            pool.pinned = pool.acquire()
            memset(self.last_weights.reserve(8 * n_rows), 0, 8 * n_rows)
        if pool.pinned >= 0:
            last = <int64_t*>self.last_weights.data
            changes = <WeightedSample*>self.change_memory.reserve(size)
        self.samples = <WeightedSample*>self.sample_memory.reserve(size)
        run_vectorized(
            write_samples, self.dataset.view.labels, weights, n_rows, self.samples,
            &self.n_samples, last, changes, &n_changes, &self.weight_unit,
        )
        if pool.pinned >= 0:
            splitter.fill_full(
                NodeData(changes, n_changes, NULL), pool.histograms(pool.pinned), 1
            )
        return pool.pinned


cdef inline double weight_scale(const double* weights, Py_ssize_t n) noexcept nogil:
    """The fixed-point scale of the weights: a power of two, so integers stay exact.

    It moves in steps of 16, so that it seldom changes between boosting rounds.
    """
    cdef int exponent
    frexp(ordered_sum(weights, n), &exponent)
    return ldexp(1.0, WEIGHT_BITS - ((exponent + 3) & ~3))


cdef inline void write_samples(
    const int32_t* labels, const double* weights, Py_ssize_t n_rows,
    WeightedSample* samples, Py_ssize_t* n_samples, int64_t* last, WeightedSample* changes,
    Py_ssize_t* n_changes, double* weight_unit,
) noexcept nogil:
    cdef double scale = weight_scale(weights, n_rows)
    cdef Py_ssize_t row, i, n = 0, n_zeros = 0
    cdef int64_t weight
    for row in range(n_rows):
        # A positive weight never rounds to zero.
        weight = max(<int64_t>(weights[row] * scale), <int64_t>(weights[row] > 0))
        n_zeros += weight == 0
        samples[row].weight = weight
        samples[row].row = row
        samples[row].stat = labels[row] if labels else 0
    weight_unit[0] = 1.0 / scale

    if last:
        for row in range(n_rows):
            changes[n].row = row
            n += samples[row].weight != last[row]
        for i in range(n):
            row = changes[i].row
            changes[i].weight = samples[row].weight - last[row]
            changes[i].stat = samples[row].stat
            last[row] = samples[row].weight
        n_changes[0] = n

    n = 0 if n_zeros else n_rows
    for row in range(n, n_rows):
        samples[n] = samples[row]
        n += samples[row].weight != 0
    n_samples[0] = n
