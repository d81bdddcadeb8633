"""The boosting rule of gradient boosting and LogitBoost, and their trainers."""

from typing import Any, Self

import numpy as np

from .._data.histogram_layout import HistogramLayout
from .._data.training_data import TrainingData
from .._engine.binning.column_major import transpose
from .._engine.binning.dataset import BinnedDataset
from .._engine.common.thread_pool import ThreadPool
from .._engine.gbdt.gradient_histograms import GradientHistogramBuilder
from .._engine.gbdt.loss_gradients import sum_leaves
from .._engine.sampling.random_draws import RandomStream
from .._model.members import Members
from .._sampling.bag import Bag
from .._typing import Floats, Indices
from .learners.protocols import Learner, RoundTrainer
from .learners.tree_learner import TreeTrainer
from .learners.tree_settings import TreeSettings
from .losses import Loss

_MIN_LEAF_HESSIAN = 1e-3  # of a leaf
_MIN_ROW_HESSIAN = 2 * np.finfo(float).eps
# Histograms hold integers: 30 bits for the largest gradient, and 62 for the sum of
# Hessians and the row count together. A weight below these shares of the largest
# weight, or of that range, would be rounded away.
_MIN_SHARE_OF_HEAVIEST, _MIN_SHARE_OF_WORD = 2.0**-22, 2.0**-58
# The share of a drawn tree's steps that all rows bear out.
_OVERFITTED, _SOUND = 0.8, 0.86
_CELLS_FOR_A_THREAD = 400_000  # with less, threads mostly wait for each other
_CELLS_FOR_A_BIN = 40  # the work on one bin, in cells of X


def useful_thread_count(data: TrainingData) -> int:
    X = data.X
    n_cells = X.values.nnz if X.is_sparse else X.n_rows * X.n_columns
    work = n_cells + _CELLS_FOR_A_BIN * int(data.bins.n_bins.sum())
    return 1 + work // _CELLS_FOR_A_THREAD


def raise_small_weights(weights: Floats) -> Floats | None:
    """Raise the weights that histograms would round away. None if there are none."""
    least = max(
        weights.max() * _MIN_SHARE_OF_HEAVIEST,
        weights.sum() * len(weights) * _MIN_SHARE_OF_WORD,
    )
    is_light = (weights > 0) & (weights < least)
    if not is_light.any():
        return None
    # Scale the small weights up together, so that they keep their ratios if they can.
    is_light = (weights > 0) & (weights < 8 * least)
    light = weights[is_light]
    raised_weights = weights.copy()
    raised_weights[is_light] = np.maximum(light * (8 * least / light.max()), least)
    return raised_weights


class GradientStep:
    """A `BoostingRule` that keeps each row's scores, gradients and Hessians."""

    weights: Any = None  # Bags keep their sample weights.
    votes = False
    patience: int | None = 1  # a loss of 0 is no reason to stop

    def __init__(
        self, loss: Loss, rate: float, pool: ThreadPool, splits_losses: bool = False
    ) -> None:
        self.loss, self.rate, self.pool = loss, rate, pool
        self.splits_losses = splits_losses
        self.bag_rows: Indices | None = None
        # Before the first round, and after each.
        self.out_of_bag_losses: list[float] = []
        self.first_loss: float | None = None  # the mean, before any round

    def use_rows(self, targets: Floats, weights: Floats | None, scores: Floats) -> Self:
        """Go on with these rows. `scores` has a row for each score."""
        self.targets, self.row_weights = targets, weights
        self.total_weight = len(targets) if weights is None else weights.sum()
        self.scores = np.ascontiguousarray(scores)
        self.negative_gradients = np.empty_like(self.scores)
        self.hessians = np.empty_like(self.scores)
        self.row_losses = np.empty(len(targets)) if self.splits_losses else None
        self.loss.adapt(targets, self.scores, weights)
        mean_loss = self.measure()
        self.first_loss = mean_loss if self.first_loss is None else self.first_loss
        return self

    def measure(self, *step: Any) -> float:
        """Apply the step, if any, and update the gradients. Return the mean loss."""
        total = self.loss.evaluate(
            self.pool,
            self.targets,
            self.row_weights,
            self.scores,
            self.negative_gradients,
            self.hessians,
            self.row_losses,
            *step,
        )
        if not np.isfinite(total):
            raise ValueError(
                "The scores overflowed. Lower learning_rate, or scale the targets down."
            )
        return self.loss.report_scale * total / self.total_weight

    def reset(self) -> None:
        """Do nothing, since no round is ever discarded."""

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        if self.row_losses is not None and not self.out_of_bag_losses:
            self._split_losses(self.row_losses)
        mean_loss = self.measure(leaves, values, self.rate)
        if self.row_losses is not None:
            mean_loss = self._split_losses(self.row_losses)
        if self.loss.adapt(self.targets, self.scores, self.row_weights):
            self.measure()
        return mean_loss, self.rate

    def _split_losses(self, weighted: Floats) -> float:
        """Record the mean loss outside the bag, and return the mean inside it."""
        rows: Any = self.bag_rows
        weights, scale = self.row_weights, self.loss.report_scale
        inside = weighted.take(rows).sum()
        weight = len(rows) if weights is None else weights.take(rows).sum()
        rest = self.total_weight - weight if len(rows) < len(weighted) else 0
        self.out_of_bag_losses.append(
            scale * (weighted.sum() - inside) / (rest or np.nan)
        )
        return scale * inside / weight


