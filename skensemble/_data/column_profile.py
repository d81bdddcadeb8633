"""Missing and unseen values: what training had of them, and what a batch has."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._storage import require, stored_as
from .._typing import Floats
from . import text
from .column_values import TEXT, ColumnValues
from .containers import column_of, read
from .derived_levels import table_indices
from .feature_types import CategoricalFeature, normalize_text
from .features import Features
from .level_statistics import FEW_LEVELS
from .schema import Schema

MIN_BATCH = 20  # Fewer rows may all lack a value by chance.
_LARGE_BATCH = 1000
_ALMOST_ALL = 0.95
# A column that training lacked more often than this may well be empty in a batch.
_OFTEN_MISSING, _OFTEN_MISSING_IF_LARGE = 0.5, 0.8
_ROWS_AT_FIT, _ROWS_AT_FIRST_LOOK = 512, 8  # at least so many, at even steps
_ROWS_OF_AN_IDENTIFIER = 5
_LATEST = 0.1  # the share of the training rows that stand in for new ones
_CHECKSUMS_A_LEVEL = 251  # So a new level passes for an omitted one at most 1 in 251.


@stored_as("column profile")
@dataclass(eq=False)
class ColumnProfile:
    """What is normal for the columns, as far as the training rows tell."""

    often_missing: dict[int, float] = field(default_factory=dict)  # the shares
    identifiers: list[int] = field(default_factory=list)  # New rows have new levels.
    # Of the levels that a stored model omits, to tell those from unseen ones.
    checksums: dict[int, list[int]] = field(default_factory=dict)

    def check(self) -> None:
        require(
            isinstance(self.often_missing, dict)
            and isinstance(self.identifiers, list)
            and isinstance(self.checksums, dict),
            "the profile of its columns is malformed",
        )

    @classmethod
    def learn(cls, X: Features, entities: set[int]) -> Self:
        """`entities` are the categories that the model has found to be customers."""
        values, profile = X.values, cls()
        if X.has_missing:
            shares = missing_shares(_at_even_steps(values, _ROWS_AT_FIT))
            for column in np.flatnonzero(shares > _OFTEN_MISSING).tolist():
                profile.often_missing[column] = float(shares[column])
        categories = X.schema.categories.items()
        many = [c for c, _ in categories if X.schema.n_levels[c] > FEW_LEVELS]
        latest = _latest_rows(values, X.schema) if many else []
        for column in many:
            n_levels = int(X.schema.n_levels[column])
            if column in entities or _keeps_changing(
                values[:, column], n_levels, latest
            ):
                profile.identifiers.append(column)
        return profile

    def for_storage(self, schema: Schema, stored: Schema, is_used: np.ndarray) -> Self:
        """Add checksums of the levels that `stored` omits.

        An identifier or an unused column gets none, as they would confirm a guess.
        """
        checksums = {}
        for column, kind in schema.categories.items():
            if is_used[column] and column not in self.identifiers:
                kept = stored.feature_types[column]
                assert isinstance(kept, CategoricalFeature)
                checksums[column] = sorted(
                    self.checksums.get(column, [])
                    + [_checksum(x, kind) for x in kind.codes.keys() - kept.codes]
                )
        return replace(self, checksums=checksums)

    def shares(
        self, column: int, kind: CategoricalFeature, given: Any
    ) -> tuple[float, float]:
        """The shares of missing and of unseen values in a category.

        The second is NaN if unknown values may be levels that a stored model omits.
        """
        cells = read(given).distinct()
        assert cells.codes is not None
        n_values = len(cells.values)
        shares = np.bincount(cells.codes + 1, minlength=n_values + 1)[1:] / len(given)
        cells = cells._replace(codes=np.arange(n_values))
        # Ranks, and the categories of old formats, would read a new level as missing.
        if kind.is_ordered or kind.is_strict:
            kind = replace(kind, is_ordered=False, is_strict=False)
        codes = kind.encode(cells) if kind.levels else np.zeros(n_values)
        missing = max(1 - shares[~np.isnan(codes)].sum(), 0)
        is_unseen = (codes == len(kind.levels)) & (shares > 0)
        n_omitted = len(kind.levels) - len(kind.codes)
        if n_omitted and is_unseen.any():
            checksums = self.checksums.get(column, [])
            if len(checksums) < n_omitted:
                return round(missing, 12), np.nan
            unknown = _items_like(kind, cells._replace(values=cells.values[is_unseen]))
            found = [_checksum(item, kind) for item in unknown]
            is_unseen[is_unseen] = ~np.isin(found, checksums)
        return round(missing, 12), round(shares[is_unseen].sum(), 12)

    def suspects(self, X: Features) -> list[int]:
        """The columns that a few rows of X lack. This runs before each prediction."""
        values, bounds = X.values, X.schema.code_bounds
        if not X.has_missing and bounds is None:
            return []
        if X.is_sparse:
            return np.flatnonzero(missing_shares(values) >= _ALMOST_ALL).tolist()
        sample = _at_even_steps(values, _ROWS_AT_FIRST_LOOK)
        n_known = (sample < (np.inf if bounds is None else bounds)).sum(axis=0)
        return (n_known <= len(sample) // 2).nonzero()[0].tolist()

    def losses(self, X: Features, columns: list[int]) -> Iterator[tuple[int, str]]:
        """Those of the columns that X has lost, each with what its values now are."""
        limit = _OFTEN_MISSING if X.n_rows < _LARGE_BATCH else _OFTEN_MISSING_IF_LARGE
        for column in columns:
            if self.often_missing.get(column, 0) > limit:
                continue
            kind = X.schema.feature_types.get(column)
            values = X.values[:, [column]]
            missing, unseen = missing_shares(values)[0], 0.0
            # Reading a column again is slow, so the codes must first show a loss.
            if (
                isinstance(kind, CategoricalFeature)
                and column not in self.identifiers
                and np.mean(~(values < len(kind.levels))) >= _ALMOST_ALL
            ):
                missing, unseen = self.shares(column, kind, column_of(X.given, column))
            if missing >= _ALMOST_ALL:
                yield column, "missing"
            elif missing + unseen >= _ALMOST_ALL:
                yield column, "unseen" if unseen >= _ALMOST_ALL else "missing or unseen"


def missing_shares(values: Any) -> Floats:
    """Each column's share of NaN."""
    if not sparse.issparse(values):
        return np.isnan(values).mean(axis=0)
    columns = values.indices[np.isnan(values.data)]
    return np.bincount(columns, minlength=values.shape[1]) / values.shape[0]


