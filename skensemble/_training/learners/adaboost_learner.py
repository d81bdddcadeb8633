"""Members that are AdaBoost on engine trees, on the bins of their ensemble."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._data.features import Features
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream
from ..._model.boosted_model import BoostedMembers
from ..._sampling.bag import Bag
from ..._sampling.plans import BoostedBootstrap, all_rows
from ..._typing import Floats, Indices
from ..adaboost_rules import R2, Samme
from ..boosting_loop import boost
from .protocols import Learner, source_of
from .tree_learner import TreeLearner, TreeTrainer


def adaboost_parts(
    loss: str | None,
    rate: float,
    targets: np.ndarray,
    weights: Floats | None,
    n_classes: int,
) -> tuple[Any, Any]:
    """The rule and the sampler of SAMME or, if there is a loss, of AdaBoost.R2."""
    if loss is None:
        return Samme(targets, weights, rate, n_classes), all_rows(len(targets), None)
    return R2(targets, weights, rate, loss), BoostedBootstrap(len(targets))


@dataclass(eq=False)
class AdaBoostLearner:
    member: Learner
    n_rounds: int
    rate: float
    loss: str | None  # None for classes
    on_engine = True

    def trainer(self, data: TrainingData, n_columns: int) -> "AdaBoostTrainer":
        return AdaBoostTrainer(self, data, n_columns)


class _TreesOnBag:
    """A `RoundTrainer` whose training set is one bag of the outer ensemble."""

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

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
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
        self.learner, self.data, self.predicted = learner, data, data.X
        self.trees = learner.member.trainer(data, n_columns)
        self.members = BoostedMembers([], [])

    def expect_biased_bags(self) -> None:
        self.trees.expect_biased_bags()

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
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

    def predict_only(self, rows: Indices) -> None:
        """From now on, `last_outputs` is for these rows."""
        X = self.data.X
        if X.is_sparse:
            self.predicted = X.like(X.select(rows))
        else:
            self.predicted = Features.of_values(X.values[rows], X.schema.n_levels)

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        return self.predicted.all_rows, self.members.output(-1, self.predicted)

    def finish(self) -> "BoostedMembers":
        return self.members
