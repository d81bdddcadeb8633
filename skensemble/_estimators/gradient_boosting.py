"""The gradient boosting classifier and regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY
from numbers import Real
from typing import Any

import numpy as np

from .._data.training_data import TrainingData, balancing_factors, weigh_rows
from .._model.additive_model import AdditiveModel
from .._sampling import plans
from .._sampling.class_sampler import ClassSampler
from .._sampling.strategy import require_two_classes
from .._training.gradient_sampling import DrawSizes
from .._training.gradient_step import raise_small_weights
from .._training.learners.tree_settings import TreeSettings
from .._training.losses import (
    LOSS_PARAMETERS,
    REGRESSION_LOSSES,
    Loss,
    classification_loss,
)
from .._training.python_loss import python_loss
from .._typing import Floats
from .base_boosting import BaseBoostingClassifier
from .base_gradient_boosting import BaseGradientBoosting
from .decorators import public
from .mixins import RegressionMixin
from .offsets import ClassifierOffsetMixin, OffsetMixin
from .parameters.validation import ParameterError

_GAMMA, _ALPHA, _POWER = 2.0, 0.9, 1.5  # if they are not set
# scikit-learn's `check_estimator` sets this on every regressor that has an `alpha`.
_SET_BY_CHECKS = "alpha", 0.01
_IN_XGBOOST = {
    "gamma": " XGBoost's gamma, the least gain of a split, is called "
    "min_impurity_decrease here, and is divided by the sum of the rows' Hessians.",
    "alpha": " XGBoost's alpha, the L1 penalty, is called l1_regularization here.",
}


def refuse_ignored(
    loss: Any, name: str, value: Any, default: float | None, users: Sequence[str] = ()
) -> None:
    """Refuse a parameter that is set, but that only other losses, its `users`, take."""
    users = users or [each for each, own in LOSS_PARAMETERS.items() if own == name]
    is_default = value is None or (isinstance(value, Real) and value == default)
    if is_default or (isinstance(loss, str) and loss in users):
        return
    message = (
        f"{name}={value!r} would be ignored with loss={loss!r}. The {name!r} "
        f"parameter serves only loss={' or '.join(map(repr, users))}, so choose "
        f"that or leave it out.{_IN_XGBOOST.get(name, '')}"
    )
    if not isinstance(value, Real) or (name, value) != _SET_BY_CHECKS:
        raise ParameterError(message)
    warnings.warn(message, UserWarning, stacklevel=6)


@public
class GradientBoostingClassifier(
    ClassifierOffsetMixin, BaseGradientBoosting, BaseBoostingClassifier[AdditiveModel]
):
    """A histogram-based gradient boosting classifier.

    Each round fits a tree to the gradients and Hessians of the loss, and takes a
    regularised Newton step in each leaf. A leaf's step is at most 8 times the learning
    rate.

    The probabilities estimate the true class rates, unless the loss is "focal" or your
    own, or `class_weight` or `sampling_strategy` rebalances the classes.

    References
    ----------
    Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", 2001.

    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", 2016.
    """

    _families = ("gradient classifier",)

    _: KW_ONLY
    loss: Any = "log_loss"
    gamma: float | None = None
    max_depth: int | None = 8
    max_features: float | str | None = "auto"
    sampling_strategy: Any = None
    max_samples: float | None = None

    def _check_parameters(self) -> None:
        refuse_ignored(self.loss, "gamma", self.gamma, None)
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
        if callable(self.loss):
            return python_loss(self.loss, data.n_outputs)
        gamma = _GAMMA if self.gamma is None else self.gamma
        return classification_loss(self.loss, data.n_outputs, gamma)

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
class GradientBoostingRegressor(OffsetMixin, RegressionMixin, BaseGradientBoosting):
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
    loss: Any = "squared_error"
    alpha: float = _ALPHA
    power: float | None = None
    max_depth: int | None = 7
    max_features: float | str | None = "auto"

    def _check_parameters(self) -> None:
        refuse_ignored(self.loss, "alpha", self.alpha, _ALPHA)
        refuse_ignored(self.loss, "power", self.power, None)
        super()._check_parameters()

    def _check_targets(self, data: TrainingData) -> None:
        super()._check_targets(data)
        # This also checks y_val. An ensemble asks before the parameters are checked.
        if isinstance(self.loss, str) and self.loss in REGRESSION_LOSSES:
            self._loss(data).check_targets(data.targets)

    def _alpha(self) -> Any:
        return self.alpha

    def _loss(self, data: TrainingData) -> Loss:
        if callable(self.loss):
            return python_loss(self.loss)
        power = _POWER if self.power is None else self.power
        values = {"alpha": self._alpha(), "power": power}
        name = LOSS_PARAMETERS.get(self.loss, "alpha")
        return REGRESSION_LOSSES[self.loss](values[name])

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        share = self._share()
        return plans.random_rows(data.n_rows, data.weights, share, False), None
