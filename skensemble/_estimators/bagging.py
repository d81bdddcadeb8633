"""Bagging of any member, plain and balanced."""

from dataclasses import KW_ONLY
from typing import Any

from .._data.training_data import TrainingData
from .._model.links import squeeze_single
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.generic_sampler import GenericSampler, with_strategy
from .._sampling.strategy import require_two_classes
from .._typing import Floats
from .base_bagging import BaseBagging, BaseBaggingClassifier, BaseBalancedBagging
from .decision_tree import DecisionTreeClassifier
from .decorators import public
from .mixins import RegressionMixin


@public
class BaggingClassifier(BaseBaggingClassifier):
    """A bagging classifier.

    Each member is fitted on a random sample of the rows and columns, and their
    probabilities are averaged. The default member is an unpruned tree. With
    `bootstrap=False` the rows are drawn without replacement, which is known as pasting.

    A member of another library whose sample lacks a class is given one row of it. A
    member without `predict_proba` votes with its label.

    References
    ----------
    Breiman, "Bagging predictors", Machine Learning 24, 1996.
    """

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_features: float = 1.0
    bootstrap_features: bool = False
    max_samples: float | None = None
    bootstrap: bool = True
    class_weight: Any = None


@public
class BaggingRegressor(RegressionMixin, BaseBagging):
    """A bagging regressor.

    Each member is fitted on a random sample of the rows and columns, and their
    predictions are averaged. The default member is an unpruned tree. With
    `bootstrap=False` the rows are drawn without replacement, which is known as pasting.

    References
    ----------
    Breiman, "Bagging predictors", Machine Learning 24, 1996.
    """

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    max_features: float = 1.0
    bootstrap_features: bool = False
    max_samples: float | None = None
    bootstrap: bool = True

    def predict(self, X: Any, **params: Any) -> Floats:
        """Predict the targets of each row. `params` are routed to the members."""
        return squeeze_single(self._answer("predict", X, params))


@public
class BalancedBaggingClassifier(BaseBalancedBagging):
    """Bagging in which each bag is balanced, by under-sampling or by any sampler.

    A bag is first drawn class by class, in the proportions of the data, and then
    balanced. The default member is an unpruned tree. The probabilities refer to
    balanced classes; `CalibratedEnsembleClassifier` calibrates them.

    If `sampler` fails on a bag, for example on copies of one rare row, it is applied to
    all training rows for that member.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _attributes = """
        sampler_ : sampler
            The unfitted sampler. If `sampler` is None, this is the equivalent
            `RandomUnderSampler`, and reading it needs imbalanced-learn.
        """

    _: KW_ONLY
    max_samples: float | None = 1.0
    bootstrap: bool = True
    sampling_strategy: Any = "auto"
    replacement: bool = False
    sampler: Any = None

    def _default_member(self) -> Any:
        return DecisionTreeClassifier()

    def _given_sampler(self) -> Any:
        return self.sampler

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
class RoughlyBalancedBaggingClassifier(BaseBalancedBagging):
    """Bagging in which the classes are balanced on average, and not in each bag.

    With two classes, the smaller keeps its size, and the size of the larger is drawn
    from a negative binomial distribution. With more classes, the sizes are multinomial.
    `sampling_strategy` gives the mean sizes, and each bag has at least one row of every
    class. The default member is an unpruned Hellinger tree.

    References
    ----------
    Hido, Kashima and Takahashi, "Roughly Balanced Bagging for Imbalanced Data", 2009.
    """

    n_estimators: int = 100
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    replacement: bool = True

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.rough_undersampling(
            data, self.sampling_strategy, self.replacement, self._schedule_length()
        )


@public
class OverBaggingClassifier(BaseBalancedBagging):
    """Bagging that draws every class, with replacement, up to the size of the largest.

    The default member is an unpruned Hellinger tree. Each member sees nearly all rows
    of a small class, so `oob_score` is usually refused unless `bootstrap=True`.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _families = ("over-bagging",)
    _oversamples = True

    n_estimators: int = 50
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    bootstrap: bool = False

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.oversampling(
            data, self.sampling_strategy, self.bootstrap, self._schedule_length()
        )


@public
class SMOTEBaggingClassifier(BaseBalancedBagging):
    """Bagging that fills the small classes with a mix of real and SMOTE rows.

    The share of real rows cycles through 10%, 20%, ... 100% from member to member, so a
    multiple of ten members works best. The default member is an unpruned Hellinger
    tree. The parents of a synthetic row are not out of bag, so `oob_score` is usually
    refused.

    References
    ----------
    Wang and Yao, "Diversity analysis on imbalanced data sets by using ensemble models",
    2009.
    """

    _families = ("over-bagging",)
    _oversamples = True
    _uses_smote = True

    n_estimators: int = 50
    _: KW_ONLY
    sampling_strategy: Any = "auto"
    bootstrap: bool = False
    k_neighbors: int = 5

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.oversampling(
            data,
            self.sampling_strategy,
            self.bootstrap,
            self._schedule_length(),
            self.k_neighbors,
        )
