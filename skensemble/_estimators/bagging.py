"""Bagging of any member, plain and balanced."""

from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any

from .._data.training_data import TrainingData
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.generic_sampler import GenericSampler, with_strategy
from .._sampling.strategy import require_two_classes
from .._training.averaging_loop import ColumnDraw
from .any_member import (
    AnyMemberClassifier,
    AnyMemberEnsemble,
    AnyMemberRegressor,
    BalancingClassifier,
)
from .base import parameters, public
from .decision_tree import DecisionTreeClassifier
from .scheduled import Scheduled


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
class BaggingRegressor(AnyMemberRegressor, PlainBagging):
    """The mean of members that each see random rows and columns.

    The default member is an unpruned tree. Without `bootstrap` this is pasting.

    References
    ----------
    Breiman, "Bagging predictors", Machine Learning 24, 1996.
    """


@public
class BalancedBaggingClassifier(BalancingClassifier, BaseBagging, Scheduled):
    """Bagging in which each bag is balanced, by under-sampling or by any sampler.

    The default member is an unpruned tree. A bag is first drawn class by class, in the
    proportions of the data, and then balanced.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _attributes = """
        sampler_ : sampler
            The unfitted sampler. Without `sampler` it is imbalanced-learn's equivalent
            of the built-in draw, and needs that package.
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
            self._own_sampler = None
            return plans.undersampling(
                data,
                self.sampling_strategy,
                self.replacement,
                first,
                self._schedule_length(),
            )
        self._own_sampler = with_strategy(self.sampler, self.sampling_strategy)
        return GenericSampler(data, first, self._own_sampler, self._schedule_length())

    @property
    def sampler_(self) -> Any:
        self._fitted()
        if self._own_sampler is not None:
            return self._own_sampler
        try:
            from imblearn.under_sampling import RandomUnderSampler
        except ImportError as error:
            raise AttributeError("sampler_ needs imbalanced-learn.") from error
        return RandomUnderSampler(
            sampling_strategy=self.sampling_strategy, replacement=self.replacement
        )


@public
class RoughlyBalancedBaggingClassifier(BalancingClassifier, BaseBagging, Scheduled):
    """Bagging in which the classes are balanced on average, and not in each bag.

    Of two classes, the smaller keeps its size and the size of the other is negative
    binomial. The sizes of more classes are multinomial. `sampling_strategy` gives the
    mean sizes. The default member is an unpruned Hellinger tree.

    References
    ----------
    Hido, Kashima and Takahashi, "Roughly Balanced Bagging for Imbalanced Data", 2009.
    """

    n_estimators: int = 100
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    replacement: bool = True

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(criterion="hellinger")

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.rough_undersampling(
            data, self.sampling_strategy, self.replacement, self._schedule_length()
        )


@parameters
class OversampledBagging(BalancingClassifier, BaseBagging, Scheduled):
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
        return plans.oversampling(
            data, self.sampling_strategy, self.bootstrap, self._schedule_length()
        )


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
            data,
            self.sampling_strategy,
            self.bootstrap,
            self._schedule_length(),
            self.k_neighbors,
        )
