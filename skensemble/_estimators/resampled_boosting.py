"""AdaBoost.M2 with the classes resampled anew for each round."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from .._data.training_data import TrainingData, moderate
from .._model.boosted_model import Booster
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.class_totals import ClassTotalSampler, excess_in_bags
from .._sampling.class_weights import ClassWeightSampler
from .._sampling.generic_sampler import GenericSampler, with_strategy
from .._sampling.history import DrawHistory
from .._sampling.strategy import require_two_classes
from .._training.adaboost_rules import M2, BoostingRule, Samme
from .._training.early_stopping import ValidationSet
from .._typing import Indices
from .adaboost import BaseWeightBoosting
from .base_boosting import BaseBoostingClassifier
from .decision_tree import DecisionTreeClassifier
from .decorators import parameters, public


@parameters
class BaseResampledBoosting(BaseBoostingClassifier[Booster], BaseWeightBoosting):
    """The base of boosters that resample. A subclass implements `_sampler`."""

    _families = ("balancing",)
    _records_rows = True
    _member_features: ClassVar[str | None] = "sqrt"
    _attributes = """
        estimators_samples_ : list of ndarray
            The real rows that each member saw, as often as they were drawn.
        """

    _: KW_ONLY
    balancing_schedule: str = "uniform"
    algorithm: str = "M2"
    sampling_strategy: Any = "auto"

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=6, max_features=self._member_features)

    def _sampler(self, data: TrainingData) -> Sampler:
        raise NotImplementedError

    def _rule_and_sampler(self, data: TrainingData) -> tuple[BoostingRule, Sampler]:
        sampler = self._sampler(data)
        weights = data.weights
        rule_class: type[Samme] = M2
        in_bag, factors = sampler.bag_sizes(), np.ones(data.n_outputs)
        if self.algorithm == "SAMME":
            sampler = ClassTotalSampler(sampler, data.targets)
            rule_class, weights = Samme, sampler.starting_weights(weights, in_bag)
        if self.class_weight is not None:
            sampler = ClassWeightSampler(sampler, data, self.class_weight)
            weights = sampler.starting_weights(weights, in_bag)
            factors = moderate(sampler.factors(in_bag))
        rule = rule_class(data.targets, weights, self.learning_rate, data.n_outputs)
        drawn = sampler.class_sampler.drawn_sizes()
        rule.patience, rule.excess = 3, excess_in_bags(data, drawn, in_bag, factors)
        return rule, sampler

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        **options: Any,
    ) -> None:
        super()._boost(data, seed, validation, **options)
        may_be_short = self.n_iter_no_change or options["reporter"].has_stopped
        is_short = len(self) < self.n_estimators and not may_be_short
        if is_short or not self._model.weights.any():
            warnings.warn(
                f"{type(self).__name__} kept {len(self)} of {self.n_estimators} "
                "rounds: no further member beat chance, on any of many draws.",
                stacklevel=4,
            )

    def _histories(self) -> list[DrawHistory]:
        self._fitted()
        return [self._history]

    @property
    def estimators_samples_(self) -> list[Indices]:
        return [self._history.seen(member) for member in range(len(self))]


@public
class RUSBoostClassifier(BaseResampledBoosting):
    """Boosting with random under-sampling of the large classes in each round.

    The default member is a tree of depth 6. A round that is no better than chance is
    drawn again. After 60 such draws in a row, boosting ends with a warning.

    References
    ----------
    Seiffert, Khoshgoftaar, Van Hulse and Napolitano, "RUSBoost: A Hybrid Approach to
    Alleviating Class Imbalance", 2010.
    """

    _member_features = None

    _: KW_ONLY
    replacement: bool = False

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.undersampling(
            data,
            self.sampling_strategy,
            self.replacement,
            n_scheduled=self._schedule_length(),
        )


@public
class SMOTEBoostClassifier(BaseResampledBoosting):
    """Boosting in which each round sees all rows, and new SMOTE rows of small classes.

    A synthetic row gets the mean weight, and is used for one round only. The default
    member is a tree of depth 6 that tries the square root of the number of columns at
    each split.

    References
    ----------
    Chawla, Lazarevic, Hall and Bowyer, "SMOTEBoost: Improving Prediction of the
    Minority Class in Boosting", 2003.
    """

    _uses_smote = True

    _: KW_ONLY
    k_neighbors: int = 5

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.all_rows_and_smote(
            data, self.sampling_strategy, self._schedule_length(), self.k_neighbors
        )


@public
class RAMOBoostClassifier(BaseResampledBoosting):
    """SMOTEBoost that makes more synthetic rows around the hard rows of a class.

    A row is chosen as the seed of a synthetic row in proportion to its boosting weight,
    times a score that rises with the number of other classes' rows among its
    `m_neighbors` nearest rows. The default member is that of `SMOTEBoostClassifier`.

    This departs from the paper in three ways. The paper draws a weighted bootstrap
    sample in each round, searches neighbours within it, and fits the member without
    weights; here the member gets all rows with their boosting weights, and neighbours
    are searched once, on standardised columns. The paper adds twice the size of the
    minority class; here `sampling_strategy` sets the number, and by default balances
    the classes. And the paper's member is a neural network, boosted for 20 rounds.

    References
    ----------
    Chen, He and Garcia, "RAMOBoost: Ranked Minority Oversampling in Boosting", 2010.
    """

    _uses_smote = True

    _: KW_ONLY
    k_neighbors: int = 10
    m_neighbors: int = 5
    alpha: float = 0.3

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.all_rows_and_smote(
            data,
            self.sampling_strategy,
            self._schedule_length(),
            self.k_neighbors,
            (self.m_neighbors, self.alpha),
        )


@public
class ResampleBoostClassifier(BaseResampledBoosting):
    """Boosting in which any sampler resamples the rows anew for each round.

    A real row keeps its boosting weight. A new row gets the mean weight, and is used
    for one round only. The default member is that of `SMOTEBoostClassifier`.
    """

    _families = ("resample boost",)

    _: KW_ONLY
    sampler: Any = None

    def _given_sampler(self) -> Any:
        return self.sampler

    def _sampler(self, data: TrainingData) -> Sampler:
        strategy, n_scheduled = self.sampling_strategy, self._schedule_length()
        if self.sampler is None:
            return plans.repeating_small_classes(data, strategy, n_scheduled)
        require_two_classes(data)
        whole = plans.all_rows(data.n_rows, None)
        template = with_strategy(self.sampler, strategy)
        return GenericSampler(data, whole, template, n_scheduled)
