"""The offset of gradient boosting: its checks, and the methods that predict with it.

An offset travels with its rows as `Features.offset`, and `AdditiveModel.start` adds it.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._data.targets import warn_of_other_order
from .._model.links import IDENTITY, LINKS, LOG, Link
from .._typing import Floats

# Beyond these, exponentials or squares overflow.
_LARGEST_LOG, _LARGEST = 100.0, 1e100


def check_offset(
    offset: Any, name: str, shape: tuple[int, int], link: Link, weights: Any = None
) -> Floats:
    """A matrix of this shape, with a column for each score.

    Rows whose `weights` are 0 are dropped, and do not count in `shape`. They may hold
    anything, such as the logarithm of an exposure of 0.
    """
    is_dropped = None
    if np.ndim(weights):
        is_dropped = np.asarray(weights, dtype=np.float64) == 0
        shape = len(is_dropped), shape[1]
    try:
        values = np.ma.filled(np.asanyarray(offset, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers ({error}).") from None
    wanted = shape if shape[1] > 1 else shape[:1]
    if values.ndim and values.shape not in (shape, wanted):
        each = "row and class" if shape[1] > 1 else "row"
        raise ValueError(
            f"{name} has shape {values.shape}, but needs {wanted}: give one raw score "
            f"for each {each}."
        )
    values = values.reshape(shape) if values.ndim else np.full(shape, values)
    largest = _LARGEST_LOG if link is LOG else _LARGEST
    is_bad = ~(np.abs(values) <= largest)
    if is_dropped is not None:
        is_bad[is_dropped] = False
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        advice = "" if link is IDENTITY else f" It is added to the {link.score_name}."
        if link is LOG:
            advice += " Give np.log(exposure), and drop the rows of exposure 0."
        raise ValueError(
            f"{name} is {values[row, column]:g} in row {row}, but must be a number "
            f"between -{largest:g} and {largest:g}.{advice}"
        )
    return values if is_dropped is None else values[~is_dropped]


def refuse_init_estimator(has_one: bool) -> None:
    if has_one:
        raise ValueError(
            "offset cannot be combined with an estimator as init, which knows nothing "
            "of it. Set init=None, and add that estimator's raw scores to offset."
        )


class OffsetMixin(BaseEstimator):
    """Gives `offset` to the predicting methods. It must precede the other bases."""

    def _with_offset(self, X: Any, offset: Any) -> Any:
        if offset is None:
            return X
        features, model = self._features(X), self._model
        refuse_init_estimator(model.init is not None)
        warn_of_other_order(X=X, offset=offset)
        shape = features.n_rows, model.n_scores
        return features.with_offset(
            check_offset(offset, "offset", shape, LINKS[model.link])
        )

    def without_offset(self) -> Self:
        """Return a copy that needs no `offset`, and predicts as with an offset of 0.

        Use it to export or explain a model that was fitted with an offset. If that was
        the logarithm of an exposure, the copy predicts the rate for one unit of it.
        """
        self._fitted()
        other = copy(self)
        other._model = replace(other._model, needs_offset=False)
        return other

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """Predict the target of each row, or the class of highest `predict_proba`.

        `offset` is added to the raw scores. It is needed if `fit` got one.
        """
        return super().predict(self._with_offset(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[np.ndarray]:
        """Yield the result of `predict` after each round."""
        return super().staged_predict(self._with_offset(X, offset))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> float:
        """Return the accuracy of `predict`, or for a regressor its R2."""
        return super().score(self._with_offset(X, offset), y, sample_weight)

    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> Iterator[float]:
        """Yield the result of `score` after each round."""
        return super().staged_score(self._with_offset(X, offset), y, sample_weight)


class ClassifierOffsetMixin(OffsetMixin):
    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Predict the probability of each of `classes_`, for each row.

        `offset` is added to the raw scores. It is needed if `fit` got one.
        """
        return super().predict_proba(self._with_offset(X, offset))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return super().predict_log_proba(self._with_offset(X, offset))

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the raw score of each class; of two classes, only the second's.

        It is the sum of the initial score, the trees and `offset`.
        """
        return super().decision_function(self._with_offset(X, offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        """Yield the result of `predict_proba` after each round."""
        return super().staged_predict_proba(self._with_offset(X, offset))

    def staged_decision_function(
        self, X: Any, *, offset: Any = None
    ) -> Iterator[Floats]:
        """Yield the result of `decision_function` after each round."""
        return super().staged_decision_function(self._with_offset(X, offset))
