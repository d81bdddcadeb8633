"""Forests: trees on random rows that try random columns at each split."""

from dataclasses import KW_ONLY, fields
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from .._data.training_data import TrainingData
from .._sampling import plans
from .._sampling.bag import Sampler
from .base import ClassificationMixin, RegressionMixin, parameters, public
from .base_averaging import BaseAveraging
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor, TreeParameters
from .scheduled import Scheduled


@parameters
class BaseForest(BaseAveraging, TreeParameters):
    _families = ("forest",)
    _splitter: ClassVar[str] = "best"

    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    max_samples: float | None = None

    def _default_member(self) -> Any:
        tree = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        shared = {
            part.name: getattr(self, part.name) for part in fields(TreeParameters)
        }
        return tree(splitter=self._splitter, **shared)

    @property
    def estimator(self) -> Any:
        """The unfitted tree that the parameters describe."""
        return self._default_member()

    def _given_member(self) -> Any:
        return None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`. (That is `max_samples`.)"
            )

    def _sampler(self, data: TrainingData) -> Sampler:
        return plans.random_rows(
            data.n_rows, data.weights, self.max_samples, self.bootstrap
        )

    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row ends in, with a column for each tree."""
        features = self._features(X)
        return np.column_stack([tree.tree_.apply(features) for tree in self])

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """The trees' `decision_path` side by side, and the column where each starts."""
        features = self._features(X)
        paths = [tree.tree_.decision_path(features) for tree in self]
        starts = np.cumsum([0, *(path.shape[1] for path in paths)])
        return sparse.hstack(paths, format="csr"), starts


@parameters
class ForestClassifier(ClassificationMixin, BaseForest):
    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    class_weight: Any = None


@parameters
class ForestRegressor(RegressionMixin, BaseForest):
    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0


@public
class RandomForestClassifier(ForestClassifier):
    """The mean of trees that each grow on a bootstrap of the rows.

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.
    """


@public
class RandomForestRegressor(ForestRegressor):
    """The mean of trees that each grow on a bootstrap of the rows.

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.
    """


@public
class ExtraTreesClassifier(ForestClassifier):
    """The mean of trees that take the best of a few random thresholds.

    References
    ----------
    Geurts, Ernst and Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.
    """

    _splitter = "random"

    _: KW_ONLY
    bootstrap: bool = False


@public
class ExtraTreesRegressor(ForestRegressor):
    """The mean of trees that take the best of a few random thresholds.

    References
    ----------
    Geurts, Ernst and Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.
    """

    _splitter = "random"

    _: KW_ONLY
    bootstrap: bool = False


@public
class BalancedRandomForestClassifier(ForestClassifier, Scheduled):
    """A random forest whose trees each see equally many rows of every class.

    Its probabilities refer to balanced classes, not to the real rates.

    References
    ----------
    Chen, Liaw and Breiman, "Using Random Forest to Learn Imbalanced Data", 2004.
    """

    _families = ("balanced forest",)
    _is_balanced = True

    _: KW_ONLY
    criterion: str = "hellinger"
    bootstrap: bool = False
    sampling_strategy: Any = "all"
    replacement: bool = True

    def _sampler(self, data: TrainingData) -> Sampler:
        sampler = plans.undersampling(
            data,
            self.sampling_strategy,
            self.replacement,
            n_scheduled=self._schedule_length(),
        )
        return (
            plans.then_bootstrap(sampler, self.max_samples)
            if self.bootstrap
            else sampler
        )
