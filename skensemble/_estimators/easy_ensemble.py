"""EasyEnsemble: a bagger whose members are boosters."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from typing import Any, cast

import numpy as np
import sklearn.ensemble

from .._data.features import Features
from .._data.training_data import TrainingData
from .._model.averaged_model import AveragedModel
from .._model.boosted_model import BoostedMembers, BoosterVotes
from .._model.generic_members import GenericMembers
from .._model.links import vote_temperature, votes_to_decision, votes_to_probabilities
from .._model.members import Members
from .._sampling import plans
from .._sampling.bag import Sampler
from .._training.averaging_loop import ColumnDraw
from .._typing import Floats, Indices
from .adaboost import AdaBoostClassifier
from .base_bagging import BaseBaggingClassifier
from .decision_tree import DecisionTreeClassifier
from .decorators import public

_ADABOOSTS = (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)


@public
class EasyEnsembleClassifier(BaseBaggingClassifier):
    """AdaBoost on each of several under-sampled sets.

    The default member is AdaBoost with 20 trees of depth 4. As in the paper, the weak
    learners of all AdaBoost members are pooled into one weighted vote. Members of any
    other kind are averaged. The probabilities refer to balanced classes.

    References
    ----------
    Liu, Wu and Zhou, "Exploratory Undersampling for Class-Imbalance Learning", 2009.
    """

    _families = ("balancing",)
    _is_balanced = _constrains_members = True
    _has_plain_mean = False

    n_estimators: int = 10
    estimator: Any = None
    _: KW_ONLY
    balancing_schedule: str = "uniform"
    class_weight: Any = None
    sampling_strategy: Any = "auto"
    replacement: bool = False
    monotonic_cst: Any = None

    def _default_member(self) -> Any:
        return AdaBoostClassifier(DecisionTreeClassifier(max_depth=4), n_estimators=20)

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.undersampling(
            data,
            self.sampling_strategy,
            self.replacement,
            n_scheduled=self._schedule_length(),
        )

    def _column_draw(self, n_columns: int) -> ColumnDraw:
        return ColumnDraw(n_columns, replace=False)

    def _pools(self) -> bool:
        """Whether the members are AdaBoost, whose weak learners are pooled."""
        return isinstance(self.estimator_, _ADABOOSTS)

    def _pooled_scores(self, members: Any, X: Features) -> tuple[Floats, float]:
        if isinstance(members, BoostedMembers):
            return members.pooled.scores(X)
        votes = BoosterVotes(members)
        mean: Any = sum(votes.output(i, X) for i in range(len(votes))) / len(votes)
        return mean[:, :-1], mean[0, -1]

    def _terms(self, groups: Indices | None = None) -> AveragedModel:
        model = super()._terms(groups)
        if not self._pools():
            return model
        members = model.members
        assert isinstance(members, BoostedMembers | GenericMembers)
        # Out-of-bag predictions need only `output`, which is all that this has.
        return replace(model, members=cast(Members, BoosterVotes(members)))

    def _from_means(self, means: Floats) -> Floats:
        if not self._pools():
            return means
        # Each row is out of bag for other boosters, so their total weight differs by
        # row.
        temperatures = np.array([vote_temperature(total) for total in means[:, -1]])
        return votes_to_probabilities(means[:, :-1] / temperatures[:, None], 0.0)

    def _mean(self, model: AveragedModel, X: Features) -> Floats:
        if self._pools():
            return votes_to_probabilities(*self._pooled_scores(model.members, X))
        return super()._mean(model, X)

    def _staged_outputs(self, X: Features) -> Iterator[Floats]:
        if not self._pools():
            yield from super()._staged_outputs(X)
            return
        members = self._model.members
        for size in range(1, len(members) + 1):
            first: Members
            if isinstance(members, BoostedMembers):
                first = replace(members, boosters=members.boosters[:size])
            else:
                assert isinstance(members, GenericMembers)
                first = replace(members, estimators=members.estimators[:size])
            yield votes_to_probabilities(*self._pooled_scores(first, X))

    def _decision(self, members: Any, X: Features) -> Floats:
        if self._pools():
            return votes_to_decision(*self._pooled_scores(members, X))
        return super()._decision(members, X)
