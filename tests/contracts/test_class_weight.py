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
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import skensemble as se

BALANCING_BAGGERS = taking("estimator", "oob_score", among=BALANCED)


def found_share(model):
    """The recall of class 1, on new rows."""
    model.fit(*classes_table((600, 250), shift=0.7))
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


def recalls_and_areas(cls, sizes, label, seed):
    """Of default models under ever more weight on one class, on new rows."""
    X, y = classes_table(sizes, shift=0.9, seed=seed)
    new, truth = classes_table([700] * len(sizes), shift=0.9, seed=9)
    recalls, areas = [], []
    for weight in (0.2, 1, 2, 5, 30):
        model = cls(class_weight={label: weight}, random_state=0).fit(X, y)
        shares = model.predict_proba(new)
        recalls.append(np.mean(shares.argmax(axis=1)[truth == label] == label))
        areas.append(roc_auc_score(truth == label, shares[:, label]))
    return np.array(recalls), np.array(areas)


@each(taking("class_weight", among=CLASSIFIERS))
@pytest.mark.parametrize(
    ("sizes", "label"), [((600, 150), 1), ((600, 150), 0), ((400, 150, 100), 1)]
)
def test_recall_rises_with_the_weight(cls, sizes, label):
    n_tables = 8 if cls is se.CostSensitiveBoostClassifier else 2  # It varies most.
    runs = [recalls_and_areas(cls, sizes, label, seed) for seed in range(n_tables)]
    recalls, areas = np.mean(runs, axis=0)
    assert (np.diff(recalls) > 0).all() or recalls[-2] > 0.99, recalls
    assert recalls[0] + 0.03 < recalls[1] < recalls[-1] - 0.03
    assert areas[:-1].min() > areas[1] - 0.06


@each(taking("class_weight", among=CLASSIFIERS))
def test_weights_of_one_are_no_weights(cls):
    X, y = classes_table((100, 60, 40))
    ones = make(cls, class_weight={0: 1, 1: 1.0, 2: 1}).fit(X, y)
    assert_same_answers(ones, make(cls).fit(X, y), X)


def test_a_pure_leaf_gets_pseudo_counts_of_the_heavier_classes():
    X, y = np.arange(120.0)[:, None], np.repeat([0, 1, 2], [60, 20, 40])
    tree = se.DecisionTreeClassifier(class_weight={0: 2, 1: 8, 2: 32}).fit(X, y)
    # The root parts class 2 from the others, so it is not in the first leaf's parent.
    added = 4 * (np.sqrt(8 / 2) - 1) * 80 / (60 + 80)
    expected = np.array([60, added, 0]) / (60 + added)
    assert_allclose(tree.predict_proba(X[:1])[0], expected)


@each(taking("class_weight", among=BALANCED))
@pytest.mark.parametrize("n_rare", [5, 50])
def test_a_heavy_class_does_not_claim_rows_that_lie_far_from_it(cls, n_rare):
    X, y = classes_table((3000, n_rare), shift=9)
    model = make(cls, class_weight={1: 1000}).fit(X, y)
    assert model.predict(X)[y == 0].mean() < 0.1


def test_balancing_a_tiny_class_spares_the_others():
    X, y = load_digits(return_X_y=True)
    is_kept = (np.arange(len(y)) < 1200) & ((y != 8) | (np.cumsum(y == 8) <= 3))
    forest = se.ExtraTreesClassifier(30, class_weight="balanced", random_state=0)
    is_new = (np.arange(len(y)) >= 1200) & (y != 8)
    assert forest.fit(X[is_kept], y[is_kept]).score(X[is_new], y[is_new]) > 0.9


def test_pseudo_counts_keep_a_constraint_and_the_pruning_path():
    X, y = classes_table((300, 100))
    tree = se.DecisionTreeClassifier(class_weight={1: 9}, random_state=0)
    path = tree.cost_complexity_pruning_path(X, y)
    assert_allclose(path.impurities[[0, -1]], [0, 2 * 0.25 * 0.75], atol=1e-9)
    tree.set_params(monotonic_cst=[1]).fit(X[:, :1], y)
    assert (np.diff(tree.predict_proba(np.sort(X[:, :1], axis=0))[:, 1]) >= 0).all()


@each(taking(among=CLASSIFIERS))
def test_recall_rises_with_shallow_trees(cls):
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
    X, y = classes_table()
    for tree, rows in zip(forest.fit(X, y), forest.estimators_samples_, strict=True):
        rare_leaves = np.unique(tree.apply(X[rows][y[rows] == 1]))
        weights = tree.tree_.weighted_n_node_samples
        assert_allclose(weights[rare_leaves].sum() / weights[0], 0.5, 1e-4)


@each(taking(among=CLASSIFIERS))
def test_a_class_of_weight_zero_stays_known(cls):
    X, y = classes_table((100, 60, 40), shift=3)
    model = make(cls, class_weight={2: 0}).fit(X, y)
    assert model.predict_proba(X).shape == (200, 3)
    assert set(model.predict(X)) == {0, 1}
