"""The one averaging loop: seeds, parallelism, warm start and out-of-bag predictions."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._data.features import Features
from .._data.training import TrainingData
from .._engine.draws import Stream, mark_seen
from .._sampling.bag import Bag, Sampler
from .._sampling.history import DrawHistory
from .._storage import stored_as
from .._typing import Floats, Indices
from .forest import Forest
from .members import Recipe, Trainer

_BATCHES_FOR_PROGRESS = 50
# With fewer cells to read, threads spend their time waiting for the GIL, or starting.
_CELLS_OF_A_MEMBER, _CELLS_OF_ALL_MEMBERS = 2_000, 100_000
_SECONDS_BETWEEN_SIGNALS = 0.1  # on Windows, Ctrl-C does not end a wait


@stored_as("average")
@dataclass(eq=False)
class Average:
    members: Any
    columns: list[Indices | None]  # of each member; None for all
    histories: list[DrawHistory]

    def mean(self, X: Features, n_jobs: int | None) -> Floats:
        n_threads = 1 if X.n_rows < 100 else count_jobs(n_jobs)
        return self.members.total(X, n_threads=n_threads) / len(self.members)

    def seen(self) -> Iterator[Indices]:
        for history in self.histories:
            yield from map(history.seen, range(len(history.indices)))

    def seen_bits(
        self, n_rows: int, kept: Indices | None = None
    ) -> tuple[np.ndarray, Floats]:
        """A bit for each member and row that it saw, and how many never saw each row.

        With `kept`, only those of the user's rows have a place.
        """
        counts = np.full(n_rows, float(len(self.members)))
        seen = np.zeros((len(self.members), (n_rows + 7) // 8), dtype=np.uint8)
        for bits, rows in zip(seen, self.seen(), strict=True):
            if kept is not None:
                rows = np.searchsorted(kept, rows).astype(np.int32)
            mark_seen(rows, bits, counts)
        return seen, counts

    def out_of_bag(self, X: Features) -> Floats:
        """The mean output of the members that never saw each row, or NaN."""
        seen, counts = self.seen_bits(X.n_rows)
        if isinstance(self.members, Forest):
            totals = self.members.total_of_unseen(X, seen, counts)
        else:
            totals = self._total_of_unseen(X, seen)
        return totals / np.where(counts > 0, counts, np.nan)[:, None]

    def _total_of_unseen(self, X: Features, seen: np.ndarray) -> Floats:
        totals = np.zeros(
            (X.n_rows, self.members.output(0, X, X.all_rows[:1]).shape[1])
        )
        for member, bits in enumerate(seen):
            rows = X.all_rows[
                np.unpackbits(bits, count=X.n_rows, bitorder="little") == 0
            ]
            if len(rows):
                totals[rows] += self.members.output(member, X, rows)
        return totals


@dataclass(frozen=True)
class ColumnDraw:
    size: int
    replace: bool

    def draw(self, stream: Stream, n_columns: int) -> Indices | None:
        if self.size == n_columns and not self.replace:
            return None
        pool = np.arange(n_columns, dtype=np.int32)
        return np.sort(stream.draw(pool, self.size, self.replace))


class Draw(NamedTuple):
    """What one member sees, and the random numbers that are left for its fit."""

    bag: Bag
    stream: Stream
    columns: Indices | None


class Batch(NamedTuple):
    """Some fitted members, in order."""

    members: Any
    columns: list[Indices | None]
    adaptive: dict[int, Indices]  # as in DrawHistory


@dataclass(eq=False)
class Job:
    """All that the members of one fit share. It is sent to each worker once."""

    data: TrainingData
    recipe: Recipe
    sampler: Sampler
    columns: ColumnDraw
    seed: int
    is_abandoned: bool = False  # threads cannot be killed, so they look here

    def __sizeof__(self) -> int:
        # Dask scatters an argument only if it knows the argument to be large.
        X = self.data.X
        return 8 * (X.n_rows + (X.given.nnz if X.is_sparse else X.n_rows * X.n_columns))

    def draw(self, index: int) -> Draw:
        if self.is_abandoned:
            raise InterruptedError
        stream = Stream(self.seed, index)
        bag = self.sampler.draw(stream, index)
        return Draw(bag, stream, self.columns.draw(stream, self.data.X.n_columns))


def count_jobs(n_jobs: int | None) -> int:
    """joblib's count, but within the share of cores that a parent search gave us."""
    count = effective_n_jobs(n_jobs)
    if count > 1 and not _runs_on_threads():  # those may be a whole cluster's cores
        return min(count, os.cpu_count() or 1)
    share = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is not None and n_jobs < 0 and share.isdigit():
        return max(min(count, int(share)), 1)
    return count


