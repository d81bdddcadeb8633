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

from typing import NamedTuple, Self

import numpy as np

from .._engine.common.quantiles import weighted_quantile
from .._typing import Floats
from .derived_levels import Combination, DatePart, table_indices
from .encoder import Encoder, Encoding
from .feature_types import MAX_LEVELS
from .features import Features
from .level_folds import (
    N_FOLDS,
    Duplicates,
    FoldedTargets,
    Observed,
    weighted_and_unweighted,
)

FEW_LEVELS = 32
# With fewer rare rows for each level, some set of levels looks good by chance.
_RARE_ROWS_OF_A_LEVEL = 50
_LEVELS_OF_AN_IDENTIFIER = 1000
_MOST_TARGETS = 12  # of many classes or targets, how many may get a statistic
_LEAST_Z = 2.0  # standard errors by which the effect of the levels must show
_LEAST_Z_IN_TIME = 4.0  # since the rows of a bad day are not independent
_RATIO_OF_SINGLES = 2.0  # between the rate of the levels of one row and that of all
_LEAST_LASTING = 0.5  # the share of that effect which distant folds must agree on
_SMOOTHING = 1.0  # rows of residual 0 that each level gets
_LARGE_LEVEL = 10.0  # rows, beyond which a level counts by its rows and not its pairs
# Levels of so few rows, whose targets correlate so well, are customers or patients.
_ROWS_OF_AN_ENTITY, _CORRELATION_IN_AN_ENTITY = 12, 0.7

_DISTANCES = np.abs(np.subtract.outer(range(N_FOLDS), range(N_FOLDS)))


class LevelLimits(NamedTuple):
    """Up to how many levels the trees split a category into two sets of levels."""

    unchecked: int  # always
    as_sets: int  # unless the levels go stale, or have few rare rows and show no effect
    # With this many for each level, sets of levels stay beside the target statistics.
    rare_rows_for_both: float = np.inf


FOR_ENSEMBLES = LevelLimits(7, FEW_LEVELS)
FOR_GRADIENT_BOOSTING = LevelLimits(7, 255, 5)  # whose trees see all rows
FOR_CODES_ALONE = LevelLimits(7, 255)  # as in a working set of gradient boosting
FOR_A_TREE = LevelLimits(FEW_LEVELS, FEW_LEVELS)
# Such a tree must fit its own rows, and out-of-fold statistics would keep it from that.
FOR_AN_UNPRUNED_TREE = LevelLimits(MAX_LEVELS, MAX_LEVELS)


