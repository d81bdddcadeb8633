"""`tree_`, `apply`, `decision_path` and the pruning path, beside scikit-learn's."""

import pickle
import re

import numpy as np
import pytest
import sklearn.tree
from helpers import answers, classes_table, each, make, table_for, takes, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as se

CASES = [
    ("DecisionTreeClassifier", "gini", 2),
    ("DecisionTreeClassifier", "gini", 3),
    ("DecisionTreeClassifier", "entropy", 3),
    ("DecisionTreeRegressor", "squared_error", 1),
    ("DecisionTreeRegressor", "squared_error", 2),
    ("DecisionTreeRegressor", "poisson", 1),
]
TREES = [se.DecisionTreeClassifier, se.DecisionTreeRegressor]
FORESTS = taking("max_depth", "oob_score")


@pytest.fixture(params=CASES, ids=str)
def case(request):
    """Both trees and their data: few values, and large nodes, so that none tie."""
    name, criterion, width = request.param
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (3000, 5)).astype(float)
    X[:, 0] = rng.integers(0, 3, len(X))
    score = X @ [0.5, -1, 0.7, 0.4, 0.2] + X[:, 1] * X[:, 2] + rng.normal(size=len(X))
    if "Classifier" in name:
        y = np.digitize(score, [0.5, 1.5][: width - 1])
    else:
        y = np.exp(score / 3) if width == 1 else np.c_[score, score * X[:, 3]]
    data = X, y, rng.integers(1, 9, len(X)).astype(float)
    settings = {"criterion": criterion, "max_depth": 4, "random_state": 0}
    return *(getattr(m, name)(**settings).fit(*data) for m in (se, sklearn.tree)), data


def test_arrays_are_scikit_learns(case):
    ours, theirs = (tree.tree_ for tree in case[:2])
    for name in [
        *("node_count", "n_leaves", "max_depth", "n_features", "n_outputs"),
        *("n_classes", "max_n_classes", "children_left", "children_right"),
        *("feature", "n_node_samples"),
    ]:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    assert ours.value.shape == theirs.value.shape
    for name in ("threshold", "value", "impurity", "weighted_n_node_samples"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-4, err_msg=name)
    assert_array_equal(ours.compute_node_depths(), theirs.compute_node_depths())
    assert_allclose(
        ours.compute_feature_importances(normalize=False),
        theirs.compute_feature_importances(normalize=False),
        1e-3,
    )


def test_rows_take_scikit_learns_paths(case):
    ours, theirs, (X, _, _) = case
    assert_array_equal(ours.apply(X), theirs.apply(X))
    path, expected = ours.decision_path(X), theirs.decision_path(X)
    assert type(path) is type(expected)
    assert_array_equal(path.indices, expected.indices)
    assert_array_equal(path.toarray(), expected.toarray())
    assert_allclose(ours.tree_.predict(X), theirs.tree_.predict(X.astype("f4")))


def test_pruning_path_is_scikit_learns(case):
    ours, theirs = (tree.cost_complexity_pruning_path(*case[2]) for tree in case[:2])
    assert len(theirs.ccp_alphas) > 5
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, 1e-3, 1e-8)
    assert_allclose(ours.impurities, theirs.impurities, 1e-4)


def test_graphviz_export_is_scikit_learns(case):
    ours, theirs = (sklearn.tree.export_graphviz(t, precision=2) for t in case[:2])
    # Whether whole counts get a ".0" is up to the last bit of a share.
    assert re.sub(r"\.0\b", "", ours) == re.sub(r"\.0\b", "", theirs)


@each(TREES)
def test_each_alpha_of_the_path_gives_its_tree(cls):
    X, y = table_for(cls, (100, 60))
    tree = make(cls, ccp_alpha=9.0)
    path = tree.cost_complexity_pruning_path(X, y)
    assert not hasattr(tree, "tree_")
    for alpha in path.ccp_alphas[1:]:
        nodes = tree.set_params(ccp_alpha=alpha).fit(X, y).tree_
        costs = nodes.impurity * nodes.weighted_n_node_samples / len(y)
        last = np.flatnonzero(path.ccp_alphas <= alpha * (1 + 1e-9))[-1]
        assert costs[nodes.feature < 0].sum() == pytest.approx(
            path.impurities[last], rel=1e-3, abs=1e-7
        )
    assert nodes.node_count == 1


