"""Categories of many levels, as the numeric columns that an ensemble's trees split."""

import hashlib
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._storage import require, stored_as
from .._typing import Indices
from .derived_levels import Combination, DatePart, table_indices
from .features import Features


@stored_as("encoding")
@dataclass(eq=False)
class Encoding:
    """One numeric column that is made from a category, or from `derived` levels.

    `table` has a number for each level, then for a new level, and last for a missing
    value. It is NaN where training saw none. A target statistic also has what it takes
    to compute its out-of-fold values again.
    """

    table: np.ndarray
    target: int | None = None  # the class, or the column of y
    is_shuffled: bool = False  # its folds are random, and not runs of rows
    is_weighted: bool = False
    is_masked: bool = False  # some training rows get NaN, as a new level does
    derived: Combination | DatePart | None = None  # Its first column is the source.

    def check(self) -> None:
        size = len(self.table) - 2
        is_whole = size > 0 if self.derived is None else size == self.derived.size
        require(self.table.ndim == 1 and is_whole, "a table is cut short")

    @cached_property
    def key(self) -> bytes:
        derived = b"" if self.derived is None else self.derived.key
        return hashlib.sha256(self.table.tobytes() + derived).digest()


@stored_as("encoder")
@dataclass(eq=False)
class Encoder:
    """Column j of the trees' table is `encodings[j]` of column `sources[j]` of X.

    Where the encoding is None, it is that column itself.
    """

    n_inputs: int
    sources: Indices
    encodings: list[Encoding | None]

    def check(self) -> None:
        read = np.concatenate(
            [self.sources, *(d.columns for d in self.derived.values())]
        )
        require(
            self.sources.shape == (len(self.encodings),)
            and ((read >= 0) & (read < self.n_inputs)).all(),
            "an encoding reads a column that does not exist",
        )

    @classmethod
    def identity(cls, n_inputs: int) -> Self:
        return cls(n_inputs, np.arange(n_inputs, dtype=np.int32), [None] * n_inputs)

    @cached_property
    def key(self) -> tuple[tuple[int, bytes | None], ...]:
        """Equal for encoders, or for columns of theirs, that give the same numbers."""
        pairs = zip(self.sources.tolist(), self.encodings, strict=True)
        return tuple((source, own.key if own else None) for source, own in pairs)

    def extended(self, encodings: list[Encoding]) -> Self:
        """With further columns, of derived levels."""
        sources = [own.derived.columns[0] for own in encodings if own.derived]
        return type(self)(
            self.n_inputs,
            np.append(self.sources, np.array(sources, np.int32)),
            [*self.encodings, *encodings],
        )

    @cached_property
    def derived(self) -> dict[int, Combination | DatePart]:
        """The derived levels of the columns that have any."""
        pairs = enumerate(self.encodings)
        return {j: own.derived for j, own in pairs if own and own.derived}

    def by_input(self, amounts: np.ndarray) -> np.ndarray:
        """Sum each column's amount by the columns of X. A combination shares it."""
        own = amounts.astype(np.float64)
        own[list(self.derived)] = 0
        totals = np.bincount(self.sources, own, self.n_inputs)
        for column, derived in self.derived.items():
            totals[derived.columns] += amounts[column] / len(derived.columns)
        return totals

    @cached_property
    def is_encoded(self) -> np.ndarray:
        return np.array([encoding is not None for encoding in self.encodings])

    @cached_property
    def statistics(self) -> list[int]:
        """The columns that depend on the targets."""
        pairs = enumerate(self.encodings)
        return [j for j, encoding in pairs if encoding and encoding.target is not None]

    def transform(self, X: Features) -> Features:
        """X remembers the answer, as each member of an ensemble asks for it."""
        if (table := X.encoded.get(self.key)) is None:
            table = X.encoded[self.key] = self._table_of(X, self._values_of(X))
        return table

    def with_statistics(
        self, X: Features, statistics: np.ndarray, rows: Indices | None = None
    ) -> Features:
        """A copy of X in which these rows, or all, get the given target statistics.

        A training row's own target is in the tables, so it needs out-of-fold values.
        """
        values, other = self._values_of(X), copy(X)
        places = slice(None) if rows is None else rows[:, None]
        values[places, self.statistics] = statistics
        other.encoded = X.encoded | {self.key: self._table_of(X, values)}
        return other

    def _values_of(self, X: Features) -> np.ndarray:
        if X.n_rows == 1:  # Each call of NumPy takes longer than these few look-ups.
            values = X.values.take(self.sources, axis=1)
            for column, table in self._tables_by_column:
                code = values.item(column)
                values[0, column] = table[int(code) if code < len(table) else -1]
            return self._with_derived(X, values)
        # `take` would first copy a frame's column-major values into row-major ones.
        values = (
            X.values.T[self.sources].T
            if np.isfortran(X.values)
            else X.values.take(self.sources, axis=1)
        )
        for source, (columns, tables) in self._tables.items():
            places = table_indices(X.values[:, source], len(tables) - 2)
            values[:, columns] = tables.take(places, axis=0)
        return self._with_derived(X, values)

    def _with_derived(self, X: Features, values: np.ndarray) -> np.ndarray:
        for column, derived in self.derived.items():
            places = derived.places([X.column(own) for own in derived.columns.tolist()])
            encoding: Any = self.encodings[column]
            values[:, column] = encoding.table.take(places)
        return values

    def _table_of(self, X: Features, values: np.ndarray) -> Features:
        n_levels = X.schema.n_levels.take(self.sources)
        n_levels[self.is_encoded] = 0
        return Features.of_values(values, n_levels)

    @cached_property
    def _tables_by_column(self) -> list[tuple[int, np.ndarray]]:
        pairs = enumerate(self.encodings)
        return [(j, own.table) for j, own in pairs if own and not own.derived]

    @cached_property
    def _tables(self) -> dict[int, tuple[list[int], np.ndarray]]:
        """For each encoded column of X, the columns made of it, and their tables."""
        found: dict[int, dict[int, np.ndarray]] = {}
        for column, encoding in enumerate(self.encodings):
            if encoding and not encoding.derived:
                found.setdefault(int(self.sources[column]), {})[column] = encoding.table
        return {
            source: (list(tables), np.column_stack(list(tables.values())))
            for source, tables in found.items()
        }

    def columns_of(self, inputs: Indices) -> Indices:
        """The columns that are made of the given columns of X, each as often."""
        counts = np.bincount(inputs, minlength=self.n_inputs)[self.sources]
        return np.arange(len(counts), dtype=np.int32).repeat(counts)

    def on_inputs(self, inputs: Indices) -> tuple[Self, Indices]:
        """The encoder for some ascending columns of X, and the columns it keeps."""
        kept = np.unique(self.columns_of(inputs))
        sources = np.searchsorted(inputs, self.sources[kept]).astype(np.int32)
        encodings = [self.encodings[column] for column in kept]
        assert not self.derived  # Only models that see all columns derive levels.
        return type(self)(len(inputs), sources, encodings), kept

    @classmethod
    def union(cls, encoders: list[Self]) -> tuple[Self, list[Indices]]:
        """One with the columns of all, and the place there of each one's columns."""
        columns = {
            key: encoding
            for encoder in encoders
            for key, encoding in zip(encoder.key, encoder.encodings, strict=True)
        }
        places = {key: place for place, key in enumerate(columns)}
        sources = np.array([source for source, _ in columns], dtype=np.int32)
        return (
            replace(encoders[0], sources=sources, encodings=list(columns.values())),
            [np.array([places[key] for key in e.key], np.int32) for e in encoders],
        )
