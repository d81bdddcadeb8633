"""Pruning, constraints, criteria and several targets, through the estimators."""

import sys

import numpy as np
import pytest
import sklearn.tree
from helpers import (
    ALL,
    BOOSTERS,
    CLASSIFIERS,
    REGRESSORS,
    answers,
    assert_same_answers,
    classes_table,
    each,
    fitted_members,
    make,
    our_tree,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVR
from sklearn.utils import get_tags

import skensemble as se

SEVERAL = [cls for cls in taking(among=REGRESSORS) if cls not in BOOSTERS]


def two_targets():
    X, y = table_for(se.DecisionTreeRegressor)
    return X, np.c_[y, X[:, 2] * 3]


@each(taking("ccp_alpha", "n_estimators"))
def test_a_forest_prunes_its_trees(cls):
    X, y = table_for(cls)
    whole, pruned = (make(cls, ccp_alpha=alpha).fit(X, y) for alpha in (0, 0.03))
    for before, after in zip(*map(fitted_members, (whole, pruned)), strict=True):
        assert after.get_n_leaves() < before.get_n_leaves()
        assert after.ccp_alpha == 0.03


@each(taking("max_depth"))
def test_the_largest_int_is_no_limit(cls):
    X, y = table_for(cls)
    unlimited = make(cls, max_depth=sys.maxsize).fit(X, y)
    assert_same_answers(unlimited, make(cls, max_depth=None).fit(X, y), X)
    assert make(cls, max_leaf_nodes=sys.maxsize).fit(X, y).score(X, y) > 0.8


@each(taking("monotonic_cst"))
def test_constraints_hold(cls):
    X, y = table_for(cls)
    lines = np.repeat(X[:20], 50, axis=0)
    lines[:, 0] = np.tile(np.linspace(-3, 4, 50), 20)

    def steps(constraints):
        model = make(cls, monotonic_cst=constraints)
        if "AdaBoost" in cls.__name__:  # Its shallow trees are monotonic here anyway.
            model.set_params(estimator=our_tree(cls, max_depth=5))
        outputs = answers(model.fit(X, y), lines)
        return np.diff(outputs.reshape(20, 50, -1)[:, :, -1])

    assert steps(None).min() < 0
    assert steps([1, 0, 0, 0]).min() >= -1e-12
    assert steps([1, 0, 0, 0]).max() > 0
    assert steps([-1, 0, 0, 0]).max() <= 1e-12


@each(taking("criterion", among=REGRESSORS))
def test_absolute_error_ignores_outliers(cls):
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    y = X[:, 0].copy()
    y[:5] = 1e3
    model = make(cls, criterion="absolute_error").fit(X, y)
    assert_array_equal(model.predict([[0], [1]]), [0, 1])


@each(taking("criterion", among=REGRESSORS))
def test_poisson_never_predicts_zero(cls):
    X, _ = classes_table()
    y = np.random.default_rng(0).poisson(np.exp(X[:, 0] - 1))
    assert make(cls).fit(X, y).predict(X).min() == 0
    assert make(cls, criterion="poisson").fit(X, y).predict(X).min() > 0


@each(taking("estimator"))
def test_scikit_learns_tree_keeps_its_options_on_the_engine(cls):
    X, y = table_for(cls)
    options = {"ccp_alpha": 0.01, "monotonic_cst": [1, 1, 0, 0], "max_depth": 4}
    ours = our_tree(cls, **options)
    theirs = getattr(sklearn.tree, type(ours).__name__)(**options)
    first, second = (make(cls, estimator=tree).fit(X, y) for tree in (ours, theirs))
    assert type(fitted_members(second)[0]) is type(ours)
    assert_same_answers(first, second, X)


@each(SEVERAL)
def test_several_targets(cls):
    X, y = two_targets()
    model = make(cls).fit(X, y)
    assert get_tags(model).target_tags.multi_output
    assert model.n_outputs_ == 2
    assert model.predict(X).shape == y.shape
    assert model.score(X, y) > 0.8
    assert model.fit(X, y[:, 0]).n_outputs_ == 1


@each(taking("oob_score", among=SEVERAL))
def test_several_targets_out_of_bag_and_warm(cls):
    X, y = two_targets()
    model = make(cls, n_estimators=30, bootstrap=True, oob_score=True, warm_start=True)
    assert model.fit(X, y).oob_prediction_.shape == y.shape
    assert 0.6 < model.oob_score_ < model.score(X, y)
    assert model[0].n_outputs_ == 2
    with pytest.raises(ValueError, match="2 targets"):
        model.set_params(n_estimators=31).fit(X, y[:, 0])


def test_bagging_takes_the_targets_that_its_member_takes():
    X, y = two_targets()
    model = make(se.BaggingRegressor, estimator=Ridge(), bootstrap=False)
    assert get_tags(model).target_tags.multi_output
    assert_allclose(model.fit(X, y).predict(X), Ridge().fit(X, y).predict(X))
    for member in (SVR(), se.AdaBoostRegressor()):
        assert not get_tags(model.set_params(estimator=member)).target_tags.multi_output
        with pytest.raises(ValueError, match="1d array"):
            model.fit(X, y)


@each([cls for cls in ALL if cls not in SEVERAL])
def test_others_refuse_several_targets(cls):
    X, y = classes_table()
    wrapper = "MultiOutputClassifier" if cls in CLASSIFIERS else "MultiOutputRegressor"
    assert not get_tags(make(cls)).target_tags.multi_output
    with pytest.raises(ValueError, match=wrapper):
        make(cls).fit(X, np.c_[y, y])


@each([se.DecisionTreeClassifier, se.DecisionTreeRegressor])
@pytest.mark.filterwarnings("error")
def test_check_input_skips_the_names_alone(cls):
    pd = pytest.importorskip("pandas")
    X, y = table_for(cls)
    frame = pd.DataFrame(X, columns=list("abcd"))
    tree = make(cls).fit(frame, y)
    for method in (tree.predict, tree.apply):
        assert_array_equal(method(X, check_input=False), method(frame))
        with pytest.raises(ValueError, match="3 features"):
            method(X[:, :3], check_input=False)
    assert not hasattr(tree.fit(frame, y, check_input=False), "feature_names_in_")


@each(taking("estimator"))
def test_a_members_own_categories_count(cls):
    X = np.tile(np.arange(6.0), 60)[:, None]
    y = np.isin(X[:, 0], [1, 4]).astype(int)
    plain, marked = (
        make(cls, n_estimators=1, estimator=our_tree(cls, max_depth=1, **own)).fit(X, y)
        for own in ({}, {"categorical_features": [0]})
    )
    assert plain.score(X, y) < 0.9
    assert marked.score(X, y) == 1


def test_categories_that_cannot_reach_the_member_are_refused():
    model = se.BaggingClassifier(LogisticRegression(), categorical_features=[0])
    with pytest.raises(ValueError, match=r"categorical_features.*on the member"):
        model.fit(np.eye(4), [0, 0, 1, 1])


def test_the_view_shows_a_split_on_categories():
    X = np.tile(np.arange(6.0), 60)[:, None]
    tree = se.DecisionTreeClassifier(categorical_features=[0])
    nodes = tree.fit(X, np.isin(X[:, 0], [1, 4])).tree_
    assert np.isnan(nodes.threshold[0])
    assert list(nodes.split_levels[0]) in ([1, 4], [0, 2, 3, 5])
