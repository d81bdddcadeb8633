"""Calibrators, which map a classifier's outputs to calibrated probabilities."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

from .._storage import require, stored_as
from .._typing import Floats
from .voting_rules import FLOOR, normalized

# The values of `Sigmoid.softness` to try. The first makes z the logit, which suits
# calibrated members, and the last makes it nearly linear in the probability.
_SOFTNESS_GRID = (1e-9, 0.01, 0.1, 1.0)
_MIN_SLOPE = 1e-3  # per standard deviation; it keeps the scores' order
_MAX_POINTS = 500  # of each class, in the fit of a sigmoid
_MAX_STEPS = 100


@stored_as("sigmoid")
@dataclass(eq=False)
class Sigmoid:
    """expit(slope * z + intercept), with z = log((p + softness) / (1 - p + softness)).

    Where the softness is None, z is the score itself.
    """

    softness: float | None
    slope: float
    intercept: float

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.slope * _stretched(scores, self.softness) + self.intercept)

    @classmethod
    def fit(
        cls, scores: Floats, is_true: np.ndarray, weights: Floats, are_shares: bool
    ) -> Self:
        """Platt scaling with smoothed targets, at the softness that fits best."""
        sides = [_summary(scores[mask], weights[mask]) for mask in (~is_true, is_true)]
        points, counts = map(np.concatenate, zip(*sides, strict=True))
        sizes = np.bincount(is_true, minlength=2)
        # Platt moves each class's target 1 / (n + 2) away from 0 or 1. Scale that by
        # the other class's relative mean weight. Otherwise the smoothing of a heavy
        # class would outweigh all rows of a light one.
        mean_weights = np.bincount(is_true, weights, 2) / sizes.clip(1)
        relative_weights = (
            mean_weights / mean_weights.max() if sizes.all() else np.ones(2)
        )
        smoothing = relative_weights[::-1] / (sizes + 2)
        targets = np.repeat(
            [smoothing[0], 1 - smoothing[1]], [len(s[0]) for s in sides]
        )
        counts /= counts.sum()
        fits = [
            (*_logistic(_stretched(points, softness), targets, counts), softness)
            for softness in (_SOFTNESS_GRID if are_shares else [None])
        ]
        _, slope, intercept, softness = min(fits, key=lambda fit: fit[0])
        return cls(softness, slope, intercept)


@stored_as("isotonic")
@dataclass(eq=False)
class Isotonic:
    """Linear interpolation between these points, and constant beyond them."""

    scores: Floats
    probabilities: Floats

    def check(self) -> None:
        require(self.scores.shape == self.probabilities.shape, "a curve is cut short")

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.probabilities)

    @classmethod
    def fit(
        cls, scores: Floats, is_true: np.ndarray, weights: Floats, are_shares: bool
    ) -> Self:
        """Fit, with half a row of the other class at each end to avoid 0 and 1."""
        sides = [side for side in (is_true, ~is_true) if side.any()]
        half = min(weights[side].mean() for side in sides) / 2
        fitted = IsotonicRegression(y_min=FLOOR, y_max=1 - FLOOR).fit(
            np.append(scores, [scores.min(), scores.max()]),
            np.append(is_true, [1.0, 0.0]),
            np.append(weights, [half, half]),
        )
        return cls(fitted.X_thresholds_, fitted.y_thresholds_)


@stored_as("class curves")
@dataclass(eq=False)
class ClassCurves:
    """A curve for each class against the rest; of two classes, for the second alone."""

    curves: list[Sigmoid | Isotonic]

    def __call__(self, outputs: Floats) -> Floats:
        rates = self.rates(outputs)
        return rates if len(self.curves) == 1 else normalized(rates)

    @property
    def has_steps(self) -> bool:
        return isinstance(self.curves[0], Isotonic)

    def rates(self, outputs: Floats) -> Floats:
        """Each class's calibrated probability. With many classes, not normalised."""
        if len(self.curves) == 1:
            second = self.curves[0](outputs[:, -1])
            rates = np.empty((len(second), 2))  # column_stack is slow for one row.
            rates[:, 0], rates[:, 1] = 1 - second, second
            return rates
        pairs = zip(self.curves, outputs.T, strict=True)
        return np.column_stack([curve(column) for curve, column in pairs])

    @classmethod
    def fit(
        cls,
        method: str,
        outputs: Floats,
        labels: np.ndarray,
        weights: Floats | None,
        are_shares: bool = True,
    ) -> Self:
        """`outputs` are probabilities, or else the scores of `decision_function`."""
        curve: Any = Sigmoid if method == "sigmoid" else Isotonic
        weights = np.ones(len(labels)) if weights is None else weights
        columns = (
            enumerate(outputs.T) if outputs.shape[1] > 2 else [(1, outputs[:, -1])]
        )
        return cls(
            [curve.fit(x, labels == code, weights, are_shares) for code, x in columns]
        )


@stored_as("prior shift")
@dataclass(eq=False)
class PriorShift:
    """A factor for each class: its share in the data over its share in the bags."""

    factors: Floats
    has_steps: ClassVar[bool] = False

    def __call__(self, outputs: Floats) -> Floats:
        return normalized(self.rates(outputs))

    def rates(self, outputs: Floats) -> Floats:
        """Each class's calibrated probability, not normalised."""
        return outputs * self.factors


def _stretched(scores: Floats, softness: float | None) -> Floats:
    """The z of `Sigmoid`."""
    if softness is None:
        return scores
    shares = np.minimum(np.maximum(scores, 0.0), 1.0)  # clip is slow for one row.
    return np.log((shares + softness) / (1 - shares + softness))


def _summary(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Merge sorted scores into weighted means, with the finest groups at the ends."""
    if len(scores) <= _MAX_POINTS:
        return scores, weights
    order = np.argsort(scores)
    scores, weights = scores[order], weights[order]
    shares = (1 - np.cos(np.linspace(0, np.pi, _MAX_POINTS, endpoint=False))) / 2
    starts = np.unique((shares * len(scores)).astype(np.intp))
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(weights * scores, starts) / totals, totals


def _logistic(x: Floats, targets: Floats, shares: Floats) -> tuple[float, float, float]:
    """Fit a rising logistic curve. Return its log loss, slope and intercept."""
    center = shares @ x
    deviation = np.sqrt(shares @ (x - center) ** 2)
    scale = deviation if deviation > 1e-12 * np.abs(x).max() else np.inf
    design = np.array([(x - center) / scale, np.ones(len(x))])

    def loss(line: Floats) -> float:
        z = line @ design
        return float(shares @ (np.logaddexp(0, z) - targets * z))

    rate = min(float(shares @ targets), 1 - 1e-15)
    line = np.array([_MIN_SLOPE, np.log(rate / (1 - rate))])
    least = loss(line)
    # The loss is convex: if it rises with the slope here, no steeper line is better.
    if design[0] @ (shares * (expit(line @ design) - targets)) < 0:
        for _ in range(_MAX_STEPS):
            fitted = expit(line @ design)
            gradient = design @ (shares * (fitted - targets))
            hessian = (design * (shares * fitted * (1 - fitted))) @ design.T
            step = np.linalg.solve(hessian + 1e-12 * least * np.eye(2), gradient)
            if step @ gradient < 1e-12 * least:
                break
            while (tried := loss(line - step)) > least:
                step /= 2
            line, least = line - step, tried
    slope = line[0] / scale
    return least, float(slope), float(line[1] - slope * center)
