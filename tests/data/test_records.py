"""Dicts give the answers of the frame that holds the same rows."""

import datetime as dt
import json
import pickle
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import ALL, CLASSIFIERS, answers, classes_table, each, make
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skensemble as se

Booster = se.GradientBoostingClassifier


def payments(n=400):
    rng = np.random.default_rng(0)
    shops, seconds = rng.integers(50, size=n), rng.integers(10**7, size=n)
    when = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(seconds, "s"))
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=n).round(1),
            "count": rng.integers(5, size=n),
            "abroad": rng.random(n) < 0.3,
            "shop": [f"shop {shop}" for shop in shops],
            "zone": pd.Categorical(rng.choice([10, 20, 30], n)),
            "size": pd.Categorical(rng.choice(list("SML"), n), list("SML"), True),
            "when": when,
            "local": when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.integers(10**8, size=n), "ms"),
        }
    )
    risk = X["amount"] + 2 * (shops % 3 == 0) + seconds / 5e6 + (X["zone"] == 20)
    for step, name in enumerate(["amount", "shop", "zone", "size", "when"], 7):
        X.loc[step::step, name] = None
    return X, (risk > 3).astype(int)


def as_json(X):
    rows = json.loads(X.to_json(orient="records", date_format="iso"))
    return [{"id": [7], **dict(reversed(row.items()))} for row in rows]


@each(ALL)
def test_dicts_give_the_answers_of_the_frame(cls):
    X, y = payments()
    fitted = make(cls).fit(X, y if cls in CLASSIFIERS else y * 1.5)
    X = X[:40].copy()
    X.loc[3, "shop"], X.loc[4, "shop"] = "a new shop", " SHOP 3"
    for model in (fitted, pickle.loads(pickle.dumps(fitted))):
        for method in ("predict", "predict_proba", "decision_function", "apply"):
            if call := getattr(model, method, None):
                for rows in (as_json(X), X.to_dict("records")):
                    assert_array_equal(call(rows), call(X))
        alone = [answers(model, row)[0] for row in as_json(X[:12])]
        assert_allclose(alone, answers(model, X[:12]), atol=1e-12)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ([0.5, 1.5], [1, 1.5, True, None, np.nan, "2", Decimal("1.5"), np.int8(1)]),
        (["a", "7", "True"], ["a", " A", "new", "", None, np.nan, 7, 7.0, True, pd.NA]),
        (pd.Categorical([1, 2]), [1, 2.0, "2", 3, 2.5, True, None, np.int64(2)]),
        (pd.Categorical([True, False]), [True, False, 0, "true", None]),
        (pd.Categorical(["b", "a"], ordered=True), ["a", "B", "new", None]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1, None]),
        (
            pd.to_datetime(["2021-01-01", "2021-01-02"]),
            [
                *(
                    "2021-01-01",
                    "2021-01-01T09:30:00.123456789-01:00",
                    " 1 Jan 2021",
                    "",
                ),
                *(dt.date(2021, 1, 2), dt.datetime(2021, 1, 2, 3, 4, 5, 6, dt.UTC)),
                *(pd.Timestamp("2021-01-02"), pd.NaT, None),
            ],
        ),
        (["13/01/2021", "02/03/2021"], ["02/03/2021", "2021-03-02"]),
    ],
)
def test_one_value_is_read_as_in_a_column(column, cells):
    model = se.DecisionTreeClassifier().fit(
        pd.DataFrame({"x": column}), [*range(len(column))]
    )
    for cell in cells:
        frame = pd.DataFrame({"x": pd.Series([cell, cell], dtype=object)})
        assert_array_equal(
            model._features({"x": cell}).values, model._features(frame).values[:1]
        )


def test_durations_in_iso_form():
    waits = pd.DataFrame({"x": pd.to_timedelta([1, 2], "s")})
    model = se.DecisionTreeClassifier().fit(waits, [0, 1])
    rows = [{"x": word} for word in ("PT9H30M", "P1DT0H0M1.5S", "-P2D", "09:30")]
    assert model._features(rows).values[:, 0].tolist() == [
        34200,
        86401.5,
        -172800,
        34200,
    ]


