"""Drawing rows by their gradients, in each round and for a working set."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.metrics import log_loss

import skensemble as se
from skensemble._engine.common.thread_pool import ThreadPool
from skensemble._engine.gbdt.importance_sampling import (
    count_importances,
    draw_by_importance,
)
from skensemble._training.gradient_sampling import chances_for

# Of 20,000 rows, the first makes a working set, and the second draws from all rows.
SIZES = pytest.mark.parametrize("size", [900, 6000])


def table(n_rows=20_000, n_classes=2, seed=0):
    """Also return the true probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    scores = np.column_stack([np.zeros(n_rows), 1.5 * X[:, : n_classes - 1] - 5])
    chances = softmax(scores, axis=1)
    return X, (rng.random((n_rows, 1)) > chances.cumsum(axis=1)).sum(axis=1), chances


def as_frame(X):
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame.loc[X[:, 3] > 1, "a"] = np.nan
    frame["few"] = pd.Categorical((X[:, 0] + X[:, 4]).round())
    frame["many"] = pd.Categorical((40 * (X[:, 0] + X[:, 2])).round())
    return frame


def booster(**options):
    return se.GradientBoostingClassifier(
        **{"n_estimators": 40, "max_depth": 3, "random_state": 0} | options
    )


def drawn_rows(model):
    return np.mean([tree.tree_.n_node_samples[0] for tree in model.estimators_.flat])


@pytest.mark.parametrize("size", [300, 5000, 19_000])
def test_a_draw_has_its_size_and_gives_unbiased_sums(size):
    importances = np.random.default_rng(0).lognormal(0, 2, 20_000).astype(np.float32)
    chances = chances_for(count_importances(importances), size)
    draws = [
        draw_by_importance(ThreadPool(), importances, *chances, k) for k in range(400)
    ]
    assert np.mean([len(rows) for rows, _ in draws]) == pytest.approx(size, rel=0.03)
    for values in importances, np.ones(20_000), np.arange(20_000) % 7 == 0:
        sums = [values[rows] @ weights for rows, weights in draws]
        assert abs(np.mean(sums) - values.sum()) < 4 * np.std(sums) / 20


def test_draws_of_different_keys_and_rows_are_independent():
    ones, is_drawn = np.ones(100_000, dtype=np.float32), np.zeros((6, 100_000))
    for key, marks in enumerate(is_drawn):
        marks[draw_by_importance(ThreadPool(), ones, 0.3, 0, key)[0]] = 1
    shifted = [np.roll(is_drawn[0], lag) for lag in (1, 2, 16, 2048)]
    assert_allclose(np.corrcoef([*is_drawn, *shifted]), np.eye(10), atol=0.015)


def test_partitions_draw_the_rows_of_the_whole():
    importances = np.random.default_rng(0).random(9000, dtype=np.float32)
    whole, _ = draw_by_importance(ThreadPool(), importances, 0.2, 0.01, 5)
    part, _ = draw_by_importance(ThreadPool(), importances[777:], 0.2, 0.01, 5, 777)
    assert_array_equal(part + 777, whole[whole >= 777])


def test_only_large_tables_with_a_rare_class_are_drawn_from():
    X, y, _ = table(60_000)
    few = {"n_estimators": 2}
    assert drawn_rows(booster(**few).fit(X, y)) < 12_000
    assert drawn_rows(booster(**few, subsample=1).fit(X, y)) == 60_000
    assert drawn_rows(booster(**few, min_samples_leaf=0.01).fit(X, y)) == 60_000
    assert drawn_rows(booster(**few).fit(X, X[:, 0] > 0)) == 60_000
    assert drawn_rows(booster(**few).fit(X[:40_000], y[:40_000])) == 40_000
    assert drawn_rows(se.GradientBoostingRegressor(**few).fit(X, y)) == 60_000


@SIZES
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, as_frame, sparse.csr_array])
def test_probabilities_are_those_of_all_rows(size, n_classes, form):
    (X, y, _), (new, truth, chances) = (table(20_000, n_classes, s) for s in (0, 1))
    model = booster(max_samples=size).fit(form(X), y)
    assert drawn_rows(model) == pytest.approx(size, rel=0.1)
    drawn = model.predict_proba(form(new))
    whole = booster(subsample=1.0).fit(form(X), y).predict_proba(form(new))
    assert log_loss(truth, drawn) < 1.02 * log_loss(truth, whole)
    assert_allclose(drawn.mean(axis=0), chances.mean(axis=0), rtol=0.15)


