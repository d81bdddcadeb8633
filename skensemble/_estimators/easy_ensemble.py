"""Boosters inside a bagger."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
import sklearn.ensemble

from .._data.features import Features
from .._data.training_data import TrainingData
from .._sampling import plans
from .._sampling.bag import Sampler
from .._training.averaging_loop import AveragedModel
from .._training.boosting_loop import temperature, to_decision, to_probabilities
from .._training.learners.adaboost_learner import BoostedMembers, BoosterVotes
from .._typing import Floats
from .adaboost import AdaBoostClassifier
from .any_member import BalancingClassifier
from .base import public
from .decision_tree import DecisionTreeClassifier
from .scheduled import Scheduled

_ADABOOSTS = (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)


@public
class EasyEnsembleClassifier(BalancingClassifier, Scheduled):
    """AdaBoost on each of several under-sampled sets.

    The default member is AdaBoost with 20 trees of depth 4. The weak learners of
    AdaBoost members are pooled into one weighted vote; other members are averaged.

    References
    ----------
    Liu, Wu and Zhou, "Exploratory Undersampling for Class-Imbalance Learning", 2009.
    """

    n_estimators: int = 10
    estimator: Any = None
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    replacement: bool = False

    def _default_member(self) -> Any:
        return AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), n_estimators=20)

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.undersampling(
            data,
            self.sampling_strategy,
            self.replacement,
            n_scheduled=self._schedule_length(),
        )

    def _pools(self) -> bool:
        return isinstance(self.estimator_, _ADABOOSTS)

    def _pooled_scores(self, members: Any, X: Features) -> tuple[Floats, float]:
        if isinstance(members, BoostedMembers):
            return members.pooled.scores(X)
        votes = BoosterVotes(members)
        mean: Any = sum(votes.output(i, X) for i in range(len(votes))) / len(votes)
        return mean[:, :-1], mean[0, -1]

    def _terms(self) -> AveragedModel:
        if not self._pools():
            return self._model
        return replace(self._model, members=BoosterVotes(self._model.members))

    def _from_means(self, means: Floats) -> Floats:
        if not self._pools():
            return means
        # Each row has its own boosters, and so its own total weight.
        temperatures = np.array([temperature(total) for total in means[:, -1]])
        return to_probabilities(means[:, :-1] / temperatures[:, None], 0.0)

    def _mean(self, model: AveragedModel, X: Features) -> Floats:
        if self._pools():
            return to_probabilities(*self._pooled_scores(model.members, X))
        return super()._mean(model, X)

    def _decision(self, members: Any, X: Features) -> Floats:
        if self._pools():
            return to_decision(*self._pooled_scores(members, X))
        return super()._decision(members, X)
