"""A `predict` that applies costs or a threshold to calibrated probabilities."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from ..._data.training_data import TrainingData
from ..._meta.cost_matrix import as_matrix
from ..._meta.cross_fitting import HeldOut
from ..._meta.selection_bias import FIGURES, N_FOLDS, HeldOutScores
from ..._meta.thresholds import (
    Confidence,
    Costs,
    ScoreHistogram,
    Threshold,
    ThresholdCurve,
    needs_scorer,
    score_cells,
)
from ..._metrics import positive_code
from ..._model.forest import to_shares
from ..._sampling.folds import Folds
from ..._storage import stored_as
from ..._typing import Floats
from ..decorators import parameters
from ..mixins import ClassificationMixin
from ..parameters.validation import ParameterError

MINIMA = ("min_precision", "min_recall", "min_specificity")
_TARGETS = ("scoring", *MINIMA, "alert_rate", "threshold")


@stored_as("evidence")
@dataclass(eq=False)
class DecisionData:
    """What any decision rule needs, so that the rule can change without a refit."""

    classes: np.ndarray
    prevalences: Floats
    tally: ScoreHistogram | None = None  # for two classes
    held: HeldOutScores | None = None  # for two classes; absent in formats 1 and 2
    # Of each of the user's rows, for all classes but the first; from format 4.
    probabilities: Floats | None = None

    def __post_init__(self) -> None:
        self.chosen: tuple[Any, Any] = None, None  # a cache of (settings, rule)
        self.reported: tuple[Any, Any] = None, None  # a cache of (settings, figures)


@parameters
class DecisionMixin(ClassificationMixin):
    """A subclass calls `_check_rule` before fitting, and `_learn_rule` after it."""

    _families: ClassVar[tuple[str, ...]] = ("deciding",)
    _attributes = """
        threshold_ : float
            For two classes, `pos_label_` is predicted from this probability up.
        pos_label_ : label
            For two classes, the positive one.
        held_out_proba_ : ndarray of shape (n_samples, n_classes)
            The calibrated probabilities of the training rows, from members that did not
            see them. NaN for a row that was never held out.
        held_out_precision_, held_out_recall_ : float
            For two classes, the figures to expect on new rows. They are measured on the
            held-out rows, and corrected for choosing the threshold on the same rows.
        held_out_specificity_, held_out_alert_rate_ : float
            Likewise.
        """

    _: KW_ONLY
    cost_matrix: Any = "balanced"
    scoring: Any = None
    min_precision: float | None = None
    min_recall: float | None = None
    min_specificity: float | None = None
    alert_rate: float | None = None
    threshold: float | None = None
    confidence: float | None = None
    pos_label: Any = None

    def _target(self) -> str | None:
        """The name of the parameter that sets a threshold, or None if costs decide."""
        names = [name for name in _TARGETS if getattr(self, name) is not None]
        if not (self.cost_matrix is None or isinstance(self.cost_matrix, str)):
            names.insert(0, "cost_matrix")
        if len(names) > 1:
            raise ParameterError(
                f"{' and '.join(names)} each set the rule of predict. Keep one."
            )
        if self.confidence is not None and not (names and names[0] in MINIMA):
            raise ParameterError(
                f"confidence needs one of {', '.join(MINIMA)}. Set one, or set "
                "confidence=None."
            )
        return next((name for name in names if name in _TARGETS), None)

    def _settings(self) -> tuple[Any, ...]:
        """All that a threshold for a target depends on."""
        target = self._target()
        return target, target and getattr(self, target), self.confidence, self.pos_label

    def _check_rule(self, data: TrainingData) -> None:
        if data.n_outputs < 2:
            raise ValueError(f"y has one class, but {type(self).__name__} needs two.")
        self._check_against(_decision_data_of(data))

    def _check_against(self, stored: DecisionData) -> None:
        target, classes = self._target(), stored.classes
        self._costs(self.cost_matrix, stored)
        if len(classes) > 2 and (target or self.pos_label is not None):
            raise ParameterError(
                f"{target or 'pos_label'} needs two classes, but y has {len(classes)}. "
                "Use cost_matrix."
            )
        positive = self._positive(stored)
        if target == "scoring":
            try:
                score_cells(self.scoring, classes, positive, np.ones(4))
            except AttributeError as error:
                raise ParameterError(
                    f"scoring={self.scoring!r} judges a ranking or probabilities, "
                    "which no threshold changes. Use a score of labels, like 'f1'."
                ) from error

    def _positive(self, stored: DecisionData) -> int:
        return positive_code(stored.classes, stored.prevalences, self.pos_label)

    def _costs(
        self, given: Any, stored: DecisionData, n_rows: int | None = None
    ) -> Costs:
        matrix = as_matrix(given, stored.classes, self._positive(stored))
        return Costs.of(matrix, stored.prevalences, n_rows)

    def _learn_rule(
        self,
        folds: Folds,
        held: HeldOut | None = None,
        probabilities: Any = None,
        before_isotonic: Floats | None = None,
    ) -> None:
        """Store what the rules need, from the held-out rows' calibrated probabilities.

        After isotonic calibration, `before_isotonic` holds the uncalibrated scores.
        """
        data = folds.data
        self._evidence = _decision_data_of(data)
        if held is not None:
            by_row = np.full((data.given_X.n_rows, data.n_outputs - 1), np.nan)
            rows = held.rows if data.kept is None else data.kept[held.rows]
            by_row[rows] = probabilities[:, 1:]
            self._evidence.probabilities = by_row
        if held is not None and data.n_outputs == 2:
            self._evidence.tally = ScoreHistogram.of(
                probabilities[:, 1], held.targets, held.weights
            )
            is_isotonic = before_isotonic is not None
            scores: Any = before_isotonic if is_isotonic else probabilities[:, 1]
            self._evidence.held = HeldOutScores.of(scores, held, folds, is_isotonic)
        elif held is not None:
            # Calibration may give a tiny class a constant probability above its
            # prevalence. With balanced costs it would then be predicted for every row
            # of the largest class. So use the larger of the two rates, and add one row
            # to each class to break near ties.
            rates = np.average(probabilities, axis=0, weights=held.weights)
            rates = np.maximum(self._evidence.prevalences, rates)
            self._evidence.prevalences = rates + 1 / len(held.rows)
        self._rule()  # Warn now, in `fit`, if the target cannot be met.

    def _rule(self) -> Costs | Threshold:
        """The rule that the parameters now describe."""
        self._fitted()
        stored, target = self._evidence, self._target()
        if target is None:
            if not isinstance(self.cost_matrix, str):  # It may be edited in place.
                return self._costs(self.cost_matrix, stored)
            if stored.chosen[0] != self.cost_matrix:
                stored.chosen = self.cost_matrix, self._costs(self.cost_matrix, stored)
            return stored.chosen[1]
        if stored.chosen[0] != (settings := self._settings()):
            self._check_parameters()
            self._check_against(stored)
            stored.chosen = settings, self._choose(target, getattr(self, target))
        return stored.chosen[1]

    def _choose(self, target: str, value: Any) -> Threshold:
        stored = self._evidence
        if target == "threshold":
            return Threshold(self._positive(stored), float(value))
        if stored.tally is None or (self.confidence and stored.held is None):
            raise ValueError(f"{target} needs held-out rows. Fit again with it set.")
        curve = self._curve()
        rule = curve.choose(target, value, stored.classes, self._confidence(curve))
        if stored.held is not None and not self.confidence:
            curve.check_support(target, rule, stored.held.units)
        return rule

    def _confidence(self, curve: ThresholdCurve) -> Confidence | None:
        (target, value, level, _), held = self._settings(), self._evidence.held
        if level is None or held is None:
            return None
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            place = curve.place_of(curve.choose(target, value, self._evidence.classes))
        return held.confidence(level, curve.positive, 1 - curve.specificity[place])

    def predict(self, X: Any, cost_matrix: Any = None) -> np.ndarray:
        """Predict the class that the decision rule picks for each row.

        Parameters
        ----------
        X : as for `fit`
        cost_matrix : "balanced", dict or array-like, default=None
            Costs to follow in place of the estimator's own rule, in any form of its
            `cost_matrix`. For costs that differ by row, the shape is (n_samples,
            n_classes, n_classes).
        """
        probabilities = self.predict_proba(X)
        if cost_matrix is None:
            rule = self._rule()
        else:
            rule = self._costs(cost_matrix, self._evidence, len(probabilities))
        return self.classes_.take(rule(probabilities))

    def _binary_positive(self) -> int:
        self._fitted()
        if len(self._evidence.classes) > 2:
            raise AttributeError("Only two classes have a threshold.")
        return self._positive(self._evidence)

    def _threshold(self) -> Threshold:
        positive, rule = self._binary_positive(), self._rule()
        return rule.as_threshold(positive) if isinstance(rule, Costs) else rule

    def _curve(self) -> ThresholdCurve:
        positive = self._binary_positive()
        if self._evidence.tally is None:
            raise AttributeError("This fit held no rows out.")
        return ThresholdCurve(self._evidence.tally, positive)

    def _figures(self) -> dict[str, float]:
        """The figures to expect on new rows, computed on first use."""
        threshold, stored = self._threshold(), self._evidence
        if stored.reported[0] != (settings := (threshold, *self._settings())):
            curve = self._curve()
            place = curve.place_of(threshold)
            figures = np.array([getattr(curve, name)[place] for name in FIGURES])
            if 0 < place < len(curve.scores):  # Flagging all or none has no bias.
                figures -= self._selection_bias(curve, threshold)
            named = zip(FIGURES, figures.clip(0, 1).tolist(), strict=True)
            stored.reported = settings, dict(named)
        return stored.reported[1]

    def _selection_bias(self, curve: ThresholdCurve, threshold: Threshold) -> Any:
        (target, value, *_), held = self._settings(), self._evidence.held
        is_fixed = target in (None, "threshold")  # not chosen on these rows
        if held is None or (is_fixed and not held.is_isotonic):
            return 0.0
        if confidence := self._confidence(curve):
            # The folds count as all rows, or they would ask for a larger margin.
            level, *units = confidence
            confidence = Confidence(level, *np.multiply(units, 1 - 1 / N_FOLDS))

        def choose(folds: ThresholdCurve) -> Threshold:
            if is_fixed:
                return threshold
            return folds.choose(target, value, self.classes_, confidence)

        is_slow = target == "scoring" and needs_scorer(value)
        return held.selection_bias(choose, threshold.positive, is_slow)

    @property
    def threshold_(self) -> float:
        return self._threshold().cut

    @property
    def pos_label_(self) -> Any:
        positive = self._binary_positive()
        return self.classes_[positive]

    @property
    def held_out_precision_(self) -> float:
        return self._figures()["precision"]

    @property
    def held_out_recall_(self) -> float:
        return self._figures()["recall"]

    @property
    def held_out_alert_rate_(self) -> float:
        return self._figures()["alert_rate"]

    @property
    def held_out_specificity_(self) -> float:
        return self._figures()["specificity"]

    @property
    def held_out_proba_(self) -> Floats:
        self._fitted()
        if (others := self._evidence.probabilities) is None:
            raise AttributeError("This model has kept no held-out probabilities.")
        return np.column_stack([(1 - others.sum(axis=1)).clip(0), others])


def _decision_data_of(data: TrainingData) -> DecisionData:
    return DecisionData(
        data.classes, to_shares(np.bincount(data.targets, data.weights))
    )
