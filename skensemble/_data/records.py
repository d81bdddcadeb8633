"""Rows that come as dicts, as they do from a JSON request."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._typing import Indices


class Records:
    """The values of dicts, in the order of a model's columns."""

    def __init__(self, dicts: Any, columns: list[str]) -> None:
        self.dicts, self.columns = dicts, columns
        self.shape = len(dicts), len(columns)
        self.rows = [self._values_of(place) for place in range(len(dicts))]

    def _values_of(self, place: int) -> list[Any]:
        row = self.dicts[place]
        if type(row) is dict:  # A defaultdict would make up the keys that it lacks.
            try:
                return list(map(row.__getitem__, self.columns))
            except KeyError:
                pass
        what = "X" if len(self.dicts) == 1 else f"Row {place} of X"
        if not isinstance(row, Mapping):
            raise TypeError(
                f"{what} is a {type(row).__name__}, but the first row is a dict. Give "
                "all rows as dicts."
            )
        # The names of a frame's columns may have been numbers.
        row = {str(key): value for key, value in row.items()}
        if absent := [name for name in self.columns if name not in row]:
            alike = get_close_matches(absent[0], row.keys() - self.columns, n=1)
            raise ValueError(
                f"{what} lacks the keys {absent}"
                + (f", though it has {alike[0]!r}" if alike else "")
                + ". Give every column of the fit, with None for a missing value."
            )
        return [row[name] for name in self.columns]

    def column(self, column: int) -> np.ndarray:
        return np.fromiter((row[column] for row in self.rows), object, len(self.rows))

    def take(self, rows: Indices | None, columns: Indices | None) -> Self:
        if rows is None and columns is None:
            return self
        return type(self)(
            self.dicts if rows is None else [self.dicts[row] for row in rows],
            self.columns if columns is None else [self.columns[c] for c in columns],
        )


def as_dicts(X: Any) -> Any:
    """A sequence of dicts if X is one, or is a single dict. Otherwise None."""
    if type(X) is dict:
        return [X]
    if type(X) is np.ndarray:
        return None
    if type(X) is Records:
        return X.dicts
    if isinstance(X, list | tuple):
        return X if X and isinstance(X[0], Mapping) else None
    # SciPy's DOK format is a dict too.
    return [X] if isinstance(X, Mapping) and not sparse.issparse(X) else None
