"""Boosting and calibration on tables in partitions."""

import os
import pickle
import signal
from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from constraint_helpers import loans, obeys, scores_of, sets_of, steps_along, target_for
from distributed import get_task_stream
from helpers import (
    HISTOGRAM,
    Recorder,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    random_weights,
    table_for,
    takes,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import r2_score, recall_score, roc_auc_score
from sklearn.model_selection import KFold

import skensemble as se
import skensemble.dask as sd
from skensemble.dask import _fit

Gradient, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
RUSBoost, SelfPaced = se.RUSBoostClassifier, se.SelfPacedEnsembleClassifier
Calibrated = se.CalibratedEnsembleClassifier
BOOSTERS = [Gradient, Regressor, RUSBoost, SelfPaced]


@pytest.fixture(autouse=True)
def without_threads(request):
    uses_cluster = "client" in request.fixturenames
    with dask.config.set({} if uses_cluster else {"scheduler": "sync"}):
        yield


def chunked(array, rows=700):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def drawing(**parameters):
    """Gradient boosting that has a working set in memory too."""
    return make(Gradient, max_samples=300, learning_rate=0.2, **parameters)


def shops(n_rows=4000):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(300, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "shop": [f"shop {each}" for each in shop],
            "kind": pd.Categorical(rng.choice(list("abcdefghijkl"), n_rows)),
            "x": np.where(rng.random(n_rows) < 0.1, np.nan, x),
        }
    )
    is_rare = 3 * (shop % 9 == 0) + x + rng.normal(size=n_rows) > 3
    return X, pd.Series(np.where(is_rare, "rare", "usual"))


@pytest.mark.parametrize("sizes", [(3800, 200), (3700, 200, 100), (3995, 5)])
@pytest.mark.parametrize("parameters", [{}, {"n_iter_no_change": 2, "max_bins": 20}])
def test_gradient_boosting_gives_the_model_of_a_fit_in_memory(sizes, parameters):
    X, y = classes_table(sizes)
    X, y = X[np.argsort(y)], np.sort(y)
    local = drawing(**parameters).fit(X, y)
    model = sd.fit(clone(local), chunked(X), chunked(y, 450))
    assert_same_answers(model, local, X)
    assert vars(model).keys() == vars(local).keys()


def test_values_that_the_sample_for_the_bins_misses():
    rng = np.random.default_rng(0)
    X, y = classes_table((29_000, 1000), n_columns=5)
    X[:, 0] *= (rng.random(len(y)) < 0.02) | (y == 1) & (rng.random(len(y)) < 0.1)
    X[:, 2] = np.where(rng.random(len(y)) < 0.001, X[:, 2], np.nan)
    X[:, 3], X[5, 1] = rng.random(len(y)) < 0.0001, np.inf
    model = sd.fit(drawing(), chunked(X, 9000), y)
    assert_array_equal(answers(model, X), answers(drawing().fit(X, y), X))


@pytest.mark.parametrize("is_weighted", [False, True])
def test_frames_and_weights_give_the_model_of_a_fit_in_memory(is_weighted):
    X, y = shops()
    weights = None
    if is_weighted:
        weights = np.arange(len(y)) % 4
        weights[:1500], y[0] = 0, "only where the weight is 0"
    table = dd.from_pandas(X.assign(y=y), npartitions=3)
    model = sd.fit(drawing(), table[list(X)], table["y"], weights)
    assert b"dask" not in pickle.dumps(model)
    assert model.classes_.tolist() == ["rare", "usual"]
    assert_array_equal(answers(model, X), answers(drawing().fit(X, y, weights), X))


@each([Gradient, RUSBoost, SelfPaced])
def test_an_encoder_of_a_sample_does_not_leak(cls):
    X, y = shops(12_000)
    old, new = slice(8000), slice(8000, None)
    fits = [
        sd.fit(
            make(cls), dd.from_pandas(X[old], npartitions=n), y[old], max_bytes=10**5
        )
        for n in (1, 3)
    ]
    assert_array_equal(answers(fits[0], X), answers(fits[1], X))
    stored, is_rare = pickle.loads(pickle.dumps(fits[0])), y[new] == "rare"
    local = make(cls).fit(X[old], y[old])
    ours, theirs = (
        roc_auc_score(is_rare, m.predict_proba(X[new])[:, 0]) for m in (stored, local)
    )
    assert ours > theirs - 0.05


