"""Boosting rules: how row weights start, and how each member updates them."""

from typing import Protocol

import numpy as np

from .._engine.boosting import weight_updates
from .._typing import Floats, Indices


class BoostingRule(Protocol):
    """What the boosting loop needs of an algorithm."""

    weights: Floats  # of the rows; only their ratios matter
    votes: bool  # True if a member's label counts, not its probabilities
    # After this many useless members in a row, the weights are reset. None is for rules
    # whose members see all rows, so that trying again is unlikely to help.
    patience: int | None

    def reset(self) -> None: ...

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        """Update the weights, and return the member's error and weight.

        A member that is no better than chance gets weight 0, and changes nothing.
        """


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
    """SAMME, which for two classes is discrete AdaBoost."""

    votes = True
    excess: Floats | None = None  # see `M2`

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
    """AdaBoost.M2, which keeps a weight for each pair of a row and a wrong label.

    With two classes a row has one wrong label, so the row weights are enough.

    If the bags give a rare class more than an even share of their weight, the members
    predict it for most rows, and on the whole table none would beat chance. So the
    members are judged on their probabilities divided by `excess`, if that is set.
    """

    votes = False

    def reset(self) -> None:
        super().reset()
        if self.n_classes > 2:
            is_wrong = self.targets[:, None] != np.arange(self.n_classes)
            self.pairs = is_wrong * (self.weights[:, None] / (self.n_classes - 1))

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        if self.excess is not None:
            if values.shape[1] < self.n_classes:
                values = np.column_stack([1 - values, values])
            values = values / self.excess
            values /= values.sum(axis=1, keepdims=True)
        if self.n_classes == 2:
            return super().update(leaves, values)
        return weight_updates.update_pairs(
            self.pairs, self.weights, self.targets, leaves, values, self.rate
        )


class R2(_RowWeights):
    """AdaBoost.R2, for regression."""

    # When R2 fails, the weight has gathered on outliers, so reset it at once.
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
