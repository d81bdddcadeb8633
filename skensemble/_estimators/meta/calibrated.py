"""Calibrated probabilities and a decision rule, around any classifier."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from ..._data.features import Features
from ..._data.training_data import TrainingData
from ..._meta.calibration import ClassCurves, PriorShift
from ..._meta.cross_fitting import CrossFitter
from ..._meta.named_members import Candidate, NamedMember
from ..._meta.score_ties import with_final_ties
from ..._model.forest import to_shares
from ..._typing import Floats
from ..base_averaging import BaseAveraging
from ..decorators import public
from ..engine_trees import engine_tree
from ..parameters.validation import ParameterError
from .base_meta import BaseMetaEstimator
from .decision_mixin import DecisionMixin

# imbalanced-learn need not be installed, so its samplers are known by name.
_OVER_SAMPLERS = ("RandomOverSampler", "SMOTE")
_RANDOM_SAMPLERS = ("RandomUnderSampler", *_OVER_SAMPLERS)
_BALANCING_PARAMETERS = (
    "class_weight",
    "sampling_strategy",
    "scale_pos_weight",
    "learning_rate",
)


@public
class CalibratedEnsembleClassifier(DecisionMixin, BaseMetaEstimator[NamedMember]):
    """Calibrated probabilities for any classifier, and decisions that follow costs.

    `predict_proba` is calibrated on rows that the estimator has not seen. `predict`
    returns the class of least expected cost, or applies a threshold chosen on those
    rows, so it is not always the most probable class. `set_params` changes that rule
    without a refit.

    If rows share a customer or follow each other in time, give `groups` or a splitter
    as `cv`.

    References
    ----------
    Platt, "Probabilistic outputs for support vector machines", 1999.

    Elkan, "The foundations of cost-sensitive learning", 2001.
    """

    _families = ("calibrated",)
    _attributes = """
        estimator_ : estimator
            The estimator, fitted on all rows.
        feature_importances_ : ndarray
            Those of the estimator, if it has them.
        """

    estimator: Any
    _: KW_ONLY
    method: str = "sigmoid"

    def _templates(self) -> dict[str, Any]:
        return {"estimator": self.estimator}

    def _splitting(self) -> Any:
        return "oob" if self.cv is None else self.cv

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._check_task("'estimator'", self.estimator)
        if self.method == "prior" and not _draws_by_class_alone(self.estimator):
            raise ParameterError(
                "method='prior' holds only for our own forest or bagger that draws "
                "rows at random by class, with members that neither boost nor balance. "
                "Unpruned trees may have no class_weight and no over-sampling. "
                f"Use 'sigmoid' for {self.estimator!r}."
            )

    def _method(self, name: str, template: Any) -> str:
        for method in ("predict_proba", "decision_function"):
            if hasattr(template, method):
                return method
        raise ParameterError(
            f"'estimator' needs predict_proba or decision_function. Got {template!r}."
        )

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        data = fitter.folds.data
        self._check_rule(data)
        is_fixed = self._target() in (None, "threshold")
        if self.method == "prior" and is_fixed and self.cv is None:
            (self._model,), held = fitter.fit(candidates), None
        else:
            (self._model,), held = fitter.hold_out(candidates)
        self._calibrator: ClassCurves | PriorShift
        if held is None or self.method == "prior":
            self._calibrator = self._prior_shift(data, candidates[0])
        else:
            are_shares = self._model.method == "predict_proba"
            self._calibrator = ClassCurves.fit(
                self.method, held.outputs[0], held.targets, held.weights, are_shares
            )
        if held is None or data.n_outputs > 2:
            rates = held and self._calibrator(held.outputs[0])
            self._learn_rule(fitter.folds, held, rates)
            return
        scores = held.outputs[0][:, -1]
        if not candidates[0].is_frozen:
            scores = with_final_ties(
                scores,
                held.targets == 1,
                held.weights,
                lambda at: self._model.output(data.X.select(held.rows[at]))[:, -1],
                lambda scores: self._calibrated(scores)[:, 1],
            )
        raw = scores if self.method == "isotonic" else None
        self._learn_rule(fitter.folds, held, self._calibrated(scores), raw)

    def _calibrated(self, scores: Floats) -> Floats:
        """Calibrate the estimator's scores for the second of two classes."""
        return self._calibrator(np.column_stack([1 - scores, scores]))

    def _prior_shift(self, data: TrainingData, candidate: Candidate) -> PriorShift:
        real = to_shares(np.bincount(data.targets, data.weights))
        is_weighted = candidate.is_weighted or "sample_weight" in candidate.params
        # Use a copy, since a bagger multiplies the data's weights by its class weights.
        own = TrainingData(
            self.estimator_._features(data.X.given),
            data.y,
            data.weights if is_weighted else None,
            classify=True,
        )
        trained = self.estimator_._bag_shares(own)
        return PriorShift(real / np.where(trained > 0, trained, np.inf))

    def _outputs(self, X: Features) -> Floats:
        return self._calibrator(self._model.output(X.given))

    @property
    def estimator_(self) -> Any:
        return self._fitted().estimator

    @property
    def feature_importances_(self) -> Floats:
        return self.estimator_.feature_importances_


def _draws_by_class_alone(estimator: Any) -> bool:
    """Whether the bags differ from the data only in their class shares."""
    if not (isinstance(estimator, BaseAveraging) and estimator._has_plain_mean):
        return False
    has_balancing_member = any(
        name.startswith("estimator__")
        and name.endswith(_BALANCING_PARAMETERS)
        and value is not None
        for name, value in estimator.get_params().items()
    )
    sampler = estimator._given_sampler()
    # The formula assumes that weights and repeated rows change a leaf's class shares,
    # and in a pure leaf they do not.
    tree = engine_tree(estimator._member())
    is_reweighted = (
        estimator.class_weight is not None
        or estimator._oversamples
        or type(sampler).__name__ in _OVER_SAMPLERS
    )
    if is_reweighted and tree is not None and tree._settings().is_unpruned:
        return False
    is_random = sampler is None or type(sampler).__name__ in _RANDOM_SAMPLERS
    return is_random and not has_balancing_member
