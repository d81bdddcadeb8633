"""A thread pool for tasks of a few microseconds, such as the steps of growing one tree.

Workers spin between tasks, because waking a sleeping thread takes longer than a task. They
sleep if none comes. If a worker has not begun its part, the caller runs it, so a busy
machine loses the speed-up but does not stall.
"""
cimport cython

from concurrent.futures import ThreadPoolExecutor


cdef enum:
    # Counter 0 numbers the tasks in steps of 2, and is negative after shutdown. The counter
    # of each other part is the task's number minus 1 while that part runs, and the task's
    # number once it is done.
    CURRENT_TASK = 0
    LAST_TASK = 1 << 30
    SPINS_BEFORE_STEALING = 8000


@cython.final
cdef class ThreadPool:
    """The calling thread plus, inside a `with` block, `n_threads - 1` workers."""

    def __init__(self, int n_threads=1):
        self.n_threads = min(n_threads, MAX_THREADS)
        cdef int part
        for part in range(1, self.n_threads):
            self.counters[part * SPACING].store(LAST_TASK)

    def __enter__(self):
        self.threads = ThreadPoolExecutor(self.n_threads)
        try:
            for part in range(1, self.n_threads):
                self.threads.submit(self._work, part)
        except BaseException:  # Otherwise the started workers would wait for ever.
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.counters[<int>CURRENT_TASK].store(-1)
        self.workers.wake()
        self.threads.shutdown()

    def _work(self, int part):
        cdef int number, seen = 0
        cdef Py_ssize_t n_waits = 0
        with nogil:
            while seen >= 0:
                number = self.counters[<int>CURRENT_TASK].load()
                if number == seen:
                    n_waits += 1
                    self.workers.wait(self.counters[<int>CURRENT_TASK], seen, n_waits)
                elif number > 0:
                    n_waits = 0
                    self.try_part(part, number)
                seen = number

    cdef void try_part(self, int part, int number) noexcept nogil:
        """Run a part of the current task, unless another thread has claimed it."""
        cdef int last = number - 2 if number > 2 else LAST_TASK
        if self.counters[part * SPACING].compare_exchange_strong(last, number - 1):
            self.task(self.job, part, self.n_threads)
            self.counters[part * SPACING].store(number)
            self.caller.wake()

    cdef void run(self, TaskFunction task, void* job, bint use_threads) noexcept nogil:
        """Call the task once for each part, and wait until all are done."""
        cdef int part, number
        cdef Py_ssize_t n_waits = 0
        if self.n_threads == 1 or not use_threads:
            for part in range(self.n_threads):
                task(job, part, self.n_threads)
            return
        number = self.counters[<int>CURRENT_TASK].load() % LAST_TASK + 2
        self.task, self.job = task, job
        self.counters[<int>CURRENT_TASK].store(number)
        self.workers.wake()
        task(job, 0, self.n_threads)
        for part in range(1, self.n_threads):
            while self.counters[part * SPACING].load() != number:
                n_waits += 1
                if n_waits > SPINS_BEFORE_STEALING:
                    self.try_part(part, number)
                    self.caller.wait(
                        self.counters[part * SPACING], number - 1, n_waits * 16
                    )
