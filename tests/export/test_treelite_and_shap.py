"""Exported models, run by treelite and shap."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import shap
import treelite
from export_helpers import (
    MEANS_OF_BOOSTERS,
    MEDIANS,
    families,
    fitted,
    shops_and_grades,
)
from helpers import ON_ENGINE, answers, classes_table, each, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as sk
from skensemble.export import encode, to_onnx, to_shap, to_treelite

NOT_SUMS = MEDIANS + MEANS_OF_BOOSTERS


def assert_same_in_treelite(model, X, rows):
    expected = answers(model, X)
    found = treelite.gtil.predict(to_treelite(model), rows, nthread=1)
    assert_allclose(found.reshape(expected.shape), expected, rtol=1e-9, atol=1e-6)


@families(without=NOT_SUMS)
@pytest.mark.parametrize("is_frame", [False, True])
def test_treelite(name, is_wide, is_frame):
    model, X = fitted(name, is_wide, is_frame)
    assert_same_in_treelite(model, X, encode(model, X) if is_frame else X)


@each([cls for cls in ON_ENGINE if cls.__name__ not in NOT_SUMS])
def test_treelite_with_many_levels_and_ranks(cls):
    model, X = shops_and_grades(cls)
    assert_same_in_treelite(model, X, encode(model, X))


def test_treelite_reads_numbered_levels_as_they_are():
    X, y = classes_table()
    X[:, 0] = 7 * np.round(np.abs(X[:, 0]) * 2)
    model = make(sk.RandomForestClassifier, categorical_features=[0]).fit(X, y)
    X[::5, 0] += 1
    assert_same_in_treelite(model, X, X)
    with pytest.raises(ValueError, match="the category 0 has others"):
        to_treelite(model.fit(X - 1, y))


def test_encode():
    X = pd.DataFrame({"town": ["b", "a"], "day": pd.to_datetime([0, 2], unit="D")})
    model = sk.DecisionTreeRegressor().fit(X, [0, 1])
    assert_array_equal(encode(model, X.assign(town=["b", "c"])), [[1, 0], [2, 172800]])
    assert_array_equal(encode(model, X.assign(town=["b", None]))[:, 0], [1, np.nan])
    assert_array_equal(encode(model.fit(np.eye(2), [0, 1]), sparse.eye(2)), np.eye(2))


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RUSBoostClassifier"])
def test_shap_explains_probabilities_against_a_background(name):
    X, y = classes_table()
    model = make(getattr(sk, name)).fit(X, y)
    explainer = shap.TreeExplainer(to_shap(model), X[:50], model_output="probability")
    totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(totals, model.predict_proba(X)[:, 1], atol=1e-5)


def assert_adds_up(exported, model, X, background):
    explainer = shap.TreeExplainer(exported, background)
    totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(totals, model.predict(X), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("has_background", [False, True])
def test_shap_on_rows_halfway_between_training_values(dtype, has_background):
    rng = np.random.default_rng(0)
    X = (rng.integers(-300, 300, (900, 3)) / [10, 100, 1000]).astype(dtype)
    model = make(sk.RandomForestRegressor).fit(X[:300], rng.random(300))
    assert_adds_up(to_shap(model), model, X, X[-20:] if has_background else None)


def test_shap_with_background_rows_is_exact_on_large_values_or_refuses():
    rng = np.random.default_rng(0)
    steps, y = rng.integers(0, 200, (300, 1)), rng.random(300)
    hours, seconds = 1.7e9 + 7 + 3600 * steps, 1.7e9 + steps
    model = make(sk.RandomForestRegressor).fit(hours[:100], y[:100])
    assert_adds_up(to_shap(model, hours), model, hours, hours[:20])
    model.fit(seconds, y)
    assert_adds_up(to_shap(model), model, seconds, None)
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_shap(model, seconds)
    with pytest.raises(ValueError, match="too coarse for column 0"):
        shap.TreeExplainer(to_shap(model), seconds[:20])


@pytest.mark.parametrize("digits", [8, 17])
def test_shap_on_a_rescaled_grid(digits):
    rng = np.random.default_rng(0)
    X = ((rng.integers(300, size=(600, 1)) / 100 + 50 - 51.3) / 0.97).round(digits)
    model = make(sk.RandomForestRegressor).fit(X[:200], rng.random(200))
    with pytest.raises(ValueError, match=r"try to_shap\(model, X\)"):
        shap.TreeExplainer(to_shap(model), X[:20])
    assert_adds_up(to_shap(model, X), model, X, X[:20])


def test_shap_refuses_background_rows_for_a_tree_that_it_cannot_number():
    X = np.arange(17_000.0)[:, None]
    model = sk.DecisionTreeRegressor().fit(X, X[:, 0])
    with pytest.raises(ValueError, match="32,768 nodes"):
        shap.TreeExplainer(to_shap(model), X[:20])


@pytest.mark.parametrize("export", [to_shap, to_treelite])
def test_what_is_no_sum_of_trees_is_refused(export):
    for name in NOT_SUMS:
        why = "weighted median" if name in MEDIANS else "several boosters"
        with pytest.raises(ValueError, match=why):
            export(fitted(name, False, False)[0])
    X, y = classes_table()
    forest = make(sk.RandomForestClassifier)
    with pytest.raises(ValueError, match="use to_onnx"):
        export(sk.CalibratedEnsembleClassifier(forest, cv=2).fit(X, y))
    with pytest.raises(ValueError, match="last step"):
        export(make_pipeline(StandardScaler(), forest).fit(X, y))


def test_shap_refuses_splits_of_categories():
    with pytest.raises(ValueError, match=r"category '(town|code)'.*contributions"):
        to_shap(fitted("RandomForestClassifier", False, True)[0])


@pytest.mark.parametrize("export", [to_onnx, to_shap, to_treelite])
@pytest.mark.parametrize("categories", [None, ["id"]])
def test_columns_that_float64_would_merge_are_refused(export, categories):
    X = pd.DataFrame({"id": 2**60 + np.arange(20)})
    model = sk.DecisionTreeClassifier(categorical_features=categories)
    with pytest.raises(ValueError, match="'id' has values that float64 cannot"):
        export(model.fit(X, np.arange(20) > 9))


def test_the_tools_are_optional():
    code = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "shap", "skl2onnx", "treelite"]))
import skensemble.export, skensemble.inspection
tree = skensemble.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
skensemble.inspection.contributions(tree, [[0]])
"""
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
