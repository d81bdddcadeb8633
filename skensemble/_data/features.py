"""X as the user gave it, and as the engine reads it."""

from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import _safe_indexing, check_array

from .._engine.matrix import Matrix
from .._typing import Indices

MAX_ROWS = 2**31 - 1


def is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


class Features:
    """Members from other libraries get `given`; the engine gets `values`."""

    def __init__(self, X: Any) -> None:
        if not is_frame(X):
            X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        self.given = X
        self.n_rows, self.n_columns = X.shape
        if not 0 < self.n_rows <= MAX_ROWS or not self.n_columns:
            raise ValueError(
                f"X has shape {X.shape}, but needs at least one column and from 1 to "
                f"{MAX_ROWS} rows."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "matrix"}

    @cached_property
    def values(self) -> np.ndarray:
        values = self.given
        if not isinstance(values, np.ndarray) or values.dtype not in ("f8", "f4"):
            values = check_array(
                values, dtype=[np.float64, np.float32], ensure_all_finite=False
            )
        values = np.require(values, requirements="A")
        if np.isinf(values).any():
            column = np.isinf(values).any(axis=0).argmax()
            raise ValueError(
                f"Column {self.column_name(column)!r} of X contains infinity. Replace "
                "it by a finite number, or by NaN if the value is missing."
            )
        return values

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.values)

    @cached_property
    def all_rows(self) -> Indices:
        return np.arange(self.n_rows, dtype=np.int32)

    def column_name(self, column: int) -> Any:
        return self.given.columns[column] if is_frame(self.given) else int(column)

    def select(self, rows: Indices | None, columns: Indices | None = None) -> Any:
        """Part of X, in the user's own container."""
        return select(self.given, rows, columns)

    def with_synthetic_rows(self, rows: Indices, synthetic: Any) -> Any:
        """The given rows, then the synthetic ones, in the user's container."""
        values = np.concatenate([self.values[rows], self.matrix.synthesize(*synthetic)])
        if not is_frame(self.given):
            return values
        frame = nw.from_native(self.given)
        columns = dict(zip(frame.columns, values.T, strict=True))
        return nw.from_dict(columns, backend=frame.implementation).to_native()


def select(X: Any, rows: Indices | None, columns: Indices | None) -> Any:
    if rows is not None:
        X = _safe_indexing(X, rows)
    return X if columns is None else _safe_indexing(X, columns, axis=1)
