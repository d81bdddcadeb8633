"""Boosting on a working set: a part of the rows, drawn by gradient every few rounds.

Each round then routes only the working set's rows, which stay in the cache. All rows
are brought up to date just before the next draw, by several trees in one pass. They are
kept as column-major codes alone, and may be on other machines.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from .._data.bins import Bins
from .._data.training_data import weigh_rows
from .._engine.binning.column_major import take_rows, transpose
from .._engine.binning.dataset import BinnedDataset
from .._engine.boosting.binned_predictor import add_trees
from .._engine.common.cancellation import raise_if_cancelled
from .._engine.common.matrix import Matrix
from .._engine.common.thread_pool import ThreadPool
from .._engine.gbdt.importance_sampling import (
    count_importances,
    draw_by_importance,
    write_importances,
)
from .._engine.sampling.random_draws import RandomStream
from .._model.forest import Forest
from .._sampling.bag import Bag, Sampler
from .._sampling.plans import all_rows
from .._typing import Floats
from .gradient_sampling import DrawSizes, GradientSampler, chances_for
from .gradient_step import GradientTreeTrainer
from .losses import Loss

_SCORES_AT_ONCE = 2**15  # whose gradients stay in the cache
_MAX_SHARE = 0.5  # of the rows, above which a working set saves less than it costs
_SIZE_IN_DRAWS = 3
_MAX_ROUNDS = 20


class WorkingSet(NamedTuple):
    """Some rows of a table, in their order there."""

    rows: np.ndarray
    by_column: np.ndarray  # their bin codes
    targets: Floats
    weights: Floats  # the sample weights, over the chances of being drawn
    scores: Floats  # with a row for each score

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate(p, axis=-1) for p in zip(*parts, strict=True)))


class ScoredTable(Protocol):
    """All training rows and their scores, wherever they are."""

    def add(self, trees: Forest, rate: float) -> None:
        """Add the trees of some rounds to the scores."""

    def measure(self, loss: Loss, factors: tuple[float, float]) -> np.ndarray:
        """Update the importances, by these factors of gradient and Hessian.

        Return how many rows are at each of IMPORTANCE_LEVELS.
        """

    def draw(self, scale: float, least_chance: float, key: int) -> WorkingSet:
        """Draw rows by the latest importances."""


@dataclass(eq=False)
class ScoredRows:
    """A `ScoredTable` in memory, or one partition of a larger one."""

    bins: Bins
    by_column: np.ndarray
    targets: np.ndarray
    weights: Floats | None  # the user's
    class_factors: Floats | None
    scores: Floats  # with a row for each score
    pool: ThreadPool
    first_row: int = 0
    scores_at_once: int = _SCORES_AT_ONCE

    def add(self, trees: Forest, rate: float) -> None:
        table = table_of_codes(self.bins, self.by_column, None)
        add_trees(self.pool, trees, rate, table, self.scores)

    def measure(self, loss: Loss, factors: tuple[float, float]) -> np.ndarray:
        self.importances = np.empty(len(self.targets), dtype=np.float32)
        step = self.scores_at_once // len(self.scores) + 1
        for start in range(0, len(self.targets), step):
            raise_if_cancelled()
            part = slice(start, start + step)
            targets = self.targets[part]
            weights = None if self.weights is None else self.weights[part]
            weights = weigh_rows(weights, targets, self.class_factors)
            gradients = loss.gradients(self.pool, targets, self.scores[:, part])
            write_importances(
                self.pool, *gradients, weights, *factors, self.importances[part]
            )
        return count_importances(self.importances)

    def draw(self, scale: float, least_chance: float, key: int) -> WorkingSet:
        rows, weights = draw_by_importance(
            self.pool, self.importances, scale, least_chance, key, self.first_row
        )
        return WorkingSet(
            rows.astype(np.int64) + self.first_row,
            take_rows(self.pool, self.by_column, rows),
            self.targets.take(rows),
            weights if self.weights is None else weights * self.weights.take(rows),
            self.scores.take(rows, axis=1),
        )


def table_of_codes(
    bins: Bins, by_column: np.ndarray, codes: np.ndarray | None
) -> BinnedDataset:
    """Rows without raw values, for trees whose thresholds are all on bin edges."""
    n_rows = by_column.shape[1]
    values = Matrix(np.broadcast_to(0.0, (n_rows, len(by_column))))
    targets = None if codes is None else np.zeros((n_rows, 1))
    return BinnedDataset(values, bins, codes, targets, 1, n_rows, None, by_column)


def working_set_size(sizes: DrawSizes, n_rows: int) -> float | None:
    """None if each round should draw from all rows."""
    size = _SIZE_IN_DRAWS * float(sizes.most.sum())
    return size if size <= _MAX_SHARE * n_rows else None


class WorkingSetBooster(Sampler):
    """The boosting loop's sampler and trainer, around those of a working set."""

    def __init__(
        self,
        table: ScoredTable,
        size: float,
        trainer: GradientTreeTrainer,
        class_factors: Floats | None,
        unit: float,
        sizes: DrawSizes | None,
        seed: int,
    ) -> None:
        """`unit` is the mean weight of a row, and `sizes` are those of a round's draw.

        Without them, each round uses the whole working set.
        """
        self.table, self.size, self.trainer = table, size, trainer
        self.class_factors, self.unit, self.sizes = class_factors, unit, sizes
        self.seed, self.rule = seed, trainer.rule
        self.factors = 1 / unit, 1 / unit
        self.last_outputs, self.drop_last = trainer.last_outputs, trainer.drop_last
        self.fit = trainer.fit
        self.n_rounds, self.next_draw = 0, 0
        self.n_untaken = 0  # rounds whose trees are still in the trainer
        self.unreported: list[Forest] = []  # to the loop
        self.unapplied: list[Forest] = []  # to the table

    def resume(self, n_rounds: int, scores: Floats) -> None:
        """Go on from these present scores of all rows, as in a warm start.

        The table must have those of round `last_draw(n_rounds)`.
        """
        self.n_rounds = last_draw(n_rounds, self.rule.rate)
        self.renew(scores)
        self.n_rounds = n_rounds

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        if self.n_rounds == self.next_draw:
            self._take_trees()
            if self.unapplied:
                self.table.add(Forest.join(self.unapplied), self.rule.rate)
            self.unapplied = []
            self.renew()
        self.n_rounds, self.n_untaken = self.n_rounds + 1, self.n_untaken + 1
        return self.sampler.draw(stream, index)

    def renew(self, scores: Floats | None = None) -> None:
        """Draw a new working set."""
        rule = self.rule
        chances = chances_for(self.table.measure(rule.loss, self.factors), self.size)
        key = RandomStream(RandomStream(self.seed).seed(), self.n_rounds).seed()
        drawn = self.table.draw(*chances, key)
        while not len(drawn.rows):  # as may happen with a tiny `max_samples`
            drawn = self.table.draw(*chances, key := key + 1)
        weights = weigh_rows(drawn.weights, drawn.targets, self.class_factors)
        scores = drawn.scores if scores is None else scores.take(drawn.rows, axis=1)
        rule.use_rows(drawn.targets.astype(np.float64), weights, scores)
        codes = transpose(rule.pool, drawn.by_column)
        table = table_of_codes(self.trainer.bins, drawn.by_column, codes)
        self.trainer.use_table(table, codes, drawn.by_column)
        self.trainer.members.expect_biased_bags(drawn.weights)
        self.sampler: Sampler = all_rows(len(drawn.rows), weights)
        if self.sizes is not None:
            self.sampler = GradientSampler(rule, self.sizes, self.unit)
        self.next_draw = _next_draw(self.n_rounds, rule.rate)

    def _take_trees(self) -> None:
        if self.n_untaken:
            trees, self.n_untaken = self.trainer.members.finish(), 0
            self.unreported.append(trees)
            self.unapplied.append(trees)

    def finish(self) -> Forest:
        self._take_trees()
        trees, self.unreported = Forest.join(self.unreported), []
        return trees


def _next_draw(n_rounds: int, rate: float) -> int:
    """A working set lasts until its steps add up to 1, and less in the first rounds."""
    longest = min(1 / rate, _MAX_ROUNDS)
    return n_rounds + max(int(min(0.2 / rate + n_rounds / 2, longest)), 1)


def last_draw(n_rounds: int, rate: float) -> int:
    """The last round up to this one at which a working set is drawn."""
    start = 0
    while (following := _next_draw(start, rate)) <= n_rounds:
        start = following
    return start
