"""RUSBoost, with the boosting weights on the workers.

A member changes the weights of all rows of one leaf and class by the same factor. So
the workers sum the weights of each such *cell*, and the usual rule is applied to the
cells as if they were rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.bins import Bins
from .._engine.sampling.random_draws import RandomStream
from .._model.forest import Forest
from .._sampling.bag import Bag, Sampler
from .._training.adaboost_rules import Samme
from .._training.learners.tree_learner import TreeLearner
from .._typing import Floats, Indices
from ._bag_rounds import BagRounds, BagRows, draw_ranks, write_leaves
from ._collections import Sized, compute, persist, runs_of, shared, task
from ._labelled_table import split_ranks
from ._partitioned_data import BinnedRows, PartitionedData

# The weights of all rows add up to this. Rounded up to whole numbers, they then have
# exact sums in any order.
_TOTAL = 2.0**52
_LEAST_WEIGHT = 1e-100  # of a row in a bag


@dataclass(eq=False)
class _Weights(Sized):
    """The state of one partition: its weights before the last member, and its cells."""

    weights: Floats  # one row, or for M2 with many classes a row for each wrong class
    cells: np.ndarray  # leaf * n_classes + class
    sums: Any = None  # of the weights in each cell


@dataclass(eq=False)
class _Step:
    factors: Floats  # for the cells of the member before
    tree: Forest
    n_classes: int
    has_weights: bool

    def reweigh(self, bins: Bins, part: BinnedRows, before: Any) -> _Weights:
        labels, n_cells = part.labels, len(self.tree.values) * self.n_classes
        n_rows = len(labels.targets)
        if before is None:
            given: Any = labels.weights if self.has_weights else 1.0
            before = _Weights(np.broadcast_to(given, (1, n_rows)), labels.targets)
        weights = np.empty((len(self.factors), n_rows))
        cells = np.empty(n_rows, np.min_scalar_type(n_cells))
        write_leaves(self.tree, bins, part, weights[0])
        sums = np.zeros((len(weights), n_cells))
        for run in runs_of(n_rows):
            own = weights[0, run].astype(np.intp) * self.n_classes + labels.targets[run]
            factors, cells[run] = self.factors.take(before.cells[run], axis=1), own
            np.multiply(factors, before.weights[:, run], out=weights[:, run])
            for total, row in zip(sums, weights[:, run], strict=True):
                np.add.at(total, own, np.ceil(row))
        return _Weights(weights, cells, sums)


def _report(
    offset: int, ranks: dict[int, Any], part: BinnedRows, now: Any
) -> tuple[BagRows, _Weights | None]:
    """The next bag's rows. After a member, also their state and the cells' sums."""
    drawn, places = BagRows.of(part, offset, part.labels.targets, ranks)
    return drawn, now and _Weights(now.weights[:, places], now.cells[places], now.sums)


class WeightedRounds(BagRounds):
    """A bag does not depend on the weights, so a round takes one round trip."""

    def __init__(
        self,
        data: PartitionedData,
        member: TreeLearner,
        rule: Samme,
        sampler: Sampler,
        seed: int,
    ) -> None:
        """`rule` is that of the stand-in rows, which are one of each class."""
        super().__init__(data, member, sampler.class_sampler, seed)
        self.rule, self.votes, self.patience = rule, rule.votes, rule.patience
        # SAMME starts each class with its share of a bag, however many rows it has.
        first = _weights_of(rule) / (data.class_sizes if rule.votes else 1)
        self.first_factors = first * (_TOTAL / np.sum(first * data.totals()))
        self.has_weights, self.n_bags = data.observed.weights is not None, 0
        self.states: list[Any] = [None] * len(data.parts)
        self._fetch()
        self.reset()

    def reset(self) -> None:
        drawn, self.states = self.next_rows, [None] * len(self.states)
        self.factors, self.sums = self.first_factors, self.data.totals()
        given: Any = drawn.weights if self.has_weights else 1.0
        self.next_state = _Weights(given, drawn.labels)

    def _fetch(self) -> None:
        """Get the next bag, and the sums of the last member's cells."""
        data, generator = self.data, np.random.default_rng([self.seed, self.n_bags])
        self.n_bags += 1
        ranks = [
            draw_ranks(generator, size, *steps[0]) if steps else None
            for size, steps in zip(data.class_sizes, self.plan.steps, strict=True)
        ]
        each = (
            self.offsets,
            split_ranks(ranks, data.rows.sizes),
            data.parts,
            self.states,
        )
        tasks = [
            task(_report, offset, own)(part, now)
            for offset, own, part, now in zip(*each, strict=True)
        ]
        drawn, states = zip(*compute(tasks), strict=True)
        self.next_rows = BagRows.join(drawn)
        if states[0] is not None:
            self.sums = np.sum([state.sums for state in states], axis=0)
            self.next_state = _Weights(
                np.concatenate([state.weights for state in states], axis=1),
                np.concatenate([state.cells for state in states]),
            )

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        drawn, state = self.next_rows, self.next_state
        weights = (self.factors.take(state.cells, axis=1) * state.weights).sum(axis=0)
        weights = np.maximum(weights / _TOTAL, _LEAST_WEIGHT)
        if self.votes:  # Each class keeps its total weight.
            by_cell = (self.sums * self.factors).reshape(-1, self.data.n_outputs)
            in_bag = np.bincount(drawn.labels, weights * drawn.counts)
            weights *= (by_cell.sum(axis=0) / _TOTAL / in_bag)[drawn.labels]
        return self.bag_of(drawn, weights)

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        data, n_classes = self.data, self.data.n_outputs
        tree = self.numbered_leaves()
        step = shared(_Step(self.factors, tree, n_classes, self.has_weights))
        reweigh, pairs = task(_Step.reweigh), zip(data.parts, self.states, strict=True)
        self.states = persist([reweigh(step, data.sent_bins, *pair) for pair in pairs])
        self._fetch()

        cells = np.flatnonzero(self.sums.any(axis=0)).astype(np.int32)
        sums, (leaves, labels) = self.sums[:, cells], np.divmod(cells, n_classes)
        rule: Any = type(self.rule)(labels, sums.sum(axis=0), self.rule.rate, n_classes)
        rule.excess = self.rule.excess
        if len(sums) > 1:
            rule.pairs = np.ascontiguousarray(sums.T / sums.sum())
        error, weight = rule.update(leaves, values)
        after, self.factors = _weights_of(rule), np.zeros_like(self.sums)
        self.factors[:, cells] = after * (_TOTAL / after.sum()) / np.maximum(sums, 1)
        return error, weight


def _weights_of(rule: Any) -> Floats:
    return rule.pairs.T if hasattr(rule, "pairs") else rule.weights[None]
