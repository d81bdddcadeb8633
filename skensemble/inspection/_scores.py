"""Scores of outputs, and of an ensemble as it grows."""

from typing import Any

import numpy as np

from .._estimators.interface import BaseEnsemble, read_features, staged_outputs
from .._estimators.parameters.validation import CALLABLE, NONE, instance
from .._metrics import (
    Score,
    positive_of_rows,
    ranking_scores,
    require_ranking,
    score_or_default,
)
from ._arguments import labelled_rows
from ._training_rows import OutOfBag

SCORING = instance("the name of a score", str) | CALLABLE | NONE
_RANKINGS = ("roc_auc", "average_precision")
_MAX_POINTS = 100


def score_on(rows: Any, scoring: Any, part: Any = slice(None)) -> Score:
    """For the outputs of a part of the rows. None is the mean AUC, or R squared."""
    targets, classes = rows.targets[part], rows.classes
    weights = None if rows.weights is None else rows.weights[part]
    positive = positive_of_rows(classes, rows.targets)
    # scikit-learn's two ranking scores take longer than our predictions, so use ours.
    if classes is not None and len(classes) == 2 and scoring in _RANKINGS:
        if scoring == "average_precision":
            require_ranking(targets)
            return lambda outputs: ranking_scores(
                outputs, targets, weights, [positive]
            )[0]
        scoring = None
    return score_or_default(scoring, classes, targets, weights, positive)


def score_name(scoring: Any, model: Any) -> str:
    if scoring is None:
        return "ROC AUC" if hasattr(model, "classes_") else "R²"
    return scoring.replace("_", " ") if isinstance(scoring, str) else "score"


def scores_by_size(
    ensemble: Any, X: Any, y: Any, scoring: Any, sample_weight: Any, out_of_bag: bool
) -> dict[int, float]:
    """The score of the first so many members or rounds."""
    if out_of_bag:
        bags = OutOfBag(ensemble, X, y, sample_weight)
        return _out_of_bag_scores(bags, scoring, _sizes(len(ensemble)))
    if not isinstance(ensemble, BaseEnsemble):
        raise TypeError(
            "ensemble must be an ensemble of skensemble that has n_estimators. Got "
            f"{type(ensemble)}."
        )
    features, classes = read_features(ensemble, X), getattr(ensemble, "classes_", None)
    rows = labelled_rows(features, y, sample_weight, classes)
    score, sizes = score_on(rows, scoring), _sizes(len(ensemble))
    stages = enumerate(staged_outputs(ensemble, rows.X), 1)
    return {size: score(outputs) for size, outputs in stages if size in sizes}


def _sizes(n_members: int) -> set[int]:
    return set(np.linspace(1, n_members, _MAX_POINTS).round().astype(int).tolist())


def _out_of_bag_scores(
    bags: OutOfBag, scoring: Any, sizes: set[int]
) -> dict[int, float]:
    data, members, scores = bags.data, bags.model.members, {}
    width = members.output(0, data.X, data.X.all_rows[:1]).shape[1]
    totals, counts = np.zeros((data.n_rows, width)), np.zeros(data.n_rows)
    for member in range(len(members)):
        if len(rows := bags.rows_of(member)):
            totals[rows] += members.output(member, bags.X, rows)
            counts[rows] += 1
        if member + 1 in sizes and all(counts[pool].any() for pool in data.pools):
            known = counts > 0
            outputs = bags.from_means(totals[known] / counts[known, None])
            scores[member + 1] = score_on(data, scoring, known)(outputs)
    return scores
