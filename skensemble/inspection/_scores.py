"""Scores of outputs, and of an ensemble as it grows."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._data.features import Features
from .._estimators.base_boosting import BaseBoosting
from .._estimators.base_ensemble import BaseEnsemble
from .._estimators.easy_ensemble import EasyEnsembleClassifier
from .._estimators.parameters.validation import CALLABLE, NONE, instance
from .._metrics import (
    Score,
    make_score,
    mean_auc,
    positive_code,
    ranking_scores,
)
from .._training.learners.adaboost_learner import BoostedMembers
from .._typing import Floats
from ._arguments import labelled_rows
from ._training_rows import OutOfBag

SCORING = instance("the name of a score", str) | CALLABLE | NONE
_RANKINGS = ("roc_auc", "average_precision")
_MOST_POINTS = 100


def score_on(rows: Any, scoring: Any, part: Any = slice(None)) -> Score:
    """For the outputs of a part of the rows. None is the mean AUC, or R squared."""
    targets, classes = rows.targets[part], rows.classes
    weights = None if rows.weights is None else rows.weights[part]
    if scoring is None and classes is None:
        return partial(r2_score, targets, sample_weight=weights)
    is_binary, positive = classes is not None and len(classes) == 2, 1
    if is_binary:
        positive = positive_code(classes, np.bincount(rows.targets, minlength=2))
    # scikit-learn's two scores of rankings take longer than our predictions.
    if not (scoring is None or (is_binary and scoring in _RANKINGS)):
        return make_score(scoring, classes, targets, weights, positive)
    if not np.ptp(targets):
        raise ValueError(
            "The scored rows hold one class only, which gives no ranking to score. "
            "Use another scoring, other rows or more members."
        )
    if scoring != "average_precision":
        return mean_auc(targets, weights)
    return lambda outputs: ranking_scores(outputs, targets, weights, [positive])[0]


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
    features, classes = ensemble._features(X), getattr(ensemble, "classes_", None)
    rows = labelled_rows(features, y, sample_weight, classes)
    score, sizes = score_on(rows, scoring), _sizes(len(ensemble))
    stages = enumerate(_stages(ensemble, rows.X), 1)
    return {size: score(outputs) for size, outputs in stages if size in sizes}


def _sizes(n_members: int) -> set[int]:
    return set(np.linspace(1, n_members, _MOST_POINTS).round().astype(int).tolist())


def _stages(ensemble: Any, X: Features) -> Iterator[Floats]:
    members = ensemble._model.members
    if isinstance(ensemble, BaseBoosting):
        yield from (staged.outputs() for staged in ensemble._stages(X))
    elif isinstance(ensemble, EasyEnsembleClassifier) and ensemble._pools():
        for size in range(1, len(members) + 1):
            if isinstance(members, BoostedMembers):
                first = replace(members, boosters=members.boosters[:size])
            else:
                first = replace(members, estimators=members.estimators[:size])
            smaller = copy(ensemble)
            smaller._model = replace(ensemble._model, members=first)
            yield smaller._outputs(X)
    else:
        total = np.zeros(1)
        for member in range(len(members)):
            total = total + members.output(member, X)
            yield total / (member + 1)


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
