"""The few splits that a large table needs, forward in time where it has a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.level_statistics import FEW_LEVELS
from .._data.training_data import TrainingData
from .._typing import Indices
from .folds import Folds, FoldSplit, effective_size, split_by_mask
from .related_rows import (
    N_RUNS,
    RelatedRows,
    drifting_category,
    runs_of_rows,
    sorting_levels,
)

_ENOUGH_RARE_ROWS = 250  # tested; a recall then has a standard error of about .03
_ENOUGH_GROUPS = 25  # that hold those rows
_MOST_UNDATED = 0.2  # of the rows, for a date to be their time
_STEEPEST_FALL = 3.0  # of the rate, from the last fifth but one to the last run
_SEASONAL_RISE = 1.5  # of the rate in one fifth, over the median one
_ROWS_OF_A_NEW_CLASS = 5
_LEAST_IN_ORDER = 0.99  # of the steps from one row's date to the next


class FewSplits(NamedTuple):
    splits: list[FoldSplit]
    description: str
    is_forward: bool = False


def _has_seasons(labels: np.ndarray, runs: np.ndarray) -> bool:
    """Whether the rare rows are far more frequent in one fifth of the time."""
    spans, is_rare = _spans(runs), labels != np.bincount(labels).argmax()
    counts = np.bincount(spans, is_rare, 5)
    rates = counts / np.maximum(np.bincount(spans, minlength=5), 1)
    return bool(rates.max() > _SEASONAL_RISE * np.median(rates))


def few_splits(folds: Folds) -> FewSplits:
    """All the user's splits, or else as many of ours as test enough rare rows."""
    if not isinstance(folds.cv, str):
        return FewSplits(folds.splits, folds.describe())
    if folds.found is None:
        folds.found = _in_order_of_time(folds.data)
    found = folds.found
    if (
        found
        and found.is_in_time
        and has_new_class(folds.data, _spans(found.runs) == 4)
    ):
        folds.found = None
    related, chosen, rare, n_groups = folds.related, [], [], 0
    runs = related.runs if related is not None and related.is_in_time else None
    labels, weights = folds.data.targets, folds.data.weights
    is_forward = runs is not None
    # Where bad spells come and go, one season's threshold does not hold in the next.
    needs_all = runs is not None and _has_seasons(labels, runs)
    for train, test in reversed(folds.splits):
        if runs is not None:
            earlier = train[runs[train] < runs[test].min()]
            # Too short a past would say little of a model that is fitted on all rows.
            if 3 * len(earlier) > len(train) and np.ptp(labels[earlier]):
                train = earlier
            else:
                is_forward = False
        chosen.append((train, test))
        rare += test[labels[test] != np.bincount(labels[test]).argmax()].tolist()
        # A few heavy rows tell no more than a few rows.
        n_rare = (
            effective_size(weights[rare]) if rare and weights is not None else len(rare)
        )
        n_groups += folds.count_rare(test)
        # With groups, one span of time may be tested in several parts.
        is_whole = runs is None or len(test) == np.isin(runs, runs[test]).sum()
        is_enough = n_rare >= _ENOUGH_RARE_ROWS and n_groups >= _ENOUGH_GROUPS
        if is_enough and not needs_all and (is_whole or len(chosen) >= 3):
            break
    description = folds.describe()
    if len(chosen) < len(folds.splits):
        description += f" The last {len(chosen)} had enough rows to test."
    if is_forward:
        description += " Training was on earlier rows."
    return FewSplits(chosen, description, is_forward)


def time_column(data: TrainingData) -> int | None:
    """A date by which the rows are sorted, either way. Some rows may lack it."""
    for column in _usual_dates(data):
        times = data.X.column(column)
        steps = np.sign(np.diff(times[~np.isnan(times)]))
        n_steps = np.count_nonzero(steps)
        if n_steps >= N_RUNS and abs(steps.sum()) >= _LEAST_IN_ORDER * n_steps:
            return column
    return None


def last_span(data: TrainingData, column: int) -> FoldSplit | None:
    """The split that tests the latest fifth, if two classes come before it."""
    train, test = split_by_mask(_spans(_runs_by(data, column)) == 4)
    return (train, test) if len(test) and np.ptp(data.targets[train]) else None


def ends_without_rare_rows(data: TrainingData, column: int) -> bool:
    """Whether the rate collapses at the end, as where the latest labels are not in.

    Trees that saw the date would then find no rare row among new ones.
    """
    runs, is_dated = _runs_by(data, column), ~np.isnan(data.X.column(column))
    is_rare = data.targets != data.class_sizes.argmax()
    last = is_rare[is_dated & (runs == runs[is_dated].max())]
    before = is_rare[is_dated & (_spans(runs) == 3)]
    return bool(_STEEPEST_FALL * last.sum() * len(before) < before.sum() * len(last))


def has_new_class(data: TrainingData, latest: np.ndarray) -> bool:
    """Whether almost all of some class is in these rows, so no others can teach it."""
    sizes = np.bincount(data.targets[latest], minlength=data.n_outputs)
    return bool(
        ((sizes >= _ROWS_OF_A_NEW_CLASS) & (sizes > 0.9 * data.class_sizes)).any()
    )


def _usual_dates(data: TrainingData) -> list[int]:
    dates = data.X.schema.date_columns
    return [c for c in dates if np.isnan(data.X.column(c)).mean() <= _MOST_UNDATED]


def _runs_by(data: TrainingData, column: int) -> Indices:
    """Runs of equally many rows from early to late. Undated rows are in all."""
    times = data.X.column(column)
    starts = np.nanquantile(times, np.arange(1, N_RUNS) / N_RUNS, method="lower")
    runs = np.where(
        np.isnan(times), data.X.all_rows % N_RUNS, starts.searchsorted(times)
    )
    return runs.astype(np.int32)


def _spans(runs: Indices) -> Indices:
    return runs * 5 // N_RUNS


def _in_order_of_time(data: TrainingData) -> RelatedRows | None:
    if time_column(data) is None and (found := runs_of_rows(data)):
        return found
    for runs, name, reason in _orders(data):
        if all(np.ptp(_spans(runs[pool])) for pool in data.pools):
            return RelatedRows(data.X.all_rows, runs, name, reason, True)
    return None


def _orders(data: TrainingData) -> Iterator[tuple[Indices, str, str]]:
    """Each order of the rows that may be time, with its name and its evidence."""
    X = data.X
    if (column := time_column(data)) is not None:
        name = f"spans of {X.column_name(column)!r}"
        yield _runs_by(data, column), name, "the rows are in its order"
        return
    if not (X.schema.n_levels > FEW_LEVELS).any():
        return
    orders = {
        f"spans of {X.column_name(c)!r}": _runs_by(data, c) for c in _usual_dates(data)
    }
    if sorting_levels(X) is None:
        places = np.arange(data.n_rows) * N_RUNS // data.n_rows
        orders["runs of rows"] = places.astype(np.int32)
    for name, runs in orders.items():
        if (column := drifting_category(data, _spans(runs))) is not None:
            yield runs, name, f"the effect of {X.column_name(column)!r} changes"
