"""Ensembles that draw each bag from the rows that the earlier members found hard."""

import math
from dataclasses import KW_ONLY
from typing import Any

from .._data.features import Features
from .._data.training_data import TrainingData
from .._model.boosted_model import Booster
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.class_weights import ClassWeightSampler
from .._sampling.hardness import BalanceCascadeSampler, SelfPacedSampler
from .._sampling.history import DrawHistory
from .._training.boosting_loop import boost
from .._training.hardness_rule import Hardness
from .._training.learners.generic_learner import GenericLearner
from .._training.learners.protocols import Learner
from .._typing import Floats, Indices
from .adaboost import AdaBoostClassifier, engine_tree_or_adaboost
from .base_ensemble import BaseEnsemble
from .decision_tree import DecisionTreeClassifier
from .decorators import parameters, public
from .mixins import ClassificationMixin

_LARGE_TABLE, _LARGE_CLASS = 100_000, 1000


@parameters
class BaseSequentialEnsemble(ClassificationMixin, BaseEnsemble[Booster]):
    """The members are fitted one after another in the boosting loop, and averaged."""

    _families = ("balancing",)
    _attributes = """
        estimators_samples_ : list of ndarray
            The rows that each member saw, as often as they were drawn.
        """

    estimator: Any = None
    n_estimators: int = 50
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    replacement: bool = False
    class_weight: Any = None

    def _engine_member(self, member: Any) -> Any:
        return engine_tree_or_adaboost(member)

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(member)

    def _rule(self, data: TrainingData) -> Hardness:
        raise NotImplementedError

    def _learner_for(self, data: TrainingData) -> Learner:
        return self._choose_member()

    def _fit(self, data: TrainingData) -> None:
        member = self._learner_for(data)
        if member.on_engine:
            data.drop_constant_weights()
        rule = self._rule(data)
        sampler: Sampler = rule.sampler
        if self.class_weight is not None:
            sampler = ClassWeightSampler(sampler, data, self.class_weight)
        trainer, seed = member.trainer(data, data.X.n_columns), self._draw_seed()
        # The bags favour hard rows, so they do not show where most rows go.
        trainer.expect_biased_bags()
        rule.trainer = trainer if member.on_engine else None
        with self._progress(self.n_estimators) as on_round:
            self._model, indices, adaptive = boost(
                trainer,
                rule,
                sampler,
                self.n_estimators,
                seed,
                on_round,
                records_rows=True,
            )
        self._history = DrawHistory.of(data, sampler, seed, indices, adaptive)

    def _outputs(self, X: Features) -> Floats:
        return self._model.members.total(X) / len(self)

    def _histories(self) -> list[DrawHistory]:
        self._fitted()
        return [self._history]

    @property
    def estimators_samples_(self) -> list[Indices]:
        return [self._history.seen(member) for member in range(len(self))]

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().members.importances()


@public
class SelfPacedEnsembleClassifier(BaseSequentialEnsemble):
    """Under-sampling that moves from the easy rows of a large class to the hard ones.

    A row's hardness is the mean error of the members so far. The rows are put into bins
    by hardness. Early members draw mostly from the easy bins, and the last draws
    equally from each. The default member is a Hellinger tree with at least two rows in
    a leaf. From 100,000 rows and 1,000 of each class, it has ten, and tries a fifth of
    the columns at a split (at least four).

    Without `replacement`, a bin that has too few rows is taken whole, and the other
    bins make up the difference.

    References
    ----------
    Liu, Cao, Gao, Bian, Chen, Chang and Liu, "Self-paced Ensemble for Highly
    Imbalanced Massive Data Classification", 2020.
    """

    _: KW_ONLY
    balancing_schedule: str = "uniform"
    k_bins: int = 5

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(criterion="hellinger", min_samples_leaf=2)

    def _learner_for(self, data: TrainingData) -> Learner:
        member = self._choose_member()
        is_large = (
            data.n_rows >= _LARGE_TABLE and data.class_sizes.min() >= _LARGE_CLASS
        )
        if self.estimator is None and is_large:
            n_columns = data.X.n_columns
            n_tried = max(math.ceil(n_columns / 5), min(n_columns, 4))
            self.estimator_.set_params(max_features=n_tried, min_samples_leaf=10)
            member = self.estimator_._learner()
        return member

    def _rule(self, data: TrainingData) -> Hardness:
        first = plans.undersampling(
            data,
            self.sampling_strategy,
            self.replacement,
            n_scheduled=self._schedule_length(),
        )
        sampler = SelfPacedSampler(first, self.n_estimators, self.k_bins)
        return Hardness(data.targets, data.n_outputs, sampler, accumulates=True)


@public
class BalanceCascadeClassifier(BaseSequentialEnsemble):
    """Under-sampling from a pool that loses its easiest rows after each member.

    The pool shrinks by the same share each time, down to the size of a bag. The default
    member is AdaBoost with 20 trees of depth 4.

    The members' probabilities are averaged. The paper also shifts each member's
    threshold, which is left out here because it would label most rows positive.

    References
    ----------
    Liu, Wu and Zhou, "Exploratory Undersampling for Class-Imbalance Learning", 2009.
    """

    n_estimators: int = 10

    def _default_member(self) -> Any:
        return AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), n_estimators=20)

    def _rule(self, data: TrainingData) -> Hardness:
        first = plans.undersampling(data, self.sampling_strategy, self.replacement)
        sampler = BalanceCascadeSampler(first, self.n_estimators)
        return Hardness(data.targets, data.n_outputs, sampler, accumulates=False)
