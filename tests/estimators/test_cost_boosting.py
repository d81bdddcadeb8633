"""The cost-sensitive rules against plain NumPy versions, and against worked values."""

import numpy as np
import pytest
import sklearn
from helpers import Recorder, assert_same_answers, classes_table, make, random_weights
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import PredefinedSplit, cross_validate

from skensemble import (
    AdaBoostClassifier,
    CostSensitiveBoostClassifier,
    DecisionTreeClassifier,
)

RULES = ["adac2", "adacost", "adauboost", "asymboost"]
each_rule = pytest.mark.parametrize("rule", RULES)


def booster(**parameters):
    return make(CostSensitiveBoostClassifier, **parameters)


def oracle(rule, members, X, y, D, c, rate):
    """For each round: the row weights before it, and the papers' alpha."""
    c, others = c / c.max(), y.max()
    b = np.minimum(min(c[y == label].mean() for label in set(y)) / c, 1)
    D = D * c if rule in ("adacost", "adauboost") else D
    for member in members:
        if rule == "asymboost":
            D = D * c ** (1 / len(members))
        D = D / D.sum()
        u = np.where(member.predict(X) == y, 1, -1)
        judged = D * c if rule == "adac2" else D
        alpha = np.arctanh(judged @ u / judged.sum()) + np.log(others) / 2
        pull = D * b * u * np.where(u > 0, others, 1)
        if rule == "adauboost" and pull.sum() > 1e-9:
            alpha = brentq(lambda a, p, s: p @ np.exp(-a * s), 0, 50, (pull, b * u))
        alpha *= rate
        yield D, alpha
        slope = {"adacost": (1 - u * c) / 2, "adauboost": b}.get(rule, 1)
        D = D * np.exp(-alpha * slope * u) * (c if rule == "adac2" else 1)


@each_rule
@pytest.mark.parametrize("sizes", [(150, 50), (100, 60, 40)], ids=str)
@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("rate", [1.0, 0.4])
@pytest.mark.parametrize(
    "member", [DecisionTreeClassifier(max_depth=2), Recorder()], ids=["ours", "outside"]
)
def test_rules(rule, sizes, by_row, rate, member):
    X, y = classes_table(sizes)
    weights, class_cost = random_weights(len(y)), {1: 1.5 if rule == "adac2" else 4}
    sample_cost = random_weights(len(y), seed=1) if by_row else None
    model = booster(
        estimator=member, rule=rule, class_cost=class_cost, learning_rate=rate
    ).fit(X, y, weights, sample_cost=sample_cost)
    costs = np.where(y == 1, class_cost[1], 1) * (sample_cost if by_row else 1)
    rounds = list(oracle(rule, model.estimators_, X, y, weights, costs, rate))
    assert len(rounds) == 5
    assert_allclose(model.estimator_weights_, [2 * alpha for _, alpha in rounds], 1e-7)
    if isinstance(member, Recorder):
        for fitted, (D, _) in zip(model, rounds, strict=True):
            assert_allclose(fitted.weights_ / len(y), D, 1e-7)


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight):
        self.classes_, self.weights_ = np.unique(y), sample_weight / sample_weight.sum()
        return self

    def predict(self, X):
        return X[:, 0].astype(int)


def test_worked_values_of_adac2():
    X, y = np.array([[1], [0], [0], [0], [0]]), np.array([1, 1, 0, 0, 0])
    model = booster(estimator=FirstColumn(), rule="adac2", class_cost={0: 0.5, 1: 1})
    assert model.fit(X, y).estimator_weights_[0] / 2 == pytest.approx(0.4581, abs=1e-4)
    # The second member need not be kept, so a subclass reports what it got.
    received = []

    class Reporting(FirstColumn):
        def fit(self, X, y, sample_weight):
            received.append(super().fit(X, y, sample_weight).weights_)
            return self

    model.set_params(estimator=Reporting()).fit(X, y)
    assert_allclose(received[:2], [[0.2] * 5, [0.2, 0.5, 0.1, 0.1, 0.1]])


def test_adacost_keeps_a_member_whose_published_weight_is_negative():
    X, y = np.array([[1], [0], [0], [0], [0]]), np.array([1, 1, 0, 0, 0])
    model = booster(estimator=FirstColumn(), rule="adacost", class_cost={0: 0.5, 1: 1})
    assert model.fit(X, y).estimator_weights_[0] == pytest.approx(np.log(2.5))


@pytest.mark.parametrize("rule", ["adac2", "adauboost", "asymboost"])
@pytest.mark.parametrize("sizes", [(150, 50), (100, 60, 40)], ids=str)
def test_equal_costs_give_adaboost(rule, sizes):
    X, y = classes_table(sizes)
    tree = DecisionTreeClassifier(max_depth=2)
    plain = make(AdaBoostClassifier, estimator=tree).fit(X, y)
    model = booster(estimator=tree, rule=rule, class_cost={0: 1}).fit(X, y)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-9)


