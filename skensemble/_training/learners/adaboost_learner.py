"""Members that are AdaBoost on engine trees, all on the data binned once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.features import Features
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import Stream
from ..._model.forest import Forest, one_hot, to_shares
from ..._sampling.bag import Bag
from ..._sampling.plans import BoostedBootstrap, all_rows
from ..._storage import stored_as
from ..._typing import Floats, Indices
from ..adaboost_rules import R2, Samme
from ..boosting_loop import Booster, boost, from_decision, to_decision, to_probabilities
from .protocols import add_outputs, source_of
from .tree_learner import TreeLearner, TreeTrainer


def adaboost_parts(
    loss: str | None,
    rate: float,
    targets: np.ndarray,
    weights: Floats | None,
    n_classes: int,
) -> tuple[Any, Any]:
    """The rule and the sampler: of SAMME, or with a loss, of AdaBoost.R2."""
    if loss is None:
        return Samme(targets, weights, rate, n_classes), all_rows(len(targets), None)
    return R2(targets, weights, rate, loss), BoostedBootstrap(len(targets))


@dataclass(eq=False)
class AdaBoostLearner:
    member: Any  # a Recipe
    n_rounds: int
    rate: float
    loss: str | None  # None for classes
    on_engine = True

    def trainer(self, data: TrainingData, n_columns: int) -> "AdaBoostTrainer":
        return AdaBoostTrainer(self, data, n_columns)


class _TreesOnBag:
    """Boosts within one bag: its rows are all the rows there are."""

    def __init__(
        self, trees: TreeTrainer, data: TrainingData, bag: Bag, columns: Indices | None
    ) -> None:
        self.trees, self.columns, self.size = trees, columns, bag.size
        self.table = trees.table_of(data, bag)
        trees.smooth_leaves(data, bag)
        self.targets = data.targets[bag.origins()]
        self.factors = None
        if trees.class_weight is not None:
            self.factors = trees.class_factors(self.targets, bag)
        self.drop_last, self.finish = trees.drop_last, trees.finish

    def fit(self, bag: Bag, stream: Stream, columns: Indices | None = None) -> Bag:
        weights: np.ndarray = bag.weights
        if len(weights) < len(self.table):
            weights = np.bincount(bag.rows, weights, len(self.table))
        if self.factors is not None:
            weights = weights * self.factors
        self.trees.grow_on(self.table, weights, stream.seed(), self.columns, self.size)
        return bag

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        return self.trees.outputs_on(self.table)


class AdaBoostTrainer:
    def __init__(
        self, learner: AdaBoostLearner, data: TrainingData, n_columns: int
    ) -> None:
        assert isinstance(learner.member, TreeLearner)
        self.learner, self.data = learner, data
        self.trees = learner.member.trainer(data, n_columns)
        self.members = BoostedMembers([], [])

    def expect_biased_bags(self) -> None:
        self.trees.expect_biased_bags()

    def fit(self, bag: Bag, stream: Stream, columns: Indices | None = None) -> Bag:
        data, own = source_of(bag, self.data)
        trainer: Any = _TreesOnBag(self.trees, data, own, columns)
        rule, sampler = adaboost_parts(
            self.learner.loss,
            self.learner.rate,
            trainer.targets,
            own.weights,
            data.n_outputs,
        )
        seed = stream.seed()
        booster, _, _ = boost(trainer, rule, sampler, self.learner.n_rounds, seed)
        self.members.boosters.append(booster)
        self.members.seeds.append(seed)
        return bag

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        return self.data.X.all_rows, self.members.output(-1, self.data.X)

    def finish(self) -> "BoostedMembers":
        return self.members


@stored_as("boosted members")
@dataclass(eq=False)
class BoostedMembers:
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
        return replace(booster, members=booster.members.on_columns(columns))

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        booster = self.boosters[member]
        if booster.votes:
            output = to_probabilities(*booster.scores(X))
        else:
            output = booster.median(X)
        return output if rows is None else output[rows]

    def vote(self, member: int, X: Features) -> Floats:
        output = self.output(member, X)
        return one_hot(output.argmax(axis=1), output.shape[1])

    def decision(self, member: int, X: Features) -> Floats:
        return to_decision(*self.boosters[member].scores(X))

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        return add_outputs(self, X, weights, votes, n_threads)

    def importances(self, weights: Floats | None = None) -> Floats:
        each = [
            booster.members.importances(booster.weights) for booster in self.boosters
        ]
        return to_shares(np.average(each, axis=0, weights=weights))

    @cached_property
    def pooled(self) -> Booster:
        """All weak learners in one vote, which weighs as much as the mean booster."""
        return Booster(
            Forest.join([booster.members for booster in self.boosters]),
            np.concatenate([booster.weights for booster in self.boosters]) / len(self),
            np.concatenate([booster.errors for booster in self.boosters]),
            votes=True,
        )


@dataclass(eq=False)
class BoosterVotes:
    """AdaBoost members, on the engine or not, as the terms of one pooled vote."""

    members: Any

    def __len__(self) -> int:
        return len(self.members)

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        """The support for each class, and in a last column the total weight."""
        if isinstance(self.members, BoostedMembers):
            scores, total = self.members.boosters[member].scores(X)
        else:
            total = self.members.estimators[member].estimator_weights_.sum()
            scores = from_decision(self.members.decision(member, X), total)
        output = np.column_stack([scores, np.full(len(scores), total)])
        return output if rows is None else output[rows]
