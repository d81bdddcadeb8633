"""Same seed, same model."""

import joblib
import numpy as np
import pytest
import sklearn.tree
from helpers import (
    ALL,
    CLASSIFYING_MEMBERS,
    GRADIENT,
    HISTOGRAM,
    SAMPLING,
    answers,
    assert_same_answers,
    classes_table,
    each,
    fitted_members,
    make,
    our_tree,
    random_weights,
    recorder_for,
    sized,
    table_for,
    taking,
)
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import skensemble as se

LOSSY = (1800, 200)  # far more values than bins


def assert_same_model(first, second, X):
    assert_same_answers(first, second, X)
    for ours, theirs in zip(
        getattr(first, "estimators_samples_", []),
        getattr(second, "estimators_samples_", []),
        strict=True,
    ):
        assert_array_equal(ours, theirs)


@each(ALL)
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_same_seed(cls, seed):
    X, y = table_for(cls, LOSSY)
    first, second = (make(cls, random_state=seed(3)).fit(X, y) for _ in range(2))
    assert_same_model(first, second, X)


@each(SAMPLING)
def test_another_seed_gives_another_model(cls):
    X, y = table_for(cls)
    first, second = (make(cls, random_state=seed).fit(X, y) for seed in (0, 1))
    fresh, _ = table_for(cls, seed=1)
    assert (answers(first, fresh) != answers(second, fresh)).any()


@each(taking("n_jobs"))
def test_threads(cls):
    """Large enough that neither fitting nor predicting stays on one thread."""
    X, y = table_for(cls, (5700, 300), n_columns=45)
    model = make(cls, n_estimators=20, n_jobs=1)
    limits = {"max_depth": 4, "max_features": 0.1 if cls in HISTOGRAM else 5}
    if "estimator" in model.get_params():
        model.set_params(estimator=our_tree(cls, **limits))
    else:
        model.set_params(**limits)
    threaded = cls(**{**model.get_params(deep=False), "n_jobs": 3})
    weights = random_weights(len(y))
    assert_same_model(model.fit(X, y, weights), threaded.fit(X, y, weights), X)


@each(taking("n_jobs"))
def test_processes(cls):
    X, y = table_for(cls, LOSSY)
    with joblib.parallel_config(backend="loky"):
        parallel = make(cls, n_jobs=2).fit(X, y)
    assert_same_model(parallel, make(cls).fit(X, y), X)


@each(taking("n_jobs", "estimator"))
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_outside_members_in_parallel(cls, backend):
    X, y = table_for(cls)
    with joblib.parallel_config(backend=backend):
        parallel = make(cls, estimator=recorder_for(cls), n_jobs=2).fit(X, y)
    assert_same_model(parallel, make(cls, estimator=recorder_for(cls)).fit(X, y), X)


@each(taking("warm_start"))
@pytest.mark.parametrize("first", [10, 3])
@pytest.mark.parametrize("seed", [int, np.random.RandomState])
def test_warm_start_equals_one_fit(cls, first, seed):
    X, y = table_for(cls, (500, 100))
    warm = make(cls, n_estimators=first, warm_start=True, random_state=seed(3))
    assert len(warm.fit(X, y).estimators_) == first
    warm.set_params(**sized(cls, 20)).fit(X, y)
    assert len(warm.estimators_) == 20
    whole = make(cls, n_estimators=20, random_state=seed(3)).fit(X, y)
    assert_same_model(warm, whole, X)


@each(taking("warm_start"))
def test_warm_start_keeps_its_members(cls):
    X, y = table_for(cls)
    model = make(cls, warm_start=True).fit(X, y)
    before = answers(fitted_members(model)[0], X)
    if cls not in GRADIENT + HISTOGRAM:  # whose peers do not warn
        with pytest.warns(UserWarning, match="n_estimators"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="=4 must be larger"):
        model.set_params(**sized(cls, 4)).fit(X, y)
    model.set_params(**sized(cls, 6)).fit(*table_for(cls, (90, 30), seed=1))
    assert_array_equal(answers(fitted_members(model)[0], X), before)


@each(taking("estimator"))
def test_random_members_are_seeded_apart(cls):
    X, y = table_for(cls)
    tree = sklearn.tree.ExtraTreeRegressor
    if cls in CLASSIFYING_MEMBERS:
        tree = sklearn.tree.ExtraTreeClassifier
    member = make_pipeline(tree(max_depth=4))
    first, second = (make(cls, estimator=member).fit(X, y) for _ in range(2))
    assert_same_model(first, second, X)
    assert len({own[0].random_state for own in fitted_members(first)}) == len(first)


def test_threads_bin_a_tall_table_alike():
    X, y = classes_table((19_000, 1_000))
    X[::7, 1], X[:, 2] = np.nan, X[:, 2].round(1)
    models = [
        se.BalancedRandomForestClassifier(4, random_state=0, n_jobs=n).fit(X, y)
        for n in (1, 3)
    ]
    assert_same_answers(*models, X[:500])
