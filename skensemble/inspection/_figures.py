"""The figures of an evaluation, each with its interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from .._typing import Floats
from ._intervals import (
    UNDEFINED,
    Design,
    Estimate,
    Spread,
    bounded,
    proportion,
    typical,
    unbounded,
)

_LEAST_PROBABILITY = 1e-6  # keeps the log odds of 0 and 1 finite
_MAX_STEPS = 100


@dataclass
class ScoredRows:
    """Rows with a model's answers, from the highest score down."""

    is_positive: np.ndarray
    is_alert: np.ndarray
    scores: Floats | None
    are_probabilities: bool
    design: Design

    def take(self, rows: np.ndarray) -> "ScoredRows":
        return ScoredRows(
            self.is_positive[rows],
            self.is_alert[rows],
            None if self.scores is None else self.scores[rows],
            self.are_probabilities,
            self.design.take(rows),
        )

    @cached_property
    def class_weights(self) -> tuple[Floats, Floats]:
        """Each row's weight as a positive and as a negative. One of the two is 0."""
        weights = self.design.weights
        return weights * self.is_positive, weights * ~self.is_positive

    @cached_property
    def ranks(self) -> np.ndarray:
        """From 0, and equal for equal scores."""
        assert self.scores is not None
        return np.append(0, np.cumsum(self.scores[1:] != self.scores[:-1]))

    @cached_property
    def weights_by_rank(self) -> tuple[np.ndarray, np.ndarray]:
        positive, negative = (np.bincount(self.ranks, w) for w in self.class_weights)
        return positive, negative


def counts(rows: ScoredRows) -> dict[str, int]:
    cells = np.bincount(2 * rows.is_positive + rows.is_alert, minlength=4)
    tn, fp, fn, tp = cells.tolist()
    groups = rows.design.groups
    return {
        "rows": tn + fp + fn + tp,
        **({} if groups is None else {"groups": int(groups.max()) + 1}),
        "positives": tp + fn,
        "alerts": tp + fp,
        "true_positives": tp,
        "false_positives": fp,
        "false_negatives": fn,
        "true_negatives": tn,
    }


def figures(rows: ScoredRows) -> dict[str, Estimate]:
    design, positive, alert = rows.design, rows.is_positive, rows.is_alert
    negative, every = ~positive, np.ones_like(positive)
    can_rank = rows.scores is not None and positive.any() and negative.any()
    can_calibrate = can_rank and rows.are_probabilities

    def rate(hits: np.ndarray, among: np.ndarray, *possible: np.ndarray) -> Estimate:
        return proportion(design, np.where(among, hits, np.nan), *possible)

    return {
        "positive_rate": positive_rate(rows),
        "alert_rate": rate(alert, every, every, every),
        "recall": rate(alert, positive, positive, positive),
        "specificity": rate(~alert, negative, negative, negative),
        "precision": rate(positive, alert, positive, negative),
        "average_precision": _average_precision(rows) if can_rank else UNDEFINED,
        "roc_auc": _roc_auc(rows) if can_rank else UNDEFINED,
        "brier_score": _brier_score(rows) if rows.are_probabilities else UNDEFINED,
        "calibration_slope": _slope(rows) if can_calibrate else UNDEFINED,
        "calibration_intercept": _intercept(rows) if can_calibrate else UNDEFINED,
    }


def positive_rate(rows: ScoredRows) -> Estimate:
    positive = rows.is_positive
    return proportion(rows.design, positive.astype(float), positive, ~positive)


def _brier_score(rows: ScoredRows) -> Estimate:
    positive = rows.is_positive
    return proportion(rows.design, (positive - rows.scores) ** 2, positive, ~positive)


def _next_share(rows: ScoredRows, spread: Spread) -> float:
    """Half of what one more row or group would be of its class, for the rarer class.

    Half, because a new row is as unlikely to rank last as first.
    """
    return 0.5 * max(
        rows.design.next_weight(weights, weights, spread.design_effect) / weights.sum()
        for weights in rows.class_weights
    )


def _roc_auc(rows: ScoredRows) -> Estimate:
    """The influences are DeLong's: the share of the other class that a row beats."""
    positive, negative = (w / w.sum() for w in rows.class_weights)
    own, other = (w / w.sum() for w in rows.weights_by_rank)
    below, above = 1 - other.cumsum() + other / 2, own.cumsum() - own / 2
    area = float(own @ below)
    spread = rows.design.spread(
        (positive * (below[rows.ranks] - area), positive),
        (negative * (above[rows.ranks] - area), negative),
    )
    return bounded(area, spread, _next_share(rows, spread))


