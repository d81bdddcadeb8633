"""The numeric encoding of the user's columns in an exported model."""

from typing import Any

import numpy as np

from .._data.column_values import BILLION, NUMBERS, TEXT
from .._data.derived_levels import table_indices
from .._data.feature_types import CategoricalFeature
from .._estimators.interface import (
    BaseDecisionTree,
    BaseEnsemble,
    read_features,
    schema_of,
    unwrap,
)
from .._typing import Floats


def encode(model: Any, X: Any) -> Any:
    """X as the matrix of floats that a model exported to shap or treelite reads.

    A level of text becomes its place among the levels, and a time its seconds since
    1970 in UTC. A missing value becomes NaN, and a new level a number that no level
    has. Numbers stay as they are, so a table of numbers alone needs no encoding.

    Parameters
    ----------
    model : estimator
        The fitted model that was exported.
    X : array-like, frame or sparse matrix of shape (n_samples, n_features)

    Returns
    -------
    ndarray of shape (n_samples, n_features)
    """
    model = unwrap(model)
    if not isinstance(model, BaseDecisionTree | BaseEnsemble):
        raise TypeError(
            f"encode takes a model of skensemble's trees. Got {type(model).__name__}."
        )
    features = read_features(model, X)
    # Not left sparse: treelite reads a cell that is not stored as missing.
    values = features.values.toarray() if features.is_sparse else features.values
    values = values.astype(np.float64, order="C")
    for column, numbers in level_numbers(model, schema_of(model).categories).items():
        whole = np.arange(len(numbers) + 1.0)
        table = np.append(numbers, [whole[~np.isin(whole, numbers)][0], np.nan])
        values[:, column] = table[table_indices(values[:, column], len(numbers))]
    return values


def categories(model: Any) -> dict[int, CategoricalFeature]:
    """The model's categorical columns, with only the levels that it uses."""
    return schema_of(model, only_used_levels=True).categories


def level_numbers(
    model: Any, kinds: dict[int, CategoricalFeature]
) -> dict[int, Floats]:
    """For each category, the number that stands for each level; NaN if it is unused."""
    numbers = {}
    for column, kind in schema_of(model).feature_types.items():
        if column in kinds:
            numbers[column], is_exact = _numbers_of(kinds[column])
        else:
            is_exact = isinstance(kind, CategoricalFeature) or not kind.offset
        if not is_exact:
            raise ValueError(
                f"Column {column_name(model, column)!r} has values that float64 cannot "
                "tell apart, and an exported model reads float64. Subtract a constant "
                "from it, round its times, or give its levels as text; then fit again."
            )
    return numbers


def time_columns(model: Any) -> set[int]:
    kinds = schema_of(model).feature_types.items()
    return {column for column, kind in kinds if kind.holds not in (NUMBERS, TEXT)}


def column_name(model: Any, column: int) -> Any:
    return getattr(model, "feature_names_in_", range(model.n_features_in_))[column]


def _numbers_of(kind: CategoricalFeature) -> tuple[Floats, bool]:
    """The number of each level, and whether float64 keeps all levels apart."""
    if kind.holds == TEXT:
        return np.arange(len(kind.levels), dtype=np.float64), True
    levels, numbers = list(kind.codes), np.full(len(kind.levels), np.nan)
    own = [float(x) if kind.holds == NUMBERS else x / BILLION for x in levels]
    numbers[list(kind.codes.values())] = own
    is_exact = own == levels if kind.holds == NUMBERS else len(set(own)) == len(own)
    return numbers, is_exact
