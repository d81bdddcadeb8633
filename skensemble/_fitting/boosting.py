"""The one boosting loop, and the model that it makes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.features import Features
from .._engine.draws import Stream
from .._sampling.bag import Sampler
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .members import RoundTrainer
from .rules import Rule

_FAILURES_ON_ALL_ROWS = 3
_FAILURES_OF_DRAWS = 60
_LARGEST_LOGIT = 20.0  # keeps the surest scores apart in float64


@stored_as("booster")
@dataclass(eq=False)
class Booster:
    members: Any
    weights: Floats
    errors: Floats
    votes: bool

    def check(self) -> None:
        require(
            self.weights.shape == (len(self.members),), "weights do not match rounds"
        )

    def scores(self, X: Features) -> tuple[Floats, float]:
        """The weighted support for each class, and the total weight."""
        return self.members.total(X, self.weights, self.votes), self.weights.sum()

    def staged_scores(self, X: Features) -> Iterator[tuple[Floats, float]]:
        answer = self.members.vote if self.votes else self.members.output
        scores = np.zeros(1)
        for member, weight in enumerate(self.weights):
            scores = scores + weight * answer(member, X)
            yield scores, self.weights[: member + 1].sum()

    def outputs(self, X: Features) -> Floats:
        """Each regressor's prediction, in a column of its own."""
        members = range(len(self.members))
        return np.concatenate([self.members.output(i, X) for i in members], axis=1)

    def median(self, X: Features) -> Floats:
        return weighted_median(self.outputs(X), self.weights)[:, None]


def to_probabilities(scores: Floats, total_weight: float) -> Floats:
    """The softmax that minimises the exponential loss, tempered to not saturate."""
    logits = scores / max(total_weight / _LARGEST_LOGIT, 1.0)
    odds = np.exp(logits)
    return odds / (odds @ np.ones((odds.shape[1], 1)))


def to_decision(scores: Floats, total_weight: float) -> Floats:
    """scikit-learn's scale: a vote is 1 for its class and -1 / (K - 1) for others."""
    n_classes = scores.shape[1]
    if n_classes == 1 or total_weight == 0:
        return np.zeros(len(scores)) if n_classes == 2 else np.zeros_like(scores)
    if n_classes == 2:
        return 2 * (scores[:, 1] - scores[:, 0]) / total_weight
    return (n_classes * scores / total_weight - 1) / (n_classes - 1)


def from_decision(decision: Floats, total_weight: float) -> Floats:
    if decision.ndim == 1:
        decision = np.column_stack([-decision, decision]) / 2
    n_classes = decision.shape[1]
    return total_weight * (decision * (n_classes - 1) + 1) / n_classes


def weighted_median(outputs: Floats, weights: Floats) -> Floats:
    order = np.argsort(outputs, axis=1)
    running = np.cumsum(weights[order], axis=1)
    middle = (running >= 0.5 * running[:, -1:]).argmax(axis=1)
    rows = np.arange(len(outputs))
    return outputs[rows, order[rows, middle]]


def boost(
    trainer: RoundTrainer,
    rule: Rule,
    sampler: Sampler,
    n_rounds: int,
    seed: int,
    on_round: Callable[[], object] | None = None,
) -> tuple[Booster, list[int], dict[int, Indices]]:
    """Boost, and also return each round's stream index and the adaptive bags.

    A round no better than chance is tried again. A rule with `patience` draws its rows,
    so the failure or perfection of a member may be luck, and neither ends the loop. If
    no member is of any use, the last is kept with weight 0.
    """
    weights: list[float] = []
    errors, indices, adaptive = [], [], {}
    most_failures = _FAILURES_OF_DRAWS if rule.patience else _FAILURES_ON_ALL_ROWS
    n_failures, index = 0, -1
    while len(weights) < n_rounds and n_failures < most_failures:
        index += 1
        stream = Stream(seed, index)
        bag = trainer.fit(sampler.draw(stream, len(weights), rule.weights), stream)
        error, weight = rule.update(*trainer.last_outputs(rule.votes))
        n_failures = 0 if weight > 0 else n_failures + 1
        if n_failures and (weights or n_failures < most_failures):
            trainer.drop_last()
            if rule.patience and n_failures % rule.patience == 0:
                rule.reset()
            continue
        weights.append(weight)
        errors.append(error)
        indices.append(index)
        if bag.is_adaptive:
            adaptive[index] = bag.seen()
        if on_round:
            on_round()
        if error == 0 and not rule.patience:
            break
    booster = Booster(trainer.finish(), np.array(weights), np.array(errors), rule.votes)
    return booster, indices, adaptive