def _average_precision(rows: ScoredRows) -> Estimate:
    positive, negative = rows.class_weights
    own, other = rows.weights_by_rank
    found, alerts, total = own.cumsum(), (own + other).cumsum(), own.sum()
    precision = found / alerts
    value = float(own @ precision / total)

    def from_here_down(values: Floats) -> Floats:
        return values[::-1].cumsum()[::-1]

    # A row changes the precision of every positive at or below its rank.
    gain = from_here_down(own * (1 - precision) / alerts)
    loss = from_here_down(own * precision / alerts)
    spread = rows.design.spread(
        (positive * (precision - value + gain)[rows.ranks] / total, positive),
        (-negative * loss[rows.ranks] / total, negative),
    )
    next_share = _next_share(rows, spread)
    estimate = bounded(value, spread, next_share)
    # If negatives weigh more than positives, as after under-sampling, the top ranks
    # may lack them by chance. So the lower bound allows for the excess of one there.
    near_top = negative * loss[rows.ranks]
    heavy = rows.design.next_weight(near_top, negative, 1.0)
    light = rows.design.next_weight(positive, positive, 1.0)
    excess = max(0.0, heavy - light) / 2
    lowered = bounded(
        float(own @ (found / (alerts + excess)) / total), spread, next_share
    )
    return estimate._replace(low=min(estimate.low, lowered.low))


def _log_odds(rows: ScoredRows) -> Floats:
    assert rows.scores is not None
    return logit(rows.scores.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _intercept(rows: ScoredRows) -> Estimate:
    """The shift of the log odds that makes the mean probability the positive rate."""
    log_odds = _log_odds(rows)
    return _last_coefficient(rows, np.ones((1, len(log_odds))), log_odds)


def _slope(rows: ScoredRows) -> Estimate:
    log_odds = _log_odds(rows)
    own, other = log_odds[rows.is_positive], log_odds[~rows.is_positive]
    if own.min() >= other.max() or own.max() <= other.min():
        return UNDEFINED  # The classes do not overlap, so the slope is infinite.
    log_odds -= own.mean()
    unit = log_odds.std()
    columns = np.array([np.ones_like(log_odds), log_odds / unit])
    return Estimate(*(x / unit for x in _last_coefficient(rows, columns, 0.0)))


def _last_coefficient(
    rows: ScoredRows, columns: Floats, offset: Floats | float
) -> Estimate:
    """Of a logistic regression, whose first column is constant.

    scikit-learn's takes no offset, and gives no variance.
    """
    y, design = rows.is_positive, rows.design
    weights = design.weights / design.weights.sum()
    coefficients = np.zeros(len(columns))
    coefficients[0] = logit(weights @ y) - logit(np.sum(weights * expit(offset)))
    reach, previous = 2.0, np.zeros(len(columns))
    for _ in range(_MAX_STEPS):
        fitted = expit(coefficients @ columns + offset)
        gradients, hessians = weights * (y - fitted), weights * fitted * (1 - fitted)
        inverse = np.linalg.pinv((columns * hessians) @ columns.T)
        step = inverse @ (columns @ gradients)
        if (length := np.abs(step).max()) < 1e-7:
            break
        # Newton's steps overshoot where the loss is flat, so limit them, and more
        # tightly after each turn.
        reach *= 0.5 if step @ previous < 0 else 1.5
        previous = step * min(1, reach / length)
        coefficients += previous
    else:
        return UNDEFINED
    effects = inverse[-1] @ columns
    leverages = hessians * np.einsum("in,in->n", inverse @ columns, columns)
    influences = gradients * effects / np.maximum(1 - leverages, 0.01)
    spread = design.spread((influences, hessians * effects**2))
    # With few positives the residuals may be small by chance, unlike their expectation.
    own, other = (typical(w) / design.weights.sum() for w in rows.class_weights)
    expected = (hessians * (own * (1 - fitted) + other * fitted)) @ effects**2
    variance = max(spread.variance, expected * spread.design_effect)
    if min(np.count_nonzero(design.totals(w)) for w in rows.class_weights) < 2:
        return unbounded(coefficients[-1], np.inf, spread.quantile)
    return unbounded(coefficients[-1], variance, spread.quantile)
