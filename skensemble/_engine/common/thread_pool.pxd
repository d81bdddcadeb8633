cimport cython
from libcpp.atomic cimport atomic

ctypedef void (*Task)(void* job, int part, int n_parts) noexcept nogil


cdef enum:
    MOST_THREADS = 64
    OWNED_ROWS = 2048  # blocks of so many rows go to the threads in turn
    SPACING = 32  # counters this far apart share no cache line


@cython.final
cdef class Team:
    cdef readonly int n_threads
    cdef object threads
    cdef Task task
    cdef void* job
    cdef atomic[int] counters[MOST_THREADS * SPACING]

    cdef void run(self, Task task, void* job, bint is_worth_sharing) noexcept nogil
    cdef void try_part(self, int part, int turn) noexcept nogil
