"""Synthetic rows written back in the user's terms, for members from other libraries."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .._typing import Floats
from .column_values import NUMBERS, TEXT
from .containers import FLOAT32, OTHER, column_of, numbers, read, storage
from .feature_types import NUMBER, CategoricalFeature, FeatureType


def append_rows(X: Any, made: np.ndarray, kinds: dict[int, FeatureType]) -> Any:
    stored = storage(X)
    is_pandas = dependencies.is_pandas_dataframe(X)
    if not kinds and (stored != OTHER).all():
        dtype = np.float32 if (stored == FLOAT32).all() else np.float64
        given = numbers(X, np.arange(len(stored)), dtype)
        values = np.concatenate([given, made], dtype=dtype)
        if isinstance(X, np.ndarray):
            return values
        if is_pandas:
            return dependencies.get_pandas().DataFrame(values, columns=X.columns)
        frame = nw.from_native(X)
        backend = frame.implementation
        return nw.from_numpy(values, frame.columns, backend=backend).to_native()

    columns = [
        _extended(column_of(X, column), kinds.get(column, NUMBER), values)
        for column, values in enumerate(made.T)
    ]
    if isinstance(X, np.ndarray):
        return np.column_stack(columns)
    if is_pandas:
        frame = dependencies.get_pandas().concat(columns, axis=1)
        return frame.set_axis(X.columns, axis=1)
    # Not through narwhals, which would turn an Enum into a Categorical.
    named = zip(nw.from_native(X).columns, columns, strict=True)
    natives = {name: column.to_native() for name, column in named}
    is_arrow = dependencies.is_pyarrow_table(X)
    return type(X).from_pydict(natives) if is_arrow else type(X)(natives)


def _extended(column: Any, kind: FeatureType, made: Floats) -> Any:
    if isinstance(
        kind, CategoricalFeature
    ):  # A synthetic rank may lie between two levels.
        return _join(column, _levels(column, kind, np.rint(made)))
    cells = read(column)
    if kind.holds != NUMBERS:
        return _join(column, _times(column, kind, made))
    made = made + kind.offset
    if cells.holds == TEXT and len(cells.values):
        return _join(column, _or_none(made.astype(str), made))
    values = np.concatenate([NUMBER.encode(cells), made])
    if isinstance(column, np.ndarray):
        return values
    if isinstance(column, nw.Series):
        return nw.new_series("", values, backend=column.implementation)
    dtype = column.dtype if column.dtype.kind == "f" else None
    return dependencies.get_pandas().Series(values, dtype=dtype)


def _levels(column: Any, kind: CategoricalFeature, made: Floats) -> np.ndarray:
    """The level of each made cell, as the column itself writes it."""
    examples = getattr(column.dtype, "categories", None)
    if examples is None or isinstance(column, nw.Series):
        examples = column
    if kind.holds not in (NUMBERS, TEXT):
        return _nearest(examples, kind, made)
    places, rows = _first_rows(examples, kind)
    # A level may come from a neighbour that is not among these rows.
    levels = np.array([*kind.levels, None], dtype=object)
    levels[places.astype(np.intp)] = _objects(examples, rows)
    return levels[np.nan_to_num(made, nan=-1).astype(np.intp)]


def _times(column: Any, kind: Any, made: Floats) -> np.ndarray:
    """In the column's own unit. Text and objects have no unit: they repeat a cell."""
    if isinstance(column, nw.Series):
        dtype = column[:0].to_numpy().dtype
    else:
        dtype = getattr(column.dtype, "base", np.dtype(object))
    if dtype.kind not in "mM" or np.datetime_data(dtype)[0] in "YM":
        return _nearest(column, kind, made)
    tick = np.ones(1, dtype=dtype.str.replace("M8", "m8"))
    a_second = 1e9 / tick.astype("m8[ns]").astype(np.int64).item()
    ticks = np.rint(np.nan_to_num(made) * a_second).astype(np.int64)
    times = (ticks + int(kind.offset) * round(a_second)).view(dtype)
    times[np.isnan(made)] = "NaT"
    return times


def _nearest(column: Any, kind: FeatureType, made: Floats) -> np.ndarray:
    values, rows = _first_rows(column, kind)
    if not len(rows):
        return np.full(len(made), None)
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, made)
    return _or_none(_objects(column, rows)[nearest], made)


def _first_rows(column: Any, kind: FeatureType) -> tuple[Floats, np.ndarray]:
    """The distinct encoded values, in order, and a row that holds each."""
    values, rows = np.unique(kind.encode(read(column)), return_index=True)
    is_known = ~np.isnan(values)
    if isinstance(
        kind, CategoricalFeature
    ):  # A dtype may declare levels that no row has.
        is_known &= values != kind.new_code
    return values[is_known], rows[is_known]


def _objects(column: Any, rows: np.ndarray) -> np.ndarray:
    part = (
        column[rows].to_list() if isinstance(column, nw.Series) else column.take(rows)
    )
    return np.fromiter(part, dtype=object, count=len(rows))


def _or_none(cells: np.ndarray, made: Floats) -> np.ndarray:
    return np.where(np.isnan(made), np.array(None), cells.astype(object))


def _join(column: Any, new: np.ndarray) -> Any:
    """The column and the new cells, in its dtype if that can hold a missing one."""
    if isinstance(column, nw.Series):
        return _join_narwhals(column, new)
    dtype = column.dtype
    if dtype.name.startswith("Sparse"):
        dtype = dtype.subtype
    if isinstance(dtype, np.dtype) and dtype.kind not in "fmMO":
        is_number = dtype.kind in "biu"
        if not is_number or None in new:
            dtype = np.dtype(np.float64 if is_number else object)
    if isinstance(column, np.ndarray):
        return np.concatenate([column.astype(dtype), new.astype(dtype)])
    pd = dependencies.get_pandas()
    if new.dtype.kind == "M" and getattr(dtype, "tz", None):
        added = pd.Series(new).dt.tz_localize("UTC").dt.tz_convert(dtype.tz)
    else:
        added = pd.Series(new, dtype=dtype)
    return pd.concat([column.astype(dtype), added], ignore_index=True)


def _join_narwhals(column: Any, new: np.ndarray) -> Any:
    # narwhals' dtypes lose detail, such as the width of a dictionary's codes.
    native, cells = column.to_native(), new.tolist() if new.dtype == object else new
    if column.implementation.is_pyarrow():
        pa = dependencies.get_pyarrow()
        if pa.types.is_dictionary(native.type):  # pyarrow 21 builds only some directly
            added = pa.array(cells, native.type.value_type).dictionary_encode()
        else:
            added = pa.array(cells, native.type)
        joined = pa.chunked_array([*native.chunks, added.cast(native.type)])
    else:
        pl = dependencies.get_polars()
        joined = pl.concat([native, pl.Series(cells).cast(native.dtype)])
    return nw.from_native(joined, series_only=True)
