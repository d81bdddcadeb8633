"""The training rows as target statistics see them: residuals, weights and folds."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.sampling.random_draws import RandomStream
from .._typing import Floats, Indices
from .features import Features

N_FOLDS = 5
_MOST_CANDIDATES = 32  # of many classes or targets, how many are tested for an effect


class Observed(NamedTuple):
    """The targets, weights and groups as the user gave them."""

    targets: np.ndarray  # class codes, or a column for each target
    weights: Floats | None
    groups: Indices | None = None
    # What an offset leaves to learn: one column, or one for each of many classes. The
    # statistics are of these, while the targets still decide the folds.
    remainders: Floats | None = None


class Duplicates(NamedTuple):
    """How to treat rows that have equal values of X."""

    # Each row's first copy. A copy in another fold would give away the row's target.
    originals: np.ndarray | None = None
    # The table has one row for each X and target, and its weight counts the real ones.
    is_aggregated: bool = False


def find_duplicates(X: Features, observed: Observed) -> Duplicates:
    """Equal rows count as copies only if numeric columns identify the rows.

    In a table of a few coarse columns, they are independent rows that happen to agree.
    """
    hashes, (targets, weights, *_) = X.row_hashes(), observed
    n_distinct = _count_distinct(hashes)
    if n_distinct == X.n_rows:
        return Duplicates()
    target = targets.reshape(X.n_rows, -1)[:, 0].astype(np.float64)
    n_labelled = _count_distinct(hashes + target.view(np.uint64))
    if n_labelled - n_distinct > 0.005 * n_distinct:
        are_counts = weights is not None and not (weights % 1).any()
        return Duplicates(is_aggregated=are_counts and n_labelled == X.n_rows)
    if _count_distinct(X.row_hashes(with_categories=False)) < 0.9 * n_distinct:
        return Duplicates()
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return Duplicates(firsts[groups])


def _count_distinct(hashes: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))


class FoldedTargets:
    """The residuals and folds of the training rows, which all categories share."""

    def __init__(self, X: Features, observed: Observed, duplicates: Duplicates) -> None:
        self.X, (self.targets, weights, groups, self.remainders) = X, observed
        # A single group cannot be cut into folds.
        self.groups = groups if groups is not None and groups.any() else None
        self.originals, self.is_aggregated = duplicates
        self.weights = weights
        if weights is not None and not self.is_aggregated:
            self.weights = weights / weights.mean()
        self.has_classes = self.targets.ndim == 1
        self._residuals: dict[int, Floats] = {}
        self._folds: dict[tuple[str | int, bool], np.ndarray] = {}

    def every(self, step: int) -> Self:
        """Every so many rows. Their copies and groups are forgotten."""
        X = Features.of_values(self.X.values[::step], self.X.schema.n_levels)
        by_row = self.targets, self.weights, None, self.remainders
        parts: list[Any] = [None if each is None else each[::step] for each in by_row]
        observed = Observed(*parts)
        return type(self)(X, observed, Duplicates(is_aggregated=self.is_aggregated))

    @cached_property
    def is_rare(self) -> np.ndarray:
        """A mask of the rows outside the largest class; in regression, of all."""
        if not self.has_classes:
            return np.ones(len(self.targets), dtype=bool)
        return self.targets != np.bincount(self.targets).argmax()

    @cached_property
    def is_sorted_by_class(self) -> bool:
        if not self.has_classes:
            return False
        return np.count_nonzero(np.diff(self.targets)) <= self.targets.max()

    @cached_property
    def is_sorted_by_a_predictor(self) -> bool:
        """Whether a number orders the rows, and the rare ones gather at one end.

        The runs of the classes then cover different values of that number, so a row's
        fold, and with it its statistic, would tell of its class.
        """
        X, places = self.X, np.flatnonzero(self.is_rare) / len(self.targets)
        if X.is_sparse or not len(places) or self.is_sorted_by_class:
            return False
        if abs(places.mean() - 0.5) < max(0.1, len(places) ** -0.5):
            return False
        is_number = X.schema.n_levels == 0
        is_number[X.schema.date_columns] = False
        steps = np.diff(X.values[:: X.n_rows // 1000 + 1][:, is_number], axis=0)
        return bool(((steps > 0).any(axis=0) != (steps < 0).any(axis=0)).any())

    @cached_property
    def copies(self) -> np.ndarray | int:
        """How many copies of each row the table holds."""
        if self.originals is None:
            return 1
        return np.bincount(self.originals)[self.originals]

    def candidates(self) -> list[int]:
        """The classes, or the columns of y, that may get a statistic."""
        if not self.has_classes:
            return list(range(min(self.targets.shape[1], _MOST_CANDIDATES)))
        by_size = np.argsort(-np.bincount(self.targets), kind="stable").tolist()
        half = _MOST_CANDIDATES // 2
        by_size[half:-half] = []
        return by_size[len(by_size) == 2 :]

    def residuals(self, target: int) -> Floats:
        """The standardised targets, times the weights."""
        if target not in self._residuals:
            y = self.targets == target if self.has_classes else self.targets[:, target]
            if self.remainders is not None:
                y = self.remainders[:, target % self.remainders.shape[1]]
            residuals = y - np.average(y, weights=self.weights)
            residuals /= np.average(residuals**2, weights=self.weights) ** 0.5 or 1.0
            self._residuals[target] = (
                residuals if self.weights is None else residuals * self.weights
            )
        return self._residuals[target]

    @cached_property
    def _group_leaders(self) -> np.ndarray | None:
        """For each row, the first rare row of its group, or else the first row."""
        if self.groups is None:
            return None
        rare_first = np.argsort(~self.is_rare, kind="stable")
        firsts = np.unique(self.groups[rare_first], return_index=True)[1]
        return rare_first[firsts][self.groups]

    def folds(self, order: str | int, by_group: bool = False) -> np.ndarray:
        """Runs of rows in their "given" order, "shuffled", or by a column of dates.

        They are cut within each class, as a table may be sorted by class. With
        `by_group`, a group stays in one fold, or it would give away its own targets.
        """
        by_group = by_group and self.groups is not None
        leaders = self._group_leaders if by_group else self.originals
        if (order, by_group) not in self._folds:
            rows = self._ordered(order)
            if leaders is not None:
                rows = rows[leaders[rows] == rows]
            sizes = np.array([len(rows)])
            if self.has_classes:
                labels = self.targets[rows]
                sizes = np.bincount(labels)
                labels = labels.astype(np.min_scalar_type(len(sizes)))
                rows = rows[np.argsort(labels, kind="stable")]
            ends = -(-sizes[:, None] * np.arange(N_FOLDS + 1) // N_FOLDS)
            runs = np.tile(np.arange(N_FOLDS, dtype=np.uint8), len(sizes))
            folds = np.empty(len(self.targets), dtype=np.uint8)
            folds[rows] = runs.repeat(np.diff(ends).ravel())
            self._folds[order, by_group] = folds if leaders is None else folds[leaders]
        return self._folds[order, by_group]

    def random_shares(self) -> Floats:
        """A number from 0 to 1 for each row, which its copies share."""
        n_rows = len(self.targets)
        shares = RandomStream(1).draw(self.X.all_rows, n_rows, True) / n_rows
        return shares if self.originals is None else shares[self.originals]

    def _ordered(self, order: str | int) -> np.ndarray:
        rows = self.X.all_rows
        if not isinstance(order, str):
            return np.argsort(self.X.column(order), kind="stable")
        if order == "shuffled" or self._is_sorted_by_value():
            return RandomStream(0).draw(rows, len(rows), True).argsort(kind="stable")
        return rows

    def _is_sorted_by_value(self) -> bool:
        if self.has_classes:
            return False
        steps = np.diff(self.targets[:, 0])
        return bool((steps >= 0).all() or (steps <= 0).all())


def weighted_and_unweighted(X: Features, observed: Observed) -> list[FoldedTargets]:
    """The rows without their weights, and then with them.

    A few heavy rows can drown the effect of a level, and the weights can be all that
    shows it. An aggregated table means nothing without them.
    """
    duplicates = find_duplicates(X, observed)
    own = FoldedTargets(X, observed, duplicates)
    if observed.weights is None or duplicates.is_aggregated:
        return [own]
    return [FoldedTargets(X, observed._replace(weights=None), duplicates), own]
