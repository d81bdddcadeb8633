"""Choosing and learning the encodings of categories of many levels.

A bag has too few rows of each level to order the levels by its own targets. So such a
category becomes numbers, learnt once from all rows:

- its ordinal code, so that the trees can do all that they could on integer codes;
- a target statistic, which is the smoothed mean residual of the level's other rows;
- the count of the level's rows.

The last two are left out unless the effect of a level shows in other rows, and lasts
from early rows to late ones. A terminal that is bad for a month predicts its neighbours
in time and nothing later, and a tree would trust it above all else.
"""

from typing import NamedTuple

import numpy as np

from .._engine.draws import Stream
from .._typing import Floats
from .encoder import Encoder, Encoding, table_places
from .features import Features
from .kinds import MAX_LEVELS

FEW_LEVELS = 32
# With fewer rare rows for each level, some set of levels looks good by chance.
_RARE_ROWS_OF_A_LEVEL = 50
_N_FOLDS = 5
_MOST_TARGETS = 8  # of many classes or targets, how many may get a statistic
_LEAST_Z = 2.0  # standard errors by which the effect of the levels must show
_LEAST_LASTING = 0.5  # the share of that effect which distant folds must agree on
_SMOOTHING = 1.0  # rows of residual 0 that each level gets
_LARGE_LEVEL = 10.0  # rows, beyond which a level counts by its rows and not its pairs

_DISTANCES = np.abs(np.subtract.outer(range(_N_FOLDS), range(_N_FOLDS)))


class LevelLimits(NamedTuple):
    """Up to how many levels the trees split a category into two sets of levels."""

    unchecked: int  # always
    as_sets: int  # unless the levels go stale, or have few rare rows and show no effect
    # With this many for each level, sets of levels stay beside the target statistics.
    rare_rows_for_both: float = np.inf


FOR_ENSEMBLES = LevelLimits(7, FEW_LEVELS)
FOR_GRADIENT_BOOSTING = LevelLimits(7, 255, 5)  # whose trees see all rows
FOR_A_TREE = LevelLimits(FEW_LEVELS, FEW_LEVELS)
# Such a tree must fit its own rows, and out-of-fold statistics would keep it from that.
FOR_AN_UNPRUNED_TREE = LevelLimits(MAX_LEVELS, MAX_LEVELS)


class Observed(NamedTuple):
    """The targets and the weights as the user gave them."""

    targets: np.ndarray  # class codes, or a column for each target
    weights: Floats | None


class _Sums(NamedTuple):
    """By level and fold."""

    weights: Floats
    residuals: Floats

    def covariance(self, least_distance: int) -> float:
        """Of the residuals of two rows of a level, in folds that far apart or more.

        A level counts the same at any distance, however its rows fall into the folds.
        """
        n_pairs, products = (self.pair_totals(sums, least_distance) for sums in self)
        if not (has_pairs := n_pairs > 0).any():
            return np.nan
        means = products[has_pairs] / n_pairs[has_pairs]
        return np.average(means, weights=self.pair_totals(self.weights, 1)[has_pairs])

    def pair_totals(self, sums: Floats, least_distance: int, power: int = 1) -> Floats:
        """The products of each level's sums, scaled so that no large one dominates."""
        partners = sums @ (least_distance <= _DISTANCES)
        scale = (self.weights.sum(axis=1) + _LARGE_LEVEL) ** power
        return np.einsum("lf,lf->l", sums, partners) / scale

    def statistics(self) -> np.ndarray:
        """By level and fold, from the other folds."""
        weights, residuals = (sums.sum(axis=1, keepdims=True) - sums for sums in self)
        # The last digits differ with the units of the weights, and would break ties.
        return (residuals / (weights + _SMOOTHING)).round(9).astype(np.float32)


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    """What a new level gets, so that it goes where most rows go."""
    order = np.argsort(values, axis=None)
    so_far = weights.take(order).cumsum()
    return float(values.take(order[np.searchsorted(so_far, so_far[-1] / 2)]))


