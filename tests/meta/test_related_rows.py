"""Rows of one period, and copies of a row, are held out together by default."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import skensemble as se
from skensemble.model_selection import GroupColumnKFold, TimeColumnSplit

START = pd.Timestamp("2024-01-01")


def forest():
    return se.BalancedRandomForestClassifier(40, random_state=0)


def calibrated(**options):
    return se.CalibratedEnsembleClassifier(forest(), **options)


def bad_days(n_rows=6000, seed=0):
    """The weather names the day, and says nothing of a new day's risk."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.integers(200, size=n_rows))
    X = pd.DataFrame(
        {
            "when": START + pd.to_timedelta(day + rng.random(n_rows), "D"),
            "weather": rng.normal(size=200)[day],
            "noise": rng.normal(size=n_rows),
        }
    )
    return X, (rng.random(n_rows) < expit(2 * rng.normal(size=200)[day] - 4)) * 1


def held_out_auc(model, y):
    risks = model.held_out_proba_[:, 1]
    return roc_auc_score(y[~np.isnan(risks)], risks[~np.isnan(risks)])


@pytest.mark.parametrize("form", ["dates", "text", "shuffled", "some missing"])
def test_bad_days_score_as_chance(form):
    X, y = bad_days()
    if form == "text":
        X["when"] = X["when"].dt.strftime("%Y-%m-%d")
    elif form == "shuffled":
        order = np.random.default_rng(0).permutation(len(y))
        X, y = X.iloc[order], y[order]
    elif form == "some missing":
        X.loc[::50, "when"] = pd.NaT
    model = calibrated().fit(X, y)
    assert "whole days of 'when'" in model.holdout_
    assert held_out_auc(model, y) < 0.6
    assert held_out_auc(calibrated(cv=KFold(shuffle=True)).fit(X, y), y) > 0.75


def test_auto_ensemble_reports_what_new_days_give():
    X, y = bad_days(3000)
    model = se.AutoEnsembleClassifier(random_state=0).fit(X, y)
    assert model.leaderboard_["roc_auc"].max() < 0.65
    later = X.assign(when=X["when"] + pd.Timedelta(weeks=72))  # the same weekdays
    np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(later))


@pytest.mark.parametrize(
    ("cv", "is_used"),
    [
        (None, False),
        (3, False),
        (TimeColumnSplit("when"), False),
        (TimeSeriesSplit(), False),
        (KFold(shuffle=True, random_state=0), True),
    ],
)
def test_a_date_of_bad_days_is_a_feature_only_if_the_folds_share_days(cv, is_used):
    model = calibrated(cv=cv).fit(*bad_days())
    assert (model.estimator_.feature_importances_[0] > 0) == is_used
    assert ("not used as a feature" in model.holdout_) != is_used


def test_a_pipeline_still_gets_the_date():
    X, y = bad_days()
    steps = make_column_transformer(("passthrough", ["weather"])), LogisticRegression()
    model = se.CalibratedEnsembleClassifier(make_pipeline(*steps)).fit(X, y)
    assert model.holdout_.endswith("because the targets cluster in time.")


@pytest.mark.parametrize("effect", ["none", "trend", "both ends", "newest", "step"])
@pytest.mark.parametrize("seed", range(3))
def test_a_date_with_a_lasting_effect_stays_a_feature(effect, seed):
    rng = np.random.default_rng(seed)
    age = rng.random(8000)
    log_odds = {
        "none": 0 * age,
        "trend": 4 * age - 2,
        "both ends": 12 * (age - 0.5) ** 2 - 1,
        "step": 3 * (age > 0.61) - 1,
        "newest": 4 * (age > 0.98),
    }[effect]
    X = pd.DataFrame({"opened": START + pd.to_timedelta((1000 * age).round(), "D")})
    X["noise"] = rng.normal(size=len(X))
    model = calibrated().fit(X, rng.random(len(X)) < expit(log_odds - 3))
    assert model.estimator_.feature_importances_[0] > 0.3
    assert model.holdout_.startswith("Out-of-bag rows")


def test_a_fit_does_not_fail_if_all_rare_rows_share_a_day():
    X, _ = bad_days()
    y = X["when"].dt.day_of_year == 77
    assert calibrated().fit(X, y).predict(X)[y].all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_copies", [2, 30])
def test_copies_of_noise_score_as_chance(n_copies, form):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 4)), np.arange(1500) < 150
    rows = rng.permutation(np.repeat(np.arange(1500), np.where(y, n_copies, 1)))
    model = calibrated().fit(form(X[rows]), y[rows])
    assert "copies" in model.holdout_
    assert held_out_auc(model, y[rows]) < 0.6


def test_equal_rows_of_coarse_columns_and_a_common_row_are_independent():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.1
    common = rng.normal(size=(2000, 3)) * (y | (rng.random(2000) < 0.6))[:, None]
    for X in rng.integers(3, size=(2000, 3)), common:
        assert calibrated().fit(X, y).holdout_.startswith("Out-of-bag rows")


