"""Random draws of rows."""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from ..common.portable cimport count_set_bits, lowest_bit, run_vectorized
from ..common.splitmix cimport next_below, next_bits, next_uniform

import numpy as np


cdef enum:
    IN_FLIGHT = 8  # binary searches, interleaved to hide their latency


@cython.auto_pickle(True)  # it is sent to a worker together with its bag
cdef class RandomStream:
    """The random numbers of one member, fixed by a seed and the member's index."""

    cdef uint64_t state

    def __init__(self, uint64_t seed, uint64_t index=0):
        # Mixing twice keeps nearby seeds from giving overlapping streams.
        cdef uint64_t state = next_bits(&seed) + index
        self.state = next_bits(&state)

    def seed(self):
        """A seed that any `random_state` parameter accepts."""
        return next_bits(&self.state) >> 33

    def draw(
        self, const int32_t[::1] pool, Py_ssize_t size, bint replace,
        const double[::1] cumulative=None,
    ):
        """Draw from the pool: uniformly, or with replacement by cumulative weights."""
        cdef Py_ssize_t i, n = pool.shape[0]
        if size > n and (n == 0 or not replace):
            raise ValueError(f"Cannot draw {size} of {n} rows.")
        if cumulative is not None and cumulative.shape[0] != n:
            raise ValueError("The pool and its weights differ in length.")
        result = np.empty(size, dtype=np.int32)
        cdef int32_t[::1] out = result
        cdef uint64_t state = self.state
        cdef const double* running = first_of(cumulative)
        cdef vector[uint64_t] marks
        with nogil:
            if not replace:
                marks.resize(n // 64 + 1)
                run_vectorized(
                    draw_distinct, &state, &pool[0], n, marks.data(), &out[0], size
                )
            else:
                draw_indices(&state, n, running, &out[0], size)
                for i in range(size):
                    out[i] = pool[out[i]]
        self.state = state
        return result

    def draw_pairs(
        self, const int32_t[::1] pool, const int32_t[:, ::1] neighbors, Py_ssize_t size,
        const double[::1] cumulative=None,
    ):
        """For SMOTE: seed rows from the pool, a neighbour of each, and a step in [0, 1).

        The fourth array holds the neighbours' indices in the flattened `neighbors`.
        """
        seeds, partners, pairs = np.empty((3, size), dtype=np.int32)
        steps = np.empty(size)
        cdef int32_t[::1] seeds_view = seeds, partners_view = partners, pairs_view = pairs
        cdef double[::1] steps_view = steps
        cdef const double* running = first_of(cumulative)
        cdef uint64_t state = self.state
        cdef Py_ssize_t i, index
        cdef double drawn
        with nogil:
            draw_indices(&state, pool.shape[0], running, &pairs_view[0], size)
            for i in range(size):
                index = pairs_view[i]
                seeds_view[i] = pool[index]
                # The integer part picks the neighbour, and the fraction is the step.
                drawn = next_uniform(&state) * (neighbors.shape[1] - 1e-9)
                partners_view[i] = neighbors[index, <Py_ssize_t>drawn]
                pairs_view[i] = index * neighbors.shape[1] + <Py_ssize_t>drawn
                steps_view[i] = drawn - <Py_ssize_t>drawn
        self.state = state
        return seeds, partners, steps, pairs


cdef const double* first_of(const double[::1] optional) noexcept:
    if optional is None:
        return NULL
    return &optional[0]


cdef void draw_indices(
    uint64_t* shared_state, Py_ssize_t n, const double* cumulative, int32_t* out,
    Py_ssize_t size,
) noexcept nogil:
    """Draw indices below n with replacement: by cumulative weights, or else uniformly."""
    cdef double[IN_FLIGHT] drawn
    cdef Py_ssize_t[IN_FLIGHT] indices
    cdef Py_ssize_t i, start, half, remaining
    cdef uint64_t state = shared_state[0]
    if cumulative == NULL:
        for i in range(size):
            out[i] = next_below(&state, n)
        size = 0
    for start from 0 <= start < size by IN_FLIGHT:
        for i in range(IN_FLIGHT):
            drawn[i], indices[i] = next_uniform(&state) * cumulative[n - 1], 0
        remaining = n
        while remaining > 1:
            half = remaining >> 1
            for i in range(IN_FLIGHT):
                indices[i] += half & -<Py_ssize_t>(
                    cumulative[indices[i] + half - 1] <= drawn[i]
                )
            remaining -= half
        for i in range(min(IN_FLIGHT, size - start)):
            out[start + i] = indices[i]
    shared_state[0] = state


cdef inline uint64_t bit_of(int32_t position) noexcept nogil:
    return <uint64_t>1 << (position & 63)


cdef inline void draw_distinct(
    uint64_t* state, const int32_t* pool, Py_ssize_t n, uint64_t* marks,
    int32_t* out, Py_ssize_t size,
) noexcept nogil:
    # Rejection sampling. Drawing the smaller of the chosen set and its complement keeps the
    # rejection rate below one half.
    cdef bint marks_rest = 2 * size > n
    cdef Py_ssize_t block, filled = 0, wanted = n - size if marks_rest else size
    cdef int32_t position
    cdef uint64_t word
    while wanted:
        position = next_below(state, n)
        wanted -= (marks[position >> 6] & bit_of(position)) == 0
        marks[position >> 6] |= bit_of(position)
    for block in range(n // 64 + 1):
        word = ~marks[block] if marks_rest else marks[block]
        while word and filled < size:
            out[filled] = pool[64 * block + lowest_bit(word)]
            filled += 1
            word &= word - 1


def tally(list draws, Py_ssize_t n_rows):
    """The distinct rows of some draws in ascending order, and the count of each."""
    cdef const int32_t[::1] drawn = np.concatenate(draws)
    cdef Py_ssize_t n_distinct, most = min(drawn.shape[0], n_rows)
    rows, counts = np.empty(most, dtype=np.int32), np.zeros(most)
    cdef int32_t[::1] rows_view = rows
    cdef double[::1] counts_view = counts
    cdef vector[uint64_t] marks = vector[uint64_t](n_rows // 64 + 1)
    cdef vector[int32_t] ranks = vector[int32_t](marks.size())
    with nogil:
        run_vectorized(
            count_rows, &drawn[0], drawn.shape[0], marks.data(), ranks.data(), marks.size(),
            &rows_view[0], &counts_view[0], &n_distinct,
        )
    return rows[:n_distinct], counts[:n_distinct]


cdef inline void count_rows(
    const int32_t* drawn, Py_ssize_t n_drawn, uint64_t* marks, int32_t* ranks,
    Py_ssize_t n_blocks, int32_t* rows, double* counts, Py_ssize_t* n_distinct,
) noexcept nogil:
    # A bit for each row, so that a small bag never pays for a pass over all rows.
    cdef Py_ssize_t i, block, n = 0
    cdef uint64_t word
    for i in range(n_drawn):
        marks[drawn[i] >> 6] |= bit_of(drawn[i])
    for block in range(n_blocks):
        ranks[block] = n
        word = marks[block]
        while word:
            rows[n] = 64 * block + lowest_bit(word)
            n += 1
            word &= word - 1
    for i in range(n_drawn):
        block = drawn[i] >> 6
        counts[ranks[block] + count_set_bits(marks[block] & (bit_of(drawn[i]) - 1))] += 1
    n_distinct[0] = n


def sort_into_bins(const int32_t[::1] pool, const double[::1] values, int n_bins):
    """Cut the range of the pool's values into bins of equal width.

    For the bins that are not empty, return the rows and the mean values.
    """
    cdef Py_ssize_t i, n = pool.shape[0]
    rows, work = np.empty(n, dtype=np.int32), np.empty(2 * n, dtype=np.int32)
    cdef int32_t[::1] out = rows, rest = work
    cdef vector[int32_t] ends = vector[int32_t](n_bins)
    cdef vector[double] sums = vector[double](n_bins)
    with nogil:
        run_vectorized(
            fill_bins, &pool[0], &values[0], n, n_bins, &rest[0], ends.data(), sums.data(),
            &out[0],
        )
    bins, means = [], []
    cdef int32_t start = 0
    for i in range(n_bins):
        if ends[i] > start:
            bins.append(rows[start:ends[i]])
            means.append(sums[i] / (ends[i] - start))
        start = ends[i]
    return bins, means


cdef inline void fill_bins(
    const int32_t* pool, const double* values, Py_ssize_t n, int32_t n_bins,
    int32_t* rest, int32_t* ends, double* sums, int32_t* out,
) noexcept nogil:
    """`rest` is scratch space for the rows outside the first bin, and for their bins."""
    # Most rows fall into the first bin, so its count and sum are kept in registers.
    cdef Py_ssize_t i, n_first = 0, n_rest = 0
    cdef double value, low = values[pool[0]], high = low, first_sum = 0.0
    cdef int32_t row, index, size, start
    for i in range(n):
        value = values[pool[i]]
        low, high = min(low, value), max(high, value)
    cdef double scale = n_bins / (high - low) if high - low > 1e-12 else 0.0
    cdef bint is_first
    for i in range(n):
        row = pool[i]
        value = values[row]
        is_first = not (value - low) * scale >= 1  # true for NaN too
        out[n_first] = rest[n_rest] = row
        first_sum += value * is_first
        n_first += is_first
        n_rest += not is_first
    sums[0] = first_sum
    for i in range(n_rest):
        value = values[rest[i]]
        rest[n + i] = index = min(<int32_t>((value - low) * scale), n_bins - 1)
        ends[index] += 1
        sums[index] += value
    start = n_first
    for index in range(n_bins):
        size, ends[index] = ends[index], start
        start += size
    for i in range(n_rest):
        out[ends[rest[n + i]]] = rest[i]
        ends[rest[n + i]] += 1


def mark_seen(const int32_t[::1] rows, uint8_t[::1] bits, double[::1] n_unseen):
    """Set each row's bit (little-endian), and decrement its `n_unseen` if it was unset."""
    cdef Py_ssize_t i, row
    for i in range(rows.shape[0]):
        row = rows[i]
        if not 0 <= row < n_unseen.shape[0]:
            raise ValueError("Out-of-bag outputs need the rows of the fit.")
        n_unseen[row] -= ~bits[row >> 3] >> (row & 7) & 1
        bits[row >> 3] |= 1 << (row & 7)
