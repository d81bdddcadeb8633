"""Reading the columns of arrays and frames.

pandas is read by its own methods: its names need not be strings, its dtypes include
some that narwhals does not know, and wrapping a wide frame takes milliseconds. That
last holds for pyarrow too, so its columns are wrapped one at a time.
"""

from functools import cache
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn.utils import check_array

from .column_values import NUMBERS, ColumnValues, from_array, from_objects
from .records import Records, as_dicts

EXACT_INTEGERS = 2**53  # float64 holds every integer below this

_FEW_ROWS = 256  # so few are read faster in Python than by the frame library
_FEW_REPLACED = 8  # beyond this, replacing pandas columns is slower than a copy
# A column's storage: float32, exact as float64, 64-bit integers, or anything else.
FLOAT32, EXACT, WIDE_INTEGER, OTHER = range(4)
_STORAGE = {  # by the name of a dtype in narwhals, and so in polars
    **dict.fromkeys(["Int8", "Int16", "Int32", "UInt8", "UInt16", "UInt32"], EXACT),
    **dict.fromkeys(["Int64", "UInt64"], WIDE_INTEGER),
    **{"Boolean": EXACT, "Float32": FLOAT32, "Float64": EXACT},
}


def is_frame(X: Any) -> bool:
    if type(X) in (np.ndarray, Records) or sparse.issparse(X):
        return False
    # narwhals' general check takes as long as predicting a row, so it comes last.
    return (
        dependencies.is_pandas_dataframe(X)
        or dependencies.is_polars_dataframe(X)
        or nw.dependencies.is_into_dataframe(X)
    )


