"""The feature type of each column, fixed at fit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._storage import require, stored_as
from .._typing import Indices
from .column_values import DATES, NUMBERS, TEXT, from_objects
from .containers import (
    FLOAT32,
    OTHER,
    as_table,
    column_of,
    declared_order,
    has_huge_integers,
    is_frame,
    names,
    numbers,
    numbers_with,
    only_row,
    read,
    storage,
)
from .feature_types import (
    NUMBER,
    CategoricalFeature,
    FeatureType,
    NumericFeature,
    infer_feature_type,
    is_surely_numeric,
)
from .records import Records
from .synthetic_rows import append_rows

__all__ = ["Schema", "SchemaCache", "as_table", "is_frame"]

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_PLAIN_CELLS = frozenset(
    [float, int, bool, type(None), np.float64, np.float32, np.int64, np.bool_]
)


@stored_as("schema")
@dataclass(eq=False)
class Schema:
    """Lists only the columns that are not plain numbers: wide tables cost little."""

    n_levels: Indices  # of each column; 0 for a number, and for an ordered category
    listed: Indices
    kinds: list[FeatureType]  # of the listed columns

    @classmethod
    def learn(
        cls, X: Any, categorical_features: Any, values: dict[int, Any] | None = None
    ) -> Self:
        """If X is only a sample, `values` has all values of its `unsettled` columns."""
        is_marked = _marked(X, categorical_features)
        if sparse.issparse(X):
            if is_marked.any():
                raise ValueError(
                    "categorical_features cannot be used with sparse X. Pass a dense "
                    "array or a frame."
                )
            return cls.of(X.shape[1], {})
        stored = storage(X)
        needs_look = is_marked | (stored == OTHER) | has_huge_integers(X, stored)
        kinds, values = {}, values or {}
        for column in np.flatnonzero(needs_look).tolist():
            with naming(X, column):
                given = values[column] if column in values else column_of(X, column)
                order = None if is_marked[column] else declared_order(given)
                if order is None:
                    kind = infer_feature_type(read(given), is_marked[column])
                else:
                    kind = CategoricalFeature.learn(order, is_ordered=True)
            if kind != NUMBER:
                kinds[column] = kind
        return cls.of(X.shape[1], kinds)

    @staticmethod
    def unsettled(sample: Any, categorical_features: Any) -> list[int]:
        """The columns whose type or levels may depend on rows outside the sample."""
        if sparse.issparse(sample):
            return []
        is_marked = _marked(sample, categorical_features)
        columns = []
        for column in np.flatnonzero(is_marked | (storage(sample) == OTHER)).tolist():
            with naming(sample, column):
                cells = read(column_of(sample, column))
                if is_marked[column] or not is_surely_numeric(cells):
                    columns.append(column)
        return columns

    @classmethod
    def of(cls, n_columns: int, kinds: dict[int, FeatureType]) -> Self:
        n_levels = np.zeros(n_columns, dtype=np.int32)
        for column, kind in kinds.items():
            if isinstance(kind, CategoricalFeature) and not kind.is_ordered:
                n_levels[column] = max(len(kind.levels), 1)
        return cls(n_levels, np.array(list(kinds), np.int32), list(kinds.values()))

    @cached_property
    def feature_types(self) -> dict[int, FeatureType]:
        return dict(zip(self.listed.tolist(), self.kinds, strict=True))

    @property
    def needs_names(self) -> bool:
        return bool(self.kinds)

    @property
    def categories(self) -> dict[int, CategoricalFeature]:
        """The categorical features by column, ordered ones included."""
        return {
            c: kind
            for c, kind in self.feature_types.items()
            if isinstance(kind, CategoricalFeature)
        }

    @cached_property
    def code_bounds(self) -> np.ndarray | None:
        """What each column's known values stay below. None without categories."""
        if not (categories := self.categories):
            return None
        bounds = np.full(len(self.n_levels), np.inf)
        bounds[list(categories)] = [len(kind.levels) for kind in categories.values()]
        return bounds

    @property
    def date_columns(self) -> list[int]:
        kinds = self.feature_types.items()
        return [
            c
            for c, kind in kinds
            if type(kind) is NumericFeature and kind.holds == DATES
        ]

    def subset(self, columns: Indices) -> Self:
        places = np.flatnonzero(np.isin(columns, self.listed)).tolist()
        kinds = {place: self.feature_types[columns[place]] for place in places}
        return self.of(len(columns), kinds)

    def encode(self, X: Any) -> Any:
        """Floats. A category is its level's index, and a new level follows the last."""
        if type(X) is Records:
            return self._encode_records(X)
        if sparse.issparse(X):
            return self._encode_sparse(X)
        if not self.kinds and isinstance(X, np.ndarray) and X.dtype in _FLOATS:
            return X if X.flags.aligned else X.copy()
        # polars would round a row's times to microseconds.
        row = None if self._has_times else only_row(X)
        if row is not None and (values := self._encode_rows([row])) is not None:
            return values
        stored = storage(X)
        stored[self.listed] = OTHER
        plain = np.flatnonzero(stored != OTHER)
        if len(plain) == len(stored):
            dtype = np.float32 if (stored == FLOAT32).all() else np.float64
            return np.require(numbers(X, plain, dtype), requirements="A")
        encoded = {}
        for column in np.flatnonzero(stored == OTHER).tolist():
            kind = self.feature_types.get(column, NUMBER)
            with naming(X, column):
                encoded[column] = kind.encode(read(column_of(X, column)))
        return numbers_with(X, encoded)

    @cached_property
    def _special(self) -> dict[int, FeatureType]:
        """The columns in which a number does not stand for itself."""
        plain = NumericFeature(skips_words=True)
        return {c: kind for c, kind in self.feature_types.items() if kind != plain}

    @cached_property
    def _has_times(self) -> bool:
        return any(kind.holds not in (NUMBERS, TEXT) for kind in self.kinds)

    def _encode_rows(self, rows: list[list[Any]]) -> np.ndarray | None:
        """A fast path for a few rows of common types. Anything else gives None."""
        encoded = []
        for row in map(list.copy, rows):
            for column, kind in self._special.items():
                row[column] = kind.encode_one(row[column])
                if row[column] is None:
                    return None
            if not _PLAIN_CELLS.issuperset(map(type, row)):
                return None
            encoded.append(row)
        try:
            return np.array(encoded, dtype=np.float64)
        except OverflowError:  # The general path raises an error that names the column.
            return None

    def _encode_records(self, X: Records) -> np.ndarray:
        if (values := self._encode_rows(X.rows)) is not None:
            return values
        values = np.empty(X.shape)
        for column, cells in enumerate(zip(*X.rows, strict=True)):
            if column not in self._special and _PLAIN_CELLS.issuperset(
                map(type, cells)
            ):
                with suppress(OverflowError):
                    values[:, column] = cells
                    continue
            kind = self.feature_types.get(column, NUMBER)
            with naming(X, column):
                values[:, column] = kind.encode(from_objects(list(cells)))
        return values

    def _encode_sparse(self, X: Any) -> Any:
        if self.kinds:
            raise ValueError(
                f"X is sparse, but column {self.listed[0]} did not hold plain numbers "
                "at fit. Pass a dense array or a frame."
            )
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported. Give X real numbers.")
        X = sparse.csr_array(X, dtype=X.dtype if X.dtype == "f4" else np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X

    def append(self, X: Any, made: np.ndarray) -> Any:
        """The rows of X, then encoded rows, in the container and the types of X."""
        return append_rows(X, made, self.feature_types)

    def check(self) -> None:
        require(
            all(
                isinstance(array, np.ndarray)
                and array.ndim == 1
                and array.dtype == "i4"
                for array in (self.n_levels, self.listed)
            )
            and isinstance(self.kinds, list)
            and all(
                isinstance(kind, NumericFeature | CategoricalFeature)
                for kind in self.kinds
            )
            and len(self.listed) == len(self.kinds)
            and all(a < b for a, b in pairwise([-1, *self.listed, len(self.n_levels)]))
            and self.n_levels.tobytes()
            == self.of(len(self.n_levels), self.feature_types).n_levels.tobytes(),
            "the types of its columns do not agree",
        )


@dataclass(eq=False)
class SchemaCache:
    """Infers feature types once, from all rows of a fit, for all folds and members."""

    X: Any
    columns: Indices | None = None  # that a member sees, if not all
    _schemas: dict[bytes, Schema] = field(default_factory=dict)

    def of_columns(self, columns: Indices | None) -> Self:
        if columns is None:
            return self
        within = columns if self.columns is None else self.columns[columns]
        return replace(self, columns=within)

    def schema(self, part: Any, categorical_features: Any) -> Schema:
        """The schema for `part`, which is some of the rows."""
        marks = _marked(part, categorical_features)
        if self.columns is not None:
            marks = np.isin(np.arange(self.X.shape[1]), self.columns[marks])
        if (key := marks.tobytes()) not in self._schemas:
            self._schemas[key] = Schema.learn(self.X, np.flatnonzero(marks))
        whole = self._schemas[key]
        return whole if self.columns is None else whole.subset(self.columns)


@contextmanager
def naming(X: Any, column: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        name = known[column] if (known := names(X)) else column
        cls = TypeError if isinstance(error, TypeError) else ValueError
        raise cls(f"Column {name!r} of X {error}") from None


def _marked(X: Any, categorical_features: Any) -> np.ndarray:
    """A mask of the columns that `categorical_features` lists."""
    n_columns = X.shape[1]
    is_marked = np.zeros(n_columns, dtype=bool)
    if categorical_features is None or isinstance(categorical_features, str):
        return is_marked
    given = np.asarray(categorical_features, dtype=object).ravel().tolist()
    is_flag = [isinstance(item, bool | np.bool_) for item in given]
    if given and all(is_flag):
        if len(given) != n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(given)} flags, but X has "
                f"{n_columns} columns. Give one flag for each."
            )
        return np.array(given)
    if all(isinstance(item, Integral) for item in given) and not any(is_flag):
        if not all(0 <= place < n_columns for place in given):
            raise ValueError(
                f"categorical_features must hold places from 0 to {n_columns - 1}. Got "
                f"{given}."
            )
        is_marked[given] = True
    elif all(isinstance(item, str) for item in given):
        places = {name: place for place, name in enumerate(names(X) or [])}
        if absent := [name for name in given if name not in places]:
            raise ValueError(
                f"categorical_features names {absent}, but X has no such columns. Use "
                "the names of a frame's columns, or their places."
            )
        is_marked[[places[name] for name in given]] = True
    else:
        raise ValueError(
            "categorical_features must be all places, all names or a boolean mask. Got "
            f"{given}."
        )
    return is_marked
