"""Turning calibrated probabilities into classes, by costs or by a threshold."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betainc

from .._metrics import class_weights_by_score, make_score
from .._storage import require, stored_as
from .._typing import Floats
from .cascade_thresholds import running_totals

_CUTS_AT_ONCE = 100
_ROUNDING = 1e-12
_MIN_BEHIND = 20  # with fewer rows, a rate has a standard error above .11
# Common scores, up to a constant factor, for all thresholds at once.
_SCORES: dict[str, Callable[..., Floats]] = {
    "accuracy": lambda tp, fp, fn, tn: tp + tn,
    "balanced_accuracy": lambda tp, fp, fn, tn: tp / (tp + fn) + tn / (tn + fp),
    "f1": lambda tp, fp, fn, tn: tp / (2 * tp + fp + fn),
}


@dataclass(frozen=True, eq=False)
class Costs:
    """Predicts the class of least expected cost. Rows of `matrix` are true classes."""

    matrix: Floats  # or one for each row

    def __call__(self, probabilities: Floats) -> np.ndarray:
        if self.matrix.ndim == 2:
            return (probabilities @ self.matrix).argmin(axis=1)
        return np.einsum("ij,ijk->ik", probabilities, self.matrix).argmin(axis=1)

    @classmethod
    def of(cls, given: Any, prevalences: Floats, n_rows: int | None = None) -> Self:
        n_classes = len(prevalences)
        errors = 1 - np.eye(n_classes)
        if given is None:
            return cls(errors)
        if isinstance(given, str) and given == "balanced":
            return cls(errors / prevalences[:, None])
        shapes = [errors.shape, *([(n_rows, *errors.shape)] if n_rows else [])]
        try:
            matrix = np.asarray(given, dtype=np.float64)
        except (TypeError, ValueError):
            matrix = np.empty(0)
        if matrix.shape not in shapes or not np.isfinite(matrix).all():
            raise ValueError(
                'cost_matrix must be "balanced", or finite numbers of shape '
                f"{' or '.join(map(str, shapes))}, with a row for each true class and "
                f"a column for each prediction. Got {given!r}."
            )
        return cls(matrix)

    def as_threshold(self, positive: int) -> "Threshold":
        """The equivalent threshold for two classes, except for exact ties."""
        regrets = self.matrix[:, positive] - self.matrix[:, 1 - positive]
        false_alarm, miss = regrets[1 - positive], -regrets[positive]
        if false_alarm + miss <= 0:
            raise AttributeError(
                "No threshold gives a cost_matrix that rewards errors."
            )
        return Threshold(positive, float(false_alarm / (false_alarm + miss)))


@dataclass(frozen=True)
class Threshold:
    """The positive class wherever its probability is at least `cut`."""

    positive: int
    cut: float

    def __call__(self, probabilities: Floats) -> np.ndarray:
        is_alert = probabilities[:, self.positive] >= self.cut
        return np.where(is_alert, self.positive, 1 - self.positive)


@stored_as("held-out tally")
@dataclass(eq=False)
class ScoreHistogram:
    """The weight of each of two classes at each held-out probability of the second."""

    scores: Floats  # falling
    weights: Floats  # a column for each class

    def check(self) -> None:
        require(self.weights.shape == (len(self.scores), 2), "a tally is cut short")

    @classmethod
    def of(cls, scores: Floats, labels: np.ndarray, weights: Floats | None) -> Self:
        return cls(*class_weights_by_score(scores, labels, weights))


class Confidence(NamedTuple):
    """The probability with which a target must hold on new rows."""

    level: float
    positive_unit: float  # the weight that counts as one independent positive row
    negative_unit: float

    def shows(self, least: float, successes: Floats, failures: Floats) -> np.ndarray:
        """Whether the one-sided Clopper-Pearson bound of a rate reaches `least`."""
        # Most thresholds fail on the rate itself, and the bound is costly.
        is_shown = (successes > 0) & (successes >= least * (successes + failures))
        p_values = betainc(successes[is_shown], failures[is_shown].clip(0) + 1, least)
        is_shown[is_shown] = p_values <= 1 - self.level
        return is_shown


class ThresholdCurve:
    """The figures of each threshold on the held-out rows, from no positives to all."""

    def __init__(self, histogram: ScoreHistogram, positive: int) -> None:
        self.positive = positive
        scores = histogram.scores if positive else 1 - histogram.scores
        hits, misses = (
            histogram.weights[:, positive],
            histogram.weights[:, 1 - positive],
        )
        self.scores, tp, fp = running_totals(scores, hits, misses)
        self.tp, self.fp = np.append(0, tp), np.append(0, fp)
        alerts = self.tp + self.fp
        self.precision = self.tp / np.where(alerts > 0, alerts, np.nan)
        self.recall, self.alert_rate = self.tp / self.tp[-1], alerts / alerts[-1]
        self.specificity = 1 - self.fp / self.fp[-1]

    def place_of(self, threshold: Threshold) -> int:
        return int((self.scores >= threshold.cut).sum())

    def threshold(self, place: int) -> Threshold:
        """Midway between two held-out scores, so that rounding moves no row."""
        if place in (0, len(self.scores)):
            return Threshold(self.positive, 0.0 if place else np.inf)
        above, below = self.scores[place - 1 : place + 1]
        cut = max((above + below) / 2, np.nextafter(below, 1))
        return Threshold(self.positive, float(cut))

    def choose(
        self,
        target: str,
        value: Any,
        classes: np.ndarray,
        confidence: Confidence | None = None,
    ) -> Threshold:
        """The threshold for this value of the parameter named `target`."""
        if target == "scoring":
            return self.threshold(self.for_score(value, classes))
        if target == "alert_rate":
            return self.threshold(self.for_alert_rate(value))
        if confidence is None:
            is_met = self._meets(target, value)
        elif not (is_met := self._surely_meets(target, value, confidence)).any():
            flags_all = target == "min_recall"
            _warn(
                f"no threshold shows {target}={value:g} with confidence="
                f"{confidence.level:g}, so {'every' if flags_all else 'no'} row will "
                "be flagged. Lower either of them, or give more rows"
            )
            return self.threshold(len(self.scores) if flags_all else 0)
        if target != "min_recall":
            if not (place := int(np.where(is_met, self.tp, -1).argmax())):
                _warn(f"{target}={value:g} allows no alerts")
            return self.threshold(place)
        precision = np.where(is_met, np.nan_to_num(self.precision), -1)
        return self.threshold(int(np.flatnonzero(precision == precision.max())[-1]))

    def _meets(self, target: str, least: float) -> np.ndarray:
        """A mask of the thresholds that reach the target, or else come nearest."""
        figures = getattr(self, target.removeprefix("min_"))
        best = np.nanmax(figures)
        if best < least - _ROUNDING:
            _warn(f"{target}={least:g} cannot be met. The best is {best:.3g}")
        return figures >= min(least, best) - _ROUNDING

    def _surely_meets(
        self, target: str, least: float, confidence: Confidence
    ) -> np.ndarray:
        _, positive_unit, negative_unit = confidence
        tp, fp = self.tp / positive_unit, self.fp / negative_unit
        if target == "min_recall":
            return confidence.shows(least, tp, tp[-1] - tp)
        if target == "min_specificity":
            return confidence.shows(least, fp[-1] - fp, fp)
        hits, false_alarms = least / positive_unit, (1 - least) / negative_unit
        return confidence.shows(hits / (hits + false_alarms), tp, fp)

    def check_support(self, target: str, threshold: Threshold, units: Floats) -> None:
        """Warn if the target rests on few rows. `units` are the weights of one row."""
        hits, misses = (
            self.tp / units[self.positive],
            self.fp / units[1 - self.positive],
        )
        place = self.place_of(threshold)
        if target == "min_recall":
            count, rows = hits[-1], "positive rows"
        elif target == "min_specificity":
            count, rows = misses[-1], "negative rows"
        elif target == "scoring":
            count, rows = min(hits[-1], misses[-1]), "rows of the rarer class"
        else:
            count, rows = hits[place] + misses[place], "alerts"
        if place and round(count) < _MIN_BEHIND:
            _warn(
                f"too few {rows} back {target}: about {max(count, 1):.0f}, where "
                f"{_MIN_BEHIND} independent ones are needed. New rows may fare very "
                "differently. Give more rows, or use cost_matrix"
            )

    def for_alert_rate(self, most: float) -> int:
        place = int((self.alert_rate <= most + _ROUNDING).sum()) - 1
        if not place:
            _warn(
                f"alert_rate={most:g} allows no alerts, as the highest score alone has "
                f"{self.alert_rate[1]:.3g} of the rows"
            )
        return place

    def for_score(self, scoring: Any, classes: np.ndarray) -> int:
        tp, fp = self.tp, self.fp
        cells = np.array([tp, fp, tp[-1] - tp, fp[-1] - fp])
        if not needs_scorer(scoring):
            return int(_SCORES[scoring](*cells).argmax())
        # A scorer is slow, so try only the corners of the ROC curve. If there are many,
        # search a coarse grid first, and then around its best point.
        places = np.flatnonzero(
            (np.diff(tp, prepend=-1) > 0) & (np.diff(fp, append=np.inf) > 0)
        )
        while True:
            stride = -(-len(places) // _CUTS_AT_ONCE)
            scores = [
                score_cells(scoring, classes, self.positive, cells[:, place])
                for place in places[::stride]
            ]
            best = stride * int(np.nan_to_num(scores, nan=-np.inf).argmax())
            if stride == 1:
                return int(places[best])
            places = places[max(best - 4 * stride, 0) : best + 4 * stride + 1]


def needs_scorer(scoring: Any) -> bool:
    """Whether thresholds must be scored one by one, which is slow."""
    return not (isinstance(scoring, str) and scoring in _SCORES)


def score_cells(
    scoring: Any, classes: np.ndarray, positive: int, cells: Floats
) -> float:
    """The score of predictions with these weights of (tp, fp, fn, tn)."""
    truth, predicted = np.array([[1, 0, 1, 0], [1, 1, 0, 0]]) ^ (1 - positive)
    weights: Floats | None = cells
    if callable(scoring) and (cells % 1 == 0).all() and cells.sum() <= 1e7:
        # A function of the user's own may take no weights.
        truth, predicted = np.repeat([truth, predicted], cells.astype(np.intp), axis=1)
        weights = None
    score = make_score(scoring, classes, truth, weights, positive, False)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return score(np.eye(2)[predicted])  # Precision warns where nothing alerts.


def _warn(text: str) -> None:
    warnings.warn(f"On the held-out rows, {text}.", stacklevel=2)
