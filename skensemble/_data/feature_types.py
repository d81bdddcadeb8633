"""Numeric and categorical features: how each is inferred, and converted to floats.

Errors here complete the sentence "Column 'name' of X ...".
"""

import datetime as dt
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._storage import require, stored_as
from .._typing import Floats
from . import text
from .column_values import (
    BILLION,
    DATES,
    DURATIONS,
    NUMBERS,
    TEXT,
    ColumnValues,
    from_items,
    read_object,
)
from .containers import EXACT_INTEGERS

MAX_LEVELS = 2**24

# An offset is a multiple of these, so that a stored model does not reveal a value of X.
_INTEGER_STEP, _SECONDS_STEP = 2.0**40, 2.0**16


@stored_as("ordered column")
@dataclass
class NumericFeature:
    """Numbers, or times in seconds, less an offset that keeps close values apart."""

    holds: str = NUMBERS
    offset: float = 0.0
    day_first: bool | None = None  # in text such as 03/04/2020
    # Set for text of few distinct values, which one stray word would have made a
    # category. Such a word is read as missing, so that folds agree.
    skips_words: bool = False

    @classmethod
    def learn(cls, column: ColumnValues, day_first: bool | None = None) -> Self:
        values = column.values
        if column.holds == NUMBERS:
            is_crowded = values.dtype.kind in "iu" and (
                np.abs(values.astype(np.float64)).max(initial=0) >= EXACT_INTEGERS
            )
        else:  # seconds since 1970 resolve microseconds, but nothing finer
            values, is_crowded = values[:, 0], (values[:, 1] % 1000).any()
        if not is_crowded:
            return cls(column.holds, 0.0, day_first)
        distinct = np.unique(values)
        step = _INTEGER_STEP if column.holds == NUMBERS else _SECONDS_STEP
        offset = step * round(float(distinct[len(distinct) // 2]) / step)
        shifted = cls(column.holds, offset, day_first)
        # An offset separates large values but may merge small ones. Keep the better.
        return max(
            [cls(column.holds, 0.0, day_first), shifted],
            key=lambda kind: kind.count_distinct(column),
        )

    def count_distinct(self, column: ColumnValues) -> int:
        """How many distinct floats these numbers or times become."""
        return len(np.unique(self._floats(column.values)))

    def encode(self, column: ColumnValues) -> Floats:
        if column.holds == TEXT:
            column = text.parse(column, self.holds, self.day_first, self.skips_words)
        if column.holds != self.holds:
            return all_missing(column, self.holds)
        return column.spread(self._floats(column.values))

    def encode_one(self, item: Any) -> Any:
        """`encode` for a time or a missing value. None for what `encode` must read."""
        time = None
        if type(item) is str:
            if self.holds == DATES:
                time = text.date(item.lower(), self.day_first)
        elif item is None or isinstance(item, float | dt.date | dt.timedelta):
            holds, time = read_object(item)
            if time is None:
                return math.nan
            if holds == NUMBERS or holds != self.holds:
                return None
        if time is None:
            return None
        seconds, rest = divmod(time, BILLION)
        return (seconds - self.offset) + rest / BILLION

    def _floats(self, values: np.ndarray) -> Floats:
        if self.holds != NUMBERS:
            return (values[:, 0] - self.offset) + values[:, 1] / BILLION
        if not self.offset or values.dtype.kind not in "iu" or values.itemsize < 8:
            return values.astype(np.float64) - self.offset
        # Each half is exact in float64, so only their sum is rounded.
        high, low = divmod(self.offset, 2.0**32)
        return ((values >> 32) - high) * 2.0**32 + ((values & (2**32 - 1)) - low)

    def check(self) -> None:
        require(
            self.holds in (NUMBERS, DATES, DURATIONS)
            and isinstance(self.offset, float)
            and math.isfinite(self.offset)
            and self.day_first in (None, True, False)
            and isinstance(self.skips_words, bool),
            "a column is of no known kind",
        )


@stored_as("category column")
@dataclass
class CategoricalFeature:
    holds: str
    # In order, as `ColumnValues.items` gives them. A stored model has None for an
    # unused one.
    levels: tuple[Any, ...]
    # If so, the levels are all that the dtype declares, and trees split their ranks.
    is_ordered: bool = False
    # As in stored formats 1 and 2: whatever is not exactly a level is missing.
    is_strict: bool = True

    @classmethod
    def learn(cls, column: ColumnValues, is_ordered: bool = False) -> Self:
        """If it is ordered, the rows are its levels from the lowest to the highest."""
        column = column.distinct()
        if len(column.values) > MAX_LEVELS:
            raise ValueError(
                f"has {len(column.values)} levels, but a category may have at most "
                f"{MAX_LEVELS}. Drop the column, or merge its rare levels."
            )
        items = column.items()
        if column.holds == NUMBERS and not all(map(math.isfinite, items)):
            raise ValueError(
                "has infinity as a level. Replace it by NaN or a finite code."
            )
        if is_ordered:
            assert column.codes is not None
            ranked = (items[code] for code in column.codes.tolist() if code >= 0)
            return cls(column.holds, tuple(dict.fromkeys(ranked)), True, False)
        levels = sorted(set(items))
        if column.holds == TEXT and all(text.number(x) is not None for x in levels):
            # The same order as if a CSV reader had made numbers of them.
            levels.sort(key=lambda level: text.number(level) or 0)
        return cls(column.holds, tuple(levels), False, False)

    @cached_property
    def codes(self) -> dict[Any, int]:
        pairs = enumerate(self.levels)
        return {level: code for code, level in pairs if level is not None}

    @property
    def has_dropped_levels(self) -> bool:
        return len(self.codes) < len(self.levels)

    @property
    def new_code(self) -> float:
        """The code of a new level: one past the last, or NaN if it is missing."""
        is_missing = self.is_strict or self.is_ordered or not self.levels
        return math.nan if is_missing else len(self.levels)

    @cached_property
    def _normalized_codes(self) -> list[tuple[Callable[[str], str], dict[str, float]]]:
        """Codes by stripped text, then by text that is also case-folded."""
        found: list[Any] = []
        for loosen in () if self.is_strict else (str.strip, normalize_text):
            codes: dict[str, float] = {}
            for level, code in self.codes.items():
                loose = loosen(level)
                codes[loose] = self.new_code if loose in codes else code
            found.append((loosen, codes))
        return found

    def code_of_text(self, word: str) -> float:
        """The code of text that does not match a level exactly."""
        for loosen, codes in self._normalized_codes:
            if (code := codes.get(loosen(word))) is not None:
                return code
        return math.nan if normalize_text(word) in text.BLANKS else self.new_code

    @cached_property
    def _parsed_codes(self) -> dict[str, dict[Any, int | None]]:
        return {}

    def encode(self, column: ColumnValues) -> Floats:
        column = column.distinct()
        codes: dict[Any, Any] = self.codes
        if column.holds == self.holds or not self.levels or not len(column.values):
            items = column.items()
        elif column.holds == TEXT:
            items = text.parse_some(column, self.holds, None)
            if {type(item) for item in items if item is not None} == {str}:
                text.parse(column, self.holds, None)  # raises, with an example
        elif self.holds == TEXT and (
            (codes := self._codes_as(column.holds)) or self.has_dropped_levels
        ):
            items = column.items()
            if any(codes.get(item, 0) is None for item in items):
                raise ValueError(
                    f"held text at fit, and now holds {column.holds} that match "
                    "several of its levels, as 7 does '7' and '07'. Read the column "
                    "as text."
                )
        else:
            return all_missing(column, self.holds)
        if column.values.dtype.kind == "f":
            _refuse_rounded_codes(column.values, codes)
        found = np.array([codes.get(item, np.nan) for item in items], dtype=np.float64)
        is_text = column.holds == self.holds == TEXT
        for unknown in np.flatnonzero(np.isnan(found)).tolist():
            if (item := items[unknown]) is not None:
                found[unknown] = self.code_of_text(item) if is_text else self.new_code
        return column.spread(found)

    def encode_one(self, item: Any) -> float | None:
        """`encode` for a value of the levels' own type. None for any other."""
        cls = type(item)
        if cls is str and self.holds == TEXT:
            code = self.codes.get(item)
            return self.code_of_text(item) if code is None else code
        if item is None or (cls is float and math.isnan(item)):
            return math.nan
        if cls is np.int64:
            item, cls = int(item), int
        is_exact = cls in (int, bool) or (cls is float and abs(item) < EXACT_INTEGERS)
        if is_exact and self.holds == NUMBERS:
            return self.codes.get(item, self.new_code)
        return None

    def _codes_as(self, holds: str) -> dict[Any, int | None]:
        """Levels of text by the number or time that they spell; None if several do."""
        if holds not in self._parsed_codes:
            spelt = text.parse_some(from_items(TEXT, list(self.codes)), holds, None)
            codes: dict[Any, int | None] = {}
            for code, item in zip(self.codes.values(), spelt, strict=True):
                if not isinstance(item, str | None):
                    codes[item] = None if item in codes else code
            self._parsed_codes[holds] = codes
        return self._parsed_codes[holds]

    def check(self) -> None:
        types = {str} if self.holds == TEXT else {bool, int, float}
        require(
            self.holds in (NUMBERS, TEXT, DATES, DURATIONS)
            and isinstance(self.levels, tuple)
            and set(map(type, self.levels)) <= types | {type(None)}
            and len(self.codes) + self.levels.count(None)
            == len(self.levels)
            <= MAX_LEVELS
            and isinstance(self.is_ordered, bool)
            and isinstance(self.is_strict, bool),
            "the levels of a category are not distinct values of one kind",
        )


FeatureType = NumericFeature | CategoricalFeature
NUMBER = NumericFeature()


def normalize_text(level: str) -> str:
    """The same for levels that differ only by case, padding or Unicode form."""
    return unicodedata.normalize("NFKC", level).strip().casefold()


def infer_feature_type(column: ColumnValues, is_marked: bool) -> FeatureType:
    if is_marked or column.is_category:
        return CategoricalFeature.learn(column)
    if column.holds != TEXT:
        return NumericFeature.learn(column)
    parsed, day_first = text.recognize(column)
    if parsed.holds == TEXT:
        return CategoricalFeature.learn(column)
    kind, n_distinct = (
        NumericFeature.learn(parsed, day_first),
        text.count_distinct(column),
    )
    # Two spellings of a time are one time, but versions 3.1 and 3.10 are two.
    if kind.holds != NUMBERS or kind.count_distinct(parsed) == n_distinct:
        return replace(kind, skips_words=n_distinct <= text.FEW_LEVELS)
    if n_distinct > text.MANY_LEVELS:
        raise ValueError(
            "is text in which different values spell the same number, as '85' and "
            "'085' do. Convert it to numbers, or list it in categorical_features if "
            "its values are codes."
        )
    return CategoricalFeature.learn(column)


def is_surely_numeric(sample: ColumnValues) -> bool:
    """Whether it has too many numbers or times to turn out to be a category."""
    has_many = len(sample.distinct().values) > text.MANY_LEVELS
    return has_many and isinstance(infer_feature_type(sample, False), NumericFeature)


def _refuse_rounded_codes(values: Floats, levels: dict[Any, Any]) -> None:
    """One missing value makes pandas read a column of long codes as floats."""
    large = set(values[np.abs(values) >= EXACT_INTEGERS].tolist())
    if large and any(float(code) != code and float(code) in large for code in levels):
        raise ValueError(
            "held integer codes at fit, but now holds floats, which have lost their "
            "last digits. Read the column as nullable integers or as text."
        )


def all_missing(column: ColumnValues, fitted: str) -> Floats:
    """A column of another type is accepted only if all its values are missing."""
    column = column.distinct()
    if len(column.values):
        raise ValueError(
            f"held {fitted} at fit, but now holds {column.holds}. Convert it to the "
            "type that it had."
        )
    return column.spread(np.empty(0))