class _Rows:
    """The training rows' residuals and folds, which all columns share."""

    def __init__(self, X: Features, observed: Observed) -> None:
        self.X, (self.targets, weights) = X, observed
        self.weights = None if weights is None else weights / weights.mean()
        self.has_classes = self.targets.ndim == 1
        self._residuals: dict[int, Floats] = {}
        self._folds: dict[str | int, np.ndarray] = {}

    def count_rare(self) -> int:
        """The rows outside the largest class, or in regression all."""
        largest = np.bincount(self.targets).max() if self.has_classes else 0
        return len(self.targets) - int(largest)

    def candidates(self) -> list[int]:
        """The classes, or the columns of y, that may get a statistic."""
        if not self.has_classes:
            return list(range(min(self.targets.shape[1], _MOST_TARGETS)))
        sizes = np.bincount(self.targets)
        largest = np.argsort(-sizes, kind="stable")
        return largest[len(sizes) == 2 : _MOST_TARGETS].tolist()

    def residuals(self, target: int) -> Floats:
        """From the mean, in units of the standard deviation, times the weights."""
        if target not in self._residuals:
            y = self.targets == target if self.has_classes else self.targets[:, target]
            residuals = y - np.average(y, weights=self.weights)
            residuals /= np.average(residuals**2, weights=self.weights) ** 0.5 or 1.0
            self._residuals[target] = (
                residuals if self.weights is None else residuals * self.weights
            )
        return self._residuals[target]

    def folds(self, order: str | int) -> np.ndarray:
        """Runs of rows in their "given" order, "shuffled", or by a column of dates.

        They are cut within each class, as a table may be sorted by class.
        """
        if order not in self._folds:
            rows: np.ndarray = np.arange(len(self.targets), dtype=np.int32)
            if not isinstance(order, str):
                rows = np.argsort(self.X.column(order), kind="stable")
            elif order == "shuffled" or self._is_sorted_by_value():
                rows = Stream(0).draw(rows, len(rows), True).argsort(kind="stable")
            sizes = np.array([len(rows)])
            if self.has_classes:
                sizes = np.bincount(self.targets)
                labels = self.targets.astype(np.min_scalar_type(len(sizes)))
                rows = rows[np.argsort(labels[rows], kind="stable")]
            ends = -(-sizes[:, None] * np.arange(_N_FOLDS + 1) // _N_FOLDS)
            runs = np.tile(np.arange(_N_FOLDS, dtype=np.uint8), len(sizes))
            self._folds[order] = folds = np.empty(len(rows), dtype=np.uint8)
            folds[rows] = runs.repeat(np.diff(ends).ravel())
        return self._folds[order]

    def _is_sorted_by_value(self) -> bool:
        if self.has_classes:
            return False
        steps = np.diff(self.targets[:, 0])
        return bool((steps >= 0).all() or (steps <= 0).all())


class _Category:
    def __init__(self, rows: _Rows, column: int) -> None:
        n_levels = int(rows.X.schema.n_levels[column])
        self.rows, self.size = rows, n_levels + 2
        self.places = table_places(rows.X.column(column), n_levels)
        self.counts = np.bincount(self.places, minlength=self.size)

    def cells(self, order: str | int) -> np.ndarray:
        return self.places * _N_FOLDS + self.rows.folds(order)

    def totals(self, cells: np.ndarray, amounts: Floats | None) -> Floats:
        totals = np.bincount(cells, amounts, self.size * _N_FOLDS)
        return totals.reshape(-1, _N_FOLDS).astype(np.float64, copy=False)

    def sums(self, cells: np.ndarray, target: int) -> _Sums:
        amounts = self.rows.weights, self.rows.residuals(target)
        return _Sums(*(self.totals(cells, amount) for amount in amounts))

    def is_bunched(self, order: str | int) -> bool:
        """Whether a level's rows lie together, as in a table sorted by this column."""
        counts = self.totals(self.cells(order), None)
        shared = self.counts[self.counts > 1]
        together = (counts * (counts - 1)).sum(axis=1)[self.counts > 1] / (shared - 1)
        return bool(together.sum() > 0.6 * shared.sum())

    def statistics(self) -> tuple[list[Encoding], bool]:
        """Those that are worth having, and whether the levels go stale."""
        is_shuffled = self.is_bunched("given")
        cells = self.cells("shuffled" if is_shuffled else "given")
        found, is_stale = [], False
        for target in self.rows.candidates():
            sums = self.sums(cells, target)
            if not self._has_effect(cells, sums, target):
                continue
            if self._goes_stale(sums, target, is_shuffled):
                is_stale = True
                continue
            # New rows get the mean over the folds, which has the scale of training.
            by_fold = sums.statistics()
            usual = _median(by_fold, sums.weights)
            table = self._where_seen(by_fold.mean(axis=1, dtype=np.float64), usual)
            is_weighted = self.rows.weights is not None
            found.append(Encoding(table, target, is_shuffled, is_weighted))
        return found, is_stale and not found

    def _has_effect(self, cells: np.ndarray, sums: _Sums, target: int) -> bool:
        squares = self.totals(cells, self.rows.residuals(target) ** 2)
        error = (2 * sums.pair_totals(squares, 1, power=2).sum()) ** 0.5
        return sums.pair_totals(sums.residuals, 1).sum() > _LEAST_Z * error

    def _goes_stale(self, sums: _Sums, target: int, is_shuffled: bool) -> bool:
        """Time is the order of the rows, or that of any column of dates."""
        in_time = [] if is_shuffled else [sums]
        for column in self.rows.X.schema.date_columns:
            if not self.is_bunched(column):
                in_time.append(self.sums(self.cells(column), target))
            elif is_shuffled and self._is_in_date_order(column):
                return True  # A level lives for a short time, and new rows have others.
        least = _LEAST_LASTING * sums.covariance(1)
        return any(each.covariance(3) < least for each in in_time)

    def _is_in_date_order(self, column: int) -> bool:
        return (self.rows.folds(column) == self.rows.folds("given")).mean() > 0.9

    def _where_seen(self, table: np.ndarray, otherwise: float) -> np.ndarray:
        return np.where(self.counts > 0, table, otherwise).astype(np.float32)

    def count_encoding(self) -> Encoding:
        return Encoding(
            self._where_seen(self.counts, _median(self.counts, self.counts))
        )

    def ordinal_encoding(self) -> Encoding:
        """A missing value has the code -1."""
        codes = np.append(np.cumsum(self.counts[:-1] > 0), -1)
        table = self._where_seen(codes, np.nan)
        table[identifying_levels(self.counts)] = np.nan
        return Encoding(table)


def identifying_levels(counts: np.ndarray) -> np.ndarray:
    """The levels of one row, if most rows have such a level. The last count is of NaN.

    Most new rows will then have new levels. These count as new too, so that a model
    learns what that means, and does not learn names or row numbers by heart.
    """
    is_single = np.append(counts[:-1] == 1, False)
    return is_single & (2 * is_single.sum() >= max(counts[:-1].sum(), 2 * FEW_LEVELS))


def _readings(X: Features, observed: Observed) -> list[_Rows]:
    """The rows without their weights, and then with them.

    A few heavy rows can drown the effect of a level. Weights that count repeated rows
    can be all that shows it.
    """
    plain = _Rows(X, observed._replace(weights=None))
    return [plain] if observed.weights is None else [plain, _Rows(X, observed)]


def learn_encoder(
    X: Features, observed: Observed, limits: LevelLimits
) -> Encoder | None:
    """None if all categories stay as they are."""
    n_levels = X.schema.n_levels
    if n_levels.max() <= limits.unchecked:
        return None
    readings, encoder = _readings(X, observed), Encoder.identity(X.n_columns)
    n_rare, sources = readings[0].count_rare(), []
    is_scarce = n_rare < _RARE_ROWS_OF_A_LEVEL * n_levels.astype(np.int64)
    is_checked = (n_levels > limits.unchecked) & (is_scarce | (n_levels > FEW_LEVELS))
    for column in np.flatnonzero(is_checked).tolist():
        statistics, is_stale = [], False
        for rows in readings:
            category = _Category(rows, column)
            found, is_stale = category.statistics()
            if is_stale and not statistics:
                break
            statistics += found
        is_stale &= not statistics
        has_many = n_levels[column] > limits.as_sets
        is_rich = n_rare >= limits.rare_rows_for_both * n_levels[column]
        if statistics:
            as_codes = has_many and not is_rich
        else:
            as_codes = has_many or is_stale or is_scarce[column]
        if as_codes:
            encoder.encodings[column] = category.ordinal_encoding()
        if has_many and statistics:
            encoder.encodings += [*statistics, category.count_encoding()]
            sources += [column] * (len(statistics) + 1)
    encoder.sources = np.append(encoder.sources, np.array(sources, np.int32))
    return encoder if any(encoder.encodings) else None


def out_of_fold(encoder: Encoder, X: Features, observed: Observed) -> np.ndarray:
    """The training rows' target statistics, each from the rows of the other folds."""
    readings = _readings(X, observed)
    values = np.empty((X.n_rows, len(encoder.statistics)), dtype=np.float32)
    for place, column in enumerate(encoder.statistics):
        encoding = encoder.encodings[column]
        assert encoding is not None
        assert encoding.target is not None
        rows = readings[-1 if encoding.is_weighted else 0]
        category = _Category(rows, int(encoder.sources[column]))
        cells = category.cells("shuffled" if encoding.is_shuffled else "given")
        sums = category.sums(cells, encoding.target)
        values[:, place] = sums.statistics().take(cells)
    return values
