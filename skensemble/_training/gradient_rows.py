"""Which rows the rounds of gradient boosting see: all, a draw, or a working set."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.features import Features
from .._data.level_statistics import FOR_CODES_ALONE, FOR_GRADIENT_BOOSTING
from .._data.training_data import TrainingData, weigh_rows
from .._engine.common.thread_pool import ThreadPool
from .._model.additive_model import AdditiveModel
from .._sampling.bag import Sampler
from .._typing import Floats
from .gradient_sampling import DrawSizes, GradientSampler
from .gradient_step import GradientStep, GradientTreeTrainer, useful_thread_count
from .learners.protocols import RoundTrainer
from .losses import Loss
from .out_of_fold_features import out_of_fold_X, target_encoders
from .python_loss import PythonLoss
from .working_set import ScoredRows, WorkingSetBooster, last_draw, working_set_size


class TrainingRows:
    def __init__(
        self, data: TrainingData, class_factors: Floats | None, sizes: DrawSizes | None
    ) -> None:
        """`sizes` are those of the draws by gradient, if there are to be any."""
        self.data, self.class_factors, self.sizes = data, class_factors, sizes
        self.n_working = None
        if sizes is not None and not data.X.is_sparse:
            self.n_working = working_set_size(sizes, data.n_rows)

    @property
    def are_drawn(self) -> bool:
        """Whether the trees see only rows that were drawn by gradient."""
        return self.sizes is not None or self.n_working is not None

    def start(self, loss: Loss) -> Floats:
        """The best constant scores, given the rows' offset."""
        data = self.data
        weights = weigh_rows(data.observed.weights, data.targets, self.class_factors)
        offset, targets = data.X.offset, data.targets.ravel()
        if offset is None:
            return loss.start(targets, weights)
        constant = loss.start_with(offset, targets, weights)
        if data.classes is not None or isinstance(loss, PythonLoss):
            # The offset cannot be taken off these targets, so the target statistics
            # follow the gradients. As always, they ignore class weights.
            plain, weights = constant, data.observed.weights
            if self.class_factors is not None:
                plain = loss.start_with(offset, targets, weights)
            gradients, _ = loss.gradients(ThreadPool(), targets, (offset + plain).T)
            data.encode_for(gradients.T, weights)
        return constant

    def make_bins(self, max_bins: int, n_threads: int) -> int:
        """Bin the rows, and return how many threads the rounds can use."""
        data, is_working = self.data, self.n_working is not None
        limits: Any = FOR_CODES_ALONE if is_working else FOR_GRADIENT_BOOSTING
        # Under weights, a few large gradients make even a decisive set of levels look
        # like chance, so the limits on sets of levels then stay at their defaults.
        limits = limits if data.weights is None else None
        data.make_bins(max_bins, n_threads, limits, is_column_major=is_working)
        return min(n_threads, useful_thread_count(data))

    def connect(
        self,
        trees: GradientTreeTrainer,
        sampler: Sampler,
        model: AdditiveModel,
        seed: int,
    ) -> tuple[RoundTrainer, Sampler]:
        """Give the rule its rows, scored by the model so far. Return the loop's parts.

        `sampler` serves unless rows are drawn by gradient.
        """
        data, rule, factors = self.data, trees.rule, self.class_factors
        X, n_rounds = _as_trained_on(model, data), len(model.weights)
        scores = _scores(model, X)
        weights = weigh_rows(data.observed.weights, data.targets, factors)
        unit = 1.0 if weights is None else weights.mean()
        if self.n_working is None:
            rule.use_rows(data.targets.ravel().astype(np.float64), weights, scores)
            trees.use_all_rows()
            if self.sizes is None:
                return trees, sampler
            trees.members.expect_biased_bags()
            return trees, GradientSampler(rule, self.sizes, unit)

        rows = data.bins.codes.T, data.targets, data.observed.weights, factors
        self.table = table = ScoredRows(data.bins, *rows, scores, rule.pool)
        if (n_before := last_draw(n_rounds, rule.rate)) < n_rounds:
            # A warm start goes on with the working set that a single fit would have.
            rates = model.weights * (np.arange(n_rounds) < n_before)
            table.scores = _scores(replace(model, weights=rates), X)
        booster = WorkingSetBooster(
            table, self.n_working, trees, factors, unit, self.sizes, seed
        )
        booster.resume(n_rounds, scores)
        table.scores = scores
        return booster, booster

    def scores_after(self, members: Any, rule: GradientStep) -> Floats:
        """A copy of all rows' scores. Call it with every round's trees, or never."""
        if self.n_working is None:
            return rule.scores.T.copy()
        if "shown" not in vars(self):  # The table's own scores lag behind.
            self.shown = replace(self.table, scores=self.table.scores.copy())
        self.shown.add(members, rule.rate)
        return self.shown.scores.T.copy()


def _scores(model: AdditiveModel, X: Features) -> Floats:
    scores = model.scores(X) if len(model.weights) else model.start(X)
    return np.ascontiguousarray(scores.T)


def _as_trained_on(model: AdditiveModel, data: TrainingData) -> Features:
    """X as the earlier rounds saw it: with out-of-fold statistics if it is the same."""
    keys = [encoder.key for encoder in target_encoders(model)]
    is_same = data.encoder is not None and keys == [data.encoder.key]
    return out_of_fold_X(model, data) if is_same else data.X
