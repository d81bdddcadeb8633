"""Which rows are held out from which fit."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold, check_cv

from .._data.cells import factorize, is_missing
from .._data.training import TrainingData
from .._typing import Indices

_DEFAULT_FOLDS = 5

Split = tuple[Indices, Indices]  # the rows to fit on, and the rows to predict


@dataclass(eq=False)
class Folds:
    """The user's `cv`, as places among the rows of positive weight."""

    data: TrainingData
    cv: Any
    groups: Indices | None  # a code for each of the user's rows
    seed: int
    name: str = "cv"  # of the parameter, for errors

    @property
    def allows_out_of_bag(self) -> bool:
        return isinstance(self.cv, str) and self.groups is None

    @cached_property
    def splits(self) -> list[Split]:
        """Those that can be used: a classifier learns nothing from one class."""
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

    def _all_splits(self) -> list[Split]:
        cv, data, groups = self.cv, self.data, self.groups
        if groups is not None and data.kept is not None:
            groups = groups[data.kept]
        if cv is None or isinstance(cv, str):
            cv = min(_DEFAULT_FOLDS, max(data.class_sizes.max(), 2))
        if self.allows_out_of_bag:
            # Rows count as independent, so their order must not shape the folds.
            kind = KFold if data.classes is None else StratifiedKFold
            cv = kind(cv, shuffle=True, random_state=0)
        if isinstance(cv, Real) and not isinstance(cv, Integral):
            return [_hold_out(data, groups, float(cv), self.seed)]
        if isinstance(cv, Integral) and groups is not None:
            return _grouped_folds(data, groups, int(cv))
        if isinstance(cv, PredefinedSplit) or not (
            isinstance(cv, Integral) or hasattr(cv, "split")
        ):
            return [(self._kept(a), self._kept(b)) for a, b in check_cv(cv).split()]
        splitter = check_cv(cv, data.labels, classifier=data.classes is not None)
        return list(splitter.split(data.X.given, data.y, groups))

    def _kept(self, given: Any) -> Indices:
        """Fixed splits count the user's rows, those of weight 0 too."""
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


def _units(data: TrainingData, groups: Indices | None) -> tuple[np.ndarray, np.ndarray]:
    """The unit that each row moves with, and a rank for each unit's rarest class."""
    units = data.X.all_rows
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1].astype(np.int32)
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    for rank, code in enumerate(np.argsort(-data.class_sizes, kind="stable")):
        strata[units[data.pools[code]]] = rank
    return units, strata


def _split(is_held: np.ndarray) -> Split:
    train, test = (np.flatnonzero(m).astype(np.int32) for m in (~is_held, is_held))
    return train, test


def _grouped_folds(data: TrainingData, groups: Indices, n_folds: int) -> list[Split]:
    """Deal whole groups in turn. StratifiedGroupKFold takes longer than most fits."""
    units, strata = _units(data, groups)
    order = np.lexsort((-np.bincount(units), -strata))
    folds = (np.argsort(order) % n_folds)[units]
    return [_split(folds == fold) for fold in range(n_folds)]


def _hold_out(
    data: TrainingData, groups: Indices | None, share: float, seed: int
) -> Split:
    """A random share of each class. Both sides get some of it, if there are two."""
    units, strata = _units(data, groups)
    is_held = np.zeros(len(strata), dtype=bool)
    generator = np.random.default_rng(seed)
    for stratum in np.unique(strata):
        pool = np.flatnonzero(strata == stratum)
        size = min(max(round(share * len(pool)), 1), len(pool) - 1)
        is_held[generator.permutation(pool)[:size]] = True
    return _split(is_held[units])
