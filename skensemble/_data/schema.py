"""The kind of each column, fixed at fit."""

from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._storage import stored_as
from .._typing import Indices


def is_frame(X: Any) -> bool:
    return nw.dependencies.is_into_dataframe(X)


def as_table(X: Any) -> np.ndarray:
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


@stored_as("schema")
@dataclass(eq=False)
class Schema:
    n_levels: Indices  # of each column; 0 for a number

    @classmethod
    def learn(cls, X: Any, categorical_features: Any) -> Self:
        return cls(np.zeros(X.shape[1], dtype=np.int32))

    @property
    def needs_names(self) -> bool:
        return False

    def subset(self, columns: Indices) -> Self:
        return type(self)(self.n_levels[columns])

    def encode(self, X: Any) -> Any:
        if sparse.issparse(X):
            X = sparse.csr_array(X, dtype=X.dtype if X.dtype == "f4" else np.float64)
            if not X.has_canonical_format:
                X = X.copy()
                X.sum_duplicates()
            return X
        if not isinstance(X, np.ndarray) or X.dtype not in ("f8", "f4"):
            X = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
        return np.require(X, requirements="A")

    def append(self, X: Any, made: np.ndarray) -> Any:
        values = np.concatenate([self.encode(X), made])
        if not is_frame(X):
            return values
        frame = nw.from_native(X)
        columns = dict(zip(frame.columns, values.T, strict=True))
        return nw.from_dict(columns, backend=frame.implementation).to_native()
