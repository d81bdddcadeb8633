"""Pairs and triples of categories, in gradient boosting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score, roc_auc_score

import skensemble as se
from skensemble.export import to_treelite
from skensemble.inspection import contributions, describe_columns


def table(n_rows=8000, seed=0, width=2):
    """Only the combination of the first columns has an effect."""
    rng = np.random.default_rng(seed)
    sizes = [40, 30, 50] if width == 2 else [35, 5, 6, 50]
    codes = [rng.integers(size, size=n_rows) for size in sizes]
    effects = np.random.default_rng(7).normal(size=sizes[:width])
    for axis in range(width):
        effects -= effects.mean(axis=axis, keepdims=True)
    X = pd.DataFrame({f"c{j}": np.char.mod("v%d", own) for j, own in enumerate(codes)})
    X.loc[::97, "c1"] = None
    X["x"] = rng.normal(size=n_rows)
    return X, effects[*codes[:width]] + rng.normal(0, 0.5, n_rows)


def booster(cls=se.GradientBoostingClassifier, **options):
    defaults = {"n_estimators": 30, "max_depth": 3, "max_features": None}
    return cls(**defaults | {"combine_categories": True, "random_state": 0} | options)


@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("kind", ["plain", "weights", "sorted", "classes", "values"])
def test_a_combination_is_found(width, kind):
    (X, y), (new, truth) = table(width=width), table(2000, 1, width)
    if kind == "values":
        model = booster(se.GradientBoostingRegressor).fit(X, y)
        assert r2_score(truth, model.predict(new)) > 0.45
        return
    labels = np.digitize(y, [0.5, 1.3] if kind == "classes" else [1.3])
    rows = np.argsort(labels, kind="stable") if kind == "sorted" else np.arange(len(y))
    weights = (
        np.random.default_rng(0).lognormal(size=len(y)) if kind == "weights" else None
    )
    combined, plain = (
        roc_auc_score(truth > 1.3, model.predict_proba(new)[:, -1])
        for is_on in (True, False)
        for model in [
            booster(combine_categories=is_on).fit(X.iloc[rows], labels[rows], weights)
        ]
    )
    assert combined > 0.8
    assert combined > plain + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_noise_gets_no_combination(seed):
    X, _ = table(seed=seed)
    y = np.random.default_rng(seed + 9).random(len(X)) < 0.1
    plain = booster(combine_categories=False).fit(X, y).predict_proba(X)
    assert_array_equal(booster().fit(X, y).predict_proba(X), plain)


def test_a_combination_that_goes_stale_is_left_out():
    X, _ = table(16_000)
    effects = np.random.default_rng(0).normal(size=(40, 31, 3))
    codes = X["c0"].astype("category").cat.codes, X["c1"].astype("category").cat.codes
    labels = effects[*codes, np.arange(len(X)) // 5400] > 1
    plain = booster(combine_categories=False).fit(X, labels).predict_proba(X)
    assert_array_equal(booster().fit(X, labels).predict_proba(X), plain)


def test_it_is_stored_and_explained_by_the_users_columns():
    X, y = table()
    model, new = booster().fit(X, y > 1), table(300, 1)[0]
    new.loc[:4, "c0"] = "new"
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    for row in 0, 9, 97:
        one = loaded.predict_proba(new.iloc[row].to_dict())
        assert_array_equal(one[0], model.predict_proba(new)[row])
    shares = model.feature_importances_
    assert shares[0] == pytest.approx(shares[1], abs=0.1)
    assert shares[:2].sum() > 0.8
    found = contributions(loaded, new)
    assert found.values.shape == new.shape
    totals = found.values.sum(axis=1) + found.base_values
    assert_allclose(totals, model.decision_function(new))
    assert describe_columns(loaded)["used"][:2].all()


def test_treelite_is_refused():
    pytest.importorskip("treelite")
    X, y = table()
    with pytest.raises(ValueError, match="combine_categories=False"):
        to_treelite(booster().fit(X, y > 1))