@each(BOOSTERS)
def test_the_partitions_change_nothing(cls):
    X, y = table_for(cls, (3700, 200, 100))
    weights = random_weights(len(y)) ** 6
    weights[::7] = 0
    model = make(cls) if cls is SelfPaced else make(cls, n_iter_no_change=3)
    first, second = (
        sd.fit(clone(model), chunked(X, a), chunked(y, b), w, max_bytes="40kB")
        for a, b, w in [(4000, 900, weights), (1100, 4000, chunked(weights, 333))]
    )
    assert_same_answers(first, second, X)


@each([Gradient, RUSBoost, SelfPaced])
def test_a_killed_worker_changes_nothing(client, cls, monkeypatch):
    X, y = classes_table((3800, 200))
    model, rounds = make(cls, n_estimators=6), count()
    with dask.config.set(scheduler="sync"):
        expected = sd.fit(clone(model), chunked(X, 4000), y, max_bytes="40kB")

    def kill_in_the_fifth_round():
        if next(rounds) == 4:
            # Work stealing copies some partitions, and a copied one would not be lost.
            copies = [v for k, v in client.who_has().items() if "_bin-" in str(k)]
            for pid in client.run(os.getpid, workers=min(copies, key=len)).values():
                os.kill(pid, signal.SIGKILL)

    hook = "skensemble._training.boosting_loop.raise_if_cancelled"
    monkeypatch.setattr(hook, kill_in_the_fifth_round)
    with get_task_stream(client) as stream:
        sd.fit(model, chunked(X, 1000), chunked(y, 1000), max_bytes="40kB")
    assert_same_answers(model, expected, X)
    n_binned = sum(str(task["key"]).startswith("_bin-") for task in stream.data)
    assert 4 < n_binned <= 8


@pytest.mark.parametrize("loss", ["squared_error", "huber", "quantile", "poisson"])
@pytest.mark.parametrize("unit", [1e-4, 1e6])
def test_a_regressor_on_a_working_set(loss, unit):
    X, y = table_for(Regressor, (8000, 2000))
    y = unit * np.exp(y / 3)
    model = Regressor(loss=loss, n_estimators=20, learning_rate=0.3, random_state=0)
    drawn = sd.fit(clone(model), chunked(X, 5000), y, max_bytes="100kB")
    assert max(tree.tree_.n_node_samples[0] for tree in drawn.estimators_.flat) < 3100
    assert r2_score(model.fit(X, y).predict(X), drawn.predict(X)) > 0.9


def test_a_table_within_the_budget_is_used_whole():
    X, y = table_for(Regressor, (1500, 500))
    X, weights = X.round(1), random_weights(2000)
    model = sd.fit(make(Regressor), chunked(X), y, weights)
    assert_allclose(model.predict(X), make(Regressor).fit(X, y, weights).predict(X))


def test_class_weights_and_a_random_share():
    X, y = classes_table((3800, 200))
    model = drawing(class_weight="balanced")
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(sd.fit(model, chunked(X), y).predict_proba(X), expected, atol=1e-6)
    model = sd.fit(make(Gradient, subsample=0.5), chunked(X), y)
    assert model[0, 0].tree_.n_node_samples[0] == 2000
    assert len(model.oob_scores_) == 5


def test_light_rows_are_learnt():
    X, y = classes_table((1500, 500), shift=4)
    X[:, 3] = is_light = np.arange(2000) % 2
    y = y ^ is_light
    model = sd.fit(
        make(Gradient, n_estimators=10, max_features=None),
        chunked(X),
        y,
        1e-9**is_light,
    )
    assert (model.predict(X) == y)[is_light == 1].mean() > 0.9


