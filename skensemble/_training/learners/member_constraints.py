"""Constraints for a member that sees only some of the columns."""

from typing import Any

import numpy as np

from ..._typing import Indices
from .interaction_constraints import column_places, is_set_of_columns


def constraints_on(
    member: Any, columns: Indices, n_columns: int, names: list[Any] | None
) -> dict[str, Any]:
    """Parameters that cut the member's constraints, nested ones too, to these columns.

    Constraints that do not fit X are left alone, since they refer to the output of a
    pipeline's transformers.
    """
    return {
        key: cut(given, columns.tolist(), n_columns, names)
        for key, given in member.get_params().items()
        if given is not None and (cut := _CUTS.get(key.rpartition("__")[2]))
    }


def _signs_on(given: Any, columns: list[int], n_columns: int, names: Any) -> Any:
    if isinstance(given, dict) and names is not None:
        unseen = set(names) - {names[column] for column in columns}
        return {name: sign for name, sign in given.items() if name not in unseen}
    if isinstance(given, dict) and all(key in range(n_columns) for key in given):
        return {j: given[column] for j, column in enumerate(columns) if column in given}
    if np.shape(given) == (n_columns,):
        signs = np.asarray(given)[columns].tolist()
        return tuple(signs) if isinstance(given, tuple) else signs
    return given


def _sets_on(given: Any, columns: list[int], n_columns: int, names: Any) -> Any:
    known = column_places(names, n_columns)
    if not isinstance(given, list | tuple | np.ndarray) or not all(
        is_set_of_columns(group) and known.keys() >= set(group) for group in given
    ):
        return given
    sets = ({known[column] for column in group} for group in given)
    cut = ([j for j, column in enumerate(columns) if column in own] for own in sets)
    return [places for places in cut if places]


_CUTS = {
    "monotonic_cst": _signs_on,
    "monotone_constraints": _signs_on,  # LightGBM's and XGBoost's name
    "interaction_cst": _sets_on,
}
