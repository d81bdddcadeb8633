"""SelfPacedEnsemble, with the hardness of the rows on the workers.

The workers round each row's mean error to a level, and count the rows of each class at
each level. That is enough to cut the bins, and to draw from them by rank.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.bins import Bins
from .._data.training_data import weigh_rows
from .._engine.sampling.random_draws import RandomStream, sort_into_bins
from .._model.forest import Forest
from .._sampling.bag import Bag
from .._sampling.hardness import SelfPacedSampler
from .._training.learners.tree_learner import TreeLearner
from .._typing import Floats, Indices
from ._bag_rounds import BagRounds, BagRows, draw_ranks, write_leaves
from ._collections import Sized, compute, persist, runs_of, shared, task
from ._labelled_table import split_ranks
from ._partitioned_data import BinnedRows, PartitionedData

_LEVELS = np.linspace(0, 1, 1001)


@dataclass(eq=False)
class _Hardness(Sized):
    """The state of one partition."""

    totals: Floats  # of the members' errors
    cells: np.ndarray  # class * len(_LEVELS) + level
    counts: np.ndarray  # of the rows in each cell


@dataclass(eq=False)
class _Step:
    tree: Forest
    errors: Floats  # for each of its leaves, and each class
    n_members: int  # with this one
    n_classes: int

    def add_errors(self, bins: Bins, part: BinnedRows, before: Any) -> _Hardness:
        n_rows, n_classes = len(part.labels.targets), self.n_classes
        counts = np.zeros(n_classes * len(_LEVELS), dtype=np.int64)
        totals, cells = (
            np.empty(n_rows),
            np.empty(n_rows, np.min_scalar_type(len(counts))),
        )
        write_leaves(self.tree, bins, part, totals)
        scale = (len(_LEVELS) - 1) / self.n_members
        for run in runs_of(n_rows):
            labels = part.labels.targets[run].astype(np.intp)
            leaves = totals[run].astype(np.intp)
            errors = self.errors.take(leaves * n_classes + labels)
            totals[run] = errors if before is None else errors + before.totals[run]
            levels = (totals[run] * scale + 0.5).astype(np.intp)
            cells[run] = own = labels * len(_LEVELS) + levels
            np.add.at(counts, own, 1)
        return _Hardness(totals, cells, counts.astype(np.int32))


def _counts(now: _Hardness) -> np.ndarray:
    return now.counts


def _bag_rows(
    offset: int, ranks: dict[int, Any], bin_of: np.ndarray, part: BinnedRows, now: Any
) -> BagRows:
    bins = part.labels.targets  # Before the first member, each class has one.
    if now is not None:
        bins = np.concatenate(
            [bin_of.take(now.cells[run]) for run in runs_of(len(bins))]
        )
    return BagRows.of(part, offset, bins, ranks)[0]


class SelfPacedRounds(BagRounds):
    """A round takes one round trip to count the levels, and one to fetch the bag."""

    votes = False
    patience: int | None = 1

    def __init__(
        self,
        data: PartitionedData,
        member: TreeLearner,
        sampler: SelfPacedSampler,
        class_factors: Floats | None,
        seed: int,
    ) -> None:
        super().__init__(data, member, sampler.class_sampler, seed)
        self.sampler, self.class_factors, self.n_members = sampler, class_factors, 0
        self.states: list[Any] = [None] * len(data.parts)
        # The rows of each partition, class and level.
        self.counts = np.zeros((*data.rows.sizes.shape, len(_LEVELS)), dtype=np.int64)
        self.counts[:, :, 0] = data.rows.sizes
        # The bags favour hard rows, so they do not show where most rows go.
        real = data.bin_sample
        self.use_rows(data.bins.of_rows(data.encoded).codes, real.targets, None)
        self.grower.expect_biased_bags(real.weights)

    def reset(self) -> None:
        """Do nothing, since no member is ever discarded."""

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        data, self.n_members = self.data, self.n_members + 1
        if self.n_members < self.sampler.n_members:
            errors = 1 - self.last.widen(values)
            step = _Step(self.numbered_leaves(), errors, self.n_members, data.n_outputs)
            add, sent = task(_Step.add_errors), shared(step)
            pairs = zip(data.parts, self.states, strict=True)
            self.states = persist([add(sent, data.sent_bins, *pair) for pair in pairs])
            counts = compute([task(_counts)(now) for now in self.states])
            self.counts = np.reshape(counts, self.counts.shape)
        return np.nan, 1.0

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        data, generator = self.data, np.random.default_rng([self.seed, index])
        bin_of = np.zeros(self.counts.shape[1:], dtype=np.int32)
        ranks: list[Any] = []
        sizes: list[np.ndarray] = []
        for code, steps in enumerate(self.plan.steps):
            counts = self.counts[:, code].sum(axis=0)
            bins = [np.flatnonzero(counts).astype(np.int32)]
            if steps:
                bins, _ = sort_into_bins(bins[0], _LEVELS, self.sampler.n_bins)
                ranks += self._draw_from(bins, counts, generator, *steps[0])
            else:
                ranks.append(None)
            for levels in bins:
                bin_of[code, levels] = len(sizes)
                sizes.append(self.counts[:, code, levels].sum(axis=1))
        sent = shared(bin_of.ravel().astype(np.min_scalar_type(len(sizes))))
        by_partition = split_ranks(ranks, np.column_stack(sizes))
        each = zip(self.offsets, by_partition, data.parts, self.states, strict=True)
        tasks = [
            task(_bag_rows, offset, own)(sent, part, now)
            for offset, own, part, now in each
            if own
        ]
        drawn = BagRows.join(compute(tasks))
        weights = None if data.observed.weights is None else drawn.weights
        return self.bag_of(drawn, weigh_rows(weights, drawn.labels, self.class_factors))

    def _draw_from(
        self,
        bins: list[Indices],
        counts: np.ndarray,
        generator: np.random.Generator,
        size: int,
        replace: bool,
    ) -> list[np.ndarray]:
        """The ranks to draw in each bin of levels, which have `counts` rows."""
        lengths = [int(counts[levels].sum()) for levels in bins]
        means = [np.average(_LEVELS[own], weights=counts[own]) for own in bins]
        parts = self.sampler.sizes_by_bin(
            self.n_members, (size, replace), lengths, means
        )
        pairs = zip(lengths, parts, strict=True)
        return [draw_ranks(generator, *pair, replace) for pair in pairs]