class _ScoreTrainer:
    """A `RoundTrainer` that fits one regressor for each score in a round."""

    members: RoundTrainer

    def __init__(self, rule: GradientStep) -> None:
        self.rule = rule
        self.outputs: list[tuple[Indices, Floats]] = []

    def _fit_score(
        self, score: int, bag: Bag, stream: RandomStream
    ) -> tuple[Indices, Floats]:
        raise NotImplementedError

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
        self.rule.bag_rows = bag.rows
        bags = bag.by_score or [bag] * len(self.rule.scores)
        self.outputs = [self._fit_score(*pair, stream) for pair in enumerate(bags)]
        return bag

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        """The leaves and their values, each with a row for each score."""
        leaves, values = zip(*self.outputs, strict=True)
        if len(leaves) == 1:
            return leaves[0][None], values[0].reshape(1, -1)
        padded = np.zeros((len(values), max(map(len, values))))
        for row, own in zip(padded, values, strict=True):
            row[: len(own)] = own[:, 0]
        return np.stack(leaves), padded

    def drop_last(self) -> None:
        for _ in self.outputs:
            self.members.drop_last()

    def finish(self) -> Members:
        return self.members.finish()


class GradientTreeTrainer(_ScoreTrainer):
    """Grows trees on histograms of gradients and Hessians."""

    members: TreeTrainer

    def __init__(
        self,
        rule: GradientStep,
        data: TrainingData,
        settings: TreeSettings,
        l1: float,
        l2: float,
        unit: float,
        on_edges: bool = False,
    ) -> None:
        """The penalties are multiples of `unit`, the usual Hessian of a row.

        With `on_edges`, thresholds stay on bin edges. Call `use_table` before fitting.
        """
        super().__init__(rule)
        self.bins, self.l1, self.l2 = data.bins, l1 * unit, l2 * unit
        self.row_weight, self.raised_weights = 1.0, None
        if data.weights is not None:
            # If the mean weight is below 1, scale the penalties down with it, or they
            # would outweigh the data.
            self.row_weight = min(data.weights.mean(), 1.0)
            self.raised_weights = raise_small_weights(data.weights)
        if self.raised_weights is None:
            unit *= self.row_weight
        else:
            unit *= min(
                self.raised_weights[self.raised_weights > 0].min(), self.row_weight
            )
        self.source = GradientHistogramBuilder(
            rule.pool,
            l1 * unit,
            l2 * unit,
            _MIN_LEAF_HESSIAN * unit,
            rule.loss.max_step,
            on_edges,
        )
        self.members = TreeTrainer(
            settings,
            data.for_regressors(),
            data.X.n_columns,
            self.source,
        )

    def use_all_rows(self) -> None:
        data = self.members.data
        codes, X = self.bins.codes, data.encoded
        by_column = None if X.is_sparse else transpose(self.rule.pool, codes)
        self.use_table(data.table(by_column), codes, by_column, X.values)

    def use_table(
        self, table: BinnedDataset, codes: Any, by_column: Any, values: Any = None
    ) -> None:
        """Grow the next trees on these rows, which must be the rule's."""
        bins, n_threads = self.bins, self.rule.pool.n_threads
        self.members.whole = table
        self.source.set_layout(
            HistogramLayout(bins, codes, by_column, values, n_threads)
        )

    def _fit_score(
        self, score: int, bag: Bag, stream: RandomStream
    ) -> tuple[Indices, Floats]:
        rule, trees = self.rule, self.members
        rows = None if bag.size == len(rule.targets) else bag.rows
        weights = bag.weights if bag.is_weighted else None
        negative_gradients, loss = rule.negative_gradients[score], rule.loss
        if loss.refits_leaves:
            residuals = (rule.targets - rule.scores[0])[bag.rows]
            if trees.directions is not None and loss.has_unit_gradients:
                # Monotonic constraints bound the leaves by their Newton steps, so give
                # the gradients the scale of the residuals.
                negative_gradients = (
                    negative_gradients
                    * 4
                    * np.average(np.abs(residuals), weights=weights)
                )
        self.source.set_gradients(negative_gradients, rule.hessians[score], rows)
        searched = weights
        if self.raised_weights is not None:
            searched = (
                self.raised_weights if rows is None else self.raised_weights.take(rows)
            )
        trees.grow_on(trees.whole, searched, stream.seed(), None, bag.size)
        leaves = trees.grower.leaves(trees.whole, rule.pool)
        values = trees.grower.writer.last_values()
        if loss.refits_leaves:
            steps = loss.leaf_values(residuals, weights, leaves[bag.rows], len(values))
        elif self.raised_weights is not None:
            by_row = leaves, negative_gradients, rule.hessians[score]
            if rows is not None:
                by_row = (
                    leaves.take(rows),
                    negative_gradients.take(rows),
                    by_row[2].take(rows),
                )
            sums = np.zeros((len(values), 4))
            sum_leaves(*by_row, bag.weights, sums)
            # Light leaves get smaller penalties.
            unit = np.minimum(sums[:, 2] / sums[:, 3], self.row_weight)
            steps = self._newton_steps(sums, unit)
        elif bag.is_by_gradient and len(rule.scores) == 1:
            steps = self._checked_on_all_rows(leaves, values[:, 0])
        else:
            return leaves, values
        trees.grower.set_leaf_values(steps)
        return leaves, trees.grower.writer.last_values()

    def _checked_on_all_rows(self, leaves: Indices, drawn_steps: Floats) -> Floats:
        """The steps of a draw, or if it has overfitted, those of all the rule's rows.

        A draw has all rare rows but few of their neighbours. Where the signal is weak,
        leaves that it both chooses and values learn the rare rows by heart.
        """
        rule, sums = self.rule, np.zeros((len(drawn_steps), 4))
        by_row = rule.negative_gradients[0], rule.hessians[0], rule.row_weights
        sum_leaves(leaves, *by_row, sums)
        steps = self._newton_steps(sums, self.row_weight)
        weighted = drawn_steps * (sums[:, 1] + self.l2 * self.row_weight)
        slope = (weighted * steps).sum() / ((weighted * drawn_steps).sum() or 1.0)
        trust = min(max((slope - _OVERFITTED) / (_SOUND - _OVERFITTED), 0.0), 1.0)
        return steps + trust * (drawn_steps - steps)

    def _newton_steps(self, sums: Floats, unit: Any) -> Floats:
        """Leaf values from the results of `sum_leaves`, with penalties in this unit."""
        negative_gradients, hessians = sums.T[:2]
        shrunk = np.maximum(np.abs(negative_gradients) - self.l1 * unit, 0)
        steps = shrunk / np.maximum(hessians + self.l2 * unit, np.finfo(float).tiny)
        return np.copysign(
            np.minimum(steps, self.rule.loss.max_step), negative_gradients
        )


