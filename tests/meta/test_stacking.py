"""Stacking and blending: the held-out rows that the final model learns from."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.ensemble
from combining_helpers import CountedForest, classifiers, customers, noise, regressors
from helpers import Recorder, answers, classes_table, places, random_weights, table_for
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.svm import LinearSVC

import skensemble as se

MEMORY = [("memory", se.RandomForestClassifier(40, random_state=0))]
LINEAR = [("linear", LogisticRegression())]


@pytest.mark.parametrize("name", ["StackingClassifier", "StackingRegressor"])
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"passthrough": True, "cv": KFold(3, shuffle=True, random_state=0)}]
)
def test_equal_to_scikit_learns(name, sizes, options):
    X, y = table_for(getattr(se, name), sizes)
    members = regressors()
    if name == "StackingClassifier":
        members = [*classifiers(), ("svm", LinearSVC(random_state=0)), members[0]]
        members[-1], y = ("ridge", members[-1][1]), y + 1
    ours, theirs = (
        getattr(module, name)(members, **options).fit(
            X, y, sample_weight=random_weights(200)
        )
        for module in (se, sklearn.ensemble)
    )
    assert_allclose(answers(ours, X), answers(theirs, X), atol=1e-9)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)


@pytest.mark.parametrize(
    "cv",
    [None, "oob", 0.4, TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)],
    ids=str,
)
@pytest.mark.parametrize("n_layers", [1, 2])
def test_noise_teaches_the_final_model_nothing(cv, n_layers):
    model = Recorder()
    for _ in range(n_layers):
        model = se.StackingClassifier(MEMORY, model, cv=cv, random_state=0)
    final = model.fit(*noise(1000))
    for _ in range(n_layers):
        final = final.final_estimator_
    assert abs(roc_auc_score(final.y_, final.X_[:, 0]) - 0.5) < 0.15
    assert abs(model.score(*noise(2000, seed=1)) - 0.5) < 0.04


def test_rows_that_are_never_tested_are_left_out():
    X, y = classes_table()
    model = se.StackingClassifier(LINEAR, Recorder(), cv=TimeSeriesSplit(3)).fit(X, y)
    expected = [
        LogisticRegression()
        .fit(X[:end], y[:end])
        .predict_proba(X[end : end + 50])[:, 1]
        for end in (50, 100, 150)
    ]
    assert_allclose(model.final_estimator_.X_[:, 0], np.concatenate(expected))
    assert_array_equal(model.final_estimator_.y_, y[50:])


def test_rows_that_are_tested_twice_get_the_mean():
    X, y = classes_table()
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    splits = list(cv.split(X))
    each = [
        cross_val_predict(LogisticRegression(), X, y, cv=part, method="predict_proba")
        for part in (splits[:2], splits[2:])
    ]
    model = se.StackingClassifier(LINEAR, Recorder(), cv=cv).fit(X, y)
    assert_allclose(model.final_estimator_.X_[:, 0], np.mean(each, axis=0)[:, 1])


def test_listed_splits_count_rows_of_weight_zero():
    X, y = classes_table()
    weights = 1.0 * (np.arange(200) % 3 > 0)
    cv = [(np.arange(120), np.arange(120, 200))]
    model = se.StackingClassifier(LINEAR, Recorder(), cv=cv, passthrough=True)
    final = model.fit(X, y, weights).final_estimator_
    assert_array_equal(final.X_[:, 1:], X[120:][weights[120:] > 0])


def test_layers_of_blending_use_disjoint_stratified_parts():
    X, y = classes_table()
    model = Recorder()
    for _ in range(2):
        model = se.StackingClassifier(
            [("m", Recorder())], model, cv=0.5, passthrough=True, random_state=0
        )
    second = model.fit(X, y).final_estimator_
    parts = [model.estimators_[0], second.estimators_[0], second.final_estimator_]
    rows = [places(np.ascontiguousarray(part.X_[:, -4:]), X) for part in parts]
    assert_array_equal(np.sort(np.concatenate(rows)), np.arange(200))
    assert [(len(r), y[r].sum()) for r in rows] == [(100, 20), (50, 10), (50, 10)]
    assert len(model.set_params(refit=True).fit(X, y).estimators_[0].X_) == 200
    with pytest.raises(ValueError, match="refit=False"):
        model.set_params(refit=False, cv=3).fit(X, y)


@pytest.mark.parametrize("cv", [None, "oob", 3, 0.5, GroupKFold(3)], ids=str)
@pytest.mark.parametrize("routing", [False, True])
def test_groups_are_held_out_whole_in_every_layer(cv, routing):
    X, _, groups = customers(200, seed=0)
    y = np.random.default_rng(1).integers(2, size=200)[groups]
    inner = se.StackingClassifier(MEMORY, Recorder(), cv="oob")
    model = se.StackingClassifier(
        [*MEMORY, ("inner", inner)], inner, cv=cv, passthrough=True, random_state=0
    )
    with config_context(enable_metadata_routing=routing):
        model.fit(X, y, groups=np.char.add("customer ", groups.astype(str)))
    for stack in (model.final_estimator_, model.estimators_[1]):
        final = stack.final_estimator_
        assert roc_auc_score(final.y_, final.X_[:, 0]) < 0.7


def test_out_of_bag_takes_one_fit_where_it_is_reliable():
    X, y = classes_table()

    def sizes(forest, **params):
        model = se.StackingClassifier([("forest", forest)], cv="oob")
        return CountedForest.sizes(model, X, y, **params), model

    fits, model = sizes(CountedForest(40, oob_score=True))
    assert fits == [200]
    expected = model.estimators_[0].oob_decision_function_[:, 1:]
    assert_allclose(
        model.final_estimator_.coef_, LogisticRegression().fit(expected, y).coef_
    )
    assert len(sizes(CountedForest(40), groups=np.arange(200))[0]) == 6
    assert len(sizes(CountedForest(40, bootstrap=False))[0]) == 6
    assert len(sizes(CountedForest(5))[0]) == 6


@pytest.mark.parametrize("passthrough", [False, True])
def test_out_of_bag_outputs_do_not_give_a_tree_the_target(passthrough):
    rng = np.random.default_rng(0)
    X, y = rng.integers(20, size=(400, 1)), rng.standard_normal(400)
    members = [("forest", se.RandomForestRegressor(300, random_state=0))]
    final = se.DecisionTreeRegressor(min_samples_leaf=3)
    stack = se.StackingRegressor(members, final, cv="oob", passthrough=passthrough)
    folds = KFold(5, shuffle=True, random_state=0)
    expected = clone(stack).set_params(cv=folds).fit(X, y)
    for model in (stack, expected):
        model.set_params(random_state=0).fit(X, y)
    assert_allclose(stack.predict(X), expected.predict(X))
    assert stack.predict(X).std() < 0.5


def test_a_balanced_final_model_keeps_the_recall():
    members = [("forest", se.BalancedRandomForestClassifier(50, random_state=0))]
    X, y = classes_table((1940, 60), shift=0.8, seed=1)
    recalls = [
        recall_score(y, model.fit(*classes_table((1940, 60), shift=0.8)).predict(X))
        for model in (
            se.StackingClassifier(members, cv="oob"),
            se.StackingClassifier(members, LogisticRegression(class_weight="balanced")),
        )
    ]
    assert recalls[0] < 0.1
    assert recalls[1] > 0.6


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_passes_through_layers_in_the_users_frame(container):
    X, y = classes_table()
    frame = container({"x": X[:, 2], "kind": np.array(["no", "yes"])[y].tolist()})
    if container is pd.DataFrame:
        frame.index = frame.index[::-1]
    model = se.DecisionTreeClassifier()
    for _ in range(2):
        member = se.DecisionTreeClassifier(min_samples_split=1000)
        model = se.StackingClassifier([("blind", member)], model, passthrough=True)
    assert model.fit(frame, y).score(frame, y) == 1
    assert type(model.transform(frame)) is type(frame)
    assert_array_equal(
        model.final_estimator_.feature_names_in_, model.get_feature_names_out()
    )


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("cv", [None, 0.3])
def test_a_class_of_one_row(cv):
    X, y = classes_table((100, 1, 60), shift=3)
    members = [*classifiers()[::2], ("svm", LinearSVC())]
    model = se.StackingClassifier(members, cv=cv, random_state=0).fit(X, y)
    assert model.predict_proba(X).shape == (161, 3)
    assert np.mean(model.predict_proba(X).argmax(axis=1) == y) > 0.95
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
