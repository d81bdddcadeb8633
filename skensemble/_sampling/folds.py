"""Cross-validation splits for meta-estimators and early stopping."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, check_cv

from .._data.column_values import factorize, is_missing
from .._data.derived_levels import table_indices
from .._data.level_folds import Duplicates, FoldedTargets
from .._data.training_data import TrainingData
from .._typing import Floats, Indices
from .related_rows import N_RUNS, RelatedRows, cluster_across_groups, find_related_rows

_MOST_SHARED = 0.1  # of the test rows, that may share a period with training rows
_MOST_PARTS = 3  # of the groups in a span; with 3, two thirds are left to train on

FoldSplit = tuple[Indices, Indices]  # the rows to fit on, and the rows to predict


@dataclass(eq=False)
class Folds:
    """The user's `cv`, as indices among the rows of positive weight."""

    data: TrainingData
    cv: Any
    groups: Indices | None  # a code for each of the user's rows
    seed: int
    name: str = "cv"  # of the parameter, for errors
    finds_related_rows: bool = True  # if there are no groups
    n_default: int = 5  # folds, if `cv` gives no number
    has_grouped_bags: bool = False  # by the groups that were found

    @cached_property
    def found(self) -> RelatedRows | None:
        """The relation between rows that X itself shows."""
        if not self.finds_related_rows:
            return None
        return find_related_rows(self.data, self._is_ours and self.groups is None)

    def bag_by_copies(self) -> Indices | None:
        """If copies were found, let out-of-bag rows count for members that get them.

        Return them as `groups` for the user's rows.
        """
        found, kept = self.found, self.data.kept
        if self.groups is not None or found is None or found.is_in_time:
            return None
        self.has_grouped_bags = True
        if kept is None:
            return found.groups
        groups = np.zeros(self.data.given_X.n_rows, dtype=np.int32)
        groups[kept] = found.groups
        return groups

    @cached_property
    def _given_groups(self) -> Indices | None:
        groups, kept = self.groups, self.data.kept
        return groups if groups is None or kept is None else groups[kept]

    @cached_property
    def _is_crossed(self) -> bool:
        """Whether both the given groups and the periods must be held out whole."""
        has_folds = self._is_ours and not self._is_share
        if self._given_groups is None or self.name != "cv":
            return False
        if not (has_folds or hasattr(self.cv, "_groups")) or self.found is None:
            return False
        return self.found.is_in_time and cluster_across_groups(
            self.data, self.found.groups, self._given_groups
        )

    @cached_property
    def related(self) -> RelatedRows | None:
        if (groups := self._given_groups) is None or self._is_crossed:
            return self.found
        return RelatedRows(groups, groups, "groups", "groups were given")

    @property
    def _is_ours(self) -> bool:
        """Whether `cv` leaves the choice of rows to us."""
        return self.cv is None or isinstance(self.cv, str | Real)

    @property
    def _is_share(self) -> bool:
        return isinstance(self.cv, Real) and not isinstance(self.cv, Integral)

    @property
    def allows_out_of_bag(self) -> bool:
        """Bags leave out the groups that were given, but not those that were found."""
        if not isinstance(self.cv, str):
            return False
        if self.groups is None:
            return self.has_grouped_bags or not self.found
        return not self._is_crossed

    @cached_property
    def stale_dates(self) -> list[int]:
        """Dates that cannot help on held-out rows, as those are of other periods."""
        return [
            column
            for column, periods in (self.found.stale_dates if self.found else ())
            if self._shared(periods) <= _MOST_SHARED
        ]

    def _shared(self, periods: Indices) -> Any:
        return np.mean([np.isin(periods[b], periods[a]).mean() for a, b in self.splits])

    def describe(self) -> str:
        """How the splits hold out rows, and why, as a sentence."""
        n_splits, cv = len(self.splits), self.cv
        if self._is_crossed and (found := self.found):
            return (
                f"{n_splits} folds of whole groups and whole {found.name}, because "
                f"groups were given and {found.reason}."
            )
        if not self._is_ours:
            given = repr(cv) if hasattr(cv, "split") else "the splits"
            return f"The test rows of {given}, given as {self.name}."
        how = f"A share of {cv:g}" if self._is_share else f"{n_splits} folds"
        if self.related is None:
            return f"{how} of rows, taken to be independent."
        return f"{how} of whole {self.related.name}, because {self.related.reason}."

    @cached_property
    def splits(self) -> list[FoldSplit]:
        """The usable splits: those with test rows, and two classes to train on."""
        labels = self.data.labels
        splits = [
            (train, test)
            for train, test in self._all_splits()
            if len(train) and len(test) and (labels is None or np.ptp(labels[train]))
        ]
        if not splits:
            raise ValueError(
                f"{self.name} gives no split of these {self.data.n_rows} sample(s) "
                "with rows to predict and more than one class or row to fit on. Give "
                f"more rows or groups, or another {self.name}."
            )
        return splits

    def identifiers_of_groups(self) -> list[int]:
        """The categories each of whose levels, missing too, is in one given group."""
        X, groups, found = self.data.X, self._given_groups, []
        if groups is None:
            return []
        for column in np.flatnonzero(X.schema.n_levels > 1).tolist():
            codes = table_indices(X.column(column), X.schema.n_levels[column])
            owners = np.empty(codes.max() + 1, dtype=np.int32)
            owners[codes] = groups
            found += [column] * np.array_equal(owners[codes], groups)
        return found

    def count_rare(self, rows: Indices) -> int:
        """How many of these rows, or of their groups, are outside the largest class."""
        labels = self.data.targets[rows]
        rare = rows[labels != np.bincount(labels).argmax()]
        counts = (len(np.unique(groups[rare])) for groups in self._groupings)
        return min(counts, default=len(rare))

    def parts(self, rows: Indices, n_parts: int) -> list[FoldSplit]:
        """Splits of positions in `rows`, each of which holds out one part."""
        data = self.data
        order = FoldedTargets(data.X, data.observed, Duplicates())
        if self.related is None and order.is_sorted_by_a_predictor:
            parts = data.targets[rows].argsort(kind="stable").argsort() % n_parts
        else:
            parts = self.part_of(rows, n_parts)
        return [split_by_mask(parts == part) for part in np.unique(parts)]

    def part_of(self, rows: Indices, n_parts: int) -> np.ndarray:
        """Assign `rows` to parts. A group, or else a run of rows, stays together."""
        labels, related = self.data.targets[rows], self.related
        if related is not None and np.ptp(related.runs[rows]):
            parts = deal_groups(labels, related.runs[rows], n_parts)
        else:
            parts = np.empty(len(rows), dtype=np.intp)
            for turn, code in enumerate(np.unique(labels)):
                (pool,) = np.nonzero(labels == code)
                runs = np.arange(len(pool)) * n_parts // len(pool)
                # Spread the classes that have a single row over the parts.
                parts[pool] = runs if len(pool) > 1 else turn % n_parts
        return parts

    def unit_weights(self, rows: Indices, by_groups: bool = True) -> Floats:
        """For each class, the weight of these rows over their effective number."""
        data, groupings, units = self.data, self._groupings if by_groups else [], []
        for code in range(data.n_outputs):
            pool = rows[data.targets[rows] == code]
            weights = np.ones(len(pool)) if data.weights is None else data.weights[pool]
            totals: Any = [np.bincount(groups[pool], weights) for groups in groupings]
            units.append(weights.sum() / min(map(effective_size, totals or [weights])))
        return np.array(units)

    @property
    def _groupings(self) -> list[Any]:
        """Each way in which rows are related, as a code for each row."""
        own = [] if self.related is None else [self.related.groups]
        return [*own, self._given_groups] if self._is_crossed else own

    def _all_splits(self) -> list[FoldSplit]:
        cv, data, groups = self.cv, self.data, self.related and self.related.runs
        labels = np.zeros(data.n_rows, np.int32) if data.labels is None else data.labels
        if cv is None or isinstance(cv, str):
            cv = min(self.n_default, max(data.class_sizes.max(), 2))
        if self._is_crossed and groups is not None:
            spans: Any = groups * int(getattr(cv, "n_splits", cv)) // N_RUNS
            return _crossed_splits(labels, self._given_groups, spans)
        if isinstance(self.cv, str) and groups is None:
            # Rows count as independent, so their order must not shape the folds.
            kind = KFold if data.classes is None else StratifiedKFold
            # The user did not choose the number of folds, so do not warn about small
            # classes.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                return list(
                    kind(cv, shuffle=True, random_state=0).split(labels, labels)
                )
        if self._is_share:
            return [_hold_out(labels, groups, float(cv), self.seed)]
        if isinstance(cv, Integral) and groups is not None:
            if self.related and self.related.is_in_time:
                # Adjacent periods share their season, so a fold is one span of time.
                folds = groups * int(cv) // N_RUNS
            else:
                folds = deal_groups(labels, groups, int(cv))
            return [split_by_mask(folds == fold) for fold in np.unique(folds)]
        if isinstance(cv, PredefinedSplit) or not (
            isinstance(cv, Integral) or hasattr(cv, "split")
        ):
            return [(self._kept(a), self._kept(b)) for a, b in check_cv(cv).split()]
        splitter = check_cv(cv, data.labels, classifier=data.classes is not None)
        is_given = self.groups is not None and not hasattr(cv, "_groups")
        return list(splitter.split(data.X.given, data.y, groups if is_given else None))

    def _kept(self, given: Any) -> Indices:
        """Translate the user's indices, which also count the rows of weight 0."""
        try:
            rows = self.data.given_X.all_rows[np.asarray(given)]
        except IndexError as error:
            raise ValueError(
                f"{self.name} must hold places of rows of X: {error}."
            ) from None
        kept = self.data.kept
        if kept is None:
            return rows
        return np.searchsorted(kept, rows[np.isin(rows, kept)]).astype(np.int32)


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size: how many equal weights would be as precise."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def groups_of(data: TrainingData, groups: Any, cv: Any) -> Indices | None:
    """Codes for the user's groups, or for those that the splitter reads from X."""
    if not hasattr(cv, "_groups"):
        return encode_groups(groups, data.given_X.n_rows)
    return cv._groups(data.given_X.given, groups)


