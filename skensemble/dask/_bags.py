"""Bags that are drawn in this process and fitted on the workers."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from .._data.bins import Bins
from .._data.features import Features
from .._data.training_data import TrainingData, rows_by_class
from .._engine.sampling.random_draws import RandomStream, tally
from .._sampling.bag import Bag
from .._training.averaging_loop import FitContext, MemberBatch, MemberDraw, fit_draws
from .._typing import Floats, Indices
from ._collections import stack
from ._encoding import RowReader


class PackedBag(NamedTuple):
    """One member's draw, in a compact form to send to a worker."""

    member: int
    rows: Indices  # of the whole table
    counts: np.ndarray  # 0 for a spare row, which is sent but not drawn
    weights: Floats | None  # None if they are the counts
    stream: RandomStream
    columns: Indices | None
    is_adaptive: bool

    def draw(self, places: Indices) -> MemberDraw:
        """Unpack the draw, for a table that holds `rows` at these positions."""
        is_drawn = self.counts > 0
        counts = self.counts[is_drawn].astype(np.float64)
        weights = counts if self.weights is None else self.weights
        is_weighted = self.weights is not None
        bag = Bag(places[is_drawn], weights, int(counts.sum()), counts, is_weighted)
        bag = bag._replace(is_adaptive=self.is_adaptive)
        # A copy, because Dask may run a task again.
        return MemberDraw(bag, copy(self.stream), self.columns)


def draw_packed_bags(context: FitContext, members: range) -> Iterator[PackedBag]:
    """Draw the bags, with spare rows for any class or extreme target they missed."""
    data = context.data
    if data.labels is None:
        extremes = np.union1d(data.targets.argmin(axis=0), data.targets.argmax(axis=0))
    for member in members:
        bag, stream, columns = context.draw(member)
        if data.labels is None:
            spare = extremes[~np.isin(extremes, bag.rows)]
        else:
            spare = _of_missed_classes(
                data, bag, RandomStream(context.seed + 1, member)
            )
        places = np.searchsorted(bag.rows, spare)
        counts = np.insert(bag.repeats(), places, 0)
        yield PackedBag(
            member,
            np.insert(bag.rows, places, spare),
            counts.astype(np.min_scalar_type(counts.max())),
            bag.weights if bag.is_weighted else None,
            stream,
            columns,
            bag.is_adaptive,
        )


def _of_missed_classes(data: TrainingData, bag: Bag, stream: RandomStream) -> Indices:
    sizes = np.bincount(data.targets[bag.rows], minlength=data.n_outputs)
    rows = [stream.draw(data.pools[c], 1, True)[0] for c in np.flatnonzero(sizes == 0)]
    return np.sort(np.array(rows, dtype=np.int32))


class SharedState:
    """What the tasks of one fit have in common."""

    def __init__(
        self, context: FitContext, reader: RowReader, bins: Bins | None, header: Any
    ) -> None:
        self.learner, self.n_columns, self.bins = (
            context.learner,
            context.columns.size,
            bins,
        )
        self.classes, self.class_totals = (
            context.data.classes,
            context.data.class_totals,
        )
        self.reader, self.class_weight = reader, context.data.leaf_class_weight
        self.header = header  # no rows, but the types and levels of all partitions


class GatheredData(TrainingData):
    """The rows that a worker gathered, with the encoder and bins of the whole table."""

    def __init__(self, shared: SharedState, pieces: Any, rows: "BagBatch") -> None:
        table, classify = stack([shared.header, *pieces]), shared.classes is not None
        y = shared.classes[rows.targets] if classify else rows.targets
        super().__init__(Features(table, shared.reader.schema), y, None, classify)
        self.weigh_leaves(shared.class_weight)
        if shared.bins is not None:
            self.observed = self.observed._replace(weights=rows.weights)
            self.class_totals, self.encoder = shared.class_totals, shared.reader.encoder
            self.encoded = shared.reader.encoded(table, rows.statistics)
            self.bins = shared.bins.of_rows(self.encoded)

    def limit_pools(self, places: Indices) -> None:
        """Make a member that needs a row of a missed class take its own spare row."""
        if self.labels is not None:
            pools = rows_by_class(self.labels[places], len(places))
            self.pools = [places[pool] for pool in pools]


class BagBatch:
    """The bags that one task fits. Rows that they share are fetched once."""

    def __init__(
        self, data: TrainingData, bags: list[PackedBag], statistics: np.ndarray
    ) -> None:
        self.bags = bags
        self.rows, _ = tally([packed.rows for packed in bags], data.n_rows)
        weights = data.observed.weights
        self.weights = None if weights is None else weights[self.rows]
        self.statistics = statistics[self.rows]
        if data.classes is None:
            self.targets = data.y[self.rows]
        else:
            dtype = np.min_scalar_type(data.n_outputs)
            self.targets = data.targets[self.rows].astype(dtype)

    def fit(self, shared: SharedState, *pieces: Any) -> MemberBatch:
        data = GatheredData(shared, pieces, self)
        trainer = shared.learner.trainer(data, shared.n_columns)
        batch = fit_draws(trainer, self._draws(data))
        adaptive = {index: self.rows[seen] for index, seen in batch.adaptive.items()}
        return batch._replace(adaptive=adaptive)

    def _draws(self, data: GatheredData) -> Iterator[tuple[int, MemberDraw]]:
        for packed in self.bags:
            places = np.searchsorted(self.rows, packed.rows).astype(np.int32)
            data.limit_pools(places)
            yield packed.member, packed.draw(places)
