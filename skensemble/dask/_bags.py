"""Bags that were drawn from the whole table, and are fitted where their rows arrive."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from .._data.features import Features, select
from .._data.schema import Schema
from .._data.training import TrainingData
from .._engine.draws import Stream, tally
from .._fitting.averaging import Batch, Job
from .._fitting.members import Recipe
from .._sampling.bag import Bag
from .._typing import Floats, Indices
from ._collections import stack


class Order(NamedTuple):
    """One member's draw, in few bytes."""

    member: int
    rows: Indices  # of the whole table
    counts: np.ndarray  # 0 for a spare row
    weights: Floats | None  # None if they are the counts
    stream: Stream
    columns: Indices | None

    def bag(self) -> Bag:
        """The bag within a table of `rows` alone."""
        places = np.flatnonzero(self.counts).astype(np.int32)
        counts = self.counts[places].astype(np.float64)
        weights = counts if self.weights is None else self.weights
        is_weighted = self.weights is not None
        return Bag(places, weights, int(counts.sum()), counts, is_weighted)


def draw_orders(job: Job, members: range) -> Iterator[Order]:
    """Spare rows show a worker the classes or the extreme targets that a bag missed."""
    data = job.data
    if data.labels is None:
        extremes = np.union1d(data.targets.argmin(axis=0), data.targets.argmax(axis=0))
    for member in members:
        bag, stream, columns = job.draw(member)
        if data.labels is None:
            spare = extremes[~np.isin(extremes, bag.rows)]
        else:
            spare = _of_missed_classes(data, bag, Stream(job.seed + 1, member))
        places = np.searchsorted(bag.rows, spare)
        counts = np.insert(bag.repeats(), places, 0)
        yield Order(
            member,
            np.insert(bag.rows, places, spare),
            counts.astype(np.min_scalar_type(counts.max())),
            bag.weights if bag.is_weighted else None,
            stream,
            columns,
        )


def _of_missed_classes(data: TrainingData, bag: Bag, stream: Stream) -> Indices:
    sizes = np.bincount(data.targets[bag.rows], minlength=data.n_outputs)
    rows = [stream.draw(data.pools[c], 1, True)[0] for c in np.flatnonzero(sizes == 0)]
    return np.sort(np.array(rows, dtype=np.int32))


class Consignment:
    """The orders that one task fits. Rows that they share are fetched once."""

    def __init__(self, job: Job, orders: list[Order]) -> None:
        data, self.orders = job.data, orders
        self.rows, _ = tally([order.rows for order in orders], data.n_rows)
        self.recipe: Recipe = job.recipe
        self.n_columns, self.classes = job.columns.size, data.classes
        self.schema: Schema | None = data.X.known_schema
        self.categorical_features = data.X.categorical_features
        if data.classes is None:
            self.targets = data.y[self.rows]
        else:
            dtype = np.min_scalar_type(data.n_outputs)
            self.targets = data.targets[self.rows].astype(dtype)

    def fit(self, example: Any, *pieces: Any) -> Batch:
        """`example` is a first row, which gives every bag the same types and levels."""
        X = stack([example, *pieces])
        members, adaptive = [], {}
        for order in self.orders:
            places = np.searchsorted(self.rows, order.rows).astype(np.int32)
            bag = order.bag()
            data = self._training_data(select(X, places + 1, None), places, bag)
            trainer = self.recipe.trainer(data, self.n_columns)
            # A copy, because Dask may run a task again.
            bag = trainer.fit(bag, copy(order.stream), order.columns)
            members.append(trainer.finish())
            if bag.is_adaptive:
                adaptive[order.member] = order.rows[bag.seen()]
        columns = [order.columns for order in self.orders]
        return Batch(members[0].join(members), columns, adaptive)

    def _training_data(self, X: Any, places: np.ndarray, bag: Bag) -> TrainingData:
        """Of one bag alone, so that its bins do not depend on its company."""
        features = Features(X, self.schema, self.categorical_features)
        classify, targets = self.classes is not None, self.targets[places]
        y = self.classes[targets] if classify else targets
        data = TrainingData(features, y, None, classify)
        data.weights = np.zeros(data.n_rows)
        data.weights[bag.rows] = bag.weights
        return data
