"""Making a frame like that of the fit from dicts, for members from other libraries."""

import datetime as dt
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .._storage import require, stored_as
from . import text
from .column_values import (
    DATES,
    DURATIONS,
    NUMBERS,
    TEXT,
    from_array,
    from_objects,
    is_missing,
)
from .containers import column_of, names
from .feature_types import all_missing
from .level_statistics import FEW_LEVELS
from .records import Records
from .schema import naming

_LIBRARIES = "pandas", "polars", "pyarrow"
_TIMES = {DATES: "M8", DURATIONS: "m8"}
_HOLDS = {**dict.fromkeys("biuf", NUMBERS), "M": DATES, "m": DURATIONS}  # by dtype kind


@stored_as("column dtype")
@dataclass(eq=False)
class ColumnDtype:
    """A dtype in plain values, so that a pickle needs no class of a frame library."""

    name: str  # as pandas or narwhals calls it; for a pandas category, of its levels
    holds: str | None = None  # what text must be parsed as, if anything
    arguments: tuple[Any, ...] = ()  # of a narwhals dtype
    levels: tuple[Any, ...] | None = None  # of a category, in the order of their codes
    is_ordered: bool = False
    has_none: bool = False  # An encoder tells None from NaN in a column of objects.

    @classmethod
    def of_pandas(cls, X: Any, column: int, dtype: Any) -> Self:
        if dtype.name == "category":
            inner, levels = dtype.categories.dtype, dtype.categories.tolist()
            is_plain = set(map(type, levels)) <= {str, int, float, bool}
            kept = _unless_identifiers(levels, len(X)) if is_plain else ()
            return cls(str(inner), _HOLDS.get(inner.kind), (), kept, dtype.ordered)
        if dtype.name == "object":
            cells = column_of(X, column)
            return cls("object", has_none=next(iter(cells[cells.isna()]), 0) is None)
        return cls(str(dtype), _HOLDS.get(dtype.kind))

    @classmethod
    def of_narwhals(cls, dtype: Any, n_rows: int) -> Self:
        name = type(dtype).__name__
        if name == "Datetime":
            return cls(name, DATES, (dtype.time_unit, dtype.time_zone))
        if name == "Duration":
            return cls(name, DURATIONS, (dtype.time_unit,))
        if name == "Enum":
            return cls(name, levels=_unless_identifiers(dtype.categories, n_rows))
        if dtype.is_numeric() or name == "Boolean":
            return cls("Float64" if name == "Decimal" else name, NUMBERS)
        return cls(name, DATES if name == "Date" else None)

    def _parsed(self, cells: list[Any]) -> Any:
        """An array of times, or else a list with None for each missing value."""
        if self.holds is None:
            return [None if _is_blank(cell) else cell for cell in cells]
        column = from_objects(cells)
        if column.holds == TEXT:
            column = text.parse(column, self.holds, None)
        if column.holds != self.holds:
            all_missing(column, self.holds)
            column = from_array(np.full(len(cells), np.nan))
        column = column.distinct()
        assert column.codes is not None
        items = column.items()
        if self.holds == NUMBERS:
            return np.array([*items, None], dtype=object)[column.codes].tolist()
        # Nanoseconds span only six centuries, so they are used only where needed.
        unit, size = ("ns", 1) if any(item % 1000 for item in items) else ("us", 1000)
        ticks = [item // size for item in items]
        return np.array([*ticks, "NaT"], f"{_TIMES[self.holds]}[{unit}]")[column.codes]

    def _holds_exactly(self, cells: list[Any]) -> bool:
        """False if a cast to an integer or boolean dtype would change a number."""
        name = self.name.lower().removesuffix("[pyarrow]")
        if name.startswith("bool"):
            return set(cells) <= {0, 1, None}
        if not name.removeprefix("u").removeprefix("int").isdigit():
            return True
        span = np.iinfo(name)
        numbers = (cell for cell in cells if cell is not None)
        return all(span.min <= x <= span.max and x == int(x) for x in numbers)

    def _with_new_levels(self, cells: Any) -> list[Any]:
        """New levels come last, so that the known ones keep their codes."""
        levels = dict.fromkeys([*(self.levels or ()), *cells])
        return [level for level in levels if not is_missing(level)]

    def to_pandas(self, given: list[Any]) -> Any:
        pd = import_module("pandas")
        cells, dtype = self._parsed(given), self.name
        if self.holds in _TIMES:
            series = pd.Series(cells)
            if "," in dtype:  # It has a time zone.
                series = series.dt.tz_localize(dt.UTC)
            series = series.astype(dtype)
        elif self.holds == NUMBERS:
            is_numpy = isinstance(pd.api.types.pandas_dtype(dtype), np.dtype)
            needs_nan = is_numpy and None in cells and not dtype.startswith("float")
            if needs_nan or not self._holds_exactly(cells):
                dtype = "float64"
            series = pd.Series(cells, dtype=object if dtype[:4] == "bool" else dtype)
            series = series.astype(dtype)
        else:
            blank = None if self.has_none else np.nan
            cells = [blank if cell is None else cell for cell in cells]
            series = pd.Series(cells, dtype=dtype)
        if self.levels is None:
            return series
        levels = pd.Index(self._with_new_levels(series.tolist()))
        return pd.Series(pd.Categorical(series, levels, self.is_ordered))

    def to_native(self, given: list[Any], backend: Any) -> Any:
        """A polars series or an Arrow array."""
        cells = self._parsed(given)
        series = partial(nw.new_series, "", backend=backend)
        if backend == "pyarrow" and self.name == "Categorical":  # It may hold numbers.
            is_empty = set(cells) == {None}
            plain = series(cells, nw.String() if is_empty else None)
            return plain.to_native().dictionary_encode()
        if self.name in ("String", "Categorical", "Enum"):
            cells = [None if cell is None else str(cell) for cell in cells]
            is_enum = self.levels is not None
            arguments = [self._with_new_levels(cells)] if is_enum else []
            made = series(cells, nw.String()).cast(getattr(nw, self.name)(*arguments))
        elif self.holds is None:
            made = series(cells)
        else:
            fits = self.holds != NUMBERS or self._holds_exactly(cells)
            dtype = getattr(nw, self.name if fits else "Float64")
            made = series(cells).cast(dtype(*self.arguments))
        return made.to_native()


@stored_as("frame layout")
@dataclass(eq=False)
class FrameLayout:
    library: str
    columns: list[str | int]
    dtypes: list[ColumnDtype]

    def check(self) -> None:
        require(len(self.columns) == len(self.dtypes), "its dtypes are cut short")
        require(self.library in _LIBRARIES, "its frame is of no known library")

    @classmethod
    def of(cls, X: Any) -> Self | None:
        """None for a frame of a library that is not known here."""
        columns = [c if type(c) is int else str(c) for c in names(X) or []]
        if dependencies.is_pandas_dataframe(X):
            dtypes = [ColumnDtype.of_pandas(X, *pair) for pair in enumerate(X.dtypes)]
            return cls("pandas", columns, dtypes)
        frame = nw.from_native(X)
        dtypes = [ColumnDtype.of_narwhals(d, len(frame)) for d in frame.schema.dtypes()]
        library = str(frame.implementation)
        return cls(library, columns, dtypes) if library in _LIBRARIES else None

    def frame(self, records: Records) -> Any:
        made: dict[Any, Any] = {}
        for column, dtype in enumerate(self.dtypes):
            cells = records.column(column).tolist()
            with naming(records, column):
                made[self.columns[column]] = (
                    dtype.to_pandas(cells)
                    if self.library == "pandas"
                    else dtype.to_native(cells, self.library)
                )
        # Not through narwhals, which would turn an Enum into a Categorical.
        library = import_module(self.library)
        return (library.table if self.library == "pyarrow" else library.DataFrame)(made)


def _unless_identifiers(levels: Any, n_rows: int) -> tuple[Any, ...]:
    """A stored model must not list names, which its members may never read."""
    return () if len(levels) > max(FEW_LEVELS, n_rows / 2) else tuple(levels)


def _is_blank(cell: Any) -> bool:
    return not isinstance(cell, np.ndarray) and is_missing(cell)
