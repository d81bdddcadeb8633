"""Cheap stages first, and costly ones only for the rows that are left."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np

from ..._data.features import Features
from ..._meta.cascade_thresholds import threshold_for_error, threshold_for_loss
from ..._meta.cross_fitting import CrossFitter, HeldOut
from ..._meta.named_members import VOTE, Candidate
from ..._meta.score_ties import with_final_ties
from ..._typing import Floats, Indices
from ..decorators import public
from ..mixins import ClassificationMixin
from ..parameters.validation import ParameterError
from .base_meta import BaseHeterogeneousEnsemble

_ALLOWED_LOSS = 0.001  # of accuracy, beside the last stage alone
_MIN_PASSED = 10  # rows of each class


class Answers(NamedTuple):
    """The result of `CascadeClassifier.answer`, with an entry for each row."""

    labels: np.ndarray  # for a deferred row, the last stage's guess
    probabilities: Floats
    stages: np.ndarray  # the place in `estimators_` of the stage where the row ended
    deferred: np.ndarray


@public
class CascadeClassifier(ClassificationMixin, BaseHeterogeneousEnsemble):
    """A chain of classifiers in which the first confident one predicts a row.

    List the stages from cheap to costly. A stage is confident if its highest
    probability reaches its threshold. The last stage predicts all rows that are left,
    and can mark the doubtful ones as deferred, for a person to decide.

    References
    ----------
    Alpaydin and Kaynak, "Cascading classifiers", Kybernetika 34, 1998.
    """

    _attributes = """
        thresholds_ : ndarray
            One for each stage but the last. A stage at infinity is never asked.
        defer_threshold_ : float
            The last stage defers below this probability; 0 if it never does.
        """

    _: KW_ONLY
    thresholds: Any = None
    error_rate: float | None = None
    defer: bool | float = False
    train_on: str = "all"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        has_rate, has_thresholds = (
            self.error_rate is not None,
            self.thresholds is not None,
        )
        if self._chooses_deferral() and not has_rate:
            raise ParameterError("defer=True needs error_rate. Or give a probability.")
        if has_rate and has_thresholds and not self._chooses_deferral():
            raise ParameterError(
                "error_rate has nothing to choose if thresholds are given. Set one of "
                "them to None, or set defer=True."
            )
        if self.train_on == "passed" and not (has_rate or has_thresholds):
            raise ParameterError("train_on='passed' needs thresholds or error_rate.")
        self._given_thresholds()

    def _finds_related_rows(self) -> bool:
        return True

    def _chooses_deferral(self) -> bool:
        return isinstance(self.defer, bool | np.bool_) and bool(self.defer)

    def _given_thresholds(self) -> Floats:
        """A threshold for each stage in use, or NaN where it must be chosen."""
        is_used = [member != "drop" for _, member in self.estimators]
        given = np.full(len(is_used), np.nan)
        if self.thresholds is not None:
            values = np.asarray(self.thresholds)
            fits = values.dtype.kind in "iuf" and values.shape in ((), given[1:].shape)
            if not (fits and ((values >= 0) & (values <= 1)).all()):
                raise ParameterError(
                    "thresholds must hold a probability for each stage but the last, "
                    f"which makes {len(given) - 1}. Got {self.thresholds!r}."
                )
            given[:-1] = values
        given = given[is_used]
        given[-1] = np.nan if self._chooses_deferral() else self.defer
        return given

    def _method(self, name: str, template: Any) -> str:
        if hasattr(template, "predict_proba"):
            return "predict_proba"
        if name == [*self._templates()][-1] and not self.defer:
            return VOTE
        raise ParameterError(
            f"The stage {name!r} in 'estimators' needs predict_proba to tell how sure "
            "it is. Wrap it in CalibratedEnsembleClassifier."
        )

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        thresholds = self._given_thresholds()
        if self.train_on == "passed":
            self._fit_in_turn(fitter, candidates, thresholds)
        elif not np.isnan(thresholds).any():
            self._model = fitter.fit(candidates)
        else:
            # The last stage is not cross-validated if no threshold depends on it.
            is_free = self.error_rate is not None and not self._chooses_deferral()
            n_judged = len(candidates) - is_free
            self._model, held = fitter.hold_out(candidates[:n_judged])
            self._model += fitter.fit(candidates[n_judged:])
            data = fitter.folds.data
            is_left = np.ones(data.n_rows, dtype=bool)
            for stage, outputs in enumerate(held.outputs):
                self._apply_stage(thresholds, stage, outputs, held, is_left, data.X)
        if np.isinf(thresholds).all():
            warnings.warn(
                f"No stage meets error_rate={self.error_rate:g} on held-out rows, so "
                "every row will be deferred. Raise it, or give more rows.",
                stacklevel=3,
            )
        self.thresholds_, self.defer_threshold_ = thresholds[:-1], float(thresholds[-1])

    def _fit_in_turn(
        self, fitter: CrossFitter, candidates: list[Candidate], thresholds: Floats
    ) -> None:
        """Fit each stage on the rows that the stage before it passed on."""
        data = fitter.folds.data
        is_left, is_passed = np.ones((2, data.n_rows), dtype=bool)
        self._model = []
        for stage, candidate in enumerate(candidates):
            sizes = np.bincount(data.targets[is_passed], minlength=data.n_outputs)
            rows: Indices | None = None
            if stage and sizes.min() >= _MIN_PASSED:
                rows = np.flatnonzero(is_passed).astype(np.int32)
            if candidate is candidates[-1] and not np.isnan(thresholds[-1]):
                self._model += fitter.fit([candidate], rows)
                return
            members, held = fitter.hold_out([candidate], rows=rows)
            self._model += members
            self._apply_stage(thresholds, stage, held.outputs[0], held, is_left, data.X)
            of_truth = held.outputs[0][np.arange(len(held.rows)), held.targets]
            is_passed[held.rows[of_truth >= thresholds[stage]]] = False

    def _apply_stage(
        self,
        thresholds: Floats,
        stage: int,
        outputs: Floats,
        held: HeldOut,
        is_left: np.ndarray,
        X: Features,
    ) -> None:
        """Choose a stage's threshold if needed, and clear its rows from `is_left`."""
        confidences, reach = outputs.max(axis=1), is_left[held.rows]
        if np.isnan(thresholds[stage]):
            weights = np.ones(len(reach)) if held.weights is None else held.weights
            is_wrong = outputs.argmax(axis=1) != held.targets
            member = self._model[stage]
            confidences = with_final_ties(
                confidences,
                ~is_wrong,
                held.weights,
                lambda at: member.output(X.select(held.rows[at])).max(axis=1),
            )
            if self.error_rate is not None:
                thresholds[stage] = threshold_for_error(
                    confidences[reach], is_wrong[reach], weights[reach], self.error_rate
                )
            else:
                last_is_wrong = held.outputs[-1].argmax(axis=1) != held.targets
                losses = weights * is_wrong - weights * last_is_wrong
                allowed = _ALLOWED_LOSS * weights.sum() / (len(thresholds) - 1)
                thresholds[stage] = threshold_for_loss(
                    confidences[reach], losses[reach], allowed
                )
        is_left[held.rows[confidences >= thresholds[stage]]] = False

    def _run(self, X: Features) -> tuple[Floats, np.ndarray]:
        """Return each row's probabilities, and the stage that gave them."""
        probabilities = np.empty((X.n_rows, self.n_classes_))
        stages = np.empty(X.n_rows, dtype=np.intp)
        rows = X.all_rows
        for stage, threshold in enumerate([*self.thresholds_, 0]):
            if len(rows) and threshold <= 1:
                given = X.select(None if len(rows) == X.n_rows else rows)
                outputs = self._model[stage].output(given)
                probabilities[rows], stages[rows] = outputs, stage
                rows = rows[~(outputs.max(axis=1) >= threshold)]
        return probabilities, stages

    def _outputs(self, X: Features) -> Floats:
        return self._run(X)[0]

    def answer(self, X: Any) -> Answers:
        """Run the cascade once, and return the predictions with their stages.

        Returns
        -------
        named tuple of arrays with an entry for each row
            `labels` and `probabilities`, as from `predict` and `predict_proba`;
            `stages`, the place in `estimators_` of the stage that gave them; and
            `deferred`, a mask of the rows for which these are only a guess.
        """
        probabilities, stages = self._run(self._features(X))
        is_unsure = probabilities.max(axis=1) < self.defer_threshold_
        deferred = is_unsure & (stages == len(self.thresholds_))
        return Answers(self._labels(probabilities), probabilities, stages, deferred)
