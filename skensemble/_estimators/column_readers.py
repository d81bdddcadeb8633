"""Finding the estimators that read the columns of X, however deeply they are nested."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.column_profile import ColumnProfile
from .._data.schema import Schema
from .base import PublicEstimator
from .column_use import inner_estimators, thawed
from .meta.stacking import BaseStacking
from .meta.voting import BaseVoting


class ColumnReader(NamedTuple):
    """An estimator of ours that reads X, or one of another library, with no schema."""

    columns: np.ndarray  # the place in the user's X of each of its columns, or -1
    is_used: np.ndarray
    schema: Schema | None = None
    profile: ColumnProfile | None = None


def column_readers(model: PublicEstimator[Any]) -> list[ColumnReader]:
    return list(_readers(model, np.arange(model.n_features_in_)))


def _readers(model: Any, columns: np.ndarray) -> Iterator[ColumnReader]:
    if not isinstance(model, PublicEstimator):
        yield ColumnReader(columns, np.ones(len(columns), dtype=bool))
        return
    state = model._fitted()
    if model._reads_columns():
        profile = vars(model).get("_profile") or ColumnProfile()
        yield ColumnReader(columns, model._used_columns(), model._schema, profile)
        if isinstance(state, list):  # The members of AutoEnsemble share this reading.
            return
    if isinstance(model, BaseVoting):
        state = model._voters()[0]
    for estimator, own in inner_estimators(state):
        yield from _readers(estimator, columns if own is None else columns[own])
    if isinstance(model, BaseStacking) and model.passthrough:
        beside = np.append(np.full(sum(model._widths), -1), columns)
        yield from _readers(thawed(model.final_estimator_), beside)
