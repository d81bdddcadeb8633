"""Choosing the confidence threshold of a cascade's stage on held-out rows."""

import numpy as np

from .._typing import Floats

_DEVIATIONS = 1.645  # a one-sided bound at 95%


def running_totals(scores: Floats, *amounts: Floats) -> tuple[Floats, ...]:
    """Each distinct score from the top down, and each amount's total at or above it."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
    return ranked[ends], *(np.cumsum(amount[order])[ends] for amount in amounts)


def threshold_for_error(
    confidences: Floats, is_wrong: np.ndarray, weights: Floats, rate: float
) -> float:
    """The lowest threshold whose error rate is at most `rate`, with 95% confidence."""
    cuts, errors, totals, squares = running_totals(
        confidences, weights * is_wrong, weights, weights**2
    )
    # The score test behind Wilson's bound, on the effective number of rows.
    margins = _DEVIATIONS * np.sqrt(rate * (1 - rate) * squares)
    return _lowest(cuts, errors + margins <= rate * totals)


def threshold_for_loss(confidences: Floats, losses: Floats, allowed: float) -> float:
    """The lowest threshold whose loss, plus a standard error, is within `allowed`."""
    cuts, totals, squares = running_totals(confidences, losses, losses**2)
    return _lowest(cuts, totals + np.sqrt(squares) <= allowed)


def _lowest(cuts: Floats, is_met: np.ndarray) -> float:
    return float(cuts[is_met].min(initial=np.inf))
