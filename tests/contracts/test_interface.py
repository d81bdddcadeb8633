"""What every estimator offers, and that it does what it says."""

import inspect
import re

import numpy as np
import pytest
from helpers import (
    ALL,
    BALANCED,
    BOOSTERS,
    CLASSIFIERS,
    COMPOSITES,
    ENSEMBLES,
    GRADIENT,
    HISTOGRAM,
    ON_ENGINE,
    answers,
    assert_same_answers,
    classes_table,
    each,
    fitted_members,
    make,
    our_tree,
    table_for,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as se

LABELS = {
    "strings": np.array(["z", "a", "m"]),
    "objects": np.array(["z", "a", "m"], dtype=object),
    "spaced": np.array([7, -3, 2**40]),
    "booleans": np.array([True, False]),
    "floats": np.array([1.0, -1.0]),
}
# Each differs from any likely default, and must change the model.
OTHER_VALUES = {
    "max_depth": 2,
    "min_samples_split": 40,
    "min_samples_leaf": 20,
    "min_weight_fraction_leaf": 0.2,
    "max_features": 1,
    "max_leaf_nodes": 3,
    "min_impurity_decrease": 0.05,
    "ccp_alpha": 0.05,
    "monotonic_cst": [-1, 0, 0, 0],
    "interaction_cst": "no_interactions",
    "class_weight": {0: 9},
    "splitter": "random",
    "n_estimators": 2,
    "learning_rate": 0.123,
    "loss": "square",
    "sampling_strategy": 0.6,
    "k_neighbors": 1,
    "m_neighbors": 1,
    "alpha": 9.0,
    "balancing_schedule": "progressive",
    "class_cost": {0: 2},
    "k_bins": 2,
}


@each(ALL)
def test_docstring_lists_the_parameters_in_order(cls):
    section = cls.__doc__.split("Parameters\n----------\n")[1].split("\n---")[0]
    documented = re.findall(r"^(\w+) : .*, default=(.*)\n    \S", section, re.MULTILINE)
    parameters = inspect.signature(cls).parameters.values()
    optional = [p for p in parameters if p.default is not p.empty]
    assert documented == [(p.name, repr(p.default)) for p in optional]
    assert cls.__doc__[0].isupper()


@each(ALL)
def test_no_parameter_is_ignored(cls):
    X, y = table_for(cls)
    model = make(cls).fit(X, y)
    changes = {name: v for name, v in OTHER_VALUES.items() if takes(cls, name)}
    for name in ("bootstrap", "bootstrap_features", "replacement"):
        if takes(cls, name):
            changes[name] = not getattr(model, name)
    if getattr(model, "criterion", "") == "hellinger" or "Bagging" in cls.__name__:
        # Hellinger splits ignore class weights, and so do pure leaves.
        changes.pop("class_weight", None)
    if takes(cls, "criterion") and cls in CLASSIFIERS:
        changes["criterion"] = "entropy" if model.criterion == "gini" else "gini"
    if cls in GRADIENT:
        del changes["loss"]  # each has its oracle
        changes.pop("alpha", None)
        changes |= {"max_features": 3, "subsample": 0.5, "max_bins": 9, "init": "zero"}
        changes |= {"l1_regularization": 1, "l2_regularization": 1}
    if cls in HISTOGRAM:
        del changes["loss"]
        changes |= {"max_features": 0.5, "max_bins": 9, "l2_regularization": 1}
        changes |= {"max_iter": 2, "early_stopping": True}
    fresh, _ = table_for(cls, seed=1)
    ignored = [
        name
        for name, value in changes.items()
        if np.array_equal(
            answers(model, fresh), answers(make(cls, **{name: value}).fit(X, y), fresh)
        )
    ]
    assert not ignored


@each(CLASSIFIERS)
@pytest.mark.parametrize("kind", LABELS)
def test_predict_is_the_argmax_of_predict_proba(cls, kind):
    labels = LABELS[kind]
    sizes = (120, 50, 30)[: len(labels)]
    X, y = classes_table(sizes, shift=2.5)
    model = make(cls, n_estimators=4) if cls in ENSEMBLES else make(cls)
    if cls in COMPOSITES and takes(cls, "cost_matrix"):
        model.set_params(cost_matrix=None)
    model.fit(X, labels[y])
    X, y = classes_table(sizes, shift=2.5, seed=1)
    probabilities, predicted = model.predict_proba(X), model.predict(X)
    assert_array_equal(model.classes_, np.sort(labels))
    assert_array_equal(predicted, model.classes_[probabilities.argmax(axis=1)])
    assert predicted.dtype == labels.dtype
    assert np.mean(predicted == labels[y]) > 0.75
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(X)), probabilities)


