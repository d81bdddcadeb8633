"""Numbers, dates and durations that are written as text."""

import datetime as dt
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from .column_values import (
    BILLION,
    DATES,
    DURATIONS,
    NUMBERS,
    TEXT,
    ColumnValues,
    from_items,
    nanoseconds,
)

# Missing only among numbers or times: among words, "None" or "NA" may be a level.
BLANKS = frozenset(
    ["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"]
)
FEW_LEVELS = 20  # so few numbers lose little if they are read as a category
MANY_LEVELS = 1000

_TRUTHS = {"false": 0, "true": 1}
_MONTHS = {
    spelling: month
    for month, name in enumerate(
        (
            *("january", "february", "march", "april", "may", "june", "july"),
            *("august", "september", "october", "november", "december"),
        ),
        start=1,
    )
    for spelling in (name, name[:3])
}

_INTEGER = re.compile(r"[+-]?\d{1,20}")
_REAL = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity)")
_CLOCK = r"(\d{1,6}):([0-5]\d)(?::([0-5]\d)(?:\.(\d+))?)? ?([ap]m)?"
_DURATION = re.compile(rf"(?:(-?\d{{1,9}}) days?,? ?\+?)?(?:{_CLOCK})?")
_ISO_DURATION = re.compile(
    r"(-?)p(?=.*\d)(?:(\d{1,9})d)?"
    r"(?:t(?:(\d{1,12})h)?(?:(\d{1,12})m)?(?:(\d{1,12})(?:\.(\d+))?s)?)?"
)
_DATE = re.compile(
    r"(\d{4}|\d\d?|[a-z]{3,9})([-/. ])(\d\d?|[a-z]{3,9})(?:,?\2(\d{4}|\d\d?))?"
    rf"(?:(?:t|,? ){_CLOCK} ?(?:z|utc|([+-])(\d\d):?(\d\d)?)?)?"
)

# The patterns below only refuse text. They never decide what a value is.
_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(19|20)?\d\d"
_SURELY_A_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?({_DAY}[-/]{_DAY}[-/]{_YEAR}|\d{{4}}[-/.]{_DAY}[-/.]{_DAY}"
    rf"|(?=\d\d\.\d\d|.*\d{{4}}){_DAY}\. ?{_DAY}\. ?{_YEAR}"  # not version 1.2.10
    rf"|(\d{{1,4}}(st|nd|rd|th)?\W*)?({'|'.join(_MONTHS)}|sept)\W*"
    r"\d{1,4}(st|nd|rd|th)?)([t ,:/-].*)?"
)
# What a reader would take for a number or a time, though it may be a code.
_LOOKALIKE = re.compile(
    r"[-+\u2212<>=~($€£¥\s]*\d+([,'\u2019\s]\d+|\.\d{3})*(\.\d+)?[-\s%)$€£¥]*"
    r"|(\d\d?|\d{4})[-/. ]+(\d\d?|[^\W\d]{3,9})[-/., ]+(\d\d|\d{4})([t ,:].*)?"
    r"|\d{8}[t ]\d\d.*|-?p(\d+d|t\d)[\d.thms]*"
)


def number(word: str) -> int | float | None:
    word = word.strip().lower()
    if _INTEGER.fullmatch(word):
        return int(word)
    return float(word) if _REAL.fullmatch(word) else _TRUTHS.get(word)


def recognize(column: ColumnValues) -> tuple[ColumnValues, bool | None]:
    """Parse text that holds numbers or times. Also tell if the day comes first."""
    words = _words(column)
    present = [word for word in words if word is not None]
    if not present:
        return column, None
    for holds in (NUMBERS, DURATIONS, DATES):
        if (
            parsed := _parse_all(column, words, holds, _reader(holds, None))
        ) is not None:
            return parsed, None
    by_day = _parse_all(column, words, DATES, _reader(DATES, True))
    by_month = _parse_all(column, words, DATES, _reader(DATES, False))
    if by_day is not None and by_month is not None:
        raise ValueError(
            f"holds dates such as {present[0]!r}, in which either the day or the month "
            "may come first. Convert it to a date type, or list it in "
            "categorical_features."
        )
    if (parsed := by_day or by_month) is not None:
        return parsed, parsed is by_day
    _refuse_lookalikes(present)
    return column, None


def count_distinct(column: ColumnValues) -> int:
    """How many values are not blank, ignoring letter case and padding."""
    return len(set(_words(column)) - {None})


