"""TreeSHAP against the model's outputs, shap, and the definition of Shapley values."""

import pickle
from itertools import combinations
from math import comb

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from export_helpers import (
    MEANS_OF_BOOSTERS,
    MEDIANS,
    centred,
    families,
    fitted,
    link_scores,
    table,
    with_unseen_levels,
)
from helpers import classes_table, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as sk
from skensemble.export import to_shap
from skensemble.inspection import contributions


@families(without=MEDIANS)
def test_they_add_up_to_the_named_output(name, is_wide):
    model, X = fitted(name, is_wide, True)
    found = contributions(model, X)
    totals = found.values.sum(axis=1) + found.base_values
    totals = centred(totals) if "softmax" in found.output else totals
    assert_allclose(totals, link_scores(model, X, found.output), atol=1e-9)
    assert found.feature_names == list(X)
    assert found.values.shape[:2] == X.shape


def assert_equal_to_shap(model, X):
    ours, theirs = contributions(model, X), shap.TreeExplainer(to_shap(model))(X)
    assert_allclose(ours.values, theirs.values, atol=1e-8)
    assert_allclose(ours.base_values.ravel(), theirs.base_values.ravel(), atol=1e-8)


@families(without=MEDIANS + MEANS_OF_BOOSTERS)
def test_they_equal_those_of_shap(name, is_wide):
    assert_equal_to_shap(*fitted(name, is_wide, False))


def test_deep_trees_on_many_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 40))
    model = make(sk.RandomForestRegressor, n_estimators=2).fit(X, rng.random(1500))
    assert model[0].get_depth() > 20
    assert_equal_to_shap(model, X[:40])


def shapley_values(tree, row):
    """From the definition. `row` has each category as its level's index."""

    def expected(known, node=0):
        children = [tree.children_left[node], tree.children_right[node]]
        if children[0] < 0:
            return tree.value[node].ravel()
        if tree.feature[node] not in known:
            weights = tree.weighted_n_node_samples[children]
            return np.average([expected(known, c) for c in children], 0, weights)
        cell, is_right = row[tree.feature[node]], not tree.missing_go_to_left[node]
        if node in tree.split_levels:
            is_right ^= cell in tree.split_levels[node]
        elif not np.isnan(cell):
            is_right = cell > tree.threshold[node]
        return expected(known, children[int(is_right)])

    n = len(row)
    worth = {
        frozenset(known): expected(known)
        for size in range(n + 1)
        for known in combinations(range(n), size)
    }
    return [
        sum(
            (worth[known | {j}] - worth[known]) / (n * comb(n - 1, len(known)))
            for known in worth
            if j not in known
        )
        for j in range(n)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_they_are_shapley_values_with_categories(seed):
    X, labels, _ = table(is_wide=True, is_frame=True, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 2, len(X))
    model = sk.DecisionTreeClassifier(max_depth=7, random_state=0).fit(
        X, labels, weights
    )
    assert len(model.tree_.split_levels) > 2
    rows = with_unseen_levels(X)[:22]
    coded = rows.copy()
    for name in ("town", "code"):
        levels = pd.Index(sorted(X[name].dropna().unique()))
        places = levels.get_indexer(rows[name]) % (len(levels) + 1)
        coded[name] = np.where(rows[name].isna(), np.nan, places)
    expected = [shapley_values(model.tree_, row) for row in coded.to_numpy(float)]
    assert_allclose(contributions(model, rows).values, expected, atol=1e-12)


def test_rows_threads_and_containers_change_nothing():
    model, X = fitted("GradientBoostingClassifier", True, True)
    whole = contributions(model, X).values
    assert_array_equal(contributions(model, X, n_jobs=3).values, whole)
    assert_array_equal(contributions(model, pl.from_pandas(X)).values, whole)
    for n_rows in (1, 3, 33):
        assert_array_equal(contributions(model, X[-n_rows:]).values, whole[-n_rows:])
    X, y = classes_table()
    X = np.maximum(X, 0).astype(np.float32)
    model = make(sk.RandomForestClassifier).fit(X, y)
    whole = contributions(model, X.astype(float)).values
    assert_array_equal(contributions(model, sparse.csc_array(X)).values, whole)
    assert_array_equal(contributions(model, np.asfortranarray(X)).values, whole)


@pytest.mark.parametrize(
    "cls", [sk.RandomForestRegressor, sk.GradientBoostingRegressor]
)
def test_they_follow_a_warm_start_and_leave_the_pickle_alone(cls):
    X, _, targets = table()
    model = make(cls, warm_start=True).fit(X, targets)
    stored = pickle.dumps(model)
    contributions(model, X)
    assert pickle.dumps(model) == stored
    found = contributions(model.set_params(n_estimators=8).fit(X, targets), X)
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(X))


def test_through_the_calibrated_wrapper():
    X, labels, _ = table(is_frame=True)
    forest = make(sk.BalancedRandomForestClassifier)
    model = sk.CalibratedEnsembleClassifier(forest, cv=2).fit(X, labels)
    found = contributions(model, X)
    totals = found.values.sum(axis=1) + found.base_values
    assert_allclose(totals, link_scores(model, X, "log odds"), atol=1e-10)


@pytest.mark.parametrize(
    "cls", [sk.RandomForestClassifier, sk.GradientBoostingClassifier]
)
def test_they_explain_the_positive_class_and_name_it(cls):
    X, y = classes_table()
    model = sk.CalibratedEnsembleClassifier(make(cls), cv=2)
    inner = model.fit(X, np.array(["repaid", "default"])[y]).estimator_
    for found, explained, label in [
        (contributions(model, X), model, "default"),
        (contributions(model, X, pos_label="repaid"), model, "repaid"),
        (contributions(model.set_params(pos_label="repaid"), X), model, "repaid"),
        (contributions(inner, X), inner, "repaid"),
        (contributions(inner, X, pos_label="default"), inner, "default"),
    ]:
        totals = found.values.sum(axis=1) + found.base_values
        rates = totals if found.output == "probability" else 1 / (1 + np.exp(-totals))
        assert_allclose(
            rates, explained.predict_proba(X)[:, int(label == "repaid")], atol=1e-12
        )
        assert found.pos_label == label
        assert repr(label) in repr(found)
    with pytest.raises(ValueError, match="pos_label"):
        contributions(model, X, pos_label="late")


@pytest.mark.parametrize("is_wide", [False, True])
def test_they_feed_the_plots_of_shap(is_wide):
    plt.switch_backend("agg")
    model, X = fitted("RandomForestClassifier", is_wide, True)
    explanation = contributions(model, X).to_shap()
    explanation = explanation[:, :, 1] if is_wide else explanation
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.bar(explanation, show=False)
    shap.plots.scatter(explanation[:, "town"], show=False)
    plt.close("all")
    axes = shap.plots.waterfall(explanation[0], show=False)
    assert "unseen = town" in [label.get_text() for label in axes.get_yticklabels()]
    plt.close("all")


def test_refusals():
    model, X = fitted("AdaBoostRegressor", False, False)
    with pytest.raises(ValueError, match="weighted median"):
        contributions(model, X)
    model, X = fitted("RandomForestClassifier", False, False)
    with pytest.raises(ValueError, match="X has 2 features"):
        contributions(model, X[:, :2])
    with pytest.raises(ValueError, match="not fitted"):
        contributions(sk.RandomForestClassifier(), X)
    vote = sk.VotingClassifier([("forest", model)]).fit(*classes_table())
    with pytest.raises(ValueError, match="each of its members"):
        contributions(vote, X)
