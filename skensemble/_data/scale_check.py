"""Telling validation rows that skipped a transformer from rows that have drifted.

Drift moves a few columns, and mostly keeps their spread. A skipped transformer makes a
column many times wider, or changes nearly all columns.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Floats
from .bins import systematic_sample
from .containers import OTHER, names, numbers, storage
from .features import Features

PIPELINE_ADVICE = (
    "A Pipeline does not transform X_val unless it is made with "
    'Pipeline(..., transform_input=["X_val"]), which needs '
    "sklearn.set_config(enable_metadata_routing=True) and "
    "set_fit_request(X_val=True, y_val=True) on this estimator."
)

_MOST_ROWS, _MOST_SPARSE_COLUMNS = 400, 200
_LEAST_TRAINING_VALUES, _LEAST_VALIDATION_VALUES = 20, 10
# How many times the range of X the bulk of X_val may span. Counts and slowly changing
# series do grow that much, so they get the second limit.
_WIDER, _FAR_WIDER = 3, 30
_SCALED_BOUND = 2.5  # The bulk of a scaler's output is no further from 0.
_NEARLY_ALL = 0.8


class _Columns:
    """Statistics of a sample of each column. The bulk is its middle 80%."""

    def __init__(self, sample: Floats) -> None:
        self.sample, self.ordered = sample, np.sort(sample, axis=0)
        self.sizes = np.count_nonzero(sample == sample, axis=0)
        last = np.maximum(self.sizes - 1, 0)
        cut = np.minimum(np.maximum(self.sizes // 10, 2), last)
        self.least, self.low, self.high, self.most = np.take_along_axis(
            self.ordered, np.array([0 * last, cut, last - cut, last]), axis=0
        )
        self.range, self.bulk = self.most - self.least, self.high - self.low
        n_whole = np.count_nonzero(sample == np.rint(sample), axis=0)
        self.whole_share = n_whole / np.maximum(self.sizes, 1)

    @cached_property
    def _steps(self) -> Floats:
        return np.nan_to_num(np.diff(self.sample, axis=0))

    @property
    def is_monotonic(self) -> Any:
        return (self._steps >= 0).all(axis=0) | (self._steps <= 0).all(axis=0)

    @property
    def is_series(self) -> np.ndarray:
        """Whether successive rows are much closer than random ones, as in time."""
        shuffled = np.nan_to_num(self.sample - np.roll(self.sample, len(self) // 3, 0))
        return 10 * (self._steps**2).sum(axis=0) < (shuffled**2).sum(axis=0)

    def __len__(self) -> int:
        return len(self.sample)

    def share_a_grid(self, other: "_Columns") -> np.ndarray:
        """Whether all values are whole steps apart, as counts are even if scaled."""
        gaps = np.diff(self.ordered, axis=0)
        step = np.where(gaps > 0, gaps, np.inf).min(axis=0)
        n_steps = (other.sample - self.least) / step
        return ~(np.abs(n_steps - np.rint(n_steps)) > 0.01).any(axis=0)

    def differs_from(self, other: "_Columns", column: int) -> bool:
        """Whether the Kolmogorov-Smirnov distance is large, even after chance."""
        own, theirs = (c.ordered[: c.sizes[column], column] for c in (self, other))
        points = np.concatenate([own, theirs])
        first, second = (
            each.searchsorted(points, "right") / len(each) for each in (own, theirs)
        )
        distance = np.abs(first - second).max()
        by_chance = 1.5 * np.sqrt(1 / len(own) + 1 / len(theirs))
        return bool(distance > 0.15 + by_chance)


def require_same_scale(X: Features, X_val: Features) -> None:
    """Refuse validation rows that seem to have skipped the transformers of X."""
    _compare_values(X, X_val)
    # Transformers return arrays, and may reorder columns whose values look alike.
    has_names = any(isinstance(name, str) for name in names(X_val.given) or ())
    if has_names and names(X.given) is None:
        raise ValueError(
            "X_val has column names but X has none, as if only X was transformed. "
            f"{PIPELINE_ADVICE} Outside a Pipeline, give both as frames or both as "
            "arrays."
        )


def _compare_values(X: Features, X_val: Features) -> None:
    if X.n_rows < _LEAST_TRAINING_VALUES or X_val.n_rows < _LEAST_VALIDATION_VALUES:
        return
    columns, samples = _numeric_samples(X, X_val)
    with np.errstate(all="ignore"):  # Columns may be empty, constant or infinite.
        own, given = map(_Columns, samples)
        found = np.flatnonzero(_off_scale(own, given))
    if not len(found):
        return
    first, others = found[0], len(found) - 1
    raise ValueError(
        f"X_val is not on the scale of X. Column {X.column_name(int(columns[first]))!r}"
        f" is mostly from {given.low[first]:.4g} to {given.high[first]:.4g} in X_val, "
        f"but from {own.low[first]:.4g} to {own.high[first]:.4g} in X"
        + (f", and {others} more are off too. " if others else ". ")
        + f"{PIPELINE_ADVICE} If the rows really differ that much, append them to X "
        "and give a PredefinedSplit as validation_fraction."
    )


def _off_scale(own: _Columns, given: _Columns) -> np.ndarray:
    """A mask of the columns that show a skipped transformer."""
    is_known = (
        (own.sizes >= _LEAST_TRAINING_VALUES)
        & (given.sizes >= _LEAST_VALIDATION_VALUES)
        & (own.range > 0)
    )
    may_drift = own.is_monotonic  # Times and counters go anywhere.
    is_series, is_fractional = own.is_series, own.whole_share < 1
    looks_scaled = is_fractional & (np.maximum(-own.low, own.high) < _SCALED_BOUND)
    is_whole = given.whole_share == 1
    may_grow = is_series | ~is_fractional | own.share_a_grid(given) & ~is_whole
    limits = np.where(may_grow, _FAR_WIDER, _WIDER)
    is_proof = ~may_drift & (given.bulk > limits * own.range)

    # A scaler's output is not whole numbers, as raw ages, years and flags are.
    is_raw = (own.whole_share < 0.05) & is_whole & (given.range > 0)
    is_resized = (given.bulk > 2 * own.bulk) | (2 * given.bulk < own.bulk)
    is_apart = (given.low > own.high) | (given.high < own.low)
    differs = np.zeros_like(is_known)
    for column in np.flatnonzero(
        is_known & looks_scaled & (is_raw | is_resized | is_apart)
    ):
        differs[column] = own.differs_from(given, int(column))
    is_proof |= differs & is_raw

    # Drift can do the following to some columns, but not to nearly all.
    gap = np.maximum(given.low - own.most, own.least - given.high)
    is_off = (given.bulk > _WIDER * own.range) | differs & (
        ~is_series | (gap > own.range)
    )
    counts = is_known & is_fractional & ~may_drift
    if (is_off & counts).sum() >= max(_NEARLY_ALL * counts.sum(), 2):
        is_proof |= is_off & counts
    return is_proof & is_known


def _numeric_samples(X: Features, X_val: Features) -> tuple[np.ndarray, list[Floats]]:
    """The columns of plain numbers, and their values in some rows of each table."""
    tables = X, X_val
    rows = [
        systematic_sample(each.all_rows, None, min(each.n_rows, _MOST_ROWS))
        for each in tables
    ]
    is_plain = np.ones(X.n_columns, dtype=bool)
    if X.known_schema is not None:
        is_plain[X.known_schema.listed] = False
        parts = [each.values[own] for each, own in zip(tables, rows, strict=True)]
    else:  # Members from other libraries may take cells that the engine cannot read.
        parts = [each.select(own) for each, own in zip(tables, rows, strict=True)]
    for part in parts:
        if sparse.issparse(part):
            filled = np.bincount(parts[0].nonzero()[1], minlength=X.n_columns)
            is_plain[np.argsort(-filled, kind="stable")[_MOST_SPARSE_COLUMNS:]] = False
        else:
            is_plain &= storage(part) != OTHER
    columns = np.flatnonzero(is_plain)
    if not len(columns):
        return columns, [np.empty((len(own), 0)) for own in rows]
    return columns, [
        part[:, columns].toarray().astype(np.float64)
        if sparse.issparse(part)
        else numbers(part, columns)
        for part in parts
    ]