def test_errors_name_their_cause():
    X, y = payments()
    model, row = make(Booster).fit(X, y), as_json(X)[0]
    lacking = {key.replace("amount", "amuont"): cell for key, cell in row.items()}
    for given, message in [
        (lacking, r"lacks the keys \['amount'\], though it has 'amuont'"),
        ([row, defaultdict(int, lacking)], "Row 1 of X lacks"),
        ([row, [1, 2]], "Row 1 of X is a list"),
        (row | {"amount": "much"}, "'amount' .* 'much'"),
        (row | {"amount": 10**400}, "'amount' .* too large"),
        (row | {"amount": [1, 2]}, "'amount' .* list"),
        (row | {"when": 1609459200000}, "'when' of X held dates"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict(given)
    with pytest.raises(TypeError, match="Make a frame"):
        model.set_params(warm_start=True, n_estimators=6).fit(as_json(X), y)
    for cls in (Booster, se.VotingClassifier):
        with pytest.raises(ValueError, match="fitted without column names"):
            make(cls).fit(*classes_table()).predict({"x0": 1})


def test_columns_whose_names_are_numbers():
    X, y = classes_table()
    X = pd.DataFrame(X.round(3))
    for model in (make(Booster), se.BaggingClassifier(LogisticRegression(), 2)):
        model.fit(X, y)
        for rows in (as_json(X), X.to_dict("records")):
            assert_allclose(model.predict_proba(rows), model.predict_proba(X))


def foreign():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["shop", "zone", "size"]),
        (
            "passthrough",
            make_column_selector("count|abroad", dtype_include=[int, bool]),
        ),
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        se.CalibratedEnsembleClassifier(foreign(), cv=2),
        se.BaggingClassifier(foreign(), 2),
        se.BaggingClassifier(make(Booster), 2, max_features=0.6),
        make(Booster, init=foreign()),
        make(se.StackingClassifier, passthrough=True, cv=2),
        se.CascadeClassifier([("a", make(Booster)), ("b", foreign())], thresholds=0.9),
        se.CalibratedEnsembleClassifier(
            se.VotingClassifier(
                [("a", foreign()), ("b", make(Booster))], voting="soft"
            ),
            cv=2,
        ),
    ],
)
def test_members_of_any_library(model):
    X, y = payments()
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    rows, expected = as_json(X[:60]), model.predict_proba(X[:60])
    assert_allclose(model.predict_proba(rows), expected)
    for place in (0, 7, 8, 9, 10, 11):  # Each but the first lacks another value.
        assert_allclose(model.predict_proba(rows[place])[0], expected[place])


class Keeper(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        self.X_ = X
        return np.zeros(len(X), dtype=int)


def frame_made_of(rows, X):
    model = se.VotingClassifier([("it", Keeper())]).fit(X, np.arange(len(X)) % 2)
    stored = pickle.dumps(model)
    assert b"pandas." not in stored
    model = pickle.loads(stored)
    model.predict(rows)
    return model.estimators_[0].X_


def test_a_member_gets_the_pandas_dtypes_of_the_fit():
    X = payments(30)[0].assign(
        small=np.float32(0.5),
        nullable=pd.array([1, None] * 15, "Int16"),
        flag=pd.array([True, None] * 15, "boolean"),
        arrow=pd.array([2**60 + 1, None] * 15, "int64[pyarrow]"),
        nones=pd.Series(["a", None] * 15, dtype=object),
        nans=pd.Series(["a", np.nan] * 15, dtype=object),
    )
    rows = as_json(X)
    for row in rows[::2]:
        row["arrow"] = 2**60 + 1
    pd.testing.assert_frame_equal(frame_made_of(rows, X), X)
    pd.testing.assert_frame_equal(frame_made_of(X.to_dict("records"), X), X)
    odd = rows[0] | {"count": 2.5, "abroad": None, "size": "XL", "when": None}
    made = frame_made_of(odd, X)
    assert made["count"][0] == 2.5
    assert made[["abroad", "when"]].isna().all(axis=None)
    assert made["size"].cat.categories.tolist() == ["S", "M", "L", "XL"]


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_a_member_gets_the_frame_library_of_the_fit(library):
    table = payments(30)[0].assign(day=dt.date(2021, 3, 4), small=np.float32(0.5))
    if library == "polars":
        table = table.drop(columns="zone")
        X = pl.from_pandas(table).cast({"size": pl.Enum(list("SML"))})
    else:
        X = pa.Table.from_pandas(table)
    for start, stop in [(0, 30), (8, 9), (10, 11), (11, 12)]:
        made = frame_made_of(as_json(table)[start:stop], X)
        assert type(made) is type(X)
        if library == "polars":
            assert made.equals(X[start:stop])
            assert made.schema == X.schema
        else:
            assert made.to_pylist() == X[start:stop].to_pylist()
            assert made.schema.field("local") == X.schema.field("local")


def test_a_frozen_member_and_a_member_of_a_forest():
    X, y = payments()
    forest = make(se.RandomForestClassifier).fit(X, y)
    calibrated = se.CalibratedEnsembleClassifier(FrozenEstimator(forest)).fit(X, y)
    for model in (calibrated, forest[0]):
        assert_array_equal(model.predict_proba(as_json(X)), model.predict_proba(X))


def test_members_that_were_fitted_on_dicts_still_get_them():
    rows, y = [{"a": 1}, {"b": 1}] * 15, [0, 1] * 15
    member = make_pipeline(DictVectorizer(), LogisticRegression())
    model = se.VotingClassifier([("it", member)]).fit(rows, y)
    assert model.predict(rows).tolist() == y
    assert model.predict({"b": 1}).tolist() == [1]
