"""The backend that runs the averaging loop as Dask tasks."""

import math
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import dask
import numpy as np
from distributed import get_client

from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._model.averaged_model import AveragedModel
from .._sampling.history import DrawHistory
from .._training.averaging_loop import FitContext, MemberBatch
from .._training.out_of_fold_features import target_encoders
from .._typing import Floats, Indices
from ._bags import BagBatch, PackedBag, SharedState, draw_packed_bags
from ._collections import compute, rows_of, task
from ._encoding import RowReader, statistics_of
from ._partition_bins import learn_bins
from ._partitions import Partitions

_MIN_TASKS = 16
_ROWS_OF_A_PASS, _BYTES_OF_A_PASS = 2**22, 2**30  # or else those of the table
# A worker holds three copies of a row (fetched, stacked and as floats), and its bin
# codes and share of a tree.
_COPIES_OF_A_ROW, _BYTES_BESIDE_A_ROW = 3, 100
_USABLE_MEMORY = 0.6  # of a worker's limit; beyond it Dask begins to spill


class DaskBackend:
    """This process draws the bags. Workers gather their rows, and fit the members."""

    def __init__(self, name: str, given: Partitions, training: Partitions) -> None:
        self.name = name
        self.given, self.training = given, training  # with and without weights of 0

    def fit(
        self, context: FitContext, indices: range, shows_progress: bool
    ) -> Generator[MemberBatch, None, None]:
        table = self.training
        most_rows = min(table.most_rows, self._rows_that_fit(context, indices[0]))
        data, on_engine = context.data, context.learner.on_engine
        encoder = data.encoder if on_engine else None
        reader = RowReader(data.X.known_schema, encoder)
        statistics = statistics_of(data, encoder)
        bins = learn_bins(table, data, reader, statistics) if on_engine else None
        shared = dask.delayed(
            SharedState(context, reader, bins, rows_of(table.sample)[:0]),
            traverse=False,
            pure=False,
        )

        # Each pass over the table fetches bags that together have about as many rows as
        # the table.
        roomy = min(_ROWS_OF_A_PASS, int(_BYTES_OF_A_PASS / table.row_bytes))
        bags = draw_packed_bags(context, indices)
        for in_pass in _groups(bags, max(table.n_rows, roomy), len(indices)):
            tasks = []
            for group in _groups(in_pass, most_rows, len(in_pass) // _MIN_TASKS):
                batch = BagBatch(data, group, statistics)
                pieces = table.pieces(batch.rows)
                tasks.append(task(BagBatch.fit, batch)(shared, *pieces))
            yield from compute(tasks)

    def _rows_that_fit(self, context: FitContext, first: int) -> float:
        """How many rows a worker's thread can hold. Refuse a larger bag."""
        row_bytes = _COPIES_OF_A_ROW * self.training.row_bytes + _BYTES_BESIDE_A_ROW
        room = _USABLE_MEMORY * _memory_of_a_thread() / row_bytes
        if (n_rows := len(context.draw(first).bag.rows)) > room:
            raise ValueError(
                f"A bag of {self.name} has {n_rows} rows, but a worker has "
                f"memory for about {int(room)} on each thread. Lower max_samples (a "
                "forest needs bootstrap=True for that), give sampling_strategy a dict "
                "of smaller sizes, or use larger workers."
            )
        return room

    def out_of_bag(self, model: AveragedModel, data: TrainingData) -> Floats:
        without_history = dask.delayed(
            AveragedModel(model.members, model.columns, []), traverse=False
        )
        seen = zip(*(self.given.split(rows) for rows in model.seen()), strict=True)
        kept = self.given.split(data.X.all_rows if data.kept is None else data.kept)
        ends = np.cumsum([len(rows) for rows in kept])[:-1]
        each = [np.split(data.out_of_fold(e), ends) for e in target_encoders(model)]
        tasks = [
            task(
                _out_of_bag,
                data.X.known_schema,
                rows,
                own if each else None,
                statistics,
            )(without_history, block)
            for rows, block, own, *statistics in zip(
                seen, self.given.blocks, kept, *each, strict=True
            )
        ]
        return np.concatenate(compute(tasks))


def _memory_of_a_thread() -> float:
    try:
        workers = get_client().scheduler_info()["workers"].values()
    except ValueError:  # Dask's local schedulers have no client, and no limit
        return math.inf
    limits = [w["memory_limit"] / w["nthreads"] for w in workers if w["memory_limit"]]
    return min(limits, default=math.inf)


def _groups(
    bags: Iterable[PackedBag], most_rows: float, most_bags: int
) -> Iterator[list[PackedBag]]:
    """Group consecutive bags within both limits. A group has at least one bag."""
    group: list[PackedBag] = []
    n_rows = 0
    for packed in bags:
        n_rows += len(packed.rows)
        if group and (n_rows > most_rows or len(group) >= most_bags):
            yield group
            group, n_rows = [], len(packed.rows)
        group.append(packed)
    yield group


def _out_of_bag(
    schema: Schema | None,
    seen: tuple[Indices, ...],
    kept: Indices | None,
    statistics: list[np.ndarray],
    without_history: AveragedModel,
    block: Any,
) -> Floats:
    no_sampler: Any = None  # every bag is given, so none is drawn again
    indices = np.arange(len(seen))
    history = DrawHistory(no_sampler, 0, indices, dict(enumerate(seen)), None, 0)
    model = AveragedModel(without_history.members, without_history.columns, [history])
    X = Features(block, schema)
    for encoder, own in zip(target_encoders(model), statistics, strict=True):
        X = encoder.with_statistics(X, own, kept)
    return model.out_of_bag(X)
