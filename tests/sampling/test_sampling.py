"""Which rows members get: class sizes, strategies and outside samplers."""

import numpy as np
import pytest
from helpers import (
    BALANCED,
    ROUGH,
    SAMPLING,
    Recorder,
    UnweightedRecorder,
    classes_table,
    each,
    make,
    places,
    random_weights,
    recorder_for,
    table_for,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score

import skensemble as se

DOWN = taking("replacement", among=BALANCED)
UP = [cls for cls in BALANCED if cls not in DOWN]
LABELS = np.array(["a", "b", "c"])


def class_sizes(cls, sizes, **parameters):
    """The class sizes that all members agree on."""
    X, codes = classes_table(sizes)
    if takes(cls, "estimator"):
        model = make(cls, estimator=Recorder(), **parameters).fit(X, LABELS[codes])
        seen = [member.y_ for member in model]
    else:
        model = make(cls, **parameters).fit(X, LABELS[codes])
        seen = [codes[rows] for rows in model.estimators_samples_]
    (result,) = {tuple(np.unique(y, return_counts=True)[1].tolist()) for y in seen}
    return result


@each([cls for cls in DOWN if cls not in ROUGH])
@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize(
    ("strategy", "sizes", "expected"),
    [
        ("auto", (100, 20, 50), (20, 20, 20)),
        ("all", (100, 20, 50), (20, 20, 20)),
        ("not minority", (100, 20, 50), (20, 20, 20)),
        ("majority", (100, 20, 50), (20, 20, 50)),
        ("not majority", (100, 20, 50), (100, 20, 20)),
        (0.5, (100, 20), (40, 20)),
        ({"a": 33, "b": 10}, (100, 20, 50), (33, 10, 50)),
        (lambda y: {"c": (y == "b").sum() + 1}, (100, 20, 50), (100, 20, 21)),
    ],
)
def test_sizes_after_undersampling(cls, replacement, strategy, sizes, expected):
    found = class_sizes(cls, sizes, sampling_strategy=strategy, replacement=replacement)
    assert found == expected


@each(UP)
@pytest.mark.parametrize(
    ("strategy", "sizes", "expected"),
    [
        ("auto", (100, 20, 50), (100, 100, 100)),
        ("all", (100, 20, 50), (100, 100, 100)),
        ("minority", (100, 20, 50), (100, 100, 50)),
        ("not minority", (100, 20, 50), (100, 20, 100)),
        (0.5, (100, 20), (100, 50)),
        ({"a": 120, "b": 30}, (100, 20, 50), (120, 30, 50)),
        (lambda y: {"b": (y == "c").sum()}, (100, 20, 50), (100, 50, 50)),
    ],
)
def test_sizes_after_oversampling(cls, strategy, sizes, expected):
    assert class_sizes(cls, sizes, sampling_strategy=strategy) == expected


@each([se.BalancedRandomForestClassifier, se.EasyEnsembleClassifier])
@pytest.mark.parametrize("replacement", [False, True])
def test_undersampling_is_uniform(cls, replacement):
    X, y = classes_table((40, 10))
    model = make(cls, n_estimators=300, replacement=replacement).fit(X, y)
    counts = np.array([np.bincount(r, minlength=50) for r in model.estimators_samples_])
    assert (counts.max() > 1) == replacement
    assert_allclose(counts.mean(axis=0)[y == 0], 0.25, atol=0.11)
    assert_allclose(counts.mean(axis=0)[y == 1], 1, atol=0.22)


def test_rusboost_draws_without_regard_to_boosting_weights():
    X, y = classes_table((100, 20))
    weights = np.where(np.arange(120) % 2, 20.0, 1.0)
    model = make(se.RUSBoostClassifier, n_estimators=50).fit(X, y, weights)
    rows = np.concatenate(model.estimators_samples_)
    assert np.mean(rows[y[rows] == 0] % 2) == pytest.approx(
        np.mean(np.flatnonzero(y == 0) % 2), abs=0.06
    )


def test_overbagging_bootstraps_the_largest_class_too():
    X, y = classes_table((1000, 50))
    for rows in make(se.OverBaggingClassifier).fit(X, y).estimators_samples_:
        assert len(set(rows[y[rows] == 0])) == pytest.approx(632, abs=40)


@each([c for c in taking("max_samples") if takes(c, "bootstrap") and c not in BALANCED])
@pytest.mark.parametrize(("max_samples", "size"), [(None, 200), (0.3, 60), (77, 77)])
def test_bag_size_counts_rows(cls, max_samples, size):
    X, y = table_for(cls)
    model = make(cls, bootstrap=True, max_samples=max_samples)
    model.fit(X, y, 1000 * random_weights(len(y)))
    assert {len(rows) for rows in model.estimators_samples_} == {size}


@each(taking("estimator", among=SAMPLING))
@pytest.mark.parametrize("member_takes_weights", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_samples_are_what_members_received(cls, member_takes_weights, weighted):
    X, y = table_for(cls, (100, 50, 30))
    weights = random_weights(len(y)) * (np.arange(len(y)) % 7 > 0) if weighted else None
    model = make(cls, estimator=recorder_for(cls, member_takes_weights))
    model.fit(X, y, weights)
    for member, reported in zip(model, model.estimators_samples_, strict=True):
        rows = places(member.X_, X)
        is_real = rows >= 0
        assert_array_equal(member.y_[is_real], y[rows[is_real]])
        as_counts = member.weights_ if cls not in BALANCED else None
        received = np.bincount(rows[is_real], as_counts, len(y))
        counts = np.bincount(reported, minlength=len(y))
        if not is_real.all():  # Undrawn parents of synthetic rows are listed once.
            counts[(received == 0) & (counts == 1) & (y > 0)] = 0
        assert_array_equal(counts, received)


@each([cls for cls in taking("oob_score") if "Forest" in cls.__name__])
def test_samples_are_what_engine_trees_learnt(cls):
    """An unpruned tree is right on the noise that it saw, and only on that."""
    X, y = table_for(cls, shift=0)
    model = make(cls, max_depth=None, min_samples_leaf=1).fit(X, y)
    for tree, rows in zip(model, model.estimators_samples_, strict=True):
        assert_allclose(tree.predict(X[rows]), y[rows], atol=1e-5)
        assert not np.allclose(tree.predict(X), y, atol=1e-5)


@each(taking("bootstrap_features"))
@pytest.mark.parametrize("replace", [False, True])
def test_features_are_what_members_received(cls, replace):
    X, y = table_for(cls, n_columns=8)
    member = recorder_for(cls)
    model = make(cls, estimator=member, max_features=0.75, bootstrap_features=replace)
    drawn = model.fit(X, y).estimators_features_
    assert any(len(set(columns)) < 6 for columns in drawn) == replace
    assert len({tuple(columns) for columns in drawn}) > 1
    for member, columns in zip(model, drawn, strict=True):
        assert len(columns) == 6
        assert places(member.X_[:1], X[:, columns])[0] >= 0


@pytest.mark.parametrize(
    "name", ["RandomUnderSampler", "RandomOverSampler", "SMOTE", "BorderlineSMOTE"]
)
def test_a_sampler_keeps_its_own_strategy(name):
    imblearn = pytest.importorskip("imblearn")
    module = imblearn.under_sampling if "Under" in name else imblearn.over_sampling
    sampler = getattr(module, name)(sampling_strategy=0.3)
    sizes = class_sizes(se.BalancedBaggingClassifier, (300, 30), sampler=sampler)
    assert sizes == ((100, 30) if "Under" in name else (300, 90))
    assert sampler.random_state is None


@pytest.mark.parametrize(
    "path",
    [
        "under_sampling.TomekLinks",
        "under_sampling.NearMiss",
        "under_sampling.ClusterCentroids",
        "under_sampling.EditedNearestNeighbours",
        "over_sampling.ADASYN",
        "combine.SMOTEENN",
    ],
)
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_any_sampler_feeds_engine_trees(path):
    module, name = path.split(".")
    sampler = getattr(pytest.importorskip(f"imblearn.{module}"), name)()
    X, y = classes_table(shift=1.8)
    model = make(se.BalancedBaggingClassifier, sampler=sampler).fit(X, LABELS[y])
    X, y = classes_table(shift=1.8, seed=1)
    assert balanced_accuracy_score(LABELS[y], model.predict(X)) > 0.7


def test_samples_are_what_an_outside_sampler_kept():
    sampler = pytest.importorskip("imblearn.under_sampling").NearMiss()
    X, y = classes_table()
    model = make(
        se.BalancedBaggingClassifier, estimator=UnweightedRecorder(), sampler=sampler
    ).fit(X, y)
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert_array_equal(np.sort(places(member.X_, X)), np.sort(rows))
