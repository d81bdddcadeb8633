"""The averaging loop, which fits the independent members of forests and baggers."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._data.training_data import TrainingData
from .._engine.common.cancellation import raise_if_cancelled
from .._engine.sampling.random_draws import RandomStream
from .._model.averaged_model import AveragedModel
from .._model.members import Members
from .._parallel import count_jobs, count_workers, map_jobs, runs_on_threads
from .._sampling.bag import Bag, Sampler
from .._sampling.history import DrawHistory
from .._typing import Floats, Indices
from .learners.protocols import Learner, Trainer
from .out_of_fold_features import out_of_fold_X

_BATCHES_FOR_PROGRESS = 50
# Below these amounts of work, starting threads and waiting for the GIL cost more than
# threads save.
_CELLS_OF_A_MEMBER, _CELLS_OF_ALL_MEMBERS = 2_000, 100_000


@dataclass(frozen=True)
class ColumnDraw:
    """How many columns a member sees, and whether they are drawn with replacement."""

    size: int
    replace: bool

    def draw(self, stream: RandomStream, n_columns: int) -> Indices | None:
        if self.size == n_columns and not self.replace:
            return None
        pool = np.arange(n_columns, dtype=np.int32)
        return np.sort(stream.draw(pool, self.size, self.replace))


class MemberDraw(NamedTuple):
    """One member's rows and columns, and the random stream for its fit."""

    bag: Bag
    stream: RandomStream
    columns: Indices | None


class MemberBatch(NamedTuple):
    """Some fitted members, in order."""

    members: Members
    columns: list[Indices | None]
    adaptive: dict[int, Indices]  # as in DrawHistory


@dataclass(eq=False)
class FitContext:
    """What all members of one fit share. It is sent to each worker once."""

    data: TrainingData
    learner: Learner
    sampler: Sampler
    columns: ColumnDraw
    seed: int

    def __sizeof__(self) -> int:
        # Dask scatters an argument only if it knows the argument to be large.
        X = self.data.X
        return 8 * (X.n_rows + (X.given.nnz if X.is_sparse else X.n_rows * X.n_columns))

    def draw(self, index: int) -> MemberDraw:
        stream = RandomStream(self.seed, index)
        bag = self.sampler.draw(stream, index)
        if not self.sampler.is_replayable:
            bag = bag._replace(is_adaptive=True)
        return MemberDraw(bag, stream, self.columns.draw(stream, self.data.X.n_columns))


def fit_draws(trainer: Trainer, draws: Iterable[tuple[int, MemberDraw]]) -> MemberBatch:
    columns, adaptive = [], {}
    for index, draw in draws:
        raise_if_cancelled()
        bag = trainer.fit(*draw)
        columns.append(draw.columns)
        if bag.is_adaptive:
            adaptive[index] = bag.seen()
    return MemberBatch(trainer.finish(), columns, adaptive)


def _fit_batch(context: FitContext, indices: range) -> MemberBatch:
    trainer = context.learner.trainer(context.data, context.columns.size)
    return fit_draws(trainer, ((index, context.draw(index)) for index in indices))


def _is_worth_threads(context: FitContext, indices: range) -> bool:
    n_rows = sum(context.sampler.class_sampler.drawn_sizes())
    n_cells = n_rows * context.columns.size**0.5 * context.learner.n_rounds
    return n_cells >= max(_CELLS_OF_A_MEMBER, _CELLS_OF_ALL_MEMBERS / len(indices))


def _shrinking(indices: range, n_workers: int, most: int) -> Iterator[range]:
    """Cut the members into ever smaller batches, so that the workers end together."""
    while indices:
        size = len(indices) if n_workers == 1 else len(indices) // (2 * n_workers)
        size = max(min(size, most), 1)
        yield indices[:size]
        indices = indices[size:]


class Backend(Protocol):
    """Where the training rows are held and the members are fitted."""

    def fit(
        self, context: FitContext, indices: range, shows_progress: bool
    ) -> Generator[MemberBatch, None, None]: ...

    def out_of_bag(self, model: AveragedModel, data: TrainingData) -> Floats: ...


@dataclass
class LocalBackend:
    """This process holds all rows, and shares them with threads or joblib workers."""

    n_jobs: int | None

    def fit(
        self, context: FitContext, indices: range, shows_progress: bool
    ) -> Generator[MemberBatch, None, None]:
        on_engine = context.learner.on_engine and context.sampler.on_engine
        if context.learner.on_engine:
            # Bin once here, so that the workers do not each do it.
            context.data.make_bins(n_threads=count_jobs(self.n_jobs))

        n_jobs = self.n_jobs
        if (
            on_engine
            and runs_on_threads(True)
            and not _is_worth_threads(context, indices)
        ):
            n_jobs = 1
        most = len(indices) // (_BATCHES_FOR_PROGRESS if shows_progress else 1)
        batches = _shrinking(indices, count_workers(n_jobs, on_engine), most)
        return map_jobs(_fit_batch, ((context, b) for b in batches), n_jobs, on_engine)

    def out_of_bag(self, model: AveragedModel, data: TrainingData) -> Floats:
        return model.out_of_bag(out_of_fold_X(model, data, with_dropped=True))


def fit_average(
    context: FitContext,
    n_members: int,
    earlier: AveragedModel | None,
    backend: Backend,
    on_members: Callable[[int], object] | None,
) -> AveragedModel:
    """Fit members until there are `n_members`.

    A member depends only on the seed and its index, so neither the number of workers
    nor a warm start changes the model.
    """
    indices = earlier.further_indices(n_members) if earlier else range(n_members)
    members = [earlier.members] if earlier else []
    columns = list(earlier.columns) if earlier else []
    adaptive: dict[int, Indices] = {}
    with closing(backend.fit(context, indices, on_members is not None)) as batches:
        for batch in batches:
            members.append(batch.members)
            columns += batch.columns
            adaptive |= batch.adaptive
            if on_members:
                on_members(len(batch.members))
    history = DrawHistory.of(
        context.data, context.sampler, context.seed, indices, adaptive
    )
    histories = [*earlier.histories, history] if earlier else [history]
    return AveragedModel(members[0].join(members), columns, histories)
