"""How a model reads each column, and what a table lacks in each."""

from typing import Any

import numpy as np

from .._data.batch_warning import without_batch_warnings
from .._data.column_profile import missing_shares
from .._data.column_values import is_missing
from .._data.containers import column_of
from .._data.feature_types import NUMBER, CategoricalFeature, FeatureType
from .._data.features import Features
from .._data.schema import Schema
from .._estimators.interface import (
    BaseDecisionTree,
    BaseEnsemble,
    BaseMetaEstimator,
    column_names,
    column_readers,
    fitted_model,
    read_features,
    unwrap,
)

_PASSED_ON = "passed on"


def describe_columns(model: Any, X: Any = None) -> dict[str, np.ndarray]:
    """Tell how a model reads each column, and how much of X is missing or unseen.

    Parameters
    ----------
    model : fitted estimator
        Any of this package, also a meta-estimator.
    X : as for `predict`, default=None

    Returns
    -------
    dict of ndarray
        Columns for a data frame, with a row for each column of the fit:

        - "column": its name.
        - "read_as": "number", "date", "duration", "category" or "ordered category".
          It is "passed on" if only members from other libraries read it.
        - "levels": the number of a category's levels, and otherwise 0.
        - "used": whether predictions can depend on it. A column that is passed on
          counts as used.
        - "missing": given X, the share of its rows that are read as missing.
        - "unseen": given X, the share whose level did not occur in training. It is NaN
          where that is not known: in a column that is passed on, or in an identifier or
          unused column of a loaded model, which has omitted its levels.
    """
    model = unwrap(model)
    if not isinstance(model, BaseDecisionTree | BaseEnsemble | BaseMetaEstimator):
        raise TypeError(
            f"{type(model).__name__} is not one of skensemble's estimators. Of a "
            "pipeline, give the last step, and X as that step gets it."
        )
    fitted_model(model)
    if not hasattr(model, "n_features_in_"):
        raise ValueError(f"This {type(model).__name__} was not fitted on a table.")
    n_columns = model.n_features_in_
    is_used = np.zeros(n_columns, dtype=bool)
    chosen: dict[int, tuple[Any, int]] = {}  # a reader, and its own place for a column
    readers = column_readers(model)
    # Members may differ, so prefer one that uses the column, and then a category.
    ranks: dict[int, tuple[bool, bool]] = {}
    for reader in readers:
        for own, column in enumerate(reader.columns.tolist()):
            if column < 0:
                continue
            is_used[column] |= reader.is_used[own]
            if reader.schema is not None:
                rank = bool(reader.is_used[own]), own in reader.schema.feature_types
                if column not in ranks or rank > ranks[column]:
                    ranks[column], chosen[column] = rank, (reader, own)

    kinds = {
        column: reader.schema.feature_types.get(own, NUMBER)
        for column, (reader, own) in chosen.items()
    }
    each = [kinds.get(column) for column in range(n_columns)]
    table = {
        "column": np.array(column_names(model), dtype=object),
        "read_as": np.array(list(map(_name_of, each)), dtype=object),
        "levels": np.array([len(getattr(kind, "levels", ())) for kind in each]),
        "used": is_used,
    }
    if X is None:
        return table
    with without_batch_warnings():
        given = read_features(model, X).given
    return table | _shares(given, n_columns, chosen, kinds)


def _name_of(kind: FeatureType | None) -> str:
    if isinstance(kind, CategoricalFeature):
        return "ordered category" if kind.is_ordered else "category"
    return _PASSED_ON if kind is None else kind.holds.removesuffix("s")


def _shares(
    given: Any,
    n_columns: int,
    chosen: dict[int, tuple[Any, int]],
    kinds: dict[int, FeatureType],
) -> dict[str, np.ndarray]:
    missing, unseen = np.zeros(n_columns), np.full(n_columns, np.nan)
    X = Features(given)
    ours = list(range(n_columns)) if X.is_sparse else sorted(chosen)
    if ours:
        listed = {
            p: kinds[c] for p, c in enumerate(ours) if kinds.get(c, NUMBER) != NUMBER
        }
        part = given if len(ours) == n_columns else X.select(None, np.array(ours))
        table = Features(part, Schema.of(len(ours), listed))
        missing[ours], unseen[sorted(chosen)] = missing_shares(table.values), 0
        for place in table.schema.categories:
            reader, own = chosen[column := ours[place]]
            missing[column], unseen[column] = reader.profile.shares(
                own, kinds[column], column_of(X.given, column)
            )
    for column in set(range(n_columns)).difference(ours):
        missing[column] = _share_of_nulls(X.given, column)
    return {"missing": missing, "unseen": unseen}


def _share_of_nulls(given: Any, column: int) -> float:
    """For a column that may hold anything, such as lists."""
    cells = column_of(given, column)
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return float(np.mean(cells != cells))
    if hasattr(cells, "isna"):
        return float(cells.isna().mean())
    items = cells.tolist() if isinstance(cells, np.ndarray) else cells.to_list()
    return float(np.mean(list(map(is_missing, items))))