class LogitBoostTrainer(_ScoreTrainer):
    """Fits any regressor to the rows' Newton steps, the working responses."""

    def __init__(
        self,
        rule: GradientStep,
        data: TrainingData,
        member: Learner,
        longest: float,
        l2: float = 0.0,
    ) -> None:
        """`l2` is a penalty on leaf values, for a member that is an engine tree."""
        super().__init__(rule)
        self.l2 = l2
        self.data, self.longest = data.for_regressors(), longest
        self.members = member.trainer(self.data, data.X.n_columns)

    def _fit_score(
        self, score: int, bag: Bag, stream: RandomStream
    ) -> tuple[Indices, Floats]:
        negative_gradients = self.rule.negative_gradients[score]
        # The negative gradient is 1 - p for the row's own class, and -p for any other.
        sizes = 1 / np.maximum(1 - np.abs(negative_gradients), 1 / self.longest)
        np.copysign(sizes, negative_gradients, out=self.data.y)
        # This is p (1 - p), unless the response was clipped. Then it is larger, so that
        # weight times response is still the gradient. Otherwise the probability of a
        # rare class would keep falling.
        hessians = np.maximum(np.abs(negative_gradients) / sizes, _MIN_ROW_HESSIAN)
        weighted = bag._replace(weights=bag.weights * hessians, is_weighted=True)
        self.members.fit(weighted, stream)
        leaves, values = self.members.last_outputs(False)
        if not self.l2:
            return leaves, values
        assert isinstance(self.members, TreeTrainer)
        # Sample weights are left out, so that their scale does not matter.
        sums, grower = np.bincount(leaves, hessians), self.members.grower
        grower.set_leaf_values(values[:, 0] * sums / (sums + self.l2))
        return leaves, grower.writer.last_values()
