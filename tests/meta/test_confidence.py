"""Targets with a confidence, fixed thresholds, and the held-out probabilities."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom, norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, TimeSeriesSplit, cross_val_predict

import skensemble as se

SHIFT = 2.5


def draw(n_rare, rng, visits=1):
    y = np.repeat([1, 0], [n_rare, 10 * n_rare])
    X = (rng.normal(size=len(y)) + SHIFT * y)[:, None]
    return X.repeat(visits, axis=0), y.repeat(visits)


def true_figures(model):
    """Exact, since the model rises with its one normal column."""
    grid = np.linspace(-8, 10, 3601)
    cut = grid[min((model.predict(grid[:, None]) == 0).sum(), 3600)]
    recall, false_alarms = norm.sf(cut - SHIFT), norm.sf(cut)
    return {
        "min_recall": recall,
        "min_specificity": 1 - false_alarms,
        "min_precision": recall / (recall + 10 * false_alarms),
    }


def fixed_model(**options):
    frozen = FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1]))
    return se.CalibratedEnsembleClassifier(frozen, **options)


@pytest.mark.parametrize(("n_rare", "visits"), [(20, 1), (50, 1), (500, 1), (50, 4)])
@pytest.mark.parametrize(
    ("target", "value"),
    [("min_recall", 0.8), ("min_specificity", 0.9), ("min_precision", 0.4)],
)
def test_a_target_holds_with_its_confidence(target, value, n_rare, visits):
    rng, delivered = np.random.default_rng(0), []
    groups = np.arange(11 * n_rare).repeat(visits) if visits > 1 else None
    for _ in range(40):
        model = fixed_model(confidence=0.9, **{target: value})
        model.fit(*draw(n_rare, rng, visits), groups=groups)
        delivered.append(true_figures(model)[target])
    assert np.mean(np.array(delivered) >= value) >= 0.85
    assert np.median(delivered) < value + 3 * np.sqrt(value * (1 - value) / n_rare)


def test_the_recall_threshold_is_the_binomial_order_statistic():
    X, y = draw(60, np.random.default_rng(1))
    X[y == 0] += 2  # Negatives are everywhere, so no lower threshold is more precise.
    model = fixed_model(min_recall=0.5, confidence=0.95).fit(X, y)
    needed = next(k for k in range(61) if binom.sf(k - 1, 60, 0.5) <= 0.05)
    assert needed <= model.predict(X)[y == 1].sum() <= needed + 2


@pytest.mark.parametrize(
    ("target", "share"),
    [("min_recall", 1), ("min_precision", 0), ("min_specificity", 0)],
)
def test_too_little_evidence_keeps_the_promise_and_warns(target, share):
    X, y = draw(5, np.random.default_rng(0))
    with pytest.warns(UserWarning, match=f"no threshold shows {target}"):
        model = fixed_model(confidence=0.9, **{target: 0.99}).fit(X, y)
    assert model.predict(X).mean() == model.held_out_alert_rate_ == share


@pytest.mark.parametrize("labels", [(0, 1), ("good", "bad")])
def test_specificity_and_a_fixed_threshold(labels):
    X, codes = draw(200, np.random.default_rng(0))
    y = np.array(labels)[codes]
    model = se.CalibratedEnsembleClassifier(LogisticRegression(), min_specificity=0.95)
    is_alert = model.fit(X, y).predict(X) == labels[1]
    assert 1 - is_alert[codes == 0].mean() == pytest.approx(0.95, abs=0.01)
    assert model.held_out_specificity_ == pytest.approx(0.95, abs=0.01)
    model.set_params(min_specificity=None, threshold=0.3)
    risks = model.predict_proba(X)[:, model.classes_.tolist().index(labels[1])]
    np.testing.assert_array_equal(model.predict(X) == labels[1], risks >= 0.3)
    assert model.threshold_ == 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 0.9}, "confidence needs"),
        ({"confidence": 0.9, "alert_rate": 0.1}, "confidence needs"),
        ({"confidence": 90, "min_recall": 0.5}, "'confidence'"),
        ({"threshold": 0.2, "min_recall": 0.5}, "Keep one"),
    ],
)
def test_rules_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fixed_model(**options).fit(*draw(20, np.random.default_rng(0)))


def test_held_out_probabilities_follow_the_rows_of_x():
    X, y = draw(50, np.random.default_rng(0))
    weights, folds = 1.0 * (np.arange(len(y)) % 7 > 0), StratifiedKFold()
    model = se.CalibratedEnsembleClassifier(LogisticRegression(), cv=folds)
    risks = pickle.loads(pickle.dumps(model.fit(X, y, weights))).held_out_proba_
    kept = weights > 0
    assert np.isnan(risks[~kept]).all()
    scores = cross_val_predict(
        LogisticRegression(), X[kept], y[kept], cv=folds, method="decision_function"
    )
    np.testing.assert_array_equal(risks[kept, 1].argsort(), scores.argsort())
    np.testing.assert_allclose(risks[kept].mean(axis=0), [10 / 11, 1 / 11], atol=0.01)


def test_rows_that_are_never_tested_have_no_held_out_probability():
    rng = np.random.default_rng(0)
    model = se.CalibratedEnsembleClassifier(LogisticRegression(), cv=TimeSeriesSplit(2))
    risks = model.fit(rng.normal(size=(90, 2)), np.arange(90) % 3).held_out_proba_
    assert np.isnan(risks[:30]).all()
    np.testing.assert_allclose(risks[30:].sum(axis=1), 1)