def _runs_on_threads() -> bool:
    """Not so if the user chose another backend, or a subclass of this one."""
    return type(get_active_backend(prefer="threads")[0]) is ThreadingBackend


def fit_draws(trainer: Trainer, draws: Iterable[tuple[int, Draw]]) -> Batch:
    columns, adaptive = [], {}
    for index, draw in draws:
        bag = trainer.fit(*draw)
        columns.append(draw.columns)
        if bag.is_adaptive:
            adaptive[index] = bag.seen()
    return Batch(trainer.finish(), columns, adaptive)


def _fit_batch(job: Job, indices: range) -> Batch:
    trainer = job.recipe.trainer(job.data, job.columns.size)
    return fit_draws(trainer, ((index, job.draw(index)) for index in indices))


def _is_worth_threads(job: Job, n_members: int) -> bool:
    n_rows = sum(job.sampler.first.drawn_sizes())
    n_cells = n_rows * job.columns.size**0.5 * getattr(job.recipe, "n_rounds", 1)
    return n_cells >= max(_CELLS_OF_A_MEMBER, _CELLS_OF_ALL_MEMBERS / n_members)


def _on_threads(job: Job, batches: list[range], n_threads: int) -> Iterator[Batch]:
    """Not through joblib, which looks for results only every 10 ms."""
    threads = ThreadPoolExecutor(n_threads)
    futures = [threads.submit(_fit_batch, job, batch) for batch in batches]
    threads.shutdown(wait=False)
    for future in futures:
        while not wait([future], _SECONDS_BETWEEN_SIGNALS).done:
            pass
        yield future.result()


def _shrinking(indices: range, n_workers: int, most: int) -> Iterator[range]:
    """Few batches, of which the last are small, so that the workers end together."""
    while indices:
        size = len(indices) if n_workers == 1 else len(indices) // (2 * n_workers)
        size = max(min(size, most), 1)
        yield indices[:size]
        indices = indices[size:]


class Site(Protocol):
    """Where the training rows are, and so where the work on them is done."""

    def fit(
        self, job: Job, indices: range, shows_progress: bool
    ) -> Iterable[Batch]: ...

    def out_of_bag(self, model: Average, data: TrainingData) -> Floats: ...


@dataclass
class InMemory:
    """This process holds all rows, and shares them with threads or a joblib backend."""

    n_jobs: int | None

    def fit(self, job: Job, indices: range, shows_progress: bool) -> Iterable[Batch]:
        on_engine = job.recipe.on_engine and job.sampler.on_engine
        if job.recipe.on_engine:
            job.data.n_threads = count_jobs(self.n_jobs)
            job.data.bins  # noqa: B018  Binned here, once, and not by each worker.

        is_local = _runs_on_threads()
        n_workers = (count_jobs if is_local else effective_n_jobs)(self.n_jobs)
        on_threads = on_engine and is_local
        if on_threads and not _is_worth_threads(job, len(indices)):
            n_workers = 1
        most = len(indices) // (_BATCHES_FOR_PROGRESS if shows_progress else 1)
        batches = list(_shrinking(indices, n_workers, most))
        if not on_threads:
            prefer = "threads" if on_engine else None
            parallel = Parallel(n_workers, prefer=prefer, return_as="generator")
            return parallel(delayed(_fit_batch)(job, batch) for batch in batches)
        if n_workers == 1:
            return (_fit_batch(job, batch) for batch in batches)
        return _on_threads(job, batches, n_workers)

    def out_of_bag(self, model: Average, data: TrainingData) -> Floats:
        return model.out_of_bag(data.given_X)


def fit_average(
    job: Job,
    n_members: int,
    earlier: Average | None,
    site: Site,
    on_members: Callable[[int], object] | None,
) -> Average:
    """Fit members until there are `n_members`. Each depends on its index alone."""
    indices = range(len(earlier.members) if earlier else 0, n_members)
    members = [earlier.members] if earlier else []
    columns = list(earlier.columns) if earlier else []
    adaptive: dict[int, Indices] = {}
    try:
        for batch in site.fit(job, indices, on_members is not None):
            members.append(batch.members)
            columns += batch.columns
            adaptive |= batch.adaptive
            if on_members:
                on_members(len(batch.members))
    finally:
        job.is_abandoned = True
    history = DrawHistory.of(job.data, job.sampler, job.seed, indices, adaptive)
    histories = [*earlier.histories, history] if earlier else [history]
    return Average(members[0].join(members), columns, histories)
