"""The plots show the right numbers, and their text fits."""

import subprocess
import sys
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from helpers import (
    ENSEMBLES,
    SAMPLING,
    Recorder,
    UnweightedRecorder,
    classes_table,
    each,
    make,
    table_for,
    takes,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer

import skensemble as se
from skensemble import inspection
from skensemble.inspection import (
    BiasVarianceDisplay,
    ClassBalanceDisplay,
    CostCurveDisplay,
    EnsembleSizeDisplay,
    ImportanceDisplay,
)

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "from skensemble.inspection import ImportanceDisplay\n"
        "ImportanceDisplay([1.0]).plot()"
    )
    command = [sys.executable, "-P", "-c", code]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "skensemble[plot]" in run.stderr


def test_importances_are_ranked_under_their_names():
    X, y = classes_table()
    X = pd.DataFrame(X, columns=["a", "b", "c", "d"])
    model = make(se.RandomForestClassifier, n_estimators=20).fit(X, y)
    display = ImportanceDisplay.from_estimator(
        model, X, y, max_features=3, random_state=0
    )
    result = inspection.oob_permutation_importance(model, X, y, random_state=0)
    top = pd.Series(result.importances_mean, X.columns).nlargest(3)
    assert [text.get_text() for text in display.ax_.get_yticklabels()] == [*top.index]
    assert_allclose([bar.get_width() for bar in display.bars_], top)


@pytest.mark.parametrize(
    "model",
    [
        se.GradientBoostingClassifier(n_estimators=20),
        se.RUSBoostClassifier(n_estimators=20),
        se.CalibratedEnsembleClassifier(se.RandomForestClassifier(20), cv=2),
        se.AutoEnsembleClassifier(),
    ],
)
def test_importances_of_other_models(model):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=[*"abc"])
    y = np.where(X.b + X.c / 2 > 1, "bad", "good")
    model.set_params(random_state=0).fit(X[:250], y[:250])
    X, y = X[250:], y[250:]
    shuffled = ImportanceDisplay.from_estimator(
        model, X, y, n_repeats=9, random_state=0
    )
    theirs = permutation_importance(model, X, y, scoring="roc_auc", random_state=0)
    assert_allclose(
        shuffled.importances.mean(axis=1), theirs.importances_mean, atol=0.05
    )
    for display in (
        shuffled,
        ImportanceDisplay.from_estimator(model, X, y, scoring="average_precision"),
        ImportanceDisplay.from_estimator(model, X),
    ):
        assert [text.get_text() for text in display.ax_.get_yticklabels()] == [*"bca"]


def test_importances_of_a_boosted_regressor():
    X, _ = classes_table()
    model = se.GradientBoostingRegressor().fit(X, X[:, 2])
    display = ImportanceDisplay.from_estimator(model, X, X[:, 2], random_state=0)
    assert_allclose(display.importances.mean(axis=1), [0, 0, 2, 0], atol=0.2)


def test_dollar_signs_are_not_mathematics():
    ImportanceDisplay([1.0], ["from $1_ to $^"]).plot().figure_.canvas.draw()


def test_bias_and_variance_bars():
    X, y = classes_table()
    models = {"tree": se.DecisionTreeClassifier(), "linear": LogisticRegression()}
    rows, options = (X[:100], y[:100], X[100:], y[100:]), {"n_rounds": 3}
    display = BiasVarianceDisplay.from_estimator(
        models, *rows, random_state=1, **options
    )
    last = inspection.bias_variance(models["linear"], *rows, random_state=1, **options)
    widths = [bars[1].get_width() for bars in display.bars_]
    assert_allclose(widths, [last.loss, last.bias, last.net_variance])


@each(ENSEMBLES)
def test_the_size_curve_ends_at_the_models_score(cls):
    model = make(cls).fit(*table_for(cls))
    X, y = table_for(cls, seed=1)
    scoring = "neg_brier_score" if is_classifier(model) else "r2"
    line = EnsembleSizeDisplay.from_estimator(model, X, y, scoring=scoring).line_
    assert_array_equal(line.get_xdata(), np.arange(len(model)) + 1)
    assert line.get_ydata()[-1] == pytest.approx(get_scorer(scoring)(model, X, y))


@pytest.mark.parametrize(
    "model",
    [
        make(se.RandomForestClassifier),
        make(se.AdaBoostClassifier),
        make(se.EasyEnsembleClassifier),
        make(
            se.EasyEnsembleClassifier,
            estimator=sklearn.ensemble.AdaBoostClassifier(n_estimators=3),
        ),
    ],
)
def test_a_point_of_the_size_curve_is_a_smaller_ensemble(model):
    rows, new = classes_table(), classes_table(seed=1)
    display = EnsembleSizeDisplay.from_estimator(
        model.fit(*rows), *new, scoring="neg_brier_score"
    )
    smaller = clone(model).set_params(n_estimators=3).fit(*rows)
    assert_allclose(display.scores[2], get_scorer("neg_brier_score")(smaller, *new))


def test_the_out_of_bag_curve_ends_at_oob_score():
    X, y = table_for(se.RandomForestRegressor)
    model = make(se.RandomForestRegressor, n_estimators=150, oob_score=True).fit(X, y)
    display = EnsembleSizeDisplay.from_estimator(model, X, y, out_of_bag=True)
    assert (len(display.sizes), display.sizes[-1]) == (100, 150)
    assert display.scores[-1] == pytest.approx(model.oob_score_)


