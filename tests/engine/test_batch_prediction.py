"""The batch predictor must equal the plain traversal of the stored trees."""

import numpy as np
import pandas as pd
import pytest
from helpers import answers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as sk
from skensemble._model.batch_plan import BatchPlan

MODELS = {
    "deep": sk.RandomForestRegressor(6, max_features=2),
    "random": sk.ExtraTreesClassifier(6),
    "stumps": sk.AdaBoostClassifier(n_estimators=20),
    "many thresholds": sk.GradientBoostingClassifier(n_estimators=25, max_bins=200),
    "median": sk.AdaBoostRegressor(n_estimators=7),
    "only leaves": sk.RandomForestClassifier(3, min_samples_split=10**6),
}


def table(kind, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 4)) * [1, 1e-300, 1e300, 1]
    X[:, 3] = X[:, 3].round() * -1.0  # with zeros of both signs
    signal = X[:, 0] + X[:, 3] + rng.standard_normal(n_rows)
    if kind in ("missing", "categories"):
        X[rng.random(X.shape) < 0.15] = np.nan
    if kind == "categories":
        X = pd.DataFrame(X, columns=list("abcd"))
        for n_levels in (4, 30, 90, 1500):
            levels = rng.integers(0, n_levels + seed, n_rows)
            signal += levels % 3
            X[f"of {n_levels}"] = pd.Categorical.from_codes(
                levels - 1, range(n_levels + seed)
            )
    elif kind == "sparse":
        X = sparse.csr_array(X * (rng.random(X.shape) < 0.6))
    elif kind == "float32 by column":
        X = np.asfortranarray(X[:, [0, 3]], dtype=np.float32)
    return X, np.digitize(signal, np.quantile(signal, [0.5, 0.8]))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "kind", ["plain", "missing", "categories", "sparse", "float32 by column"]
)
@pytest.mark.parametrize("name", MODELS)
def test_batches_equal_the_plain_traversal(name, kind, n_classes, monkeypatch):
    X, y = table(kind, 6000 if kind == "categories" else 1500, seed=0)
    model = MODELS[name].set_params(random_state=0).fit(X, y.clip(0, n_classes - 1))
    new, _ = table("missing" if kind == "plain" else kind, 2100, seed=1)
    results = []
    for pays in (True, False):
        monkeypatch.setattr(BatchPlan, "pays_for", lambda *_, pays=pays: pays)
        results.append(answers(model, new))
    assert_array_equal(*results)
    assert_array_equal(answers(model, new[:2]), results[0][:2])


def test_values_on_a_threshold_go_left():
    X, y = table("plain", 1500, seed=0)
    model = sk.RandomForestRegressor(4, random_state=0).fit(X, y)
    rows = X[:1200].copy()
    tree = model[0].tree_
    splits = np.flatnonzero(tree.feature >= 0)[:600]
    rows[np.arange(len(splits)), tree.feature[splits]] = tree.threshold[splits]

    def walk(tree, row, node=0):
        while tree.feature[node] >= 0:
            goes_left = row[tree.feature[node]] <= tree.threshold[node]
            node = (tree.children_left if goes_left else tree.children_right)[node]
        return tree.value[node, 0, 0]

    expected = [np.mean([walk(each.tree_, row) for each in model]) for row in rows]
    assert_allclose(model.predict(rows), expected)


def test_threads_change_nothing():
    X, y = table("missing", 9001, seed=0)
    model = sk.RandomForestClassifier(50, random_state=0).fit(X[:900], y[:900])
    alone = model.predict_proba(X)
    assert_array_equal(model.set_params(n_jobs=2).predict_proba(X), alone)


def test_a_column_with_more_thresholds_than_two_bytes_hold(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 1)), rng.standard_normal(300)
    model = sk.ExtraTreesRegressor(520, random_state=0).fit(X, y)
    assert len({t for tree in model for t in tree.tree_.threshold}) > 2**17
    new = rng.standard_normal((1025, 1))
    new[::7] = np.nan
    results = []
    for pays in (True, False):
        monkeypatch.setattr(BatchPlan, "pays_for", lambda *_, pays=pays: pays)
        results.append(model.predict(new))
    assert_array_equal(*results)
