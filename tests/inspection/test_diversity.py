"""The diversity of members, against their own predictions, pair by pair."""

from itertools import combinations

import numpy as np
import pytest
from helpers import ENSEMBLES, classes_table, each, make, table_for
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB

import skensemble as se
from skensemble.inspection import diversity

ADDITIVE = [
    se.GradientBoostingClassifier,
    se.GradientBoostingRegressor,
    se.LogitBoostClassifier,
]


def assert_matches(result, predictions, y, of_classes):
    for i, j in combinations(range(len(predictions)), 2):
        first, second = predictions[i], predictions[j]
        if of_classes:
            errors, apart = (first != y, second != y), np.mean(first != second)
            n00, n01, n10, n11 = np.bincount(2 * errors[0] + errors[1], minlength=4)
            q = (n11 * n00 - n01 * n10) / (n11 * n00 + n01 * n10)
            assert_allclose(result.q_statistic[[i, j], [j, i]], q)
        else:
            errors, apart = (first - y, second - y), np.mean((first - second) ** 2)
        assert_allclose(result.errors[[i, j]], np.mean(np.square(errors), axis=1))
        assert_allclose(result.disagreement[[i, j], [j, i]], apart, atol=1e-12)
        assert_allclose(result.error_correlation[i, j], np.corrcoef(errors)[0, 1])
    n = len(predictions)
    assert_allclose(result.mean_disagreement, result.disagreement.sum() / n / (n - 1))


@pytest.mark.parametrize("sizes", [(160, 40), (120, 50, 30)])
@each([cls for cls in ENSEMBLES if cls not in ADDITIVE])
def test_members_of_one_kind(cls, sizes):
    model = make(cls).fit(*table_for(cls, sizes))
    X, y = table_for(cls, sizes, seed=1)
    predictions = [member.predict(X) for member in model.estimators_]
    assert_matches(diversity(model, X, y), predictions, y, is_classifier(model))


def test_rounds_of_gradient_boosting_average_to_the_model():
    model = make(se.GradientBoostingRegressor, learning_rate=0.1)
    X, y = table_for(type(model))
    trees = model.fit(X, y).estimators_[:, 0]
    predictions = [y.mean() + 5 * 0.1 * tree.predict(X) for tree in trees]
    assert_allclose(np.mean(predictions, axis=0), model.predict(X))
    assert_matches(diversity(model, X, y), predictions, y, False)


@each([se.GradientBoostingClassifier, se.LogitBoostClassifier])
def test_one_round_is_the_model_itself(cls):
    X, y = classes_table((100, 60, 40))
    model = make(cls, n_estimators=1, learning_rate=1.0).fit(X, y)
    result = diversity(model, X, y)
    assert_allclose(result.errors, [1 - model.score(X, y)])
    assert np.isnan(result.mean_disagreement)


@each([se.VotingClassifier, se.StackingClassifier, se.CascadeClassifier])
def test_named_classifiers_with_text_labels(cls):
    X, y = classes_table((100, 60, 40))
    y = np.array(["c", "a", "b"])[y]
    members = [
        ("bayes", GaussianNB()),
        ("linear", LogisticRegression()),
        ("tree", se.DecisionTreeClassifier(max_depth=2)),
    ]
    options = {"thresholds": [0.9, 0.9]} if cls is se.CascadeClassifier else {}
    model = cls(members, **options).fit(X, y)
    result = diversity(model, X, y)
    assert result.names == ["bayes", "linear", "tree"]
    assert_matches(result, [m.predict(X) for m in model.estimators_], y, True)


@each([se.VotingRegressor, se.StackingRegressor])
def test_named_regressors(cls):
    X, y = table_for(se.BaggingRegressor)
    members = [("a", LinearRegression()), ("b", se.DecisionTreeRegressor(max_depth=2))]
    model = cls([*members, ("c", "drop")]).fit(X, y + 1e6)
    predictions = [m.predict(X) for m in model.estimators_]
    assert_matches(diversity(model, X, y + 1e6), predictions, y + 1e6, False)


@each([se.BaggingClassifier, se.BaggingRegressor])
def test_weights_are_copies_of_rows(cls):
    model = make(cls, max_features=2).fit(*table_for(cls))
    X, y = table_for(cls, seed=1)
    counts = np.arange(len(y)) % 3
    copied = diversity(model, X.repeat(counts, axis=0), y.repeat(counts))
    weighted = diversity(model, X, y, sample_weight=counts)
    for name in copied.keys() - {"names"}:
        assert_allclose(weighted[name], copied[name], atol=1e-12)


def test_a_faultless_member_is_left_out_of_the_means():
    X, y = classes_table()
    members = [
        ("exact", se.DecisionTreeClassifier()),
        *((name, DummyClassifier()) for name in "ab"),
    ]
    result = diversity(se.VotingClassifier(members).fit(X, y), X, y)
    assert np.isnan(result.q_statistic[0]).all()
    assert result.mean_q_statistic == result.mean_error_correlation == 1


def test_the_calibrated_wrapper_and_bad_arguments():
    X, y = classes_table()
    model = se.CalibratedEnsembleClassifier(make(se.RandomForestClassifier))
    with pytest.raises(NotFittedError):
        diversity(model, X, y)
    assert diversity(model.fit(X, y), X, y).q_statistic.shape == (5, 5)
    with pytest.raises(ValueError, match="class 2"):
        diversity(model, X, y + 1)
    with pytest.raises(TypeError, match="VotingClassifier"):
        diversity(GaussianNB().fit(X, y), X, y)
