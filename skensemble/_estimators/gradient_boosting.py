"""Gradient boosting with Newton trees."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._data.training_data import TrainingData, balancing_factors
from .._model.additive_model import to_outputs
from .._sampling import plans
from .._sampling.class_sampler import ClassSampler
from .._sampling.strategy import require_two_classes
from .._training.learners.tree_learner import check_counts, count_features
from .._training.losses import Loss, class_loss, target_loss
from .._typing import Floats
from .base import public
from .base_boosting import RoundsRegressor
from .gradient_rounds import GradientRounds
from .logit_boost import AdditiveClassifier, weigh_rows


class GradientBoosting(GradientRounds):
    _attributes = """
        estimators_ : ndarray of shape (n_rounds, n_trees_per_round)
            The fitted trees.
        n_estimators_, n_trees_per_iteration_, max_features_ : int
            The rounds kept, the trees in each, and the columns that a split tries.
        init_ : estimator or "zero"
            Where the scores start.
        """

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row in each round; of a classifier, in each tree."""
        features, trees = self._features(X), self.estimators_
        leaves = np.column_stack([tree.tree_.apply(features) for tree in trees.flat])
        return leaves.reshape(-1, *trees.shape) if is_classifier(self) else leaves

    @property
    def n_estimators_(self) -> int:
        return len(self)

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._fitted().n_scores

    @property
    def max_features_(self) -> int:
        self._fitted()
        return count_features(self.estimator_.max_features, self.n_features_in_)

    @property
    def init_(self) -> Any:
        model = self._fitted()
        if model.init is not None:
            return model.init.estimators[0]
        if self.init == "zero":
            return "zero"
        outputs = to_outputs(model.link, model.baseline[None])[0]
        X = np.zeros((len(outputs), self.n_features_in_))
        if is_classifier(self):
            return DummyClassifier().fit(X, self.classes_, outputs)
        return DummyRegressor().fit(X, outputs)


@public
class GradientBoostingClassifier(GradientBoosting, AdditiveClassifier):
    """A sum of trees that each take a regularised Newton step on a loss.

    Its probabilities are real rates, unless the loss is "focal", or `class_weight` or
    `sampling_strategy` changes the classes. No step is longer than 8 times the learning
    rate.

    References
    ----------
    Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", 2001.

    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", 2016.
    """

    _families = ("gradient classifier",)

    _: KW_ONLY
    loss: str = "log_loss"
    gamma: float = 2.0
    max_depth: int | None = 8
    max_features: float | str | None = 0.3
    sampling_strategy: Any = None

    def _loss(self, data: TrainingData) -> Loss:
        require_two_classes(data)
        return class_loss(self.loss, data.n_outputs, self.gamma)

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        sampler = plans.stratified_rows(data, float(self.subsample), False)
        sizes, factors = np.array(sampler.drawn_sizes()), None
        if self.sampling_strategy is not None:
            sampler = plans.undersampling(data, self.sampling_strategy, False, sampler)
            factors = sampler.drawn_sizes() / sizes
        if self.class_weight is not None:
            own = balancing_factors(np.array(sampler.drawn_sizes()))
            if isinstance(self.class_weight, dict):
                own = data.class_factors(self.class_weight)
            if (own != 1).any():
                weights = weigh_rows(data.weights, data.targets, own)
                sampler.weights = data.weights = weights
                factors = own if factors is None else own * factors
        return sampler, factors


@public
class GradientBoostingRegressor(GradientBoosting, RoundsRegressor):
    """A sum of trees that each take a regularised Newton step on a loss.

    References
    ----------
    Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", 2001.

    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", 2016.
    """

    _families = ("gradient regressor",)

    _: KW_ONLY
    loss: str = "squared_error"
    alpha: float = 0.9
    max_depth: int | None = 7
    max_features: float | str | None = 0.5

    def _check_targets(self, data: TrainingData) -> None:
        super()._check_targets(data)
        if self.loss == "poisson" and data.targets.min() < 0:  # also of y_val
            check_counts(data.targets)

    def _loss(self, data: TrainingData) -> Loss:
        return target_loss(self.loss, self.alpha)

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        share = float(self.subsample)
        return plans.random_rows(data.n_rows, data.weights, share, False), None
