"""The losses of gradient boosting.

A class here holds what a loss needs besides its gradients and Hessians, which are in
`_engine/gbdt/loss_gradients.pyx`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._engine.common.quantiles import group_quantiles, weighted_quantile
from .._engine.common.thread_pool import ThreadPool
from .._engine.gbdt.loss_gradients import LossKernel, update_gradients
from .._model.links import HALF_LOGIT, IDENTITY, LOG, LOGIT, SOFTMAX, Link
from .._typing import Floats, Indices
from .best_constant import LOGIT_REACH, best_score, best_softmax_scores
from .learners.tree_settings import check_counts


@dataclass(eq=False)
class Loss:
    """The base of the losses. Targets are numbers, or class codes as floats.

    A subclass must name its own `kernel`, or it would train on its parent's gradients.
    """

    kernel: ClassVar[Any]  # its LossKernel, or None if it overrides `evaluate`
    link: ClassVar[Link] = IDENTITY
    report_scale: ClassVar[float] = 1.0  # makes `train_score_` match scikit-learn's
    # A nearly pure leaf has a Hessian near 0, so its Newton step needs a bound.
    max_step: ClassVar[float] = math.inf
    refits_leaves: ClassVar[bool] = False  # `leaf_values` replaces the Newton steps
    has_unit_gradients: ClassVar[bool] = False  # they ignore the scale of the target
    starts_from_mean: ClassVar[bool] = True  # `start` needs only the mean target

    parameter: float = 0.0  # the one number that the kernel takes

    def __init_subclass__(cls) -> None:
        if "kernel" not in vars(cls):
            raise TypeError(
                f"{cls.__name__} must set `kernel` to the name of its gradients in "
                "the engine."
            )

    @property
    def deviance_factor(self) -> float:
        """What divides a `train_score_` to give the loss of validation scores."""
        return self.report_scale

    def check_targets(self, targets: Floats) -> None:
        """Refuse training or validation targets for which the loss is not defined."""

    def leaf_values(
        self, residuals: Floats, weights: Floats | None, leaves: Indices, n_leaves: int
    ) -> Floats:
        """The best value of each leaf, for a loss that `refits_leaves`."""
        raise NotImplementedError

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        """The best constant scores."""
        mean = np.average(targets, weights=weights)
        return self.link.to_scores(np.array([[mean]]))[0]

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        """The best constant scores, if `offset`, with a column for each, is added."""
        return self.start(*self.remove_offset(offset[:, 0], targets, weights))

    def remove_offset(
        self, offset: Floats, targets: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats | None]:
        """The targets and weights of the same regression problem without an offset."""
        return targets - offset, weights

    def evaluate(
        self,
        pool: ThreadPool,
        targets: Floats,
        weights: Floats | None,
        scores: Floats,
        negative_gradients: Floats,
        hessians: Floats,
        row_losses: Floats | None,
        *step: Any,
    ) -> float:
        """`update_gradients` for this loss."""
        rows = targets, weights, scores, negative_gradients, hessians, row_losses
        return update_gradients(pool, self.kernel, self.parameter, *rows, *step)

    def resume(self, mean_loss: float) -> None:
        """Take note of the last training loss, in a warm start."""

    def gradients(
        self, pool: ThreadPool, targets: np.ndarray, scores: Floats
    ) -> tuple[Floats, Floats]:
        """The negative gradients and the Hessians, with a row for each score."""
        targets, scores = targets.astype(np.float64), np.ascontiguousarray(scores)
        found = np.empty_like(scores), np.empty_like(scores)
        self.evaluate(pool, targets, None, scores, *found, None)
        return found

    def adapt(self, targets: Floats, scores: Floats, weights: Floats | None) -> bool:
        """Update `parameter` from the residuals, and return whether it changed."""
        return False

    def hessian_unit(
        self, start: Floats, offset: Floats | None, weights: Floats | None
    ) -> float:
        """The usual Hessian of a row, by which the penalties are scaled."""
        return 1.0


class SquaredError(Loss):
    kernel, report_scale = LossKernel.SQUARED_ERROR, 2.0


class Tweedie(Loss):
    """`parameter` is the power of the mean to which the variance is proportional."""

    kernel, link, max_step = LossKernel.TWEEDIE, LOG, 2.0

    def check_targets(self, targets: Floats) -> None:
        if targets.min() < 0:
            raise ValueError(
                "loss='tweedie' needs targets that are not negative, but y has "
                f"{targets.min():g}. Drop those rows, or choose another loss."
            )

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        if not targets.any():
            raise ValueError("loss='tweedie' needs a positive target, but y is all 0.")
        return super().start(targets, weights)

    def remove_offset(
        self, offset: Floats, targets: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats | None]:
        factors = np.exp((2 - self.parameter) * offset)
        weights = factors if weights is None else factors * weights
        return targets * np.exp(-offset), weights

    def hessian_unit(
        self, start: Floats, offset: Floats | None, weights: Floats | None
    ) -> float:
        exponent = 2 - self.parameter
        unit = math.exp(exponent * start[0])
        if offset is None:
            return unit
        return unit * np.average(np.exp(exponent * offset[:, 0]), weights=weights)


@dataclass(eq=False)
class Poisson(Tweedie):
    kernel = LossKernel.POISSON

    parameter: float = 1.0

    def check_targets(self, targets: Floats) -> None:
        if targets.min() < 0:
            check_counts(targets)

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        check_counts(targets)
        return super().start(targets, weights)


@dataclass(eq=False)
class Gamma(Tweedie):
    kernel = LossKernel.GAMMA

    parameter: float = 2.0

    def check_targets(self, targets: Floats) -> None:
        if targets.min() <= 0:
            raise ValueError(
                f"loss='gamma' requires strictly positive y, but y has "
                f"{targets.min():g}. For targets with zeros, use loss='tweedie' with a "
                "power below 2."
            )


def tweedie(power: float) -> Loss:
    """The general formula divides by 0 at both ends of the range of powers."""
    return Poisson() if power == 1 else Gamma() if power == 2 else Tweedie(power)


@dataclass(eq=False)
class Quantile(Loss):
    """Its Hessian is 0, so a leaf's value is a quantile of its rows' residuals.

    More new rows than training rows fall beyond a fitted quantile, and the more so the
    more leaves there are. To offset that, a tree's leaves leave out up to `margin`
    fewer rows each: all of it in a far tail, and none at the median.
    """

    kernel, refits_leaves, has_unit_gradients = LossKernel.QUANTILE, True, True
    starts_from_mean = False

    margin: float = 0.0

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        return self.leaf_values(targets, weights, np.zeros(len(targets), np.int32), 1)

    def leaf_values(
        self, residuals: Floats, weights: Floats | None, leaves: Indices, n_leaves: int
    ) -> Floats:
        level = self.parameter
        if self.margin and n_leaves > 1:
            n_rows = len(residuals)
            if weights is not None:  # Kish's effective sample size
                n_rows = weights.sum() ** 2 / np.square(weights).sum()
            shift = self.margin * (2 * level - 1) * n_leaves / n_rows
            # Keep a quarter of the tail, or single outliers would set the leaves.
            level = min(max(level + shift, level / 4), 1 - (1 - level) / 4)
        return group_quantiles(residuals, weights, leaves, n_leaves, level)


class AbsoluteError(Quantile):
    kernel, report_scale, deviance_factor = LossKernel.QUANTILE, 2.0, 1.0


@dataclass(eq=False)
class Huber(Quantile):
    """`parameter` is the residual at which it turns from squared to absolute."""

    kernel, has_unit_gradients = LossKernel.HUBER, False

    inlier_share: float = 0.9

    def adapt(self, targets: Floats, scores: Floats, weights: Floats | None) -> bool:
        distances = np.abs(targets - scores[0])
        self.parameter = weighted_quantile(distances, weights, self.inlier_share)
        # If most residuals are 0, so is the quantile, and all gradients would vanish.
        self.parameter = self.parameter or np.average(distances, weights=weights)
        return True

    def leaf_values(
        self, residuals: Floats, weights: Floats | None, leaves: Indices, n_leaves: int
    ) -> Floats:
        """One step from the median residual, as in Friedman's paper."""
        medians = group_quantiles(residuals, weights, leaves, n_leaves, 0.5)
        clipped = (residuals - medians[leaves]).clip(-self.parameter, self.parameter)
        clipped = clipped if weights is None else clipped * weights
        return medians + np.bincount(leaves, clipped) / np.bincount(leaves, weights)


