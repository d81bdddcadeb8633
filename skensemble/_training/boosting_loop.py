"""The one boosting loop, and the model that it makes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._data.features import Features
from .._engine.common.cancellation import raise_if_cancelled
from .._engine.common.quantiles import row_medians
from .._engine.sampling.random_draws import Stream
from .._model.forest import Forest
from .._model.staged_cache import in_turn
from .._sampling.bag import Sampler
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .adaboost_rules import BoostingRule
from .learners.protocols import RoundTrainer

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

    def stages(self, X: Features, of_classes: bool) -> Iterator["StagedPredictor"]:
        staged = StagedVotes(X, self.votes) if of_classes else StagedMedian(X)
        members = in_turn(self.members, X)
        for member, weight in enumerate(self.weights):
            staged.add(members, member, weight)
            yield staged

    def median(self, X: Features) -> Floats:
        if isinstance(self.members, Forest):
            each = np.zeros((X.n_rows, len(self.weights)))
            self.members.add_to(each, X, np.ones(len(self.weights)))
            return row_medians(each, self.weights)[:, None]
        *_, staged = self.stages(X, of_classes=False)
        return staged.outputs()


class StagedPredictor(Protocol):
    """A booster's answers for some rows, round by round."""

    def add(self, members: Any, index: int, weight: float) -> None:
        """Take in round `index` of these members."""

    def outputs(self) -> Floats:
        """A column for each class, or one for the target."""


class StagedVotes:
    def __init__(self, X: Features, votes: bool) -> None:
        self.X, self.votes = X, votes
        self.scores: Floats = np.zeros(1)
        self.weights: list[float] = []

    def add(self, members: Any, index: int, weight: float) -> None:
        answer = members.vote if self.votes else members.output
        self.scores = self.scores + weight * answer(index, self.X)
        self.weights.append(weight)

    def outputs(self) -> Floats:
        return to_probabilities(self.scores, np.sum(self.weights))

    def decision(self) -> Floats:
        return to_decision(self.scores, np.sum(self.weights))


class StagedMedian:
    def __init__(self, X: Features) -> None:
        self.X = X
        self.predictions: list[Floats] = []
        self.weights: list[float] = []

    def add(self, members: Any, index: int, weight: float) -> None:
        self.predictions.append(members.output(index, self.X))
        self.weights.append(weight)

    def outputs(self) -> Floats:
        predictions = np.concatenate(self.predictions, axis=1)
        return row_medians(predictions, np.array(self.weights))[:, None]


class Callback(Protocol):
    def is_done(self, members: Any, error: float, weight: float) -> bool:
        """Look at the members of one more round."""

    def count_kept(self, n_rounds: int) -> int:
        """How many of these rounds the model should have."""


def temperature(total_weight: float) -> float:
    return max(total_weight / _LARGEST_LOGIT, 1.0)


def to_probabilities(scores: Floats, total_weight: float) -> Floats:
    """The softmax that minimises the exponential loss, tempered to not saturate."""
    logits = scores / temperature(total_weight)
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


def boost(
    trainer: RoundTrainer,
    rule: BoostingRule,
    sampler: Sampler,
    n_rounds: int,
    seed: int,
    on_round: Callable[[], object] | None = None,
    callbacks: Sequence[Callback] = (),
    first: int = 0,
) -> tuple[Booster, list[int], dict[int, Indices]]:
    """Boost, and also return each round's stream index and the adaptive bags.

    A round no better than chance is tried again. A rule with `patience` draws its rows,
    so the failure or perfection of a member may be luck, and neither ends the loop. If
    no member is of any use, the last is kept with weight 0. A watcher may end the
    loop, and take rounds back. A warm start gives its `first` stream index.
    """
    weights: list[float] = []
    errors, indices, adaptive, finished = [], [], {}, []
    most_failures = _FAILURES_OF_DRAWS if rule.patience else _FAILURES_ON_ALL_ROWS
    n_failures, index = 0, first - 1
    while len(weights) < n_rounds and n_failures < most_failures:
        raise_if_cancelled()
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
        if callbacks:
            finished.append(trainer.finish())
        stops = [each.is_done(finished[-1], error, weight) for each in callbacks]
        if any(stops) or (error == 0 and not rule.patience):
            break
    kept = slice(
        min((each.count_kept(len(weights)) for each in callbacks), default=None)
    )
    members = finished[0].join(finished[kept]) if callbacks else trainer.finish()
    booster = Booster(
        members, np.array(weights[kept]), np.array(errors[kept]), rule.votes
    )
    return booster, indices[kept], adaptive
