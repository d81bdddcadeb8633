"""Single decision trees."""

from dataclasses import KW_ONLY, fields, replace
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from .._data.features import Features
from .._data.level_statistics import FOR_A_TREE, FOR_AN_UNPRUNED_TREE
from .._data.training_data import TrainingData
from .._model.forest import Forest
from .._model.links import squeeze_single
from .._model.pruning_path import pruning_path
from .._model.tree_view import TreeView, splits_by_depth
from .._sampling.bag import Bag
from .._training.learners.tree_learner import TreeLearner, TreeTrainer
from .._training.learners.tree_settings import TreeSettings, count_features
from .._typing import Floats
from .base import PublicEstimator
from .decorators import parameters, public
from .mixins import ClassificationMixin, RegressionMixin

_NO_METADATA = {"check_input": UNUSED}
# The cache behind `tree_`, by fitted state, which each fit replaces.
_VIEWS: WeakKeyDictionary[Forest, TreeView] = WeakKeyDictionary()


@parameters
class TreeParametersMixin:
    """The parameters that trees, forests and gradient boosting have in common."""

    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    interaction_cst: Any = None

    def _tree_parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TREE_PARAMETERS}


TREE_PARAMETERS = tuple(field.name for field in fields(TreeParametersMixin))


@parameters
class BaseDecisionTree(PublicEstimator[Forest], TreeParametersMixin):
    _listed_first = ("categorical_features",)
    _attributes = """
        feature_importances_ : ndarray
            Each column's share of the total decrease in impurity.
        tree_ : object
            A read-only view of the nodes, with the arrays of scikit-learn's `tree_`.
        max_features_ : int
            How many columns a split tries.
        """
    __metadata_request__fit: ClassVar = _NO_METADATA

    _: KW_ONLY
    criterion: str = "gini"
    categorical_features: Any = "from_dtype"
    splitter: str = "best"
    random_state: Any = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> Self:
        """Grow the tree. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row.
        check_input : bool, default=True
            If False, the column names are not recorded here, nor compared in the other
            methods. Shapes and values are checked in any case.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight, check_input) as data:
            self._fit(data)
        return self

    def _settings(self) -> TreeSettings:
        return TreeSettings(
            **self._tree_parameters(),
            criterion=self.criterion,
            splitter=self.splitter,
            class_weight=self._class_weight(),
        )

    def _learner(self) -> TreeLearner:
        self._check_parameters()
        return TreeLearner(self._settings())

    def _fit(self, data: TrainingData) -> None:
        settings = self._settings()
        settings.check(data)
        scale = 1.0 if data.weights is None else data.weights[0]
        data.drop_constant_weights()
        limits = FOR_AN_UNPRUNED_TREE if settings.is_unpruned else FOR_A_TREE
        data.make_bins(level_limits=limits)
        trainer = TreeTrainer(settings, data, data.X.n_columns)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        trainer.grow(Bag(data.X.all_rows, weights, data.n_rows), self._draw_seed())
        self._model = tree = trainer.finish()
        # `tree_` must still show the sums of the user's weights.
        if data.weights is None and scale != 1:
            tree.leaf_weights = tree.leaf_weights * scale
            tree.gains = tree.gains * scale

    def _outputs(self, X: Features) -> Floats:
        return self._model.output(0, X)

    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the leaf that each row ends in, as a node of `tree_`."""
        return self.tree_.apply(self._features(X, uses_names=check_input))

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a CSR matrix with a 1 for each row and each node that it passes."""
        return self.tree_.decision_path(self._features(X, uses_names=check_input))

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Bunch:
        """Grow an unpruned copy, and prune it one weakest branch at a time.

        Returns
        -------
        Bunch
            `ccp_alphas`, at which the branches are pruned, and `impurities`, the
            weighted mean impurity of the leaves that remain at each.
        """
        whole = clone(self)
        whole.ccp_alpha = 0.0  # Set here, as a subclass's constructor may lack it.
        with whole._training(X, y, sample_weight) as data:
            if self._class_weight() is not None:
                # Pruning needs the impurities of the leaves without pseudo-counts.
                data.weigh_classes(whole.class_weight, in_leaves=False)
                whole.class_weight = None
            whole._fit(data)
        alphas, impurities = pruning_path(whole._model)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @property
    def tree_(self) -> TreeView:
        model = self._fitted()
        if model not in _VIEWS:
            # The view gets a copy, or it would keep its own key alive.
            _VIEWS[model] = TreeView(replace(model), self._schema)
        return _VIEWS[model]

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().importances()

    @property
    def max_features_(self) -> int:
        return count_features(self.max_features, self._fitted().n_inputs)

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return len(self._fitted().values)

    def get_depth(self) -> int:
        """Return the largest number of splits between the root and a leaf."""
        return len(splits_by_depth(self._fitted()))


@public
class DecisionTreeClassifier(ClassificationMixin, BaseDecisionTree):
    """A decision tree classifier.

    It takes numbers, categories, text and dates, with missing values. An unseen
    category, or a missing value in a column that had none, follows the branch with more
    training rows.

    References
    ----------
    Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees", 1984.
    """

    __metadata_request__predict: ClassVar = _NO_METADATA
    __metadata_request__predict_proba: ClassVar = _NO_METADATA

    _: KW_ONLY
    class_weight: Any = None

    def predict_proba(self, X: Any, check_input: bool = True) -> Floats:
        """Predict the share of each of `classes_` in each row's leaf."""
        return self._outputs(self._features(X, uses_names=check_input))

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Predict the class with the highest `predict_proba`, for each row."""
        return self._labels(self.predict_proba(X, check_input))


@public
class DecisionTreeRegressor(RegressionMixin, BaseDecisionTree):
    """A decision tree regressor.

    It takes numbers, categories, text and dates, with missing values. An unseen
    category, or a missing value in a column that had none, follows the branch with more
    training rows.

    References
    ----------
    Breiman, Friedman, Olshen and Stone, "Classification and Regression Trees", 1984.
    """

    __metadata_request__predict: ClassVar = _NO_METADATA

    _: KW_ONLY
    criterion: str = "squared_error"

    def predict(self, X: Any, check_input: bool = True) -> Floats:
        """Predict the targets of each row."""
        return squeeze_single(self._outputs(self._features(X, uses_names=check_input)))
