"""Out-of-bag means every row that the member did not see."""

import numpy as np
import pytest
from helpers import (
    BALANCED,
    CLASSIFIERS,
    WITHOUT_OUT_OF_BAG,
    answers,
    classes_table,
    each,
    make,
    make_out_of_bag,
    random_weights,
    recorder_for,
    table_for,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

import skensemble as se

SCORED = [cls for cls in taking("oob_score") if cls not in WITHOUT_OUT_OF_BAG]


def out_of_bag(model):
    if type(model) in CLASSIFIERS:
        return model.oob_decision_function_
    return model.oob_prediction_


def pooled(model, X):
    """One vote of all weak learners whose booster never saw the row."""
    votes = np.zeros((len(X), model.n_classes_))
    for booster, seen in zip(model, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(len(X)), seen)
        for tree, weight in zip(booster, booster.estimator_weights_, strict=False):
            votes[rows, tree.predict(X[rows])] += weight
    counts = sum(~np.isin(range(len(X)), seen) for seen in model.estimators_samples_)
    votes /= np.where(counts, counts, np.nan)[:, None]
    return softmax(votes / np.maximum(votes.sum(axis=1, keepdims=True) / 20, 1), axis=1)


def recomputed(model, X):
    if type(model) is se.EasyEnsembleClassifier and hasattr(model[0], "estimators_"):
        return pooled(model, X)
    features = getattr(model, "estimators_features_", [slice(None)] * len(model))
    outputs = np.array(
        [answers(m, X[:, c]) for m, c in zip(model, features, strict=True)]
    )
    for output, rows in zip(outputs, model.estimators_samples_, strict=True):
        output[rows] = np.nan
    return np.ma.masked_invalid(outputs).mean(axis=0).filled(np.nan)


@pytest.mark.parametrize(
    ("cls", "outside"),
    [(cls, False) for cls in SCORED]
    + [(cls, True) for cls in taking("estimator", among=SCORED)],
)
@pytest.mark.parametrize("sizes", [(160, 40), (90, 70, 40)], ids=str)
def test_predictions_come_from_members_that_missed_the_row(cls, outside, sizes):
    X, y = table_for(cls, sizes)
    model = make_out_of_bag(cls, n_estimators=30)
    if outside:
        model.set_params(estimator=recorder_for(cls))
    if takes(cls, "bootstrap_features"):
        model.set_params(max_features=3)
    expected = recomputed(model.fit(X, y), X)
    assert_allclose(out_of_bag(model), expected, atol=1e-12)
    if cls in CLASSIFIERS:
        score = accuracy_score(y, out_of_bag(model).argmax(axis=1))
    else:
        score = r2_score(y, expected)
    assert model.oob_score_ == pytest.approx(score)


@each(SCORED)
def test_rows_keep_their_places_beside_weightless_rows(cls):
    X, y = table_for(cls)
    weights = random_weights(len(y)) * (np.arange(len(y)) % 5 > 0)
    model = make_out_of_bag(cls, n_estimators=60).fit(X, y, weights)
    assert_allclose(out_of_bag(model), recomputed(model, X), atol=1e-12)


@each(SCORED)
def test_a_row_that_all_members_saw_has_no_prediction(cls):
    X, y = table_for(cls)
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = make_out_of_bag(cls, n_estimators=2).fit(X, y)
    assert_allclose(out_of_bag(model), recomputed(model, X), atol=1e-12)
    assert np.isfinite(model.oob_score_)


@each([cls for cls in SCORED if cls in CLASSIFIERS])
def test_noise_scores_as_noise(cls):
    X, y = classes_table((1900, 100), shift=0)
    model = make_out_of_bag(cls, n_estimators=40).fit(X, y)
    assert roc_auc_score(y, out_of_bag(model)[:, 1]) == pytest.approx(0.5, abs=0.1)


@each(SCORED)
def test_a_callable_gets_the_users_labels(cls):
    X, y = table_for(cls)
    y = np.array(["no", "yes"])[y] if cls in CLASSIFIERS else y

    def metric(truth, predicted):
        assert_array_equal(truth, y)
        assert predicted.dtype == y.dtype
        return 42.0

    model = make_out_of_bag(cls, n_estimators=30, oob_score=metric)
    assert model.fit(X, y).oob_score_ == 42


@each(SCORED)
def test_warm_start_scores_all_members(cls):
    X, y = table_for(cls)
    model = make_out_of_bag(cls, n_estimators=30, warm_start=True).fit(X, y)
    model.set_params(n_estimators=40).fit(X, y)
    assert_allclose(out_of_bag(model), recomputed(model, X), atol=1e-12)
    model.set_params(n_estimators=41, oob_score=False).fit(X, y)
    assert not hasattr(model, "oob_score_")


@pytest.mark.parametrize(
    "model",
    [
        *(make(cls) for cls in WITHOUT_OUT_OF_BAG),
        make(se.EasyEnsembleClassifier, replacement=False),
        make(se.BalancedRandomForestClassifier, replacement=False, bootstrap=False),
        make(se.BalancedBaggingClassifier, replacement=False, bootstrap=False),
        make(se.RandomForestClassifier, bootstrap=False),
        make(se.BaggingClassifier, bootstrap=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_refused_if_a_class_has_too_few_unseen_rows(model):
    X, y = classes_table((380, 20))
    reason = "class 1" if type(model) in BALANCED else "bootstrap"
    with pytest.raises(ValueError, match=f"{reason}.*cross-validate"):
        model.set_params(oob_score=True).fit(X, y)


@pytest.mark.parametrize("member", [None, AdaBoostClassifier(n_estimators=5)], ids=str)
def test_easy_ensemble_answers_a_row_that_no_member_saw_as_it_does_a_new_one(member):
    X, y = classes_table((900, 40))
    model = make_out_of_bag(
        se.EasyEnsembleClassifier, n_estimators=20, estimator=member
    )
    model.fit(X, y)
    rows = np.setdiff1d(np.arange(940), np.concatenate(model.estimators_samples_))
    assert len(rows) > 100
    assert_allclose(out_of_bag(model)[rows], model.predict_proba(X[rows]), atol=1e-12)


@each(
    [se.RandomForestClassifier, se.BaggingRegressor, se.BalancedRandomForestClassifier]
)
def test_refused_if_the_heavy_rows_are_in_every_bag(cls):
    X, y = table_for(cls, (400, 200))
    weights = np.where(np.arange(600) % 30, 1, 100)
    with pytest.raises(ValueError, match=r"heaviest rows.*cross-validate"):
        make_out_of_bag(cls, n_estimators=100).fit(X, y, weights)
