"""Each column's contribution to each prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.containers import column_of
from .._data.features import Features
from .._estimators.interface import (
    AutoEnsembleClassifier,
    CalibratedEnsembleClassifier,
    DecisionMixin,
    read_features,
    unwrap,
)
from .._model.links import LOGIT, PROBABILITY
from .._typing import Floats
from ._probabilities import calibrated_log_odds
from ._tree_explainer import check_explainable, explainers_of


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """SHAP values: a row's `values` and its base value add up to the model's `output`.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features[, n_outputs])
        The last axis is there for several targets, or for more than two classes.
    base_values : ndarray of shape (n_samples[, n_outputs])
        The mean output, with each leaf weighing as it did when its tree was grown. Of a
        calibrated model, it is what the calibration makes of its members' means.
    feature_names : list of str
    output : str
        "probability", "log odds", "softmax score", "prediction" or "log prediction". A
        mean of boosters has "mean log odds" or "mean softmax score". A calibrated model
        always has "log odds", of each class against the rest.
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
    """How much each column of X moves each row's output.

    For trees these are exact SHAP values. A column that is left out follows both sides
    of its splits, in proportion to the training weight on each. A category is one
    column, however many levels it has.

    For a calibrated model they add up to the log odds of its `predict_proba`. Each link
    and calibration curve rescales a row's values so that they add up to the change in
    the curve's output, and keeps their signs.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest, bagger or booster of skensemble's trees, an
        `AutoEnsembleClassifier`, or a `CalibratedEnsembleClassifier` around one.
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
    Chen, Lundberg and Lee, "Explaining a series of models by propagating Shapley
    values", 2022.
    """
    model = unwrap(model)
    rows = read_rows(model, X)
    classes = getattr(model, "classes_", np.empty(0)).tolist()
    if pos_label is not None and (len(classes) != 2 or pos_label not in classes):
        raise ValueError(
            f"pos_label must be one of two classes, but it is {pos_label!r} and the "
            f"model has the classes {classes}."
        )
    if pos_label is None and len(classes) == 2:
        pos_label = classes[classes.index(getattr(model, "pos_label_", classes[1]))]
    if isinstance(model, DecisionMixin):
        values, base, _ = calibrated_log_odds(model, rows, n_jobs)
        output = LOGIT.score_name
    else:
        (trees,) = explainers_of(model, joined=True)
        values, base, output = trees.shap_values(rows, n_jobs), trees.base, trees.output
    base_values = base[None].repeat(rows.n_rows, axis=0)
    if len(base) == 1:
        values, base_values = values[:, :, 0], base_values[:, 0]
    if pos_label is not None and pos_label == classes[0]:  # Scores are the second's.
        values *= -1
        base_values = (output == PROBABILITY.score_name) - base_values
    names = getattr(_reader(model), "feature_names_in_", None)
    names = [f"x{j}" for j in range(rows.n_columns)] if names is None else list(names)
    return Contributions(values, base_values, names, output, pos_label, rows)


def read_rows(model: Any, X: Any) -> Features:
    """X as the model's trees read it. A model that cannot be explained is refused."""
    reader = _reader(model)
    if not isinstance(reader, AutoEnsembleClassifier):
        check_explainable(reader)
    return read_features(reader, X)


def _reader(model: Any) -> Any:
    while isinstance(model, CalibratedEnsembleClassifier):
        model = unwrap(model.estimator_)
    return model
