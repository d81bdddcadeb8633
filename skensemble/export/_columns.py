"""The numbers by which an exported model knows the user's columns."""

from typing import Any

import numpy as np

from .._data.cells import BILLION, NUMBERS, TEXT
from .._data.kinds import Category
from .._estimators.base import Estimator
from .._estimators.description import bare
from .._typing import Floats


def encode(model: Any, X: Any) -> Any:
    """X as the matrix of floats that a model exported to shap or treelite reads.

    A level of text becomes its place among the sorted levels, and a time its seconds
    since 1970 in UTC. Missing values and unseen levels become NaN. Numbers stay as they
    are, so a table of numbers alone needs no encoding.

    Parameters
    ----------
    model : estimator
        The fitted model that was exported.
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)

    Returns
    -------
    ndarray of shape (n_samples, n_features)
    """
    model = bare(model)
    if not isinstance(model, Estimator):
        raise TypeError(
            f"encode takes a model of skensemble's trees. Got {type(model).__name__}."
        )
    features = model._features(X)
    # Not left sparse: treelite reads a cell that is not stored as missing.
    values = features.values.toarray() if features.is_sparse else features.values
    values = values.astype(np.float64, order="C")
    for column, numbers in level_numbers(model).items():
        places = np.nan_to_num(values[:, column], nan=-1).astype(np.intp)
        values[:, column] = np.append(numbers, np.nan)[places]
    return values


def level_numbers(model: Any) -> dict[int, Floats]:
    """For each category, the ascending numbers that stand for its levels."""
    numbers = {}
    for column, kind in _kinds(model).items():
        if isinstance(kind, Category):
            numbers[column], is_exact = _numbers_of(kind)
        else:
            is_exact = not kind.offset
        if not is_exact:
            raise ValueError(
                f"Column {column_name(model, column)!r} has values that float64 cannot "
                "tell apart, and an exported model reads float64. Subtract a constant "
                "from it, round its times, or give its levels as text; then fit again."
            )
    return numbers


def text_levels(model: Any) -> dict[int, tuple[str, ...]]:
    return {
        column: kind.levels
        for column, kind in _kinds(model).items()
        if isinstance(kind, Category) and kind.holds == TEXT
    }


def column_name(model: Any, column: int) -> Any:
    return getattr(model, "feature_names_in_", range(model.n_features_in_))[column]


def _kinds(model: Any) -> dict[int, Any]:
    return dict(zip(model._schema.listed.tolist(), model._schema.kinds, strict=True))


def _numbers_of(kind: Category) -> tuple[Floats, bool]:
    """Also, whether each stands for its level alone."""
    if kind.holds == TEXT:
        return np.arange(len(kind.levels), dtype=np.float64), True
    if kind.holds == NUMBERS:
        numbers = np.array(kind.levels, dtype=np.float64)
        return numbers, numbers.tolist() == list(kind.levels)
    seconds = np.array([level / BILLION for level in kind.levels])
    return seconds, bool(np.diff(seconds).all())
