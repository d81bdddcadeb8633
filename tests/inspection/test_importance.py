"""Out-of-bag permutation importance, against predicting shuffled tables in full."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import classes_table, make, table_for
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression

import skensemble as se
from skensemble.inspection import _importance, oob_permutation_importance


class OwnTree(se.DecisionTreeClassifier):
    """A subclass is fitted and asked like any outside estimator."""


def brute_force(model, X, y, metric, n_repeats=2, rows=None):
    rows = np.arange(len(y)) if rows is None else rows
    unseen = np.array([~np.isin(rows, seen) for seen in model.estimators_samples_])
    known, X, y = unseen.any(axis=0), pd.DataFrame(X).iloc[rows], y[rows]
    subsets = getattr(model, "estimators_features_", [slice(None)] * len(model))
    method = "predict_proba" if is_classifier(model) else "predict"

    def score(frame):
        total = 0
        for member, columns, mask in zip(model, subsets, unseen, strict=True):
            total = total + getattr(member, method)(frame.iloc[:, columns]).T * mask
        return metric(y[known], (total[..., known] / unseen.sum(axis=0)[known]).T)

    random = np.random.default_rng(np.random.RandomState(0).randint(2**31 - 1))
    baseline, falls = score(X), np.zeros((X.shape[1], n_repeats))
    for repeat in range(n_repeats):
        order = random.permutation(len(y))
        for place, name in enumerate(X.columns):
            shuffled = X.copy()
            shuffled[name] = X[name].array[order]
            falls[place, repeat] = baseline - score(shuffled)
    return baseline, falls


def measure(model, X, y, **options):
    return oob_permutation_importance(
        model, X, y, **{"n_repeats": 2, "random_state": 0, **options}
    )


def assert_matches(result, expected):
    assert_allclose(result.baseline_score, expected[0], atol=1e-7)
    assert_allclose(result.importances, expected[1], atol=1e-7)
    assert np.abs(result.importances).max() > 1e-3


def auc(y, shares):
    return metrics.roc_auc_score(y, shares[:, 1])


def mixed_table():
    X, y = classes_table((200, 100))
    random = np.random.default_rng(0)
    frame = pd.DataFrame(X, random.permutation(len(y)), list("abcd"))
    frame["a"] = frame["a"].mask(random.random(len(y)) < 0.2)
    levels = np.array(list("pqrstu"))[random.integers(0, 4, len(y)) + 2 * y]
    frame["e"] = pd.Categorical(np.where(random.random(len(y)) < 0.1, None, levels))
    return frame, y


@pytest.mark.parametrize(
    "model",
    [
        make(se.RandomForestClassifier),
        make(se.BalancedRandomForestClassifier),
        make(se.ExtraTreesClassifier, bootstrap=True),
        make(se.BaggingClassifier, max_features=3, bootstrap_features=False),
        make(se.BaggingClassifier, estimator=OwnTree(), max_features=3),
        make(se.BaggingClassifier, estimator=se.AdaBoostClassifier(n_estimators=3)),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_categories_and_missing_values(model):
    X, y = mixed_table()
    result = measure(model.fit(X, y), X, y)
    assert_matches(result, brute_force(model, X, y, auc))
    assert result.feature_names == list("abcde")


def test_many_classes_and_a_score_of_labels():
    X, y = classes_table((100, 60, 40))
    model = make(se.RandomForestClassifier, n_estimators=8).fit(X, y)
    expected = brute_force(
        model, X, y, lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro")
    )
    assert_matches(measure(model, X, y, scoring="f1_macro"), expected)


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("scoring", ["average_precision", "roc_auc", "recall"])
def test_named_scores_take_the_rare_label_as_positive(scoring, rare):
    X, y = classes_table()
    y, weights = np.array(["m", rare])[y], 1 + np.arange(len(y)) % 3
    model = make(se.RandomForestClassifier, n_estimators=32).fit(X, y)
    column, function = int(rare == "z"), getattr(metrics, f"{scoring}_score")

    def metric(y, shares):
        answers = (
            shares.argmax(1) == column if scoring == "recall" else shares[:, column]
        )
        return function(y == rare, answers, sample_weight=weights)

    result = measure(model, X, y, scoring=scoring, sample_weight=weights)
    assert_matches(result, brute_force(model, X, y, metric))


@pytest.mark.parametrize("scoring", [None, "r2"])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_regression(n_targets, scoring):
    X, y = table_for(se.RandomForestRegressor)
    y = y if n_targets == 1 else np.column_stack([y, X[:, 2]])
    model = make(se.RandomForestRegressor).fit(X, y)
    expected = brute_force(model, X, y, metrics.r2_score)
    assert_matches(measure(model, X, y, scoring=scoring), expected)


def test_weights_and_dropped_rows():
    X, y = classes_table()
    weights = np.arange(len(y)) % 3
    model = make(se.RandomForestClassifier, n_estimators=40).fit(X, y, weights)
    rows = np.flatnonzero(weights)
    assert_matches(measure(model, X, y), brute_force(model, X, y, auc, rows=rows))

    def weighted(y, shares):
        return metrics.roc_auc_score(y, shares[:, 1], sample_weight=weights[rows])

    expected = brute_force(model, X, y, weighted, rows=rows)
    assert_matches(measure(model, X, y, sample_weight=weights), expected)


def test_noise_gets_nothing_beside_a_weak_binary_column():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 2, 4000), random.normal(size=4000)])
    y = random.random(4000) < 0.38 + 0.24 * X[:, 0]
    model = se.RandomForestClassifier(50, random_state=0).fit(X, y)
    signal, noise = measure(model, X, y, n_repeats=5).importances_mean
    assert model.feature_importances_[1] > 0.9
    assert abs(noise) < 0.02 < 0.04 < signal


@pytest.mark.parametrize("member", [None, OwnTree(max_depth=3)])
@pytest.mark.parametrize("container", [sparse.csr_array, pl.DataFrame, pa.table])
def test_containers_labels_threads_and_memory_change_nothing(
    member, container, monkeypatch
):
    X, y = classes_table()
    X = np.maximum(X, 0)
    model = make(se.BaggingClassifier, estimator=member)
    plain = measure(model.fit(X, y), X, y, scoring="average_precision")
    given = X if container is sparse.csr_array else dict(zip("abcd", X.T, strict=True))
    X, y = container(given), np.array(["no", "yes"])[y]
    model = pickle.loads(pickle.dumps(model.fit(X, y)))
    monkeypatch.setattr(_importance, "_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(_importance, "_BLOCK_ROWS", 30)
    other = measure(model, X, y, scoring="average_precision", n_jobs=3)
    assert_array_equal(other.importances, plain.importances)


def test_trees_without_splits():
    X, y = classes_table()
    model = make(se.RandomForestClassifier, min_samples_split=1000).fit(X, y)
    assert not measure(model, X, y).importances.any()


def test_refusals():
    X, y = classes_table()
    forest = make(se.RandomForestClassifier).fit(X, y)
    for rows in [(X[::-1], y[::-1]), (X[:100], y[:100]), (X + 1, y)]:
        with pytest.raises(ValueError, match="fitted on, in the same order"):
            measure(forest, *rows)
    with pytest.raises(ValueError, match="n_repeats"):
        measure(forest, X, y, n_repeats=0)
    for cls in (se.ExtraTreesClassifier, se.OverBaggingClassifier):
        with pytest.raises(ValueError, match="too few out of bag"):
            measure(make(cls).fit(X, y), X, y)
    for model in (make(se.AdaBoostClassifier), LogisticRegression()):
        with pytest.raises(TypeError, match="permutation_importance"):
            measure(model.fit(X, y), X, y)
