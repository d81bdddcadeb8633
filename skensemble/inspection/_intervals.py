"""95% intervals that hold with few rare rows, unequal weights and related rows.

A row's *influence* on a figure is how far the figure falls if the row is left out.
The variance is the sum of squared influences, of rows or of whole groups: a jackknife
that needs no loop.

That variance cannot show an outcome that has not occurred yet, so it is far too small
when errors are few. Each bound of a figure between 0 and 1 therefore allows for one
more observation that goes against it, as Clopper and Pearson's interval does and Fay
and Feuer's does for weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from .._sampling.folds import effective_size
from .._typing import Floats

_TAIL = 0.025
_TINY = 1e-12


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class Spread(NamedTuple):
    variance: float
    design_effect: float  # the variance, over what it would be without groups
    quantile: float  # of Student's t; infinite if one group holds all the evidence


@dataclass
class Design:
    """The weight of each row and, if rows are related, its group, numbered from 0."""

    weights: Floats
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Design":
        if self.groups is None:
            return Design(self.weights[rows], None)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return Design(self.weights[rows], groups)

    def totals(self, values: Floats) -> np.ndarray:
        """The sum in each group. Without groups, each row is one."""
        return values if self.groups is None else np.bincount(self.groups, values)

    def spread(self, *parts: tuple[Floats, Floats]) -> Spread:
        """Of a figure that is a mean over each part, such as the rows of one class.

        A part is each row's influence through it, and each row's weight in it.
        """
        by_row = sum(influence for influence, _ in parts)
        variance = float(np.square(by_row).sum())
        if self.groups is None and not np.ptp(self.weights):
            return Spread(variance, 1.0, -special.ndtri(_TAIL))
        by_group, n_groups = np.zeros(1), np.inf
        for influence, weights in parts:
            sizes = self.totals(weights)
            left = np.maximum(1 - sizes / sizes.sum(), _TINY)
            by_group = by_group + self.totals(influence) / left
            n_groups = min(n_groups, effective(sizes))
        squares = np.square(by_group)
        of_groups = max(variance, squares.sum() * (1 - 1 / n_groups))
        freedom = n_groups - 1
        if squares.sum() > _TINY**2:
            # Satterthwaite's rule: a variance that rests on a few terms is uncertain.
            freedom = min(freedom, 2 * effective(squares))
        quantile = -special.stdtrit(freedom, _TAIL) if freedom > 0.5 else np.inf
        has_effect = self.groups is not None and variance > _TINY**2
        effect = of_groups / variance if has_effect else 1.0
        return Spread(of_groups, effect, quantile)

    def next_weight(self, seen: Floats, possible: Floats, effect: float) -> float:
        """The weight that one more row or group with some outcome would bring.

        `seen` and `possible` are the weights that have the outcome and that could have
        it. The fewer have it, the more is assumed that a whole group has it at once.
        """
        whole = typical(self.totals(possible if possible.any() else self.weights))
        if not seen.any():
            return whole
        as_seen = effect * float(seen @ self.weights / seen.sum())
        return as_seen * (whole / as_seen) ** (1 / (1 + effective(self.totals(seen))))


def typical(weights: Floats) -> float:
    """The mean weight, itself weighted."""
    return float(weights @ weights / weights.sum())


def effective(weights: Floats) -> float:
    """The effective sample size, also of weights whose squares would underflow."""
    return effective_size(weights / weights.max())


class Total(NamedTuple):
    """A sum of weights, taken to follow a gamma distribution."""

    mean: float
    variance: float
    next_weight: float

    def with_one_more(self) -> "Total":
        extra = self.next_weight
        return Total(self.mean + extra, self.variance + extra**2, extra)

    @property
    def shape(self) -> float:
        return 1 / max(self.variance / self.mean**2, _TINY)


def share_of(own: Total, other: Total, quantile: float) -> Estimate:
    """The share of one total in two. For counts, this is Clopper and Pearson's."""
    tail = special.ndtr(-quantile)

    def least(own: Total, other: Total) -> float:
        if own.mean < _TINY * other.mean or tail < _TINY:
            return 0.0
        other = other.with_one_more()
        point = special.betaincinv(own.shape, other.shape, tail)
        part = point * own.mean / own.shape
        return float(part / (part + (1 - point) * other.mean / other.shape))

    value = own.mean / (own.mean + other.mean)
    low, high = least(own, other), 1 - least(other, own)
    return Estimate(value, min(low, value), max(high, value))


def proportion(
    design: Design, values: np.ndarray, of_own: np.ndarray, of_other: np.ndarray
) -> Estimate:
    """A weighted mean of values from 0 to 1, in which rows of value NaN take no part.

    The two masks hold the rows that could have had the value 1, and the value 0.
    """
    weights = np.where(np.isnan(values), 0, design.weights)
    if not weights.any():
        return UNDEFINED
    values = np.nan_to_num(values)
    sides = weights * values, weights * (1 - values)
    total = weights.sum()
    value = sides[0].sum() / total
    spread = design.spread((weights * (values - value) / total, weights))
    # Scale the variances of the two sides so that they give that of their log ratio.
    scale = 1.0
    if _TINY < value < 1 - _TINY:
        apart = sum(1 / effective(side) for side in sides)
        scale = spread.variance / (value * (1 - value)) ** 2 / apart
    own, other = (
        Total(
            float(side.sum()),
            float(scale * (side @ side)),
            design.next_weight(side, design.weights * possible, spread.design_effect),
        )
        for side, possible in zip(sides, (of_own, of_other), strict=True)
    )
    return share_of(own, other, spread.quantile)


def bounded(value: float, spread: Spread, next_share: float) -> Estimate:
    """For a figure from 0 to 1 that one more observation could move by a share."""
    value = min(max(value, 0.0), 1.0)
    is_inside = _TINY < value < 1 - _TINY
    scale = spread.variance / (value * (1 - value)) if is_inside else next_share
    own, other = (Total(side, side * scale, next_share) for side in (value, 1 - value))
    return share_of(own, other, spread.quantile)


def unbounded(value: float, variance: float, quantile: float) -> Estimate:
    margin = quantile * np.sqrt(variance)
    return Estimate(float(value), float(value - margin), float(value + margin))
