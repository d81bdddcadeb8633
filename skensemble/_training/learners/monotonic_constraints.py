"""Reading `monotonic_cst`: a sign for each of the user's columns."""

from typing import Any

import numpy as np

from ..._data.containers import names
from ..._data.training_data import TrainingData


def signs_of(given: Any, data: TrainingData) -> np.ndarray | None:
    """A checked sign for each column. A dict is by name, or for an array by place."""
    if given is None:
        return None
    n_columns = data.X.n_columns
    if data.n_outputs > (1 if data.classes is None else 2):
        task = (
            "multiple output" if data.classes is None else "multiclass classification"
        )
        raise ValueError(
            f"Monotonicity constraints are not supported with {task}. Set "
            "monotonic_cst=None."
        )
    listed = given
    if isinstance(given, dict):
        columns = names(data.X.given) or range(n_columns)
        require_columns("monotonic_cst", given, set(columns))
        listed = np.fromiter((given.get(name, 0) for name in columns), object)
    signs = np.asarray(listed)
    if signs.shape != (n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {signs.size} but the input data X has "
            f"{n_columns} features. Give one entry for each."
        )
    if not np.isin(signs, (-1, 0, 1)).all():
        shown = given if isinstance(given, dict) else signs.tolist()
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, but got "
            f"{shown}."
        )
    return signs.astype(np.int8)


def require_columns(parameter: str, named: Any, known: Any) -> None:
    if absent := [name for name in named if name not in known]:
        raise ValueError(
            f"{parameter} names {absent}, but X has no such columns. Use the names of "
            "a frame's columns, or the places of an array's."
        )
