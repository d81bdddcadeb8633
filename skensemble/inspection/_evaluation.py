"""A fitted classifier's figures on new rows, overall and in subgroups."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline

from .._data.containers import find_column
from .._data.features import Features
from .._data.targets import check_weights, warn_of_other_order
from .._estimators.interface import unwrap
from .._metrics import positive_code
from .._sampling.folds import encode_groups
from ._arguments import labelled_rows
from ._figures import ScoredRows, counts, figures
from ._intervals import Design
from ._levels import PERIODS, is_key, subgroups
from ._report import Evaluation
from ._report_plots import Curves


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    by: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    period: str | None = None,
) -> Evaluation:
    """Measure a classifier on rows that it was not fitted on, with 95% intervals.

    Parameters
    ----------
    model : estimator
        Any fitted classifier, pipeline or search. Its `predict` gives the alerts.
        Without `predict_proba`, the Brier score and the calibration are NaN, and
        `decision_function` ranks the rows.
    X, y : rows that it was not fitted on
    by : str, int, list of str or array-like of shape (n_samples,), default=None
        Columns of X, or a value for each row. The figures are repeated for each level.
        Dates are cut into periods, and more than 31 distinct numbers into fifths unless
        their dtype is categorical. Beyond 500 levels, the smallest are pooled.
    groups : str, int or array-like of shape (n_samples,), default=None
        A column of X, or a value for each row, that tells which rows share a patient,
        customer or day. The intervals then treat each group as one observation.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights change every figure but the counts. Their scale does not matter: a
        heavy row is still one observation. Rows of weight 0 are left out.
    pos_label : label, default=None
        None is the model's own positive class if it has one. Otherwise it is 1 if the
        other label is 0 or -1, and else the rarer class. With more than two classes it
        must be given, and is measured against all the others.
    period : {"day", "week", "month", "quarter", "year"}, default=None
        For dates in `by`. None is the shortest that gives at most 16 periods.

    Returns
    -------
    Evaluation
        Columns for a data frame, which can also be printed, plotted and saved as HTML.
    """
    if not hasattr(model, "predict") or (
        hasattr(model, "__sklearn_tags__") and is_regressor(model)
    ):
        raise TypeError(f"model must be a fitted classifier. Got {type(model)}.")
    if period not in (None, *PERIODS):
        raise ValueError(f"period must be None or one of {PERIODS}. Got {period!r}.")
    warn_of_other_order(X=X, y=y, by=by, groups=groups, sample_weight=sample_weight)
    predicted, classes = np.asarray(model.predict(X)), np.asarray(model.classes_)
    n_rows = len(predicted)
    weights = check_weights(sample_weight, n_rows)
    labelled = labelled_rows(Features(np.zeros((n_rows, 1))), y, weights, classes)
    kept = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    weights = np.ones(len(kept)) if labelled.weights is None else labelled.weights
    levels = subgroups(X, by, n_rows, period)
    if is_key(groups):
        groups = find_column(X, groups, "groups")
    groups = encode_groups(groups, n_rows)

    final = _final_estimator(model)
    sizes = np.bincount(labelled.targets, weights, len(classes))
    positive = _positive(final, classes, sizes, pos_label)
    scores = _scores(model, X, positive, len(classes))
    rows = ScoredRows(
        labelled.targets == positive,
        predicted.ravel()[kept] == classes[positive],
        None if scores is None else scores[kept],
        hasattr(model, "predict_proba"),
        Design(weights, None if groups is None else groups[kept]),
    )
    order = np.arange(len(kept)) if scores is None else np.argsort(-scores[kept])
    rows = rows.take(order)

    records = [_record("", "all", rows)]
    for column, (names, codes) in levels.items():
        codes = codes[kept[order]]
        ends = np.bincount(codes, minlength=len(names)).cumsum()
        parts = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        records += [
            _record(column, name, rows.take(part))
            for name, part in zip(names, parts, strict=True)
            if len(part)
        ]
    return Evaluation(
        {key: np.array([record[key] for record in records]) for key in records[0]},
        type(final).__name__,
        classes.tolist()[positive],
        labelled.weights is not None,
        Curves.of(rows),
    )


def _final_estimator(model: Any) -> Any:
    """The classifier inside searches and pipelines."""
    model = unwrap(model)
    return _final_estimator(model[-1]) if isinstance(model, Pipeline) else model


def _positive(final: Any, classes: Any, sizes: np.ndarray, pos_label: Any) -> int:
    if len(classes) < 2:
        raise ValueError(f"model knows only the class {classes.tolist()[0]!r}.")
    if pos_label is None and len(classes) > 2:
        raise ValueError(
            f"The model has {len(classes)} classes, so give pos_label: the class to "
            f"measure against the others, such as {classes.tolist()[sizes.argmin()]!r}."
        )
    if pos_label is None:
        pos_label = getattr(final, "pos_label_", getattr(final, "pos_label", None))
    return positive_code(classes, sizes, pos_label)


def _scores(model: Any, X: Any, positive: int, n_classes: int) -> np.ndarray | None:
    method = getattr(model, "predict_proba", getattr(model, "decision_function", None))
    if method is None:
        return None
    outputs = np.asarray(method(X), dtype=np.float64)
    if outputs.ndim == 1:
        outputs = np.column_stack([-outputs, outputs])
    if outputs.shape[1] != n_classes or np.isnan(outputs).any():
        raise ValueError(
            f"The model's {method.__name__} must give a number for each of its "
            f"{n_classes} classes, and no NaN."
        )
    return outputs[:, positive]


def _record(column: str, level: str, rows: ScoredRows) -> dict[str, Any]:
    record: dict[str, Any] = {"by": column, "level": level, **counts(rows)}
    for name, (value, low, high) in figures(rows).items():
        record |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return record
