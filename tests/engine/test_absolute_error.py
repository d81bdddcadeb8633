"""Splits on the absolute error, against a brute-force search and scikit-learn."""

from itertools import combinations

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as se

SHAPES = {
    "step": lambda X, rng: np.where(X[:, 0] < 1.1, X[:, 1], 500.0),
    "rare step": lambda X, rng: np.where(X[:, 0] > -2.6, X[:, 1], -1e4),
    "cauchy": lambda X, rng: X[:, 0] + rng.standard_cauchy(len(X)),
    "skewed": lambda X, rng: np.exp(2 * X[:, 0] * X[:, 1]),
    "outliers": lambda X, rng: X[:, 1] + 1e3 * (rng.random(len(X)) < 0.05),
    "counts": lambda X, rng: rng.poisson(np.exp(X[:, 0])).astype(float),
    "two targets": lambda X, rng: np.c_[X[:, 0], 9 * (X[:, 1] > 1) + X[:, 2]],
}
each_shape = pytest.mark.parametrize("shape", SHAPES)


def table(shape, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 3)).astype(np.float32).astype(float)
    return X, SHAPES[shape](X, rng), rng


def tree(module=se, **settings):
    settings = {"random_state": 0, **settings}
    return module.DecisionTreeRegressor(criterion="absolute_error", **settings)


def least_error(y, weights):
    """Some target is always a best prediction."""
    columns = y.reshape(len(y), -1).T
    return sum((abs(c[:, None] - c) @ weights).min() for c in columns)


def split_error(y, weights, left):
    return sum(least_error(y[side], weights[side]) for side in (left, ~left))


def all_splits(X, least=1):
    for index, column in enumerate(X.T):
        is_missing = np.isnan(column)
        for value in np.unique(column[~is_missing]):
            for missing in [False, is_missing][: 1 + is_missing.any()]:
                left = (column <= value) | missing
                if min(left.sum(), (~left).sum()) >= least:
                    yield index, left


def error_of(model, X, y, weights=None):
    errors = abs(model.fit(X, y, weights).predict(X) - y).reshape(len(y), -1)
    return errors.sum() if weights is None else weights @ errors.sum(axis=1)


def splits_of(model, X):
    """Each split's node, its rows, and which of those go left."""
    paths = model.decision_path(X).toarray().T > 0
    for node, left in enumerate(model.tree_.children_left):
        if left >= 0:
            yield node, paths[node], paths[left][paths[node]]


@each_shape
@pytest.mark.parametrize("case", ["plain", "weights", "missing", "leaf size", "sparse"])
def test_every_split_is_the_best(shape, case):
    X, y, rng = table(shape, 70)
    weights = rng.lognormal(0, 1.5, 70) if case == "weights" else np.ones(70)
    least = 6 if case == "leaf size" else 1
    if case in ("missing", "sparse"):
        X[rng.random(X.shape) < 0.3] = np.nan if case == "missing" else 0
    model = tree(max_depth=3, min_samples_leaf=least)
    model.fit(sparse.csr_array(X) if case == "sparse" else X, y, weights)
    for _, rows, left in splits_of(model, X):
        errors = [
            split_error(y[rows], weights[rows], other)
            for _, other in all_splits(X[rows], least)
        ]
        assert min(left.sum(), (~left).sum()) >= least
        assert split_error(y[rows], weights[rows], left) == pytest.approx(min(errors))


@each_shape
@pytest.mark.parametrize("is_weighted", [False, True])
def test_bins_hide_no_split_that_scikit_learn_finds(shape, is_weighted):
    X, y, rng = table(shape, 2500)
    weights = rng.lognormal(size=len(y)) if is_weighted else np.ones(len(y))
    model = tree(max_depth=3).fit(X, y, weights)
    for _, rows, left in splits_of(model, X):
        part = y[rows], weights[rows]
        ours = error_of(tree(max_depth=1), left[:, None], *part)
        theirs = error_of(tree(sklearn.tree, max_depth=1), X[rows], *part)
        assert ours <= theirs * (1 + 1e-4) + 1e-9


