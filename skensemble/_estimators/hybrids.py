"""Boosters inside a bagger."""

from dataclasses import KW_ONLY
from typing import Any

import sklearn.ensemble

from .._data.features import Features
from .._data.training import TrainingData
from .._fitting.averaging import Average
from .._fitting.boosted import BoostedMembers
from .._fitting.boosting import from_decision, to_decision, to_probabilities
from .._sampling import plans
from .._sampling.bag import Sampler
from .._typing import Floats
from .any_member import BalancingClassifier
from .base import public
from .boosting import AdaBoostClassifier
from .scheduled import Scheduled
from .tree import DecisionTreeClassifier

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
        totals = [m.estimator_weights_.sum() / len(self) for m in members.estimators]
        scores = [
            from_decision(members.decision(i, X), t) for i, t in enumerate(totals)
        ]
        return sum(scores[1:], scores[0]), sum(totals)

    def _mean(self, model: Average, X: Features) -> Floats:
        if self._pools():
            return to_probabilities(*self._pooled_scores(model.members, X))
        return super()._mean(model, X)

    def _decision(self, members: Any, X: Features) -> Floats:
        if self._pools():
            return to_decision(*self._pooled_scores(members, X))
        return super()._decision(members, X)
