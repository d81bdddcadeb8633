"""Boosting rules under which errors differ in cost.

Rows of one cost form a level, so a rule is a few sums over levels. A member's weight is
on SAMME's scale, twice that of the papers, and with more classes has SAMME's bonus.
"""

import numpy as np

from .._engine.boosting import weight_updates
from .._typing import Floats, Indices
from .adaboost_rules import Samme

# In a table of levels by outcomes, the first column is for right rows.
_MARGINS = np.array([1.0, -1.0])
_LARGEST_STEP = 100.0  # keeps the factors finite at any learning rate


class CostRule(Samme):
    def __init__(
        self,
        labels: Indices,
        weights: Floats | None,
        rate: float,
        n_classes: int,
        levels: Indices,
        costs: Floats,
        n_rounds: int,
    ) -> None:
        """Row i has the cost `costs[levels[i]]`."""
        self.targets, self.levels, self.n_rounds = labels, levels, n_rounds
        self.costs = costs[:, None] / costs.max()
        self.commonest = int(np.bincount(levels).argmax())
        self.cells = np.empty(len(levels), dtype=np.int32)
        start = self._prepare()[:, 0].take(levels)
        weights = start if weights is None else start * weights
        super().__init__(labels, weights, rate, n_classes)

    def _prepare(self) -> Floats:
        """Work out the rule's constants, and return each level's starting weight."""
        raise NotImplementedError

    def _factors(self, alpha: float) -> Floats:
        """For each level, the factors on its right and its wrong rows."""
        raise NotImplementedError

    def _error(self, masses: Floats) -> float:
        right, wrong = masses.sum(axis=0).tolist()
        return wrong / (right + wrong)

    def _weight(self, masses: Floats, error: float) -> float:
        return weight_updates.member_weight(error, self.rate, max(self.n_classes, 2))

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        masses, mostly_wrong = weight_updates.sum_cells(
            self.weights,
            self.targets,
            self.levels,
            len(self.costs),
            leaves,
            values,
            self.n_classes,
            self.cells,
        )
        error = self._error(masses)
        weight = self._weight(masses, error)
        if weight > 0 and error > 0:
            factors = self._factors(min(weight / 2, _LARGEST_STEP))
            unchanged = 2 * self.commonest + mostly_wrong
            weight_updates.scale_cells(self.weights, self.cells, factors, unchanged)
        return error, weight


class AdaC2(CostRule):
    """The cost multiplies the weights in every round, and weighs the error."""

    def _prepare(self) -> Floats:
        return np.ones_like(self.costs)

    def _error(self, masses: Floats) -> float:
        return super()._error(masses * self.costs)

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        error, weight = super().update(leaves, values)
        if weight == 0:
            # The member has yet to feel the costs, so the update goes on without it.
            weight_updates.scale_cells(self.weights, self.cells, self._factors(0.0), 0)
        return error, weight

    def _factors(self, alpha: float) -> Floats:
        return self.costs * np.exp(-alpha * _MARGINS)


class AdaCost(CostRule):
    """A costly row gains more when wrong, and loses less when right.

    The published weight of a member is often negative, so AdaBoost's stands in.
    """

    def _prepare(self) -> Floats:
        self.slopes = (self.costs - _MARGINS) / 2
        return self.costs

    def _factors(self, alpha: float) -> Floats:
        return np.exp(alpha * self.slopes)


class AsymBoost(CostRule):
    """An equal part of the cost enters the weights before each round."""

    def _prepare(self) -> Floats:
        self.parts = self.costs ** (1 / self.n_rounds)
        return self.parts

    def _factors(self, alpha: float) -> Floats:
        return self.parts * np.exp(-alpha * _MARGINS)


class AdaUBoost(CostRule):
    """A costly row starts heavier, and its weight moves more slowly.

    Within a few rounds the published weight of a member is no longer positive, and
    boosting would end. In such a round AdaBoost's weight stands in.
    """

    def _prepare(self) -> Floats:
        # With a cost for each row, the cheapest row would set the pace of all others.
        totals = np.bincount(self.targets, self.costs[:, 0].take(self.levels))
        cheapest_class = (totals / np.bincount(self.targets)).min()
        self.paces = np.minimum(cheapest_class / self.costs, 1)
        self.slopes = -self.paces * _MARGINS
        return self.costs

    def _weight(self, masses: Floats, error: float) -> float:
        """Minimise the sum of the new weights."""
        least = super()._weight(masses, self._error(masses * self.paces))
        if least == 0 or error == 0:
            return super()._weight(masses, error)
        return self.rate * weight_updates.paced_weight(
            masses, self.paces, self.n_classes, least / self.rate
        )

    def _factors(self, alpha: float) -> Floats:
        return np.exp(alpha * self.slopes)


COST_RULES = {
    "adac2": AdaC2,
    "adacost": AdaCost,
    "adauboost": AdaUBoost,
    "asymboost": AsymBoost,
}
