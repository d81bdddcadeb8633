"""Boosting rules for errors that differ in cost.

Rows with the same cost form a level, so each rule needs only a few sums for each level.
A member's weight is on SAMME's scale, which is twice that of the papers, and with more
than two classes includes SAMME's term log(K - 1).
"""

import numpy as np

from .._engine.boosting import weight_updates
from .._typing import Floats, Indices
from .adaboost_rules import Samme

# Tables have a row for each level, and columns for correct and wrong predictions.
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
        """Compute the rule's constants, and return each level's starting weight."""
        raise NotImplementedError

    def _factors(self, alpha: float) -> Floats:
        """For each level, the factors on the weights of its correct and wrong rows."""
        raise NotImplementedError

    def _error(self, masses: Floats) -> float:
        right, wrong = masses.sum(axis=0).tolist()
        return wrong / (right + wrong)

    def _weight(self, masses: Floats, error: float) -> float:
        return weight_updates.member_weight(error, self.rate, max(self.n_classes, 2))

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        masses, mostly_wrong = weight_updates.sum_by_outcome(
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
            weight_updates.scale_by_outcome(
                self.weights, self.cells, factors, unchanged
            )
        return error, weight


class AdaC2(CostRule):
    """The costs multiply the weights in every round, and also weigh the error."""

    def _prepare(self) -> Floats:
        return np.ones_like(self.costs)

    def _error(self, masses: Floats) -> float:
        return super()._error(masses * self.costs)

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        error, weight = super().update(leaves, values)
        if weight == 0:
            # The member was fitted before the costs entered the weights. Discard it,
            # but apply the costs, so that the next one can do better.
            weight_updates.scale_by_outcome(
                self.weights, self.cells, self._factors(0.0), 0
            )
        return error, weight

    def _factors(self, alpha: float) -> Floats:
        return self.costs * np.exp(-alpha * _MARGINS)


class AdaCost(CostRule):
    """A costly row gains more weight when wrong, and loses less when correct.

    The paper's formula for a member's weight is often negative, so AdaBoost's is used.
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
    """A costly row starts with more weight, and each update changes it less.

    The paper's formula for a member's weight stops being positive after a few rounds,
    which would end the boosting. In such a round AdaBoost's formula is used.
    """

    def _prepare(self) -> Floats:
        # Updates are scaled by the cheapest class's mean cost over the row's cost.
        # Using the cheapest row instead would let one row slow down all others.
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
        return self.rate * weight_updates.adauboost_weight(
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
