"""Splitters that read their key from X."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score

import skensemble as se
from skensemble.model_selection import GroupColumnKFold, TimeColumnSplit


def visits(n_patients=200, seed=0):
    """Five visits a patient, in any order. Only the patient's own noise tells y."""
    rng = np.random.default_rng(seed)
    patients = rng.permutation(np.arange(n_patients).repeat(5))
    traits = rng.normal(size=(n_patients, 3))[patients]
    X = pd.DataFrame(rng.normal(traits, 0.01), columns=[*"abc"])
    X["patient"] = [f"p{patient}" for patient in patients]
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(patients // 2, unit="D")
    return X, np.where(rng.random(n_patients) < 0.2, "ill", "well")[patients]


def as_lists(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def test_groups_stay_whole_and_rare_ones_are_spread():
    X, y = visits()
    splits = list(GroupColumnKFold("patient", 4).split(X, y))
    assert_array_equal(np.sort(np.concatenate([t for _, t in splits])), range(len(X)))
    for train, test in splits:
        assert not set(X["patient"][train]) & set(X["patient"][test])
        assert len(train) + len(test) == len(X)
    assert np.ptp([(y[test] == "ill").sum() for _, test in splits]) <= 5


@pytest.mark.parametrize("y", [None, np.linspace(0, 1, 1000)], ids=["none", "numbers"])
def test_groups_need_no_classes(y):
    splits = GroupColumnKFold("patient").split(visits()[0], y)
    assert [len(test) for _, test in splits] == [200] * 5


@pytest.mark.parametrize(
    "splitter", [GroupColumnKFold("day"), TimeColumnSplit("day", gap="3D")], ids=repr
)
@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.astype({"day": str}),
        lambda X: X.astype({"day": "category"}),
        lambda X: X.assign(day=X["day"].dt.tz_localize("Asia/Tokyo")),
        lambda X: X.set_axis(X.index[::-1]),
    ],
)
def test_the_container_changes_no_split(splitter, convert):
    X, y = visits()
    copy = pickle.loads(pickle.dumps(splitter))
    assert as_lists(copy.split(convert(X), y)) == as_lists(splitter.split(X, y))


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_array, np.ndarray.tolist])
@pytest.mark.parametrize("gap", [0, 7])
def test_distinct_ordered_times_give_scikit_learns_splits(container, gap):
    X = np.column_stack([np.ones(60), np.arange(60)])
    ours = TimeColumnSplit(1, gap=gap).split(container(X))
    assert as_lists(ours) == as_lists(TimeSeriesSplit(gap=gap).split(X))


@pytest.mark.parametrize(
    "gap",
    ["7D", "1W", "168h", dt.timedelta(7), pd.Timedelta("7D"), np.timedelta64(7, "D")],
    ids=repr,
)
def test_training_ends_a_gap_before_the_test_period(gap):
    X, _ = visits()
    for train, test in TimeColumnSplit("day", gap=gap).split(X):
        first, last = X["day"][test].min(), X["day"][test].max()
        assert_array_equal(test, np.flatnonzero(X["day"].between(first, last)))
        assert_array_equal(train, np.flatnonzero(X["day"] < first - dt.timedelta(7)))
        assert abs(len(test) - len(X) / 6) <= 10


@pytest.mark.parametrize("busiest", range(4))
def test_a_time_with_most_rows_leaves_no_period_empty(busiest):
    times = np.r_[np.arange(4), np.full(100, busiest)]
    splits = TimeColumnSplit(0, 3).split(times[:, None])
    assert [set(times[test]) for _, test in splits] == [{1}, {2}, {3}]


@pytest.mark.parametrize("cv", [GroupColumnKFold("patient"), TimeColumnSplit("day")])
def test_noise_of_related_rows_scores_as_chance(cv):
    X, y = visits(400)
    forest = se.BalancedRandomForestClassifier(30, random_state=0)
    assert cross_val_score(forest, X, y, scoring="roc_auc").mean() > 0.9
    assert cross_val_score(forest, X, y, cv=cv, scoring="roc_auc").mean() < 0.6

    calibrated = se.CalibratedEnsembleClassifier(forest, cv=cv, min_recall=0.7)
    grid = {"estimator__max_depth": [None]}
    best = GridSearchCV(calibrated, grid, cv=cv).fit(X, y).best_estimator_
    assert best.held_out_precision_ < 0.3


@pytest.mark.parametrize("cv", [GroupColumnKFold("patient"), TimeColumnSplit("day")])
def test_early_stopping_validates_on_the_last_split(cv):
    X, y = visits()
    train, test = list(cv.split(X, y))[-1]
    settings = {"n_iter_no_change": 3, "random_state": 0}
    split = se.GradientBoostingClassifier(validation_fraction=cv, **settings).fit(X, y)
    given = se.GradientBoostingClassifier(
        validation_fraction=type("Last", (), {"split": lambda *_: [(train, test)]})(),
        **settings,
    ).fit(X, y)
    assert_array_equal(split.validation_score_, given.validation_score_)


@pytest.mark.parametrize(
    ("splitter", "change", "message"),
    [
        (GroupColumnKFold("ward"), {}, "needs the column 'ward'"),
        (TimeColumnSplit(9), {}, "needs the column 9"),
        (GroupColumnKFold("patient"), {"patient": None}, "'patient'.*missing value"),
        (TimeColumnSplit("a"), {"a": np.nan}, "'a'.*missing value"),
        (GroupColumnKFold("a"), {"a": 1}, "'a' of X has 1 groups"),
        (TimeColumnSplit("a"), {"a": 1}, "'a' of X has 1 distinct times"),
        (TimeColumnSplit("patient"), {}, "'patient'.*not times"),
        (TimeColumnSplit("day", gap=7), {}, "holds dates, so gap must be a span"),
        (TimeColumnSplit("a", gap="7D"), {}, "holds numbers, so gap must be a number"),
        (TimeColumnSplit("day", gap="9W"), {}, "Lower gap"),
    ],
)
def test_errors_name_the_cause(splitter, change, message):
    X, y = visits()
    with pytest.raises(ValueError, match=message):
        list(splitter.split(X.assign(**change), y))


@pytest.mark.parametrize("settings", [{"gap": "1M"}, {"gap": -1}, {"n_splits": 1}])
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        TimeColumnSplit("day", **settings)


def test_groups_that_would_be_ignored_warn():
    X, y = visits()
    with pytest.warns(UserWarning, match="ignores groups"):
        list(TimeColumnSplit("day").split(X, y, X["patient"]))
