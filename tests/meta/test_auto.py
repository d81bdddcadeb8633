"""AutoEnsembleClassifier: its choice of members, its held-out scores and its budget."""

import pickle
import time
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
from combining_helpers import customers
from helpers import assert_same_answers, classes_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import skensemble as se
from skensemble._metrics import ranking_scores
from skensemble.inspection import diversity


def auto(**parameters):
    return se.AutoEnsembleClassifier(random_state=0, **parameters)


def board(model):
    return pd.DataFrame(model.leaderboard_).set_index("name")


def members(model):
    return board(model).drop(["blend", "chance"])


def known_rates(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 8))
    logits = {
        "line": X.sum(axis=1) - 4,
        "ring": 6 * (np.abs(np.hypot(X[:, 0], X[:, 1]) - 1.2) < 0.2) - 5,
    }[kind]
    return X, (rng.random(n_rows) < expit(logits)).astype(int), expit(logits)


@cache
def fitted(kind):
    return auto().fit(*known_rates(kind, 2000, seed=0)[:2])


@pytest.mark.parametrize(("kind", "error"), [("line", 0.03), ("ring", 0.1)])
def test_probabilities_are_near_the_true_rates(kind, error):
    X, _, rates = known_rates(kind, 5000, seed=1)
    given = fitted(kind).predict_proba(X)[:, 1]
    assert np.abs(given - rates).mean() < error
    assert given.mean() == pytest.approx(rates.mean(), rel=0.12)


def test_the_weight_goes_to_what_suits_the_table():
    assert members(fitted("line")).weight["linear"] > 0.7
    assert members(fitted("ring")).weight["linear"] < 0.1


@pytest.mark.parametrize("kind", ["line", "ring"])
def test_the_leaderboard_foretells_new_rows(kind):
    model, (X, y, _) = fitted(kind), known_rates(kind, 5000, seed=1)
    rows = board(model)
    for name, each in {"blend": model, **model.named_estimators_}.items():
        area = roc_auc_score(y, each.predict_proba(X)[:, 1])
        assert rows.roc_auc[name] == pytest.approx(area, abs=0.04)
    assert (rows.index[0], rows.index[-1]) == ("blend", "chance")
    assert members(model).average_precision.is_monotonic_decreasing
    assert members(model).fit_seconds.min() > 0
    prevalence = known_rates(kind, 2000, seed=0)[1].mean()
    assert_allclose(
        rows.loc["chance"].drop("dropped").astype(float), [prevalence, 0.5, 0, 0]
    )


def test_members_of_weight_zero_are_dropped():
    model = fitted("line")
    weights = members(model).weight
    assert weights.min() == 0
    assert weights.sum() == pytest.approx(1)
    kept = dict(zip(model.named_estimators_, model.weights_, strict=True))
    assert kept == weights[weights > 0].to_dict()


def test_noise_stays_at_chance():
    shown, best, new, spread = np.zeros((4, 8))
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((3400, 5)), rng.random(3400) < 0.12
        model = auto().fit(X[:400], y[:400])
        rates = model.predict_proba(X[400:])[:, 1]
        shown[seed] = board(model).roc_auc["blend"]
        best[seed] = members(model).roc_auc.max()
        new[seed], spread[seed] = roc_auc_score(y[400:], rates), rates.std()
    assert abs(new.mean() - 0.5) < 0.02
    assert abs(shown.mean() - 0.5) < 0.04  # two standard errors
    assert shown.mean() < best.mean() - 0.02  # Picking the luckiest would show here.
    assert spread.mean() < 0.03


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sizes", [(200, 2), (200, 19), (200, 10, 1)], ids=str)
def test_few_rare_rows_are_plainly_averaged(sizes):
    model = auto().fit(*classes_table(sizes, shift=3))
    assert_allclose(model.weights_, 1 / len(members(model)))
    X, y = classes_table((200, 200), shift=3, seed=1)
    assert roc_auc_score(y, 1 - model.predict_proba(X)[:, 0]) > 0.95


def test_rare_rows_of_few_groups_are_plainly_averaged():
    X, y, groups = customers(60, seed=0)
    assert y.sum() > 20 > len(set(groups[y == 1]))
    assert not np.ptp(auto().fit(X, y, groups=groups).weights_)


