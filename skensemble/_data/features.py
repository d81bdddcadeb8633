"""X as the user gave it, and as the engine reads it."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from narwhals.dependencies import is_pyarrow_table
from scipy import sparse
from sklearn.utils import _safe_indexing

from .._engine.common.finite import find_nan_and_infinity
from .._engine.common.matrix import Matrix
from .._engine.common.row_hashes import hash_rows
from .._typing import Floats, Indices
from .containers import names, without_views
from .level_use import with_levels_restored
from .records import Records
from .schema import Schema, SchemaCache, as_table, is_frame
from .sparse_formats import checked_csr

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 2**24
LARGEST = np.finfo(np.float64).max  # stands for infinity, which the engine reserves
_DENSE_CELLS = 12  # for each stored one; up to here a dense copy is small, and faster
_MOST_DENSE_CELLS = 2**25


class Features:
    """Members from other libraries get `given`; the engine gets `values`.

    Without a schema, one is learnt when `values` is first needed: from these rows, or
    from all rows of the fit if these are a member's share of them.
    """

    _schema_cache: SchemaCache | None = None
    # If set, fits on these very rows and targets share their encoder and bins here.
    binnings: dict[Any, Any] | None = None
    # Trees grow on known levels only, which matters to a warm start on other rows.
    has_new_as_missing = False
    ignored: tuple[int, ...] = ()  # columns that are read as constant
    dates_with_parts: tuple[int, ...] = ()  # whose weekday and the like the trees get
    offset: Floats | None = None  # what gradient boosting adds to the rows' raw scores

    def __init__(
        self, X: Any, schema: Schema | None = None, categorical_features: Any = None
    ) -> None:
        self.is_sparse = type(X) not in (np.ndarray, Records) and sparse.issparse(X)
        if self.is_sparse and X.ndim == 2:
            X = checked_csr(X)
        elif not (type(X) is Records or is_frame(X)):
            X = as_table(X)
        self.given, self.known_schema = X, schema
        self.categorical_features = categorical_features
        self.encoded: dict[Any, Features] = {}  # by the key of an Encoder
        self._hashes: dict[bool, np.ndarray] = {}
        self._dates: dict[int, np.ndarray] = {}
        self.n_rows, self.n_columns = X.shape
        if not (0 < self.n_rows <= MAX_ROWS and 0 < self.n_columns <= MAX_COLUMNS):
            raise ValueError(
                f"X has shape {X.shape}, but needs from 1 to {MAX_ROWS} rows and from "
                f"1 to {MAX_COLUMNS} columns."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "matrix"}

    @classmethod
    def of_values(cls, values: np.ndarray, n_levels: Indices) -> "Features":
        """A table that is already as the engine reads it."""
        X = cls(values, Schema(n_levels, np.empty(0, np.int32), []))
        X.matrix = Matrix(values)
        X.values, (X.has_missing, _) = values, find_nan_and_infinity(X.matrix)
        return X

    def column(self, column: int) -> np.ndarray:
        """One column of dense `values`, or for an ignored date, what it would be."""
        values = self.values
        return self._dates[column] if column in self._dates else values[:, column]

    def row_hashes(self, with_categories: bool = True) -> np.ndarray:
        """Equal for rows of equal `values`."""
        if with_categories not in self._hashes:
            self._hashes[with_categories] = self._hash_rows(with_categories)
        return self._hashes[with_categories]

    def _hash_rows(self, with_categories: bool) -> np.ndarray:
        if self.is_sparse:
            return _hash_sparse_rows(self.values)
        hashes = np.zeros(self.n_rows, dtype=np.uint64)
        is_hashed = with_categories | (self.schema.n_levels == 0)
        hash_rows(self.matrix, np.flatnonzero(is_hashed).astype(np.int32), hashes)
        return hashes

    def like(self, X: Any) -> "Features":
        """Other rows of the same columns."""
        other = Features(X, self.known_schema, self.categorical_features)
        other._schema_cache = self._schema_cache
        other.has_new_as_missing = self.has_new_as_missing
        other.ignored, other.dates_with_parts = self.ignored, self.dates_with_parts
        return other

    def take(self, rows: Indices) -> "Features":
        """Some of these rows, with their offset."""
        other = self.like(self.select(rows))
        other.offset = None if self.offset is None else self.offset[rows]
        return other

    def with_offset(self, offset: Floats) -> "Features":
        other = copy(self)
        other.offset, other.binnings = offset, None
        return other

    def share_binning(self) -> None:
        """Read X now, and let all later fits on it share their encoder and bins."""
        _, self.binnings = self.values, {}

    def readable(self) -> "Features":
        """The form of X that has `schema` and `values`."""
        return self

    def ignore(self, column: int) -> None:
        """Read this column as constant from now on, so that no model uses it."""
        if column not in self.ignored:
            self.ignored, self.encoded, self._hashes = (*self.ignored, column), {}, {}
            for name in ("values", "bounded_values", "matrix", "_readable"):
                vars(self).pop(name, None)

    @property
    def schema_cache(self) -> SchemaCache:
        if self._schema_cache is None:
            self._schema_cache = SchemaCache(self.given)
        return self._schema_cache

    def for_member(self, estimator: Any, X: Any, columns: Indices | None = None) -> Any:
        """What to fit a member on, where X is some of these rows and columns.

        One of our estimators then reads each column as all the rows would have it.
        """
        if not takes_features(estimator):
            return X
        part, read = estimator._read(X, None), vars(self).get("_readable", self)
        if X is self.given and "values" in vars(read) and read._reads_like(part):
            return copy(read)
        part._schema_cache = self.schema_cache.of_columns(columns)
        part.dates_with_parts = self.dates_with_parts if columns is None else ()
        places = range(max(self.ignored, default=0) + 1) if columns is None else columns
        part.ignored = tuple(np.flatnonzero(np.isin(places, self.ignored)).tolist())
        return part

    def _reads_like(self, other: "Features") -> bool:
        marks = self.categorical_features, other.categorical_features
        are_unmarked = all(isinstance(mark, str | None) for mark in marks)
        are_alike = are_unmarked or np.array_equal(*marks)
        is_plain = not (self.has_new_as_missing or sparse.issparse(self.given))
        return type(other) is Features and is_plain and are_alike

    def resume(self) -> None:
        """Prepare to fit further members, under the schema of the earlier ones."""
        self.has_new_as_missing = True
        categories = self.schema.categories
        if any(kind.has_dropped_levels for kind in categories.values()):
            marked = [c for c, kind in categories.items() if not kind.is_ordered]
            self.known_schema = with_levels_restored(self.schema, self._learn(marked))

    def _learn(self, categorical_features: Any) -> Schema:
        return self.schema_cache.schema(self.given, categorical_features)

    def prefer_dense(self) -> None:
        """Let the engine read a dense copy of a sparse X, if that is small."""
        if self.is_sparse and "values" not in vars(self):
            room = _DENSE_CELLS * (self.given.nnz + 2 * self.n_rows)
            self.is_sparse = self.n_rows * self.n_columns > min(room, _MOST_DENSE_CELLS)

    @property
    def schema(self) -> Schema:
        if self.known_schema is None:
            self.known_schema = self._learn(self.categorical_features)
        return self.known_schema

    @cached_property
    def values(self) -> Any:
        """A dense array or a CSR matrix of floats.

        A category is its level's index, and infinity is the largest float64.
        """
        values = self.schema.encode(self.given)
        if not (self.is_sparse or isinstance(values, np.ndarray)):
            values = values.toarray()
        for column, kind in (
            self.schema.categories.items() if self.has_new_as_missing else ()
        ):
            if (is_new := values[:, column] == kind.new_code).any():
                values = np.require(values, requirements="W")
                values[is_new, column] = np.nan
        if self.ignored:
            values = np.require(values, requirements="W")
            dates = set(self.ignored).intersection(self.schema.date_columns)
            self._dates = {column: values[:, column].copy() for column in dates}
            values[:, self.ignored] = 0
        matrix = Matrix(values)
        self.has_missing, has_infinity = find_nan_and_infinity(matrix)
        if has_infinity:
            values = values.astype(np.float64)  # a copy, as it may be the user's array
            cells = values.data if self.is_sparse else values
            cells.clip(-LARGEST, LARGEST, out=cells)
            matrix = Matrix(values)
        self.matrix, self.has_infinity = matrix, has_infinity
        return values

    @cached_property
    def bounded_values(self) -> Any:
        """For distances: infinity is its column's largest or smallest finite value."""
        values = self.values
        if not self.has_infinity:
            return values
        values = values.copy()
        cells = values.data if self.is_sparse else values
        is_infinite = np.abs(cells) == LARGEST
        is_high, cells[is_infinite] = cells[is_infinite] > 0, np.nan
        if self.is_sparse:
            columns = values.indices[is_infinite]
            ends = [end(axis=0).toarray() for end in (values.nanmin, values.nanmax)]
        else:
            columns = np.nonzero(is_infinite)[1]
            ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
        low, high = (np.nan_to_num(end).ravel()[columns] for end in ends)
        cells[is_infinite] = np.where(is_high, high, low)
        return values

    @cached_property
    def matrix(self) -> Matrix:
        values = self.values  # which leaves its matrix, unless it was unpickled
        return vars(self).get("matrix") or Matrix(values)

    @cached_property
    def all_rows(self) -> Indices:
        return np.arange(self.n_rows, dtype=np.int32)

    def column_name(self, column: int) -> Any:
        return known[column] if (known := names(self.given)) else column

    def select(self, rows: Indices | None, columns: Indices | None = None) -> Any:
        """Part of X, in the user's own container."""
        return select(self.given, rows, columns)

    def synthesize(self, synthetic: Any, source: Matrix | None = None) -> Any:
        """The values of synthetic rows, between rows of `source` or of `matrix`."""
        seeds, partners, steps, levels = synthetic
        made: Any
        if self.is_sparse:
            cells = (self.values[seeds] != 0) + (self.values[partners] != 0)
            made = sparse.csr_array(cells, dtype=np.float64)
            made.sort_indices()
        else:
            made = np.empty((len(seeds), self.n_columns))
        (source or self.matrix).synthesize(seeds, partners, steps, Matrix(made))
        if levels is not None:
            made[:, self.schema.n_levels > 0] = levels
        return made

    def with_synthetic_rows(self, rows: Indices, synthetic: Any) -> Any:
        """The given rows, then the synthetic ones, in the user's container."""
        made = self.synthesize(synthetic, Matrix(self.bounded_values))
        if sparse.issparse(self.given):
            parts = [self.schema.encode(self.given[rows]), sparse.csr_array(made)]
            return type(self.given)(sparse.vstack(parts))
        return self.schema.append(self.select(rows), made)


