"""Class weights enter a plain draw, and follow a balancing one."""

import numpy as np
import pytest
from helpers import (
    BALANCED,
    CLASSIFIERS,
    Recorder,
    UnweightedRecorder,
    assert_same_answers,
    classes_table,
    each,
    make,
    our_tree,
    recorder_for,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal

import skensemble as se

BALANCING_BAGGERS = taking("estimator", "oob_score", among=BALANCED)


def found_share(model):
    """The recall of class 1, on new rows."""
    model.fit(*classes_table((600, 150), shift=0.7))
    X, y = classes_table((500, 500), shift=0.7, seed=1)
    return model.predict(X)[y == 1].mean()


def assert_recall_rises(cls, **parameters):
    if cls is se.LogitBoostClassifier:  # Its first rounds only find the odds.
        parameters["n_estimators"] = 20
    low, plain, high = (
        found_share(make(cls, class_weight={1: weight}, **parameters))
        for weight in (0.2, 1, 5)
    )
    assert low + 0.03 < plain < high - 0.03


def class_totals(member):
    return np.bincount(member.y_, member.weights_)


@each(taking(among=CLASSIFIERS))
def test_recall_rises_with_the_weight(cls):
    if takes(cls, "estimator"):
        assert_recall_rises(cls, estimator=our_tree(cls, max_depth=2))
    else:
        assert_recall_rises(cls, max_depth=3)


@each(taking("estimator", among=CLASSIFIERS))
@pytest.mark.parametrize("weighted", [True, False])
def test_recall_rises_with_any_member(cls, weighted):
    assert_recall_rises(cls, estimator=recorder_for(cls, weighted))


@each(taking("algorithm"))
def test_recall_rises_under_samme(cls):
    assert_recall_rises(cls, algorithm="SAMME", estimator=our_tree(cls, max_depth=1))


def test_recall_rises_with_boosted_members():
    assert_recall_rises(se.EasyEnsembleClassifier, estimator=se.AdaBoostClassifier())
    plain, weighted = (
        found_share(make(se.BaggingClassifier, estimator=se.AdaBoostClassifier(**own)))
        for own in ({}, {"class_weight": {1: 5}})
    )
    assert weighted > plain + 0.1


@pytest.mark.parametrize(
    "member", [se.DecisionTreeClassifier(max_depth=2), Recorder(), UnweightedRecorder()]
)
def test_recall_rises_with_a_sampler_that_makes_rows(member):
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE()
    assert_recall_rises(se.BalancedBaggingClassifier, estimator=member, sampler=smote)


def test_in_plain_bagging_it_enters_the_draw():
    X, y = classes_table((900, 100))
    model = make(se.BaggingClassifier, class_weight="balanced").fit(X, y)
    assert y[np.concatenate(model.estimators_samples_)].mean() == pytest.approx(
        0.5, 0.1
    )


@each([se.BaggingClassifier, se.AdaBoostClassifier, se.RandomForestClassifier])
def test_without_balancing_it_is_a_row_weight(cls):
    X, y = classes_table()
    labels = np.array(["z", "a"])[y]
    by_class = make(cls, class_weight={"a": 3}).fit(X, labels)
    assert_same_answers(by_class, make(cls).fit(X, labels, 1 + 2 * y), X)


@each(BALANCED)
def test_imbalance_is_not_corrected_twice(cls):
    X, y = classes_table()
    weighted = make(cls, class_weight="balanced").fit(X, y)
    assert_same_answers(weighted, make(cls).fit(X, y), X)


@each(BALANCING_BAGGERS)
def test_it_multiplies_the_resampled_rows(cls):
    X, y = classes_table()
    plain, fixed, balanced = (
        make(cls, estimator=Recorder(), sampling_strategy=0.5, class_weight=weight)
        .fit(X, y)
        .estimators_[0]
        for weight in (None, {1: 3}, "balanced")
    )
    assert_array_equal(fixed.X_, plain.X_)
    assert_allclose(class_totals(fixed), class_totals(plain) * [1, 3])
    assert_allclose(class_totals(balanced), len(plain.y_) / 2)


@each(taking("algorithm"))
@pytest.mark.parametrize("algorithm", ["M2", "SAMME"])
def test_it_multiplies_a_boosters_first_bag(cls, algorithm):
    X, y = classes_table(shift=2)
    model = make(cls, estimator=Recorder(), algorithm=algorithm, class_weight={1: 3})
    first, second = class_totals(model.fit(X, y)[0])
    assert second / first == pytest.approx(3)


def test_balanced_subsample_balances_each_bag():
    forest = make(se.RandomForestClassifier, class_weight="balanced_subsample")
    for tree in forest.fit(*classes_table()):
        assert_allclose(tree.tree_.value[0], 0.5, 1e-4)


@each(taking(among=CLASSIFIERS))
def test_a_class_of_weight_zero_stays_known(cls):
    X, y = classes_table((100, 60, 40), shift=3)
    model = make(cls, class_weight={2: 0}).fit(X, y)
    assert model.predict_proba(X).shape == (200, 3)
    assert set(model.predict(X)) == {0, 1}