@each(TREES)
def test_walking_the_arrays_gives_the_predictions(cls):
    X, y = table_for(cls)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    tree = make(cls, max_leaf_nodes=20).fit(X, y)
    nodes, leaves = tree.tree_, []
    for row in X:
        node = 0
        while nodes.children_left[node] != -1:
            value = row[nodes.feature[node]]
            left = value <= nodes.threshold[node]
            left |= np.isnan(value) and bool(nodes.missing_go_to_left[node])
            node = (nodes.children_left if left else nodes.children_right)[node]
        leaves.append(node)
    assert_array_equal(tree.apply(X), leaves)
    assert_array_equal(nodes.value[leaves].squeeze(), answers(tree, X))


def test_hellinger_impurity_of_the_root():
    tree = se.DecisionTreeClassifier(criterion="hellinger", max_depth=2)
    assert tree.fit(*classes_table()).tree_.impurity[0] == pytest.approx(0.4)


def test_a_single_leaf():
    X, _ = classes_table()
    tree = se.DecisionTreeRegressor().fit(X, np.full(len(X), 3.0))
    assert_array_equal(tree.tree_.value, [[[3]]])
    assert_array_equal(tree.decision_path(X).toarray(), np.ones((len(X), 1)))
    assert_array_equal(tree.cost_complexity_pruning_path(X, 0 * X[:, 0]).ccp_alphas, 0)


def test_a_tree_deeper_than_the_recursion_limit():
    # A column for each row, so that a split can part just one from the rest.
    X, y = sparse.identity(2400, format="csr"), np.arange(2400) % 2
    tree = se.DecisionTreeClassifier().fit(X, y)
    assert tree.tree_.max_depth == tree.get_depth() > 1000
    assert_array_equal(tree.tree_.value[tree.apply(X), 0, 1], y)
    assert tree.decision_path(X).sum(axis=1).max() == tree.get_depth() + 1
    assert tree.cost_complexity_pruning_path(X, y).impurities[-1] == pytest.approx(0.5)


def test_the_view_is_read_only_unstored_and_follows_fits():
    X, y = classes_table()
    tree = make(se.DecisionTreeClassifier).fit(X, y)
    stored = pickle.dumps(tree)
    with pytest.raises(ValueError, match="read-only"):
        tree.tree_.value[0] = 0
    with pytest.raises(AttributeError, match="read-only"):
        tree.tree_.threshold = None
    assert pickle.dumps(tree) == stored
    assert tree.set_params(max_depth=1).fit(X, y).tree_.node_count == 3


@each(FORESTS)
def test_a_forest_puts_its_trees_side_by_side(cls):
    X, y = table_for(cls)
    forest = make(cls, max_depth=3).fit(X, y)
    leaves, (paths, starts) = forest.apply(X), forest.decision_path(X)
    assert_array_equal(np.diff(starts), [tree.tree_.node_count for tree in forest])
    values = [tree.tree_.value[own] for tree, own in zip(forest, leaves.T, strict=True)]
    assert_allclose(np.mean(values, axis=0).squeeze(), answers(forest, X), atol=1e-12)
    assert np.take_along_axis(paths.toarray(), leaves + starts[:-1], axis=1).all()


@each([cls for cls in taking("estimator") if takes(cls, "bootstrap_features")])
def test_a_members_view_reads_its_own_columns(cls):
    X, y = table_for(cls)
    model = make(cls, max_features=2).fit(X, y)
    for tree, columns in zip(model, model.estimators_features_, strict=True):
        assert tree.tree_.feature.max() < tree.tree_.n_features == 2
        own = X[:, columns]
        assert_array_equal(tree.tree_.predict(own).squeeze(), answers(tree, own))