@each(BALANCED)
def test_answers_refer_to_balanced_classes(cls):
    shallow = {"estimator": our_tree(cls, max_depth=2)}
    model = make(cls, **(shallow if takes(cls, "estimator") else {"max_depth": 2}))
    if cls is se.BalanceCascadeClassifier:  # A few shallow stages can lean either way.
        model.set_params(n_estimators=20)
    model.fit(*classes_table((1900, 100)))
    X, y = classes_table((1000, 1000), seed=1)
    assert recall_score(y, model.predict(X), average=None).min() > 0.55


@each([*(cls for cls in BOOSTERS if cls in CLASSIFIERS), se.EasyEnsembleClassifier])
def test_boosters_use_the_whole_range_of_scores(cls):
    X, y = classes_table((800, 200), shift=2)
    scores = make(cls, n_estimators=50).fit(X, y).predict_proba(X)[:, 1]
    assert scores.min() < 0.05
    assert scores.max() > 0.95


@each([cls for cls in CLASSIFIERS if hasattr(make(cls), "decision_function")])
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
def test_decision_function_ranks_as_predict_proba(cls, sizes):
    X, y = classes_table(sizes)
    model = make(cls).fit(X, y)
    decision, probabilities = model.decision_function(X), model.predict_proba(X)
    if len(sizes) == 2:
        assert_array_equal(decision > 0, model.predict(X))
        assert np.diff(probabilities[decision.argsort(), 1]).min() > -1e-12
    else:
        assert_array_equal(decision.argmax(axis=1), model.predict(X))


@each(taking("estimator", "oob_score", among=CLASSIFIERS))
def test_baggers_average_decision_functions_if_members_have_them(cls):
    X, y = classes_table()
    assert not hasattr(make(cls, estimator=our_tree(cls)), "decision_function")
    model = make(cls, estimator=LogisticRegression()).fit(X, y)
    expected = np.mean([member.decision_function(X) for member in model], axis=0)
    assert_allclose(model.decision_function(X), expected)


@each(BOOSTERS)
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
def test_a_stage_is_the_shorter_model(cls, sizes):
    X, y = table_for(cls, sizes)
    model = make(cls).fit(X, y)
    shorter = [make(cls, n_estimators=n).fit(X, y) for n in range(1, 6)]
    for method in ("predict", "predict_proba", "decision_function", "score"):
        if hasattr(model, method):
            arguments = (X, y) if method == "score" else (X,)
            stages = list(getattr(model, f"staged_{method}")(*arguments))
            expected = [getattr(short, method)(*arguments) for short in shorter]
            assert_allclose(stages, expected, atol=1e-12)


@each(taking("oob_score"))
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
def test_an_average_is_the_mean_of_its_public_members(cls, sizes):
    X, y = table_for(cls, sizes)
    model = make(cls)
    if takes(cls, "estimator"):
        model.set_params(estimator=our_tree(cls, max_depth=4))
    if takes(cls, "bootstrap_features"):
        model.set_params(max_features=3, bootstrap_features=True)
    model.fit(X, y)
    features = getattr(model, "estimators_features_", [slice(None)] * 5)
    outputs = [answers(m, X[:, c]) for m, c in zip(model, features, strict=True)]
    assert_allclose(answers(model, X), np.mean(outputs, axis=0), atol=1e-12)
    assert {type(member) for member in model.estimators_} == {type(our_tree(cls))}


@each(ON_ENGINE)
def test_importances_find_the_signal(cls):
    X, y = table_for(cls, (800, 200), shift=2)
    importances = make(cls).fit(X[:, ::-1], y).feature_importances_
    assert importances.sum() == pytest.approx(1)
    assert importances.min() >= 0
    assert importances[2:].min() > 1.4 * importances[:2].max()


@each(ALL)
def test_a_second_fit_forgets_the_first(cls):
    model = make(cls).fit(*table_for(cls, (50, 30, 20), n_columns=6))
    getattr(model, "estimators_", None)
    X, y = table_for(cls)
    fresh = make(cls).fit(X, y)
    assert_same_answers(model.fit(X, y), fresh, X)
    if cls in ENSEMBLES:
        assert_same_answers(fitted_members(model)[-1], fitted_members(fresh)[-1], X)


@each(taking("verbose"))
def test_verbose_shows_progress_and_changes_nothing(cls, capsys):
    X, y = table_for(cls)
    quiet = make(cls).fit(X, y)
    assert capsys.readouterr() == ("", "")
    loud = make(cls, verbose=1).fit(X, y)
    assert "5/5" in capsys.readouterr().err
    assert_same_answers(quiet, loud, X)


@each(ON_ENGINE)
def test_grid_search_over_a_pipeline(cls):
    X, y = table_for(cls, (240, 60), shift=2)
    model, name = make(cls), "model__max_depth"
    if takes(cls, "estimator"):
        model.set_params(estimator=our_tree(cls))
        name = "model__estimator__max_depth"
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("model", model)]),
        {name: [1, 4]},
        scoring="roc_auc" if cls in CLASSIFIERS else "r2",
        cv=3,
        error_score="raise",
    ).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.best_score_ > 0.7
