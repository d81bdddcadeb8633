"""The one averaging loop: seeds, parallelism, warm start and out-of-bag predictions."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .._data.features import Features
from .._data.training import TrainingData
from .._engine.draws import Stream
from .._sampling.bag import Sampler
from .._sampling.history import DrawHistory
from .._storage import stored_as
from .._typing import Floats, Indices
from .members import Recipe

_BATCHES_FOR_A_JOB = 4
_BATCHES_FOR_PROGRESS = 50
_CELLS_WORTH_THREADS = 5_000_000  # joblib polls in steps of 10 ms


@stored_as("average")
@dataclass(eq=False)
class Average:
    members: Any
    columns: list[Indices | None]  # of each member; None for all
    histories: list[DrawHistory]

    def mean(self, X: Features, n_jobs: int | None) -> Floats:
        n_threads = 1 if X.n_rows < 100 else count_jobs(n_jobs)
        return self.members.total(X, n_threads=n_threads) / len(self.members)

    def seen(self) -> list[Indices]:
        return [
            history.seen(member)
            for history in self.histories
            for member in range(len(history.indices))
        ]

    def out_of_bag(self, X: Features) -> Floats:
        """The mean output of the members that never saw each row, or NaN."""
        totals, counts, member = None, np.zeros(X.n_rows), 0
        for history in self.histories:
            for position in range(len(history.indices)):
                is_unseen = np.ones(X.n_rows, dtype=bool)
                is_unseen[history.seen(position)] = False
                rows = np.flatnonzero(is_unseen).astype(np.int32)
                # One row at least, to learn the width of an output.
                output = self.members.output(
                    member, X, rows if len(rows) else X.all_rows[:1]
                )
                if totals is None:
                    totals = np.zeros((output.shape[1], X.n_rows))
                for total, part in zip(totals, output[: len(rows)].T, strict=True):
                    total[rows] += part
                counts += is_unseen
                member += 1
        assert totals is not None
        return np.ascontiguousarray((totals / np.where(counts > 0, counts, np.nan)).T)


@dataclass(frozen=True)
class ColumnDraw:
    size: int
    replace: bool

    def draw(self, stream: Stream, n_columns: int) -> Indices | None:
        if self.size == n_columns and not self.replace:
            return None
        pool = np.arange(n_columns, dtype=np.int32)
        return np.sort(stream.draw(pool, self.size, self.replace))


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
        return 8 * self.data.n_rows * self.data.X.n_columns


def count_jobs(n_jobs: int | None) -> int:
    """joblib's count, but within the share of cores that a parent search gave us."""
    count = effective_n_jobs(n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is not None and n_jobs < 0 and share.isdigit() and _runs_on_threads():
        return max(min(count, int(share)), 1)
    return count


def _runs_on_threads() -> bool:
    return isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend)


def _fit_batch(
    job: Job, indices: range
) -> tuple[Any, list[Indices | None], dict[int, Indices]]:
    trainer = job.recipe.trainer(job.data, job.columns.size)
    all_columns, adaptive = [], {}
    for index in indices:
        if job.is_abandoned:
            raise InterruptedError
        stream = Stream(job.seed, index)
        bag = job.sampler.draw(stream, index)
        columns = job.columns.draw(stream, job.data.X.n_columns)
        bag = trainer.fit(bag, stream, columns)
        all_columns.append(columns)
        if bag.is_adaptive:
            adaptive[index] = bag.seen()
    return trainer.finish(), all_columns, adaptive


def fit_average(
    job: Job,
    n_members: int,
    earlier: Average | None,
    n_jobs: int | None,
    on_members: Callable[[int], object] | None,
) -> Average:
    """Fit members until there are `n_members`. Each depends on its index alone."""
    first = len(earlier.members) if earlier else 0
    n_new, data = n_members - first, job.data
    on_engine = job.recipe.on_engine and job.sampler.on_engine
    if job.recipe.on_engine:
        data.bins  # noqa: B018  Binned here, once, and not by each worker.

    n_workers = count_jobs(n_jobs)
    n_cells = n_new * sum(job.sampler.first.drawn_sizes()) * data.X.n_columns
    if on_engine and n_cells < _CELLS_WORTH_THREADS and _runs_on_threads():
        n_workers = 1
    n_batches = 1 if n_workers == 1 else _BATCHES_FOR_A_JOB * n_workers
    if on_members:
        n_batches = max(n_batches, _BATCHES_FOR_PROGRESS)
    bounds = np.linspace(first, n_members, min(n_batches, n_new) + 1).astype(int)
    parallel = Parallel(
        n_workers, prefer="threads" if on_engine else None, return_as="generator"
    )

    members = [earlier.members] if earlier else []
    columns = list(earlier.columns) if earlier else []
    adaptive: dict[int, Indices] = {}
    tasks = (delayed(_fit_batch)(job, range(*pair)) for pair in pairwise(bounds))
    try:
        for batch, batch_columns, batch_adaptive in parallel(tasks):
            members.append(batch)
            columns += batch_columns
            adaptive |= batch_adaptive
            if on_members:
                on_members(len(batch))
    finally:
        job.is_abandoned = True
    history = DrawHistory.of(
        data, job.sampler, job.seed, range(first, n_members), adaptive
    )
    histories = [*earlier.histories, history] if earlier else [history]
    return Average(members[0].join(members), columns, histories)
