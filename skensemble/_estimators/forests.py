"""Forests: trees on random rows that try random columns at each split."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from .._data.training_data import TrainingData
from .._sampling import plans
from .._sampling.bag import Sampler
from .base_averaging import BaseAveraging
from .base_ensemble import BaseEnsemble
from .decision_tree import (
    TREE_PARAMETERS,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    TreeParametersMixin,
)
from .decorators import parameters, public
from .mixins import ClassificationMixin, RegressionMixin


@parameters
class BaseForest(BaseAveraging, TreeParametersMixin):
    """The base of forests, whose member is a tree with the forest's parameters."""

    _families = ("forest",)
    _listed_first = (*TREE_PARAMETERS, "criterion", *BaseEnsemble._listed_first)
    _splitter: ClassVar[str] = "best"

    n_estimators: int = 100
    _: KW_ONLY
    criterion: str = "gini"
    bootstrap: bool = True
    max_samples: float | None = None

    def _default_member(self) -> Any:
        tree = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        shared = self._tree_parameters()
        return tree(criterion=self.criterion, splitter=self._splitter, **shared)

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

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf that each row ends in, with a column for each tree."""
        features = self._features(X)
        return np.column_stack([tree.tree_.apply(features) for tree in self])

    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Return the trees' paths side by side, and the column where each starts."""
        features = self._features(X)
        paths = [tree.tree_.decision_path(features) for tree in self]
        starts = np.cumsum([0, *(path.shape[1] for path in paths)])
        return sparse.hstack(paths, format="csr"), starts


@public
class RandomForestClassifier(ClassificationMixin, BaseForest):
    """A random forest classifier.

    Each tree grows on a bootstrap sample of the rows, and tries a random subset of the
    columns at each split. The trees' probabilities are averaged.

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.
    """

    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    class_weight: Any = None


@public
class RandomForestRegressor(RegressionMixin, BaseForest):
    """A random forest regressor.

    Each tree grows on a bootstrap sample of the rows. The trees' predictions are
    averaged.

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.
    """

    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0


@public
class ExtraTreesClassifier(ClassificationMixin, BaseForest):
    """An extra-trees classifier.

    At each split, a tree draws one random threshold for each column that it tries, and
    takes the best of them. The trees' probabilities are averaged.

    References
    ----------
    Geurts, Ernst and Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.
    """

    _splitter = "random"

    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    class_weight: Any = None
    bootstrap: bool = False


@public
class ExtraTreesRegressor(RegressionMixin, BaseForest):
    """An extra-trees regressor.

    At each split, a tree draws one random threshold for each column that it tries, and
    takes the best of them. The trees' predictions are averaged.

    References
    ----------
    Geurts, Ernst and Wehenkel, "Extremely randomized trees", Machine Learning 63, 2006.
    """

    _splitter = "random"

    _: KW_ONLY
    criterion: str = "squared_error"
    max_features: float | str | None = 1.0
    bootstrap: bool = False


@public
class BalancedRandomForestClassifier(ClassificationMixin, BaseForest):
    """A random forest whose trees each see equally many rows of every class.

    Its probabilities refer to balanced classes, so they overstate a rare class.
    `CalibratedEnsembleClassifier` calibrates them. Rows of a large class that a tree
    did not draw count as out of bag.

    References
    ----------
    Chen, Liaw and Breiman, "Using Random Forest to Learn Imbalanced Data", 2004.
    """

    _families = ("balanced forest",)
    _is_balanced = True

    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    balancing_schedule: str = "uniform"
    class_weight: Any = None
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
