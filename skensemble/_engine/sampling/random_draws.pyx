"""Random draws of rows."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from ..common.portable cimport count_set_bits, run_vectorized
from ..common.set_bits cimport BITS_AT_ONCE, list_set_bits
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
        cdef vector[int32_t] places
        with nogil:
            places.resize(size + BITS_AT_ONCE)
            if replace:
                draw_indices(&state, n, running, places.data(), size)
            else:
                marks.resize(n // 64 + 1)
                run_vectorized(draw_distinct, &state, n, marks.data(), places.data(), size)
            for i in range(size):
                out[i] = pool[places[i]]
        self.state = state
        return result

    def draw_pairs(
        self, const int32_t[::1] pool, const int32_t[:, ::1] neighbors, Py_ssize_t size,
        const double[::1] cumulative=None,
    ):
        """For SMOTE: seed rows from the pool, a neighbour of each, and a step in [0, 1).

        The fourth array holds the neighbours' indices in the flattened `neighbors`. The
        draws are sorted by their seeds, so that later reads of the rows hit the cache.
        """
        seeds, partners, pairs = np.empty((3, size), dtype=np.int32)
        steps = np.empty(size)
        cdef int32_t[::1] seeds_view = seeds, partners_view = partners, pairs_view = pairs
        cdef double[::1] steps_view = steps
        cdef const double* running = first_of(cumulative)
        cdef uint64_t state = self.state
        cdef Py_ssize_t i, k = neighbors.shape[1]
        cdef int32_t index, neighbor
        cdef vector[int32_t] starts = vector[int32_t](pool.shape[0] + 1)
        with nogil:
            draw_indices(&state, pool.shape[0], running, &pairs_view[0], size)
            for i in range(size):
                starts[pairs_view[i] + 1] += 1
            for i in range(pool.shape[0]):
                starts[i + 1] += starts[i]
            for i in range(size):
                index = pairs_view[i]
                seeds_view[starts[index]] = index
                steps_view[starts[index]] = next_uniform(&state) * (k - 1e-9)
                starts[index] += 1
            for i in range(size):
                # The integer part picks the neighbour, and the fraction is the step.
                index, neighbor = seeds_view[i], <int32_t>steps_view[i]
                seeds_view[i], partners_view[i] = pool[index], neighbors[index, neighbor]
                pairs_view[i] = index * k + neighbor
                steps_view[i] -= neighbor
        self.state = state
        return seeds, partners, steps, pairs


cdef const double* first_of(const double[::1] optional) noexcept:
    if optional is None:
        return NULL
    return &optional[0]


cdef int draw_indices(
    uint64_t* shared_state, Py_ssize_t n, const double* cumulative, int32_t* out,
    Py_ssize_t size,
) except -1 nogil:
    """Draw indices below n with replacement: by cumulative weights, or else uniformly."""
    cdef Py_ssize_t i
    cdef uint64_t state = shared_state[0]
    if cumulative == NULL:
        for i in range(size):
            out[i] = next_below(&state, n)
        shared_state[0] = state
    elif size >= n > 0 and 1e-290 < cumulative[n - 1] < INFINITY:
        draw_by_guide(shared_state, n, cumulative, out, size)
    else:
        draw_by_bisection(shared_state, n, cumulative, out, size)
    return 0


cdef int draw_by_guide(
    uint64_t* shared_state, Py_ssize_t n, const double* cumulative, int32_t* out,
    Py_ssize_t size,
) except -1 nogil:
    """A guide table has, for equal slices of the weight, the rows that end before each."""
    cdef vector[int32_t] guide = vector[int32_t](4 * n + 2)
    cdef double drawn, total = cumulative[n - 1], scale = 4 * n / total
    cdef Py_ssize_t i, index, _
    cdef uint64_t state = shared_state[0]
    for i in range(n - 1):
        if 0 <= cumulative[i] <= total:  # unless a stored model is damaged
            guide[<Py_ssize_t>(cumulative[i] * scale) + 1] = i + 1
    for i in range(4 * n):
        guide[i + 1] = max(guide[i], guide[i + 1])
    for i in range(size):
        drawn = next_uniform(&state) * total
        index = guide[<Py_ssize_t>(drawn * scale)]
        index += (cumulative[index] <= drawn) & (index < n - 1)  # one step without a branch
        while cumulative[index] <= drawn and index < n - 1:
            index += 1
        out[i] = index
    # Stored models draw their bags again, so use as many random numbers as bisection does.
    for _ in range(-size & (IN_FLIGHT - 1)):
        next_bits(&state)
    shared_state[0] = state
    return 0


cdef void draw_by_bisection(
    uint64_t* shared_state, Py_ssize_t n, const double* cumulative, int32_t* out,
    Py_ssize_t size,
) noexcept nogil:
    cdef double[IN_FLIGHT] drawn
    cdef Py_ssize_t[IN_FLIGHT] indices
    cdef Py_ssize_t i, start, half, remaining
    cdef uint64_t state = shared_state[0]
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
    uint64_t* shared_state, Py_ssize_t n, uint64_t* marks, int32_t* out, Py_ssize_t size
) noexcept nogil:
    # Rejection sampling. Drawing the smaller of the chosen set and its complement keeps the
    # rejection rate below one half.
    cdef bint marks_rest = 2 * size > n
    cdef Py_ssize_t block, wanted = n - size if marks_rest else size
    cdef uint64_t state = shared_state[0]
    cdef int32_t position
    while wanted:
        position = next_below(&state, n)
        wanted -= (marks[position >> 6] & bit_of(position)) == 0
        marks[position >> 6] |= bit_of(position)
    if marks_rest:
        for block in range(n // 64 + 1):
            marks[block] = ~marks[block]
        marks[n // 64] &= bit_of(n) - 1
    list_set_bits(marks, n // 64 + 1, out)
    shared_state[0] = state


def tally(list draws, Py_ssize_t n_rows):
    """The distinct rows of some draws in ascending order, and the count of each."""
    cdef const int32_t[::1] part
    cdef vector[int32_t] drawn
    for part in draws:
        drawn.insert(drawn.end(), &part[0], &part[0] + part.shape[0])
    cdef Py_ssize_t n_distinct, most = min(<Py_ssize_t>drawn.size(), n_rows)
    rows, counts = np.empty(most + BITS_AT_ONCE, dtype=np.int32), np.empty(most)
    cdef int32_t[::1] rows_view = rows
    cdef double[::1] counts_view = counts
    cdef vector[uint64_t] marks = vector[uint64_t](n_rows // 64 + 1)
    cdef vector[int32_t] ranks = vector[int32_t](marks.size())
    with nogil:
        run_vectorized(
            count_rows, drawn.data(), drawn.size(), marks.data(), ranks.data(),
            marks.size(), &rows_view[0], &counts_view[0], &n_distinct,
        )
    return rows[:n_distinct], counts[:n_distinct]


cdef inline void count_rows(
    const int32_t* drawn, Py_ssize_t n_drawn, uint64_t* marks, int32_t* ranks,
    Py_ssize_t n_blocks, int32_t* rows, double* counts, Py_ssize_t* n_distinct,
) noexcept nogil:
    # A bit for each row, so that a small bag never pays for a pass over all rows.
    cdef Py_ssize_t i, block, n
    for i in range(n_drawn):
        marks[drawn[i] >> 6] |= bit_of(drawn[i])
    n = n_distinct[0] = list_set_bits(marks, n_blocks, rows)
    for i in range(n):
        counts[i] = n == n_drawn
    if n == n_drawn:
        return
    for block in range(1, n_blocks):
        ranks[block] = ranks[block - 1] + count_set_bits(marks[block - 1])
    for i in range(n_drawn):
        block = drawn[i] >> 6
        counts[ranks[block] + count_set_bits(marks[block] & (bit_of(drawn[i]) - 1))] += 1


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
