"""Costs by name give the decisions of the matrix that they describe."""

import numpy as np
import pytest
from helpers import classes_table
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

import skensemble as se
from skensemble.inspection import CostCurveDisplay


def fitted(labels, sizes=(900, 100), **rule):
    X, codes = classes_table(sizes)
    y = np.array(labels)[codes]
    return se.CalibratedEnsembleClassifier(LogisticRegression(), **rule).fit(X, y), X, y


@pytest.mark.parametrize("labels", [("good", "bad"), ("no", "yes"), (False, True)])
@pytest.mark.parametrize("form", ["errors", "true", "both"])
def test_a_miss_is_a_rare_row_in_any_order_of_labels(labels, form):
    common, rare = labels
    costs = {
        "errors": {"miss": 19, "false_alarm": 1},
        "true": {rare: 19},
        "both": {rare: {common: 38}, common: {rare: 2}},
    }[form]
    model, X, _ = fitted(labels, cost_matrix=costs)
    risks = model.predict_proba(X)[:, model.classes_.tolist().index(rare)]
    assert model.threshold_ == pytest.approx(0.05)
    assert_array_equal(model.predict(X) == rare, risks > 0.05)
    model.set_params(cost_matrix=None)
    assert_array_equal(model.predict(X, costs) == rare, risks > 0.05)


def test_a_miss_follows_pos_label():
    costs = {"miss": 3, "false_alarm": 1}
    model, X, _ = fitted(("good", "bad"), cost_matrix=costs, pos_label="good")
    assert_array_equal(model.predict(X) == "good", model.predict_proba(X)[:, 1] > 0.25)


def test_three_classes():
    model, X, _ = fitted(("c", "a", "b"), (600, 200, 100))
    by_name = model.predict(X, {"a": {"c": 9, "a": 0.5}, "b": 4})
    assert_array_equal(by_name, model.predict(X, [[0.5, 1, 9], [4, 0, 4], [1, 1, 0]]))
    with pytest.raises(ValueError, match="needs two classes"):
        model.predict(X, {"miss": 2, "false_alarm": 1})


def test_the_cost_curve_keeps_the_models_costs_for_another_positive_class():
    model, X, y = fitted(("good", "bad"), cost_matrix={"miss": 9, "false_alarm": 1})
    ours, expected = (
        CostCurveDisplay.from_estimator(model, X, y, cost_matrix=c, pos_label="good")
        for c in (None, [[0, 9], [1, 0]])
    )
    assert_array_equal(ours.costs, expected.costs)


@pytest.mark.parametrize(
    ("costs", "message"),
    [({"miss": 2}, "names the class 'miss'"), ({"bad": "high"}, "finite numbers")],
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(ValueError, match=message):
        fitted(("good", "bad"), cost_matrix=costs)
