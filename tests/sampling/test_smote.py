"""Synthetic rows, as a member receives them, against brute-force neighbours."""

import numpy as np
import pytest
from helpers import Recorder, classes_table, each, make, places, random_weights, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import kstest

import skensemble as se


def neighbors(X, rows, among, k):
    """For each of the rows, the k nearest others on standardised columns."""
    distances = cdist(X[rows], X[among], "seuclidean", V=X.var(axis=0))
    return among[distances.argsort(axis=1)[:, 1 : k + 1]]


def segments(X, y, label, k):
    rows = np.flatnonzero(y == label)
    partners = neighbors(X, rows, rows, k)
    return np.repeat(rows, partners.shape[1]), partners.ravel()


def locate(points, X, seeds, partners):
    """Whether each point is on each segment, and how far along."""
    scale = X.std(axis=0)
    directions = (X[partners] - X[seeds]) / scale
    offsets = (points[:, None] - X[seeds]) / scale
    steps = (offsets * directions).sum(axis=2) / (directions**2).sum(axis=1)
    gaps = np.abs(offsets - steps[..., None] * directions).max(axis=2)
    return (gaps < 1e-8) & (steps >= 0) & (steps <= 1), steps


def synthetic_rows(member, X, label):
    return member.X_[(places(member.X_, X) < 0) & (member.y_ == label)]


@each(taking("k_neighbors"))
@pytest.mark.parametrize(
    ("sizes", "k", "n_columns"),
    [((200, 30), 1, 3), ((200, 70), 5, 4), ((150, 40, 4), 5, 20)],
    ids=str,
)
def test_rows_lie_between_true_neighbors(cls, sizes, k, n_columns):
    X, y = classes_table(sizes, n_columns)
    X = X * np.logspace(-4, 4, n_columns) + 1
    model = make(cls, estimator=Recorder(), k_neighbors=k).fit(X, y)
    assert not any(len(synthetic_rows(member, X, 0)) for member in model)
    for label in range(1, len(sizes)):
        points = np.concatenate([synthetic_rows(m, X, label) for m in model])
        is_on, _ = locate(points, X, *segments(X, y, label, k))
        assert is_on.any(axis=1).all()
        assert is_on.any(axis=0).mean() > 0.6
        assert len(np.unique(points, axis=0)) == len(points)


@each(taking("k_neighbors"))
def test_steps_are_uniform(cls):
    X, y = classes_table((1000, 2))
    member = make(cls, estimator=Recorder(), n_estimators=1).fit(X, y)[0]
    _, steps = locate(synthetic_rows(member, X, 1), X, *segments(X, y, 1, 1))
    assert kstest(steps[:, 0], "uniform").pvalue > 0.001


@each(taking("k_neighbors"))
def test_a_lone_row_is_copied(cls):
    X, y = classes_table((30, 1))
    for member in make(cls, estimator=Recorder()).fit(X, y):
        assert_array_equal(member.X_[member.y_ == 1], X[y == 1].repeat(30, axis=0))


def test_smotebagging_cycles_through_the_real_shares():
    X, y = classes_table((200, 50, 20))
    model = make(se.SMOTEBaggingClassifier, estimator=Recorder(), n_estimators=13)
    for t, member in enumerate(model.fit(X, y)):
        n_real = 20 * (1 + t % 10)
        is_real = places(member.X_, X) >= 0
        assert_array_equal(np.bincount(member.y_[is_real]), [200, n_real, n_real])
        assert_array_equal(np.bincount(member.y_), 200)


def test_parents_count_as_seen():
    X, y = classes_table((100, 80))
    model = make(se.SMOTEBaggingClassifier, estimator=Recorder(), k_neighbors=3)
    seeds, partners = segments(X, y, 1, 3)
    for member, seen in zip(model.fit(X, y), model.estimators_samples_, strict=True):
        is_on, _ = locate(synthetic_rows(member, X, 1), X, seeds, partners)
        used = is_on.any(axis=0)
        expected = {*places(member.X_, X), *seeds[used], *partners[used]} - {-1}
        assert set(seen) == expected


def test_engine_trees_learn_the_rows_that_other_members_receive():
    X, y = classes_table((100, 20))
    engine, outside = (
        make(se.SMOTEBaggingClassifier, estimator=member).fit(X, y)
        for member in (se.DecisionTreeClassifier(), Recorder())
    )
    for tree, member in zip(engine, outside, strict=True):
        assert tree.score(member.X_, member.y_) == 1


@pytest.mark.parametrize("alpha", [0, 0.3, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_ramoboost_seeds_by_rank_and_weight(alpha, weighted):
    X, y = classes_table((60, 20), shift=1.5)
    weights = random_weights(len(y)) ** 2 if weighted else np.ones(len(y))
    n_made = 40_000
    model = make(
        se.RAMOBoostClassifier,
        estimator=Recorder(),
        n_estimators=1,
        sampling_strategy={1: 20 + n_made},
        k_neighbors=1,
        m_neighbors=5,
        alpha=alpha,
    ).fit(X, y, weights if weighted else None)

    seeds, partners = segments(X, y, 1, 1)
    n_strangers = (y[neighbors(X, seeds, np.arange(len(y)), 5)] != 1).sum(axis=1)
    chances = weights[seeds] / (1 + np.exp(-alpha * n_strangers))
    # Two rows that are each other's neighbours share one segment.
    shared = (seeds[:, None] == partners) & (partners[:, None] == seeds)
    expected = (chances + shared @ chances) / chances.sum()
    is_on, _ = locate(synthetic_rows(model[0], X, 1), X, seeds, partners)
    assert_allclose(is_on.mean(axis=0), expected, atol=0.005)


def test_ramoboost_worked_example():
    """Rows with 0 and 5 strangers around them rank .5 and .8176."""
    safe, hard = np.arange(6.0), 100.0 * np.arange(1, 7)
    strangers = (hard[:, None] + np.arange(1, 6)).ravel()
    X, y = np.r_[safe, hard + 1000, strangers + 1000][:, None], np.arange(42) < 12
    model = make(
        se.RAMOBoostClassifier,
        estimator=Recorder(),
        n_estimators=1,
        sampling_strategy={True: 40_000},
        k_neighbors=1,
        m_neighbors=5,
        alpha=0.3,
    ).fit(X, y)
    share = np.mean(synthetic_rows(model[0], X, True) > 1000)
    assert share == pytest.approx(0.8176 / (0.8176 + 0.5), abs=0.008)
