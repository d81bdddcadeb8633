"""Contributions to calibrated probabilities: their sums, signs and sizes."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from export_helpers import FAMILIES, families, shops_and_grades, table
from helpers import classes_table, make, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import skensemble as se
from skensemble._estimators.interface import unwrap
from skensemble.inspection import contributions
from skensemble.inspection._probabilities import _probabilities
from skensemble.inspection._rescaling import (
    Additive,
    through_curve,
    through_normalization,
    through_softmax,
)

REGRESSORS = [name for name, model in FAMILIES.items() if not is_classifier(model)]


def assert_adds_up(model, X):
    found, served = contributions(model, X), model.predict_proba(X)
    if found.pos_label is not None:
        assert found.pos_label == model.pos_label_
        served = served[:, model.classes_.tolist().index(found.pos_label)]
    totals = found.base_values + found.values.sum(axis=1)
    assert found.output == "log odds"
    assert_allclose(expit(totals), served, atol=1e-10)
    is_inside = (served > 1e-6) & (served < 1 - 1e-6)
    assert_allclose(totals[is_inside], logit(served[is_inside]), atol=1e-8)
    assert not np.ptp(found.base_values, axis=0).any()
    # The last rescaling would hide an error in a member's own values.
    members = getattr(model, "named_estimators_", None) or {"": model.estimator_}
    for member in members.values():
        values, base, totals = _probabilities(unwrap(member), found._rows, None)
        assert_allclose(base + values.sum(axis=1), totals, atol=1e-9)
    return found


@cache
def auto(is_wide):
    """With two classes and under 20 rare rows, every candidate has a weight."""
    X, labels, _ = table(is_wide, is_frame=True)
    is_kept = (labels != "yes") | (np.cumsum(labels == "yes") < 19)
    labels = np.where(labels == "yes", "bad", labels)
    model = se.AutoEnsembleClassifier(random_state=0).fit(X[is_kept], labels[is_kept])
    assert "linear" in model.named_estimators_
    return model, *table(is_wide, is_frame=True, seed=1)[:2]


@families(without=REGRESSORS)
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_around_every_family(name, is_wide, method):
    X, labels, _ = table(is_wide, is_frame=True)
    model = se.CalibratedEnsembleClassifier(clone(FAMILIES[name]), method=method, cv=2)
    assert_adds_up(model.fit(X, labels), table(is_wide, is_frame=True, seed=1)[0])


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_prior_shift_at_probabilities_of_0_and_1(is_wide):
    X, labels, _ = table(is_wide)
    forest = make(se.BalancedRandomForestClassifier)
    model = se.CalibratedEnsembleClassifier(forest, method="prior").fit(X, labels)
    assert (model.predict_proba(X) == 0).any()
    assert np.isfinite(assert_adds_up(model, X).values).all()


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_automatic_ensemble_alone_and_frozen_in_a_wrapper(is_wide):
    model, X, labels = auto(is_wide)
    found = assert_adds_up(model, X)
    assert found.feature_names == list(X)
    assert_allclose(contributions(model, X[7:8]).values[0], found.values[7])
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(contributions(restored, X).values, found.values)
    outer = se.CalibratedEnsembleClassifier(FrozenEstimator(model), method="isotonic")
    assert_adds_up(outer.fit(X, np.where(labels == "yes", "bad", labels)), X)


def test_a_frozen_model_that_lacks_a_class():
    X, y = classes_table((150, 60, 40))
    inner = make(se.GradientBoostingClassifier).fit(X[y != 1], y[y != 1])
    assert_adds_up(se.CalibratedEnsembleClassifier(FrozenEstimator(inner)).fit(X, y), X)


def test_many_levels():
    inner, X = shops_and_grades(se.GradientBoostingClassifier)
    model = se.CalibratedEnsembleClassifier(FrozenEstimator(inner))
    assert_adds_up(model.fit(X, np.arange(len(X)) % 9 * inner.predict(X) > 1), X)


def test_an_automatic_ensemble_of_an_earlier_format():
    stored = pickle.loads(
        (Path(__file__).parents[1] / "stored/auto.pickle").read_bytes()
    )
    model, X = stored["model"], stored["X"]
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    assert_adds_up(model, X)
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize(
    "cls", [se.BalancedRandomForestClassifier, se.GradientBoostingClassifier]
)
def test_calibration_keeps_signs_and_order(cls, method):
    X, y = classes_table((900, 100), shift=1)
    model = se.CalibratedEnsembleClassifier(make(cls, n_estimators=40), method=method)
    model.fit(X, np.array(["good", "bad"])[y])
    X = classes_table((900, 100), shift=1, seed=1)[0]
    ours = assert_adds_up(model, X).values
    raw = contributions(model.estimator_, X, pos_label="bad").values
    assert_array_equal(np.sign(ours), np.sign(raw))
    assert_array_equal(ours.argsort(axis=1), raw.argsort(axis=1))
    assert np.corrcoef(ours[:, 0], X[:, 0])[0, 1] > 0.5
    assert np.abs(ours).max() < 6
    if method == "sigmoid":
        assert_allclose(ours / raw, (ours / raw)[:, :1].repeat(4, axis=1), rtol=1e-6)


def additive(values, base):
    values, base = np.atleast_3d(np.array(values, float)), np.array(base, float)
    return Additive(values, base, base + values.sum(axis=1))


def test_a_row_at_the_base_value_gets_the_slope_there():
    scores = additive([[0.5, -0.5], [0.5, -0.5 + 1e-15], [0, 0]], [0.0])
    assert_allclose(through_curve(scores, expit).values, scores.values / 4, rtol=1e-6)


def test_a_step_beside_the_base_value_blows_nothing_up():
    scores = additive([[0.2, -0.2 + 1e-5], [0.2, -0.2 - 1e-5], [-0.1, -0.2]], [0.5])
    found = through_curve(scores, lambda s: 1.0 * (s > 0.5 + 1e-6), has_steps=True)
    assert_allclose(found.values[:2, :, 0], [[1.5, -0.5], [0.5, -0.5]], atol=1e-3)
    assert -1e-9 < found.values[2, 1, 0] < found.values[2, 0, 0] < 0


@pytest.mark.parametrize(
    ("through", "function"),
    [(through_softmax, softmax), (through_normalization, lambda r: r / r.sum())],
)
def test_each_column_alone_moves_the_classes_by_its_values(through, function):
    base = np.array([0.5, 0.2, 0.9])
    values = 1e-5 * np.random.default_rng(0).normal(size=(1, 4, 3))
    expected = [function(base + step) - function(base) for step in values[0]]
    assert_allclose(through(additive(values, base)).values[0], expected, atol=1e-9)
    found = through(additive(1e5 * np.abs(values), base))
    assert_allclose(found.base + found.values.sum(axis=1), found.totals)


def test_a_linear_member_is_centred_on_its_training_rows():
    X, y = classes_table((90, 15))
    X, weights = sparse.csr_array(X.clip(0)), random_weights(len(y))
    model = se.AutoEnsembleClassifier(random_state=0).fit(X, y, weights)
    rows = assert_adds_up(model, X)._rows
    linear = model.named_estimators_.linear
    values, base = linear.column_scores(rows)
    assert_allclose(expit(base + values.sum(axis=1)), linear.predict_proba(X)[:, 1:])
    assert_allclose(np.average(values, 0, weights), 0, atol=1e-4)
    variances = np.average(values[..., 0] ** 2, 0, weights)
    assert_allclose(linear.feature_importances_, variances / variances.sum(), atol=1e-4)


def test_another_librarys_model_is_refused():
    X, y = classes_table()
    model = se.CalibratedEnsembleClassifier(LogisticRegression()).fit(X, y)
    with pytest.raises(TypeError, match="LogisticRegression is not one of"):
        contributions(model, X)
