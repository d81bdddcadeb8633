"""The gradient boosting classifier and regressor."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from .._data.training_data import TrainingData, balancing_factors, weigh_rows
from .._model.additive_model import AdditiveModel
from .._sampling import plans
from .._sampling.class_sampler import ClassSampler
from .._sampling.strategy import require_two_classes
from .._training.gradient_sampling import DrawSizes
from .._training.gradient_step import raise_small_weights
from .._training.learners.tree_settings import TreeSettings, check_counts
from .._training.losses import REGRESSION_LOSSES, Loss, classification_loss
from .._typing import Floats
from .base_boosting import BaseBoostingClassifier
from .base_gradient_boosting import BaseGradientBoosting
from .decorators import public
from .mixins import RegressionMixin
from .parameters.validation import ParameterError


@public
class GradientBoostingClassifier(
    BaseGradientBoosting, BaseBoostingClassifier[AdditiveModel]
):
    """A histogram-based gradient boosting classifier.

    Each round fits a tree to the gradients and Hessians of the loss, and takes a
    regularised Newton step in each leaf. A leaf's step is at most 8 times the learning
    rate.

    The probabilities estimate the true class rates, unless the loss is "focal", or
    `class_weight` or `sampling_strategy` rebalances the classes.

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
    max_features: float | str | None = "auto"
    sampling_strategy: Any = None
    max_samples: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_samples is not None and not self._may_draw_by_gradient():
            raise ParameterError(
                "max_samples is the size of the draw by gradient. It needs "
                'subsample="auto" and sampling_strategy=None.'
            )

    def _may_draw_by_gradient(self) -> bool:
        return self.subsample == "auto" and self.sampling_strategy is None

    def _draw_sizes(
        self, data: TrainingData, settings: TreeSettings
    ) -> DrawSizes | None:
        if not self._may_draw_by_gradient():
            return None
        sizes = DrawSizes.of(data.class_sizes, self.max_samples, settings)
        # Rows of negligible weight get leaves of their own, but would never be drawn.
        if (
            sizes
            and data.weights is not None
            and raise_small_weights(data.weights) is not None
        ):
            return None
        return sizes

    def _loss(self, data: TrainingData) -> Loss:
        require_two_classes(data)
        return classification_loss(self.loss, data.n_outputs, self.gamma)

    def _undersamples(self) -> bool:
        return self.sampling_strategy is not None

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        sampler = plans.stratified_rows(data, self._share(), False)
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
                data.set_weights(weights)
                sampler.weights = weights
                factors = own if factors is None else own * factors
        return sampler, factors


@public
class GradientBoostingRegressor(RegressionMixin, BaseGradientBoosting):
    """A histogram-based gradient boosting regressor.

    Each round fits a tree to the gradients and Hessians of the loss, and takes a
    regularised Newton step in each leaf. With the absolute, quantile and Huber losses,
    a leaf's value is computed from the residuals of its rows instead.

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
    max_features: float | str | None = "auto"

    def _check_targets(self, data: TrainingData) -> None:
        super()._check_targets(data)
        if self.loss == "poisson" and data.targets.min() < 0:  # This also checks y_val.
            check_counts(data.targets)

    def _loss(self, data: TrainingData) -> Loss:
        return REGRESSION_LOSSES[self.loss](self.alpha)

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        share = self._share()
        return plans.random_rows(data.n_rows, data.weights, share, False), None