def encode_groups(groups: Any, n_rows: int) -> Indices | None:
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(
            f"groups has shape {groups.shape}, expected ({n_rows},): give the group of "
            "each row."
        )
    # Numbered by first appearance, so that the type of the names changes no fold.
    distinct, codes = factorize(groups.tolist())
    if any(map(is_missing, distinct)):
        raise ValueError("groups has missing values. Give each row a group.")
    return codes.astype(np.int32)


def _units(labels: Indices, groups: Indices | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group (or the row itself), and the rank of its rarest class."""
    units = np.arange(len(labels), dtype=np.int32)
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1].astype(np.int32)
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    np.maximum.at(strata, units, ranks[labels])
    return units, strata


def split_by_mask(is_held: np.ndarray) -> FoldSplit:
    train, test = (np.flatnonzero(m).astype(np.int32) for m in (~is_held, is_held))
    return train, test


def deal_groups(labels: Indices, groups: Indices, n_folds: int) -> np.ndarray:
    """Assign groups to stratified folds. StratifiedGroupKFold is slower than a fit."""
    units, strata = _units(labels, groups)
    order = np.lexsort((-np.bincount(units), -strata))
    return (np.argsort(order) % n_folds)[units]


def _crossed_splits(labels: Indices, groups: Any, spans: Indices) -> list[FoldSplit]:
    """Test each span of time, and train on the other groups in the other spans.

    If that leaves too little, the span's groups are tested a part at a time.
    """
    splits = []
    for span in np.unique(spans):
        others, rows = split_by_mask(spans == span)
        lost = np.isin(groups[others], groups[rows]).mean()
        n_parts = max(int(np.ceil(lost * _MOST_PARTS)), 1)
        parts = deal_groups(labels[rows], groups[rows], n_parts)
        for test in (rows[parts == part] for part in range(n_parts)):
            splits.append((others[~np.isin(groups[others], groups[test])], test))
    return splits


def _hold_out(
    labels: Indices, groups: Indices | None, share: float, seed: int
) -> FoldSplit:
    """Hold out a random share of each class, leaving it on both sides if possible."""
    units, strata = _units(labels, groups)
    is_held = np.zeros(len(strata), dtype=bool)
    generator = np.random.default_rng(seed)
    for stratum in np.unique(strata):
        pool = np.flatnonzero(strata == stratum)
        size = min(max(round(share * len(pool)), 1), len(pool) - 1)
        is_held[generator.permutation(pool)[:size]] = True
    return split_by_mask(is_held[units])
