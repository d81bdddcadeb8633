"""The losses of gradient boosting.

Their derivatives are in `_engine/gbdt/loss_gradients.pyx`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._engine.common.quantiles import group_quantiles
from .._model.additive_model import to_scores
from .._typing import Floats, Indices
from .learners.tree_learner import check_counts


def _quantile(values: Floats, weights: Floats | None, share: float) -> float:
    groups = np.zeros(len(values), dtype=np.int32)
    return group_quantiles(values, weights, groups, 1, share)[0]


@dataclass(eq=False)
class Loss:
    """Targets are numbers, or class codes as floats."""

    kernel: ClassVar[str]
    link: ClassVar[str] = "identity"
    report_scale: ClassVar[float] = 1.0  # to scikit-learn's `train_score_`
    # A nearly pure leaf has almost no curvature, so its Newton step knows no bound.
    max_step: ClassVar[float] = math.inf

    parameter: float = 0.0

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        """The best constant scores."""
        mean = np.average(targets, weights=weights)
        return to_scores(self.link, np.array([[mean]]))[0]

    def adapt(self, targets: Floats, scores: Floats, weights: Floats | None) -> bool:
        """Follow the residuals. Tell whether that changed the loss."""
        return False

    def hessian_unit(self, start: Floats) -> float:
        """What penalties are measured against."""
        return 1.0


class SquaredError(Loss):
    kernel, report_scale = "squared_error", 2.0


class Poisson(Loss):
    kernel, link, max_step = "poisson", "log", 2.0

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        check_counts(targets)
        return super().start(targets, weights)

    def hessian_unit(self, start: Floats) -> float:
        return math.exp(start[0])


class Quantile(Loss):
    """It has no curvature, so a leaf's value is found from its rows."""

    kernel = "quantile"

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        return self.leaf_values(targets, weights, np.zeros(len(targets), np.int32), 1)

    def leaf_values(
        self, residuals: Floats, weights: Floats | None, leaves: Indices, n_leaves: int
    ) -> Floats:
        return group_quantiles(residuals, weights, leaves, n_leaves, self.parameter)


class AbsoluteError(Quantile):
    report_scale = 2.0


@dataclass(eq=False)
class Huber(Quantile):
    """`parameter` is the residual at which it turns from squared to absolute."""

    kernel = "huber"

    inlier_share: float = 0.9

    def adapt(self, targets: Floats, scores: Floats, weights: Floats | None) -> bool:
        distances = np.abs(targets - scores[0])
        self.parameter = _quantile(distances, weights, self.inlier_share)
        # Where most rows are right already, the rest must still pull.
        self.parameter = self.parameter or np.average(distances, weights=weights)
        return True

    def leaf_values(
        self, residuals: Floats, weights: Floats | None, leaves: Indices, n_leaves: int
    ) -> Floats:
        """One step from the median, as Friedman takes."""
        medians = group_quantiles(residuals, weights, leaves, n_leaves, 0.5)
        clipped = (residuals - medians[leaves]).clip(-self.parameter, self.parameter)
        clipped = clipped if weights is None else clipped * weights
        return medians + np.bincount(leaves, clipped) / np.bincount(leaves, weights)


class LogLoss(Loss):
    kernel, link, report_scale, max_step = "log_loss", "logit", 2.0, 8.0

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        totals = np.bincount(targets.astype(np.intp), weights)
        return to_scores(self.link, totals[None] / totals.sum())[0]


class Softmax(LogLoss):
    """`parameter` is a factor on the curvature, as the classes all move at once."""

    link, report_scale = "softmax", 1.0


class Exponential(LogLoss):
    kernel, link, report_scale = "exponential", "half_logit", 1.0


class Focal(LogLoss):
    kernel, report_scale = "focal", 1.0


def class_loss(name: str, n_classes: int, gamma: float) -> Loss:
    if n_classes == 2:
        losses = {
            "log_loss": LogLoss(),
            "exponential": Exponential(),
            "focal": Focal(gamma),
        }
        return losses[name]
    if name != "log_loss":
        raise ValueError(
            f"loss={name!r} is only suitable for a binary classification problem, you "
            f"have n_classes={n_classes}. Please use loss='log_loss' instead."
        )
    return Softmax(n_classes / (n_classes - 1))


def target_loss(name: str, alpha: float) -> Loss:
    return {
        "squared_error": SquaredError(),
        "absolute_error": AbsoluteError(0.5),
        "huber": Huber(inlier_share=alpha),
        "quantile": Quantile(alpha),
        "poisson": Poisson(),
    }[name]