@pytest.mark.parametrize("cv", [None, GroupKFold(3), 0.4], ids=str)
def test_groups_keep_the_leaderboard_unbiased(cv):
    X, _, groups = customers(120, seed=0)
    y = (np.random.default_rng(1).random(120) < 0.4)[groups]
    assert board(auto(cv=cv).fit(X, y, groups=groups)).roc_auc.max() < 0.68
    if cv is None:
        assert board(auto().fit(X, y)).roc_auc["blend"] > 0.95


def test_a_splitter_keeps_the_leaderboard_unbiased_in_time():
    rng = np.random.default_rng(0)
    X = np.arange(900.0)[:, None]
    y = (rng.random(150) < 0.3).repeat(6)
    assert board(auto().fit(X, y)).roc_auc["blend"] > 0.9
    assert board(auto(cv=TimeSeriesSplit(3)).fit(X, y)).roc_auc.max() < 0.65


def test_a_raw_frame_of_many_classes():
    rng = np.random.default_rng(0)
    shop, days = rng.integers(6, size=900), rng.integers(300, size=900)
    y = np.where(shop == 4, "fraud", np.where(days > 270, "late", "fine"))
    X = pd.DataFrame(
        {
            "shop": np.array(list("abcdef"))[shop],
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "amount": np.where(rng.random(900) < 0.3, np.nan, rng.lognormal(size=900)),
        }
    )
    model = auto().fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.98
    assert members(model).roc_auc.min() > 0.95


def test_marked_categories_reach_every_member():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(400, 1))
    y = X[:, 0] % 3 == 0
    assert members(auto().fit(X, y)).roc_auc["linear"] < 0.7
    model = auto(categorical_features=[0]).fit(X, y)
    assert members(model).roc_auc.min() > 0.99
    assert_array_equal(model.predict(X), y)


def test_the_rule_changes_without_a_refit():
    model = pickle.loads(pickle.dumps(fitted("line")))
    X, y, _ = known_rates("line", 5000, seed=1)
    rates = model.predict_proba(X)[:, 1]
    model.set_params(cost_matrix=[[0, 1], [9, 0]])
    assert_array_equal(model.predict(X), rates > 0.1)
    model.set_params(cost_matrix="balanced", min_recall=0.7)
    assert recall_score(y, model.predict(X)) == pytest.approx(0.7, abs=0.07)


def test_the_leaderboard_is_for_the_positive_class():
    X, y = classes_table()
    labels = np.array(["ok", "bad"])[y]
    assert board(auto().fit(X, labels)).average_precision["chance"] == 0.2
    model = auto(pos_label="ok").fit(X, labels)
    assert board(model).average_precision["chance"] == 0.8


def test_a_time_budget_leaves_candidates_out(monkeypatch):
    X, y = classes_table()
    whole = auto().fit(X, y)
    assert_same_answers(auto(time_budget=1e9).fit(X, y), whole, X)
    ticks = count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(ticks))
    least, some = (auto(time_budget=budget).fit(X, y) for budget in (0.1, 40))
    assert 1 == len(members(least)) < len(members(some)) < len(members(whole))
    assert least.score(X, y) > 0.7


@pytest.mark.parametrize("weighted", [False, True])
def test_ranking_scores_are_scikit_learns(weighted):
    rng = np.random.default_rng(0)
    outputs, y = rng.random((300, 3)).round(1), rng.integers(3, size=300)
    weights = rng.random(300) if weighted else None
    expected = [
        score(np.eye(3)[y], outputs, sample_weight=weights)
        for score in (average_precision_score, roc_auc_score)
    ]
    assert_allclose(ranking_scores(outputs, y, weights, range(3)), expected)


def test_its_members_can_be_compared():
    model, (X, y, _) = fitted("ring"), known_rates("ring", 500, seed=1)
    assert diversity(model, X, y).names == list(model.named_estimators_)
    X, y = classes_table((100, 10), shift=3)
    labels = np.array(["ok", "bad"])[y]
    assert diversity(auto().fit(X, labels), X, labels).errors.max() < 0.1


@pytest.mark.parametrize(
    "model", [auto(), se.CalibratedEnsembleClassifier(LogisticRegression())]
)
@pytest.mark.parametrize(("n_rows", "cv"), [(1, None), (3, TimeSeriesSplit(3))])
def test_a_class_that_no_fold_can_learn_does_not_take_over(model, n_rows, cv):
    X, y = classes_table((180, 20), shift=4)
    y[-n_rows:] = 2
    assert model.set_params(cv=cv).fit(X, y).score(X, y) > 0.85
