"""Which decision trees, ours or scikit-learn's, can grow on the shared bins."""

from functools import cache
from typing import Any

import numpy as np
import sklearn.tree

from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor

_OUR_TREES: dict[type, Any] = {
    DecisionTreeClassifier: DecisionTreeClassifier,
    DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.DecisionTreeRegressor: DecisionTreeRegressor,
}


@cache
def _defaults(cls: Any) -> dict[str, Any]:
    return cls().get_params(deep=False)


def marks_categories(estimator: Any) -> bool:
    """Whether the estimator has its own list of `categorical_features`."""
    return np.ndim(getattr(estimator, "categorical_features", 0)) > 0


def engine_tree(estimator: Any) -> Any:
    """Our tree with the estimator's settings, or None if the engine cannot grow it."""
    ours = _OUR_TREES.get(type(estimator))
    # Members share their bins, so a tree with its own categories cannot use them.
    if ours is None or marks_categories(estimator):
        return None
    tree = ours()
    for name, value in vars(estimator).items():
        if name in vars(tree):
            setattr(tree, name, value)
    if type(estimator) is ours:
        return tree
    for name, default in _defaults(estimator.__class__).items():
        value = getattr(estimator, name)
        if name in vars(tree):
            if not ours._parameter(name).constraint.accepts(value):
                return None
        elif type(value) is not type(default) or value != default:
            return None
    return tree
