"""Reason codes: the columns that contribute most to each row's output."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._data.containers import column_of, without_views
from .._data.features import Features
from .._estimators.interface import unwrap
from .._estimators.parameters.validation import BOOL, JOBS, NONE, integer
from .._typing import Floats
from ._arguments import check_arguments
from ._contributions import contributions, read_rows

_CELLS_AT_ONCE = 2**22  # of contributions: 32 MB
_NEGLIGIBLE = 1e-9  # of a row's largest contribution; anything less is rounding


def reasons(
    model: Any,
    X: Any,
    top: int = 3,
    *,
    pos_label: Any = None,
    absolute: bool = False,
    as_text: bool = False,
    n_jobs: int | None = None,
) -> dict[str, Any]:
    """The columns that push each row most towards the positive class, and their values.

    Parameters
    ----------
    model : estimator
        Any model that `contributions` takes. For a regressor of one target, the reasons
        are the columns that raise the prediction.
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        Rows as `predict` takes them, or no rows.
    top : int, default=3
        The number of reasons for each row. It is capped at the number of columns.
    pos_label : label, default=None
        The class to give reasons for. Of two classes, None is the model's `pos_label_`,
        or else the label 1 if the other is 0 or -1. With other labels it must be given.
        Of more classes, None is the class that the model predicts for the row.
    absolute : bool, default=False
        Whether to rank by size alone, so that a column may speak against the class.
    as_text : bool, default=False
        Whether to give the values as text, with None for a missing one. polars, Arrow
        and databases need that if X has columns of several types.
    n_jobs : int, default=None
        The number of threads. It does not change the result.

    Returns
    -------
    dict
        Columns for a data frame, with a row for each row of X. "reason_1" is the name
        of the strongest column, "value_1" its value in X, and "contribution_1" its
        value in `contributions`. Then come "reason_2" and so on. Where a row has too
        few reasons, the rest are None, None and 0. With more than two classes, "class"
        comes first. Each is an array, but with `as_text` names and values are lists.
    """
    check_arguments(
        top=(top, integer(1)),
        absolute=(absolute, BOOL),
        as_text=(as_text, BOOL),
        n_jobs=(n_jobs, JOBS | NONE),
    )
    model = unwrap(model)
    # polars takes an array of objects for text only if it does not start with None.
    wrap: Any = list if as_text else np.asarray
    if _is_empty(X):  # as the alerts of a quiet day are
        check_is_fitted(model)
        table = (
            {"class": model.classes_[:0]} if getattr(model, "n_classes_", 0) > 2 else {}
        )
        none = np.empty((0, min(top, model.n_features_in_)), dtype=object)
        return table | _by_rank(none, none, none.astype(np.float64), wrap)
    rows = read_rows(model, X)
    classes = getattr(model, "classes_", np.empty(0))
    _check_output(model, classes.tolist(), pos_label)
    table = {}
    if len(classes) > 2:
        if pos_label is None:
            codes = np.searchsorted(classes, model.predict(X))
        else:
            codes = np.full(rows.n_rows, classes.tolist().index(pos_label))
        table["class"], pos_label = classes[codes], None

    step = max(_CELLS_AT_ONCE // (rows.n_columns * max(len(classes) - 1, 1)), 1)
    batches = []
    for start in range(0, rows.n_rows, step):
        at = rows.all_rows[start : start + step]
        batch = rows if len(at) == rows.n_rows else rows.like(rows.select(at))
        found = contributions(model, batch, pos_label=pos_label, n_jobs=n_jobs)
        values = found.values
        if len(classes) > 2:
            values = values[np.arange(len(at)), :, codes[at]]
        batches.append(_strongest(values, top, absolute))
    columns, amounts = map(np.concatenate, zip(*batches, strict=True))

    names = np.array([*found.feature_names, None], dtype=object)[columns]
    return table | _by_rank(names, _cells(rows, columns, as_text), amounts, wrap)


def _is_empty(X: Any) -> bool:
    return not X if isinstance(X, list | tuple) else getattr(X, "shape", ())[:1] == (0,)


def _by_rank(
    names: np.ndarray, cells: np.ndarray, amounts: Floats, wrap: Any
) -> dict[str, Any]:
    table = {}
    for rank in range(names.shape[1]):
        table[f"reason_{rank + 1}"] = wrap(names[:, rank])
        table[f"value_{rank + 1}"] = wrap(cells[:, rank])
        table[f"contribution_{rank + 1}"] = amounts[:, rank]
    return table


def _check_output(model: Any, classes: list[Any], pos_label: Any) -> None:
    """Refuse to guess which class or target the reasons are for."""
    name = type(model).__name__
    if model.n_outputs_ > 1:
        raise ValueError(f"This {name} has several targets. Use contributions.")
    if pos_label is not None and pos_label not in classes:
        raise ValueError(f"pos_label is {pos_label!r}, but the model has {classes}.")
    is_unclear = len(classes) == 2 and classes not in ([0, 1], [-1, 1])
    if is_unclear and pos_label is None and not hasattr(model, "pos_label_"):
        raise ValueError(
            f"This {name} does not know which of {classes} is the positive class. Give "
            "pos_label."
        )


def _strongest(values: Floats, top: int, absolute: bool) -> tuple[np.ndarray, Floats]:
    """Each row's top columns and their values, or -1 and 0 where there are too few."""
    sizes = np.abs(values)
    strengths = sizes if absolute else values
    columns = np.argsort(-strengths, axis=1, kind="stable")[:, :top]
    least = _NEGLIGIBLE * sizes.max(axis=1, keepdims=True)
    counts = np.take_along_axis(strengths, columns, axis=1) > least
    amounts = np.take_along_axis(values, columns, axis=1)
    return np.where(counts, columns, -1), np.where(counts, amounts, 0.0)


def _cells(X: Features, columns: np.ndarray, as_text: bool) -> np.ndarray:
    """The user's own value for each row and listed column, and None for column -1."""
    cells = np.full(columns.shape, None)
    given = X.given if X.n_rows == 1 else without_views(X.given)
    for column in np.unique(columns[columns >= 0]).tolist():
        rows, ranks = np.nonzero(columns == column)
        own = _listed(given, rows, column)
        if as_text:
            own = [None if _is_missing(cell) else str(cell) for cell in own]
        cells[rows, ranks] = np.fromiter(own, object, len(own))
    return cells


def _listed(X: Any, rows: np.ndarray, column: int) -> list[Any]:
    if sparse.issparse(X):
        return X[rows][:, [column]].toarray().ravel().tolist()
    cells = column_of(X, column)
    if isinstance(cells, np.ndarray):  # whose `tolist` can turn dates into integers
        return list(cells[rows]) if cells.dtype.kind in "mM" else cells[rows].tolist()
    if len(rows) < len(cells):
        cells = getattr(cells, "iloc", cells)[rows]
    return cells.to_list()


def _is_missing(cell: Any) -> bool:
    # pandas' NA is unequal to itself too, but that comparison has no truth value.
    is_same = cell == cell
    return cell is None or not (isinstance(is_same, bool | np.bool_) and is_same)
