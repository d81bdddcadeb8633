"""Fitted members that are any scikit-learn estimator, and not engine trees."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from .._data.batch_warning import call_member
from .._data.features import Features
from .._storage import stored_as
from .._typing import Floats, Indices
from .class_map import ClassMap
from .forest import to_shares
from .members import add_outputs


@stored_as("outside members")
@dataclass(eq=False)
class GenericMembers:
    """`Members` that are fitted estimators of any library."""

    n_columns: int
    classes: Any  # None in regression
    estimators: list[Any]
    columns: list[Indices | None]
    on_codes: list[bool]  # True if a member was fitted on class codes
    routed = ("", cast(Any, None))  # a method and its metadata; never stored

    def __len__(self) -> int:
        return len(self.estimators)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            parts[0].n_columns,
            parts[0].classes,
            [estimator for part in parts for estimator in part.estimators],
            [columns for part in parts for columns in part.columns],
            [on_codes for part in parts for on_codes in part.on_codes],
        )

    def calling(self, method: str, params: Any) -> Self:
        """A copy whose members predict through this method, with this metadata."""
        bound = copy(self)
        bound.routed = method, params
        return bound

    def call(
        self, member: int, method: str, X: Features, rows: Indices | None = None
    ) -> np.ndarray:
        columns = self.columns[member]
        given = X.select(rows, columns)
        callee, params = self.routed
        answer = getattr(self.estimators[member], callee or method)
        result = np.asarray(call_member(answer, given, columns, **(params or {})))
        return np.exp(result) if callee == "predict_log_proba" else result

    @cached_property
    def _class_maps(self) -> dict[tuple[Any, ...], ClassMap]:
        return {}

    def _class_map(self, member: int, known: Any = None) -> ClassMap:
        """For a member with the labels `known`, or all. Like members share one map."""
        on_codes = self.on_codes[member]
        key = on_codes, None if known is None else tuple(np.asarray(known).tolist())
        if key not in self._class_maps:
            labels = np.arange(len(self.classes)) if on_codes else self.classes
            own = labels if known is None else np.asarray(known)
            places = np.searchsorted(labels, own)
            self._class_maps[key] = ClassMap(own, places, len(self.classes))
        return self._class_maps[key]

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        estimator = self.estimators[member]
        if self.classes is None:
            predicted = self.call(member, "predict", X, rows)
            return predicted.astype(np.float64).reshape(len(predicted), -1)
        if not hasattr(estimator, "predict_proba"):
            return self.vote(member, X, rows)
        shares = self.call(member, "predict_proba", X, rows).astype(np.float64, "C")
        # The member's bag may have lacked a class.
        return self._class_map(member, estimator.classes_).align(shares)

    def vote(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        return self._class_map(member).votes(self.call(member, "predict", X, rows))

    def decision(self, member: int, X: Features) -> Floats:
        return self.call(member, "decision_function", X)

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        return add_outputs(self, X, weights, votes, n_threads)

    def importances(self, weights: Floats | None = None) -> Floats:
        total = np.zeros(self.n_columns)
        for member, estimator in enumerate(self.estimators):
            if not hasattr(estimator, "feature_importances_"):
                raise AttributeError(
                    f"feature_importances_ needs members that have it, and "
                    f"{type(estimator).__name__} has none."
                )
            columns = self.columns[member]
            shares = to_shares(np.asarray(estimator.feature_importances_, dtype=float))
            np.add.at(
                total,
                np.arange(self.n_columns) if columns is None else columns,
                shares if weights is None else shares * weights[member],
            )
        return to_shares(total)
