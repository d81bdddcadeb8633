"""Parallel work, on threads or on the user's joblib backend.

Results come in the order of the tasks. If a task fails, Ctrl-C is pressed or the
generator of results is closed, the other tasks stop.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from multiprocessing import current_process
from threading import TIMEOUT_MAX, Event, Timer
from typing import Any, TypeVar

from joblib import cpu_count, parallel_config
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    ThreadingBackend,
    get_active_backend,
)
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from ._engine.common.cancellation import (
    CURRENT_GROUP,
    Cancelled,
    TaskGroup,
    raise_if_cancelled,
)

_LOCAL_PROCESSES = LokyBackend, MultiprocessingBackend
_SECONDS_BETWEEN_SIGNALS = 0.1  # on Windows, Ctrl-C does not end a wait
_SECONDS_TO_STOP = 1.0  # how long to wait for a task that cannot be cancelled

_Result = TypeVar("_Result")


def count_jobs(n_jobs: int | None) -> int:
    """The number of workers to use on this machine, at most our share of its cores.

    joblib's own count is of processes, so it would be 1 inside a daemon process.
    """
    backend, configured = get_active_backend()
    n_jobs = n_jobs or configured or backend.default_n_jobs
    if n_jobs == 1 or isinstance(backend, SequentialBackend):
        return 1
    n_cores = cpu_count() // _count_enclosing_workers()
    if n_jobs < 0:
        n_jobs += n_cores + 1
        # joblib sets this variable to divide the cores among its processes.
        if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
            n_jobs = min(n_jobs, int(share))
    return max(min(n_jobs, n_cores), 1)


def runs_on_threads(prefers_threads: bool) -> bool:
    """Whether tasks will run on threads. The user's backend overrides a preference."""
    may_have_children = not current_process().daemon
    prefer = {} if may_have_children and not prefers_threads else {"prefer": "threads"}
    return type(get_active_backend(**prefer)[0]) is ThreadingBackend


def count_workers(n_jobs: int | None, prefers_threads: bool = False) -> int:
    """`count_jobs`, or the count of a backend that may have other machines."""
    backend, configured = get_active_backend()
    if _is_local(prefers_threads):
        return count_jobs(n_jobs)
    return backend.effective_n_jobs(n_jobs or configured or backend.default_n_jobs)


def map_jobs(
    function: Callable[..., _Result],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    prefers_threads: bool = False,
) -> Generator[_Result, None, None]:
    """Call the function with each task's arguments, wherever joblib is set to work."""
    tasks = list(tasks)
    if not _is_local(prefers_threads):
        return _on_backend(function, tasks, n_jobs, _new_group(1))
    n_workers = count_jobs(n_jobs)
    if n_workers == 1 or len(tasks) < 2 or runs_on_threads(prefers_threads):
        return map_threads(function, tasks, n_workers)
    return _on_backend(
        function, tasks, n_workers, _new_group(min(n_workers, len(tasks)))
    )


def map_threads(
    function: Callable[..., _Result], tasks: Iterable[tuple[Any, ...]], n_threads: int
) -> Generator[_Result, None, None]:
    """`map_jobs` on threads. It avoids joblib, which polls for results every 10 ms."""
    tasks = list(tasks)
    n_threads = min(n_threads, len(tasks))
    if n_threads <= 1:
        for task in tasks:
            raise_if_cancelled()
            yield function(*task)
        return

    group, config, are_queued = _new_group(n_threads), get_config(), Event()

    def run(task: tuple[Any, ...]) -> _Result:
        # Start only once all tasks are queued, so that Ctrl-C cannot lose one.
        are_queued.wait()
        # Both settings are local to a thread. Nested work must not start processes.
        with config_context(**config), parallel_config(backend="threading"):
            return _run(group, function, *task)

    threads = ThreadPoolExecutor(n_threads)
    futures: list[Future[_Result]] = []
    try:
        for task in tasks:
            futures.append(threads.submit(copy_context().run, run, task))
        futures.reverse()
        are_queued.set()
        while futures:  # Popped, so that a result is freed once it has been used.
            while not wait(futures[-1:], _SECONDS_BETWEEN_SIGNALS).done:
                pass
            yield futures.pop().result()
    finally:
        group.is_cancelled = True
        are_queued.set()
        threads.shutdown(wait=False, cancel_futures=True)
        wait([future for future in futures if future.running()], _SECONDS_TO_STOP)


def before(deadline: float, function: Callable[[], _Result]) -> _Result | None:
    """The function's result, or None if it was cancelled at this `perf_counter`."""
    group = _new_group(1)
    seconds = min(deadline - time.perf_counter(), TIMEOUT_MAX)
    timer = Timer(seconds, setattr, (group, "is_cancelled", True))
    timer.start()
    try:
        return _run(group, function)
    except Cancelled:
        if not group.is_cancelled:
            raise
        return None
    finally:
        timer.cancel()


def _is_local(prefers_threads: bool) -> bool:
    is_processes = type(get_active_backend()[0]) in _LOCAL_PROCESSES
    return is_processes or runs_on_threads(prefers_threads)


def _on_backend(
    function: Callable[..., _Result],
    tasks: list[tuple[Any, ...]],
    n_jobs: int | None,
    group: TaskGroup,
) -> Generator[_Result, None, None]:
    is_lazy = get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs, return_as="generator" if is_lazy else "list")
    results = None
    try:
        # The arguments stay separate, so that Dask can send a large one only once.
        results = parallel(delayed(_run)(group, function, *task) for task in tasks)
        for result in results:  # noqa: UP028  `yield from` would close it first.
            yield result
    finally:
        group.is_cancelled = True
        # joblib stops its workers on an error, but warns if it is closed early.
        if isinstance(results, Generator):
            with suppress(Cancelled):
                results.throw(Cancelled())


def _count_enclosing_workers() -> int:
    group = CURRENT_GROUP.get()
    return 1 if group is None else group.n_workers


def _new_group(n_workers: int) -> TaskGroup:
    return TaskGroup(CURRENT_GROUP.get(), n_workers * _count_enclosing_workers())


def _run(group: TaskGroup, function: Callable[..., _Result], *task: Any) -> _Result:
    token = CURRENT_GROUP.set(group)
    try:
        raise_if_cancelled()
        return function(*task)
    finally:
        CURRENT_GROUP.reset(token)