def as_table(X: Any) -> np.ndarray:
    """Anything but a frame or a sparse matrix, as a 2-D array."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return X
    if dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a LazyFrame. Call its collect method first.")
    if as_dicts(X) is not None:
        raise TypeError(
            "X holds dicts, which only a fitted model takes. Make a frame of them, as "
            "with pandas.DataFrame(X)."
        )
    if isinstance(X, list | tuple):
        X = from_lists(X)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.nan if X.dtype.kind == "f" else np.array(None), X.data)
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def from_lists(lists: Any) -> np.ndarray:
    """An array in which no number has become text, and no integer was rounded."""
    array = np.asarray(lists)
    if array.dtype.kind in "US" or (
        array.dtype == np.float64 and (np.abs(array) >= EXACT_INTEGERS).any()
    ):
        return np.array(lists, dtype=object)
    return array


def names(X: Any) -> list[Any] | None:
    if type(X) is Records:
        return X.columns
    if not is_frame(X):
        return None
    if dependencies.is_pandas_dataframe(X):
        return np.asarray(X.columns, dtype=object).tolist()
    is_polars = dependencies.is_polars_dataframe(X)
    return X.columns if is_polars else nw.from_native(X).columns


def only_row(X: Any) -> list[Any] | None:
    """The values of a one-row frame, by a fast path. None for any other X."""
    if X.shape[0] != 1:
        return None
    if dependencies.is_pandas_dataframe(X):
        return X.to_numpy(object)[0].tolist()
    return list(X.row(0)) if dependencies.is_polars_dataframe(X) else None


def as_pandas(X: Any) -> Any:
    """For libraries that know no other frame. Arrays stay as they are."""
    return nw.from_native(X).to_pandas() if is_frame(X) else X


def from_pandas(X: Any, like: Any) -> Any:
    """Undo `as_pandas`."""
    if not is_frame(like) or dependencies.is_pandas_dataframe(like):
        return X
    backend = nw.from_native(like).implementation
    return nw.from_arrow(X.reset_index(drop=True), backend=backend).to_native()


def storage(X: Any) -> np.ndarray:
    """FLOAT32, EXACT, WIDE_INTEGER or OTHER for each column."""
    if isinstance(X, np.ndarray):
        return np.full(X.shape[1], _storage(X.dtype))
    if dependencies.is_pandas_dataframe(X):
        dtypes = X.dtypes.tolist()
        # By identity, because a category dtype hashes all of its levels.
        keys = list(map(id, dtypes))
        distinct = dict(zip(keys, dtypes, strict=True))
        known = {key: _storage(dtype) for key, dtype in distinct.items()}
        return np.fromiter(map(known.__getitem__, keys), int, len(keys))
    if dependencies.is_pyarrow_table(X):
        known = _arrow_storage()
        return np.array([known.get(dtype.id, OTHER) for dtype in X.schema.types])
    is_polars = dependencies.is_polars_dataframe(X)
    dtypes = X.dtypes if is_polars else nw.from_native(X).schema.dtypes()
    return np.array([_STORAGE.get(type(dtype).__name__, OTHER) for dtype in dtypes])


def numbers(X: Any, columns: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """Columns that are not stored as OTHER, all at once. This may be a view of X."""
    is_whole = len(columns) == X.shape[1]
    if isinstance(X, np.ndarray):
        return (X if is_whole else X[:, columns]).astype(dtype, order="C")
    if dependencies.is_pandas_dataframe(X):
        part = X if is_whole else X.take(columns, axis=1)
        return part.to_numpy(dtype, na_value=np.nan)
    if dependencies.is_pyarrow_table(X):
        values = np.empty((len(X), len(columns)), dtype, order="F")
        for place, column in enumerate(columns.tolist()):
            values[:, place] = X.column(column).to_numpy()
        return values
    frame = nw.from_native(X)
    part = frame if is_whole else frame[:, columns.tolist()]
    return part.to_numpy().astype(dtype, copy=False)


def numbers_with(X: Any, encoded: dict[int, np.ndarray]) -> np.ndarray:
    """All columns as float64. `encoded` stands in for those stored as OTHER."""
    # Replacing columns in a shallow copy saves copying all the others.
    if dependencies.is_polars_dataframe(X):
        X, series = X.clone(), dependencies.get_polars().Series
        for column, cells in encoded.items():
            X.replace_column(column, series(X.to_series(column).name, cells))
        return X.to_numpy()
    if dependencies.is_pandas_dataframe(X) and len(encoded) <= _FEW_REPLACED:
        X = X.copy(deep=False)
        for column, cells in encoded.items():
            X.isetitem(column, cells)
        return X.to_numpy(np.float64, na_value=np.nan)
    values = np.empty(X.shape, order="F")
    is_plain = np.ones(X.shape[1], dtype=bool)
    for column, cells in encoded.items():
        values[:, column], is_plain[column] = cells, False
    if is_plain.any():
        values[:, is_plain] = numbers(X, np.flatnonzero(is_plain))
    return values


def has_huge_integers(X: Any, stored: np.ndarray) -> np.ndarray:
    """A mask of the columns with integers that float64 may round."""
    is_large = stored == WIDE_INTEGER
    if not is_large.any():
        return is_large
    # Picking columns out of a short pandas frame takes longer than converting them all.
    takes_all = dependencies.is_pandas_dataframe(X) and len(X) <= _FEW_ROWS
    columns = np.flatnonzero(stored != OTHER if takes_all else is_large)
    values = X if isinstance(X, np.ndarray) else numbers(X, columns)
    is_large[columns] &= (np.fmax.reduce(values) >= EXACT_INTEGERS) | (
        np.fmin.reduce(values) <= -EXACT_INTEGERS
    )
    return is_large


def column_of(X: Any, column: int) -> Any:
    """A 1-D array, a pandas Series or a narwhals Series."""
    if isinstance(X, np.ndarray):
        return X[:, column]
    if type(X) is Records:
        return X.column(column)
    if dependencies.is_pandas_dataframe(X):
        return X.iloc[:, column]
    if dependencies.is_pyarrow_table(X):
        return nw.from_native(X.column(column), series_only=True)
    if dependencies.is_polars_dataframe(X):
        return nw.from_native(X.to_series(column), series_only=True)
    return nw.from_native(X)[:, column]


def find_column(X: Any, key: Any, wanted_by: str) -> Any:
    """`column_of` by name or position, in any table."""
    if type(X) is not Records and (dicts := as_dicts(X)) is not None:
        return Records(dicts, [str(key)]).column(0)
    X = X if is_frame(X) or sparse.issparse(X) or type(X) is Records else as_table(X)
    known = names(X) or []
    if key not in known and key not in range(X.shape[1]):
        raise ValueError(
            f"{wanted_by} needs the column {key!r}, but X has no such column. Give the "
            "name or position of a column, and keep that column in X."
        )
    position = known.index(key) if key in known else int(key)
    if sparse.issparse(X):
        return X.tocsr()[:, [position]].toarray().ravel()
    return column_of(X, position)


def read(column: Any) -> ColumnValues:
    """The values of what `column_of` gives, or of a pandas Index."""
    if isinstance(column, np.ndarray):
        return from_array(column)
    if isinstance(column, nw.Series):
        return _read_narwhals(column)
    return _read_pandas(column.array)


def declared_order(column: Any) -> ColumnValues | None:
    """All categories of an ordered dtype, a row for each. None for any other dtype."""
    if isinstance(column, np.ndarray):
        return None
    if not isinstance(column, nw.Series):
        if hasattr(column.dtype, "pyarrow_dtype"):
            return declared_order(_arrow_series(column.array))
        is_ordered = getattr(column.dtype, "ordered", False)
        return read(column.dtype.categories) if is_ordered else None
    if column.implementation.is_pyarrow():
        array = column.to_native()
        if not getattr(array.type, "ordered", False):
            return None
        return from_objects(_as_dictionary(array).dictionary.to_pylist())
    dtype = column.dtype
    return from_objects(list(dtype.categories)) if isinstance(dtype, nw.Enum) else None


def without_views(X: Any) -> Any:
    """Arrow cannot take rows from string_view or binary_view, so these are cast."""
    if dependencies.is_pyarrow_table(X):
        for place, field in enumerate(X.schema):
            if (plain := _plain_type(field.type)) != field.type:
                cast = _cast_views(X.column(place))
                X = X.set_column(place, field.with_type(plain), cast)
    elif dependencies.is_pandas_dataframe(X):
        for place, dtype in enumerate(X.dtypes.tolist()):
            given = getattr(dtype, "pyarrow_dtype", None)
            if given is not None and _plain_type(given) != given:
                array, X = X.iloc[:, place].array, X.copy(deep=False)
                X.isetitem(place, type(array)(_cast_views(array.__arrow_array__())))
    return X


def _plain_type(given: Any) -> Any:
    pa = dependencies.get_pyarrow()
    if pa.types.is_dictionary(given):
        values = _plain_type(given.value_type)
        return pa.dictionary(given.index_type, values, given.ordered)
    plain = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return plain.get(str(given), given)


def _cast_views(array: Any) -> Any:
    plain = _plain_type(array.type)
    return array if plain == array.type else array.cast(plain)


def _as_dictionary(array: Any) -> Any:
    """Arrow's chunks as one array of codes into one dictionary."""
    return _cast_views(array).dictionary_encode().combine_chunks()


