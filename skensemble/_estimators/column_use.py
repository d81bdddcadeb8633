"""Which columns of X a fitted state reads itself, and which it hands to estimators."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._meta.linear_model import LinearModel
from .._meta.named_members import NamedMember
from .._model.forest import Forest
from .._model.generic_members import GenericMembers
from .._training.out_of_fold_features import forests_of
from .._typing import Indices


def inner_estimators(state: Any) -> list[tuple[Any, Indices | None]]:
    """The whole estimators in a fitted state, each with its columns or None for all."""
    if isinstance(state, NamedMember | list):
        members = state if isinstance(state, list) else [state]
        return [(thawed(member.estimator), None) for member in members]
    return [
        (thawed(estimator), columns)
        for part in (getattr(state, "members", None), getattr(state, "init", None))
        if isinstance(part, GenericMembers)
        for estimator, columns in zip(part.estimators, part.columns, strict=True)
    ]


def thawed(estimator: Any) -> Any:
    return estimator.estimator if type(estimator) is FrozenEstimator else estimator


def used_columns(state: Any, n_columns: int) -> np.ndarray:
    """A mask of the columns that have a split or a slope."""
    is_used = np.zeros(n_columns, dtype=bool)
    for forest in _forests(state):
        is_used[forest.used_inputs] = True
    for member in state if isinstance(state, list) else []:
        if isinstance(linear := member.estimator, LinearModel):
            has_slope = linear.slopes.any(axis=1)
            is_used |= np.logical_or.reduceat(has_slope, linear.design.starts[:-1])
    return is_used


def entity_columns(state: Any) -> set[int]:
    """The categories for which the trees have learnt to expect new levels."""
    encoders = {id(f.encoder): f.encoder for f in _forests(state) if f.encoder}
    return {
        int(source)
        for encoder in encoders.values()
        for source, encoding in zip(encoder.sources, encoder.encodings, strict=True)
        if encoding and encoding.is_masked
    }


def _forests(state: Any) -> list[Forest]:
    """A list is the state of AutoEnsemble, whose members share its reading of X."""
    if not isinstance(state, list):
        return forests_of(state)
    states = (getattr(member.estimator, "_model", None) for member in state)
    return [forest for own in states for forest in forests_of(own)]