def _at_even_steps(values: Any, n_rows: int) -> Any:
    return values[:: max(values.shape[0] // n_rows, 1)]


def _latest_rows(values: np.ndarray, schema: Schema) -> list[Any]:
    """The last rows in their given order, and by each column of dates."""
    latest: list[Any] = [slice(int((1 - _LATEST) * len(values)), None)]
    for column in schema.date_columns:
        dates = _at_even_steps(values, _ROWS_AT_FIT)[:, column]
        if len(dates := np.sort(dates[~np.isnan(dates)])):
            start = dates[int((1 - _LATEST) * len(dates))]
            latest.append(values[:, column] >= start)
    return latest


def _keeps_changing(codes: Floats, n_levels: int, latest: list[Any]) -> bool:
    """Whether new rows will mostly have new levels, as with orders or sessions."""
    places = table_indices(codes, n_levels)
    counts = np.bincount(places, minlength=n_levels)[:n_levels]
    n_rows = counts.sum()
    if 2 * counts[counts <= _ROWS_OF_AN_IDENTIFIER].sum() >= n_rows:
        return True
    for rows in latest:
        late = np.bincount(places[rows], minlength=n_levels)[:n_levels]
        if late.sum() < n_rows and 2 * late[late == counts].sum() > late.sum():
            return True
    return False


def _items_like(kind: CategoricalFeature, cells: ColumnValues) -> list[Any]:
    if cells.holds == TEXT != kind.holds:
        return text.parse_some(cells, kind.holds, None)
    return cells.items()


def _checksum(level: Any, kind: CategoricalFeature) -> int:
    """The same for all spellings of a level, and too short to give its text back."""
    number = text.number(level) if isinstance(level, str) else level
    spelling = normalize_text(level) if number is None else repr(float(number))
    checksum = zlib.crc32(spelling.encode(errors="backslashreplace"))
    return checksum % (_CHECKSUMS_A_LEVEL * len(kind.levels))
