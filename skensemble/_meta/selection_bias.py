"""Estimating how much better a threshold looks on the rows it was chosen on."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._sampling.folds import Folds
from .._storage import require, stored_as
from .._typing import Floats
from .calibration import Isotonic
from .cross_fitting import HeldOut
from .thresholds import Confidence, ScoreHistogram, Threshold, ThresholdCurve

FIGURES = ("precision", "recall", "alert_rate", "specificity")
N_FOLDS, _PARTS = 5, 20  # each repeat shuffles the parts into new folds
# The final model's false alarms differ from the held-out ones by chance. The relative
# variance of that is up to the first of these over the number of positive rows, plus
# the second.
_REFIT_VARIANCE, _LEAST_REFIT_VARIANCE = 2.0, 0.005
_MAX_REPEATS = 10
_ROWS_OF_ALL_REPEATS = 200_000


@stored_as("held-out scores", counts=("weights",))
@dataclass(eq=False)
class HeldOutScores:
    """The held-out rows of two classes, for cross-validating the choice of a threshold.

    Rows with the same score, class and part share an entry. `scores` are probabilities
    of the second class. An isotonic curve is fitted to the labels too, so it must be
    cross-validated with the threshold; then `scores` are its inputs.
    """

    scores: Floats
    labels: np.ndarray
    weights: Floats
    parts: np.ndarray  # a group, or a run of adjacent rows, is in one part
    units: Floats  # for each class, the weight that counts as one independent row
    is_isotonic: bool
    row_units: Floats | None = None  # `units` if groups were ignored; from format 4

    def check(self) -> None:
        per_row = self.labels, self.weights, self.parts
        require(
            all(array.shape == self.scores.shape for array in per_row)
            and self.units.shape == (2,),
            "the held-out rows are cut short",
        )

    @classmethod
    def of(cls, scores: Floats, held: HeldOut, folds: Folds, is_isotonic: bool) -> Self:
        distinct, places = np.unique(-scores, return_inverse=True)
        parts = folds.part_of(held.rows, _PARTS)
        keys, entries = np.unique(
            (places * _PARTS + parts) * 2 + held.targets, return_inverse=True
        )
        return cls(
            -distinct[keys // (2 * _PARTS)],
            (keys % 2).astype(np.uint8),
            np.bincount(entries, held.weights).astype(np.float64),
            (keys // 2 % _PARTS).astype(np.uint8),
            folds.unit_weights(held.rows),
            is_isotonic,
            folds.unit_weights(held.rows, by_groups=False),
        )

    def confidence(self, level: float, positive: int, alert_rate: float) -> Confidence:
        """The evidence for a threshold that flags about this share of the negatives.

        `units` count a group as one row. That is safe for the positives. But a day has
        so many negatives that it would leave no evidence on them, so their unit is the
        variance of their alerts between the parts, over that of independent rows.
        """
        negative = 1 - positive
        most = self.units[negative]
        least = most if self.row_units is None else self.row_units[negative]
        rows = np.flatnonzero(self.labels == negative)[:: 1 if positive else -1]
        parts, weights = self.parts[rows], self.weights[rows]
        is_alert = weights.cumsum() <= alert_rate * weights.sum()
        rate, n_parts = np.average(is_alert, weights=weights), len(np.unique(parts))
        unit, variance = most, rate * (1 - rate) * weights.sum()
        if variance and n_parts >= _PARTS / 2:
            errors = np.bincount(parts, weights * (is_alert - rate))
            unit = errors @ errors / (variance * (1 - 1 / n_parts))
        n_positives = self.weights[self.labels == positive].sum() / self.units[positive]
        unit = min(max(unit, least), most)
        unit += (_REFIT_VARIANCE / n_positives + _LEAST_REFIT_VARIANCE) * variance
        return Confidence(level, self.units[positive], unit)

    def selection_bias(
        self,
        choose: Callable[[ThresholdCurve], Threshold],
        positive: int,
        is_slow: bool,
    ) -> Floats:
        """How far each of `FIGURES` falls on rows that were not used to choose.

        `choose` picks a threshold on four folds, and the fifth tests it. The folds are
        drawn several times, or once if `is_slow` says that `choose` is costly.
        """
        is_positive, generator = self.labels == positive, np.random.default_rng(0)
        n_repeats = min(_ROWS_OF_ALL_REPEATS // len(self.scores), _MAX_REPEATS)
        # Weights, by whether a row is in the test fold, is predicted positive, and is
        # positive.
        cells = np.zeros(8)
        for _ in range(1 if is_slow else max(n_repeats, 1)):
            folds = (generator.permutation(_PARTS) % N_FOLDS).take(self.parts)
            for is_test in folds == np.arange(N_FOLDS)[:, None]:
                if len(np.unique(self.labels[~is_test])) == 2:
                    alerts = self._alerts(choose, positive, ~is_test)
                    places = 4 * is_test + 2 * alerts + is_positive
                    cells += np.bincount(places, self.weights, 8)
        tn, fn, fp, tp = cells.reshape(2, 4).T
        with np.errstate(invalid="ignore"):
            alert_rate = (tp + fp) / (tp + fp + tn + fn)
            figures = tp / (tp + fp), tp / (tp + fn), alert_rate, tn / (tn + fp)
        return np.nan_to_num([chosen - judged for chosen, judged in figures])

    def _alerts(
        self,
        choose: Callable[[ThresholdCurve], Threshold],
        positive: int,
        is_train: np.ndarray,
    ) -> np.ndarray:
        rates, truth = self.scores, (self.labels[is_train], self.weights[is_train])
        if self.is_isotonic:
            rates = Isotonic.fit(rates[is_train], truth[0] == 1, truth[1], True)(rates)
        # A fold's target may be out of reach where that of all rows is not.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rule = choose(
                ThresholdCurve(ScoreHistogram.of(rates[is_train], *truth), positive)
            )
        return (rates if positive else 1 - rates) >= rule.cut
