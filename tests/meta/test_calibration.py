"""The probabilities of CalibratedEnsembleClassifier."""

import numpy as np
import pytest
from combining_helpers import CountedForest, Echo, noise
from helpers import classes_table, each, make, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import skensemble as se
from skensemble import CalibratedEnsembleClassifier as Calibrated


@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40), (3000, 200)], ids=str)
def test_the_sigmoid_is_scikit_learns(sizes):
    X, y = classes_table(sizes)
    ours = Calibrated(LinearSVC(), cv=KFold(3)).fit(X, y)
    theirs = CalibratedClassifierCV(LinearSVC(), cv=KFold(3), ensemble=False)
    assert_allclose(ours.predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=5e-4)


@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40), (3000, 200)], ids=str)
def test_isotonic_is_scikit_learns_with_half_a_row_at_each_end(sizes):
    X, y = classes_table(sizes)
    held = cross_val_predict(GaussianNB(), X, y, cv=KFold(3), method="predict_proba")
    final, rates = GaussianNB().fit(X, y).predict_proba(X), []
    for code, scores in enumerate(held.T):
        curve = IsotonicRegression(out_of_bounds="clip").fit(
            [*scores, scores.min(), scores.max()],
            [*(y == code), 1, 0],
            [*np.ones(len(y)), 0.5, 0.5],
        )
        rates.append(curve.predict(final[:, code]))
    ours = Calibrated(GaussianNB(), method="isotonic", cv=KFold(3)).fit(X, y)
    assert_allclose(ours.predict_proba(X), (rates / np.sum(rates, axis=0)).T, atol=1e-9)


@pytest.mark.parametrize("sizes", [(200, 20), (100, 60, 40)], ids=str)
@pytest.mark.parametrize("weight", [1, 1e-30, 1e30])
def test_isotonic_is_never_certain(sizes, weight):
    X, y = classes_table(sizes, shift=9)
    model = Calibrated(GaussianNB(), method="isotonic").fit(
        X, y, np.where(y, weight, 1)
    )
    rates = model.predict_proba(np.concatenate([X, 10 * X]))
    assert 0 < rates.min() < rates.max() < 1


def heavy_rows(seed):
    """One row in 40 weighs 200, and is ten times as likely to be positive."""
    rng = np.random.default_rng(seed)
    is_heavy = np.arange(4000) % 40 == 0
    y = rng.random(4000) < np.where(is_heavy, 0.4, 0.04)
    return rng.standard_normal((4000, 3)), y, np.where(is_heavy, 200.0, 1.0)


@pytest.mark.parametrize(
    "model",
    [
        Calibrated(se.RandomForestClassifier(50), random_state=0),
        Calibrated(se.BalancedRandomForestClassifier(), random_state=0),
        se.AutoEnsembleClassifier(random_state=0),
        se.StackingClassifier(
            [("forest", se.RandomForestClassifier(50))], cv="oob", random_state=0
        ),
    ],
    ids=["forest", "balanced", "auto", "stack"],
)
def test_rows_that_are_in_every_bag_still_set_the_rates(model):
    X, y, weights = heavy_rows(seed=0)
    rates = model.fit(X, y, weights).predict_proba(heavy_rows(seed=1)[0])[:, 1]
    assert rates.mean() == pytest.approx(np.average(y, weights=weights), rel=0.15)


def test_mild_weights_still_take_one_fit():
    data = *classes_table(), random_weights(200)
    assert CountedForest.sizes(Calibrated(CountedForest(100)), *data) == [200]


@pytest.mark.parametrize(
    "link", [expit, lambda z: (z + 6) / 8], ids=["logit", "linear"]
)
def test_a_sigmoid_finds_the_true_rates_on_either_scale(link):
    rng = np.random.default_rng(0)
    z = rng.uniform(-6, 2, 20_000)
    X, y = np.column_stack([1 - link(z), link(z)]), rng.random(len(z)) < expit(z - 1)
    model = Calibrated(FrozenEstimator(Echo().fit(X, y))).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], expit(z - 1), atol=0.025)


@each(
    [
        se.BalancedRandomForestClassifier,
        se.EasyEnsembleClassifier,
        se.OverBaggingClassifier,
        se.RAMOBoostClassifier,
        se.RUSBoostClassifier,
        se.SMOTEBaggingClassifier,
        se.SMOTEBoostClassifier,
    ]
)
def test_probabilities_are_real_rates_and_predict_stays_balanced(cls):
    model = Calibrated(make(cls, n_estimators=10)).fit(*classes_table((950, 50)))
    X, y = classes_table((3800, 200), seed=1)
    probabilities = model.predict_proba(X)[:, 1]
    assert abs(probabilities.mean() - 0.05) < 0.02
    assert np.mean((probabilities - y) ** 2) < 0.05 * 0.95
    assert np.mean([(model.predict(X[y == c]) == c).mean() for c in (0, 1)]) > 0.68


