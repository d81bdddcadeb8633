"""Boosters against plain NumPy versions of their rules."""

import numpy as np
import pytest
import sklearn.ensemble
from helpers import (
    Recorder,
    RegressionRecorder,
    classes_table,
    each,
    make,
    places,
    random_weights,
    table_for,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB

from skensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    EasyEnsembleClassifier,
    RAMOBoostClassifier,
    RUSBoostClassifier,
    SMOTEBoostClassifier,
)

M2_BOOSTERS = [RUSBoostClassifier, SMOTEBoostClassifier, RAMOBoostClassifier]
each_size = pytest.mark.parametrize("sizes", [(150, 50), (100, 60, 40, 30)], ids=str)
each_rate = pytest.mark.parametrize("rate", [1.0, 0.4])
each_member = pytest.mark.parametrize(
    "member",
    [DecisionTreeClassifier(max_depth=2), Recorder()],
    ids=["engine", "outside"],
)


def samme(members, X, y, weights, rate):
    """For each round: the row weights before it, its error and its weight."""
    for member in members:
        weights = weights / weights.sum()
        wrong = member.predict(X) != y
        error = weights @ wrong
        alpha = rate * (np.log((1 - error) / error) + np.log(y.max()))
        yield weights, error, alpha
        weights = weights * np.exp(alpha * wrong)


def m2(members, X, y, weights, rate):
    pairs = weights[:, None] * (y[:, None] != np.unique(y))
    for member in members:
        pairs = pairs / pairs.sum()
        g = member.predict_proba(X)
        margin = g[np.arange(len(y)), y][:, None] - g
        error = (pairs * (1 - margin)).sum() / 2
        beta = error / (1 - error)
        yield pairs.sum(axis=1), error, rate * np.log(1 / beta)
        pairs = pairs * beta ** (rate * (1 + margin) / 2)


def r2(members, X, y, weights, rate, loss):
    for member in members:
        weights = weights / weights.sum()
        gap = np.abs(member.predict(X) - y)
        gap /= gap.max()
        losses = {"linear": gap, "square": gap**2, "exponential": 1 - np.exp(-gap)}
        error = weights @ losses[loss]
        beta = error / (1 - error)
        yield weights, error, rate * np.log(1 / beta)
        weights = weights * beta ** (rate * (1 - losses[loss]))


def assert_follows(model, rounds):
    _, errors, alphas = zip(*rounds, strict=True)
    assert len(errors) == model.n_estimators
    assert_allclose(model.estimator_errors_, errors, rtol=1e-7)
    assert_allclose(model.estimator_weights_, alphas, rtol=1e-7)


def votes(booster, X):
    return sum(
        alpha * (member.predict(X)[:, None] == booster.classes_)
        for alpha, member in zip(booster.estimator_weights_, booster, strict=True)
    )


def assert_decides_by(model, X, support):
    """A vote counts 1 for its class and -1 / (K - 1) for each of the others."""
    k = support.shape[1]
    expected = (k * support / support.sum(axis=1, keepdims=True) - 1) / (k - 1)
    if k == 2:
        expected = expected[:, 1] - expected[:, 0]
    assert_allclose(model.decision_function(X), expected, atol=1e-9)
    assert_array_equal(model.predict(X), support.argmax(axis=1))


@each_size
@each_rate
@each_member
def test_samme(sizes, rate, member):
    X, y = classes_table(sizes)
    weights = random_weights(len(y))
    model = make(AdaBoostClassifier, estimator=member, learning_rate=rate)
    model.fit(X, y, weights)
    rounds = list(samme(model, X, y, weights, rate))
    assert_follows(model, rounds)
    assert_decides_by(model, X, votes(model, X))
    for fitted, (expected, _, _) in zip(model, rounds, strict=True):
        if isinstance(fitted, Recorder):
            assert_allclose(fitted.weights_, expected * len(y))
        else:
            alone = DecisionTreeClassifier(max_depth=2).fit(X, y, expected)
            assert_allclose(fitted.predict_proba(X), alone.predict_proba(X), atol=1e-5)


