"""Pruning and merging by assignment to `estimators_`."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from helpers import (
    ADDITIVE,
    ENSEMBLES,
    answers,
    classes_table,
    each,
    make,
    our_tree,
    recorder_for,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skensemble as se
from skensemble.inspection import oob_permutation_importance

AVERAGING = taking("oob_score")
MEANS = [cls for cls in AVERAGING if cls is not se.EasyEnsembleClassifier]
Forest = se.RandomForestClassifier


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


def mean_of(members, X):
    return np.mean([answers(member, X) for member in members], axis=0)


@each(MEANS)
def test_pruning(cls):
    X, y = table_for(cls)
    model = make(cls).fit(X, y)
    everyone, rows, whole = (
        model.estimators_,
        model.estimators_samples_,
        answers(model, X),
    )
    kept = [everyone[place] for place in (4, 1, 1)]
    model.estimators_ = kept
    assert model.estimators_ == kept
    for pruned in (model, reloaded(model)):
        assert len(pruned) == 3
        assert_allclose(answers(pruned, X), mean_of(kept, X), atol=1e-12)
        for own, place in zip(pruned.estimators_samples_, (4, 1, 1), strict=True):
            assert_array_equal(own, rows[place])
    model.estimators_ = everyone
    assert_array_equal(answers(model, X), whole)


@each(MEANS)
@pytest.mark.parametrize("sets_count", [False, True])
def test_merging(cls, sets_count):
    X, y = table_for(cls, (90, 40, 30))
    first = make(cls).fit(X[:100], y[:100])
    second = reloaded(make(cls, n_estimators=3, random_state=1).fit(X[60:], y[60:]))
    expected = (5 * answers(first, X) + 3 * answers(second, X)) / 8
    first.estimators_ += second.estimators_
    if sets_count:
        first.n_estimators += second.n_estimators
    assert (len(first), len(second), first.n_estimators) == (8, 3, 5 + 3 * sets_count)
    assert_allclose(answers(first, X), expected, atol=1e-12)
    assert_allclose(answers(reloaded(first), X), expected, atol=1e-12)


def test_easy_ensemble_pools_the_boosters_that_are_left():
    X, y = classes_table()
    model = make(se.EasyEnsembleClassifier).fit(X, y)
    model.estimators_ = [model[0], copy.deepcopy(model[1])]
    expected = make(se.EasyEnsembleClassifier, n_estimators=2).fit(X, y)
    assert_array_equal(answers(reloaded(model), X), answers(expected, X))


@pytest.mark.parametrize("member", [our_tree, recorder_for])
@pytest.mark.parametrize("draw", [{"max_features": 2}, {"bootstrap_features": True}])
def test_members_bring_their_columns(member, draw):
    cls, (X, y) = se.BaggingClassifier, classes_table()
    first, second = (
        make(cls, estimator=member(cls), random_state=seed, **draw).fit(X, y)
        for seed in (0, 1)
    )
    members = first.estimators_[3:] + second.estimators_
    columns = first.estimators_features_[3:] + second.estimators_features_
    first.estimators_ = first.estimators_[3:]
    first.estimators_ += second.estimators_
    first.estimators_features_ += second.estimators_features_
    outputs = [m.predict_proba(X[:, c]) for m, c in zip(members, columns, strict=True)]
    assert_allclose(reloaded(first).predict_proba(X), np.mean(outputs, 0), atol=1e-12)
    assert_array_equal(first.estimators_features_, columns)
    with pytest.raises(ValueError, match="estimators_features_"):
        first.estimators_features_ = columns[::-1]
    with pytest.raises(ValueError, match="columns"):
        first.estimators_ = copy.deepcopy(members)


def test_a_schedule_keeps_each_members_rows():
    X, y = classes_table()
    model = make(se.BalancedRandomForestClassifier, balancing_schedule="progressive")
    rows = model.fit(X, y).estimators_samples_
    model.estimators_ = model.estimators_[::-1]
    model.estimators_ = model.estimators_[1:]
    for own, expected in zip(model.estimators_samples_, rows[-2::-1], strict=True):
        assert_array_equal(own, expected)


def test_out_of_bag_figures_are_of_the_members_that_are_left():
    X, y = classes_table()
    model = make(Forest, n_estimators=40, oob_score=True).fit(X, y)
    model.estimators_ = model.estimators_[:20]
    assert not hasattr(model, "oob_score_")
    pruned, small = (
        oob_permutation_importance(forest, X, y, random_state=0).importances
        for forest in (model, make(Forest, n_estimators=20).fit(X, y))
    )
    assert_array_equal(pruned, small)


def test_warm_start_after_pruning_repeats_no_tree():
    X, y = classes_table()
    model = make(Forest, warm_start=True).fit(X, y)
    model.estimators_ = model.estimators_[3:]
    assert len({rows.tobytes() for rows in model.fit(X, y).estimators_samples_}) == 5


@pytest.mark.parametrize("member", [our_tree, recorder_for])
def test_a_member_that_was_fitted_alone(member):
    cls, (X, y) = se.BaggingClassifier, classes_table()
    model = make(cls, estimator=member(cls), warm_start=True).fit(X, y)
    members = [member(cls).fit(X[:50], y[:50]), model[2]]
    model.estimators_ = members
    model = reloaded(model)
    assert_allclose(answers(model, X), mean_of(members, X), atol=1e-12)
    with pytest.raises(AttributeError, match="not known"):
        model.estimators_samples_  # noqa: B018
    assert len(model.fit(X, y).estimators_) == 5


def frame(levels, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"shop": rng.choice(levels, 200), "x": rng.random(200)})
    return X, X["shop"].isin(levels[::2]) ^ (X["x"] > 0.8)


def test_merging_forests_of_the_same_levels():
    X, y = frame(list("abcd"))
    first, second = make(Forest).fit(X, y), make(Forest).fit(*frame(list("bcda"), 1))
    expected = mean_of([first, second], X)
    first.estimators_ += second.estimators_
    assert_allclose(answers(reloaded(first), X), expected, atol=1e-12)


def test_members_that_do_not_fit_are_refused_and_change_nothing():
    X, y = frame(list("abcd"))
    model = make(Forest).fit(X, y)
    before = answers(model, X)
    for members, reason in [
        (make(Forest).fit(*frame(list("bcde"))), "levels.*'shop'"),
        (make(Forest).fit(X, y + 1), "classes"),
        (make(Forest).fit(X[["x", "shop"]], y), "same order"),
        (make(Forest).fit(X[["x"]], y), "1 columns"),
        (make(se.RandomForestRegressor).fit(X, y * 1.0), "DecisionTreeClassifier"),
        ([sklearn.tree.DecisionTreeClassifier().fit(X[["x"]], y)], "skensemble"),
        ([clone(model[0])], "not fitted"),
        ([], "at least one"),
    ]:
        with pytest.raises((TypeError, ValueError), match=reason):
            model.estimators_ = members
    assert_array_equal(answers(model, X), before)


@each([cls for cls in ENSEMBLES if cls not in AVERAGING])
def test_members_that_build_on_each_other_cannot_be_set(cls):
    model = make(cls).fit(*table_for(cls))
    with pytest.raises(AttributeError, match="estimators_"):
        model.estimators_ = model.estimators_[:2]


def assert_refuses_edits(members):
    for edit in (
        lambda: members.__setitem__(0, members[1]),
        lambda: members.__delitem__(slice(1, None)),
        lambda: members.append(members[0]),
        lambda: members.extend(members[:1]),
        lambda: members.sort(key=id),
        members.pop,
        members.reverse,
    ):
        with pytest.raises(TypeError, match="in place"):
            edit()
    assert type(copy.copy(members)) is type(reloaded(members)) is list


@each([cls for cls in ENSEMBLES if cls not in ADDITIVE])
def test_an_edit_in_place_raises(cls):
    X, y = table_for(cls)
    assert_refuses_edits(make(cls).fit(X, y).estimators_)
    if cls in taking("estimator"):
        assert_refuses_edits(
            make(cls, estimator=recorder_for(cls)).fit(X, y).estimators_
        )


@pytest.mark.parametrize("member", [our_tree, recorder_for])
def test_shown_members_are_freed_with_their_ensemble(member):
    cls = se.BaggingClassifier
    model = make(cls, estimator=member(cls)).fit(*classes_table())
    references = [weakref.ref(model[0]), weakref.ref(model._model.members)]
    del model
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@each(ADDITIVE)
def test_the_table_of_rounds_is_read_only(cls):
    table = make(cls).fit(*table_for(cls)).estimators_
    with pytest.raises(ValueError, match="read-only"):
        table[0, 0] = table[1, 0]


@each([se.VotingClassifier, se.StackingRegressor, se.CascadeClassifier])
def test_named_members_cannot_be_edited_in_place(cls):
    assert_refuses_edits(make(cls).fit(*table_for(cls)).estimators_)


def test_only_a_copy_of_a_member_can_be_fitted_again():
    X, y = classes_table()
    tree = make(Forest).fit(X, y)[0]
    with pytest.raises(ValueError, match="clone"):
        tree.fit(X, 1 - y)
    assert_array_equal(copy.deepcopy(tree).fit(X, 1 - y).predict(X), 1 - y)
