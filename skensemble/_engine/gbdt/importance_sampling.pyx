"""Drawing rows with chances in proportion to their gradients.

A row's *importance* is its weight times the size of its gradient and Hessian. Whether it is
drawn depends only on that, a key and its index. So threads and partitions change no draw.
"""
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from ..common.portable cimport lowest_bit, vectorized
from ..common.splitmix cimport next_bits
from ..common.thread_pool cimport CHUNK_ROWS, ThreadPool

import numpy as np


cdef enum:
    MIN_ROWS_FOR_THREADS = 4 * CHUNK_ROWS
    LEVEL_SHIFT = 21  # keeps a float's exponent and two more bits
    N_LEVELS = 1 << (31 - LEVEL_SHIFT)


# The middle of the importances that `count_importances` counts in each entry.
IMPORTANCE_LEVELS = np.nan_to_num(
    ((2 * np.arange(N_LEVELS, dtype=np.uint32) + 1) << LEVEL_SHIFT - 1).view(np.float32)
).astype(np.float64)


cdef struct ImportanceTask:
    const double* neg_gradients
    const double* hessians
    const double* weights  # or NULL
    Py_ssize_t n_scores, n_rows
    double gradient_factor, hessian_factor
    float* importances


cdef inline void importance_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef ImportanceTask job = (<ImportanceTask*>shared)[0]
    cdef double[CHUNK_ROWS] sizes
    cdef Py_ssize_t start, score, first, i, n
    for start from part * CHUNK_ROWS <= start < job.n_rows by n_parts * CHUNK_ROWS:
        n = min(CHUNK_ROWS, job.n_rows - start)
        memset(sizes, 0, n * sizeof(double))
        for score in range(job.n_scores):
            first = score * job.n_rows + start
            for i in range(n):
                sizes[i] += (
                    job.gradient_factor * fabs(job.neg_gradients[first + i])
                    + job.hessian_factor * job.hessians[first + i]
                )
        if job.weights:
            for i in range(n):
                sizes[i] *= job.weights[start + i]
        for i in range(n):
            job.importances[start + i] = min(sizes[i], 1e30)


def write_importances(
    ThreadPool thread_pool, const double[:, ::1] neg_gradients,
    const double[:, ::1] hessians, const double[::1] weights, double gradient_factor,
    double hessian_factor, float[::1] importances,
):
    """Write each row's importance, summed over the given scores."""
    cdef ImportanceTask job = ImportanceTask(
        &neg_gradients[0, 0], &hessians[0, 0], NULL, hessians.shape[0], hessians.shape[1],
        gradient_factor, hessian_factor, &importances[0],
    )
    if weights is not None:
        job.weights = &weights[0]
    with nogil:
        thread_pool.run(
            vectorized(importance_task), &job, job.n_rows >= MIN_ROWS_FOR_THREADS
        )


def count_importances(const float[:] importances):
    """How many are nearest to each of IMPORTANCE_LEVELS."""
    cdef int64_t[:, ::1] counts = np.zeros((4, N_LEVELS), dtype=np.int64)
    cdef uint32_t bits
    cdef Py_ssize_t i
    with nogil:
        # Most rows have the same entry, so one set of counts would stall on it.
        for i in range(importances.shape[0]):
            memcpy(&bits, &importances[i], 4)
            counts[i & 3, (bits >> LEVEL_SHIFT) & (N_LEVELS - 1)] += 1
    return counts.base.sum(axis=0)


cdef struct DrawTask:
    const float* importances
    Py_ssize_t n_rows
    float scale, least_chance
    uint64_t key, first_row
    uint16_t* places  # of each block's drawn rows, from the block's first row on
    Py_ssize_t* ends  # each block's number of drawn rows, and later their running total
    int32_t* rows
    double* factors


cdef inline float chance_of(const DrawTask* job, float importance) noexcept nogil:
    return min(job.scale * importance + job.least_chance, <float>1.0)


cdef inline float uniform_of(uint32_t row, uint32_t key, uint32_t other) noexcept nogil:
    """A hash in [0, 1), in 32-bit operations that vectorise."""
    cdef uint32_t bits = (row + key) * 0x9E3779B1U
    bits = (bits ^ (bits >> 16) ^ other) * 0x7FEB352DU
    bits = (bits ^ (bits >> 15)) * 0x846CA68BU
    return <float><int32_t>(bits >> 8) * <float>(1.0 / (1 << 24))


cdef inline void choose_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef DrawTask job = (<DrawTask*>shared)[0]
    cdef uint8_t[CHUNK_ROWS] is_drawn
    cdef uint64_t word, marks, keys = next_bits(&job.key)
    cdef Py_ssize_t start, i, j, n, n_drawn
    cdef uint32_t first
    for start from part * CHUNK_ROWS <= start < job.n_rows by n_parts * CHUNK_ROWS:
        n, n_drawn, first = min(CHUNK_ROWS, job.n_rows - start), 0, job.first_row + start
        memset(is_drawn + n, 0, CHUNK_ROWS - n)
        for i in range(n):
            is_drawn[i] = (
                uniform_of(first + <uint32_t>i, keys, keys >> 32)
                < chance_of(&job, job.importances[start + i])
            )
        for i in range(0, n, 64):
            marks = 0
            for j in range(8):  # The product gathers one bit from each byte.
                memcpy(&word, is_drawn + i + 8 * j, 8)
                marks |= (word * 0x0102040810204080ULL >> 56) << 8 * j
            while marks:
                job.places[start + n_drawn] = i + lowest_bit(marks)
                n_drawn += 1
                marks &= marks - 1
        job.ends[start // CHUNK_ROWS + 1] = n_drawn


cdef inline void gather_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef DrawTask job = (<DrawTask*>shared)[0]
    cdef Py_ssize_t start, first, i, row
    for start from part * CHUNK_ROWS <= start < job.n_rows by n_parts * CHUNK_ROWS:
        first = job.ends[start // CHUNK_ROWS]
        for i in range(job.ends[start // CHUNK_ROWS + 1] - first):
            job.rows[first + i] = row = start + job.places[start + i]
            job.factors[first + i] = 1.0 / chance_of(&job, job.importances[row])


def draw_by_importance(
    ThreadPool thread_pool, const float[::1] importances, double scale, double least_chance,
    uint64_t key, uint64_t first_row=0,
):
    """Draw each row with the chance `scale * importance + least_chance`, at most 1.

    Return the drawn rows in order, and the inverses of their chances. `first_row` is the
    index that the first row has in the whole table.
    """
    cdef Py_ssize_t block, n = importances.shape[0]
    cdef uint16_t[::1] places = np.empty(n + 1, dtype=np.uint16)
    cdef vector[Py_ssize_t] ends
    ends.resize((n + CHUNK_ROWS - 1) // CHUNK_ROWS + 1)
    cdef DrawTask job = DrawTask(
        &importances[0], n, min(scale, 1e30), least_chance, key, first_row, &places[0],
        ends.data(), NULL, NULL,
    )
    with nogil:
        thread_pool.run(vectorized(choose_task), &job, n >= MIN_ROWS_FOR_THREADS)
    for block in range(1, <Py_ssize_t>ends.size()):
        ends[block] += ends[block - 1]
    cdef int32_t[::1] rows = np.empty(ends.back(), dtype=np.int32)
    cdef double[::1] factors = np.empty(ends.back())
    job.rows, job.factors = &rows[0], &factors[0]
    with nogil:
        thread_pool.run(vectorized(gather_task), &job, n >= MIN_ROWS_FOR_THREADS)
    return rows.base, factors.base
