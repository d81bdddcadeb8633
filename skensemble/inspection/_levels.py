"""The subgroups of an evaluation: levels of a column, ranges of numbers, or periods."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._data import text
from .._data.column_values import DATES, DURATIONS, TEXT, ColumnValues, from_objects
from .._data.containers import (
    declared_order,
    find_column,
    read,
)

PERIODS = ("day", "week", "month", "quarter", "year")
_MAX_PERIODS = 16  # when the period is chosen automatically
_MAX_NUMBERS = 31  # more distinct numbers than days in a month are cut into ranges
_N_RANGES = 5
_MAX_LEVELS = 500


class Levels(NamedTuple):
    names: list[str]
    codes: np.ndarray  # each row's place in `names`, or -1 until missing values get one


def is_key(given: Any) -> bool:
    """Whether it names a column, rather than holding a value for each row."""
    return isinstance(given, str | Integral)


def subgroups(X: Any, by: Any, n_rows: int, period: str | None) -> dict[str, Levels]:
    """The levels of each column in `by`, under the name of the column."""
    columns = {}
    is_list = isinstance(by, list | tuple) and len(by) != n_rows
    if is_key(by) or (is_list and all(isinstance(key, str) for key in by)):
        for key in by if is_list else [by]:
            name = key if isinstance(key, str) else f"x{key}"
            columns[name] = find_column(X, key, "by")
    elif by is not None:
        if np.shape(by) != (n_rows,):
            raise ValueError(
                f"by has shape {np.shape(by)}, expected ({n_rows},): give a value for "
                "each row, or the name of a column."
            )
        columns[str(getattr(by, "name", None) or "by")] = by
    found, has_dates = {}, False
    for name, given in columns.items():
        try:
            values, order = _read(given)
        except (TypeError, ValueError) as error:
            raise type(error)(f"The column {name!r} of by {error}") from None
        has_dates |= values.holds == DATES
        found[name] = _levels(values, order, period)
    if period is not None and not has_dates:
        raise ValueError(
            f"period={period!r} needs dates in by. If they are text, in which the day "
            "or the month may come first, convert them to a date type."
        )
    return found


def _read(given: Any) -> tuple[ColumnValues, ColumnValues | None]:
    """The values, and the order of their categories if the dtype declares one."""
    if isinstance(given, list | tuple):
        values, order = from_objects(list(given)), None
    else:
        series = nw.from_native(given, series_only=True, pass_through=True)
        if not isinstance(series, nw.Series):
            series = given if hasattr(given, "array") else np.asarray(given)
        elif getattr(series.dtype, "time_zone", None):
            series = series.dt.replace_time_zone(None)  # Days follow the local clock.
        elif series.implementation.is_pandas():
            series = series.to_native()
        values, order = read(series), declared_order(series)
    if values.holds == TEXT:
        # Text that cannot be read as dates, or in two ways, is a set of levels.
        with suppress(ValueError):
            parsed, _ = text.recognize(values)
            if parsed.holds == DATES:
                return parsed, None
    return values, order


def _levels(column: ColumnValues, order: ColumnValues | None, period: Any) -> Levels:
    spell: Callable[[Any], str] = str
    if column.holds == DATES:
        levels = _periods(column, period)
    elif column.holds == TEXT:
        spelt = column.items()
        declared = [] if order is None else order.items()
        places = {item: place for place, item in enumerate(declared)}
        ranked = sorted(spelt, key=lambda item: (places.get(item, 0), item))
        places = {item: place for place, item in enumerate(ranked)}
        codes = np.array([*map(places.get, spelt), -1])[column.codes]
        levels = _largest(Levels(ranked, codes))
    else:
        if column.holds == DURATIONS:
            column, spell = column._replace(values=column.values[:, 0]), _duration
        elif column.values.dtype.kind == "f":
            spell = _number
        levels = _numbers(column.distinct(), spell)
    return Levels([*levels.names, "(missing)"], levels.codes % (len(levels.names) + 1))


def _number(value: Any) -> str:
    return str(value).removesuffix(".0")


def _duration(seconds: Any) -> str:
    return str(dt.timedelta(seconds=int(seconds)))


def _numbers(column: ColumnValues, spell: Callable[[Any], str]) -> Levels:
    values, codes = column.values, column.codes
    assert codes is not None
    if column.is_category or len(values) <= _MAX_NUMBERS:
        return _largest(Levels([spell(value) for value in values], codes))
    totals = np.bincount(codes[codes >= 0]).cumsum()
    ends = np.searchsorted(totals, np.linspace(0, totals[-1], _N_RANGES + 1)[1:]) + 1
    bounds = np.unique([0, *ends])
    if values.dtype.kind == "f":
        spell = "{:.6g}".format
    spelt = [
        " to ".join(dict.fromkeys([spell(values[start]), spell(values[end - 1])]))
        for start, end in pairwise(bounds)
    ]
    return Levels(spelt, np.searchsorted(bounds, codes, side="right") - 1)


def _largest(levels: Levels) -> Levels:
    """Pool the smallest levels if there are too many."""
    if len(levels.names) <= _MAX_LEVELS:
        return levels
    sizes = np.bincount(levels.codes + 1, minlength=len(levels.names) + 1)[1:]
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_LEVELS])
    places = np.append(np.full(len(sizes), _MAX_LEVELS), -1)
    places[kept] = np.arange(_MAX_LEVELS)
    pooled = f"({len(sizes) - _MAX_LEVELS:,} others)"
    return Levels([*(levels.names[k] for k in kept), pooled], places[levels.codes])


def _periods(column: ColumnValues, period: str | None) -> Levels:
    days, places = np.unique(column.values[:, 0] // 86400, return_inverse=True)
    for length in PERIODS if period is None else [period]:
        starts, codes = np.unique(_period_names(days, length), return_inverse=True)
        if len(starts) <= _MAX_PERIODS:
            break
    return Levels(starts.tolist(), np.append(codes[places], -1)[column.codes])


def _period_names(days: np.ndarray, period: str) -> np.ndarray:
    """Names that sort in the order of time, for days counted from 1970."""
    if period == "week":
        mondays = days - (days + 3) % 7
        return np.char.add("week of ", _period_names(mondays, "day"))
    dates = days.astype("M8[D]")
    if period == "quarter":
        quarters = dates.astype("M8[M]").astype(int) % 12 // 3 + 1
        return np.char.add(_period_names(days, "year"), np.char.mod(" Q%d", quarters))
    return np.datetime_as_string(dates.astype(f"M8[{period[0].upper()}]"))
