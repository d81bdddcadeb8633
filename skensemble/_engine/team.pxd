cimport cython
from libcpp.atomic cimport atomic

ctypedef void (*Task)(void* job, int part, int n_parts) noexcept nogil


cdef enum:
    MOST_THREADS = 64
    SPACING = 32  # counters this far apart share no cache line


@cython.final
cdef class Team:
    cdef readonly int n_threads
    cdef object threads
    cdef Task task
    cdef void* job
    cdef atomic[int] counters[(2 + MOST_THREADS) * SPACING]

    cdef void run(self, Task task, void* job, bint is_worth_sharing) noexcept nogil
    cdef void try_part(self, int part, int turn) noexcept nogil


cdef inline Py_ssize_t start_of(Py_ssize_t n, int part, int n_parts) noexcept nogil:
    return n * part // n_parts
