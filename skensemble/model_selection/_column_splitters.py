"""Splitters whose key is in X, so that a search or a pipeline cannot lose it."""

import datetime as dt
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import type_of_target

from .._data.column_values import NUMBERS, ColumnValues, factorize
from .._data.containers import find_column, read
from .._data.feature_types import NumericFeature, infer_feature_type
from .._data.targets import check_labels, encode_labels
from .._sampling.folds import FoldSplit, deal_groups, split_by_mask
from .._typing import Floats, Indices

_SECONDS = {"s": 1, "min": 60, "h": 3600, "D": 86400, "W": 7 * 86400}
_SPAN = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_SECONDS)})")


class _ColumnSplitter(BaseCrossValidator):
    def __init__(self, column: Any, n_splits: int = 5) -> None:
        if not isinstance(n_splits, Integral) or n_splits < 2:
            raise ValueError(f"n_splits must be an int of 2 or more. Got {n_splits!r}.")
        self.column: Any = column
        self.n_splits: int = n_splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits. The arguments are ignored."""
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[FoldSplit]:
        """Yield the positions of the training rows and the test rows of each split.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            It must have `column`, with no missing values.
        y : array-like of shape (n_samples,), default=None
        groups : None
            Ignored, with a warning if it is given.
        """
        with self._reading(X, groups) as key:
            yield from self._split(key, y)

    @contextmanager
    def _reading(self, X: Any, groups: Any) -> Iterator[ColumnValues]:
        if groups is not None:
            warnings.warn(
                f"{type(self).__name__} ignores groups, and splits by the column "
                f"{self.column!r}.",
                stacklevel=4,
            )
        key = find_column(X, self.column, type(self).__name__)
        try:
            yield read(key)
        except ValueError as error:
            raise ValueError(f"Column {self.column!r} of X {error}") from None

    def _split(self, key: ColumnValues, y: Any) -> Iterator[FoldSplit]:
        """Its errors complete the sentence "Column 'name' of X ..."."""
        raise NotImplementedError


def _refuse_missing(is_missing: np.ndarray) -> None:
    if is_missing.any():
        raise ValueError(
            f"has a missing value in row {is_missing.argmax()}, which belongs to no "
            "fold. Fill it in, or drop the row."
        )


def _group_codes(key: ColumnValues) -> Indices:
    codes = key.distinct().codes
    assert codes is not None
    _refuse_missing(codes < 0)
    # Numbered by first appearance, so that the column's dtype changes no fold.
    return factorize(codes.tolist())[1].astype(np.int32)


class GroupColumnKFold(_ColumnSplitter):
    """K-fold splits that keep together the rows with one value in a column.

    Each row is tested once. If y holds classes, the groups that have a rare class are
    spread evenly over the folds. The model still gets the column as a feature.

    Parameters
    ----------
    column : str or int
        The name or position of the column that identifies a customer, patient or day.
    n_splits : int, default=5
        The number of folds. X must have at least as many groups.
    """

    def _groups(self, X: Any, groups: Any) -> Indices:
        """A code for each row, which our estimators treat as they do `groups`."""
        with self._reading(X, groups) as key:
            return _group_codes(key)

    def _split(self, key: ColumnValues, y: Any) -> Iterator[FoldSplit]:
        groups = _group_codes(key)
        if (n_groups := groups.max() + 1) < self.n_splits:
            raise ValueError(
                f"has {n_groups} groups, which is fewer than n_splits={self.n_splits}."
            )
        labels = np.zeros(len(groups), dtype=np.int32)
        if y is not None and type_of_target(y) in ("binary", "multiclass"):
            labels = encode_labels(check_labels(np.ravel(y)))[1]
        folds = deal_groups(labels, groups, self.n_splits)
        return (split_by_mask(folds == fold) for fold in range(self.n_splits))


class TimeColumnSplit(_ColumnSplitter):
    """Splits that train on the past and test on what follows, by a column of times.

    The rows may come in any order. They are cut into `n_splits + 1` periods of about
    equal size, and rows of the same time stay together. Each split tests one period and
    trains on those before it, so the first period is never tested.

    Parameters
    ----------
    column : str or int
        The name or position of a column of dates, durations or numbers.
    n_splits : int, default=5
        The number of splits.
    gap : str, timedelta, number or None, default=None
        Training leaves out the rows of this span before each test period, as when
        labels take time to arrive. For dates and durations, give a timedelta or text
        such as "7D", with the unit "s", "min", "h", "D" or "W". For numbers, give a
        number.
    """

    def __init__(self, column: Any, n_splits: int = 5, gap: Any = None) -> None:
        super().__init__(column, n_splits)
        self.gap = gap
        self._gap_size()

    def _gap_size(self) -> float:
        """In seconds, or for a number in the column's own unit."""
        gap, size = self.gap, np.nan
        if isinstance(gap, np.timedelta64):
            size = gap / np.timedelta64(1, "s")
        elif isinstance(gap, dt.timedelta):
            size = gap.total_seconds()
        elif gap is None or isinstance(gap, Real):
            size = float(gap or 0)
        elif isinstance(gap, str) and (match := _SPAN.fullmatch(gap)):
            size = float(match[1]) * _SECONDS[match[2]]
        if not 0 <= size < np.inf:
            raise ValueError(
                "gap must be a number, a timedelta or text such as '7D', and not "
                f"negative. The units are {list(_SECONDS)}. Got {gap!r}."
            )
        return size

    def _times(self, key: ColumnValues) -> Floats:
        key = key._replace(is_category=False)
        feature = infer_feature_type(key, False)
        if not isinstance(feature, NumericFeature):
            raise ValueError("holds text that is not times. Convert it to dates.")
        is_number = isinstance(self.gap, Real) and not isinstance(
            self.gap, np.timedelta64
        )
        if self._gap_size() and is_number != (feature.holds == NUMBERS):
            wanted = "a span such as '7D'" if is_number else "a number"
            raise ValueError(
                f"holds {feature.holds}, so gap must be {wanted}. Got {self.gap!r}."
            )
        times = feature.encode(key)
        _refuse_missing(np.isnan(times))
        return times

    def _split(self, key: ColumnValues, y: Any) -> Iterator[FoldSplit]:
        times, n_splits = self._times(key), self.n_splits
        distinct, counts = np.unique(times, return_counts=True)
        if len(distinct) <= n_splits:
            raise ValueError(
                f"has {len(distinct)} distinct times, but n_splits={n_splits} needs "
                f"{n_splits + 1}."
            )
        steps = np.arange(1, n_splits + 1)
        middles = counts.cumsum() - counts / 2
        firsts = np.searchsorted(middles, steps * len(times) / (n_splits + 1))
        # Each period gets at least one time, even if one time holds most of the rows.
        spare = (firsts - steps).clip(0, len(distinct) - n_splits - 1)
        starts = distinct[steps + np.maximum.accumulate(spare)]
        if starts[0] - self._gap_size() <= distinct[0]:
            raise ValueError(
                f"has no row more than gap={self.gap!r} before the first test period. "
                "Lower gap or n_splits."
            )
        periods = np.searchsorted(starts, times, side="right")
        for period, start in enumerate(starts - self._gap_size(), 1):
            train, test = (
                np.flatnonzero(times < start),
                np.flatnonzero(periods == period),
            )
            yield train.astype(np.int32), test.astype(np.int32)
