"""Every model of engine trees, described once for exporting and explaining it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._model.additive_model import LOGIT_SCALES, AdditiveModel
from .._model.forest import Forest, one_hot
from .._training.boosting_loop import Booster, temperature
from .._training.learners.adaboost_learner import BoostedMembers
from .._typing import Floats
from .adaboost import BaseWeightBoosting
from .base import ClassificationMixin, Estimator
from .easy_ensemble import EasyEnsembleClassifier


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The scores are `base` plus the leaves' values over `divisor`.

    The values are already weighted. A mean is divided last, so that a tie stays exact.
    Where there are more scores than a leaf has values, the trees take them in turn.

    The link says what the scores are:

    - "share": probabilities; of two classes, only the second's.
    - "logit": the log odds of the second of two classes.
    - "softmax": the logarithms of probabilities, up to a constant.
    - "identity", "log": the targets, or the logarithm of one.
    - "median": each tree's own prediction. Their median by `weights` is the answer.
    """

    trees: Forest
    link: str
    base: Floats
    divisor: float = 1.0
    weights: Floats | None = None

    @property
    def leaf_starts(self) -> np.ndarray:
        return self.trees.starts[:-1] + np.arange(len(self.trees))

    @property
    def first_scores(self) -> np.ndarray:
        """The score that each tree's first value adds to."""
        return np.arange(len(self.trees)) * self.trees.values.shape[1] % len(self.base)

    def by_score(self, of_trees: Floats) -> Floats:
        """Add up amounts, one for each tree and each of a leaf's values."""
        return of_trees.reshape(-1, len(self.base)).sum(axis=0)


def tree_sums(model: Any) -> list[TreeSum]:
    """The model's output is the mean of the outputs of these, which share one link."""
    name = type(model).__name__
    if not isinstance(model, Estimator):
        raise TypeError(
            f"{name} is not one of skensemble's trees or ensembles of trees."
        )
    fitted = model._fitted()
    members = getattr(fitted, "members", fitted)
    if not isinstance(members, Forest | BoostedMembers):
        raise ValueError(
            f"The members of this {name}, {model.estimator_!r}, are not skensemble's "
            "own trees. Fit it with the default member or a plain decision tree."
        )
    if isinstance(fitted, AdditiveModel):
        return [_of_additive(fitted, name)]
    if isinstance(model, BaseWeightBoosting):
        return [_of_booster(fitted)]
    if isinstance(members, Forest):
        link = "share" if isinstance(model, ClassificationMixin) else "identity"
        base = np.zeros(members.values.shape[1])
        return [TreeSum(_valued(members, members.values), link, base, len(members))]
    if isinstance(model, EasyEnsembleClassifier):
        return [_of_booster(members.pooled)]
    return [_of_booster(booster) for booster in members.boosters]


def _of_additive(model: AdditiveModel, name: str) -> TreeSum:
    if model.init is not None:
        raise ValueError(
            f"This {name} starts from the predictions of its init estimator, which are "
            "no part of its trees. Fit it with init=None."
        )
    scale = LOGIT_SCALES.get(model.link, 1.0)
    weights = scale * model.weights.repeat(model.n_scores)
    trees = _valued(model.members, model.members.values, weights)
    link = "logit" if model.link in LOGIT_SCALES else model.link
    return TreeSum(trees, link, scale * model.baseline)


def _of_booster(booster: Booster) -> TreeSum:
    trees, weights = booster.members, booster.weights
    if not trees.n_classes:
        base = np.zeros(len(trees))
        return TreeSum(_valued(trees, trees.values), "median", base, weights=weights)
    values, link = trees.widen(trees.values), "softmax"
    if booster.votes:
        values = one_hot(values.argmax(axis=1), trees.n_classes)
    if trees.n_classes == 2:
        values, link = np.diff(values, axis=1), "logit"
    base = np.zeros(values.shape[1])
    return TreeSum(
        _valued(trees, values, weights), link, base, temperature(weights.sum())
    )


def _valued(trees: Forest, values: Floats, weights: Floats | None = None) -> Forest:
    """The same splits, as regression trees with these values times their weights."""
    if weights is not None:
        values = values * weights.repeat(np.diff(trees.starts) + 1)[:, None]
    impurities = np.zeros(len(values))
    return replace(trees, n_classes=0, values=values, leaf_impurities=impurities)


def unwrap(model: Any) -> Any:
    """The model without the wrappers and samplers that change no prediction."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if not isinstance(model, Pipeline):
        return model
    steps = [
        (name, unwrap(step))
        for name, step in model.steps
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample")
    ]
    return steps[0][1] if len(steps) == 1 else Pipeline(steps)
