"""The neighbour searches against brute force, on exact and on tied distances."""

import numpy as np
import pytest
from helpers import each, make, taking
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from skensemble._engine.sampling.nearest_neighbors import NeighborIndex
from skensemble._sampling import neighbors, smote

METRICS = ["sqeuclidean", "cityblock", "hamming"]


def brute_force(distances, k):
    ranks = np.arange(distances.shape[1]) * 2654435761 % 2**32
    return np.lexsort((np.broadcast_to(ranks, distances.shape), distances))[:, :k]


def search(points, queries, k, metric="sqeuclidean", max_measured=0):
    is_nominal = np.full(points.shape[1], metric == "hamming")
    index, own = (NeighborIndex(np.float32(a), is_nominal) for a in (points, queries))
    return index.nearest(own, k, 1.0, metric == "cityblock", max_measured)


def search_of(cls, X, y, monkeypatch):
    """The search that a fit makes for itself."""
    made = []

    def record(data):
        made.append(neighbors.neighbor_search(data))
        return made[-1]

    monkeypatch.setattr(smote, "neighbor_search", record)
    make(cls, n_estimators=1).fit(X, y)
    return made[0]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("max_measured", [0, 10**6])
@pytest.mark.parametrize(
    ("n_points", "n_columns", "n_values", "k"),
    [(1, 1, 2, 1), (65, 2, 3, 65), (700, 3, 1, 6), (900, 2, 3, 6), (900, 9, 3, 70)],
)
def test_ties_go_to_the_lower_rank(
    metric, max_measured, n_points, n_columns, n_values, k
):
    rng = np.random.default_rng(0)
    points = rng.integers(n_values, size=(n_points, n_columns))
    queries = rng.integers(n_values + 1, size=(150, n_columns))
    assert_array_equal(
        search(points, queries, k, metric, max_measured),
        brute_force(cdist(queries, points, metric), k),
    )


@pytest.mark.parametrize("metric", METRICS[:2])
def test_a_limited_search_is_exact_in_few_dimensions(metric):
    points = np.random.default_rng(0).integers(1000, size=(20_000, 3))
    queries = points[::200]
    assert_array_equal(
        search(points, queries, 6, metric, 2000),
        brute_force(cdist(queries, points, metric), 6),
    )


def test_a_limited_search_finds_near_points_in_many_dimensions():
    points = np.random.default_rng(0).normal(size=(20_000, 20))
    distances = cdist(points[:100], points)
    found = np.take_along_axis(
        distances, search(points, points[:100], 6, max_measured=2000), axis=1
    )
    assert (np.diff(found) > 0).all()
    assert 1 < found.sum() / np.sort(distances)[:, :6].sum() < 1.04


def test_a_limited_search_goes_on_until_it_has_enough():
    points = np.random.default_rng(0).normal(size=(500, 20))
    found = search(points, points, 200, max_measured=1)
    assert (np.diff(np.sort(found)) > 0).all()
    assert found.min() >= 0
    assert found.max() < 500


def test_a_limited_search_is_the_same_with_every_library():
    """The shape of the tree decides this result, and ties decide the shape."""
    points = np.random.RandomState(0).randint(3, size=(3000, 20))
    found = search(points, points, 6, max_measured=128)
    assert (found.astype(np.int64) * np.arange(1, 7)).sum() == 92660671


@each(taking("m_neighbors"))
def test_ties_favour_no_class_of_a_sorted_table(cls, monkeypatch):
    X = np.random.default_rng(0).integers(4, size=(4000, 3))
    y = np.arange(4000) < 1000
    rows = np.arange(1000, dtype=np.int32)
    around = search_of(cls, X, y, monkeypatch).among_all(rows, 5)
    assert y[around].mean() == pytest.approx(0.25, abs=0.06)


@each(taking("m_neighbors"))
def test_sparse_ties_go_to_the_lower_rank(cls, monkeypatch):
    # All columns have one variance, so the distances tie as the raw ones do.
    X = np.tile(np.eye(70) + np.roll(np.eye(70), 1, axis=0), (3, 1))
    rows = np.arange(50, dtype=np.int32)
    found = search_of(cls, sparse.csr_array(X), np.arange(210) < 50, monkeypatch)
    nearest = brute_force(cdist(X[rows], X, "cityblock"), 6)
    expected = nearest[nearest != rows[:, None]].reshape(50, 5)
    assert_array_equal(found.among_all(rows, 5), expected)


@each(taking("m_neighbors"))
def test_searches_are_exact_up_to_the_stated_sizes(cls, monkeypatch):
    X = np.random.default_rng(0).normal(size=(9000, 20))
    found = search_of(cls, X, np.arange(9000) < 100, monkeypatch)
    rows = np.arange(9000, dtype=np.int32)
    points = found.scaler.transform(rows)
    distances = cdist(points[:40], points)
    assert_array_equal(
        found.within_class(rows[:8000], 5)[:40], distances[:, :8000].argsort()[:, 1:6]
    )
    exact = distances.argsort()[:, 1:6]
    assert_array_equal(found.among_all(rows[:250], 5)[:40], exact)
    for near in found.within_class(rows, 5), found.among_all(rows[:251], 5):
        assert 0.6 < (near[:40, :, None] == exact[:, None]).any(axis=2).mean() < 1