class _FoldSums(NamedTuple):
    """Sums of weights and residuals, with a row per level and a column per fold."""

    weights: Floats
    residuals: Floats

    def covariance(self, least_distance: int) -> float:
        """The covariance of two rows of a level, in folds that far apart or more.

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
        """The smoothed mean residual by level and fold, from the other folds."""
        weights, residuals = (sums.sum(axis=1, keepdims=True) - sums for sums in self)
        # The last digits differ with the units of the weights, and would break ties.
        return (residuals / (weights + _SMOOTHING)).round(9).astype(np.float32)


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    """A new level gets the median, so that it goes where most rows go."""
    values, weights = (part.astype(np.float64).ravel() for part in (values, weights))
    return weighted_quantile(values, weights, 0.5, average=False)


class LevelEffects:
    def __init__(
        self,
        rows: FoldedTargets,
        codes: np.ndarray,
        n_levels: int,
        derived: Combination | DatePart | None = None,
    ) -> None:
        self.rows, self.codes, self.size = rows, codes, n_levels + 2
        self.derived = derived
        self.counts = np.bincount(self.codes, minlength=self.size)
        # A group's rows of one level count as one observation.
        self.units, n_units = None, self.counts
        if rows.groups is not None:
            keys = rows.groups.astype(np.int64) * self.size + self.codes
            distinct, self.units = np.unique(keys, return_inverse=True)
            n_units = np.bincount(distinct % self.size, minlength=self.size)
        self.is_known = self.counts > 0
        self.has_telling_singles = False
        if derived is None:  # A combination that occurred once is still evidence.
            self.is_known &= ~identifying_levels(n_units)
            is_single = np.append(self.counts[:-1] == 1, False)
            self.has_telling_singles = self._stand_out(is_single)
            if self.has_telling_singles:
                self.is_known &= ~is_single

    def _stand_out(self, is_single: np.ndarray) -> bool:
        """Whether the levels of one row have a rate of their own, as new devices do.

        New levels are like these, and only by counting these as new can trees learn it.
        """
        n_singles, rows = np.count_nonzero(is_single), self.rows
        if n_singles < 2 * FEW_LEVELS or rows.is_aggregated or not rows.has_classes:
            return False
        n_rare = np.count_nonzero(is_single.take(self.codes[rows.is_rare]))
        expected = n_singles * rows.is_rare.mean()
        # The root of a count has a standard error of a half.
        z = 2 * abs(n_rare**0.5 - expected**0.5)
        is_large = max(n_rare, expected) > _RATIO_OF_SINGLES * min(n_rare, expected)
        return bool(z > _LEAST_Z_IN_TIME and is_large)

    @classmethod
    def of(
        cls,
        rows: FoldedTargets,
        column: int,
        derived: Combination | DatePart | None = None,
    ) -> Self:
        """Of a category, or of the levels that are derived from it."""
        if derived is None:
            n_levels = int(rows.X.schema.n_levels[column])
            return cls(rows, table_indices(rows.X.column(column), n_levels), n_levels)
        values = [rows.X.column(own) for own in derived.columns.tolist()]
        return cls(rows, derived.places(values), derived.size, derived)

    def recurs_by(self, date: int) -> bool:
        """Whether the effect of the levels shows in distant times too."""
        cells = self.cells(date)
        return any(
            self._has_effect(cells, self.sums(cells, target), target, _LEAST_Z_IN_TIME)
            for target in self.rows.candidates()
        )

    def cells(self, order: str | int, by_group: bool = False) -> np.ndarray:
        return self.codes * N_FOLDS + self.rows.folds(order, by_group)

    def totals(self, cells: np.ndarray, amounts: Floats | None) -> Floats:
        spread, weights = np.zeros(self.size), self.rows.weights
        if amounts is not None and weights is not None and self.rows.is_aggregated:
            # One of the rows that a row counts is in its fold, and the rest in any.
            spread += np.bincount(self.codes, amounts - amounts / weights, self.size)
            amounts = amounts / weights
        totals = np.bincount(cells, amounts, self.size * N_FOLDS).reshape(-1, N_FOLDS)
        return np.add(totals, spread[:, None] / N_FOLDS)

    def sums(self, cells: np.ndarray, target: int) -> _FoldSums:
        amounts = self.rows.weights, self.rows.residuals(target)
        return _FoldSums(*(self.totals(cells, amount) for amount in amounts))

    def is_clustered(self, order: str | int) -> bool:
        """Whether a level's rows lie together, as in a table sorted by this column."""
        counts = self.totals(self.cells(order), None)
        shared = self.counts[self.counts > 1]
        together = (counts * (counts - 1)).sum(axis=1)[self.counts > 1] / (shared - 1)
        return bool(together.sum() > 0.6 * shared.sum())

    def _lists_rare_rows_by_level(self) -> bool:
        """As where a list of frauds, sorted by shop, was added to the other rows."""
        if not self.rows.is_sorted_by_class:
            return False
        codes = self.codes[self.rows.is_rare]
        pairs = codes * (self.rows.targets.max() + 1)
        pairs += self.rows.targets[self.rows.is_rare]
        return bool(np.count_nonzero(np.diff(pairs)) < len(np.unique(pairs)))

    def statistics(
        self, targets: list[int] | None = None
    ) -> tuple[list[Encoding], bool]:
        """The statistics that show a lasting effect, and whether levels go stale."""
        is_shuffled = self.is_clustered("given") or self._lists_rare_rows_by_level()
        cells = self.cells("shuffled" if is_shuffled else "given", by_group=True)
        lasting, is_stale = {}, False
        for target in self.rows.candidates() if targets is None else targets:
            sums = self.sums(cells, target)
            if not self._has_effect(cells, sums, target):
                continue
            if self._goes_stale(sums, target, is_shuffled):
                is_stale = True
            else:
                lasting[target] = sums
        if lasting and not is_shuffled and self.rows.is_sorted_by_a_predictor:
            is_shuffled, cells = True, self.cells("shuffled", by_group=True)
            lasting = {target: self.sums(cells, target) for target in lasting}
        correlations = {target: sums.covariance(1) for target, sums in lasting.items()}
        strongest = sorted(lasting, key=correlations.__getitem__)[-_MOST_TARGETS:]
        found = []
        for target in sorted(strongest):
            is_masked = self._has_entities(correlations[target])
            # New rows get the mean over the folds, which has the scale of training.
            by_fold = lasting[target].statistics()
            new = np.nan if is_masked else 0.0  # as for a level that other folds lack
            if not (is_masked or self.derived):
                new = _median(by_fold, lasting[target].weights)
            table = self._where_known(by_fold.mean(axis=1, dtype=np.float64), new)
            is_weighted = self.rows.weights is not None
            found.append(
                Encoding(
                    table, target, is_shuffled, is_weighted, is_masked, self.derived
                )
            )
        return found, is_stale and not found

    def _has_entities(self, correlation: float) -> bool:
        sizes = self.counts[:-2]
        if self.rows.is_aggregated or np.count_nonzero(sizes) <= FEW_LEVELS:
            return False
        is_small = (sizes @ sizes) <= _ROWS_OF_AN_ENTITY * sizes.sum()
        return is_small and correlation > _CORRELATION_IN_AN_ENTITY

    def _has_effect(
        self, cells: np.ndarray, sums: _FoldSums, target: int, least_z: float = _LEAST_Z
    ) -> bool:
        residuals = self.rows.residuals(target)
        squares = residuals**2 * self.rows.copies
        if self.units is not None:
            squares = residuals * np.bincount(self.units, residuals)[self.units]
        elif self.rows.is_aggregated:
            squares /= self.rows.weights
        squares = self.totals(cells, squares)
        error = (2 * sums.pair_totals(squares, 1, power=2).sum()) ** 0.5
        return sums.pair_totals(sums.residuals, 1).sum() > least_z * error

    def _goes_stale(self, sums: _FoldSums, target: int, is_shuffled: bool) -> bool:
        """Time is the order of the rows, or that of any column of dates."""
        if self.rows.groups is not None:  # Folds of groups are not periods of time.
            sums = self.sums(self.cells("shuffled" if is_shuffled else "given"), target)
        in_time = [] if is_shuffled else [sums]
        for column in self.rows.X.schema.date_columns:
            if not self.is_clustered(column):
                in_time.append(self.sums(self.cells(column), target))
            elif is_shuffled and self._is_in_date_order(column):
                return True  # A level lives for a short time, and new rows have others.
        least = _LEAST_LASTING * sums.covariance(1)
        return any(each.covariance(3) < least for each in in_time)

    def _is_in_date_order(self, column: int) -> bool:
        return (self.rows.folds(column) == self.rows.folds("given")).mean() > 0.9

    def _where_known(self, table: np.ndarray, otherwise: float) -> np.ndarray:
        return np.where(self.is_known, table, otherwise).astype(np.float32)

    def count_encoding(self) -> Encoding:
        new = 1 if self.derived else _median(self.counts, self.counts)
        return Encoding(self._where_known(self.counts, new), derived=self.derived)

    def ordinal_encoding(self) -> Encoding:
        """A missing value has the code -1."""
        codes = np.append(np.cumsum(self.counts[:-1] > 0), -1)
        return Encoding(self._where_known(codes, np.nan))

    def out_of_fold(self, encoding: Encoding) -> np.ndarray:
        """Each row's statistic, from the rows of the other folds.

        Where a customer's other rows give away the target, trees would split on nothing
        else, and know nothing of a new customer. So some rows are masked as new. If
        the levels do not come one after another, new ones may never come, and fewer
        rare rows are masked: a new level then leans to the common class.
        """
        assert encoding.target is not None
        if self.rows.is_aggregated:  # Rows of one X must not differ by their targets.
            return encoding.table[self.codes]
        cells = self.cells(
            "shuffled" if encoding.is_shuffled else "given", by_group=True
        )
        values = self.sums(cells, encoding.target).statistics().take(cells)
        if encoding.is_masked:
            leans = self.rows.is_rare & (not encoding.is_shuffled)
            is_new = self.rows.random_shares() < np.where(leans, 0.2, 0.3)
            is_new &= self.codes < self.size - 1  # A missing value is no customer.
            values[is_new | ~self.is_known[self.codes]] = np.nan
        return values