@pytest.mark.parametrize("sizes", [(1800, 200), (1700, 200, 100)])
@pytest.mark.parametrize("algorithm", ["M2", "SAMME"])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_rusboost_weighs_all_rows_by_their_raw_values(sizes, algorithm, splitter):
    (X, y), given = classes_table(sizes), np.arange(2000) % 5.0
    tree = se.DecisionTreeClassifier(max_depth=4, splitter=splitter)
    model = make(
        RUSBoost, estimator=tree, algorithm=algorithm, class_weight={1: 2, 0: 1, 2: 1}
    )
    sd.fit(model, chunked(X), y, given)

    k, class_sizes = len(sizes), np.bincount(y[given > 0])
    weights = given * np.where(y == 1, 2, 1)
    # M2 divides out a bag's share of a class beyond both its table's and the even one.
    totals = np.bincount(y, weights)
    of_bag, of_table = (each / each.sum() for each in (totals / class_sizes, totals))
    bounds = np.minimum(of_table, 1 / k), np.maximum(of_table, 1 / k)
    excess = of_bag / of_bag.clip(*bounds)
    if algorithm == "SAMME":
        weights = (weights / class_sizes[y])[:, None]
    else:
        weights = weights[:, None] * (y[:, None] != np.arange(k))
    rounds = model, model.estimator_errors_, model.estimators_samples_
    for member, error, rows in zip(*rounds, strict=True):
        weights /= weights.sum()
        assert_array_equal(np.bincount(y[rows]), class_sizes.min())
        assert given[rows].all()
        proba = member.predict_proba(X)
        if algorithm == "SAMME":
            losses, in_bag = (proba.argmax(axis=1) != y)[:, None], 1
        else:
            proba /= excess
            proba /= proba.sum(axis=1, keepdims=True)
            losses = (1 - proba[np.arange(2000), y, None] + proba) / 2
            in_bag = weights[rows].sum()
        assert error == pytest.approx((weights * losses).sum(), rel=1e-9)
        assert member.tree_.weighted_n_node_samples[0] == pytest.approx(
            in_bag, rel=1e-5
        )
        odds = (1 - error) / error * (k - 1 if algorithm == "SAMME" else 1)
        weights = weights * odds**losses


def test_rusboost_draws_a_useless_round_again():
    X, y = np.ones((200, 2)), np.arange(200) % 4 == 0
    with pytest.warns(UserWarning, match="kept 1 of 5"):
        sd.fit(make(RUSBoost), chunked(X, 200), y)


@pytest.mark.parametrize("replacement", [False, True])
def test_the_last_self_paced_bag_is_even_over_the_bins_of_hardness(replacement):
    X, y = classes_table((5700, 300))
    tree = se.DecisionTreeClassifier()
    model = make(SelfPaced, estimator=tree, n_estimators=4, k_bins=4)
    sd.fit(model.set_params(replacement=replacement), chunked(X, 2500), y)
    n_wrong = sum(member.predict(X) != y for member in model[:3])
    rows = model.estimators_samples_[3]
    assert_array_equal(np.bincount(n_wrong[rows[y[rows] == 0]]), [75] * 4)
    assert np.count_nonzero(y[rows]) == 300


@each([Gradient, RUSBoost])
def test_early_stopping_on_given_rows(cls):
    (X, y), (X_val, y_val) = classes_table((1800, 200)), classes_table(seed=1)
    model = make(cls, n_estimators=50, n_iter_no_change=2)
    sd.fit(model, chunked(X), y, X_val=X_val, y_val=y_val)
    assert len(model) == model.best_iteration_ < len(model.validation_score_) < 50
    lazy = sd.fit(clone(model), chunked(X), y, X_val=chunked(X_val, 70), y_val=y_val)
    assert_array_equal(lazy.validation_score_, model.validation_score_)


@each([Gradient, RUSBoost])
def test_a_callback_sees_the_scores_and_stops_the_fit(cls):
    (X, y), (X_val, y_val) = classes_table((1800, 200)), classes_table(seed=1)
    model, seen = make(cls, scoring=["roc_auc", "f1"]), []

    def callback(n_rounds, scores):
        seen.append(scores["f1"])
        return n_rounds == 3

    sd.fit(model, chunked(X), y, X_val=X_val, y_val=y_val, callback=callback)
    assert len(model) == 3
    assert model.validation_scores_["f1"].tolist() == seen
    with pytest.raises(ValueError, match="callback"):
        sd.fit(se.RandomForestClassifier(), chunked(X), y, callback=callback)


