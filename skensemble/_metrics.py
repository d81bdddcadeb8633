"""Scores of predictions that have already been computed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, r2_score

from ._typing import Floats

Score = Callable[[Floats], float]  # maps outputs to a score; higher is better


class _FixedOutputs(BaseEstimator):
    """Stands in for a model, so that a scikit-learn scorer can score `outputs`."""

    X: Any
    outputs: Floats

    def _outputs_for(self, X: Any) -> Floats:
        if X is not self.X:
            raise ValueError("scoring may ask only about the X that it is given.")
        return self.outputs


class _Values(RegressorMixin, _FixedOutputs):
    def predict(self, X: Any) -> Floats:
        outputs = self._outputs_for(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs


class _Labels(ClassifierMixin, _FixedOutputs):
    classes_: np.ndarray
    # Reorders the classes as in the model, so that ties break as in its `predict`.
    order = slice(None)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs_for(X)[:, self.order]
        return self.classes_[self.order].take(outputs.argmax(axis=1))


class _Probabilities(_Labels):
    def predict_proba(self, X: Any) -> Floats:
        return self._outputs_for(X)


# A scorer puts the name of the model's class in its errors, so give these plain ones.
_Values.__name__ = "A regressor"
_Labels.__name__ = "A decision rule"
_Probabilities.__name__ = "The classifier being scored"


def positive_code(classes: Any, sizes: np.ndarray, pos_label: Any = None) -> int:
    """The code of the positive class, given the rows or the weight of each class.

    Without `pos_label` it is the label 1 if the other is 0 or -1, and otherwise the
    rarer class. With any other number of classes than two, the result is not used.
    """
    known = [] if classes is None else classes.tolist()
    if pos_label is not None:
        if pos_label not in known:
            raise ValueError(f"pos_label is {pos_label!r}, but y has {known}.")
        return known.index(pos_label)
    if len(known) != 2 or known in ([0, 1], [-1, 1]):
        return 1
    return 1 if sizes[1] <= sizes[0] else 0


def positive_of_rows(classes: Any, targets: np.ndarray) -> int:
    """`positive_code`, with the class sizes of these rows."""
    return (
        1 if classes is None else positive_code(classes, np.bincount(targets, None, 2))
    )


def score_or_default(
    scoring: Any,
    classes: Any,
    targets: np.ndarray,
    weights: Floats | None,
    positive: int,
    X: Any = None,
) -> Score:
    """`make_score`, where None means the mean ROC AUC, or R2 in regression."""
    if scoring is not None:
        return make_score(scoring, classes, targets, weights, positive, X=X)
    if classes is None:
        return partial(r2_score, targets, sample_weight=weights)
    require_ranking(targets)
    return _mean_auc(targets, weights)


def require_ranking(targets: np.ndarray) -> None:
    if not np.ptp(targets):
        raise ValueError(
            "The scored rows hold one class only, which gives no ranking to score. "
            "Score other rows, or set another scoring."
        )


def make_score(
    scoring: Any,
    classes: Any,
    targets: np.ndarray,
    weights: Floats | None,
    positive: int = 1,
    gives_probabilities: bool = True,
    X: Any = None,
) -> Score:
    """Turn `scoring` into a function of outputs. None is the negative squared error.

    For probabilities, that is the Brier score. A callable scorer sees the user's
    labels, and X if it is given. A scorer given by name cannot be told the positive
    class, so it sees class codes, with 1 for the positive class.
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

    def score(outputs: Floats) -> float:
        model.outputs = outputs[:, order]
        model.X = model.outputs if X is None else X
        return float(scorer(model, model.X, y, **keywords))

    return score


def class_weights_by_score(
    scores: Floats, is_own: np.ndarray, weights: Floats | None
) -> tuple[Floats, Floats]:
    """The distinct scores, descending, and the negative and positive weight at each."""
    distinct, places = np.unique(-scores, return_inverse=True)
    totals = np.bincount(2 * places + is_own, weights, 2 * len(distinct))
    return -distinct, totals.reshape(-1, 2).astype(np.float64)


def ranking_scores(
    outputs: Floats, labels: np.ndarray, weights: Floats | None, codes: Any
) -> Floats:
    """Average precision and ROC AUC, averaged over these classes against the rest.

    scikit-learn's functions take longer than a round of boosting.
    """
    total = np.zeros(2)
    for code in codes:
        _, by_score = class_weights_by_score(outputs[:, code], labels == code, weights)
        others, own = by_score.T
        n_others, n_own = others.cumsum(), own.cumsum()
        precision = own @ (n_own / (n_own + n_others))
        area = others @ (n_own - own / 2) / n_others[-1]
        total += precision / n_own[-1], area / n_own[-1]
    return total / len(codes)


def _mean_auc(targets: np.ndarray, weights: Floats | None) -> Score:
    codes = np.unique(targets)

    def score(outputs: Floats) -> float:
        scored = codes[1:] if outputs.shape[1] == 2 else codes
        return float(ranking_scores(outputs, targets, weights, scored)[1])

    return score
