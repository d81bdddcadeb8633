"""AutoEnsemble on large tables, and the parts of dates that it derives."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import skensemble as se
from skensemble.inspection import contributions

N_ROWS = 21_000
START = pd.Timestamp("2022-01-01")


def auto(**options):
    return se.AutoEnsembleClassifier(random_state=0, **options)


def payments(n_rows=2 * N_ROWS):
    """A shop's risk lasts, a terminal's lasts a month, and a card has none."""
    rng = np.random.default_rng(0)
    day = np.sort(rng.random(n_rows) * 600)
    shop, terminal, card = (rng.integers(n, size=n_rows) for n in (300, 100, 3000))
    X = pd.DataFrame({"shop": shop, "terminal": terminal, "card": card}).astype(
        "category"
    )
    X["when"], X["amount"] = START + pd.to_timedelta(day, "D"), rng.normal(size=n_rows)
    lasting = (
        rng.normal(size=300)[shop] + X["amount"] + 1.5 * (X["when"].dt.weekday > 4)
    )
    passing = 1.5 * rng.normal(size=(100, 7))[terminal, (day // 90).astype(int)]
    return X, (rng.random(n_rows) < expit(lasting + passing - 4.5)).to_numpy(), lasting


@pytest.fixture(scope="module")
def fitted():
    X, y, _ = payments()
    return auto().fit(X[:N_ROWS], y[:N_ROWS])


def test_what_does_not_last_is_dropped(fitted):
    X, y, lasting = (part[N_ROWS + 3000 :] for part in payments())
    assert fitted.leaderboard_["dropped"][0] == "terminal, card, when"
    assert "earlier rows" in fitted.holdout_
    assert np.isnan(fitted.held_out_proba_[: N_ROWS // 2]).all()
    delivered = roc_auc_score(y, fitted.predict_proba(X)[:, 1])
    assert delivered > roc_auc_score(y, lasting) - 0.03
    assert fitted.leaderboard_["roc_auc"][0] == pytest.approx(delivered, abs=0.04)
    assert (fitted.feature_importances_ > 0.05).tolist() == [1, 0, 0, 1, 1]


def test_a_stored_model_holds_no_dropped_level_and_explains_itself(fitted):
    X = payments()[0][-200:]
    loaded = pickle.loads(pickle.dumps(fitted))
    risks = loaded.predict_proba(X)[:, 1]
    assert_array_equal(risks, fitted.predict_proba(X)[:, 1])
    assert not loaded._schema.categories[2].codes
    found = contributions(loaded, X)
    assert_allclose(expit(found.values.sum(axis=1) + found.base_values), risks)
    assert not found.values[:, 1:3].any()


def test_a_date_with_a_trend_is_kept():
    X, _, _ = payments(N_ROWS)
    late = np.linspace(-5, -1, N_ROWS)
    y = np.random.default_rng(1).random(N_ROWS) < expit(late)
    model = auto().fit(X[["when", "amount"]], y)
    assert model.leaderboard_["dropped"][0] == ""
    assert model.predict_proba(X[["when", "amount"]][-500:])[:, 1].mean() > 0.18


@pytest.mark.parametrize("is_sorted", [False, True])
def test_noise_with_identifiers_scores_as_chance(is_sorted):
    X = (
        payments(N_ROWS)[0]
        .drop(columns="when")
        .assign(row=lambda X: X.index.astype(str) + "x")
    )
    y = np.random.default_rng(1).random(N_ROWS) < 0.1
    model = auto().fit(X, np.sort(y) if is_sorted else y)
    assert_allclose(model.leaderboard_["roc_auc"], 0.5, atol=0.04)


@pytest.mark.parametrize(
    "case", ["sparse", "five", "classes", "groups", "cv", "weights"]
)
def test_other_inputs(case):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 3)) * (rng.random((N_ROWS, 3)) < 0.6)
    y = np.where(X[:, 0] > (3.4 if case == "five" else 1.5), "bad", "good")
    if case == "classes":
        y[X[:, 1] > 2], y[-1] = "odd", "once"
    given = sparse.csr_array(X) if case == "sparse" else X
    groups = np.arange(N_ROWS) // 9 if case == "groups" else None
    weights = rng.integers(4, size=N_ROWS) if case == "weights" else None
    model = auto(cv=KFold(2) if case == "cv" else None, cost_matrix=None)
    model.fit(given, y, weights, groups=groups)
    assert (model.predict(given) == y).mean() > 0.998
    assert roc_auc_score(y == "bad", model.predict_proba(given)[:, 0]) > 0.99


def test_threads_change_no_model(fitted):
    X, y, _ = payments()
    model = auto(n_jobs=2).fit(X[:N_ROWS], y[:N_ROWS])
    assert_array_equal(model.predict_proba(X[-500:]), fitted.predict_proba(X[-500:]))


def test_a_tiny_budget_fits_one_model():
    X, y, _ = payments(N_ROWS)
    assert list(auto(time_budget=1e-3).fit(X, y).named_estimators_) == [
        "gradient_boosting"
    ]


@pytest.mark.parametrize("part", ["weekday", "hour", "day", "month"])
def test_a_part_of_a_date_is_learnt_for_later_dates(part):
    rng = np.random.default_rng(0)
    when = START + pd.to_timedelta(np.sort(rng.random(8000)) * 1460, "D")
    is_high = (
        getattr(when, part) > {"weekday": 4, "hour": 17, "day": 23, "month": 9}[part]
    )
    X = pd.DataFrame({"when": when, "noise": rng.normal(size=8000)})
    y = rng.random(8000) < np.where(is_high, 0.3, 0.02)
    risks = auto().fit(X[:6000], y[:6000]).predict_proba(X[6000:])[:, 1]
    assert roc_auc_score(is_high[6000:], risks) > 0.97
