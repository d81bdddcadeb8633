"""Boosting rules: how row weights start, and how a member changes them."""

from typing import Protocol

import numpy as np

from .._engine.boosting import weight_updates
from .._typing import Floats, Indices


class BoostingRule(Protocol):
    weights: Floats  # of the rows; only their ratios matter
    votes: bool  # a member's label counts, not its probabilities
    # How many useless members in a row reset the weights. None ends the boosting.
    patience: int | None

    def reset(self) -> None: ...

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        """The member's error and weight. A useless member gets 0, and no effect."""


class _RowWeights:
    votes = False
    patience: int | None = None

    def __init__(
        self, targets: np.ndarray, weights: Floats | None, rate: float
    ) -> None:
        self.targets, self.rate = targets, rate
        weights = np.ones(len(targets)) if weights is None else weights
        self.first_weights = weights / weights.sum()
        self.reset()

    def reset(self) -> None:
        self.weights = self.first_weights.copy()


class Samme(_RowWeights):
    votes = True

    def __init__(
        self, labels: Indices, weights: Floats | None, rate: float, n_classes: int
    ) -> None:
        self.n_classes = n_classes
        super().__init__(labels, weights, rate)

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        return weight_updates.update_rows(
            self.weights,
            self.targets,
            leaves,
            values,
            self.n_classes,
            self.rate,
            self.votes,
        )


class M2(Samme):
    """AdaBoost.M2. With two classes a row has one wrong label, so pairs are rows."""

    votes = False

    def reset(self) -> None:
        super().reset()
        if self.n_classes > 2:
            is_wrong = self.targets[:, None] != np.arange(self.n_classes)
            self.pairs = is_wrong * (self.weights[:, None] / (self.n_classes - 1))

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        if self.n_classes == 2:
            return super().update(leaves, values)
        return weight_updates.update_pairs(
            self.pairs, self.weights, self.targets, leaves, values, self.rate
        )


class R2(_RowWeights):
    # Weights at which R2 fails have run away to the outliers, and more tries only hurt.
    patience = 1

    def __init__(
        self, targets: Floats, weights: Floats | None, rate: float, loss: str
    ) -> None:
        self.loss = loss
        super().__init__(targets, weights, rate)

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        return weight_updates.update_regression(
            self.weights, self.targets, leaves, values, self.loss, self.rate
        )


class Hardness:
    """Members count equally. A row's "weight" is its error, for a sampler to follow."""

    votes = False
    patience: int | None = 1

    def __init__(self, labels: Indices, n_classes: int, accumulates: bool) -> None:
        """The errors are summed over all members so far, or else are the last one's."""
        self.labels, self.n_classes, self.accumulates = labels, n_classes, accumulates
        self.reset()

    def reset(self) -> None:
        self.weights = np.zeros(len(self.labels))

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        if not self.accumulates:
            self.reset()
        weight_updates.add_losses(
            self.weights, self.labels, leaves, values, self.n_classes
        )
        return np.nan, 1.0  # No member is judged by its error.