@pytest.mark.parametrize(
    "booster", [se.GradientBoostingClassifier, se.GradientBoostingRegressor]
)
def test_early_stopping_does_not_learn_the_days(booster):
    X, y = bad_days()
    options = {"n_iter_no_change": 5, "random_state": 0}
    model = booster(validation_fraction=0.3, **options).fit(X, y)
    shuffled = booster(validation_fraction=KFold(3, shuffle=True), **options).fit(X, y)
    assert "whole days" in model.holdout_
    assert model.best_iteration_ < 6 < 12 < shuffled.best_iteration_


def test_a_cascade_holds_out_days():
    stages = [("first", forest()), ("last", se.GradientBoostingClassifier())]
    assert "whole days" in se.CascadeClassifier(stages).fit(*bad_days()).holdout_


def test_a_group_column_counts_as_groups():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"patient": np.arange(1200) // 12, "x": rng.normal(size=1200)})
    model = calibrated(cv=GroupColumnKFold("patient"), min_recall=0.8)
    with pytest.warns(UserWarning, match="about 10, where 20"):
        model.fit(X, X["patient"] % 10 == 0)


def test_a_date_of_birth_keeps_patients_together_and_stays_a_feature():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 90, 3000)
    born = START - pd.to_timedelta((365 * age).round(), "D")
    X = pd.DataFrame({"born": born, "noise": rng.normal(size=3000)})
    y = rng.random(3000) < expit(((age - 55) / 18) ** 2 - 3.5)  # no linear trend
    visits = np.arange(600).repeat(5)
    model = calibrated().fit(X.iloc[visits], y[visits])
    on_new = roc_auc_score(y[600:], model.predict_proba(X[600:])[:, 1])
    assert on_new > 0.65
    assert held_out_auc(model, y[visits]) == pytest.approx(on_new, abs=0.08)


def test_a_trend_stays_a_feature_beside_bad_days():
    rng = np.random.default_rng(0)
    day = rng.integers(365, size=12000)
    X = pd.DataFrame({"opened": START + pd.to_timedelta(day, "D")})
    y = rng.random(len(X)) < expit(rng.normal(size=365)[day] + day / 146 - 4)
    model = calibrated().fit(X, y)
    risks = model.predict_proba(X)[:, 1]
    assert "whole days" in model.holdout_
    assert risks[day > 290].mean() > 2 * risks[day < 75].mean()


def test_every_date_of_bad_days_is_left_out():
    X, y = bad_days()
    model = calibrated().fit(X.assign(settled=X["when"] + pd.Timedelta(days=2)), y)
    assert not model.feature_importances_[[0, 3]].any()


@pytest.mark.parametrize("as_text", [False, True])
def test_days_in_a_category_are_held_out_whole(as_text):
    X, y = bad_days()
    days = X["when"].dt.floor("D")
    X["when"] = (days.astype(str) if as_text else days).astype("category")
    model = calibrated().fit(X, y)
    assert "whole days of 'when'" in model.holdout_
    assert held_out_auc(model, y) < 0.6


def test_the_date_of_an_arrow_table_is_named():
    X, y = bad_days()
    model = calibrated().fit(pa.Table.from_pandas(X), y)
    assert model.holdout_ == calibrated().fit(X, y).holdout_


@pytest.mark.parametrize("by_column", [False, True])
def test_customers_and_bad_days_are_both_held_out(by_column):
    X, y = bad_days()
    rng = np.random.default_rng(1)
    X["customer"] = customer = rng.integers(600, size=len(y))
    y |= (rng.random(600) < 0.05)[customer]
    y[::50], weights = 1, np.arange(len(y)) % 50 > 0
    model = calibrated(cv=GroupColumnKFold("customer") if by_column else None)
    model.fit(X, y, weights, groups=None if by_column else customer)
    assert "whole groups and whole days" in model.holdout_
    assert np.array_equal(np.isnan(model.held_out_proba_[:, 1]), ~weights)
    assert held_out_auc(model, y) < 0.57
    assert model.feature_importances_[0] == 0


def test_groups_that_explain_the_bad_days_need_one_fit():
    X, y = bad_days()
    stay = np.arange(len(y)) // 15  # The rows of a patient are adjacent in time.
    is_ill = (np.random.default_rng(0).random(400) < 0.1)[stay]
    for targets, groups in (is_ill, stay), (y, X["when"].dt.date):
        model = calibrated().fit(X, targets, groups=groups)
        assert model.holdout_.startswith("Out-of-bag groups")


def test_a_date_whose_absence_tells_of_the_target_stays_a_feature():
    X, y = bad_days()
    is_absent = np.random.default_rng(1).random(len(y)) < np.where(y, 0.1, 0.6)
    X["when"] = X["when"].mask(is_absent)
    model = calibrated().fit(X, y)
    risks = model.predict_proba(X.assign(weather=0.0))[:, 1]
    assert "whole days" in model.holdout_
    assert risks[~is_absent].mean() > 2 * risks[is_absent].mean()


def test_bad_spells_of_two_days_are_found():
    day = np.arange(60).repeat(20)
    X = pd.DataFrame({"when": START + pd.to_timedelta(day, "D")})
    y = np.arange(1200) % 20 < np.where(day // 2 % 4 == 0, 10, 1)
    assert "whole days" in calibrated().fit(X, y).holdout_
