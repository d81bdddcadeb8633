"""Each column's contribution to each prediction, by TreeSHAP."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.pipeline import Pipeline

from .._data.containers import column_of
from .._data.features import Features
from .._engine.explain.tree_shap import TreeShap
from .._estimators.interface import (
    BaseDecisionTree,
    BaseEnsemble,
    BaseMetaEstimator,
    CalibratedEnsembleClassifier,
    fitted_model,
    read_features,
    tree_sums,
    unwrap,
)
from .._model.forest import Forest
from .._model.links import MEDIAN, PROBABILITY
from .._model.tree_sum import TreeSum
from .._parallel import count_jobs, map_threads
from .._typing import Floats

_VISITS_IN_A_TASK = 10_000_000  # rows times leaves; Ctrl-C acts between tasks
_BLOCK_ROWS = 32  # as in the engine


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """SHAP values: a row's `values` and its base value add up to the model's `output`.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features[, n_outputs])
        The last axis is there for several targets, or for more than two classes.
    base_values : ndarray of shape (n_samples[, n_outputs])
        The mean output, with each leaf weighing as it did when its tree was grown.
    feature_names : list of str
    output : str
        "probability", "log odds", "softmax score", "prediction" or "log prediction". A
        mean of boosters has "mean log odds" or "mean softmax score".
    pos_label : label or None
        Of two classes, the one whose output is explained. Otherwise None.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    output: str
    pos_label: Any
    _rows: Features

    def __repr__(self) -> str:
        of = "" if self.pos_label is None else f" of class {self.pos_label!r}"
        return f"Contributions(to the {self.output}{of}, shape={self.values.shape})"

    def to_shap(self) -> Any:
        """A `shap.Explanation`, which shap's plots take."""
        import shap

        X = self._rows
        data = X.values.toarray() if X.is_sparse else X.values
        shown = None
        if X.schema.kinds:
            shown = data.astype(object)
            for column in X.schema.listed.tolist():
                shown[:, column] = list(map(str, column_of(X.given, column)))
        return shap.Explanation(
            self.values,
            self.base_values,
            data,
            display_data=shown,
            feature_names=self.feature_names,
        )


def contributions(
    model: Any, X: Any, *, pos_label: Any = None, n_jobs: int | None = None
) -> Contributions:
    """How much each column of X moves each row's output: exact SHAP values.

    A column that is left out follows both sides of its splits, in proportion to the
    training weight on each. A category is one column, however many levels it has.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest, bagger or booster of skensemble's trees. Of a
        `CalibratedEnsembleClassifier`, the score before calibration is explained.
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        Rows as `predict` takes them.
    pos_label : label, default=None
        Of two classes, the one to explain. None is the model's `pos_label_`, or if it
        has none, the second of `classes_`.
    n_jobs : int, default=None
        The number of threads. It does not change the result.

    Returns
    -------
    Contributions

    References
    ----------
    Lundberg and others, "From local explanations to global understanding with
    explainable AI for trees", 2020. Yu, Xu, Bifet and Read, "Linear TreeShap", 2022.
    """
    model = outer = unwrap(model)
    while isinstance(model, CalibratedEnsembleClassifier):
        model = unwrap(model.estimator_)
    explainer = _explainer_of(model)
    rows, classes = (
        read_features(model, X),
        getattr(outer, "classes_", np.empty(0)).tolist(),
    )
    if pos_label is not None and (len(classes) != 2 or pos_label not in classes):
        raise ValueError(
            f"pos_label must be one of two classes, but it is {pos_label!r} and the "
            f"model has the classes {classes}."
        )
    if pos_label is None and len(classes) == 2:
        pos_label = classes[classes.index(getattr(outer, "pos_label_", classes[1]))]
    values = explainer.shap_values(rows, n_jobs)
    base_values = explainer.base[None].repeat(rows.n_rows, axis=0)
    if len(explainer.base) == 1:
        values, base_values = values[:, :, 0], base_values[:, 0]
    if pos_label is not None and pos_label == classes[0]:  # Trees score the second.
        values *= -1
        base_values = (explainer.output == PROBABILITY.score_name) - base_values
    names = list(explainer.names)
    return Contributions(values, base_values, names, explainer.output, pos_label, rows)


class _Explainer:
    def __init__(self, model: Any) -> None:
        parts = tree_sums(model)
        if parts[0].link is MEDIAN:
            _refuse(
                model, "takes a weighted median. Use shap.Explainer(model.predict, X)"
            )
        trees = Forest.join(
            [
                replace(p.trees, values=p.trees.values / (p.divisor * len(parts)))
                for p in parts
            ]
        )
        used, firsts = np.unique(trees.columns, return_index=True)
        self.encoder = trees.encoder
        self.shapley = TreeShap(
            replace(trees, encoder=None).on_columns(used), used, trees.inputs[firsts]
        )
        self.most_rows = _VISITS_IN_A_TASK // len(trees.values)
        self.base = np.mean([_expected_scores(part) for part in parts], axis=0)
        self.output = "mean " * (len(parts) > 1) + parts[0].link.score_name
        places = [f"x{column}" for column in range(trees.n_inputs)]
        self.names = getattr(model, "feature_names_in_", places)

    def shap_values(self, X: Features, n_jobs: int | None) -> Floats:
        """The SHAP values, by row, column and score."""
        values = np.zeros((X.n_rows, X.n_columns, len(self.base)))
        X = self.encoder.transform(X) if self.encoder else X
        if X.n_rows <= _BLOCK_ROWS:
            self.shapley.explain(X.matrix, 0, values)
            return values
        n_threads = count_jobs(n_jobs)
        size = min(self.most_rows, X.n_rows // n_threads)
        size = _BLOCK_ROWS * (size // _BLOCK_ROWS + 1)
        starts = range(0, X.n_rows, size)
        tasks = ((X.matrix, start, values[start : start + size]) for start in starts)
        list(map_threads(self.shapley.explain, tasks, n_threads))
        return values


# A cache by fitted state, which each fit replaces. Building an explainer costs as much
# as explaining a few rows.
_EXPLAINERS: WeakKeyDictionary[Any, _Explainer] = WeakKeyDictionary()


def _explainer_of(model: Any) -> _Explainer:
    if isinstance(model, Pipeline):
        _refuse(model, "transforms X first. Pass its last step, and the transformed X")
    if isinstance(model, BaseMetaEstimator):
        _refuse(
            model, "works on the answers of whole models. Explain each of its members"
        )
    if not isinstance(model, BaseDecisionTree | BaseEnsemble):
        return _Explainer(model)  # which raises the error for any other object
    fitted = fitted_model(model)
    if fitted not in _EXPLAINERS:
        _EXPLAINERS[fitted] = _Explainer(model)
    return _EXPLAINERS[fitted]


def _refuse(model: Any, why: str) -> NoReturn:
    raise ValueError(
        f"TreeSHAP explains a sum of trees, but this {type(model).__name__} {why}."
    )


def _expected_scores(part: TreeSum) -> Floats:
    weights = part.trees.leaf_weights[:, None]
    means = np.add.reduceat(weights * part.trees.values, part.leaf_starts)
    means /= np.add.reduceat(weights, part.leaf_starts)
    return part.base + part.by_score(means) / part.divisor