@each([se.BalancedRandomForestClassifier, se.SMOTEBoostClassifier])
@pytest.mark.parametrize("shift", [0, 1.2, 9])
def test_five_positives_give_sane_values_in_the_same_order(cls, shift):
    model = Calibrated(make(cls, n_estimators=30))
    model.fit(*classes_table((495, 5), shift=shift))
    X, _ = classes_table((1980, 20), shift=shift, seed=1)
    probabilities = model.predict_proba(X)[:, 1]
    assert 0 < probabilities.min() < probabilities.max() < 1
    assert 0.003 < probabilities.mean() < 0.03
    order = model.estimator_.predict_proba(X)[:, 1].argsort()
    assert np.diff(probabilities[order]).min() > -1e-12


@pytest.mark.parametrize("cv", [None, 3, TimeSeriesSplit(3)], ids=str)
def test_a_memorised_noise_calibrates_to_the_prevalence(cv):
    model = Calibrated(se.RandomForestClassifier(40, random_state=0), cv=cv)
    tables = [noise(seed=seed) for seed in range(3)]
    widest = [np.abs(model.fit(X, y).predict_proba(X) - 0.5).max() for X, y in tables]
    # A slope can arise by chance, and the memorised rows lie far out on it.
    assert np.median(widest) < 0.2
    assert_allclose(model.predict_proba(noise(seed=9)[0]), 0.5, atol=0.2)


def test_one_fit_is_enough_only_for_independent_rows():
    data, forest = classes_table(), CountedForest(40)
    assert CountedForest.sizes(Calibrated(forest), *data) == [200]
    assert CountedForest.sizes(Calibrated(forest, cv=2), *data) == [200, 100, 100]
    assert len(CountedForest.sizes(Calibrated(forest), *data, groups=range(200))) == 6


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "prior"])
def test_weights_set_the_real_rates(method):
    X, y = classes_table((800, 800))
    weights = np.where(y, 0.01, 1) * random_weights(1600)
    forest = se.BalancedRandomForestClassifier(40, min_samples_leaf=20, random_state=0)
    model = Calibrated(forest, method=method).fit(X, y, weights)
    X, _ = classes_table((4950, 50), seed=1)
    assert 0.007 < model.predict_proba(X)[:, 1].mean() < 0.014
    assert model.threshold_ == pytest.approx(np.average(y, weights=weights))


@pytest.mark.parametrize(
    ("sizes", "settings", "trained"),
    [
        ((400, 40), {}, [1, 1]),
        ((400, 40), {"sampling_strategy": 0.5}, [2, 1]),
        ((400, 40), {"class_weight": {0: 1, 1: 3}, "max_depth": 2}, [1, 3]),
        ((200, 60, 40), {}, [1, 1, 1]),
    ],
)
def test_prior_is_the_formula(sizes, settings, trained):
    X, y = classes_table(sizes)
    forest = make(se.BalancedRandomForestClassifier, **settings)
    expected = forest.fit(X, y).predict_proba(X) * sizes / trained
    got = Calibrated(forest, method="prior").fit(X, y).predict_proba(X)
    assert_allclose(got, expected / expected.sum(axis=1, keepdims=True))


def test_a_light_class_may_be_either_of_the_two():
    X, y = classes_table((800, 40))
    weights = np.where(y, 1e-3, 1)
    first, second = (
        Calibrated(GaussianNB(), cv=KFold(3)).fit(X, labels, weights).predict_proba(X)
        for labels in (y, 1 - y)
    )
    assert_allclose(first, second[:, ::-1], rtol=1e-3, atol=1e-12)
    assert np.median(first[:, 1]) < 1e-4


def test_prior_on_the_published_check():
    """With a tenth of the negatives kept, 1/2 becomes 1/11."""
    X, y = np.zeros((440, 1)), np.arange(440) < 40
    model = Calibrated(make(se.BalancedRandomForestClassifier), method="prior")
    assert_allclose(model.fit(X, y).predict_proba(X)[:, 1], 1 / 11)
    with pytest.raises(ValueError, match="Fit again"):
        model.set_params(min_recall=0.5).predict(X)
    assert_array_equal(model.fit(X, y).predict(X[:1]), [True])


@pytest.mark.parametrize(
    "estimator",
    [
        se.RUSBoostClassifier(),
        se.EasyEnsembleClassifier(),
        se.OverBaggingClassifier(),
        se.RandomForestClassifier(class_weight="balanced"),
        se.BalancedBaggingClassifier(se.AdaBoostClassifier()),
        se.BaggingClassifier(LogisticRegression(class_weight="balanced")),
        LogisticRegression(),
    ],
    ids=repr,
)
def test_prior_is_refused_where_it_does_not_hold(estimator):
    with pytest.raises(ValueError, match="prior"):
        Calibrated(estimator, method="prior").fit(*classes_table())