@SIZES
@pytest.mark.parametrize("loss", ["log_loss", "exponential", "focal"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weights_count_as_on_all_rows(size, loss, class_weight):
    X, y, _ = table()
    weights = np.where(y, 1, np.where(X[:, 1] > 0, 50, 2))
    options = {"loss": loss, "class_weight": class_weight}
    drawn, whole = (
        booster(**options, **rows).fit(X, y, weights).predict_proba(X)[:, 1]
        for rows in ({"max_samples": size}, {"subsample": 1.0})
    )
    for is_heavy in X[:, 1] > 0, X[:, 1] < 0:
        assert drawn[is_heavy].mean() == pytest.approx(whole[is_heavy].mean(), rel=0.2)


@SIZES
@pytest.mark.parametrize("n_classes", [2, 3])
def test_threads_warm_starts_and_monitors_change_no_model(size, n_classes, monkeypatch):
    monkeypatch.setattr("skensemble._training.gradient_step._CELLS_FOR_A_THREAD", 1)
    X, y, _ = table(n_classes=n_classes)
    X, options = as_frame(X), {"max_samples": size, "max_depth": 7}
    expected = booster(**options).fit(X, y).predict_proba(X)
    warm = booster(**options, warm_start=True)
    for n_rounds in 2, 13, 14, 40:
        warm.set_params(n_estimators=n_rounds).fit(X, y)
    watched = booster(**options).fit(X, y, monitor=lambda *_: False)
    for model in warm, watched, booster(**options, n_jobs=3).fit(X, y):
        assert_array_equal(model.predict_proba(X), expected)


@SIZES
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, "frame"])
def test_the_scores_of_undrawn_rows_are_the_predictions(size, form):
    X, y, _ = table()
    X = as_frame(X).drop(columns="many") if form == "frame" else form(X * (X > -0.5))
    shown = []
    model = booster(max_samples=size, max_depth=None, min_samples_leaf=1).fit(
        X, y, monitor=lambda _, __, state: shown.append(state["raw_predictions"])
    )
    assert_array_equal(shown[-1][:, 0], model.decision_function(X))
    assert model.train_score_[5] == pytest.approx(
        2 * log_loss(y, list(model.staged_predict_proba(X))[5]), rel=0.15
    )


@SIZES
def test_constraints_and_early_stopping_hold(size):
    X, y, _ = table()
    options = {"n_estimators": 500, "n_iter_no_change": 5, "max_depth": 6}
    model = booster(max_samples=size, monotonic_cst=[1, 0, 0, 0, -1], **options).fit(
        X, y
    )
    assert 10 < model.n_estimators_ < 200
    for column, step in (0, 0.3), (4, -0.3):
        moved = model.decision_function(X + step * np.eye(5)[column])
        assert (moved >= model.decision_function(X)).all()


@SIZES
def test_a_first_missing_value_goes_where_most_real_rows_go(size):
    X, y, _ = table()
    model = booster(max_samples=size, max_features=None).fit(X, y)
    assert model.predict_proba(np.full((1, 5), np.nan))[0, 1] < y.mean()


def test_a_draw_of_one_row_fits():
    X, y, _ = table(2000)
    assert np.isfinite(booster(max_samples=1).fit(X, y).predict_proba(X)).all()


@pytest.mark.parametrize("other", [{"subsample": 0.5}, {"sampling_strategy": "auto"}])
def test_max_samples_is_not_ignored(other):
    with pytest.raises(ValueError, match="max_samples is the size"):
        booster(max_samples=100, **other).fit(*table(500)[:2])


def test_leaves_that_fit_only_the_draw_get_the_steps_of_all_rows():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((6000, 5)), rng.random(6000) < 0.1
    model = se.GradientBoostingClassifier(
        n_estimators=1, max_samples=1200, l2_regularization=5, random_state=0
    ).fit(X, y)
    leaves, rate = model.apply(X).ravel().astype(int), y.mean()
    gradients = np.bincount(leaves, y - rate)
    steps = gradients / (np.bincount(leaves) * rate * (1 - rate) + 5)
    assert_allclose(model.estimators_[0, 0].predict(X), steps[leaves], atol=1e-9)
