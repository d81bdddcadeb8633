"""Passing additive contributions through links and calibration curves."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, log_softmax

from .._typing import Floats

_NEAR = 1e-7  # a score this near its base, in relative terms, has no reliable secant
_MIN_FACTOR = (
    1e-12  # keeps the signs and the order of the columns where a curve is flat
)
_TINY = np.finfo(np.float64).tiny


class Additive(NamedTuple):
    """Scores, each of which is its base plus a value for each column of X."""

    values: Floats  # by row, column and score
    base: Floats  # by score
    totals: Floats  # by row and score


def through_curve(
    scores: Additive, curve: Callable[[Floats], Floats], has_steps: bool = False
) -> Additive:
    """Apply a rising curve to each score, by the rescale rule of DeepLIFT.

    A row's values are multiplied by the curve's mean slope between the base and the
    row's score. On a curve with steps that slope is 0 within a step and has no bound
    across one. There, the part of the values that cancels out gets the mean slope over
    the whole range that they span.
    """
    values, base, totals = scores
    rising, falling = np.maximum(values, 0), np.minimum(values, 0)
    up, down = rising.sum(axis=1), -falling.sum(axis=1)
    cancelled = np.minimum(up, down)
    margin = _NEAR * (np.abs(base) + up + down)
    margin = margin * (np.abs(totals - base) < margin) + has_steps * cancelled
    low, high = np.minimum(totals, base) - margin, np.maximum(totals, base) + margin
    curved = curve(np.concatenate([base[None], totals, low, high]))
    new_base, (new_totals, at_low, at_high) = (
        curved[0],
        curved[1:].reshape(3, *up.shape),
    )
    cancelled *= np.maximum(at_high - at_low, 0) / np.maximum(high - low, _TINY)
    change = new_totals - new_base
    for side, total, net in ((rising, up, change), (falling, down, -change)):
        factors = (np.maximum(net, 0) + cancelled) / np.where(total > 0, total, 1)
        side *= np.maximum(factors, _MIN_FACTOR)[:, None]
    rising += falling
    return Additive(rising, new_base, new_totals)


def through_softmax(scores: Additive) -> Additive:
    """The softmax's Jacobian is exact at the logarithmic mean of two probabilities."""
    start, end = log_softmax(scores.base), log_softmax(scores.totals, axis=1)
    means = (np.exp(np.maximum(start, end)) * exprel(-np.abs(end - start)))[:, None]
    shares = means / means.sum(axis=2, keepdims=True)
    common = (shares * scores.values).sum(axis=2, keepdims=True)
    return Additive(means * (scores.values - common), np.exp(start), np.exp(end))


def through_normalization(rates: Additive) -> Additive:
    """Divide by the sum over the classes. The quotient rule is exact at midpoints."""
    base_sum, sums = rates.base.sum(), rates.totals.sum(axis=1, keepdims=True)
    base, totals = rates.base / base_sum, rates.totals / sums
    common = ((base + totals) / 2)[:, None] * rates.values.sum(axis=2, keepdims=True)
    values = (rates.values - common) / ((base_sum + sums) / 2)[:, None]
    return Additive(values, base, totals)


def weighted_sum(terms: Iterable[Additive], weights: Floats) -> Additive:
    """Only one of the terms need be in memory at a time."""
    sums: list = [0.0, 0.0, 0.0]
    for term, weight in zip(terms, weights, strict=True):
        sums = [total + weight * part for total, part in zip(sums, term, strict=True)]
    return Additive(*sums)