def _hash_sparse_rows(X: Any) -> np.ndarray:
    """Sum the hashes of the (column, value) pairs that are not 0."""
    cells = np.zeros(X.nnz + 1, dtype=np.uint64)
    if X.nnz:
        pairs = np.column_stack([X.indices + 0.5, X.data])
        hash_rows(Matrix(pairs), np.arange(2, dtype=np.int32), cells[1:])
    cells[1:] *= (cells[1:] >> 32 | 1) * (X.data != 0)  # Sums alone ignore the pairing.
    return np.diff(cells.cumsum()[X.indptr])


def takes_features(estimator: Any) -> bool:
    """Whether it is one of ours, whose `fit` accepts `Features`."""
    # Asked of the class, since a wrapper may pass on the attributes of our own.
    cls = type(estimator)
    return hasattr(cls, "_takes_features") and cls._takes_features()


def select(X: Any, rows: Indices | None, columns: Indices | None) -> Any:
    if type(X) is Records:
        return X.take(rows, columns)
    X = X if rows is None else without_views(X)
    if is_pyarrow_table(X):  # which scikit-learn 1.6 cannot index
        X = X if rows is None else X.take(rows)
        return X if columns is None else X.select(columns.tolist())
    if rows is not None:
        X = _safe_indexing(X, rows)
    return X if columns is None else _safe_indexing(X, columns, axis=1)
