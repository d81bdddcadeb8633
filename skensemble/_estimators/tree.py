"""Single decision trees."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from .._data.features import Features
from .._data.training import TrainingData
from .._fitting.trees import TreeRecipe, count_features
from .._sampling.bag import Bag
from .._typing import Floats
from .base import Classifier, Estimator, Regressor, parameters, public


@parameters
class TreeParameters:
    """Those that a forest shares with its trees."""

    _: KW_ONLY
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0


@parameters
class BaseTree(TreeParameters, Estimator):
    _: KW_ONLY
    splitter: str = "best"
    random_state: Any = None

    def _recipe(self) -> TreeRecipe:
        self._check_parameters()
        return TreeRecipe(self.get_params(deep=False))

    def _fit(self, data: TrainingData) -> None:
        trainer = self._recipe().trainer(data, data.X.n_columns)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        trainer.grow(Bag(data.X.all_rows, weights, data.n_rows), self._draw_seed())
        self._model = trainer.finish()

    def _outputs(self, X: Features) -> Floats:
        return self._model.output(0, X)

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().importances()

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, self._fitted().n_columns)

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._fitted().values)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        children, depth = self._fitted().children, 0
        level = np.arange(min(len(children), 1))
        while len(level):
            below = children[level]
            level, depth = below[below >= 0], depth + 1
        return depth


@public
class DecisionTreeClassifier(Classifier, BaseTree):
    """A classification tree.

    References
    ----------
    Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees", 1984.
    """

    _: KW_ONLY
    class_weight: Any = None


@public
class DecisionTreeRegressor(Regressor, BaseTree):
    """A regression tree.

    References
    ----------
    Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees", 1984.
    """

    _: KW_ONLY
    criterion: str = "squared_error"
