"""Splits on categories, against brute force and on columns of many levels."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, answers, each, make, our_tree, takes, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr
from sklearn.metrics import r2_score, roc_auc_score

import skensemble as se

TREES = [se.DecisionTreeClassifier, se.DecisionTreeRegressor]
SPLITTERS = pytest.mark.parametrize("splitter", ["best", "random"])

# Weight times impurity, from a side's weight and its sum of targets.
COSTS = {
    "gini": lambda w, s: s * (w - s) / w,
    "entropy": lambda w, s: w * (entr(s / w) + entr(np.maximum(1 - s / w, 0))),
    "hellinger": lambda w, s: np.sqrt(s * (w - s)),
    "squared_error": lambda w, s: -(s**2) / w,
    "poisson": lambda w, s: w * entr(s / w),
}


def stump_problem(criterion, n_levels, seed, missing=False):
    rng = np.random.default_rng(seed)
    codes = rng.choice(n_levels, 400, p=rng.dirichlet(np.full(n_levels, 3)))
    y = rng.random(400) < rng.random(n_levels)[codes]
    cls = se.DecisionTreeClassifier
    if criterion in ("squared_error", "poisson"):
        cls, y = se.DecisionTreeRegressor, y + rng.random(400)
    weights = rng.integers(1, 5, 400)
    X = np.where(missing & (codes == 0), np.nan, 3.0 * codes)[:, None]
    stump = make(cls, criterion=criterion, max_depth=1, categorical_features=[0])
    return codes, y, weights, stump.fit(X, y, weights).apply(X) == 1


def cost(criterion, y, weights, left):
    """Of each partition of the rows."""
    sides = left, ~left
    return sum(COSTS[criterion](s @ weights, s @ (weights * y)) for s in sides)


@pytest.mark.parametrize("criterion", COSTS)
@pytest.mark.parametrize("n_levels", [2, 3, 6, 10])
@pytest.mark.parametrize("missing", [False, True])
def test_a_stump_finds_the_best_of_all_subsets(criterion, n_levels, missing):
    for seed in range(3):
        codes, y, weights, left = stump_problem(criterion, n_levels, seed, missing)
        codes = np.unique(codes, return_inverse=True)[1]
        subsets = np.arange(1, 2 ** codes.max())[:, None] >> codes & 1 > 0
        best = cost(criterion, y, weights, subsets).min()
        assert_allclose(cost(criterion, y, weights, left), best, rtol=1e-7)


@pytest.mark.parametrize("criterion", COSTS)
@pytest.mark.parametrize("n_levels", [20, 32])
def test_a_stump_finds_the_best_cut_of_levels_in_order(criterion, n_levels):
    """Breiman showed that this is the best of all subsets."""
    for seed in range(3):
        codes, y, weights, left = stump_problem(criterion, n_levels, seed)
        codes = np.unique(codes, return_inverse=True)[1]
        means = np.bincount(codes, weights * y) / np.bincount(codes, weights)
        cuts = means[codes] <= np.unique(means)[:-1, None]
        best = cost(criterion, y, weights, cuts).min()
        assert_allclose(cost(criterion, y, weights, left), best, rtol=1e-7)


@pytest.mark.parametrize(("n_classes", "n_levels"), [(3, 12), (12, 24), (5, 300)])
def test_each_class_needs_only_one_leaf(n_classes, n_levels):
    rng = np.random.default_rng(0)
    X = rng.integers(0, n_levels, (6000, 1))
    y = rng.permutation(np.arange(n_levels) % n_classes)[X[:, 0]]
    tree = make(se.DecisionTreeClassifier, categorical_features=[0]).fit(X, y)
    assert_array_equal(tree.predict(X), y)
    assert tree.get_n_leaves() <= n_classes * (1 if n_levels <= 32 else 4)


@each(TREES)
def test_random_splits_reach_every_subset(cls):
    X, y = np.arange(4)[:, None], np.arange(4)
    found = set()
    for seed in range(80):
        stump = cls(splitter="random", max_depth=1, categorical_features=[0])
        leaves = stump.set_params(random_state=seed).fit(X, y).apply(X)
        found.add(tuple(np.flatnonzero(leaves != leaves[0])))
    assert found == {c for size in (1, 2, 3) for c in combinations([1, 2, 3], size)}


@each(TREES)
@pytest.mark.parametrize("n_levels", [1, 5, 100, 400])
def test_being_missing_can_be_the_signal(cls, n_levels):
    X = (np.arange(1200.0) % n_levels)[:, None]
    y = np.random.default_rng(0).random(1200) < 0.3
    X[y] = np.nan
    stump = make(cls, max_depth=1, categorical_features=[0]).fit(X, y)
    assert_array_equal(stump.predict(X), y)


def shop_table(cls, n_rows, n_levels, seed=0):
    """A shop's effect has nothing to do with the order of the names."""
    rng = np.random.default_rng(seed)
    shops = rng.integers(0, n_levels, n_rows)
    X = pd.DataFrame(rng.standard_normal((n_rows, 3)), columns=["a", "b", "c"])
    X.insert(1, "shop", [f"shop {shop}" for shop in shops])
    X["kind"] = rng.choice(list("pqrs"), n_rows)
    effects = np.random.default_rng(9).permutation(np.linspace(-2, 2, n_levels))
    score = effects[shops] + 0.3 * X["a"] + 0.3 * rng.standard_normal(n_rows)
    return X, np.asarray(score > 1 if cls in CLASSIFIERS else score)