def parse(
    column: ColumnValues, holds: str, day_first: bool | None, skips_words: bool = False
) -> ColumnValues:
    """Text as the numbers or times that it must be.

    With `skips_words`, other text is missing. A time in another format still raises.
    """
    words, read = _words(column), _reader(holds, day_first)
    if holds == DURATIONS:
        read = _duration_of_json
    for place, word in enumerate(words if skips_words else []):
        if word and read(word) is None and (holds == NUMBERS or not _is_alike(word)):
            words[place] = None
    parsed = _parse_all(column, words, holds, read)
    if parsed is None:
        stray = next(
            given
            for given, word in zip(column.values, words, strict=True)
            if word is not None and read(word) is None
        )
        raise ValueError(
            f"held {holds} at fit, but now holds the text {stray!r}. Convert the "
            f"column to {holds}, with a missing value where there is none."
        )
    return parsed


def parse_some(column: ColumnValues, holds: str, day_first: bool | None) -> list[Any]:
    """An item for each value, None for a blank, and the text itself for the rest."""
    read = _reader(holds, day_first)
    return [
        None if word is None else word if (item := read(word)) is None else item
        for word in _words(column)
    ]


def _words(column: ColumnValues) -> list[str | None]:
    assert column.holds == TEXT
    words = (text.strip().lower() for text in column.values)
    return [None if word in BLANKS else word for word in words]


def _reader(holds: str, day_first: bool | None) -> Callable[[str], Any]:
    if holds == DATES:
        return partial(date, day_first=day_first)
    return number if holds == NUMBERS else _duration


def _parse_all(
    column: ColumnValues,
    words: list[str | None],
    holds: str,
    read: Callable[[str], Any],
) -> ColumnValues | None:
    items = []
    for word in words:
        item = None if word is None else read(word)
        if item is None and word is not None:
            return None
        items.append(item)
    assert column.codes is not None
    return from_items(holds, items).at(column.codes)


def _is_alike(word: str) -> bool:
    return bool(_LOOKALIKE.fullmatch(word) or _SURELY_A_DATE.fullmatch(word))


def _refuse_lookalikes(words: list[str]) -> None:
    # Even a few dates make a poor category, since later rows bring only new ones.
    are_dates = all(map(_SURELY_A_DATE.fullmatch, words))
    if len(words) <= FEW_LEVELS and not are_dates:
        return
    unread = [
        word
        for word in words
        if number(word) is None
        and _duration(word) is None
        and date(word, True) is None
        and date(word, False) is None
    ]
    n_alike = len(words) - sum(not _is_alike(word) for word in unread)
    share = 0.5 if n_alike > MANY_LEVELS else 0.9
    if are_dates or (n_alike > FEW_LEVELS and n_alike >= share * len(words)):
        what = f"{min(unread)!r} cannot be read" if unread else "they differ in format"
        raise ValueError(
            f"is text that looks like numbers or dates, but {what}. Convert the "
            "column, with a missing value where there is none, or list it in "
            "categorical_features if its values are codes."
        )


def _clock(
    hour: str | None,
    minute: str | None,
    second: str | None,
    fraction: str | None,
    half: str | None,
) -> int:
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + 12 * (half == "pm")
    seconds = hours * 3600 + int(minute or 0) * 60 + int(second or 0)
    return seconds * BILLION + int((fraction or "")[:9].ljust(9, "0"))


def _duration(word: str) -> int | None:
    match = _DURATION.fullmatch(word)
    if match is None:
        return None
    return int(match[1] or 0) * 86400 * BILLION + _clock(*match.groups()[1:])


def _duration_of_json(word: str) -> int | None:
    """Also ISO 8601's form. That sets no column's type, as "P1D" may be a code."""
    match = _ISO_DURATION.fullmatch(word)
    if match is None:
        return _duration(word)
    sign, days, hours, minutes, seconds, fraction = match.groups()
    clock = _clock(hours, minutes, seconds, fraction, None)
    return (-1 if sign else 1) * (int(days or 0) * 86400 * BILLION + clock)


def date(word: str, day_first: bool | None) -> int | None:
    """Nanoseconds since 1970, of stripped text in lower case."""
    match = _DATE.fullmatch(word)
    if match is None:
        return None
    first, separator, second, third = match.groups()[:4]
    if len(first) == 4 and first.isdigit() and (third or separator == "-"):
        year, month, day = first, second, third or "1"
    elif third is None or len(third) != 4:
        return None
    elif first in _MONTHS or (day_first is False and second not in _MONTHS):
        year, month, day = third, first, second
    elif second in _MONTHS or day_first:
        year, month, day = third, second, first
    else:
        return None
    try:
        midnight = dt.datetime(int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    sign, hours, minutes = match.groups()[9:]
    zone = _clock(hours, minutes, None, None, None) if sign else 0
    local = nanoseconds(midnight) + _clock(*match.groups()[4:9])
    return local + zone if sign == "-" else local - zone
