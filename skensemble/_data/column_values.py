"""One column's values, in a form that no longer depends on their container."""

import datetime as dt
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

NUMBERS, TEXT, DATES, DURATIONS = "numbers", "text", "dates", "durations"
BILLION = 10**9

_EPOCH = dt.datetime(1970, 1, 1)
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": BILLION}


class ColumnValues(NamedTuple):
    """With `codes`, row i holds `values[codes[i]]`, or is missing if its code is -1.

    Text is an array of str objects. A time is a pair: seconds, and nanoseconds beyond
    them, because no single 64-bit count holds both the year 9999 and a nanosecond.
    """

    holds: str
    values: np.ndarray
    codes: np.ndarray | None = None
    is_category: bool = False  # whether its dtype is categorical

    def spread(self, encoded: np.ndarray) -> np.ndarray:
        """Expand a float for each of `values` to a float for each row."""
        return encoded if self.codes is None else np.append(encoded, np.nan)[self.codes]

    def at(self, codes: np.ndarray) -> "ColumnValues":
        """The rows at these indices; -1 gives a missing value."""
        if self.codes is not None:
            codes = np.append(self.codes, -1)[codes]
        return self._replace(codes=codes)

    def distinct(self) -> "ColumnValues":
        """The same column, with codes, and with no NaN among the values."""
        if self.holds == TEXT:
            return self
        axis = 0 if self.values.ndim == 2 else None
        values, codes = np.unique(self.values, return_inverse=True, axis=axis)
        codes = codes.ravel()
        if values.dtype.kind == "f" and len(values) and np.isnan(values[-1]):
            values, codes = values[:-1], np.where(codes == len(values) - 1, -1, codes)
        column = self._replace(values=values, codes=codes)
        return column if self.codes is None else column.at(self.codes)

    def items(self) -> list[Any]:
        """The values as Python objects; a time as its count of nanoseconds."""
        if self.values.ndim == 2:
            return [whole * BILLION + rest for whole, rest in self.values.tolist()]
        return self.values.tolist()


def from_array(values: np.ndarray) -> ColumnValues:
    kind = values.dtype.kind
    if kind in "biuf":
        return ColumnValues(NUMBERS, values)
    if kind in "mM":
        return _from_times(values)
    return from_objects(values.tolist())


def from_objects(objects: list[Any]) -> ColumnValues:
    types = set(map(type, objects))
    if types <= {float, np.float64, np.float32, bool}:
        return ColumnValues(NUMBERS, np.array(objects, dtype=np.float64))
    if unhashable := [cls for cls in types if cls.__hash__ is None]:
        raise _unreadable(unhashable[0])
    distinct, codes = factorize(objects)
    if types == {str}:
        return ColumnValues(TEXT, np.array(distinct, dtype=object), codes)

    read = [read_object(item) for item in distinct]
    kinds = {holds for holds, item in read if item is not None}
    items = [item for _, item in read]
    if len(kinds) <= 1:
        return from_items(kinds.pop() if kinds else TEXT, items).at(codes)
    if TEXT not in kinds:
        raise ValueError(
            f"mixes {' and '.join(sorted(kinds))}. Convert it to one of them."
        )
    return from_items(TEXT, [_as_text(*pair) for pair in read]).at(codes)


def from_items(holds: str, items: list[Any]) -> ColumnValues:
    """The reverse of `ColumnValues.items`. None is a missing value."""
    present = [item for item in items if item is not None]
    is_present = np.array([item is not None for item in items], dtype=bool)
    codes = np.where(is_present, is_present.cumsum() - 1, -1)
    if holds == TEXT:
        values = np.array(present, dtype=object)
    elif holds == NUMBERS:
        values = _exact_array(present)
    else:
        pairs = [divmod(item, BILLION) for item in present]
        values = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    return ColumnValues(holds, values, codes)


