"""The model of the AdaBoost family: members with a weight each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data.features import Features
from .._engine.common.quantiles import row_medians
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .forest import Forest, one_hot, to_shares
from .generic_members import GenericMembers
from .links import votes_from_decision, votes_to_decision, votes_to_probabilities
from .members import EnsembleModel, Members, StagedPredictor, add_outputs
from .staged_cache import with_staged_cache


@stored_as("booster")
@dataclass(eq=False)
class Booster(EnsembleModel):
    """Members with their weights, and their errors on the training rows."""

    members: Members
    weights: Floats
    errors: Floats
    votes: bool  # True if a member's predicted class counts, not its probabilities

    def check(self) -> None:
        require(
            self.weights.shape == (len(self.members),), "weights do not match rounds"
        )

    def scores(self, X: Features) -> tuple[Floats, float]:
        """The weighted votes or probabilities of each class, and the total weight."""
        return self.members.total(X, self.weights, self.votes), self.weights.sum()

    def outputs(self, X: Features, of_classes: bool, n_threads: int = 1) -> Floats:
        return votes_to_probabilities(*self.scores(X)) if of_classes else self.median(X)

    def decision(self, X: Features, n_threads: int = 1) -> Floats:
        return votes_to_decision(*self.scores(X))

    def importances(self) -> Floats:
        return self.members.importances(self.weights)

    @property
    def trees(self) -> Forest:
        """The members of a booster that is known to hold engine trees."""
        assert isinstance(self.members, Forest)
        return self.members

    def stages(self, X: Features, of_classes: bool) -> Iterator[StagedPredictor]:
        staged = StagedVotes(X, self.votes) if of_classes else StagedMedian(X)
        members = with_staged_cache(self.members, X)
        for member, weight in enumerate(self.weights):
            staged.add(members, member, weight)
            yield staged

    def median(self, X: Features) -> Floats:
        """The weighted median of the members' predictions."""
        if isinstance(self.members, Forest):
            each = np.zeros((X.n_rows, len(self.weights)))
            self.members.add_to(each, X, np.ones(len(self.weights)))
            return row_medians(each, self.weights)[:, None]
        *_, staged = self.stages(X, of_classes=False)
        return staged.outputs()


class StagedVotes:
    """The `StagedPredictor` of a weighted vote."""

    def __init__(self, X: Features, votes: bool) -> None:
        self.X, self.votes = X, votes
        self.scores: Floats = np.zeros(1)
        self.weights: list[float] = []

    def add(self, members: Members, index: int, weight: float) -> None:
        answer = members.vote if self.votes else members.output
        self.scores = self.scores + weight * answer(index, self.X)
        self.weights.append(weight)

    def outputs(self) -> Floats:
        return votes_to_probabilities(self.scores, np.sum(self.weights))

    def decision(self) -> Floats:
        return votes_to_decision(self.scores, np.sum(self.weights))


class StagedMedian:
    """The `StagedPredictor` of a weighted median."""

    def __init__(self, X: Features) -> None:
        self.X = X
        self.predictions: list[Floats] = []
        self.weights: list[float] = []

    def add(self, members: Members, index: int, weight: float) -> None:
        self.predictions.append(members.output(index, self.X))
        self.weights.append(weight)

    def outputs(self) -> Floats:
        predictions = np.concatenate(self.predictions, axis=1)
        return row_medians(predictions, np.array(self.weights))[:, None]

    def decision(self) -> Floats:
        raise NotImplementedError("A regressor has no decision function.")


@stored_as("boosted members")
@dataclass(eq=False)
class BoostedMembers:
    """`Members` that are each an AdaBoost model of engine trees."""

    boosters: list[Booster]
    seeds: list[int]

    def __len__(self) -> int:
        return len(self.boosters)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            [booster for part in parts for booster in part.boosters],
            [seed for part in parts for seed in part.seeds],
        )

    def member(self, index: int, columns: Indices | None) -> Booster:
        booster = self.boosters[index]
        return replace(booster, members=booster.trees.on_columns(columns))

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        booster = self.boosters[member]
        output = booster.outputs(X, of_classes=booster.votes)
        return output if rows is None else output[rows]

    def vote(self, member: int, X: Features) -> Floats:
        output = self.output(member, X)
        return one_hot(output.argmax(axis=1), output.shape[1])

    def decision(self, member: int, X: Features) -> Floats:
        return self.boosters[member].decision(X)

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        return add_outputs(self, X, weights, votes, n_threads)

    def importances(self, weights: Floats | None = None) -> Floats:
        each = [booster.importances() for booster in self.boosters]
        return to_shares(np.average(each, axis=0, weights=weights))

    @cached_property
    def pooled(self) -> Booster:
        """All weak learners as one booster, with the mean of the total weights."""
        return Booster(
            Forest.join([booster.trees for booster in self.boosters]),
            np.concatenate([booster.weights for booster in self.boosters]) / len(self),
            np.concatenate([booster.errors for booster in self.boosters]),
            votes=True,
        )


@dataclass(eq=False)
class BoosterVotes:
    """The raw votes of AdaBoost members, so that any subset of them can be pooled."""

    members: BoostedMembers | GenericMembers

    def __len__(self) -> int:
        return len(self.members)

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        """The weighted votes for each class, and in a last column the total weight."""
        if isinstance(self.members, BoostedMembers):
            scores, total = self.members.boosters[member].scores(X)
        else:
            total = self.members.estimators[member].estimator_weights_.sum()
            scores = votes_from_decision(self.members.decision(member, X), total)
        output = np.column_stack([scores, np.full(len(scores), total)])
        return output if rows is None else output[rows]