def test_a_bounded_hold_out_keeps_the_class_rates():
    X, y = classes_table((19_500, 500))
    model = make(Gradient, n_iter_no_change=2, validation_fraction=0.5)
    sd.fit(model, chunked(X, 8000), y, max_bytes="64kB")
    assert "sample of 2,000 of the 20,000 rows" in model.holdout_
    assert model.init_.class_prior_[1] == pytest.approx(0.025, rel=0.05)


@pytest.mark.parametrize(
    ("member", "cv"), [(drawing(), None), (make(se.BalancedRandomForestClassifier), 2)]
)
def test_calibration_gives_the_model_of_a_fit_in_memory(member, cv):
    X, y = classes_table((3800, 200))
    local = Calibrated(member, cv=cv, min_recall=0.8, random_state=0).fit(X, y)
    model = sd.fit(clone(local), chunked(X, 1500), y)
    assert_same_answers(model, local, X)
    assert_array_equal(model.held_out_proba_, local.held_out_proba_)
    assert (model.threshold_, model.holdout_) == (local.threshold_, local.holdout_)


@pytest.mark.parametrize("cls", [Gradient, RUSBoost, SelfPaced, FrozenEstimator])
def test_the_figures_of_a_bounded_sample_hold(cls):
    (X, y), (X_new, y_new) = (classes_table((29_000, 1000), seed=s) for s in (0, 1))
    member = make(Gradient if cls is FrozenEstimator else cls)
    if cls is FrozenEstimator:
        member = cls(member.fit(*classes_table(seed=2)))
    model = Calibrated(member, cv=2, min_recall=0.7, random_state=0)
    sd.fit(model, chunked(X, 16_000), y, max_bytes="200kB")
    alerts = model.predict(X_new)
    assert model.predict_proba(X_new)[:, 1].mean() == pytest.approx(1 / 30, rel=0.2)
    assert model.held_out_recall_ == pytest.approx(
        recall_score(y_new, alerts), abs=0.07
    )
    assert model.held_out_alert_rate_ == pytest.approx(alerts.mean(), rel=0.3)
    assert not hasattr(model, "held_out_proba_")


@pytest.fixture
def training_rows(monkeypatch):
    """The X of each fit that CalibratedEnsemble makes."""
    seen, boost = [], _fit._boost

    def recording(model, table, *rest):
        seen.append(pd.concat(dask.compute(*table.X.blocks)))
        boost(model, table, *rest)

    monkeypatch.setattr(_fit, "_boost", recording)
    return seen


def test_whole_periods_are_held_out_and_a_stale_date_is_hidden(training_rows):
    rng = np.random.default_rng(0)
    day, x = rng.integers(100, size=20_000), rng.normal(size=20_000)
    y = x + 2 * (rng.random(100) < 0.2)[day] + rng.normal(size=20_000) > 3
    X = pd.DataFrame({"date": pd.Timestamp("2020") + pd.to_timedelta(day, "D"), "x": x})
    model = Calibrated(make(Gradient), cv=2, random_state=0)
    sd.fit(model, dd.from_pandas(X, npartitions=2), y, max_bytes="80kB")
    assert model.holdout_.startswith(clone(model).fit(X, y).holdout_)
    assert "'date' is not used" in model.holdout_
    assert model.feature_importances_[0] == 0
    _, first, second = (set(day[rows.index]) for rows in training_rows)
    assert not first & second
    assert len(first | second) == 100


def test_copies_are_held_out_together(training_rows):
    X, y = classes_table((2900, 100))
    X, y = pd.DataFrame(np.tile(X, (2, 1))), np.tile(y, 2)
    model = Calibrated(make(Gradient), cv=2, random_state=0)
    sd.fit(model, dd.from_pandas(X, npartitions=2), y, max_bytes="64kB")
    assert "copies" in model.holdout_
    _, first, second = (rows.index % 3000 for rows in training_rows)
    shared = np.intersect1d(first, second)
    # Only copies of which neither is scored may be apart.
    assert not y[shared].any()
    assert len(shared) < 0.3 * 3000


