"""Binning must not keep a tree from finding what an exact tree finds."""

import numpy as np
import pytest
import sklearn.ensemble
from helpers import BALANCED, each, make
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, root_mean_squared_error

import skensemble as se
from skensemble._data.features import Features
from skensemble._data.training_data import TrainingData

COLUMNS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "heavy tail": lambda rng, n: np.exp(40 * rng.standard_normal(n)),
    "adjacent floats": lambda rng, n: 1 + rng.permutation(n) * np.finfo(float).eps,
    "two far clusters": lambda rng, n: rng.random(n) + 1e9 * rng.integers(2, size=n),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("cls", [se.DecisionTreeClassifier, se.DecisionTreeRegressor])
def test_an_unpruned_tree_separates_all_rows(cls, splitter, column):
    rng = np.random.default_rng(0)
    X = np.column_stack([COLUMNS[column](rng, 3000), np.zeros(3000)])
    X[0, 0] = np.nan
    y = rng.integers(3, size=3000)
    assert_allclose(make(cls, splitter=splitter).fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "hellinger"])
def test_an_unpruned_tree_splits_without_gain(criterion):
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    tree = make(se.DecisionTreeClassifier, criterion=criterion).fit(X, y)
    assert_array_equal(tree.predict(X), y)


def test_an_unpruned_tree_separates_light_rows_and_close_targets():
    X = np.arange(400.0)[:, None]
    y = np.arange(400) % 2
    tree = make(se.DecisionTreeClassifier).fit(X, y, np.logspace(-30, 0, 400))
    assert_array_equal(tree.predict(X), y)
    y = np.r_[1e12, 1e-3 * y[1:]]
    assert_allclose(make(se.DecisionTreeRegressor).fit(X, y).predict(X), y, atol=1e-6)


def test_a_value_that_occurs_once_in_many_rows_is_found():
    X = np.zeros((50_000, 1))
    X[12_345] = 1
    tree = make(se.DecisionTreeRegressor, max_depth=1).fit(X, X[:, 0])
    assert_allclose(tree.predict([[0], [1]]), [0, 1], atol=1e-6)


def tail(rng):
    X = rng.standard_normal((200_000, 2))
    return X, (X[:, 0] > 3.1) & (X[:, 0] < 3.4)


def heavy_tail(rng):
    X = rng.lognormal(size=(5000, 3))
    return X, X[:, 0] + 0.1 * rng.standard_normal(len(X))


def identity(rng):
    X = rng.random((5000, 1))
    return X, X[:, 0]


def sine(rng):
    X = rng.random((5000, 1))
    return X, np.sin(80 * np.pi * X[:, 0]) + 0.02 * rng.standard_normal(len(X))


def bursts(rng):
    time = rng.integers(20_000, size=15_000)
    X = np.column_stack([time, rng.standard_normal((len(time), 4))])
    starts = 1000 * np.arange(20) + np.random.default_rng(0).integers(980, size=20)
    return X, np.isin(time, starts[:, None] + np.arange(20))


def train_and_test(trap):
    rng = np.random.default_rng(1)
    return trap(rng), trap(rng)


def precision(model, trap):
    train, (X, y) = train_and_test(trap)
    return average_precision_score(y, model.fit(*train).predict_proba(X)[:, 1])


@each([se.RandomForestClassifier, *BALANCED])
def test_a_rare_class_in_a_tail(cls):
    """Quantile bins put the whole class, and many other rows, in the last bin."""
    model = make(cls, n_estimators=30 if "Forest" in cls.__name__ else 10)
    if "replacement" in model.get_params():
        # So few rows of the large class are drawn that hardly any lie in the tail.
        model.set_params(sampling_strategy=0.02)
    assert precision(model, tail) > 0.95


@pytest.mark.parametrize("trap", [heavy_tail, identity, sine])
@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_regression_is_as_good_as_with_exact_trees(name, trap):
    train, (X, y) = train_and_test(trap)
    # Beyond the largest training rows, the error is the luck of the bootstrap.
    inside = X[:, 0] < np.sort(train[0][:, 0])[-10]
    ours, exact = (
        root_mean_squared_error(y[inside], model.fit(*train).predict(X[inside]))
        for model in (
            make(getattr(module, name), n_estimators=30)
            for module in (se, sklearn.ensemble)
        )
    )
    assert ours < 1.05 * exact


def test_narrow_bursts():
    ours, exact = (
        precision(make(module.RandomForestClassifier, n_estimators=30), bursts)
        for module in (se, sklearn.ensemble)
    )
    assert ours > exact - 0.1


def bins_of(X, weights=None):
    return TrainingData(Features(X), X[:, 0], weights, classify=False).bins


@pytest.mark.parametrize("weights", [None, [1.0, 3.0], [0.1, 0.1]])
@pytest.mark.parametrize("period", [2, 3, 7, 12, 16])
def test_interleaved_rows_all_get_bins(period, weights):
    """Each sensor has a range of its own, and the rows go round the sensors."""
    rng, n_rows = np.random.default_rng(0), 4096 * period
    X = (5 * (np.arange(n_rows) % period) + rng.random(n_rows))[:, None]
    weights = weights and np.resize(weights, n_rows)
    sizes = np.bincount(bins_of(X, weights).codes[:, 0], weights)
    assert sizes.max() < 3 * sizes.sum() / 255


def test_a_weight_gives_the_bins_of_repeated_rows():
    rng = np.random.default_rng(0)
    X, counts = rng.normal(size=(6000, 1)), rng.integers(1, 4, 6000)
    assert_array_equal(bins_of(X, counts).edges, bins_of(X.repeat(counts, 0)).edges)
