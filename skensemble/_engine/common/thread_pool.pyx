"""Threads that share work of a few microseconds, as within one tree.

They spin between tasks, since waking a sleeper takes longer than a task. A part that its
thread has not begun falls to the caller, so a busy machine only costs the speed-up.
"""
cimport cython

from .portable cimport relax

from concurrent.futures import ThreadPoolExecutor


cdef enum:
    # Counter 0 counts the tasks, in steps of 2, and is negative once the team is
    # dismissed. A later part's counter is the task's less 1 while it runs, and then equal.
    TURN = 0
    LAST_TURN = 1 << 30
    WAITS_FOR_A_THREAD = 8000


@cython.final
cdef class Team:
    """The caller and, inside a `with` block, `n_threads - 1` more."""

    def __init__(self, int n_threads=1):
        self.n_threads = min(n_threads, MOST_THREADS)
        cdef int part
        for part in range(1, self.n_threads):
            self.counters[part * SPACING].store(LAST_TURN)

    def __enter__(self):
        self.threads = ThreadPoolExecutor(self.n_threads)
        try:
            for part in range(1, self.n_threads):
                self.threads.submit(self._serve, part)
        except BaseException:  # Those that did start would spin for ever.
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.counters[<int>TURN].store(-1)
        self.threads.shutdown()

    def _serve(self, int part):
        cdef int turn, seen = 0
        cdef Py_ssize_t n_waits = 0
        with nogil:
            while seen >= 0:
                turn = self.counters[<int>TURN].load()
                if turn == seen:
                    n_waits += 1
                    relax(n_waits)
                elif turn > 0:
                    n_waits = 0
                    self.try_part(part, turn)
                seen = turn

    cdef void try_part(self, int part, int turn) noexcept nogil:
        cdef int last = turn - 2 if turn > 2 else LAST_TURN
        if self.counters[part * SPACING].compare_exchange_strong(last, turn - 1):
            self.task(self.job, part, self.n_threads)
            self.counters[part * SPACING].store(turn)

    cdef void run(self, Task task, void* job, bint is_worth_sharing) noexcept nogil:
        """Call the task for each part, and wait for all."""
        cdef int part, turn
        cdef Py_ssize_t n_waits = 0
        if self.n_threads == 1 or not is_worth_sharing:
            for part in range(self.n_threads):
                task(job, part, self.n_threads)
            return
        turn = self.counters[<int>TURN].load() % LAST_TURN + 2
        self.task, self.job = task, job
        self.counters[<int>TURN].store(turn)
        task(job, 0, self.n_threads)
        for part in range(1, self.n_threads):
            while self.counters[part * SPACING].load() != turn:
                n_waits += 1
                if n_waits > WAITS_FOR_A_THREAD:
                    self.try_part(part, turn)
                    relax(n_waits * 16)
