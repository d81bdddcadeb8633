"""Gradient boosting on working sets that are drawn from the workers' partitions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.bins import Bins
from .._data.training_data import rows_by_class
from .._engine.common.thread_pool import ThreadPool
from .._model.additive_model import AdditiveModel
from .._model.forest import Forest
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.class_sampler import ClassSampler
from .._training.gradient_rows import TrainingRows
from .._training.gradient_sampling import DrawSizes
from .._training.gradient_step import GradientTreeTrainer, raise_small_weights
from .._training.learners.protocols import RoundTrainer
from .._training.losses import Loss
from .._training.working_set import ScoredRows, WorkingSet, WorkingSetBooster
from .._typing import Floats
from ._collections import ROWS_AT_ONCE, Sized, compute, persist, shared, task
from ._partitioned_data import BinnedRows, PartitionedData

_BYTES_BESIDE_CODES, _BYTES_OF_A_SCORE = 24, 8  # its index, target and weight
_ROWS_FOR_A_QUANTILE = 100_000


@dataclass(eq=False)
class _Scores(Sized):
    """The state of one partition."""

    scores: Floats
    importances: np.ndarray
    counts: np.ndarray  # of the importances


@dataclass(eq=False)
class _Step:
    """What the workers need to bring their scores and importances up to date."""

    baseline: Floats
    class_factors: Floats | None
    has_weights: bool
    trees: Forest | None = None
    rate: float = 0.0
    loss: Any = None
    factors: tuple[float, float] = (0.0, 0.0)

    def rows(self, bins: Bins, part: BinnedRows, scores: Floats) -> ScoredRows:
        labels = part.labels
        return ScoredRows(
            bins,
            part.by_column,
            labels.targets,
            labels.weights if self.has_weights else None,
            self.class_factors,
            scores,
            ThreadPool(),
            scores_at_once=ROWS_AT_ONCE,
        )

    def rescore(self, bins: Bins, part: BinnedRows, before: _Scores | None) -> _Scores:
        if before is None:
            scores = self.baseline[:, None].repeat(part.by_column.shape[1], axis=1)
        else:
            scores = before.scores.copy()
        rows = self.rows(bins, part, scores)
        if self.trees is not None:
            rows.add(self.trees, self.rate)
        counts = rows.measure(self.loss, self.factors)
        return _Scores(scores, rows.importances, counts)

    def draw(
        self, draw: Any, first_row: int, bins: Bins, part: BinnedRows, now: _Scores
    ) -> WorkingSet:
        rows = self.rows(bins, part, now.scores)
        rows.importances, rows.first_row = now.importances, first_row
        return rows.draw(*draw)


class _PartitionedScores:
    """A `ScoredTable` on the workers. It takes one round trip to measure, one to draw.

    Each state is a task's result, made from the one before and the new trees. So Dask
    rebuilds a lost partition by applying each tree once.
    """

    def __init__(self, data: PartitionedData, step: _Step) -> None:
        self.data, self.first_step, self.step = data, step, step
        self.states: list[Any] = [None] * len(data.parts)

    def add(self, trees: Forest, rate: float) -> None:
        """The trees travel with the next `measure`."""
        self.step = replace(self.step, trees=replace(trees, encoder=None), rate=rate)

    def measure(self, loss: Loss, factors: tuple[float, float]) -> np.ndarray:
        step = shared(replace(self.step, loss=replace(loss), factors=factors))
        rescore, bins = task(_Step.rescore), self.data.sent_bins
        pairs = zip(self.data.parts, self.states, strict=True)
        self.states = persist([rescore(step, bins, *pair) for pair in pairs])
        self.step = self.first_step
        return np.sum(compute([task(_counts)(now) for now in self.states]), axis=0)

    def draw(self, scale: float, least_chance: float, key: int) -> WorkingSet:
        data, draw = self.data, (scale, least_chance, key)
        starts = data.rows.X.starts[:-1].tolist()
        tasks = [
            task(_Step.draw, self.first_step, draw, start)(data.sent_bins, part, now)
            for start, part, now in zip(starts, data.parts, self.states, strict=True)
        ]
        return WorkingSet.join(compute(tasks))


def _counts(now: _Scores) -> np.ndarray:
    return now.counts


class PartitionedRows(TrainingRows):
    """Every round sees a working set, which is all rows if they fit the budget."""

    data: PartitionedData

    def __init__(
        self,
        share: float,
        data: PartitionedData,
        class_factors: Floats | None,
        sizes: DrawSizes | None,
    ) -> None:
        """`share` is that of a working set's rows which each round draws at random."""
        self.share, extremes = share, data.rows.weight_range
        # Rows of negligible weight get leaves of their own only without a second draw.
        self.has_light_rows = raise_small_weights(extremes) is not None
        super().__init__(data, class_factors, None if self.has_light_rows else sizes)
        self.n_working = self.n_working or data.n_rows
        factors = 1.0 if class_factors is None else class_factors
        self.totals = data.totals() * factors
        self.unit = self.totals.sum() / data.n_rows

    def start(self, loss: Loss) -> Floats:
        table = self.data.rows
        if table.classes is not None:
            return loss.start(self.data.targets, self.totals)
        if not loss.starts_from_mean:
            sample = table.sample(_ROWS_FOR_A_QUANTILE, with_X=False)
            return loss.start(sample.targets, sample.weights)
        return loss.start(np.array([table.mean_target]), None)

    def make_bins(self, max_bins: int, n_threads: int) -> int:
        data = self.data
        super().make_bins(max_bins, n_threads)
        if data.weights is not None:
            # The trainer scales its penalties by the mean and by the least weight.
            least = data.rows.weight_range[0] if self.has_light_rows else self.unit
            data.set_weights(np.array([least, 2 * self.unit - least]))
        return n_threads

    def connect(
        self,
        trees: GradientTreeTrainer,
        sampler: Sampler,
        model: AdditiveModel,
        seed: int,
    ) -> tuple[RoundTrainer, Sampler]:
        data, factors = self.data, self.class_factors
        step = _Step(model.baseline, factors, data.observed.weights is not None)
        n_bytes = _BYTES_BESIDE_CODES + _BYTES_OF_A_SCORE * model.n_scores
        room = max(data.max_bytes // (data.encoded.n_columns + n_bytes), 1)
        size = min(self.n_working or room, room)
        table = _PartitionedScores(data, step)
        booster = _Booster(table, size, trees, factors, self.unit, self.sizes, seed)
        booster.rows = self
        return booster, booster


class _Booster(WorkingSetBooster):
    """Also serves what in memory needs all rows: regression, and random draws."""

    rows: PartitionedRows

    def renew(self, scores: Floats | None = None) -> None:
        rule, data = self.rule, self.rows.data
        if data.classes is None:
            self.factors = self._gradient_scale() / self.unit, 1 / self.unit
        super().renew()
        if self.size >= data.n_rows:
            self.next_draw = -1  # The working set is the table.
        weights: Any = rule.row_weights
        self.trainer.raised_weights = (
            None if self.sizes else raise_small_weights(weights)
        )
        if self.rows.share < 1:
            labels = None if data.classes is None else rule.targets.astype(np.int32)
            self.sampler = _random_share(labels, weights, self.rows.share)

    def _gradient_scale(self) -> float:
        """Gradients are in the target's units. Make them count as much as Hessians."""
        rule: Any = self.rule
        if not self.n_rounds:
            return 0.0
        total = np.sum(rule.row_weights * np.abs(rule.negative_gradients))
        return np.sum(rule.row_weights * rule.hessians) / total if total else 0.0


def _random_share(labels: Any, weights: Floats, share: float) -> Sampler:
    """The share of each class, or in regression of all rows."""
    pools = rows_by_class(labels, len(weights))
    sizes = [plans.bag_size(share, len(pool), False) for pool in pools]
    steps = [[(n, False)] if len(p) else [] for n, p in zip(sizes, pools, strict=True)]
    return ClassSampler(len(weights), labels, weights, steps)
