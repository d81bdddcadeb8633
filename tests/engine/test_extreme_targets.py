"""Regression trees on targets and weights that span many orders of magnitude."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import skensemble as se

TARGETS = {
    "wide": lambda rng, n: 10 ** rng.uniform(-90, 90, n),
    "one giant": lambda rng, n: np.r_[3e17, 1 + rng.random(n - 1)],
    "far from zero": lambda rng, n: 1e15 + rng.permutation(n),
    "subnormal": lambda rng, n: np.r_[1, 5e-324 * rng.integers(1, 99, n - 1)],
}


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("targets", TARGETS)
@pytest.mark.parametrize("decades", [0, 12, 100])
def test_an_unpruned_tree_parts_all_rows(criterion, splitter, targets, decades):
    rng = np.random.default_rng(0)
    for n in (2, 7, 900):
        X, y = rng.random((n, 2)), TARGETS[targets](rng, n)
        X[::5, 1] = np.nan
        weights = 10 ** rng.uniform(-decades, decades, n)
        tree = se.DecisionTreeRegressor(
            criterion=criterion, splitter=splitter, random_state=0
        )
        assert_array_equal(tree.fit(X, y, weights).predict(X), y)
        assert np.isfinite(tree.feature_importances_).all()


def test_poisson_tells_zeros_from_small_targets():
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    X[rng.random(X.shape) < 0.3] = np.nan
    y = 10 ** rng.uniform(-9, 9, 600) * (rng.random(600) < 0.4)
    tree = se.DecisionTreeRegressor(criterion="poisson", random_state=0)
    assert tree.fit(X, y, rng.random(600)).predict(X).min() > 0


def test_poisson_is_not_blinded_by_a_light_giant():
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(300, 3)).astype(float)
    y, weights = rng.gamma(2, np.exp(X[:, 1] / 8)), np.ones(300)
    y[0], weights[0] = 1e12, 2.0**-36
    ours, theirs = (
        module.DecisionTreeRegressor(criterion="poisson", max_depth=2, random_state=0)
        .fit(X, y, weights)
        .predict(X)
        for module in (se, sklearn.tree)
    )
    assert_allclose(ours, theirs, rtol=1e-9)
