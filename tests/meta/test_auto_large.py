"""AutoEnsemble on large tables, and the parts of dates that it derives."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import skensemble as se
from skensemble._engine.common.cancellation import raise_if_cancelled
from skensemble._meta.linear_model import LinearCandidate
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


def drawn(log_odds):
    return np.random.default_rng(1).random(len(log_odds)) < expit(np.asarray(log_odds))


def shops(n_shops=300):
    """Training rows and then as many new ones. A shop has its own usual amount."""
    rng = np.random.default_rng(0)
    shop = rng.integers(n_shops, size=2 * N_ROWS)
    usual, risk = rng.normal(size=(2, n_shops))[:, shop]
    amount = 0.7 * usual + rng.normal(size=2 * N_ROWS)
    return pd.DataFrame({"shop": pd.Categorical(shop), "amount": amount}), risk


def assert_honest(model, X, y):
    """The figures of a model with `min_recall=0.8` hold on the new rows."""
    X, y = X[N_ROWS:], y[N_ROWS:]
    risks = model.predict_proba(X)[:, 1]
    assert risks.mean() == pytest.approx(y.mean(), rel=0.2)
    assert model.predict(X)[y].mean() == pytest.approx(0.8, abs=0.06)
    promised = model.leaderboard_["roc_auc"][0]
    assert roc_auc_score(y, risks) == pytest.approx(promised, abs=0.035)
    return roc_auc_score(y, risks)


@pytest.mark.parametrize("key", ["shop", "amount"])
def test_a_table_sorted_by_a_column_gives_honest_figures(key):
    X, risk = shops()
    y = drawn(1.2 * risk + X["amount"] - 4)
    rows = X[:N_ROWS].sort_values(key, kind="stable").index
    model = auto(min_recall=0.8).fit(X.loc[rows], y[rows])
    assert "independent" in model.holdout_
    assert_honest(model, X, y)


def test_statistics_do_not_leak_where_a_predictor_orders_the_rows():
    X, risk = shops()
    y = drawn(0.8 * risk + 1.5 * X["amount"] - 4.5)
    rows = X[:N_ROWS].sort_values("amount").index
    model = se.GradientBoostingClassifier(random_state=0)
    plain, by_amount = (
        log_loss(y[N_ROWS:], model.fit(X.loc[own], y[own]).predict_proba(X[N_ROWS:]))
        for own in (np.sort(rows), rows)
    )
    assert by_amount < 1.02 * plain


def test_bad_spells_within_a_sorting_category_are_still_time():
    X, _ = shops()
    X["shop"] = pd.Categorical(np.arange(2 * N_ROWS) // 7000)
    y = drawn(np.random.default_rng(2).normal(size=420).repeat(100) - 3)
    assert "order of the rows" in auto().fit(X[:N_ROWS], y[:N_ROWS]).holdout_


def test_an_effect_that_partly_lasts_is_tested_on_later_rows():
    X, risk = shops()
    spells = np.random.default_rng(2).normal(size=(300, 8))
    passing = spells[X["shop"].cat.codes, np.arange(2 * N_ROWS) // 5250]
    y = drawn(1.1 * risk + 1.3 * passing - 4.3)
    model = auto(min_recall=0.8).fit(X[:N_ROWS], y[:N_ROWS])
    assert "the effect of 'shop' changes" in model.holdout_
    assert "earlier rows" in model.holdout_


def test_an_identifier_that_matters_only_in_a_pair_is_kept():
    X, _ = shops(1100)
    X["app"] = pd.Categorical(np.random.default_rng(2).integers(3, size=len(X)))
    y = drawn(3.5 * (X["shop"].cat.codes % 3 == X["app"].cat.codes) - 4)
    assert assert_honest(auto(min_recall=0.8).fit(X[:N_ROWS], y[:N_ROWS]), X, y) > 0.7


@pytest.mark.parametrize("model", [auto(), se.GradientBoostingClassifier()])
def test_new_levels_are_as_risky_as_those_seen_once(model):
    X, _ = shops(1500)
    is_new = np.random.default_rng(2).random(len(X)) < 0.1
    X["shop"] = np.char.mod("s%d", np.where(is_new, X.index + 2000, X["shop"]))
    model.fit(X[:N_ROWS], drawn(2.5 * is_new - 4.5)[:N_ROWS])
    risks, is_new = model.predict_proba(X[N_ROWS:])[:, 1], is_new[N_ROWS:]
    assert risks[is_new].mean() > 5 * risks[~is_new].mean()


def test_a_category_that_names_the_groups_is_dropped():
    X, _ = shops()
    customer = np.arange(len(X)) // 30
    X["customer"] = pd.Categorical(customer)
    y = drawn(
        2 * np.random.default_rng(2).normal(size=1400)[customer] + X["amount"] - 4
    )
    model = auto(min_recall=0.8).fit(X[:N_ROWS], y[:N_ROWS], groups=customer[:N_ROWS])
    assert model.leaderboard_["dropped"][0] == "customer"
    assert_honest(model, X, y)


def dated():
    X, _ = shops()
    X["when"] = START + pd.to_timedelta(X.index * 1800, "s")
    return X.drop(columns="shop")


def test_labels_that_are_not_in_yet_do_not_silence_the_model():
    X = dated()
    y = drawn(1.5 * X["amount"] - 4)
    known = y[:N_ROWS] & (np.arange(N_ROWS) < 0.77 * N_ROWS)
    model = auto(min_recall=0.8).fit(X[:N_ROWS], known)
    assert model.predict(X[N_ROWS:])[y[N_ROWS:]].mean() > 0.7


@pytest.mark.parametrize("case", ["cv", "missing"])
def test_the_date_is_judged_under_any_cv_and_with_gaps(case):
    X = dated()[:N_ROWS]
    if case == "missing":
        X.loc[::50, "when"] = pd.NaT
    model = auto(cv=KFold(2) if case == "cv" else None)
    model.fit(X, drawn(1.5 * X["amount"] - 3))
    assert model.leaderboard_["dropped"][0] == "when"


def test_a_class_that_is_only_in_the_latest_rows_is_learnt():
    X = dated()
    is_bad_day = X["when"].dt.day % 11 == 0
    y = np.where(drawn(2.5 * is_bad_day - 3), "fraud", "good")
    y[(X["amount"] > 1.5) & (X.index > 0.95 * N_ROWS)] = "new"
    risks = auto().fit(X[:N_ROWS], y[:N_ROWS]).predict_proba(X[N_ROWS:])[:, 2]
    assert risks[y[N_ROWS:] == "new"].mean() > 0.5


def test_heavy_weights_need_more_tested_rows():
    X, _ = shops()
    weights = np.random.default_rng(2).lognormal(0, 2.5, N_ROWS)
    model = auto().fit(X[:N_ROWS], drawn(X["amount"] - 3)[:N_ROWS], weights)
    assert not np.isnan(model.held_out_proba_).any()


def test_a_constrained_date_has_no_weekday():
    X = dated()[:3000]
    y = drawn(3.0 * (X["when"].dt.day_of_week > 4) - 3)
    model = auto(monotonic_cst={"when": 1}).fit(X, y)
    assert np.diff(model.predict_proba(X.assign(amount=0.0))[:, 1]).min() >= -1e-12


def test_a_candidate_that_overruns_is_cancelled(monkeypatch):
    def endless(*_, **__):
        while True:
            raise_if_cancelled()

    monkeypatch.setattr(LinearCandidate, "fit", endless)
    X = dated()[:300]
    model = auto(time_budget=1).fit(X, drawn(2 * X["amount"]))
    assert "linear" not in model.leaderboard_["name"]


def test_a_falling_rate_does_not_take_the_recall_with_it():
    X = dated()
    y = drawn(1.5 * X["amount"] - 2.5 - 2 * np.minimum(X.index / N_ROWS, 1))
    model = auto(min_recall=0.8).fit(X[:N_ROWS], y[:N_ROWS])
    assert model.predict(X[N_ROWS:])[y[N_ROWS:]].mean() > 0.73


def test_a_recall_from_a_bad_season_holds_in_the_next():
    X = pd.read_csv(Path(__file__).parents[2] / "examples/data/flights.csv.gz")
    y, past = X.pop("delayed"), X["date"] < "2013-10-01"
    model = se.AutoEnsembleClassifier(random_state=0).fit(X[past], y[past])
    model.set_params(min_recall=0.7)
    assert model.predict(X[~past & (y == 1)]).mean() > 0.55  # of 156 rows


@pytest.mark.parametrize(("rise", "share_tested"), [(0.0, 0.2), (0.7, 1.0)])
def test_all_folds_are_tested_if_the_rate_has_seasons(rise, share_tested):
    rng = np.random.default_rng(0)
    day = np.arange(30_000) // 100
    X = pd.DataFrame(rng.normal(size=(len(day), 3)), columns=list("abc"))
    X["when"] = pd.to_datetime(day, unit="D")
    season = rise * (day // 60 == 2)
    y = X["a"] + season + rng.normal(size=len(day)) > 2
    model = se.AutoEnsembleClassifier(random_state=0).fit(X, y)
    is_tested = np.isfinite(model.held_out_proba_).all(axis=1)
    assert is_tested.mean() == pytest.approx(share_tested, abs=0.01)