def assert_counts_are_what_members_got(model, weights=None):
    X, y = classes_table((150, 40, 20))
    model.fit(X, y, weights)
    got = [np.bincount(member.y_, minlength=3) for member in model]
    assert_array_equal(ClassBalanceDisplay.from_estimator(model, X, y).counts, got)


@pytest.mark.parametrize("weights", [None, np.arange(210) % 3])
@each([c for c in SAMPLING if takes(c, "estimator") and takes(c, "class_weight")])
def test_class_counts(cls, weights):
    # Plain bagging hands on repeats as weights, which this member would not count.
    member = Recorder()
    if cls is se.BaggingClassifier:
        member, weights = UnweightedRecorder(), None
    options = {}
    if takes(cls, "balancing_schedule"):
        options = {"balancing_schedule": "progressive"}
    assert_counts_are_what_members_got(make(cls, estimator=member, **options), weights)


@pytest.mark.parametrize("schedule", ["uniform", "progressive"])
@pytest.mark.parametrize(
    ("way", "name"),
    [("over", "SMOTE"), ("over", "ADASYN"), ("under", "RandomUnderSampler")],
)
@each([se.BalancedBaggingClassifier, se.ResampleBoostClassifier])
def test_class_counts_of_outside_samplers(cls, way, name, schedule):
    sampler = getattr(pytest.importorskip(f"imblearn.{way}_sampling"), name)()
    assert_counts_are_what_members_got(
        make(cls, estimator=Recorder(), sampler=sampler, balancing_schedule=schedule)
    )


@pytest.mark.parametrize("pos_label", ["a", "b"])
def test_each_cost_is_that_of_its_threshold(pos_label):
    X, codes = classes_table()
    y, weights = np.array(["a", "b"])[codes], 1 + np.arange(len(X)) % 3
    model = se.RandomForestClassifier(8, random_state=0).fit(X[::2], y[::2])
    matrix = np.array([[0.5, 2], [9, -1]])
    display = CostCurveDisplay.from_estimator(
        model, X, y, cost_matrix=matrix, pos_label=pos_label, sample_weight=weights
    )
    positive = "ab".index(pos_label)
    scores = model.predict_proba(X)[:, positive]
    for threshold, cost in zip(display.thresholds, display.costs, strict=True):
        predicted = np.where(scores >= threshold, positive, 1 - positive)
        assert_allclose(cost, np.average(matrix[codes, predicted], weights=weights))
    assert display.best_cost_ == display.costs.min()


def test_the_calibrated_wrapper_brings_its_costs_and_threshold():
    X, y = classes_table()
    matrix = np.array([[0, 1], [4, 0]])
    model = se.CalibratedEnsembleClassifier(LogisticRegression(), cost_matrix=matrix)
    display = CostCurveDisplay.from_estimator(model.fit(X, y), X, y)
    assert display.threshold == pytest.approx(0.2)
    cost = display.costs[np.searchsorted(display.thresholds, display.threshold)]
    assert cost == pytest.approx(matrix[y, model.predict(X)].mean())


def test_the_dip_of_a_cost_curve_fills_the_plot():
    X, y = classes_table((20000, 60), shift=1.5)
    model = LogisticRegression().fit(X, y)
    costs = {"miss": 50, "false_alarm": 1}
    display = CostCurveDisplay.from_estimator(model, X, y, cost_matrix=costs)
    ax, best = display.ax_, (display.best_threshold_, display.best_cost_)
    points = [best, (best[0] * 4, display.costs[-1])]
    low, high = (ax.transData - ax.transAxes).transform(points)
    assert 0.1 < low[0] < high[0] - 0.1 < 0.9
    assert 0 < low[1] < high[1] - 0.5 < 0.5
    CostCurveDisplay([0.5, 0.9, 1], [9, 5, 8]).plot(ax)
    assert ax.get_xlim()[0] < best[0] < 0.9 < ax.get_xlim()[1]
    assert ax.get_ylim()[0] < best[1] < 8 < ax.get_ylim()[1]


@pytest.mark.parametrize("own_axes", [False, True])
def test_the_boxes_of_a_tree_lie_apart_and_inside(own_axes):
    X, y = classes_table([20] * 25)
    names = [f"a long name in $ or $_ for column number {i}" * 2 for i in range(4)]
    tree = se.DecisionTreeClassifier(max_leaf_nodes=9).fit(X, y)
    ax = plt.subplots()[1] if own_axes else None
    ax = inspection.plot_tree(tree, feature_names=names, max_depth=None, ax=ax)
    ax.figure.canvas.draw()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(boxes) == 17
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_refusals():
    X, y = classes_table((100, 60, 40))
    booster = make(se.AdaBoostClassifier).fit(X, y)
    with pytest.raises(ValueError, match="two classes"):
        CostCurveDisplay.from_estimator(booster, X, y)
    with pytest.raises(TypeError, match="estimators_samples_"):
        ClassBalanceDisplay.from_estimator(booster, X, y)
    with pytest.raises(TypeError, match="out-of-bag"):
        EnsembleSizeDisplay.from_estimator(booster, X, y, out_of_bag=True)
    tree = se.DecisionTreeRegressor().fit(np.arange(300)[:, None], np.arange(300))
    with pytest.raises(ValueError, match="Lower max_depth"):
        inspection.plot_tree(tree, max_depth=None)
