"""The defaults of gradient boosting and LogitBoost on small and awkward tables."""

import numpy as np
import pytest
from helpers import GRADIENT, OWN_ADDITIVE, answers, classes_table, each, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, mean_pinball_loss

import skensemble as se


def separable(sizes, n_columns=3, seed=0):
    """The first column has a gap between the classes, and the others are noise."""
    X, y = classes_table(sizes, n_columns, shift=0, seed=seed)
    # Few enough values that each gets a bin.
    X[:, 0] = np.random.default_rng(seed).random(len(y)).round(2) + 3 * y
    return X, y


def labels(model, X):
    return model.predict(X) if is_classifier(model) else model.predict(X).round()


@each(OWN_ADDITIVE)
@pytest.mark.parametrize(
    "sizes", [(9, 9), (3, 3), (16, 2), (6, 6, 6), (995, 5)], ids=str
)
@pytest.mark.parametrize("n_columns", [1, 3, 5])
def test_few_separable_rows_are_separated(cls, sizes, n_columns):
    model = cls(random_state=0).fit(*separable(sizes, n_columns))
    X, y = separable([100] * len(sizes), n_columns, seed=1)
    assert_array_equal(labels(model, X), y)


@each(OWN_ADDITIVE)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rare", [3, 5])
def test_a_few_positives_are_found_among_many_columns(cls, container, n_rare):
    X, y = separable((1000, n_rare), 20)
    X[np.abs(X) < 0.5] = 0
    model = cls(random_state=0).fit(container(X), y)
    X, y = separable((100, 100), 20, seed=1)
    assert_array_equal(labels(model, X), y)


@each([se.GradientBoostingClassifier, se.LogitBoostClassifier])
def test_five_rows_are_found_among_three_classes(cls):
    model = cls(random_state=0).fit(*separable((500, 500, 5)))
    X, y = separable((100, 100, 100), seed=1)
    assert_array_equal(model.predict(X), y)


def test_the_leaves_suit_the_rows_that_a_round_draws():
    model = se.GradientBoostingClassifier(sampling_strategy="auto", random_state=0)
    model.fit(*separable((1000, 8)))
    X, y = separable((100, 100), seed=1)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("sizes", [(300, 30), (19_995, 5), (200, 200, 1)], ids=str)
def test_other_tables_get_the_usual_settings(sizes):
    X, y = classes_table(sizes)
    usual = {"min_samples_leaf": 10, "max_features": 0.3, "l2_regularization": 5}
    auto, fixed = (
        se.GradientBoostingClassifier(n_estimators=5, random_state=0, **given).fit(X, y)
        for given in ({}, usual)
    )
    assert_array_equal(answers(auto, X), answers(fixed, X))


@each(GRADIENT)
def test_given_settings_are_kept(cls):
    X, y = separable((9, 9))
    model = cls(min_samples_leaf=10, max_features=1).fit(X, y)
    assert_allclose(answers(model, X), 0.5)
    assert model.max_features_ == 1


def noisy_line(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 5))
    return X, 2 * X[:, 0] + X[:, 1] + rng.standard_normal(n_rows)


@pytest.mark.parametrize(
    ("n_rows", "tail", "error"),
    [(200, 0.05, 0.04), (1000, 0.05, 0.025), (1000, 0.01, 0.01), (4000, 0.1, 0.03)],
)
def test_a_band_of_quantiles_covers_its_share_of_new_rows(n_rows, tail, error):
    X, y = noisy_line(5000, seed=9)
    covered = []
    for seed in range(3):
        low, high = (
            se.GradientBoostingRegressor(loss="quantile", alpha=alpha, random_state=0)
            .fit(*noisy_line(n_rows, seed))
            .predict(X)
            for alpha in (tail, 1 - tail)
        )
        covered.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(covered) == pytest.approx(1 - 2 * tail, abs=error)


def test_the_coverage_is_not_bought_with_a_higher_loss():
    X, y = noisy_line(5000, seed=9)
    ours, theirs = (
        mean_pinball_loss(y, model.fit(*noisy_line(1000, 0)).predict(X), alpha=0.95)
        for model in (
            se.GradientBoostingRegressor(loss="quantile", alpha=0.95, random_state=0),
            HistGradientBoostingRegressor(loss="quantile", quantile=0.95),
        )
    )
    assert ours < theirs


@pytest.mark.parametrize("n_columns", [3, 12])
@pytest.mark.parametrize("sigma", [2, 3])
def test_a_heavy_tail_does_not_spoil_the_usual_rows(n_columns, sigma):
    X = np.random.default_rng(0).lognormal(0, sigma, (4000, n_columns))
    ours, theirs = (
        np.median(np.abs(model.fit(X[:2000], X[:2000, 0]).predict(X) - X[:, 0])[2000:])
        for model in (
            se.GradientBoostingRegressor(random_state=0),
            HistGradientBoostingRegressor(),
        )
    )
    assert ours < 2 * theirs


@pytest.mark.parametrize("sizes", [(300, 40), (1000, 30), (300, 100, 30)], ids=str)
def test_logitboost_beats_a_constant_on_a_weak_signal(sizes):
    model = se.LogitBoostClassifier(random_state=0)
    model.fit(*classes_table(sizes, 10, shift=0.8))
    X, y = classes_table(10 * np.array(sizes), 10, shift=0.8, seed=1)
    constant = np.tile(np.divide(sizes, sum(sizes)), (len(y), 1))
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, constant)


@each([cls for cls in taking("max_features") if cls not in GRADIENT])
def test_only_gradient_boosting_takes_auto_columns(cls):
    with pytest.raises(ValueError, match="max_features"):
        cls(max_features="auto").fit(*classes_table())