def merit(model, X, y):
    if type(model) in CLASSIFIERS:
        return 2 * roc_auc_score(y, model.predict_proba(X)[:, 1]) - 1
    return r2_score(y, model.predict(X))


@each(TREES)
def test_with_nothing_missing_an_unseen_level_follows_the_most_rows(cls):
    X = np.repeat(np.arange(4), 10)[:, None]
    for y in (X[:, 0] == 2, X[:, 0] != 2):
        tree = make(cls, categorical_features=[0]).fit(X, y)
        assert_array_equal(tree.predict([[9], [np.nan]]), y[0])


@each(
    [
        se.DecisionTreeRegressor,
        se.RandomForestClassifier,
        se.RandomForestRegressor,
        se.ExtraTreesClassifier,
        se.BalancedRandomForestClassifier,
        se.AdaBoostClassifier,
        se.RUSBoostClassifier,
        se.SMOTEBoostClassifier,
    ]
)
def test_thousands_of_levels_are_learnt(cls):
    model = make(cls, **({"n_estimators": 10} if takes(cls, "n_estimators") else {}))
    model.fit(*shop_table(cls, 20_000, 2000))
    assert merit(model, *shop_table(cls, 3000, 2000, seed=1)) > 0.75


@each(taking("n_estimators"))
@pytest.mark.parametrize("n_levels", [300, 10**6])
def test_an_identifier_of_noise_does_little_harm(cls, n_levels):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 5))
    X[:, 4] = rng.integers(0, n_levels, 4000)
    y = X[:, 0] + X[:, 1] + np.abs(X[:, 2]) + 0.7 * rng.standard_normal(4000)
    y = y > 2 if cls in CLASSIFIERS else y
    plain = make(cls, n_estimators=20).fit(X[:1500, :4], y[:1500])
    model = make(cls, n_estimators=20, categorical_features=[4]).fit(X[:1500], y[:1500])
    expected = merit(plain, X[1500:, :4], y[1500:])
    assert merit(model, X[1500:], y[1500:]) > expected - 0.05


@each(TREES)
@SPLITTERS
@pytest.mark.parametrize("n_classes", [2, 20])
def test_rows_that_differ_only_in_an_identifier_are_separated(cls, splitter, n_classes):
    X = np.column_stack([np.ones(2000), np.arange(2000)])
    y = np.random.default_rng(0).integers(0, n_classes, 2000)
    tree = make(cls, splitter=splitter, categorical_features=[1]).fit(X, y)
    assert_array_equal(tree.predict(X), y)


@each([cls for cls in taking("oob_score") if cls is not se.EasyEnsembleClassifier])
@pytest.mark.parametrize("n_levels", [8, 300])
def test_members_agree_with_the_ensemble(cls, n_levels):
    X, y = shop_table(cls, 1000, n_levels)
    model = make(cls, max_features=3).fit(X, y)
    X, _ = shop_table(cls, 200, n_levels + 3, seed=1)
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(model))
    each_answer = [
        answers(member, X.iloc[:, columns])
        for member, columns in zip(model.estimators_, subsets, strict=True)
    ]
    assert_allclose(np.mean(each_answer, axis=0), answers(model, X), atol=1e-12)


@each([se.AdaBoostClassifier, se.RUSBoostClassifier, se.SMOTEBoostClassifier])
def test_the_first_member_is_the_first_stage(cls):
    X, y = shop_table(cls, 1000, 50)
    model = make(cls).fit(X, y)
    assert_array_equal(model.estimators_[0].predict(X), next(model.staged_predict(X)))


@each(taking("bootstrap_features"))
def test_a_subset_of_columns_keeps_their_kinds(cls):
    X, y = shop_table(cls, 600, 8)
    stump = our_tree(cls, max_depth=1)
    model = make(cls, estimator=stump, n_estimators=20, max_features=1).fit(X, y)
    columns = np.concatenate(model.estimators_features_)
    on_levels = [bool(member.tree_.split_levels) for member in model]
    assert_array_equal(on_levels, np.isin(columns, [1, 4]))
    assert 1 in columns
