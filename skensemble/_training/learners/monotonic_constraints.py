"""Monotonic constraints by name, and for a member that sees only some columns."""

from typing import Any

import numpy as np

from ..._data.containers import names as column_names
from ..._data.training_data import TrainingData
from ..._typing import Indices
from .tree_settings import check_directions

# The second name is LightGBM's and XGBoost's.
_NAMES = "monotonic_cst", "monotone_constraints"


def signs_of(given: Any, data: TrainingData) -> np.ndarray | None:
    """A checked sign for each column. A dict is by name, or for an array by place."""
    if isinstance(given, dict):
        columns = column_names(data.X.given) or range(data.X.n_columns)
        if absent := [name for name in given if name not in columns]:
            raise ValueError(
                f"monotonic_cst names {absent}, but X has no such columns. Use the "
                "names of a frame's columns, or the places of an array's."
            )
        given = [given.get(name, 0) for name in columns]
    return check_directions(given, data)


def constraints_on(
    member: Any, columns: Indices, n_columns: int, names: Any = None
) -> dict[str, Any]:
    """Parameters that cut the member's constraints, nested ones too, to these columns.

    Constraints of another length are left alone, since they refer to the output of a
    pipeline's transformers.
    """
    cut: dict[str, Any] = {}
    for key, given in member.get_params().items():
        if key.rpartition("__")[2] not in _NAMES:
            continue
        if isinstance(given, dict) and names is not None:
            unseen = set(names) - {names[column] for column in columns}
            cut[key] = {
                name: sign for name, sign in given.items() if name not in unseen
            }
        elif np.shape(given) == (n_columns,):
            signs = np.asarray(given)[columns].tolist()
            cut[key] = tuple(signs) if isinstance(given, tuple) else signs
    return cut
