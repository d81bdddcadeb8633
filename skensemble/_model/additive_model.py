"""The model of gradient boosting and LogitBoost: a sum of scores, and a link."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from .._data.features import Features
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import Stream
from .._sampling.plans import all_rows
from .._storage import require, stored_as
from .._training.learners.generic_learner import (
    GenericLearner,
    GenericMembers,
    weight_parameter,
)
from .._typing import Floats
from .forest import Forest, to_shares
from .staged_cache import in_turn

LOGIT_SCALES = {"logit": 1.0, "half_logit": 2.0}
_LEAST_SHARE = 1e-12
_LARGEST_EXPONENT = 700.0  # whose power is still finite
_INIT_STREAM = 2**31 - 2  # no round has this index


def to_outputs(link: str, scores: Floats) -> Floats:
    """A column for each class, or one for the target."""
    if link in LOGIT_SCALES:
        # NumPy's exp is vectorised, and SciPy's expit is not.
        odds = np.concatenate([scores, -scores], axis=1)
        odds *= LOGIT_SCALES[link]
        np.exp(np.minimum(odds, _LARGEST_EXPONENT, out=odds), out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)
    if link == "softmax":
        return softmax(scores, axis=1)
    return np.exp(scores) if link == "log" else scores.copy()


def to_scores(link: str, outputs: Floats) -> Floats:
    if link == "identity":
        return outputs.copy()
    logs = np.log(np.maximum(outputs, 1e-200 if link == "log" else _LEAST_SHARE))
    if link in LOGIT_SCALES:
        return np.diff(logs, axis=1) / LOGIT_SCALES[link]
    return logs - logs.mean(axis=1, keepdims=True) if link == "softmax" else logs


def fit_init(estimator: Any, data: TrainingData, seed: int) -> GenericMembers:
    name = type(estimator).__name__
    if data.classes is not None and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"init needs predict_proba, and {name} has none.")
    if data.weights is not None and weight_parameter(estimator) is None:
        raise ValueError(
            f"The initial estimator {name} does not support sample weights. Choose "
            "another init."
        )
    trainer = GenericLearner(estimator).trainer(data, data.X.n_columns)
    stream = Stream(seed, _INIT_STREAM)
    trainer.fit(all_rows(data.n_rows, data.weights).draw(stream, 0), stream)
    return trainer.finish()


@stored_as("additive")
@dataclass(eq=False)
class AdditiveModel:
    """A round has a member for each score, so member m adds to score m % n_scores."""

    members: Any
    weights: Floats  # of each round
    link: str
    baseline: Floats  # each score's start, unless there is an `init`
    init: Any = None  # OutsideMembers, with the one model whose outputs are the start

    def check(self) -> None:
        require(
            self.baseline.ndim == self.weights.ndim == 1
            and len(self.members) == len(self.weights) * self.n_scores,
            "weights do not match rounds",
        )
        is_single = self.link in ("identity", "log", *LOGIT_SCALES)
        require(
            self.n_scores == 1
            if is_single
            else self.link == "softmax" and self.n_scores > 2,
            "its scores do not match its loss",
        )
        if isinstance(self.members, Forest):
            require(self.members.values.shape[1] == 1, "a leaf has several values")

    @property
    def n_scores(self) -> int:
        return len(self.baseline)

    def start(self, X: Features) -> Floats:
        if self.init is None:
            return self.baseline[None].repeat(X.n_rows, axis=0)
        method = "predict" if self.init.classes is None else "predict_proba"
        outputs = self.init.call(0, method, X).astype(np.float64, order="C")
        scores = to_scores(self.link, outputs.reshape(len(outputs), -1))
        if scores.shape != (X.n_rows, self.n_scores) or not np.isfinite(scores).all():
            raise ValueError("init must give one finite prediction for each row.")
        return scores

    def scores(self, X: Features, n_threads: int = 1) -> Floats:
        if isinstance(self.members, Forest):
            scores, weights = self.start(X), self.weights.repeat(self.n_scores)
            self.members.add_to(scores, X, weights, n_threads=n_threads)
            return scores
        *_, staged = self.stages(X)
        return staged.scores

    def stages(self, X: Features) -> Iterator["StagedScores"]:
        staged, members = StagedScores(X, self), in_turn(self.members, X)
        for index, weight in enumerate(self.weights):
            staged.add(members, index, weight)
            yield staged

    def importances(self) -> Floats:
        trees = self.members
        if isinstance(trees, Forest):
            return to_shares(np.bincount(trees.inputs, trees.gains, trees.n_inputs))
        return trees.importances()


class StagedScores:
    def __init__(self, X: Features, model: AdditiveModel) -> None:
        self.X, self.link, self.scores = X, model.link, model.start(X)

    def add(self, members: Any, index: int, weight: float) -> None:
        for place, score in enumerate(self.scores.T, index * self.scores.shape[1]):
            score += weight * members.output(place, self.X)[:, 0]

    def outputs(self) -> Floats:
        return to_outputs(self.link, self.scores)

    def decision(self) -> Floats:
        return to_decision(self.scores.copy())


def to_decision(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores
