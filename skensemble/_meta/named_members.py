"""The members of meta-estimators: whole estimators, each under a name."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._data.batch_warning import call_member
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._model.class_map import ClassMap
from .._sampling.bag import Bag
from .._storage import require, stored_as
from .._training.learners.estimator_adapter import EstimatorAdapter, draw_by_weight
from .._training.learners.fit_params import fit_keyword
from .._typing import Floats, Indices

VOTE = "vote"  # a pseudo-method: `predict`, one-hot encoded


@stored_as("named member")
@dataclass(eq=False)
class NamedMember:
    """A fitted estimator, with its outputs in the order of the ensemble's classes."""

    name: str
    estimator: Any
    method: str  # the method that `output` calls
    n_classes: int = 0  # of the ensemble; 0 if the member is a regressor
    labels: Any = None  # its own labels
    places: Any = None  # the ensemble's code for each of them

    def check(self) -> None:
        is_known = not self.n_classes or (
            len(self.labels) == len(self.places)
            and np.isin(self.places, np.arange(self.n_classes)).all()
        )
        require(is_known, f"the classes of {self.name!r} do not agree")

    def output(self, X: Any, method: str | None = None) -> Floats:
        """Call a method, and return a matrix. "predict" gives values or class codes."""
        method = method or self.method
        if method == VOTE:
            return self.class_map.votes(call_member(self.estimator.predict, X))
        answer = np.asarray(call_member(getattr(self.estimator, method), X))
        if method == "predict" and self.n_classes:
            answer = self.class_map.codes(answer)
        answer = answer.astype(np.float64, copy=False).reshape(len(answer), -1)
        if method == "predict_proba":
            return self.class_map.align(answer)
        if method == "decision_function" and len(self.places) < self.n_classes:
            answer = np.hstack([-answer, answer]) if answer.shape[1] == 1 else answer
            return self.class_map.align(answer, answer.min())
        return answer

    @cached_property
    def class_map(self) -> ClassMap:
        return ClassMap(self.labels, self.places, self.n_classes)


@dataclass(eq=False)
class Candidate:
    """How to make a `NamedMember` from some of the training rows."""

    name: str
    template: Any
    method: str
    seed: int  # for drawing rows by their weights
    is_frozen: bool = False
    is_weighted: bool = True  # False if routing decides who gets the weights
    params: dict[str, Any] = field(default_factory=dict)  # for its `fit`
    is_bagger: bool = False  # one of our forests or baggers, with out-of-bag outputs
    extra_keywords: dict[str, Any] = field(default_factory=dict)  # that are not by row

    def fit(
        self,
        data: TrainingData,
        rows: Indices | None = None,
        part: TrainingData | None = None,
    ) -> NamedMember:
        """`part` is `take_rows(data, rows)`, if that is at hand."""
        if self.is_frozen:
            return self._adopt(data)
        keyword = fit_keyword(self.template, "sample_weight", loosely=True)
        weights = data.weights if self.is_weighted else None
        if weights is not None and keyword is None:
            rows, weights, part = self._drawn(data, weights, rows), None, None
        part = part or (data if rows is None else take_rows(data, rows))
        adapter = EstimatorAdapter(data, self.params)
        keywords = adapter.keywords(rows) | self.extra_keywords
        if weights is not None and keyword:
            keywords[keyword] = weights[data.X.all_rows if rows is None else rows]

        estimator = clone(self.template)
        if data.labels is not None and _is_regressor(estimator):
            # A stack of classifiers may hold a regressor, which gets the class codes.
            codes = data.labels.copy() if rows is None else data.labels[rows]
            part = part.for_regressors(codes)
        on_codes = adapter.fit(estimator, part.X.given, part, part.X.all_rows, keywords)
        if part.classes is None:
            return NamedMember(self.name, estimator, self.method)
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
        drawn = draw_by_weight(bag, RandomStream(self.seed), data.n_rows).seen()
        if data.labels is None:
            return drawn
        codes, firsts = np.unique(data.labels[pool], return_index=True)
        missed = pool[firsts[~np.isin(codes, data.labels[drawn])]]
        return np.concatenate([drawn, missed])

    def _adopt(self, data: TrainingData) -> NamedMember:
        """Wrap a frozen estimator, and match its classes to those of the data."""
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


def take_rows(data: TrainingData, rows: Indices) -> TrainingData:
    X = data.X.like(data.X.select(rows))
    return TrainingData(X, data.y[rows], None, data.classes is not None)


def _is_regressor(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
