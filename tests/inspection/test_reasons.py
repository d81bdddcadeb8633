"""Reason codes, against contributions and the user's own cells."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import classes_table, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import skensemble as se
from skensemble.inspection import _reasons, contributions, reasons


@cache
def loans():
    rng, n = np.random.default_rng(0), 800
    X = pd.DataFrame(
        {
            "debt": np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
            "job": rng.choice(["cook", "pilot", "clerk"], n),
            "account": 2**60 + rng.integers(5, size=n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n), "D"),
            "late": pd.array(rng.choice([0, 1, 2, None], n), "Int64"),
        }
    )
    risk = 2 * X.debt.fillna(1.2) + (X.job == "cook") + X.late.isna() + X.account % 2
    y = np.where(risk + rng.normal(size=n) / 2 > 3.2, "bad", "good")
    booster = se.GradientBoostingClassifier(n_estimators=30, random_state=0)
    return se.CalibratedEnsembleClassifier(booster, cv=2).fit(X, y), X[:150]


def stacked(table, kind):
    return np.column_stack([v for k, v in table.items() if k.startswith(kind)])


def test_they_are_the_columns_that_raise_the_risk():
    model, X = loans()
    table, values = reasons(model, X), contributions(model, X, pos_label="bad").values
    assert list(table)[:4] == ["reason_1", "value_1", "contribution_1", "reason_2"]
    for row, own in enumerate(values):
        best = pd.Series(own, X.columns).loc[lambda s: s > 0].nlargest(3)
        n = len(best)
        assert stacked(table, "reason")[row].tolist() == [*best.index] + [None] * (
            3 - n
        )
        assert stacked(table, "contribution")[row].tolist() == [*best] + [0] * (3 - n)
        assert stacked(table, "value")[row, n:].tolist() == [None] * (3 - n)
    assert set(table["value_1"][table["reason_1"] == "job"]) == {"cook"}


def test_the_other_class_and_both_directions():
    model, X = loans()
    values = np.sort(contributions(model, X).values, axis=1)
    table = reasons(model, X, 1, pos_label="good")
    assert_allclose(table["contribution_1"], (-values[:, 0]).clip(0))
    sizes = np.abs(stacked(reasons(model, X, 9, absolute=True), "contribution"))
    assert_allclose(sizes, -np.sort(-np.abs(values), axis=1))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("n_rows", [1, 150])
def test_values_are_as_given(convert, n_rows):
    model, X = loans()
    X = X[:n_rows]
    table = reasons(model, convert(X), 5, absolute=True)
    text = reasons(model, convert(X), 5, absolute=True, as_text=True)
    for (row, rank), name in np.ndenumerate(stacked(table, "reason")):
        key = f"value_{rank + 1}"
        given = None if name is None else X[name].iloc[row]
        if pd.isna(given):
            assert pd.isna(table[key][row])
            assert text[key][row] is None
        else:
            assert table[key][row] == given
            assert text[key][row] == str(given)
    assert pd.DataFrame(table).shape == pa.table(text).shape == (n_rows, 15)
    assert pl.Object not in pl.DataFrame(reasons(model, X, 5, as_text=True)).dtypes


def test_many_classes_in_batches_of_sparse_rows(monkeypatch):
    X, y = classes_table((150, 60, 40))
    X, labels = X.clip(0), np.array(["b", "c", "a"])[y]
    model = make(se.RandomForestClassifier).fit(X, labels)
    values = contributions(model, X).values
    monkeypatch.setattr(_reasons, "_CELLS_AT_ONCE", 500)
    table = reasons(model, sparse.csr_matrix(X), 1)
    assert_array_equal(table["class"], model.predict(X))
    own = values[np.arange(len(X)), :, model.predict_proba(X).argmax(axis=1)]
    rows = np.flatnonzero(own.max(axis=1) > 0)
    assert_allclose(table["contribution_1"], own.max(axis=1).clip(0))
    assert_array_equal(table["value_1"][rows], X[rows, own.argmax(axis=1)[rows]])
    table = reasons(model, X, 1, pos_label="c")
    assert_allclose(table["contribution_1"], values[..., 2].max(axis=1).clip(0))


def test_a_regressor():
    X, _ = classes_table()
    model = make(se.RandomForestRegressor).fit(X, X[:, 2])
    assert set(reasons(model, X[X[:, 2] > 1])["reason_1"]) == {"x2"}
    with pytest.raises(ValueError, match="several targets"):
        reasons(model.fit(X, X[:, :2]), X)


def test_the_positive_class_is_never_guessed():
    model, X = loans()
    with pytest.raises(ValueError, match="Give pos_label"):
        reasons(model.estimator_, X)
    plain = reasons(model.estimator_, X, pos_label="bad")
    assert_array_equal(stacked(plain, "reason"), stacked(reasons(model, X), "reason"))
    with pytest.raises(ValueError, match="pos_label is 'late'"):
        reasons(model, X, pos_label="late")
    with pytest.raises(ValueError, match="top must be"):
        reasons(model, X, top=0)


def test_a_day_without_alerts_gives_the_same_columns_and_no_rows():
    X = pd.DataFrame({"a": np.arange(40), "b": np.arange(40) % 3})
    for y in X["a"] > 30, X["b"]:
        model = se.DecisionTreeClassifier().fit(X, y)
        for none in X[:0], pl.from_pandas(X[:0]), pa.table(X[:0]), []:
            table = pd.DataFrame(reasons(model, none))
            assert table.shape[0] == 0
            assert list(table) == list(reasons(model, X))


def test_a_search_is_explained_by_its_best_model():
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 10 > 6
    search = GridSearchCV(se.DecisionTreeClassifier(), {"max_depth": [3]}, cv=2)
    best = search.fit(X, y).best_estimator_
    np.testing.assert_equal(reasons(search, X), reasons(best, X))