@each_rule
def test_class_costs_are_row_costs_at_any_scale(rule):
    X, y = classes_table()
    labels = np.array(["z", "a"])[y]
    by_class = booster(rule=rule, class_cost={"a": 4}).fit(X, labels)
    by_row = booster(rule=rule).fit(X, labels, sample_cost=np.where(y, 32, 8))
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-9)
    assert_same_answers(booster(rule=rule).fit(X, labels), by_class, X)


@each_rule
def test_costly_rows_are_missed_less(rule):
    X, y = classes_table((1500, 500), shift=0.7)
    costs = np.where((y == 1) & (X[:, 3] > 0), 1.5 if rule == "adac2" else 10, 1)
    model = booster(rule=rule, n_estimators=10).fit(X, y, sample_cost=costs)
    X, y = classes_table((1, 1000), shift=0.7, seed=1)
    found = model.predict(X)
    assert found[X[:, 3] > 0].mean() > found[X[:, 3] < 0].mean() + 0.3


@each_rule
@pytest.mark.filterwarnings("error")
def test_stumps_get_going_on_a_very_rare_class(rule):
    X, y = classes_table((1980, 20))
    stump = DecisionTreeClassifier(max_depth=1)
    model = booster(estimator=stump, rule=rule, n_estimators=20).fit(X, y)
    assert len(model) == 20 or rule == "adac2"
    assert model.predict(X)[y == 1].mean() > 0.6


@each_rule
def test_costs_follow_their_rows_and_may_be_zero_or_extreme(rule):
    X, y = classes_table()
    costs = np.random.default_rng(0).choice([0, 1e-200, 1, 3], len(y))
    kept = np.arange(len(y)) % 3 > 0
    whole = booster(rule=rule).fit(X, y, 1.0 * kept, sample_cost=costs)
    part = booster(rule=rule).fit(X[kept], y[kept], sample_cost=costs[kept].tolist())
    assert_allclose(whole.predict_proba(X), part.predict_proba(X))
    assert np.isfinite(whole.predict_proba(X)).all()


def test_imbalance_is_corrected_once():
    X, y = classes_table()
    weighted = booster(class_weight="balanced").fit(X, y)
    expected = booster(class_weight="balanced", class_cost={0: 1}).fit(X, y)
    assert_same_answers(weighted, expected, X)
    with pytest.raises(ValueError, match="twice"):
        weighted.set_params(class_cost="balanced").fit(X, y)


@pytest.mark.parametrize(
    "costs", [np.ones(5), np.zeros(200), -np.ones(200), np.full(200, np.nan), 3.0]
)
def test_bad_row_costs_are_named(costs):
    with pytest.raises(ValueError, match="sample_cost"):
        booster().fit(*classes_table(), sample_cost=costs)


@pytest.mark.parametrize("costs", [{"absent": 2}, {0: -1}, {0: "much"}, "even"])
def test_bad_class_costs_are_named(costs):
    with pytest.raises(ValueError, match="class_cost"):
        booster(class_cost=costs).fit(*classes_table())


def test_no_useful_member_warns():
    with pytest.warns(UserWarning, match="kept no round"):
        model = booster().fit(np.zeros((50, 1)), np.arange(50) < 25)
    assert_allclose(model.predict_proba([[0]]), 0.5)


def test_row_costs_are_routed():
    X, y = classes_table()
    costs, split = random_weights(200), (np.arange(150), np.arange(150, 200))
    with sklearn.config_context(enable_metadata_routing=True):
        model = booster().set_fit_request(sample_cost=True)
        found = cross_validate(
            model,
            X,
            y,
            cv=[split],
            params={"sample_cost": costs},
            return_estimator=True,
        )
    expected = booster().fit(X[:150], y[:150], sample_cost=costs[:150])
    assert_same_answers(found["estimator"][0], expected, X)


def test_row_costs_follow_the_rows_that_early_stopping_leaves():
    X, y = classes_table()
    costs, stopping = random_weights(200), {"n_iter_no_change": 2}
    split = PredefinedSplit(np.where(np.arange(200) < 60, 0, -1))
    held = booster(validation_fraction=split, **stopping).fit(X, y, sample_cost=costs)
    given = booster(**stopping).fit(
        X[60:], y[60:], sample_cost=costs[60:], X_val=X[:60], y_val=y[:60]
    )
    assert_same_answers(held, given, X)
    with pytest.raises(ValueError, match="n_iter_no_change"):
        booster(rule="asymboost", **stopping).fit(X, y)
