"""Trees against a brute-force splitter, and against scikit-learn's tree."""

import numpy as np
import pytest
import sklearn.tree
from helpers import answers, random_weights
from numpy.testing import assert_allclose
from scipy.special import entr
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.class_weight import compute_sample_weight

import skensemble

IMPURITIES = {
    "gini": lambda p: 1 - p @ p,
    "entropy": lambda p: entr(p).sum() / np.log(2),
    "hellinger": lambda p: np.sqrt(np.maximum(p * (1 - p), 0)).sum() / 2,
}
TASKS = [(name, k) for name in IMPURITIES for k in (2, 3, 9)] + [("squared_error", 0)]
each_task = pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
with_and_without_gaps = pytest.mark.parametrize("missing", [0, 0.2])


def table(n_classes, missing=0, n_rows=150, n_values=12, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(n_rows, 3)).astype(float)
    y = np.sin(6 * X / n_values).sum(axis=1) + 0.7 * rng.standard_normal(n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    if n_classes:
        y = y.argsort().argsort() ** 2 * n_classes // n_rows**2
    return X, y


def tree_for(criterion, module=skensemble, **settings):
    kind = "Regressor" if criterion == "squared_error" else "Classifier"
    cls = getattr(module, f"DecisionTree{kind}")
    return cls(criterion=criterion, random_state=0, **settings)


class BruteForce:
    """Tries every split. A node is a mask of rows."""

    def __init__(self, criterion, X, y, weights, min_samples_leaf=1):
        self.criterion, self.X, self.y, self.weights = criterion, X, y, weights
        self.least = min_samples_leaf
        self.root = np.ones(len(y), dtype=bool)

    def value(self, node):
        y, weights = self.y[node], self.weights[node]
        if self.criterion == "squared_error":
            return np.average(y, weights=weights)
        sums = np.bincount(y, weights, self.y.max() + 1)
        return sums / sums.sum()

    def cost(self, node):
        if self.criterion == "squared_error":
            return self.weights[node] @ (self.y[node] - self.value(node)) ** 2
        return self.weights[node].sum() * IMPURITIES[self.criterion](self.value(node))

    def best_split(self, node):
        """The fall in cost, and the two children."""
        best, cost = (0, None, None), self.cost(node)
        for column in self.X.T:
            is_missing = np.isnan(column)
            for value in np.unique(column[node & ~is_missing]):
                for goes_left in (column <= value, (column <= value) | is_missing):
                    left, right = node & goes_left, node & ~goes_left
                    if min(left.sum(), right.sum()) >= self.least:
                        gain = cost - self.cost(left) - self.cost(right)
                        if gain > best[0] + 1e-9:
                            best = gain, left, right
        return best

    def predictions(self, max_depth=np.inf, max_leaf_nodes=np.inf):
        leaves = [(self.root, 0, self.best_split(self.root))]
        while len(leaves) < max_leaf_nodes:
            leaves.sort(key=lambda leaf: leaf[2][0] * (leaf[1] < max_depth))
            _, depth, (gain, *children) = leaves[-1]
            if not gain or depth == max_depth:
                break
            leaves[-1:] = [(c, depth + 1, self.best_split(c)) for c in children]
        result = np.empty((len(self.y), *np.shape(self.value(self.root))))
        for node, _, _ in leaves:
            result[node] = self.value(node)
        return result


@each_task
@with_and_without_gaps
@pytest.mark.parametrize("weighting", ["none", "counts", "fractions"])
def test_a_stump_makes_the_best_split(criterion, n_classes, missing, weighting):
    """Compares gains, since equally good splits are common among counts."""
    for seed in range(3):
        X, y = table(n_classes, missing, seed=seed)
        fractions = random_weights(len(y), seed)
        weights = {"counts": np.ceil(2 * fractions), "fractions": fractions}.get(
            weighting
        )
        oracle = BruteForce(
            criterion, X, y, np.ones(len(y)) if weights is None else weights
        )
        stump = tree_for(criterion, max_depth=1).fit(X, y, sample_weight=weights)
        outputs = answers(stump, X).reshape(len(y), -1)
        side = (outputs == outputs[0]).all(axis=1)
        gain = oracle.cost(oracle.root) - oracle.cost(side) - oracle.cost(~side)
        assert gain == pytest.approx(oracle.best_split(oracle.root)[0], rel=1e-6)


@each_task
@with_and_without_gaps
@pytest.mark.parametrize(
    ("least", "limit"),
    [(1, {"max_depth": 3}), (12, {}), (3, {"max_leaf_nodes": 7})],
    ids=["depth", "leaf size", "best first"],
)
def test_a_tree_is_the_greedy_one(criterion, n_classes, missing, least, limit):
    X, y = table(n_classes, missing)
    weights = random_weights(len(y))  # leaves no ties
    tree = tree_for(criterion, min_samples_leaf=least, **limit).fit(X, y, weights)
    expected = BruteForce(criterion, X, y, weights, least).predictions(**limit)
    assert_allclose(answers(tree, X), expected, atol=1e-5)


@each_task
@pytest.mark.parametrize(("factor", "n_leaves"), [(0.999, 2), (1.001, 1)])
def test_min_impurity_decrease_is_in_units_of_impurity(
    criterion, n_classes, factor, n_leaves
):
    X, y = table(n_classes)
    weights = random_weights(len(y))
    oracle = BruteForce(criterion, X, y, weights)
    limit = factor * oracle.best_split(oracle.root)[0] / weights.sum()
    tree = tree_for(criterion, max_depth=1, min_impurity_decrease=limit)
    assert tree.fit(X, y, weights).get_n_leaves() == n_leaves


@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("gini", 2), ("entropy", 2), ("log_loss", 4), ("gini", 4), ("squared_error", 0)],
)
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 25},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 200, "min_samples_leaf": 10},
        {"min_samples_split": 0.15, "min_samples_leaf": 10},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.006},
    ],
    ids=str,
)
def test_a_tree_is_scikit_learns_on_few_values(criterion, n_classes, settings):
    X, y = table(n_classes, n_rows=1500, n_values=20)
    weights = random_weights(len(y))
    ours = tree_for(criterion, **settings).fit(X, y, weights)
    theirs = tree_for(criterion, sklearn.tree, **settings).fit(X, y, weights)
    between = np.random.default_rng(1).integers(-4, 84, size=X.shape) / 4 + 0.125
    for rows in (X, between):
        assert_allclose(answers(ours, rows), answers(theirs, rows), atol=1e-5)
    # Rounding makes scikit-learn split a pure node now and then.
    nodes = theirs.tree_
    is_split = (nodes.children_left >= 0) & (nodes.impurity > 1e-9)
    assert ours.get_n_leaves() == is_split.sum() + 1
    assert ours.get_depth() == nodes.compute_node_depths()[is_split].max()
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 5, 2: 0.3}], ids=str)
def test_class_weight_is_scikit_learns(class_weight):
    X, y = table(3, n_rows=1000)
    ours, theirs = (
        tree_for("gini", module, max_depth=3, class_weight=class_weight).fit(X, y)
        for module in (skensemble, sklearn.tree)
    )
    assert adjusted_rand_score(ours.apply(X), theirs.apply(X)) == 1
    # As row weights, they give the leaves no pseudo-counts.
    weights = compute_sample_weight(class_weight, y)
    ours.set_params(class_weight=None).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_being_missing_can_be_the_signal(splitter):
    X = np.r_[np.ones(20), np.full(10, np.nan)][:, None]
    y = np.isnan(X[:, 0])
    assert tree_for("gini", splitter=splitter).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("cut", [2, 7])
def test_a_first_missing_value_follows_most_rows(cut):
    X = np.arange(10.0)[:, None]
    tree = tree_for("gini").fit(X, X[:, 0] > cut)
    assert tree.predict([[np.nan]])[0] == (cut < 5)


def test_random_thresholds_are_uniform_over_the_range():
    X = np.array([0.0, 1, 2, 10])[:, None]
    forest = skensemble.ExtraTreesRegressor(600, max_depth=1, random_state=0)
    forest.fit(X, [0, 1, 2, 3])
    n_left = [(p == p[0]).sum() for p in (tree.predict(X) for tree in forest)]
    assert_allclose(np.bincount(n_left)[1:] / 600, [0.1, 0.1, 0.8], atol=0.05)


def test_constant_columns_do_not_use_up_max_features():
    X = np.zeros((40, 30))
    X[:, 17] = np.arange(40)
    y = np.arange(40) % 2
    assert tree_for("gini", max_features=1).fit(X, y).score(X, y) == 1
