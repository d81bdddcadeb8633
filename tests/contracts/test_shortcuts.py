"""Each quick way gives what the long way does."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import BOOSTERS, CLASSIFIERS, classes_table, each, make, table_for
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression

import skensemble as se
from skensemble._data.features import Features
from skensemble._data.training_data import TrainingData
from skensemble._engine.common.finite import find_nan_and_infinity
from skensemble._engine.common.matrix import Matrix
from skensemble._engine.common.quantiles import row_medians

pytestmark = pytest.mark.usefixtures("stays_sparse")

CONTAINERS = {"pandas": lambda X: X, "polars": pl.from_pandas, "pyarrow": pa.table}


def mixed_frame(n_rows=60):
    rng = np.random.default_rng(0)
    is_gap = rng.random((4, n_rows)) < 0.2
    return pd.DataFrame(
        {
            "text": pd.Series(rng.choice(list("abc"), n_rows)).mask(is_gap[0]),
            "level": pd.Series(rng.choice(list("xyz"), n_rows), dtype="category"),
            "code": pd.Series(rng.integers(5, 9, n_rows)).mask(is_gap[1]),
            "id": rng.integers(5, 9, n_rows),
            "single": rng.normal(size=n_rows).astype(np.float32),
            "nullable": pd.Series(rng.integers(9, size=n_rows), dtype="Int64").mask(
                is_gap[2]
            ),
            "double": np.where(is_gap[3], np.nan, rng.normal(size=n_rows)),
            "flag": rng.random(n_rows) < 0.5,
        }
    )


@pytest.mark.parametrize("container", CONTAINERS)
def test_one_row_is_read_as_in_a_long_frame(container):
    frame = mixed_frame()
    schema = Features(CONTAINERS[container](frame), None, ["code", "id"]).schema
    frame.loc[::7, "text"], frame.loc[::9, "id"] = "unseen", 100
    X = CONTAINERS[container](frame)
    short = [Features(X[i : i + 1], schema).values for i in range(60)]
    assert_array_equal(np.concatenate(short), Features(X, schema).values)


@pytest.mark.parametrize("container", ["pandas", "polars"])
def test_reading_leaves_the_users_frame_as_it_was(container):
    X = CONTAINERS[container](mixed_frame())
    assert Features(X).values.shape == X.shape
    assert X.equals(CONTAINERS[container](mixed_frame()))


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize(
    "cell", ["word", dt.datetime(2020, 1, 1), dt.timedelta(1)], ids=str
)
def test_a_bad_cell_of_one_row_is_named(container, cell):
    model = se.DecisionTreeRegressor().fit(pd.DataFrame({"a": [1.0, 2.0]}), [0, 1])
    with pytest.raises(ValueError, match="Column 'a'"):
        model.predict(CONTAINERS[container](pd.DataFrame({"a": [cell]})))


@pytest.mark.parametrize("container", CONTAINERS)
def test_names_in_another_order_are_refused(container):
    frame = mixed_frame()[["single", "double"]]
    model = se.DecisionTreeRegressor().fit(frame, np.arange(60))
    with pytest.raises(ValueError, match="same order"):
        model.predict(CONTAINERS[container](frame[["double", "single"]]))


@pytest.mark.parametrize("container", ["polars", "pyarrow"])
@pytest.mark.parametrize("name", ["RandomOverSampler", "SMOTE"])
@pytest.mark.parametrize("member", [None, LogisticRegression()], ids=str)
def test_an_outside_sampler_takes_any_frame(container, name, member):
    sampler = getattr(pytest.importorskip("imblearn.over_sampling"), name)()
    X, y = classes_table()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=np.arange(200) % 7)
    model = make(se.BalancedBaggingClassifier, sampler=sampler, estimator=member)
    expected = model.fit(frame, y).predict_proba(frame)
    other = CONTAINERS[container](frame)
    assert_allclose(model.fit(other, y).predict_proba(other), expected, atol=1e-6)


@each(BOOSTERS)
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)])
def test_stages_of_many_rows_are_those_of_few(cls, sizes):
    X, y = table_for(cls, sizes)
    model = make(cls, n_estimators=70).fit(X, y)
    staged = model.staged_predict_proba if cls in CLASSIFIERS else model.staged_predict
    for few, many in zip(staged(X), staged(np.tile(X, (11, 1))), strict=True):
        assert_allclose(many[-200:], few, rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "part", [np.s_[:], np.s_[::2], np.s_[::-1, ::-2], np.s_[:, 1:2], np.s_[3:4, :4]]
)
def test_nan_and_infinity_are_found_in_any_cell_of_any_layout(dtype, order, part):
    whole = np.full((9, 5), np.inf, dtype, order)
    X = whole[part]
    for place in np.ndindex(X.shape):
        for cell in (1.0, np.nan, -np.inf):
            X[:], X[place] = np.finfo(dtype).max, cell
            for table in (X, sparse.csr_array(X)):
                found = find_nan_and_infinity(Matrix(table))
                assert found == (np.isnan(cell), np.isinf(cell))


@pytest.mark.parametrize("n_members", [1, 2, 7, 50])
def test_medians_are_those_found_by_sorting(n_members):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, n_members))
    values[:100] = values[:100].round()
    values[100:150] = 10.0 ** rng.integers(-99, 99, (50, n_members))
    values[150:200] = 1 + 2.0**-52 * rng.integers(4, size=(50, n_members))
    for weights in (np.ones(n_members), rng.integers(1, 9, n_members) * 1.0):
        order = values.argsort(axis=1)
        place = (weights[order].cumsum(axis=1) < weights.sum() / 2).sum(axis=1)
        expected = np.sort(values, axis=1)[np.arange(300), place]
        assert_array_equal(row_medians(values, weights), expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_values_that_differ_in_their_last_bits_get_their_own_bins(container):
    ranks = np.random.default_rng(0).permutation(200)
    X = np.column_stack([1 + ranks * 2.0**-52, (ranks - 100) * 5e-324])
    bins = TrainingData(Features(container(X)), ranks, None, classify=False).bins
    lowest = bins.lowest[bins.starts[:-1, None] + np.arange(200)]
    assert_array_equal(lowest, np.sort(X.T))
    assert bins.is_exact.all()


@pytest.mark.parametrize("scale", [None, 300, 0.37])
def test_a_stored_forest_is_small_and_loses_nothing(scale):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 3)), rng.normal(size=2000)
    weights = scale and scale * rng.integers(1, 4, 2000)
    model = se.RandomForestRegressor(4, bootstrap=scale is None, random_state=0)
    stored = pickle.dumps(model.fit(X, y, weights))
    for name in ("n_node_samples", "weighted_n_node_samples", "impurity"):
        arrays = (getattr(m[3].tree_, name) for m in (model, pickle.loads(stored)))
        assert_array_equal(*arrays, strict=True)
    peer = RandomForestRegressor(4, bootstrap=scale is None, random_state=0)
    assert len(stored) < len(pickle.dumps(peer.fit(X, y, weights))) / 3
