"""Validation rows that skipped a Pipeline's transformers, and ones that drifted."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from helpers import BOOSTERS, each, make
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

import skensemble as se

N, CUT = 600, 450
Y = np.arange(N) % 3 // 2
pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")


def normal(n_columns=4, seed=0):
    return np.random.default_rng(seed).standard_normal((N, n_columns))


def customers():
    z = normal()
    columns = (45 + 12 * z[:, 0]).round(), np.exp(10 + z[:, 1]), z[:, 2] > 0, z[:, 3]
    return pd.DataFrame(dict(zip("abcd", columns, strict=True))).astype(float)


def fit(X, *transformers, model=None, transforms=False):
    model = model or se.GradientBoostingClassifier(n_estimators=1)
    steps = [(f"step {i}", step) for i, step in enumerate([*transformers, model])]
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline(steps, transform_input=["X_val"] if transforms else None)
        return pipeline.fit(X[:CUT], Y[:CUT], X_val=X[CUT:], y_val=Y[CUT:])


def only(transformer, column):
    return make_column_transformer((transformer, [column]), remainder="passthrough")


SKIPPED = {
    "standard": (customers(), pre.StandardScaler()),
    "min-max": (customers(), pre.MinMaxScaler()),
    "robust": (customers(), pre.RobustScaler()),
    "quantile": (customers(), pre.QuantileTransformer(n_quantiles=50)),
    "unit rows": (customers(), pre.Normalizer()),
    "log": (np.exp(8 + normal()), pre.FunctionTransformer(np.log1p)),
    "components": (customers(), PCA()),
    "reordered": (customers(), only("passthrough", "d")),
    "reordered, alike": (
        pd.DataFrame(normal(), None, [*"abcd"]),
        only("passthrough", "d"),
    ),
    "one column": (normal() * [50, 1, 1, 1], only(pre.StandardScaler(), 0)),
    "years": ((2015 + normal()).round(), only(pre.StandardScaler(), 0)),
    "only shifted": (5 + normal(), pre.StandardScaler()),
    "only narrow": (normal() / 100, pre.StandardScaler()),
    "only wide": (normal() * 6, pre.StandardScaler()),
    "normal to min-max": (normal(), pre.MinMaxScaler()),
    "pixels": ((8 * normal()).clip(0, 16).round(), pre.MinMaxScaler()),
    "series": (300 + normal().cumsum(axis=0), pre.StandardScaler()),
    "sparse": (sparse.csr_array(normal().clip(0) * 900), pre.MaxAbsScaler()),
    "more columns": (normal(), pre.PolynomialFeatures()),
    "text": (customers().assign(a=np.resize(["x", "y"], N)), pre.OrdinalEncoder()),
}


@pytest.mark.parametrize("name", SKIPPED)
def test_rows_that_skipped_a_transformer_are_refused_until_it_is_applied(name):
    X, transformer = SKIPPED[name]
    if name == "text":
        transformer = only(transformer, "a")
    with pytest.raises(ValueError, match=r'X_val .*transform_input=\["X_val"\]'):
        fit(X, transformer)
    fit(X, transformer, transforms=True)


@each(BOOSTERS)
def test_every_booster_names_the_column(cls):
    X = customers().assign(a=normal()[:, 0], c=normal()[:, 2])
    with pytest.raises(ValueError, match="Column 'b' is mostly"):
        fit(X, pre.StandardScaler().set_output(transform="pandas"), model=make(cls))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("member", [None, LogisticRegression()], ids=["own", "outside"])
def test_any_frame_and_member(container, member):
    X, model = normal(2), se.AdaBoostClassifier(member, n_estimators=1)
    X[:, 0] += Y
    same, wide = (container({"a": X[:, 0], "b": k * X[:, 1]}) for k in (1, 100))
    model.fit(same, Y, X_val=same, y_val=Y)
    with pytest.raises(ValueError, match="Column 'b'"):
        model.fit(same, Y, X_val=wide, y_val=Y)


def drifted():
    z, step = normal(6), np.arange(N)
    is_late = step >= CUT
    return {
        "seconds": 1.7e9 + 3600.0 * step + 1e9 * is_late,
        "counter": step,
        "growth": np.exp(step / 30),
        "shifted": z[:, 0] + 1000 * is_late,
        "volatile": z[:, 1] * (1 + 3 * is_late),
        "orders": np.random.default_rng(0).poisson(0.1 + 20 * is_late),
        "new flag": is_late * (z[:, 2] > 0),
        "stuck": z[:, 3] * ~is_late,
        "lost": np.where(is_late, np.nan, z[:, 4]),
        "rate": 0.3 + np.sin(step / 50) / 10 + is_late * (step - CUT) / 40,
        "heavy tail": 1 / z[:, 5] ** 2,
    }


@pytest.mark.parametrize("name", [*drifted(), "all"])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_drift_is_not_refused(name, is_scaled):
    columns = drifted() if name == "all" else {name: drifted()[name]}
    X = pd.DataFrame(columns).assign(other=normal(seed=1)[:, 0]).astype(float)
    fit(X, *[pre.StandardScaler()] * is_scaled, transforms=True)


def test_later_dates_and_new_levels_are_not_refused():
    dates = pd.date_range("2020", periods=N).to_series(index=range(N))
    X = pd.DataFrame({"day": dates, "order": np.arange(N).astype(str)})
    fit(X.assign(epoch=dates.astype("int64")))


@pytest.mark.parametrize("seed", range(5))
def test_series_that_all_trend_are_not_refused(seed):
    prices = (0.1 + normal(1, seed)).cumsum(axis=0) + normal(seed=9) / 10
    fit(prices, pre.StandardScaler(), transforms=True)


def test_a_moderate_shift_of_all_columns_is_not_refused():
    fit(normal() + 1.5 * (np.arange(N) >= CUT)[:, None])


@pytest.mark.parametrize("n_rows", [10, 25, 100])
def test_small_samples_of_one_population_are_not_refused(n_rows):
    model = se.GradientBoostingRegressor(n_estimators=1)
    for seed in range(30):
        X = pre.scale(np.exp(1.5 * normal(2, seed)))
        model.fit(X[:40], Y[:40], X_val=X[-n_rows:], y_val=Y[-n_rows:])
