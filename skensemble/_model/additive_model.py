"""The model of gradient boosting and LogitBoost: a sum of scores, and a link."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.features import Features
from .._storage import require, stored_as
from .._typing import Floats
from .forest import Forest, to_shares
from .generic_members import GenericMembers
from .links import LINKS, SOFTMAX, Link, squeeze_single
from .members import EnsembleModel, Members
from .staged_cache import with_staged_cache


@stored_as("additive")
@dataclass(eq=False)
class AdditiveModel(EnsembleModel):
    """A round has one member for each score. Member m adds to score m % n_scores."""

    members: Members
    weights: Floats  # of each round
    link: str  # a key of LINKS
    baseline: Floats  # each score's start, unless there is an `init`
    init: GenericMembers | None = None  # one estimator, whose outputs are the start
    needs_offset: bool = False  # it was fitted with one

    @classmethod
    def without_rounds(
        cls, link: Link, baseline: Floats, init: GenericMembers | None = None
    ) -> Self:
        no_members = GenericMembers(0, None, [], [], [])
        return cls(no_members, np.empty(0), link.name, baseline, init)

    def check(self) -> None:
        require(
            self.baseline.ndim == self.weights.ndim == 1
            and len(self.members) == len(self.weights) * self.n_scores,
            "weights do not match rounds",
        )
        is_softmax = self.link == SOFTMAX.name
        require(
            self.link in LINKS
            and (self.n_scores > 2 if is_softmax else self.n_scores == 1),
            "its scores do not match its loss",
        )
        if isinstance(self.members, Forest):
            require(self.members.values.shape[1] == 1, "a leaf has several values")

    @property
    def n_scores(self) -> int:
        return len(self.baseline)

    def start(self, X: Features) -> Floats:
        """The raw scores before the first round."""
        if X.offset is not None:
            return np.add(X.offset, self.baseline, order="C")
        if self.needs_offset:
            raise ValueError(
                "This model was fitted with an offset, so its predictions need one: "
                "pass offset=. To predict for an offset of 0, also in tools that "
                "cannot pass one, use model.without_offset()."
            )
        if self.init is None:
            return self.baseline[None].repeat(X.n_rows, axis=0)
        method = "predict" if self.init.classes is None else "predict_proba"
        outputs = self.init.call(0, method, X).astype(np.float64, order="C")
        scores = LINKS[self.link].to_scores(outputs.reshape(len(outputs), -1))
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

    def outputs(self, X: Features, of_classes: bool, n_threads: int = 1) -> Floats:
        return LINKS[self.link].to_outputs(self.scores(X, n_threads))

    def decision(self, X: Features, n_threads: int = 1) -> Floats:
        return squeeze_single(self.scores(X, n_threads))

    def stages(self, X: Features, of_classes: bool = False) -> Iterator["StagedScores"]:
        staged, members = StagedScores(X, self), with_staged_cache(self.members, X)
        for index, weight in enumerate(self.weights):
            staged.add(members, index, weight)
            yield staged

    def importances(self) -> Floats:
        trees = self.members
        if isinstance(trees, Forest):
            return to_shares(trees.by_input(trees.gains))
        return trees.importances()


class StagedScores:
    """The `StagedPredictor` of an additive model."""

    def __init__(self, X: Features, model: AdditiveModel) -> None:
        self.X, self.link, self.scores = X, LINKS[model.link], model.start(X)

    def add(self, members: Members, index: int, weight: float) -> None:
        for place, score in enumerate(self.scores.T, index * self.scores.shape[1]):
            score += weight * members.output(place, self.X)[:, 0]

    def outputs(self) -> Floats:
        return self.link.to_outputs(self.scores)

    def decision(self) -> Floats:
        return squeeze_single(self.scores.copy())