def unreadable():
    def fail(block):
        raise AssertionError("The table was read.")

    return chunked(np.ones((200, 4))).map_blocks(fail, meta=np.empty((0, 0)))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Gradient(sampling_strategy="auto"), "sampling_strategy"),
        (Gradient(init=Recorder()), "init"),
        (Gradient(combine_categories=True), "combine_categories"),
        (make(Gradient, warm_start=True).fit(*classes_table()), "warm_start"),
        (Regressor(n_iter_no_change=1, validation_fraction=KFold()), "validation_"),
        (RUSBoost(estimator=Recorder()), "estimator=Recorder"),
        (RUSBoost(sampling_strategy=len), "sampling_strategy"),
        (SelfPaced(balancing_schedule="progressive"), "balancing_schedule"),
        (Calibrated(Gradient(), cv=KFold()), "cv"),
        (Calibrated(se.BalancedRandomForestClassifier(), method="prior"), "method"),
        (Calibrated(Gradient(init=Recorder())), "init"),
        (Calibrated(se.AdaBoostClassifier()), "AdaBoostClassifier"),
    ],
)
def test_what_needs_all_rows_is_refused_by_name(model, name):
    with pytest.raises((ValueError, TypeError), match=name):
        sd.fit(model, unreadable(), np.arange(200) % 2)


def test_bad_arguments_leave_the_earlier_fit():
    X, y = classes_table()
    parts, model = chunked(X, 70), make(RUSBoost).fit(X, y)
    before = answers(model, X)
    for text, arguments in [
        ("inconsistent numbers", {"y": chunked(y[1:], 70)}),
        ("missing value", {"y": chunked(np.where(y, np.nan, 0), 70)}),
        ("one class", {"y": y, "sample_weight": y}),
        ("sample_weight.shape", {"y": y, "sample_weight": chunked(np.ones(9))}),
        ("zero for all", {"y": y, "sample_weight": chunked(0 * y)}),
        ("Negative", {"y": y, "sample_weight": -y}),
        ("max_bytes must", {"y": y, "max_bytes": "much"}),
        ("max_bytes is 100", {"y": y, "max_bytes": 100}),
        ("Give both", {"y": y, "X_val": X}),
    ]:
        with pytest.raises(ValueError, match=text):
            sd.fit(model, parts, **arguments)
    with pytest.raises(TypeError, match="sparse"):
        sd.fit(model, parts.map_blocks(sparse.csr_array), y)
    with pytest.raises(ValueError, match="negative"):
        sd.fit(Regressor(loss="poisson"), parts, np.arange(-1, 199))
    with pytest.raises(ValueError, match="max_bytes does not apply"):
        sd.fit(se.RandomForestClassifier(), parts, y, max_bytes="1GB")
    assert_array_equal(answers(model, X), before)


@each(
    [
        Gradient,
        Regressor,
        RUSBoost,
        se.BalancedRandomForestClassifier,
        se.EasyEnsembleClassifier,
    ]
)
def test_constraints_hold_by_name(cls):
    X, risk = loans()
    model, sets = make(cls, monotonic_cst={"debt": 1}), [["debt", "shop"], ["age"]]
    if takes(cls, "interaction_cst"):
        model.set_params(interaction_cst=sets)
    y = pd.Series(target_for(model, risk))
    model = sd.fit(model, dd.from_pandas(X, 3), dd.from_pandas(y, 3))
    steps = steps_along(scores_of(model), X, "debt")
    assert steps.min() > -1e-12
    assert steps.max() > 0
    if takes(cls, "interaction_cst"):
        assert obeys(model, sets_of(sets, list(X)))


@each(HISTOGRAM)
def test_the_histogram_classes_give_the_model_of_a_fit_in_memory(cls):
    X, y = table_for(cls, (2500, 500))
    given = {"X_val": X[:200], "y_val": y[:200]}
    ours = sd.fit(make(cls), chunked(X), y, **given)
    whole = make(cls).fit(X, y, **given)
    assert_allclose(answers(ours, X), answers(whole, X))
    assert_allclose(ours.train_score_, whole.train_score_)
    with pytest.raises(ValueError, match="a scorer"):
        sd.fit(make(cls, scoring=None), unreadable(), y)