def factorize(objects: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct objects, and the index of each object among them."""
    places = {item: place for place, item in enumerate(dict.fromkeys(objects))}
    codes = np.fromiter(map(places.__getitem__, objects), np.intp, len(objects))
    return list(places), codes


def is_missing(item: Any) -> bool:
    if item is None or type(item).__name__ == "NAType":  # pandas' NA refuses bool()
        return True
    return bool(item != item)


def nanoseconds(time: dt.datetime | dt.timedelta) -> int:
    """Of a duration, or since 1970 in UTC. A date without a zone counts as UTC."""
    span = time
    if isinstance(span, dt.datetime):
        span = span - (_EPOCH.replace(tzinfo=dt.UTC) if span.tzinfo else _EPOCH)
    micro = (span.days * 86400 + span.seconds) * 10**6 + span.microseconds
    return micro * 1000 + getattr(span, "nanoseconds", 0)  # pandas keeps these


def _from_times(times: np.ndarray) -> ColumnValues:
    kind = times.dtype.kind
    unit, _ = np.datetime_data(times.dtype)
    if unit not in _TICKS_A_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    is_present = ~np.isnat(times)
    ticks = times[is_present].astype(f"{kind}8[{unit}]").view(np.int64)
    pairs = np.column_stack(np.divmod(ticks, _TICKS_A_SECOND[unit]))
    pairs[:, 1] *= BILLION // _TICKS_A_SECOND[unit]
    codes = np.where(is_present, is_present.cumsum() - 1, -1)
    return ColumnValues(DATES if kind == "M" else DURATIONS, pairs, codes)


def _exact_array(numbers: list[Any]) -> np.ndarray:
    if numbers and all(type(n) is int or n.is_integer() for n in numbers):
        low, high = min(numbers), max(numbers)
        if low >= -(2**63) and high < 2**63:
            return np.array(list(map(int, numbers)), dtype=np.int64)
        if low >= 0 and high < 2**64:
            return np.array(list(map(int, numbers)), dtype=np.uint64)
    try:
        return np.array(numbers, dtype=np.float64)
    except OverflowError:
        raise ValueError("holds a number too large for float64. Rescale it.") from None


def read_object(item: Any) -> tuple[str, Any]:
    if isinstance(item, Enum):
        return read_object(item.value)
    if isinstance(item, str):
        return TEXT, str(item)
    if is_missing(item):
        return TEXT, None
    if isinstance(item, np.datetime64 | np.timedelta64):
        column = _from_times(np.array([item]))
        return column.holds, column.items()[0]
    if isinstance(item, Integral | np.bool_):
        return NUMBERS, int(item)
    if isinstance(item, Decimal) and item.is_finite() and item == int(item):
        return NUMBERS, int(item)
    if isinstance(item, Real | Decimal):
        return NUMBERS, float(item)
    if isinstance(item, dt.datetime):
        return DATES, nanoseconds(item)
    if isinstance(item, dt.date):
        return DATES, nanoseconds(dt.datetime.combine(item, dt.time()))
    if isinstance(item, dt.timedelta):
        return DURATIONS, nanoseconds(item)
    if isinstance(item, dt.time):
        return DURATIONS, nanoseconds(dt.datetime.combine(_EPOCH, item))
    if isinstance(item, bytes):
        return TEXT, item.decode(errors="backslashreplace")
    if type(item).__name__ == "Period":  # of pandas, like Interval
        return DATES, nanoseconds(item.start_time)
    if isinstance(item, UUID) or type(item).__name__ == "Interval":
        return TEXT, str(item)
    raise _unreadable(type(item))


def _as_text(holds: str, item: Any) -> str | None:
    """Spell a value that stands among text, so that parsing gives it back."""
    if item is None or holds == TEXT:
        return item
    if holds == NUMBERS:
        return repr(item).removesuffix(".0")
    seconds, rest = divmod(item, BILLION)
    if holds == DATES:
        return f"{np.datetime64(seconds, 's')}.{rest:09}"
    days, seconds = divmod(seconds, 86400)
    return f"{days} days {dt.timedelta(seconds=seconds)}.{rest:09}"


def _unreadable(cls: type) -> TypeError:
    return TypeError(
        f"holds values of type {cls.__name__}, but every cell of this argument must be "
        "a string, a real number, a date or a duration. Convert or drop the column."
    )
