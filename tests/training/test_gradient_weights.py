"""Gradient boosting under weights that differ by orders of magnitude."""

import numpy as np
import pytest
from helpers import GRADIENT, answers, each
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import skensemble as se

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor


def shops(n_levels, n_rows=3000):
    rng = np.random.default_rng(0)
    levels = rng.permutation(n_rows) % n_levels
    return np.column_stack([levels, rng.normal(size=n_rows)]), rng


def on_shops(cls, **parameters):
    return cls(n_estimators=30, categorical_features=[0], random_state=0, **parameters)


def scores(model, X):
    return answers(model, X).reshape(len(X), -1)[:, -1]


@each(GRADIENT)
@pytest.mark.parametrize("n_levels", [100, 400])
@pytest.mark.parametrize("kind", ["class", "lognormal", "pareto"])
def test_a_decisive_category_is_split(cls, n_levels, kind):
    X, rng = shops(n_levels)
    y = (X[:, 0] < n_levels // 100).astype(int)
    weights = {
        "class": 1 + 99.0 * y,
        "lognormal": rng.lognormal(0, 2, len(y)),
        "pareto": 1 + rng.pareto(0.7, len(y)),
    }[kind]
    model = on_shops(cls).fit(X, y, weights)
    X[:, 1] = rng.normal(size=len(y))
    assert roc_auc_score(y, scores(model, X)) > 0.99


def test_a_category_that_decides_one_class_of_three_is_split():
    X, rng = shops(150)
    y = np.where(X[:, 0] == 7, 0, rng.integers(1, 3, len(X)))
    model = on_shops(Classifier, class_weight="balanced").fit(X, y)
    assert np.array_equal(model.predict(X) == 0, y == 0)


@each(GRADIENT)
def test_an_identifier_gains_nothing(cls):
    X, rng = shops(3000)
    y = (X[:, 1] + rng.normal(size=len(X)) > 2.5).astype(int)
    weights = rng.lognormal(0, 2, len(y)) * (1 + 30 * y)
    assert on_shops(cls).fit(X, y, weights).feature_importances_[0] == 0


@pytest.mark.parametrize(
    ("light", "heavy"), [(1, 1e9), (1, 1e14), (1e-9, 1), (1e-20, 1e20)]
)
@pytest.mark.parametrize(
    ("cls", "parameters"),
    [(Classifier, {}), (Regressor, {}), (Regressor, {"subsample": 0.8})],
)
def test_light_rows_get_their_own_weighted_means(cls, parameters, light, heavy):
    rng = np.random.default_rng(0)
    cells = rng.integers(6, size=3000)
    X = np.column_stack([cells // 3, cells % 3])
    y = (rng.random(len(X)) < np.array([0.1, 0.8, 0.3, 0.5, 0.4, 0.6])[cells]) * 1
    weights = np.where(cells < 3, light, heavy) * (1.0 + 2 * y)
    model = cls(max_features=None, random_state=0, **parameters).fit(X, y, weights)
    means = np.bincount(cells, weights * y) / np.bincount(cells, weights)
    assert_allclose(scores(model, X), means[cells], atol=0.01)


def test_light_rows_do_not_move_a_leaf_that_they_share():
    y, weights = np.repeat([0.0, 1e6], [10, 2000]), np.repeat([1e12, 1], [10, 2000])
    model = Regressor(n_estimators=3, learning_rate=1, init="zero")
    X = np.zeros((len(y), 1))
    expected = np.average(y, weights=weights)
    assert_allclose(model.fit(X, y, weights).predict(X[:1]), expected, rtol=1e-6)
