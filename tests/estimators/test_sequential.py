"""Self-paced Ensemble and BalanceCascade against their draws in plain NumPy."""

import math

import numpy as np
import pytest
from helpers import SEQUENTIAL, classes_table, each, make
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import skensemble as se

each_size = pytest.mark.parametrize("sizes", [(3000, 100), (2000, 900, 100)], ids=str)
each_member = pytest.mark.parametrize(
    "member",
    [
        se.DecisionTreeClassifier(min_samples_leaf=7),
        se.AdaBoostClassifier(n_estimators=5),
        LogisticRegression(),
    ],
    ids=["tree", "booster", "outside"],
)


def errors(model, X, y):
    return np.array([1 - m.predict_proba(X)[np.arange(len(y)), y] for m in model])


@each_size
@each_member
@pytest.mark.parametrize("replacement", [False, True])
def test_self_paced_draws(sizes, member, replacement):
    X, y = classes_table(sizes)
    model = se.SelfPacedEnsembleClassifier(
        member, 6, k_bins=7, replacement=replacement, random_state=0
    ).fit(X, y)
    each_error = errors(model, X, y)
    for t, rows in list(enumerate(model.estimators_samples_))[1:]:
        assert_array_equal(np.bincount(y[rows]), 100)
        assert replacement or len(set(rows)) == len(rows)
        for label in range(len(sizes) - 1):
            H = each_error[:t].mean(axis=0)
            low, high = H[y == label].min(), H[y == label].max()
            bins = np.minimum((H - low) / (high - low) * 7, 6).astype(int)
            pools = [H[(y == label) & (bins == b)] for b in range(7)]
            a = np.tan(np.pi / 2 * t / 5)
            v = np.array([1 / (h.mean() + a) if len(h) else 0 for h in pools])
            limits = np.array([100 if replacement else len(h) for h in pools])
            wanted = 100 * v / v.sum()
            while (wanted > limits + 1e-9).any():
                full = wanted >= limits
                rest = (100 - limits[full].sum()) / v[~full].sum()
                wanted = np.where(full, limits, rest * v)
            found = np.bincount(bins[rows[y[rows] == label]], minlength=7)
            assert np.abs(found - wanted).max() < 1


def test_self_paced_draws_uniformly_where_all_rows_are_equally_easy():
    X, y = classes_table((100, 20), shift=30)
    model = make(se.SelfPacedEnsembleClassifier, n_estimators=300).fit(X, y)
    counts = np.bincount(np.concatenate(model.estimators_samples_))
    assert_allclose(counts[y == 0] / 300, 0.2, atol=0.09)


def test_a_bin_with_too_few_rows_is_taken_whole():
    X, y = classes_table((300, 50), shift=30)
    X[np.flatnonzero(y == 0)[:3]] = X[y == 1][:3]
    model = make(se.SelfPacedEnsembleClassifier, estimator=LogisticRegression())
    rows = model.fit(X, y).estimators_samples_[-1]
    assert set(np.flatnonzero(y == 0)[:3]) <= set(rows)
    assert len(set(rows)) == 100


@each_size
def test_cascade_pools(sizes):
    X, y = classes_table(sizes)
    model = make(se.BalanceCascadeClassifier, estimator=LogisticRegression()).fit(X, y)
    for label, size in enumerate(sizes):
        pool, f = np.flatnonzero(y == label), (100 / size) ** (1 / 4)
        for rows, H in zip(model.estimators_samples_, errors(model, X, y), strict=True):
            drawn = rows[y[rows] == label]
            assert len(set(drawn)) == 100
            # The last pool is about a bag, so a wrong pool at any stage shows there.
            assert set(drawn) <= set(pool)
            last_size = len(pool)
            pool = pool[np.argsort(-H[pool])[: max(math.ceil(f * len(pool)), 100)]]
        assert last_size <= 103


def test_cascade_breaks_ties_at_random():
    X, y = classes_table((1000, 100), shift=30)
    rows = make(se.BalanceCascadeClassifier).fit(X, y).estimators_samples_[-1]
    assert rows[y[rows] == 0].mean() == pytest.approx(550, abs=100)


@each(SEQUENTIAL)
@each_member
@pytest.mark.parametrize("n_estimators", [1, 4])
def test_the_answer_is_the_mean_of_the_members(cls, member, n_estimators):
    X, y = classes_table((100, 60, 40))
    model = make(cls, estimator=member, n_estimators=n_estimators).fit(X, y)
    expected = np.mean([m.predict_proba(X) for m in model], axis=0)
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)


@pytest.mark.parametrize("n_levels", [0, 5, 400])
def test_boosting_sees_the_leaves_that_prediction_does(n_levels):
    """Large trees on few of the rows, with gaps and categories, over several blocks."""
    X, y = classes_table((4000, 1000), shift=0.3)
    rng = np.random.default_rng(0)
    X[:, 3] = rng.integers(n_levels or 9, size=len(y)) + y * (rng.random(len(y)) < 0.3)
    X[rng.random(X.shape) < 0.1] = np.nan
    model = make(
        se.RUSBoostClassifier,
        estimator=se.DecisionTreeClassifier(),
        categorical_features=[3] if n_levels else None,
        n_estimators=1,
    ).fit(X, y)
    assert model[0].get_n_leaves() > 200
    assert model.estimator_errors_[0] == pytest.approx(errors(model, X, y).mean(), 1e-9)


@pytest.mark.parametrize(
    "cls", [se.SelfPacedEnsembleClassifier, se.BalanceCascadeClassifier]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_predicting_only_the_rows_that_are_left_changes_no_model(
    cls, form, monkeypatch
):
    monkeypatch.setattr("skensemble._sampling.hardness._LEAST_KEPT_ROWS", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 30)) * (rng.random((8000, 30)) < [1, 1, *[0.01] * 28])
    y = X[:, 0] + rng.normal(size=8000) > 3
    answers = []
    for least in 0, 10**9:
        monkeypatch.setattr("skensemble._training.hardness_rule._MIN_DROPPED", least)
        model = cls(n_estimators=10, random_state=0).fit(form(X), y)
        answers.append(model.predict_proba(X))
    np.testing.assert_array_equal(*answers)
