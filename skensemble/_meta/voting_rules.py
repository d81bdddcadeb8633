"""Rules that combine the outputs of several members, and the choice of weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import rankdata

from .._metrics import Score
from .._typing import Floats

MEAN_RULES = ("hard", "soft", "mean")
WEIGHTED_RULES = (*MEAN_RULES, "borda", "power")

FLOOR = 1e-15  # keeps one zero probability from deciding a product
_GREEDY_STEPS = 25


@dataclass(frozen=True)
class VotingRule:
    """Outputs have the shape (members, rows, columns); for "hard", one-hot votes."""

    name: str
    trim: float = 0.0
    power: float = 1.0

    def values(self, outputs: Floats, weights: Floats | None) -> Floats:
        """Combine the outputs by the rule's statistic."""
        if self.name in ("median", "min", "max"):
            return getattr(np, self.name)(outputs, axis=0)
        if self.name == "trimmed":
            cut = int(self.trim * len(outputs))
            outputs = np.sort(outputs, axis=0)[cut : len(outputs) - cut]
        if weights is None:
            return outputs.mean(axis=0)
        pairs = zip(weights, outputs, strict=True)
        return sum(weight * output for weight, output in pairs) / weights.sum()

    def shares(self, outputs: Floats, weights: Floats | None) -> Floats:
        """Combine the outputs, and normalise them to probabilities."""
        if self.name in ("product", "power"):
            return self._from_logarithms(outputs, weights)
        if self.name == "borda":
            outputs = rankdata(outputs, axis=2) - 1
        support = self.values(outputs, weights)
        return support if self.name in MEAN_RULES else normalized(support)

    def _from_logarithms(self, outputs: Floats, weights: Floats | None) -> Floats:
        is_floored = self.name == "product" or self.power <= 0
        with np.errstate(divide="ignore"):
            logs = np.log(np.maximum(outputs, FLOOR if is_floored else 0))
        if self.name == "product":
            support = logs.sum(axis=0)
        elif self.power == 0:
            support = self.values(logs, weights)
        else:
            factors = None if weights is None else weights[:, None, None]
            support = logsumexp(self.power * logs, axis=0, b=factors) / self.power
        return softmax(support, axis=1)


def normalized(support: Floats) -> Floats:
    """Rows that sum to 1. A row of zeros becomes uniform."""
    support = np.where(support.any(axis=1, keepdims=True), support, 1.0)
    return support / support.sum(axis=1, keepdims=True)


def greedy_weights(
    outputs: Floats,
    score: Score,
    join: Callable[[Floats, Floats], Floats] | None = None,
) -> Floats:
    """Forward selection with replacement: the shares at the best of its steps.

    Without `join`, outputs are averaged. See Caruana et al., "Ensemble selection from
    libraries of models", 2004.
    """
    counts, total, steps = np.zeros(len(outputs)), np.zeros_like(outputs[0]), []
    for size in range(1, _GREEDY_STEPS + 1):
        trials = counts + np.eye(len(outputs))
        mixes = (
            (join(outputs[trial > 0], trial[trial > 0]) for trial in trials)
            if join
            else ((total + output) / size for output in outputs)
        )
        scores = np.array([score(mix) for mix in mixes])
        scores[np.isnan(scores)] = -np.inf
        counts, total = trials[scores.argmax()], total + outputs[scores.argmax()]
        steps.append((scores.max(), counts))
    best = max(steps, key=lambda step: step[0])[1]
    return best / best.sum()
