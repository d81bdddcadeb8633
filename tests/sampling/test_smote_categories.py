"""SMOTE-NC and SMOTE-N, as a member receives their rows, against plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from helpers import Recorder, classes_table, each, make, taking
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier

import skensemble as se

SMOTERS = taking("k_neighbors")


class Keeper(DummyClassifier):
    """Keeps its rows, whatever they hold."""

    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_ = X, np.asarray(y)
        return super().fit(X, y, sample_weight)


def received(cls, X, y, label=1, **parameters):
    """The rows of one class that the members got."""
    is_frame = isinstance(X, pd.DataFrame)
    model = make(cls, estimator=Keeper() if is_frame else Recorder(), **parameters)
    parts = [member.X_[member.y_ == label] for member in model.fit(X, y)]
    return pd.concat(parts) if is_frame else np.concatenate(parts)


def modes(levels):
    values, counts = np.unique(levels, return_counts=True)
    return values[counts == counts.max()]


def is_mode(row, voters):
    return all(level in modes(own) for level, own in zip(row, voters.T, strict=True))


def nearest(distances, k):
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1)[:, :k]


def mixed_table(sizes, missing=0.0):
    """Three numbers in very different units, then three codes."""
    numbers, y = classes_table(sizes, 3)
    numbers[y > 0] *= [0.3, 0.6, 2]
    rng = np.random.default_rng(1)
    codes = 10.0 * rng.integers(0, [2, 3, 6], (len(y), 3))
    codes[rng.random(codes.shape) < missing] = np.nan
    return np.column_stack([numbers * [1e-3, 1, 1e3], codes]), y


@each(SMOTERS)
@pytest.mark.parametrize(
    ("sizes", "k", "missing"),
    [((150, 40), 1, 0), ((150, 40), 5, 0), ((150, 40, 25), 4, 0.2)],
    ids=str,
)
def test_smote_nc(cls, sizes, k, missing):
    X, y = mixed_table(sizes, missing)
    label, scale = len(sizes) - 1, X[:, :3].std(axis=0)
    numbers, codes = X[y == label, :3] / scale, np.nan_to_num(X[y == label, 3:], nan=-1)
    distances = ((numbers[:, None] - numbers) ** 2).sum(axis=2)
    distances += np.median(numbers.std(axis=0)) ** 2 * (codes[:, None] != codes).sum(2)
    neighbors = nearest(distances, k)
    directions = numbers[neighbors] - numbers[:, None]

    rows = received(cls, X, y, label, k_neighbors=k, categorical_features=[3, 4, 5])
    rows = rows[~np.isin(rows[:, 0], X[:, 0])]
    used = np.zeros(neighbors.shape, dtype=bool)
    for row in rows:
        offsets = (row[:3] / scale - numbers)[:, None]
        steps = (offsets * directions).sum(axis=2) / (directions**2).sum(axis=2)
        gaps = np.abs(offsets - steps[..., None] * directions).max(axis=2)
        is_on = (gaps < 1e-8) & (steps >= 0) & (steps <= 1)
        levels, seeds = np.nan_to_num(row[3:], nan=-1), is_on.nonzero()[0]
        assert any(is_mode(levels, codes[neighbors[seed]]) for seed in seeds)
        used |= is_on
    assert used.mean() > 0.6


@each(SMOTERS)
@pytest.mark.parametrize("sizes", [(400, 25), (300, 200, 25)], ids=str)
def test_smote_n(cls, sizes):
    rng, k, label = np.random.default_rng(0), 4, len(sizes) - 1
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.integers(0, 4, (len(y), 8))
    own, distances = X[y == label], 0
    for column, levels in zip(X.T, own.T, strict=True):
        shares = np.array([np.bincount(y[column == level]) for level in levels])
        shares = shares / shares.sum(axis=1, keepdims=True)
        distances += np.abs(shares[:, None] - shares).sum(axis=2)
    voters = np.column_stack([np.arange(len(own)), nearest(distances, k)])

    rows = received(cls, X, y, label, k_neighbors=k, categorical_features=[True] * 8)
    new = set(map(tuple, rows)) - set(map(tuple, own))
    assert len(new) > 15
    for row in new:
        assert any(is_mode(row, own[group]) for group in voters)


def test_tied_levels_are_equally_likely():
    X = np.column_stack([np.arange(2003.0), np.arange(2003) % 3])
    y = np.arange(2003) < 3
    rows = received(se.SMOTEBoostClassifier, X, y, categorical_features=[1])
    assert np.abs(np.bincount(rows[:, 1].astype(int)) / len(rows) - 1 / 3).max() < 0.04


@each(SMOTERS)
@pytest.mark.parametrize("with_numbers", [False, True])
@pytest.mark.parametrize("n_rare", [1, 2, 30])
@pytest.mark.filterwarnings("ignore:.*beat chance")
def test_no_level_is_invented(cls, with_numbers, n_rare):
    rng = np.random.default_rng(0)
    y = np.arange(200) < n_rare
    X = pd.DataFrame(
        {
            "text": rng.choice(["a", "b", None], 200),
            "identifier": [f"row {row}" for row in range(200)],
            "category": pd.Categorical(rng.choice([5, 50], 200), [50, 7, 5]),
            "code": rng.choice([10, 2**60 + 1, 2**60 + 2], 200),
            "empty": pd.Categorical([None] * 200, ["unused"]),
        }
    )
    if with_numbers:
        X["number"] = rng.random(200)
    rows = received(cls, X, y, categorical_features=["code"])
    assert len(rows) >= 200 - n_rare
    assert_array_equal(rows.dtypes, X.dtypes)
    for name in X.columns[:5]:
        assert rows[name].isin(X.loc[y, name]).all(), name


@each(SMOTERS)
def test_missing_numbers_spread_no_further(cls):
    X, y = mixed_table((150, 40))
    X[::3, 1] = X[:, 2] = np.nan
    rows = received(cls, X, y, categorical_features=[3, 4, 5])
    assert_array_equal(np.isnan(rows).any(axis=0), np.isnan(X).any(axis=0))
    assert np.isnan(rows[:, 2]).all()
    assert np.isnan(rows[:, 1]).mean() < np.isnan(X[y == 1, 1]).mean() + 0.1
    assert np.nanmin(X[y == 1, 1]) <= np.nanmin(rows[:, 1])
    assert np.nanmax(rows[:, 1]) <= np.nanmax(X[y == 1, 1])


@each(SMOTERS)
@pytest.mark.parametrize("n_levels", [3, 300])
def test_engine_trees_get_no_invented_level_either(cls, n_levels):
    """A code between those of two rare rows would belong to the other class."""
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(3000) % n_levels | 1, np.arange(600) % n_levels & ~1)
    X, y = np.column_stack([rng.random(3600), codes]), codes % 2 == 0
    tree = se.DecisionTreeClassifier()
    for member in make(cls, estimator=tree, categorical_features=[1]).fit(X, y):
        assert member.tree_.impurity[member.tree_.children_left < 0].max() == 0
        assert member.feature_importances_[1] > 0.97


@each(SMOTERS)
def test_trees_get_rare_levels_as_often_as_the_rare_rows_have_them(cls):
    """A vote among neighbours would give nearly every synthetic row the level 0."""
    rng = np.random.default_rng(0)
    y = np.arange(4400) < 400
    X = np.column_stack([rng.normal(size=(4400, 12)), rng.random(4400) < 0.15 * y])
    stump = se.DecisionTreeClassifier(max_depth=1)
    model = make(cls, estimator=stump, categorical_features=[12], n_estimators=1)
    tree = model.fit(X, y)[0].tree_
    assert tree.feature[0] == 12
    sizes = tree.weighted_n_node_samples * tree.value[:, 0, 1]
    assert sizes[1:].min() / sizes[0] == pytest.approx(X[y, 12].mean(), abs=0.04)