def identifying_levels(counts: np.ndarray) -> np.ndarray:
    """The levels of one row, if most rows have such a level. The last count is of NaN.

    Most new rows will then have new levels. These count as new too, so that a model
    learns what that means, and does not learn names or row numbers by heart.
    """
    is_single = np.append(counts[:-1] == 1, False)
    return is_single & (2 * is_single.sum() >= max(counts[:-1].sum(), 2 * FEW_LEVELS))


def learn_encoder(
    X: Features, observed: Observed, limits: LevelLimits
) -> Encoder | None:
    """None if all categories stay as they are."""
    n_levels = X.schema.n_levels
    if n_levels.max() <= limits.unchecked:
        return None
    n_rare = int(FoldedTargets(X, observed, Duplicates()).is_rare.sum())
    is_scarce = n_rare < _RARE_ROWS_OF_A_LEVEL * n_levels.astype(np.int64)
    is_checked = (n_levels > limits.unchecked) & (is_scarce | (n_levels > FEW_LEVELS))
    if not is_checked.any():
        return None
    variants = weighted_and_unweighted(X, observed)
    encoder, sources = Encoder.identity(X.n_columns), []
    for column in np.flatnonzero(is_checked).tolist():
        categories = [LevelEffects.of(rows, column) for rows in variants]
        statistics, is_stale = categories[0].statistics()
        if len(categories) > 1 and not is_stale:
            more, is_stale = categories[1].statistics()
            statistics += more
        has_many, added = n_levels[column] > limits.as_sets, []
        if masked := [encoding for encoding in statistics if encoding.is_masked]:
            # Any other encoding would tell the masked rows' levels.
            encoder.encodings[column], *added = masked
        elif not statistics:
            if has_many or is_stale or is_scarce[column]:
                encoder.encodings[column] = categories[0].ordinal_encoding()
        elif has_many:
            added = [*statistics, categories[0].count_encoding()]
            if n_rare < limits.rare_rows_for_both * n_levels[column]:
                encoder.encodings[column] = categories[0].ordinal_encoding()
        encoder.encodings += added
        sources += [column] * len(added)
    encoder.sources = np.append(encoder.sources, np.array(sources, np.int32))
    return encoder if any(encoder.encodings) else None