@each_size
def test_adaboost_is_scikit_learns_on_few_values(sizes):
    X, y = classes_table(sizes)
    X, weights = np.round(4 * X), random_weights(len(y))
    ours, theirs = (
        make(cls, n_estimators=15).fit(X, y, weights)
        for cls in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


def test_adaboost_keeps_a_perfect_member_and_stops():
    X, y = classes_table(shift=30)
    model = make(AdaBoostClassifier).fit(X, y)
    assert len(model) == 1
    assert 0 < model.estimator_weights_[0] < np.inf
    assert model.score(X, y) == 1


@each(M2_BOOSTERS)
@each_size
@each_rate
@each_member
def test_m2_runs_on_the_original_rows(cls, sizes, rate, member):
    X, y = classes_table(sizes)
    weights = random_weights(len(y))
    model = make(cls, estimator=member, learning_rate=rate).fit(X, y, weights)
    assert_follows(model, m2(model, X, y, weights, rate))
    supports = [fitted.predict_proba(X) for fitted in model]
    assert_decides_by(model, X, np.tensordot(model.estimator_weights_, supports, 1))


@each(M2_BOOSTERS)
@each_size
def test_m2_members_get_the_boosting_weights(cls, sizes):
    """Real rows are rescaled all together, and synthetic rows get their mean."""
    X, y = classes_table(sizes)
    weights = random_weights(len(y))
    model = make(cls, estimator=Recorder(), learning_rate=1.0).fit(X, y, weights)
    for member, (boosted, _, _) in zip(model, m2(model, X, y, weights, 1), strict=True):
        rows = places(member.X_, X)
        expected = np.where(
            rows >= 0, boosted[rows] / boosted[rows[rows >= 0]].mean(), 1
        )
        assert_allclose(member.weights_, expected)


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the probability of the second class from X."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.X_, self.weights_ = np.unique(y), X, sample_weight
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@each(M2_BOOSTERS)
def test_m2_worked_example(cls):
    X, y = np.array([[0.9], [0.8], [0.4], [0.8 + 1e-12]]), [1, 1, 0, 0]
    model = make(cls, estimator=Oracle(), n_estimators=2, learning_rate=1.0).fit(X, y)
    assert model.estimator_errors_[0] == pytest.approx(0.375)
    assert model.estimator_weights_[0] == pytest.approx(0.5108, abs=1e-4)
    weights = model[1].weights_[places(X, model[1].X_)]
    assert_allclose(weights / 4, [0.2152, 0.2264, 0.2508, 0.3076], atol=1e-4)


@each(M2_BOOSTERS)
def test_useless_members_are_reported_and_never_count_negatively(cls):
    X, y = np.array([[0.1], [0.2], [0.7], [0.8]]), [1, 1, 0, 0]
    with pytest.warns(UserWarning, match="of 5 rounds"):
        model = make(cls, estimator=Oracle()).fit(X, y)
    assert_array_equal(model.estimator_weights_, 0)
    assert_allclose(model.predict_proba(X), 0.5)


@each_rate
@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize(
    "member",
    [DecisionTreeRegressor(max_depth=3), RegressionRecorder()],
    ids=["engine", "outside"],
)
def test_r2(rate, loss, member):
    X, y = table_for(AdaBoostRegressor)
    weights = random_weights(len(y))
    model = make(AdaBoostRegressor, estimator=member, learning_rate=rate, loss=loss)
    model.fit(X, y, weights)
    assert_follows(model, r2(model, X, y, weights, rate, loss))
    alphas = model.estimator_weights_
    medians = [
        min(value for value in row if alphas[row <= value].sum() >= alphas.sum() / 2)
        for row in np.transpose([fitted.predict(X) for fitted in model])
    ]
    assert_allclose(model.predict(X), medians)


def test_r2_draws_rows_by_their_boosting_weights():
    X, y = table_for(AdaBoostRegressor, (3000, 1000))
    model = make(AdaBoostRegressor, estimator=RegressionRecorder()).fit(X, y)
    *_, (weights, _, _) = r2(model, X, y, np.ones(len(y)), 1, "linear")
    rows = places(model[-1].X_, X)
    counts = np.bincount(rows, model[-1].weights_, len(y))
    heavy = weights > np.quantile(weights, 0.8)
    assert weights[heavy].sum() > 0.3
    assert np.average(heavy, weights=counts) == pytest.approx(weights @ heavy, abs=0.03)


@each_size
@pytest.mark.parametrize(
    "member",
    [
        AdaBoostClassifier(n_estimators=6),
        AdaBoostClassifier(Recorder(), n_estimators=6),
        sklearn.ensemble.AdaBoostClassifier(n_estimators=6),
    ],
    ids=["engine", "outside trees", "scikit-learn"],
)
def test_easy_ensemble_pools_all_weak_learners(sizes, member):
    X, y = classes_table(sizes)
    model = make(EasyEnsembleClassifier, estimator=member).fit(X, y)
    assert_decides_by(model, X, sum(votes(booster, X) for booster in model))
    for booster, rows in zip(model, model.estimators_samples_, strict=True):
        assert_follows(booster, samme(booster, X[rows], y[rows], np.ones(len(rows)), 1))


def test_easy_ensemble_averages_other_members():
    X, y = classes_table()
    model = make(EasyEnsembleClassifier, estimator=GaussianNB()).fit(X, y)
    expected = np.mean([member.predict_proba(X) for member in model], axis=0)
    assert_allclose(model.predict_proba(X), expected)
