"""Weights act as row counts, and imbalance is corrected once."""

import numpy as np
import pytest
from helpers import (
    ALL,
    BALANCED,
    CLASSIFIERS,
    GRADIENT,
    ON_ENGINE,
    SAMPLING,
    SEQUENTIAL,
    Recorder,
    answers,
    assert_same_answers,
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

import skensemble as se

BAGGERS = [se.BaggingClassifier, se.BaggingRegressor]


@each(ALL)
def test_rows_of_weight_zero_are_dropped(cls):
    X, y = table_for(cls, (500, 100))
    weights = random_weights(len(y)) * (np.arange(len(y)) % 3 > 0)
    kept = weights > 0
    X[~kept] *= 1000
    y[::6] = 7  # A class that exists only among the dropped rows.
    whole = make(cls).fit(X, y, weights)
    assert_same_answers(whole, make(cls).fit(X[kept], y[kept], weights[kept]), X)


@each(ALL)
def test_weights_of_one_are_no_weights(cls):
    X, y = table_for(cls)
    assert_same_answers(make(cls).fit(X, y, np.ones(len(y))), make(cls).fit(X, y), X)


@each(ON_ENGINE)
@pytest.mark.parametrize("weight", [0.1, 7.3])
def test_a_constant_weight_is_no_weight(cls, weight):
    X, y = table_for(cls)
    free = {"l2_regularization": 0} if cls in GRADIENT and weight > 1 else {}
    weighted = make(cls, **free).fit(X, y, np.full(len(y), weight))
    assert_same_answers(weighted, make(cls, **free).fit(X, y), X)


def test_a_constant_weight_reaches_what_feels_its_scale():
    X, y = classes_table()
    weights = np.full(len(y), 3.0)
    tree = se.DecisionTreeClassifier().fit(X, y, weights)
    assert tree.tree_.weighted_n_node_samples[0] == 600
    pasting = make(se.BaggingClassifier, estimator=Recorder(), bootstrap=False)
    assert_array_equal(pasting.fit(X, y, weights)[0].weights_, weights)
    heavy, plain = (
        make(se.GradientBoostingClassifier, l2_regularization=l2).fit(X, y, w)
        for l2, w in ((15, weights), (5, None))
    )
    assert_allclose(answers(heavy, X), answers(plain, X), atol=1e-6)


@each(ALL)
@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_scale_of_weights_changes_nothing(cls, scale):
    X, y = table_for(cls)
    weights = random_weights(len(y))
    free = {"l2_regularization": 0} if cls in GRADIENT else {}  # or it counts as rows
    first, second = (make(cls, **free).fit(X, y, w) for w in (weights, scale * weights))
    assert_allclose(answers(first, X), answers(second, X), atol=1e-6)


@each([cls for cls in ALL if cls.__name__.startswith(("DecisionTree", "ExtraTrees"))])
@pytest.mark.parametrize("sizes", [(80, 20), (1500, 500)], ids=["exact", "lossy"])
def test_whole_weights_equal_repeated_rows(cls, sizes):
    X, y = table_for(cls, sizes)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    weighted = make(cls, max_depth=6).fit(X, y, counts)
    repeated = make(cls, max_depth=6).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(answers(weighted, X), answers(repeated, X), atol=1e-6)


@each([cls for cls in ON_ENGINE if cls not in SEQUENTIAL])
@pytest.mark.filterwarnings("ignore:.*no further member beat chance")
def test_weights_equal_repeated_rows_on_average(cls):
    """Two values of x each hold both targets, and only the weights tell them apart.

    Class sizes count rows, so the weights here keep the ratio of the classes.
    """
    sizes = [120, 120, 60, 60]
    X, y = np.repeat([0.0, 1, 0, 1], sizes)[:, None], np.repeat([0, 0, 1, 1], sizes)
    counts = np.repeat([3, 1, 1, 3], sizes)
    grid = np.array([[0.0], [1.0]])
    rate = {"learning_rate": 1.0} if takes(cls, "learning_rate") else {}

    def mean_answers(*data):
        fits = [make(cls, random_state=seed, **rate).fit(*data) for seed in range(20)]
        return np.mean([answers(model, grid) for model in fits], axis=0)

    repeated = mean_answers(X.repeat(counts, axis=0), y.repeat(counts))
    effect = np.abs(mean_answers(X, y) - repeated).max()
    assert effect > 0.1
    assert_allclose(mean_answers(X, y, counts), repeated, atol=effect / 4)


@each(BAGGERS)
def test_a_bootstrap_draws_by_weight_and_passes_on_counts(cls):
    X, y = table_for(cls)
    weights = np.where(np.arange(len(y)) % 2, 0.3, 0.1)
    model = make(cls, estimator=recorder_for(cls), n_estimators=20).fit(X, y, weights)
    drawn = np.concatenate(model.estimators_samples_)
    assert np.mean(drawn % 2) == pytest.approx(0.75, abs=0.03)
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        received = np.bincount(places(member.X_, X), member.weights_, len(y))
        assert_array_equal(received, np.bincount(rows, minlength=len(y)))


@pytest.mark.parametrize(
    ("cls", "parameters"),
    [(cls, {"bootstrap": False, "max_samples": 0.5}) for cls in BAGGERS]
    + [
        (cls, {"replacement": False})
        for cls in [se.EasyEnsembleClassifier, *SEQUENTIAL]
    ],
)
def test_a_draw_without_replacement_is_uniform_and_passes_on_weights(cls, parameters):
    X, y = table_for(cls)
    weights = np.where(np.arange(len(y)) % 2, 9.0, 1.0)
    model = make(cls, estimator=recorder_for(cls), n_estimators=20, **parameters)
    drawn = np.concatenate(model.fit(X, y, weights).estimators_samples_)
    assert np.mean(drawn % 2) == pytest.approx(0.5, abs=0.1)
    for member in model:
        assert_allclose(member.weights_, weights[places(member.X_, X)])


@each([cls for cls in SAMPLING if cls in BALANCED and cls not in taking("k_neighbors")])
def test_class_sizes_count_rows(cls):
    X, y = classes_table()
    plain, weighted = (make(cls).fit(X, y, w) for w in (None, np.where(y, 50.0, 1)))
    assert_array_equal(
        np.bincount(y[plain.estimators_samples_[0]]),
        np.bincount(y[weighted.estimators_samples_[0]]),
    )


@each(taking("class_weight", "max_depth", among=BALANCED))
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_imbalance_is_not_corrected_twice(cls, class_weight):
    X, y = classes_table((1900, 100))
    plain, weighted = (
        make(cls, n_estimators=30, min_samples_leaf=5, class_weight=weight).fit(X, y)
        for weight in (None, class_weight)
    )
    assert weighted.predict(X).sum() == pytest.approx(plain.predict(X).sum(), rel=0.1)


@each(taking("class_weight", "max_depth", among=CLASSIFIERS))
def test_class_weight_is_keyed_by_label(cls):
    X, y = classes_table((300, 100))
    plain, weighted = (
        make(cls, max_depth=2, class_weight=weight).fit(X, y + 1)
        for weight in (None, {1: 1, 2: 20})
    )
    shift = weighted.predict_proba(X) - plain.predict_proba(X)
    assert shift[:, 1].mean() > 0.1


@each([cls for cls in taking("class_weight", "max_depth") if cls not in BALANCED])
def test_balanced_class_weight_evens_out_the_classes(cls):
    X, y = np.zeros((1000, 1)), np.arange(1000) < 100
    model = make(cls, class_weight="balanced").fit(X, y)
    assert_allclose(model.predict_proba(X[:1]), 0.5, atol=0.03)
