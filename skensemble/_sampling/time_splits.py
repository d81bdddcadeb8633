"""The few splits that a large table needs, forward in time where it has a time."""

from typing import NamedTuple

import numpy as np

from .._data.training_data import TrainingData
from .._typing import Floats
from .folds import Folds, FoldSplit
from .related_rows import N_RUNS, RelatedRows, runs_of_rows

_ENOUGH_RARE_ROWS = 250  # tested; a recall then has a standard error of about .03
_ENOUGH_GROUPS = 25  # that hold those rows
_LEAST_IN_ORDER = 0.99  # of the steps from one row's date to the next


class FewSplits(NamedTuple):
    splits: list[FoldSplit]
    description: str
    is_forward: bool = False


def few_splits(folds: Folds) -> FewSplits:
    """All the user's splits, or else as many of ours as test enough rare rows."""
    if not isinstance(folds.cv, str):
        return FewSplits(folds.splits, folds.describe())
    if folds.found is None:
        folds.found = _in_order_of_time(folds.data)
    related, chosen, n_rare, n_groups = folds.related, [], 0, 0
    runs = related.runs if related is not None and related.is_in_time else None
    labels = folds.data.targets
    is_forward = runs is not None
    for train, test in reversed(folds.splits):
        if runs is not None:
            earlier = train[runs[train] < runs[test].min()]
            # Too short a past would say little of a model that is fitted on all rows.
            if 3 * len(earlier) > len(train) and np.ptp(labels[earlier]):
                train = earlier
            else:
                is_forward = False
        chosen.append((train, test))
        n_rare += len(test) - np.bincount(labels[test]).max()
        n_groups += folds.count_rare(test)
        # With groups, one span of time may be tested in several parts.
        is_whole = runs is None or len(test) == np.isin(runs, runs[test]).sum()
        is_enough = n_rare >= _ENOUGH_RARE_ROWS and n_groups >= _ENOUGH_GROUPS
        if is_enough and (is_whole or len(chosen) >= 3):
            break
    description = folds.describe()
    if len(chosen) < len(folds.splits):
        description += f" The last {len(chosen)} had enough rows to test."
    if is_forward:
        description += " Training was on earlier rows."
    return FewSplits(chosen, description, is_forward)


def time_column(data: TrainingData) -> int | None:
    """A date by which the rows are sorted, either way."""
    for column in data.X.schema.date_columns:
        steps = np.sign(np.diff(data.X.column(column)))
        n_steps = np.count_nonzero(np.nan_to_num(steps))
        is_known = ~np.isnan(steps)
        if (
            n_steps >= N_RUNS
            and abs(steps[is_known].sum()) >= _LEAST_IN_ORDER * n_steps
        ):
            return column if is_known.all() else None
    return None


def _in_order_of_time(data: TrainingData) -> RelatedRows | None:
    if (column := time_column(data)) is None:
        return runs_of_rows(data)
    times: Floats = data.X.column(column)
    starts = np.quantile(times, np.arange(1, N_RUNS) / N_RUNS, method="lower")
    runs = starts.searchsorted(times).astype(np.int32)
    if any(np.ptp(runs[pool] * 5 // N_RUNS) == 0 for pool in data.pools):
        return None
    name = f"spans of {data.X.column_name(column)!r}"
    return RelatedRows(data.X.all_rows, runs, name, "the rows are in its order", True)
