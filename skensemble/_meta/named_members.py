"""Members that are each an estimator of their own, under a name."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import Stream
from .._model.forest import one_hot
from .._sampling.bag import Bag
from .._storage import require, stored_as
from .._training.learners.fit_params import (
    cut_to_rows,
    draw_by_weight,
    fit_keyword,
    fit_labels_or_codes,
)
from .._typing import Floats, Indices

VOTE = "vote"  # a method beside the estimator's own: 1 for the class that it predicts


@stored_as("named member")
@dataclass(eq=False)
class NamedMember:
    """A fitted estimator, with its answers in the order of the ensemble's classes."""

    name: str
    estimator: Any
    method: str  # how `output` asks it
    n_classes: int = 0  # of the ensemble; 0 if the member is a regressor
    labels: Any = None  # what it calls the classes that it knows
    places: Any = None  # and their codes in the ensemble

    def check(self) -> None:
        is_known = not self.n_classes or (
            len(self.labels) == len(self.places)
            and np.isin(self.places, np.arange(self.n_classes)).all()
        )
        require(is_known, f"the classes of {self.name!r} do not agree")

    def output(self, X: Any, method: str | None = None) -> Floats:
        """A matrix. "predict" gives one column, of values or class codes."""
        method = method or self.method
        if method == VOTE:
            return one_hot(self.codes(self.estimator.predict(X)), self.n_classes)
        answer = np.asarray(getattr(self.estimator, method)(X))
        if method == "predict" and self.n_classes:
            answer = self.codes(answer)
        answer = answer.astype(np.float64, copy=False).reshape(len(answer), -1)
        if method == "predict_proba":
            return self._aligned(answer, 0.0)
        if method == "decision_function" and len(self.places) < self.n_classes:
            answer = np.hstack([-answer, answer]) if answer.shape[1] == 1 else answer
            return self._aligned(answer, answer.min())
        return answer

    def codes(self, predicted: Any) -> np.ndarray:
        order = np.argsort(self.labels)
        found = np.searchsorted(self.labels[order], np.ravel(predicted))
        return self.places[order].take(found)

    def _aligned(self, columns: Floats, absent: float) -> Floats:
        if np.array_equal(self.places, np.arange(self.n_classes)):
            return columns
        aligned = np.full((len(columns), self.n_classes), absent)
        aligned[:, self.places] = columns
        return aligned


@dataclass(eq=False)
class Candidate:
    """How to make a `NamedMember` from some of the training rows."""

    name: str
    template: Any
    method: str
    seed: int  # for drawing rows by their weights
    is_frozen: bool = False
    is_weighted: bool = True  # False if routing has settled who gets the weights
    params: dict[str, Any] = field(default_factory=dict)  # for its `fit`

    def fit(self, data: TrainingData, rows: Indices | None = None) -> NamedMember:
        if self.is_frozen:
            return self._adopt(data)
        keyword = fit_keyword(self.template, "sample_weight", loosely=True)
        weights = data.weights if self.is_weighted else None
        if weights is not None and keyword is None:
            rows, weights = self._drawn(data, weights, rows), None
        part = data if rows is None else _take_rows(data, rows)
        keywords = cut_to_rows(self.params, data, rows)
        rows = data.X.all_rows if rows is None else rows
        if weights is not None and keyword:
            keywords[keyword] = weights[rows]

        estimator = clone(self.template)
        X = data.X.for_member(estimator, part.X.given)
        if data.labels is None or _is_regressor(estimator):
            y = data.y if data.labels is None else data.labels
            estimator.fit(X, y[rows], **keywords)
            return NamedMember(self.name, estimator, self.method)
        on_codes = fit_labels_or_codes(estimator, X, part, part.X.all_rows, keywords)
        given = np.arange(part.n_outputs) if on_codes else part.classes
        labels = np.asarray(getattr(estimator, "classes_", given))
        places = np.searchsorted(
            data.classes, part.classes[labels] if on_codes else labels
        )
        return NamedMember(
            self.name, estimator, self.method, data.n_outputs, labels, places
        )

    def _drawn(
        self, data: TrainingData, weights: Floats, rows: Indices | None
    ) -> Indices | None:
        """For a member that takes no weights: rows of every class, drawn by weight."""
        pool = data.X.all_rows if rows is None else np.sort(rows).astype(np.int32)
        if not np.ptp(weights[pool]):
            return rows
        bag = Bag(pool, weights[pool], len(pool))
        drawn = draw_by_weight(bag, Stream(self.seed), data.n_rows).seen()
        if data.labels is None:
            return drawn
        codes, firsts = np.unique(data.labels[pool], return_index=True)
        missed = pool[firsts[~np.isin(codes, data.labels[drawn])]]
        return np.concatenate([drawn, missed])

    def _adopt(self, data: TrainingData) -> NamedMember:
        estimator = self.template
        check_is_fitted(estimator)
        if data.classes is None or _is_regressor(estimator):
            return NamedMember(self.name, estimator, self.method)
        labels, known = np.asarray(estimator.classes_), data.classes.tolist()
        if data.classes.dtype.kind in "OSU" and labels.tolist() == [*range(len(known))]:
            known = labels.tolist()  # It was fitted on the codes of text labels.
        if not set(labels.tolist()) <= set(known):
            raise ValueError(
                f"The fitted member {self.name!r} has the classes {labels.tolist()}, "
                f"but y has {known}. Give rows of all its classes, labelled alike."
            )
        places = np.array([known.index(label) for label in labels.tolist()])
        return NamedMember(
            self.name, estimator, self.method, len(known), labels, places
        )


def _take_rows(data: TrainingData, rows: Indices) -> TrainingData:
    X = data.X.like(data.X.select(rows))
    return TrainingData(X, data.y[rows], None, data.classes is not None)


def with_seeds(template: Any, stream: Stream) -> Any:
    """A copy in which each `random_state` that was None has a seed."""
    seeds = {
        name: stream.seed()
        for name, value in sorted(template.get_params(deep=True).items())
        if value is None and name.rpartition("__")[2] == "random_state"
    }
    return clone(template).set_params(**seeds) if seeds else template


def _is_regressor(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
