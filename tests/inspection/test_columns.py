"""`describe_columns`, and the warning for a batch that has lost a column."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import ALL, classes_table, each, make
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import skensemble as se
from skensemble.inspection import describe_columns

Booster, Tree = se.GradientBoostingClassifier, se.DecisionTreeClassifier


def orders(n=600, first=0):
    rng = np.random.default_rng(first)
    X = pd.DataFrame(
        {
            "amount": rng.normal(size=n),
            "land": rng.choice(["us", "fr", "es", "it"], n),
            "size": pd.Categorical(rng.choice(list("SML"), n), list("SML"), True),
            "day": pd.date_range("2021-01-01", periods=n).astype(str),
            "order": [f"order {first + row}" for row in range(n)],
            "constant": 1.0,
        }
    )
    return X, (X["amount"] + 2 * (X["land"] == "us") + (X["size"] == "L") > 1.8) * 1


def loaded(model):
    return pickle.loads(pickle.dumps(model))


def described(model, X=None):
    return pd.DataFrame(describe_columns(model, X)).set_index("column")


def warnings_of(call, *arguments, is_threaded=False):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments)
    caught = [each for each in caught if "almost all rows" in str(each.message)]
    assert is_threaded or all(each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


@each(ALL)
def test_every_estimator_describes_its_columns_and_warns_once(cls):
    fitted = make(cls).fit(*orders())
    X = orders(100, first=1000)[0]
    damaged = X.assign(land=["new"] * 30 + [None] * 10 + [" US", "fr", "es"] * 20)
    for model in (fitted, loaded(loaded(fitted))):
        table = described(model, damaged)
        kinds = ["number", "category", "ordered category", "date", "category", "number"]
        assert table["read_as"].tolist() == kinds
        assert table["levels"].tolist() == [0, 4, 3, 0, 600, 0]
        assert table["used"][["amount", "land", "constant"]].tolist() == [1, 1, 0]
        assert table["missing"].tolist() == [0, 0.1, 0, 0, 0, 0]
        assert table["unseen"][:4].tolist() == [0, 0.3, 0, 0]
        assert_allclose(table["unseen"]["order"], 1 if model is fitted else np.nan)

        for fine in (damaged, X.assign(constant=np.nan), X[:19].assign(land="new")):
            assert not warnings_of(model.predict, fine)
        (message,) = warnings_of(model.predict, X.assign(amount=np.nan, land="new"))
        assert "'amount' is missing and 'land' is unseen" in message


def test_a_loaded_model_tells_omitted_levels_from_unseen_ones():
    for levels, spelt in [(list("abcd"), " B"), ([1, 2, 3, 4], "2")]:
        X = pd.DataFrame({"x": pd.Categorical(levels * 30)})
        model = loaded(Tree().fit(X, X["x"] == levels[0]))
        assert model._schema.categories[0].has_dropped_levels
        for level in [*levels, spelt, "9"]:
            batch = [{"x": level}] * 30
            assert described(model, batch)["unseen"]["x"] == (level == "9")
            assert len(warnings_of(model.predict, batch)) == (level == "9")


def test_a_new_rank_is_unseen_and_not_missing():
    X, y = orders()
    model, batch = Tree().fit(X, y), pl.from_pandas(X.assign(size="XL"))
    assert described(model, batch).loc["size", ["missing", "unseen"]].tolist() == [0, 1]
    assert "'size' is unseen" in warnings_of(model.predict, batch)[0]


@pytest.mark.parametrize("kind", ["in order", "by date", "patients", "shops"])
def test_new_identifiers_are_expected_but_missing_ones_are_not(kind):
    rng = np.random.default_rng(0)
    ids = np.arange(2000) // (10 if kind == "patients" else 40)
    y = rng.random(2000) < (ids % 2 if kind == "patients" else 0.1 + ids % 2 * 0.5)
    X = pd.DataFrame({"id": pd.Categorical(ids), "x": rng.normal(y, 3)})
    if kind == "by date":
        X["day"] = pd.to_datetime(ids, unit="D")
    rows = slice(None) if kind == "in order" else rng.permutation(2000)
    model = make(se.RandomForestClassifier).fit(X.iloc[rows], y[rows])
    assert len(warnings_of(model.predict, X.assign(id=ids + 999))) == (kind == "shops")
    assert "'id' is missing" in warnings_of(model.predict, X.assign(id=None))[0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_column_that_training_often_lacked(container):
    X, y = classes_table((1000, 200))
    X[:840, 0] = X[:120, 1] = np.nan
    model = make(se.RandomForestClassifier).fit(container(X), y)
    table = described(model, container(X))
    assert table["missing"].to_dict() == {"x0": 0.7, "x1": 0.1, "x2": 0, "x3": 0}
    X[:, 0] = np.nan
    assert not warnings_of(model.predict, container(X[200:400]))
    assert "column 0 is missing," in warnings_of(model.predict, container(X))[0]


def test_members_on_some_columns_name_those_of_the_batch():
    X, y = classes_table()
    model = make(
        se.BaggingClassifier, estimator=make(Booster), max_features=2, n_jobs=2
    )
    model.fit(X[:, ::-1], y)
    X[:, 0] = np.nan
    (message,) = warnings_of(model.predict, X[:, ::-1], is_threaded=True)
    assert "column 3 is missing," in message
    assert described(model, X[:, ::-1])["missing"].tolist() == [0, 0, 0, 1]


def test_the_rows_that_reach_a_later_stage_are_not_the_batch():
    X, y = classes_table((300, 300), shift=8)
    X[:100, :3], X[:100, 3] = np.nan, y[:100]
    stages = [("first", Tree(max_depth=2, monotonic_cst=[0, 0, 0, -1]))]
    model = se.CascadeClassifier([*stages, ("last", make(Booster))], thresholds=0.99)
    assert (model.fit(X, y).answer(X).stages == 1).sum() >= 20
    assert not warnings_of(model.predict, X)


def test_the_folds_of_a_fit_do_not_warn():
    X, y = orders()
    X.loc[:199, "amount"] = np.nan
    model = se.CalibratedEnsembleClassifier(make(Booster), cv=KFold(3))
    assert not warnings_of(model.fit, X, y)


def test_members_from_other_libraries():
    X, y = orders()
    X.loc[:59, ["amount", "land"]] = None
    members = [("other", DummyClassifier()), ("ours", Tree())]
    alone = se.VotingClassifier(members[:1]).fit(X, y)
    for batch in (X, pl.from_pandas(X), X.to_dict("records")):
        table = described(alone, batch)
        assert set(table["read_as"]) == {"passed on"}
        assert table["used"].all()
        assert table["missing"].tolist() == [0.1, 0.1, 0, 0, 0, 0]
        assert table["unseen"].isna().all()
    both = se.VotingClassifier(members).fit(X, y)
    assert described(both).loc["constant"].tolist() == ["number", 0, True]
    assert not described(both.set_params(weights=[0, 1]))["used"]["constant"]


def test_the_final_model_of_a_stack_reads_columns_too():
    X, y = orders()
    stack = se.StackingClassifier([("a", DummyClassifier())], Tree(), passthrough=True)
    table = described(stack.fit(X, y), X.assign(land="new"))
    assert table.loc["land"].tolist() == ["category", 4, True, 0, 1]
    assert len(warnings_of(stack.predict, X.assign(land="new"))) == 1


def test_what_cannot_be_described():
    with pytest.raises(NotFittedError):
        describe_columns(Tree())
    with pytest.raises(TypeError, match="DummyClassifier is not one of"):
        describe_columns(DummyClassifier())
