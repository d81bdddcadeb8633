"""Bagging of any member, plain and balanced."""

from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.metaestimators import available_if

from .._data.training import TrainingData
from .._fitting.averaging import ColumnDraw
from .._fitting.outside import OutsideRecipe
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.outside import OutsideSampler
from .._sampling.strategy import require_two_classes
from .._typing import Floats, Indices
from .averaging import AveragingEnsemble
from .base import Classifier, Regressor, parameters, public
from .boosting import AdaBoostClassifier, AdaBoostRegressor
from .ensemble import engine_tree
from .tree import DecisionTreeClassifier, DecisionTreeRegressor


class AnyMemberEnsemble(AveragingEnsemble):
    _is_balanced: ClassVar[bool] = True
    _attributes = """
        estimators_features_ : list of ndarray
            The columns that each member sees.
        """

    def _default_member(self) -> Any:
        return (
            DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()
        )

    def _engine_member(self, member: Any) -> Any:
        if type(member) in (AdaBoostClassifier, AdaBoostRegressor):
            return clone(member) if engine_tree(member._member()) is not None else None
        return engine_tree(member)

    def _outside_recipe(self, member: Any) -> OutsideRecipe:
        return OutsideRecipe(member, counts_as_weights=not self._is_balanced)

    @property
    def estimators_features_(self) -> list[Indices]:
        return [
            np.arange(self.n_features_in_, dtype=np.int32)
            if columns is None
            else columns
            for columns in self._fitted().columns
        ]


class AnyMemberClassifier(Classifier, AnyMemberEnsemble):
    def _has_decision_function(self) -> bool:
        member = getattr(self, "estimator_", None)
        return hasattr(
            self._member() if member is None else member, "decision_function"
        )

    @available_if(_has_decision_function)
    def decision_function(self, X: Any) -> Floats:
        """The mean of the members' `decision_function`."""
        features, members = self._features(X), self._model.members
        return sum(members.decision(i, features) for i in range(len(self))) / len(self)


@parameters
class BaseBagging(AnyMemberEnsemble):
    _families = ("bagging",)

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_features: float = 1.0
    bootstrap_features: bool = False

    def _column_draw(self, n_columns: int) -> ColumnDraw:
        size = self.max_features
        if not isinstance(size, Integral):
            size = max(int(size * n_columns), 1)
        if size > n_columns:
            raise ValueError(
                f"max_features must be <= n_features ({n_columns}). Got {size}."
            )
        return ColumnDraw(int(size), self.bootstrap_features)


@parameters
class PlainBagging(BaseBagging):
    _is_balanced = False

    _: KW_ONLY
    max_samples: float | None = None
    bootstrap: bool = True

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.random_rows(
            data.n_rows, data.weights, self.max_samples, self.bootstrap
        )


@public
class BaggingClassifier(AnyMemberClassifier, PlainBagging):
    """The mean of members that each see random rows and columns.

    The default member is an unpruned tree. Without `bootstrap` this is pasting.

    References
    ----------
    Breiman, "Bagging predictors", Machine Learning 24, 1996.
    """


@public
class BaggingRegressor(Regressor, PlainBagging):
    """The mean of members that each see random rows and columns.

    The default member is an unpruned tree. Without `bootstrap` this is pasting.

    References
    ----------
    Breiman, "Bagging predictors", Machine Learning 24, 1996.
    """


@public
class BalancedBaggingClassifier(AnyMemberClassifier, BaseBagging):
    """Bagging in which each bag is balanced, by under-sampling or by any sampler.

    The default member is an unpruned tree. A bag is first drawn class by class, in the
    proportions of the data, and then balanced.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _: KW_ONLY
    max_samples: float | None = 1.0
    bootstrap: bool = True
    sampling_strategy: Any = "auto"
    replacement: bool = False
    sampler: Any = None

    def _sampler(self, data: TrainingData) -> Sampler:
        require_two_classes(data)
        first = plans.stratified_rows(data, self.max_samples, self.bootstrap)
        if self.sampler is None:
            return plans.undersampling(
                data, self.sampling_strategy, self.replacement, first
            )
        self.sampler_ = clone(self.sampler)
        if self.sampling_strategy != "auto":
            self.sampler_.set_params(sampling_strategy=self.sampling_strategy)
        return OutsideSampler(data, first, self.sampler_)


@parameters
class OversampledBagging(AnyMemberClassifier, BaseBagging):
    _families = ("over-bagging",)

    n_estimators: int = 50
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    bootstrap: bool = False

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(criterion="hellinger")


@public
class OverBaggingClassifier(OversampledBagging):
    """Bagging that draws every class, with replacement, up to the size of the largest.

    The default member is an unpruned Hellinger tree.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.oversampling(data, self.sampling_strategy, self.bootstrap)


@public
class SMOTEBaggingClassifier(OversampledBagging):
    """Bagging that fills the small classes with a mix of real and SMOTE rows.

    The real share runs through 10%, 20%, ... 100% from member to member, so a multiple
    of ten members works best. The default member is an unpruned Hellinger tree.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _: KW_ONLY
    k_neighbors: int = 5

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.oversampling(
            data, self.sampling_strategy, self.bootstrap, self.k_neighbors
        )