def unreliable_categories(
    X: Features, observed: Observed
) -> tuple[list[int], list[int]]:
    """The categories whose levels go stale, and identifiers that show no effect."""
    n_levels, stale, useless = X.schema.n_levels, [], []
    columns = np.flatnonzero(n_levels > FEW_LEVELS).tolist()
    variants = weighted_and_unweighted(X, observed) if columns else []
    for column in columns:
        categories = [LevelEffects.of(rows, column) for rows in variants]
        if categories[0].has_telling_singles:
            continue
        results = [category.statistics() for category in categories]
        has_effect = any(statistics for statistics, _ in results)
        if results[0][1]:
            stale.append(column)
        elif not has_effect and n_levels[column] > _LEVELS_OF_AN_IDENTIFIER:
            useless.append(column)
    return stale, useless


def out_of_fold(encoder: Encoder, X: Features, observed: Observed) -> np.ndarray:
    """The training rows' target statistics."""
    values = np.empty((X.n_rows, len(encoder.statistics)), dtype=np.float32)
    variants = weighted_and_unweighted(X, observed) if encoder.statistics else []
    for place, column in enumerate(encoder.statistics):
        encoding = encoder.encodings[column]
        assert encoding is not None
        rows = variants[-1 if encoding.is_weighted else 0]
        category = LevelEffects.of(rows, int(encoder.sources[column]), encoding.derived)
        values[:, place] = category.out_of_fold(encoding)
    return values
