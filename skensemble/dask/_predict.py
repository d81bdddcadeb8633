"""Predictions, partition by partition."""

from copy import deepcopy
from typing import Any

import dask
import dask.array as da
import numpy as np
from narwhals import dependencies
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted, validate_data

from ._collections import blocks, check_table, task


def predict_proba(estimator: Any, X: Any) -> da.Array:
    """The probability of each class, for each row of a Dask array or frame.

    Parameters
    ----------
    estimator : classifier
        Any of this package, however it was fitted. Each worker gets it once.
    X : Dask array or frame of shape (n_samples, n_features)

    Returns
    -------
    Dask array of shape (n_samples, n_classes)
        Not yet computed, with its rows in the order of X.
    """
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(
            f"{type(estimator).__name__} has no predict_proba. Use predict."
        )
    check_is_fitted(estimator)
    return _answers(
        estimator, "predict_proba", X, np.empty((0, len(estimator.classes_)))
    )


def predict(estimator: Any, X: Any) -> da.Array:
    """The class or the targets of each row of a Dask array or frame.

    Parameters
    ----------
    estimator : classifier or regressor
        Any of this package, however it was fitted. Each worker gets it once.
    X : Dask array or frame of shape (n_samples, n_features)

    Returns
    -------
    Dask array of shape (n_samples,) or (n_samples, n_targets)
        Not yet computed, with its rows in the order of X.
    """
    check_is_fitted(estimator)
    if is_classifier(estimator):
        return _answers(estimator, "predict", X, estimator.classes_[:0])
    n_targets = getattr(estimator, "n_outputs_", 1)
    empty = np.empty((0, n_targets) if n_targets > 1 else 0)
    return _answers(estimator, "predict", X, empty)


def _answers(estimator: Any, method: str, X: Any, empty: np.ndarray) -> da.Array:
    """`empty` is the answer for no rows."""
    check_table(X)
    parts = blocks(X)
    if isinstance(X, da.Array):
        header, sizes = np.empty((0, X.shape[1])), X.chunks[0]
    else:
        header = dependencies.get_pandas().DataFrame(columns=X.columns)
        sizes = (np.nan,) * len(parts)
    validate_data(estimator, header, reset=False, skip_check_array=True)
    # A copy, so that a later fit cannot change answers that are not yet computed.
    model = dask.delayed(deepcopy(estimator), traverse=False, pure=False)
    answer = task(_answer, method, empty)
    return da.concatenate(
        [
            da.from_delayed(answer(model, block), (size, *empty.shape[1:]), meta=empty)
            for block, size in zip(parts, sizes, strict=True)
        ]
    )


def _answer(method: str, empty: np.ndarray, estimator: Any, block: Any) -> np.ndarray:
    return getattr(estimator, method)(block) if block.shape[0] else empty
