cimport cython
from libcpp.atomic cimport atomic

from .portable cimport TaskFunction, Waiters


cdef enum:
    MAX_THREADS = 64
    CHUNK_ROWS = 2048  # rows are dealt to the threads in chunks of this size
    SPACING = 32  # keeps the counters on separate cache lines


@cython.final
cdef class ThreadPool:
    cdef readonly int n_threads
    cdef object threads
    cdef TaskFunction task
    cdef void* job
    cdef atomic[int] counters[MAX_THREADS * SPACING]
    cdef Waiters workers, caller

    cdef void run(self, TaskFunction task, void* job, bint use_threads) noexcept nogil
    cdef void try_part(self, int part, int number) noexcept nogil
