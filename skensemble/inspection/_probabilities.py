"""Contributions to `predict_proba`, through every link, curve and blend on the way.

Of two classes, only the second has a score.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._data.features import Features
from .._estimators.interface import (
    AutoEnsembleClassifier,
    CalibratedEnsembleClassifier,
    blend_of,
    calibration_of,
    fitted_model,
    unwrap,
)
from .._meta.calibration import ClassCurves, PriorShift
from .._meta.linear_model import LinearModel
from .._meta.named_members import NamedMember
from .._meta.voting_rules import FLOOR
from .._model.links import LOGIT, SOFTMAX, Link
from .._typing import Floats
from ._rescaling import (
    Additive,
    through_curve,
    through_normalization,
    through_softmax,
    weighted_sum,
)
from ._tree_explainer import explainers_of


def calibrated_log_odds(model: Any, X: Features, n_jobs: int | None) -> Additive:
    """Of each class against the rest. They stay finite at probabilities of 0 and 1."""
    return through_curve(
        _probabilities(model, X, n_jobs), lambda p: logit(p.clip(FLOOR, 1 - FLOOR))
    )


def _probabilities(model: Any, X: Features, n_jobs: int | None) -> Additive:
    if isinstance(model, CalibratedEnsembleClassifier):
        found = _of_member(fitted_model(model), X, n_jobs)
        return _calibrated(found, calibration_of(model))
    if isinstance(model, AutoEnsembleClassifier):
        blend = blend_of(model)
        rates = (
            _rates(_of_member(member, X, n_jobs), curves)
            for member, curves in zip(fitted_model(model), blend.curves, strict=True)
        )
        return _calibrated(weighted_sum(rates, model.weights_), blend.final)
    if isinstance(model, LinearModel):
        values, base = model.column_scores(X)
        link = LOGIT if len(base) == 1 else SOFTMAX
        found = _linked(values, base, link)
    else:
        parts = explainers_of(model, joined=False)
        found = weighted_sum(
            (_linked(p.shap_values(X, n_jobs), p.base, p.link) for p in parts),
            np.full(len(parts), 1 / len(parts)),
        )
    # A steep curve would magnify the rounding errors of a sum of values.
    return found._replace(totals=model.predict_proba(X)[:, -len(found.base) :])


def _linked(values: Floats, base: Floats, link: Link) -> Additive:
    scores = Additive(values, base, base + values.sum(axis=1))
    if link is LOGIT:
        return through_curve(scores, expit)
    return through_softmax(scores) if link is SOFTMAX else scores


def _of_member(member: NamedMember, X: Features, n_jobs: int | None) -> Additive:
    """For the ensemble's classes, of which a frozen member may know only some."""
    found = _probabilities(unwrap(member.estimator), X, n_jobs)
    if len(member.places) == member.n_classes:
        return found
    parts = []
    for part, whole in zip(found, (0, 1, 1), strict=True):
        wide = np.zeros((*part.shape[:-1], member.n_classes))
        is_binary = len(member.places) == 2
        wide[..., member.places] = _both(part, whole) if is_binary else part
        parts.append(wide[..., 1:] if member.n_classes == 2 else wide)
    return Additive(*parts)


def _rates(found: Additive, calibrator: ClassCurves | PriorShift) -> Additive:
    def of_second(second: Floats) -> Floats:
        return calibrator(_both(second))[:, 1:]

    curve = of_second if len(found.base) == 1 else calibrator.rates
    return through_curve(found, curve, calibrator.has_steps)


def _calibrated(found: Additive, calibrator: ClassCurves | PriorShift) -> Additive:
    rates = _rates(found, calibrator)
    return rates if len(rates.base) == 1 else through_normalization(rates)


def _both(second: Floats, whole: float = 1) -> Floats:
    return np.concatenate([whole - second, second], axis=-1)