@pytest.mark.parametrize(
    "settings",
    [
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.01},
        {"min_weight_fraction_leaf": 0.1},
        {"max_depth": 4, "ccp_alpha": 0.01},
        {"max_depth": 3, "monotonic_cst": [-1, 1, 0]},
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns(settings):
    X, noise, rng = table("cauchy", 400)
    y, weights = 3 * np.sin(2 * X[:, 1]) + noise, rng.lognormal(size=400)
    ours, theirs = (tree(m, **settings).fit(X, y, weights) for m in (se, sklearn.tree))
    assert_allclose(ours.predict(X), theirs.predict(X))
    # Two columns may part a node alike, so the order of the nodes can differ.
    assert_allclose(
        np.sort(ours.tree_.impurity), np.sort(theirs.tree_.impurity), atol=1e-9
    )


def test_a_step_is_found_to_the_row_among_twin_columns():
    rng = np.random.default_rng(0)
    x = rng.random(80_000)
    X = x[:, None] + 1e-4 * rng.standard_normal((len(x), 4)) * [1, 1, 0, 1]
    y = 300.0 * (x > 0.83)
    stump = tree(max_depth=1).fit(X, y)
    assert_array_equal(stump.predict(X), y)
    middle = (x[y == 0].max() + x[y > 0].min()) / 2
    assert stump.tree_.threshold[0] == pytest.approx(middle, rel=1e-12)


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_constraint_compares_medians(direction, seed):
    X, y, _ = table("cauchy", 60, seed)
    X, weights = X[:, 1:2], np.ones(60)
    errors = [
        split_error(y, weights, left)
        for _, left in all_splits(X)
        if direction * (np.median(y[~left]) - np.median(y[left])) >= 0
    ]
    stump = tree(max_depth=1, monotonic_cst=[direction])
    assert error_of(stump, X, y) == pytest.approx(min(errors))


@pytest.mark.parametrize("size", [-1e90, 1e18])
@pytest.mark.parametrize("place", [1, 30])
def test_a_huge_outlier_costs_no_precision(size, place):
    X, y, _ = table("step", 200)
    row = X[:, 0].argsort()[place]
    outputs = []
    for outlier in (np.sign(size) * 1e4, size):
        y[row] = outlier
        outputs.append(tree(max_depth=1).fit(X, y).predict(X))
    assert_array_equal(*outputs)


@pytest.mark.parametrize("n_levels", [8, 60, 400])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_few_tall_levels_are_set_apart(n_levels, missing):
    rng = np.random.default_rng(0)
    levels = rng.integers(n_levels, size=6000)
    is_tall = levels % 7 == 3
    y = np.where(is_tall, 800, rng.random(n_levels)[levels])
    X = np.where(is_tall & (rng.random(6000) < missing), np.nan, levels)[:, None]
    stump = tree(max_depth=1, categorical_features=[0])
    # Beyond 255 levels, neighbours in the order share a bin.
    n_wrong = ((stump.fit(X, y).predict(X) > 1) != is_tall).sum()
    assert n_wrong <= (30 if n_levels > 255 else 0)


@pytest.mark.parametrize("height", [0, 900])
def test_one_level_of_many_counts_only_if_it_stands_out(height):
    rng = np.random.default_rng(0)
    levels, x = rng.integers(150, size=3000), rng.standard_normal(3000)
    y = height * (levels == 77) + 0.3 * x + rng.standard_normal(3000)
    stump = tree(max_depth=1, categorical_features=[0]).fit(np.c_[levels, x], y)
    assert stump.tree_.feature[0] == (0 if height else 1)


@each_shape
def test_levels_are_split_about_as_well_as_by_any_subset(shape):
    for seed in range(3):
        X, y, rng = table(shape, 120, seed)
        levels = rng.permutation(6)[np.digitize(X[:, 0], [-1, -0.4, 0, 0.5, 1.1])]
        weights = rng.lognormal(size=120)
        best = min(
            split_error(y, weights, np.isin(levels, subset))
            for size in (1, 2, 3)
            for subset in combinations(range(6), size)
        )
        stump = tree(max_depth=1, categorical_features=[0])
        assert error_of(stump, levels[:, None], y, weights) <= 1.01 * best


@pytest.mark.parametrize("categories", [None, [0, 1, 2]])
def test_the_best_of_the_random_splits_wins(categories):
    X, y, _ = table("step", 200)
    X, weights = (X > [1.1, 0, 0]).astype(float), np.ones(200)
    best = min(split_error(y, weights, left) for _, left in all_splits(X))
    stump = tree(max_depth=1, splitter="random", categorical_features=categories)
    assert error_of(stump, X, y) == pytest.approx(best)


def test_splits_that_move_no_median_still_follow_the_signal():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 6))
    y = (X[:, [1, 3, 4]] > 0.7).all(axis=1).astype(float)
    model = tree().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() < 12


@each_shape
def test_a_weight_is_as_many_copies(shape):
    X, y, rng = table(shape, 150)
    counts = rng.integers(1, 4, 150)
    weighted = tree().fit(X, y, counts)
    copied = tree().fit(X.repeat(counts, axis=0), y.repeat(counts, axis=0))
    new = rng.standard_normal((500, 3))
    assert_array_equal(weighted.predict(new), copied.predict(new))
