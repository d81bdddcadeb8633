"""Column-major copies of the bin codes, dense or sparse."""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ..common.portable cimport run_vectorized
from ..common.thread_pool cimport ThreadPool
from .transpose cimport transpose_bytes

import numpy as np


cdef struct TransposeTask:
    const uint8_t* source
    uint8_t* target
    Py_ssize_t n_rows, n_columns


cdef void transpose_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef TransposeTask job = (<TransposeTask*>shared)[0]
    transpose_bytes(job.source, job.n_rows, job.n_columns, job.target, part, n_parts)


def transpose(ThreadPool thread_pool, const uint8_t[:, ::1] codes):
    cdef uint8_t[:, ::1] out = np.empty((codes.shape[1], codes.shape[0]), dtype=np.uint8)
    cdef TransposeTask job = TransposeTask(
        &codes[0, 0], &out[0, 0], codes.shape[0], codes.shape[1]
    )
    with nogil:
        thread_pool.run(transpose_task, &job, True)
    return out.base


cdef struct TakeTask:
    const uint8_t* source
    const int32_t* rows
    uint8_t* taken
    Py_ssize_t n_columns, n_rows, n_taken


cdef void take_task(void* shared, int part, int n_parts) noexcept nogil:
    cdef TakeTask job = (<TakeTask*>shared)[0]
    cdef const uint8_t* source
    cdef Py_ssize_t column, i
    for column from part <= column < job.n_columns by n_parts:
        source = job.source + column * job.n_rows
        for i in range(job.n_taken):
            job.taken[column * job.n_taken + i] = source[job.rows[i]]


def take_rows(
    ThreadPool thread_pool, const uint8_t[:, ::1] by_column, const int32_t[::1] rows
):
    """Some rows of column-major codes, also column-major."""
    cdef uint8_t[:, ::1] taken = np.empty((by_column.shape[0], rows.shape[0]), np.uint8)
    cdef TakeTask job = TakeTask(
        &by_column[0, 0], &rows[0], &taken[0, 0], by_column.shape[0], by_column.shape[1],
        rows.shape[0],
    )
    with nogil:
        thread_pool.run(take_task, &job, True)
    return taken.base


def to_sparse_codes(const uint8_t[:, ::1] by_column, columns, default_codes):
    """The CSC arrays of the given columns, leaving out each one's default code.

    A default code of -1 keeps all rows.
    """
    cdef const int64_t[::1] chosen = columns.astype(np.int64)
    cdef const int32_t[::1] default = default_codes
    cdef int64_t[::1] starts = np.zeros(len(columns) + 1, dtype=np.int64)
    cdef Py_ssize_t j, n_rows = by_column.shape[1]
    for j in range(chosen.shape[0]):
        run_vectorized(
            count_others, &by_column[chosen[j], 0], n_rows, default[j], &starts[j + 1]
        )
        starts[j + 1] += starts[j]
    cdef Py_ssize_t n_stored = starts[chosen.shape[0]]
    cdef int32_t[::1] codes = np.empty(n_stored + 1, dtype=np.int32)
    cdef int32_t[::1] rows = np.empty(n_stored + 1, dtype=np.int32)
    for j in range(chosen.shape[0]):
        store_others(
            &by_column[chosen[j], 0], n_rows, default[j], &codes[starts[j]],
            &rows[starts[j]],
        )
    return codes.base[:n_stored], rows.base[:n_stored], starts.base


cdef inline void count_others(
    const uint8_t* column, Py_ssize_t n, int default, int64_t* count
) noexcept nogil:
    cdef int32_t n_others = 0
    cdef Py_ssize_t row
    for row in range(n):
        n_others += column[row] != default
    count[0] = n_others


cdef void store_others(
    const uint8_t* column, Py_ssize_t n, int default, int32_t* codes, int32_t* rows
) noexcept nogil:
    cdef uint64_t word, all_default = default * 0x0101010101010101ULL
    cdef Py_ssize_t start, row, n_stored = 0
    for start from 0 <= start < n by 8:
        if start + 8 <= n and default >= 0:
            memcpy(&word, column + start, 8)
            if word == all_default:
                continue
        for row in range(start, min(start + 8, n)):
            codes[n_stored], rows[n_stored] = column[row], row
            n_stored += column[row] != default
