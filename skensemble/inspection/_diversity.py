"""How differently the members of an ensemble err."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.features import Features
from .._estimators.interface import (
    BaseEnsemble,
    BaseMetaEstimator,
    CalibratedEnsembleClassifier,
    fitted_model,
    read_features,
)
from .._meta.named_members import NamedMember
from .._model.additive_model import AdditiveModel
from .._model.links import LINKS
from .._model.members import EnsembleModel
from .._typing import Floats
from ._arguments import labelled_rows


def diversity(ensemble: Any, X: Any, y: Any, *, sample_weight: Any = None) -> Bunch:
    """Compare the predictions of each pair of members.

    Combining helps most where good members err on different rows. A round of gradient
    boosting or LogitBoost only corrects the others, so it is judged by what the model
    would predict if every round were that one.

    Parameters
    ----------
    ensemble : estimator
        A fitted ensemble of this package, or a `CalibratedEnsembleClassifier` of one.
    X, y : rows that the ensemble was not fitted on
    sample_weight : array-like of shape (n_samples,), default=None

    Returns
    -------
    Bunch
        With the following fields.
    names : list of str
        Of the members; their numbers if they have none.
    errors : ndarray of shape (n_members,)
        Each member's rate of errors, or its mean squared error.
    disagreement : ndarray of shape (n_members, n_members)
        The share of rows on which two members predict different classes, or the
        mean squared difference of their predictions.
    q_statistic : ndarray of shape (n_members, n_members)
        For a classifier, Yule's Q of being wrong: 1 if two members err together,
        0 if independently, and -1 if never on the same row.
    error_correlation : ndarray of shape (n_members, n_members)
        The correlation of being wrong, or of the residuals. This and Q are NaN
        for a member whose error is the same on every row.
    mean_disagreement, mean_q_statistic, mean_error_correlation : float
        Over the pairs of different members for which the measure is defined.

    References
    ----------
    Kuncheva and Whitaker, "Measures of diversity in classifier ensembles and their
    relationship with the ensemble accuracy", Machine Learning 51, 2003.
    """
    if isinstance(ensemble, CalibratedEnsembleClassifier):
        ensemble = ensemble.estimator_
    if not isinstance(ensemble, BaseEnsemble | BaseMetaEstimator):
        raise TypeError(
            f"ensemble must be an ensemble of skensemble. Got {type(ensemble)}. To "
            "compare other models, put them in a VotingClassifier or VotingRegressor."
        )
    features, classes = read_features(ensemble, X), getattr(ensemble, "classes_", None)
    rows = labelled_rows(features, y, sample_weight, classes)
    if isinstance(ensemble, BaseMetaEstimator):
        members = fitted_model(ensemble)
        names = [member.name for member in members]
        answers = [_answer(member, rows.X, classes) for member in members]
    else:
        answers = list(_answers(fitted_model(ensemble), rows.X, classes is not None))
        names = [str(place) for place in range(len(answers))]

    predicted = np.array(answers)
    if predicted.shape[1:] != rows.targets.shape:
        raise ValueError(f"y must have {ensemble.n_outputs_} columns, as at fit.")
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    compare = _compare_values if classes is None else _compare_classes
    with np.errstate(invalid="ignore"):
        errors, pairs = compare(predicted, rows.targets, weights)
    means = {f"mean_{name}": _mean_of_pairs(matrix) for name, matrix in pairs.items()}
    return Bunch(names=names, errors=errors, **pairs, **means)


def _answer(member: NamedMember, X: Features, classes: Any) -> np.ndarray:
    predicted = member.output(X.given, "predict")
    if classes is None:
        return predicted
    # A stack may hold a regressor, which was fitted on the codes of the classes.
    return np.rint(predicted[:, 0]).clip(0, len(classes) - 1).astype(np.int32)


def _answers(
    model: EnsembleModel, X: Features, of_classes: bool
) -> Iterator[np.ndarray]:
    members = model.members
    if isinstance(model, AdditiveModel):
        outputs = _rounds_alone(model, X)
    else:
        ask = members.vote if of_classes else members.output
        outputs = (ask(member, X) for member in range(len(members)))
    for output in outputs:
        yield output.argmax(axis=1).astype(np.int32) if of_classes else output


def _rounds_alone(model: AdditiveModel, X: Features) -> Iterator[Floats]:
    """For each round, yield the outputs of a model that repeats only that round."""
    start = before = model.start(X)
    for staged in model.stages(X):
        step, before = staged.scores - before, staged.scores.copy()
        yield LINKS[model.link].to_outputs(start + len(model.weights) * step)


def _compare_classes(
    predicted: np.ndarray, truth: np.ndarray, weights: Floats
) -> tuple[Floats, dict[str, Floats]]:
    # Each cell is summed by itself, so that an empty one is exactly 0.
    wrong = (predicted != truth).astype(np.float64)
    right = 1 - wrong
    both_wrong, one_wrong = (wrong * weights) @ wrong.T, (wrong * weights) @ right.T
    both_right = (right * weights) @ right.T
    together, apart = both_wrong * both_right, one_wrong * one_wrong.T
    spreads = np.sqrt(together.diagonal())

    differing, total = one_wrong + one_wrong.T, weights.sum()
    if predicted.max() > 1 or truth.max() > 1:  # Two errors can differ too.
        differing = np.array([(predicted != own) @ weights for own in predicted])
    return both_wrong.diagonal() / total, {
        "disagreement": differing / total,
        "q_statistic": (together - apart) / (together + apart),
        "error_correlation": (together - apart) / np.outer(spreads, spreads),
    }


def _compare_values(
    predicted: Floats, truth: Floats, weights: Floats
) -> tuple[Floats, dict[str, Floats]]:
    shares = weights / weights.sum() / truth.shape[1]

    def products(values: Floats) -> Floats:
        flat = (values * np.sqrt(shares)[:, None]).reshape(len(values), -1)
        return flat @ flat.T

    residuals, apart = predicted - truth, products(predicted - predicted[0])
    squares = apart.diagonal()
    shifted = residuals - residuals[:, :1]  # so that a constant centres to exactly 0
    covariance = products(shifted - np.average(shifted, 1, weights, keepdims=True))
    spreads = np.sqrt(covariance.diagonal())
    return (residuals**2).sum(axis=2) @ shares, {
        "disagreement": np.maximum(squares + squares[:, None] - 2 * apart, 0),
        "error_correlation": covariance / np.outer(spreads, spreads),
    }


def _mean_of_pairs(matrix: Floats) -> float:
    pairs = matrix[np.triu_indices_from(matrix, 1)]
    defined = pairs[~np.isnan(pairs)]
    return float(defined.mean()) if len(defined) else np.nan