class LogLoss(Loss):
    kernel, link, report_scale, max_step = LossKernel.LOG_LOSS, LOGIT, 2.0, 8.0

    def start(self, targets: np.ndarray, weights: Floats | None) -> Floats:
        totals = np.bincount(targets, weights)
        return self.link.to_scores(totals[None] / totals.sum())[0]

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        guess = self.start(targets, weights) - np.average(offset, 0, weights)
        if len(guess) > 1:
            return best_softmax_scores(guess, offset, targets, weights)
        pool = ThreadPool()

        def negative_gradients(score: float) -> Floats:
            return self.gradients(pool, targets, offset.T + score)[0]

        reach = LOGIT_REACH + np.ptp(offset)
        return np.array([best_score(negative_gradients, weights, guess[0], reach)])


class Softmax(LogLoss):
    """`parameter` multiplies the Hessian, since all classes take a step at once."""

    kernel, link, report_scale = LossKernel.LOG_LOSS, SOFTMAX, 1.0


class Exponential(LogLoss):
    kernel, link, report_scale = LossKernel.EXPONENTIAL, HALF_LOGIT, 1.0


class Focal(LogLoss):
    kernel, report_scale = LossKernel.FOCAL, 1.0

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        """Where the log loss starts, as it does without an offset."""
        return LogLoss().start_with(offset, targets, weights)


# The parameter of the estimator that each of these losses takes.
LOSS_PARAMETERS = {
    "focal": "gamma",
    "huber": "alpha",
    "quantile": "alpha",
    "tweedie": "power",
}
# The values of `loss`. Each makes a Loss from its parameter, if it has one.
CLASSIFICATION_LOSSES: dict[str, Callable[[float], Loss]] = {
    "log_loss": lambda gamma: LogLoss(),
    "exponential": lambda gamma: Exponential(),
    "focal": Focal,
}
REGRESSION_LOSSES: dict[str, Callable[[float], Loss]] = {
    "squared_error": lambda alpha: SquaredError(),
    "absolute_error": lambda alpha: AbsoluteError(0.5),
    "huber": lambda alpha: Huber(inlier_share=alpha),
    "quantile": Quantile,
    "poisson": lambda alpha: Poisson(),
    "gamma": lambda alpha: Gamma(),
    "tweedie": tweedie,
}


def classification_loss(name: str, n_classes: int, gamma: float) -> Loss:
    if n_classes == 2:
        loss = CLASSIFICATION_LOSSES[name](gamma)
        if not isinstance(loss, LogLoss):
            raise TypeError(
                f"The loss {name!r} must subclass LogLoss, which has the link and the "
                "starting score of two classes."
            )
        return loss
    if name != "log_loss":
        raise ValueError(
            f"loss={name!r} is only suitable for a binary classification problem, you "
            f"have n_classes={n_classes}. Please use loss='log_loss' instead."
        )
    return Softmax(n_classes / (n_classes - 1))
