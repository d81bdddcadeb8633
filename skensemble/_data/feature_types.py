"""The two kinds of column: how each is learnt from cells, and turns them into floats.

Errors here complete the sentence "Column 'name' of X ...".
"""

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
from .column_values import BILLION, DATES, DURATIONS, NUMBERS, TEXT, Cells, from_items
from .containers import EXACT_INTEGERS

MAX_LEVELS = 2**24

# An offset is a multiple of these, so that a stored model does not give away a cell.
_INTEGER_STEP, _SECONDS_STEP = 2.0**40, 2.0**16


@stored_as("ordered column")
@dataclass
class Ordered:
    """Numbers, or times in seconds, less an offset that keeps close values apart."""

    holds: str = NUMBERS
    offset: float = 0.0
    day_first: bool | None = None  # in text such as 03/04/2020
    # It was text of so few values that one more word would have made it a category.
    # Such a word is then missing, as a new level would be.
    skips_words: bool = False

    @classmethod
    def learn(cls, cells: Cells, day_first: bool | None = None) -> Self:
        values = cells.values
        if cells.holds == NUMBERS:
            is_crowded = values.dtype.kind in "iu" and (
                np.abs(values.astype(np.float64)).max(initial=0) >= EXACT_INTEGERS
            )
        else:  # seconds since 1970 resolve microseconds, but nothing finer
            values, is_crowded = values[:, 0], (values[:, 1] % 1000).any()
        if not is_crowded:
            return cls(cells.holds, 0.0, day_first)
        distinct = np.unique(values)
        step = _INTEGER_STEP if cells.holds == NUMBERS else _SECONDS_STEP
        offset = step * round(float(distinct[len(distinct) // 2]) / step)
        shifted = cls(cells.holds, offset, day_first)
        # An offset may merge small values to part large ones, so compare.
        return max(
            [cls(cells.holds, 0.0, day_first), shifted],
            key=lambda kind: kind.count_distinct(cells),
        )

    def count_distinct(self, cells: Cells) -> int:
        """Of the floats that these numbers or times become."""
        return len(np.unique(self._floats(cells.values)))

    def encode(self, cells: Cells) -> Floats:
        if cells.holds == TEXT:
            cells = text.parse(cells, self.holds, self.day_first, self.skips_words)
        if cells.holds != self.holds:
            return _all_missing(cells, self.holds)
        return cells.spread(self._floats(cells.values))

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
class Category:
    holds: str
    # In order, as `Cells.items` gives them. A stored model has None for an unused one.
    levels: tuple[Any, ...]
    # Then the levels are all that its dtype declares, and their ranks split as numbers.
    is_ordered: bool = False
    # As in stored formats 1 and 2: whatever is not exactly a level is missing.
    is_strict: bool = True

    @classmethod
    def learn(cls, cells: Cells, is_ordered: bool = False) -> Self:
        """If it is ordered, the cells are its levels from the lowest to the highest."""
        cells = cells.distinct()
        if len(cells.values) > MAX_LEVELS:
            raise ValueError(
                f"has {len(cells.values)} levels, but a category may have at most "
                f"{MAX_LEVELS}. Drop the column, or merge its rare levels."
            )
        items = cells.items()
        if cells.holds == NUMBERS and not all(map(math.isfinite, items)):
            raise ValueError(
                "has infinity as a level. Replace it by NaN or a finite code."
            )
        if is_ordered:
            assert cells.codes is not None
            ranked = (items[code] for code in cells.codes.tolist() if code >= 0)
            return cls(cells.holds, tuple(dict.fromkeys(ranked)), True, False)
        levels = sorted(set(items))
        if cells.holds == TEXT and all(text.number(x) is not None for x in levels):
            # The same order as if a CSV reader had made numbers of them.
            levels.sort(key=lambda level: text.number(level) or 0)
        return cls(cells.holds, tuple(levels), False, False)

    @cached_property
    def places(self) -> dict[Any, int]:
        pairs = enumerate(self.levels)
        return {level: place for place, level in pairs if level is not None}

    @property
    def has_vacancies(self) -> bool:
        return len(self.places) < len(self.levels)

    @property
    def new_place(self) -> float:
        """Of a new level: after the last one, or NaN where it counts as missing."""
        is_missing = self.is_strict or self.is_ordered or not self.levels
        return math.nan if is_missing else len(self.levels)

    @cached_property
    def _loose_places(self) -> list[tuple[Callable[[str], str], dict[str, float]]]:
        """Levels of text without padding, then also without case."""
        found: list[Any] = []
        for loosen in () if self.is_strict else (str.strip, fold):
            places: dict[str, float] = {}
            for level, place in self.places.items():
                loose = loosen(level)
                places[loose] = self.new_place if loose in places else place
            found.append((loosen, places))
        return found

    def place_of_text(self, word: str) -> float:
        """For text that is not exactly a level."""
        for loosen, places in self._loose_places:
            if (place := places.get(loosen(word))) is not None:
                return place
        return math.nan if fold(word) in text.BLANKS else self.new_place

    @cached_property
    def _parsed_places(self) -> dict[str, dict[Any, int | None]]:
        return {}

    def encode(self, cells: Cells) -> Floats:
        cells = cells.distinct()
        places: dict[Any, Any] = self.places
        if cells.holds == self.holds or not self.levels or not len(cells.values):
            items = cells.items()
        elif cells.holds == TEXT:
            items = text.parse_some(cells, self.holds, None)
            if {type(item) for item in items if item is not None} == {str}:
                text.parse(cells, self.holds, None)  # raises, with an example
        elif self.holds == TEXT and (
            (places := self._places_as(cells.holds)) or self.has_vacancies
        ):
            items = cells.items()
            if any(places.get(item, 0) is None for item in items):
                raise ValueError(
                    f"held text at fit, and now holds {cells.holds} that match several "
                    "of its levels, as 7 does '7' and '07'. Read the column as text."
                )
        else:
            return _all_missing(cells, self.holds)
        if cells.values.dtype.kind == "f":
            _refuse_rounded_codes(cells.values, places)
        found = np.array([places.get(item, np.nan) for item in items], dtype=np.float64)
        is_text = cells.holds == self.holds == TEXT
        for unknown in np.flatnonzero(np.isnan(found)).tolist():
            if (item := items[unknown]) is not None:
                found[unknown] = self.place_of_text(item) if is_text else self.new_place
        return cells.spread(found)

    def place_of(self, item: Any) -> float | None:
        """What `encode` makes of a known level or a missing cell, or else None."""
        if item is None or (type(item) is float and math.isnan(item)):
            return math.nan
        is_plain = type(item) is (str if self.holds == TEXT else int)
        return self.places.get(item) if is_plain else None

    def _places_as(self, holds: str) -> dict[Any, int | None]:
        """Levels of text by the number or time that they spell; None if several do."""
        if holds not in self._parsed_places:
            spelt = text.parse_some(from_items(TEXT, list(self.places)), holds, None)
            places: dict[Any, int | None] = {}
            for place, item in zip(self.places.values(), spelt, strict=True):
                if not isinstance(item, str | None):
                    places[item] = None if item in places else place
            self._parsed_places[holds] = places
        return self._parsed_places[holds]

    def check(self) -> None:
        types = {str} if self.holds == TEXT else {bool, int, float}
        require(
            self.holds in (NUMBERS, TEXT, DATES, DURATIONS)
            and isinstance(self.levels, tuple)
            and set(map(type, self.levels)) <= types | {type(None)}
            and len(self.places) + self.levels.count(None)
            == len(self.levels)
            <= MAX_LEVELS
            and isinstance(self.is_ordered, bool)
            and isinstance(self.is_strict, bool),
            "the levels of a category are not distinct values of one kind",
        )


Kind = Ordered | Category
NUMBER = Ordered()


def fold(level: str) -> str:
    """The same for levels that differ only by case, padding or Unicode form."""
    return unicodedata.normalize("NFKC", level).strip().casefold()


def learn_kind(cells: Cells, is_marked: bool) -> Kind:
    if is_marked or cells.is_category:
        return Category.learn(cells)
    if cells.holds != TEXT:
        return Ordered.learn(cells)
    parsed, day_first = text.recognize(cells)
    if parsed.holds == TEXT:
        return Category.learn(cells)
    kind, n_distinct = Ordered.learn(parsed, day_first), text.count_distinct(cells)
    # Two spellings of a time are one time, but versions 3.1 and 3.10 are two.
    if kind.holds != NUMBERS or kind.count_distinct(parsed) == n_distinct:
        return replace(kind, skips_words=n_distinct <= text.FEW_LEVELS)
    if n_distinct > text.MANY_LEVELS:
        raise ValueError(
            "is text in which different values spell the same number, as '85' and "
            "'085' do. Convert it to numbers, or list it in categorical_features if "
            "its values are codes."
        )
    return Category.learn(cells)


def is_surely_ordered(sample: Cells) -> bool:
    """So many numbers or times that no other cell could make a category of them."""
    has_many = len(sample.distinct().values) > text.MANY_LEVELS
    return has_many and isinstance(learn_kind(sample, False), Ordered)


def _refuse_rounded_codes(values: Floats, levels: dict[Any, Any]) -> None:
    """One missing value makes pandas read a column of long codes as floats."""
    large = set(values[np.abs(values) >= EXACT_INTEGERS].tolist())
    if large and any(float(code) != code and float(code) in large for code in levels):
        raise ValueError(
            "held integer codes at fit, but now holds floats, which have lost their "
            "last digits. Read the column as nullable integers or as text."
        )


def _all_missing(cells: Cells, fitted: str) -> Floats:
    """A column of another kind is in order only if it holds nothing."""
    cells = cells.distinct()
    if len(cells.values):
        raise ValueError(
            f"held {fitted} at fit, but now holds {cells.holds}. Convert it to the "
            "type that it had."
        )
    return cells.spread(np.empty(0))
