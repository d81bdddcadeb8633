"""scikit-learn's scorers, applied to outputs that are already at hand."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from .._typing import Floats

Score = Callable[[Floats], float]  # of outputs; more is better


class _Values(RegressorMixin, BaseEstimator):
    """Each of these stands in for a model, and is given its outputs as X."""

    def predict(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs


class _Labels(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray
    order = slice(None)  # undone here, so that a tie falls as in the model's `predict`

    def predict(self, outputs: Floats) -> np.ndarray:
        return self.classes_[self.order].take(outputs[:, self.order].argmax(axis=1))


class _Probabilities(_Labels):
    def predict_proba(self, outputs: Floats) -> Floats:
        return outputs


def positive_code(classes: np.ndarray, sizes: np.ndarray) -> int:
    """Of two classes, 1 where the other is 0 or -1, and otherwise the rarer."""
    is_signed = classes.tolist() in ([0, 1], [-1, 1])
    return 1 if is_signed or sizes[1] <= sizes[0] else 0


def make_score(
    scoring: Any,
    classes: Any,
    targets: np.ndarray,
    weights: Floats | None,
    positive: int = 1,
    gives_probabilities: bool = True,
) -> Score:
    """None is minus the squared error, which for probabilities is the Brier score.

    A scorer of the user's own sees the user's labels. One that is named cannot be told
    which class is positive, so it sees codes, with 1 for that class.
    """
    if scoring is None:
        truth = targets if classes is None else np.eye(len(classes))[targets]
        shares = np.ones(len(truth)) if weights is None else weights
        shares = shares / shares.sum()
        return lambda outputs: -np.einsum("i,ij->", shares, (outputs - truth) ** 2)

    scorer, order = get_scorer(scoring), slice(None)
    keywords = {} if weights is None else {"sample_weight": weights}
    model: Any = _Values()
    y = targets.ravel() if targets.size == len(targets) else targets
    if classes is not None:
        model = _Probabilities() if gives_probabilities else _Labels()
        model.classes_ = classes
        if isinstance(scoring, str):
            model.classes_ = np.arange(len(classes))
            if positive == 0:
                y, order = 1 - y, slice(None, None, -1)
        y, model.order = model.classes_[y], order
    return lambda outputs: float(scorer(model, outputs[:, order], y, **keywords))