def _arrow_series(array: Any) -> Any:
    """An Arrow-backed pandas array as a narwhals Series."""
    return nw.from_native(array.__arrow_array__(), series_only=True)


def _storage(dtype: Any) -> int:
    if dtype.kind not in "biuf":
        return OTHER
    size = getattr(dtype, "itemsize", 8)  # sparse dtypes have none
    if dtype.kind == "f":
        return FLOAT32 if size == 4 else EXACT
    return WIDE_INTEGER if size == 8 else EXACT


@cache
def _arrow_storage() -> dict[int, int]:
    convert = dependencies.get_pyarrow().from_numpy_dtype
    dtypes = map(np.dtype, "?bBhHiIqQefd")
    return {convert(dtype).id: _storage(dtype) for dtype in dtypes}


def _read_pandas(array: Any) -> ColumnValues:
    dtype = array.dtype
    if dtype.name == "category":
        used, codes = _in_use(array.codes, len(dtype.categories))
        levels = dtype.categories.array
        levels = levels if len(used) == len(levels) else levels.take(used)
        return _read_pandas(levels).at(codes)._replace(is_category=True)
    if hasattr(dtype, "pyarrow_dtype"):
        return read(_arrow_series(array))
    if dtype.kind in "mM":
        return from_array(array.to_numpy(getattr(dtype, "base", None)))
    if dtype.kind == "f":
        return ColumnValues(NUMBERS, array.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind in "biu" and not array.isna().any():
        return from_array(array.to_numpy(dtype.type))
    if dtype.name == "object" or (dtype.kind == "O" and len(array) <= _FEW_ROWS):
        return from_objects(np.asarray(array, dtype=object).tolist())
    codes, distinct = array.factorize()
    return from_objects(np.asarray(distinct, dtype=object).tolist()).at(codes)


def _read_narwhals(series: Any) -> ColumnValues:
    dtype = series.dtype
    name = type(dtype).__name__
    if name in ("Datetime", "Date", "Duration") or (
        name in _STORAGE and (dtype.is_float() or not series.null_count())
    ):
        return from_array(series.to_numpy())
    is_category = dtype in (nw.Categorical, nw.Enum)
    if len(series) <= _FEW_ROWS or not (is_category or dtype == nw.String):
        cells = from_objects(series.to_list())
    elif series.implementation.is_pyarrow():  # narwhals gives no access to codes
        array = _as_dictionary(series.to_native())
        codes = array.indices.cast("int64").fill_null(-1).to_numpy()
        used, codes = _in_use(codes, len(array.dictionary))
        cells = from_objects(array.dictionary.take(used).to_pylist()).at(codes)
    else:
        levels = series.unique().drop_nulls().to_list()
        codes = series.cast(nw.Enum(levels)).to_native().to_physical()
        codes = nw.from_native(codes, series_only=True).cast(nw.Int32).fill_null(-1)
        cells = from_objects(levels).at(codes.to_numpy())
    return cells._replace(is_category=is_category)


def _in_use(codes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """The levels that occur, and codes that count only those."""
    codes = codes.astype(np.intp, copy=False)
    is_used = np.zeros(n_levels + 1, dtype=bool)
    is_used[codes] = True
    used = np.flatnonzero(is_used[:-1])
    if len(used) == n_levels:
        return used, codes
    renumbered = np.full(n_levels + 1, -1)
    renumbered[used] = np.arange(len(used))
    return used, renumbered[codes]
