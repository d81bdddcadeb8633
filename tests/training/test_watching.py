"""Validation scores, callbacks and shortened models, in every booster."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ADDITIVE,
    BOOSTERS,
    CLASSIFIERS,
    GRADIENT,
    HISTOGRAM,
    OWN_ADDITIVE,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    recorder_for,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.exceptions import NotFittedError

import skensemble as se
from skensemble import export, inspection


def tables_for(cls, sizes=(160, 40)):
    X_val, y_val = table_for(cls, sizes, seed=1)
    return *table_for(cls, sizes), {"X_val": X_val, "y_val": y_val}


def scorers_for(cls):
    if cls in CLASSIFIERS:
        return ["average_precision", "neg_brier_score"]
    return ["neg_mean_absolute_error", "r2"]


@each([cls for cls in BOOSTERS if cls not in HISTOGRAM])
def test_scores_are_those_of_each_shorter_model_and_change_nothing(cls):
    (X, y, given), names, seen = tables_for(cls), scorers_for(cls), []
    model = make(cls, scoring=names)
    model.fit(X, y, callback=lambda *call: seen.append(call) or 1, **given)
    assert_same_answers(model, make(cls).fit(X, y), X)
    assert not hasattr(model, "best_iteration_")
    kept = pickle.loads(pickle.dumps(model)).validation_scores_
    assert list(kept) == names
    assert_array_equal(model.validation_score_, kept[names[0]])
    assert [n for n, _ in seen] == [1, 2, 3, 4, 5]
    for n, scores in seen:
        shorter = make(cls, n_estimators=n).fit(X, y)
        expected = {k: metrics.get_scorer(k)(shorter, *given.values()) for k in names}
        assert {name: kept[name][n - 1] for name in names} == pytest.approx(expected)
        if cls in ADDITIVE:
            expected["train_loss"] = shorter.train_score_[-1] / 2  # of a deviance
        else:
            expected["estimator_error"] = shorter.estimator_errors_[-1]
        assert scores == pytest.approx(expected)


@each([cls for cls in BOOSTERS if cls not in HISTOGRAM])
def test_the_first_score_stops_the_fit(cls):
    X, y, given = tables_for(cls, (160, 60))
    peak, rising = iter([1, 3, 2, 2, 9]), iter(range(9))
    scoring = {
        "peak": lambda *_: next(peak),
        "rising": lambda *_: next(rising),
        "undefined": lambda *_: np.nan,
    }
    model = make(cls, n_estimators=9, n_iter_no_change=2, scoring=scoring)
    assert len(model.fit(X, y, **given)) == model.best_iteration_ == 2
    assert model.validation_scores_["rising"].tolist() == [0, 1, 2, 3]


@each(OWN_ADDITIVE)
def test_the_loss_can_be_named_among_other_scores(cls):
    X, y, given = tables_for(cls)
    own = {"n_estimators": 40, "n_iter_no_change": 3, "tol": 0.02}
    alone = make(cls, **own).fit(X, y, **given)
    model = make(cls, scoring=["neg_loss", *scorers_for(cls), "loss"], **own)
    scores = model.fit(X, y, **given).validation_scores_
    assert_array_equal(scores["neg_loss"], alone.validation_scores_["neg_loss"])
    assert_array_equal(scores["loss"], scores["neg_loss"])


@each(BOOSTERS)
def test_a_callback_stops_the_fit_without_a_warning(cls):
    X, y = table_for(cls)
    with warnings.catch_warnings(action="error"):
        model = make(cls).fit(X, y, callback=lambda n, _: np.int64(n) == 3)
    assert_same_answers(model, make(cls, n_estimators=3).fit(X, y), X)


@each(BOOSTERS)
@pytest.mark.parametrize("kind", [ValueError, StopIteration, KeyboardInterrupt])
def test_an_exception_of_a_callback_passes_and_leaves_the_earlier_fit(cls, kind):
    (X, y, given), error = tables_for(cls), kind("enough")

    def callback(n_rounds, _):
        if n_rounds == 3:
            raise error

    model = make(cls).fit(X, y, **given)
    before = answers(model, X), model.validation_score_
    with pytest.raises(kind) as caught:
        model.fit(X[:99], y[:99], callback=callback, **given)
    assert caught.value is error
    assert_array_equal(answers(model, X), before[0])
    assert model.validation_score_ is before[1]


@each(GRADIENT)
def test_a_warm_start_goes_on_counting_beside_a_monitor(cls):
    (X, y, given), rounds, places = tables_for(cls), [], []
    model = make(cls, warm_start=True).fit(X, y).set_params(n_estimators=8)
    model.fit(
        X,
        y,
        monitor=lambda place, *_: places.append(place),
        callback=lambda n, _: rounds.append(n),
        **given,
    )
    assert (rounds, places) == ([6, 7, 8], [5, 6, 7])
    whole = make(cls, n_estimators=8).fit(X, y, **given)
    assert_array_equal(model.validation_score_, whole.validation_score_)


@pytest.mark.parametrize("max_samples", [100, 600], ids=["working set", "draw"])
def test_watching_changes_no_draw_by_gradient(max_samples):
    X, y, given = tables_for(cls := se.GradientBoostingClassifier, (1900, 100))
    own = {"max_samples": max_samples, "n_estimators": 20, "learning_rate": 0.1}
    model = make(cls, **own).fit(X, y, callback=lambda n, _: n == 13, **given)
    assert_same_answers(model, make(cls, **own).fit(X, y).first_rounds(13), X)
    expected = metrics.log_loss(given["y_val"], answers(model, given["X_val"]))
    assert model.validation_score_[-1] == pytest.approx(-expected)


def test_asymboost_can_be_watched():
    X, y, given = tables_for(cls := se.CostSensitiveBoostClassifier)
    assert len(make(cls, rule="asymboost").fit(X, y, **given).validation_score_) == 5


def test_the_progress_bar_shows_the_scores(capsys):
    X, y, given = tables_for(cls := se.RUSBoostClassifier)
    model = make(cls, verbose=1, scoring=scorers_for(cls)).fit(X, y, **given)
    shown = capsys.readouterr().err
    for name, scores in model.validation_scores_.items():
        assert f"{name}={scores[-1]:.4g}" in shown


@pytest.mark.parametrize(
    "scoring", [[], {}, {"f1"}, [len], {"a": 1}, {1: "f1"}, ["f1", "best"], "neg_loss"]
)
def test_bad_scoring_is_refused(scoring):
    X, y, given = tables_for(cls := se.AdaBoostClassifier)
    with pytest.raises(ValueError, match="scoring"):
        make(cls, scoring=scoring).fit(X, y, **given)


def test_a_list_of_callbacks_is_refused():
    with pytest.raises(TypeError, match="callback"):
        make(se.LogitBoostClassifier).fit(*classes_table(), callback=[print])


def awkward_frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_rows, 5)), columns=list("abcde"))
    town, shop = rng.integers(8 + seed, size=n_rows), rng.integers(400, size=n_rows)
    X["town"], X["shop"] = town.astype(str), (shop + 20 * seed).astype(str)
    X["count"] = rng.poisson(3, n_rows)
    is_lacking = rng.random(n_rows) < 0.2
    score = X.sum(axis=1, numeric_only=True) + 3 * (town % 2 + shop % 2 + is_lacking)
    X.loc[is_lacking, "a"] = np.nan
    return X, pd.qcut(score, 3, labels=False).to_numpy()


@each(OWN_ADDITIVE)
def test_many_validation_rows_are_scored_exactly(cls):
    (X, y), (X_val, y_val), seen = awkward_frame(3000, 0), awkward_frame(6000, 1), []
    X_val["b"], X_val["c"] = np.nan, 0.25
    X_val.loc[:40, "d"] = np.resize([np.inf, -np.inf, np.nan], 41)

    def scoring(model, X, _):
        seen.append(answers(model, X))
        return 0

    model = make(cls, scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)
    with warnings.catch_warnings(action="ignore"):  # of the lost column
        for n, found in enumerate(seen, 1):
            assert_allclose(found, answers(model.first_rounds(n), X_val), 1e-13)


@each(BOOSTERS)
def test_the_first_rounds_are_the_model_of_a_shorter_fit(cls):
    X, y = awkward_frame(300, 0)
    own = {"subsample": 0.8} if cls in GRADIENT else {}
    given = {"X_val": X, "y_val": y}
    model = make(cls, n_estimators=7, **own).fit(X, y, **given)
    before, expected = answers(model, X), make(cls, **own).fit(X, y, **given)
    assert len(model.estimators_) == 7
    short = model.first_rounds(5)
    assert short.get_params() == expected.get_params()
    for found in short, pickle.loads(pickle.dumps(short)):
        assert_array_equal(answers(found, X), answers(expected, X))
        assert len(found) == len(found.estimators_) == 5
        for name in dir(expected):
            is_member = name in ("estimator_", "estimators_", "init_")
            if name.endswith("_") and not (name.startswith("_") or is_member):
                np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    short.fit(X[:99], y[:99])
    assert_array_equal(answers(model, X), before)


@each(taking("estimator", among=BOOSTERS))
def test_the_first_rounds_of_outside_members(cls):
    X, y = table_for(cls)
    model, expected = (
        make(cls, estimator=recorder_for(cls), n_estimators=n).fit(X, y) for n in (4, 2)
    )
    assert_same_answers(model.first_rounds(2), expected, X)
    assert model.first_rounds(2).estimator is not model.estimator


@each([se.GradientBoostingClassifier, se.RUSBoostClassifier])
def test_the_first_rounds_export_and_explain(cls):
    pytest.importorskip("onnx")
    X, y = table_for(cls)
    models = make(cls, n_estimators=9).fit(X, y).first_rounds(5), make(cls).fit(X, y)
    first, second = (export.to_onnx(model).graph.node for model in models)
    assert first == second
    assert_array_equal(*(inspection.contributions(m, X).values for m in models))


def test_the_number_of_first_rounds_is_checked():
    model = make(se.GradientBoostingClassifier)
    with pytest.raises(NotFittedError):
        model.first_rounds(1)
    model.fit(*classes_table())
    for n_rounds in 0, -1, 6, 2.0, None:
        with pytest.raises(ValueError, match="from 1 to 5"):
            model.first_rounds(n_rounds)


@pytest.mark.parametrize(
    ("cls", "settings", "metric"),
    [
        (se.GradientBoostingClassifier, {}, "neg_log_loss"),
        (se.LogitBoostClassifier, {}, "neg_log_loss"),
        (
            se.GradientBoostingRegressor,
            {"loss": "absolute_error"},
            "neg_mean_absolute_error",
        ),
        (
            se.HistGradientBoostingRegressor,
            {"loss": "absolute_error"},
            "neg_mean_absolute_error",
        ),
    ],
)
def test_training_and_validation_losses_have_the_usual_scale(cls, settings, metric):
    (X, y, _), seen = tables_for(cls, (160, 60)), []
    model = cls(scoring=["neg_loss", metric], **settings)
    model.fit(X, y, X_val=X, y_val=y, callback=lambda n, s: seen.append(s) or n == 3)
    last = seen[-1]
    assert [last["neg_loss"], -last["train_loss"]] == pytest.approx([last[metric]] * 2)
