"""An unknown criterion or loss must raise, and never run as another one."""

from dataclasses import replace

import numpy as np
import pytest

import skensemble as se
from skensemble._engine.boosting.weight_updates import update_regression
from skensemble._engine.common.thread_pool import ThreadPool
from skensemble._engine.gbdt.loss_gradients import LossKernel, update_gradients
from skensemble._engine.tree import grower
from skensemble._model.tree_view import leaf_impurities

X = np.arange(20.0).reshape(-1, 1)
y = np.arange(20) % 2
CRITERIA = dict(grower.CRITERIA)


def test_an_unlisted_criterion(monkeypatch):
    monkeypatch.delitem(grower.CRITERIA, "gini")
    with pytest.raises(ValueError, match="criterion must be one of"):
        se.DecisionTreeClassifier(criterion="gini").fit(X, y)


def test_a_criterion_without_formulas(monkeypatch):
    monkeypatch.setitem(grower.CRITERIA, "squared_error", max(CRITERIA.values()) + 1)
    with pytest.raises(NotImplementedError, match="lacks a formula"):
        se.DecisionTreeRegressor().fit(X, y)


@pytest.mark.parametrize(
    ("model", "name", "other"),
    [
        (se.DecisionTreeClassifier(), "gini", "squared_error"),
        (se.DecisionTreeRegressor(), "squared_error", "gini"),
        (se.DecisionTreeRegressor(), "squared_error", "newton"),
        (se.GradientBoostingRegressor(), "newton", "squared_error"),
    ],
)
def test_a_criterion_for_another_task(model, name, other, monkeypatch):
    monkeypatch.setitem(grower.CRITERIA, name, CRITERIA[other])
    with pytest.raises(ValueError, match="criterion"):
        model.fit(X, y)


def test_the_impurity_of_an_unknown_criterion():
    tree = se.DecisionTreeClassifier().fit(X, y).tree_._tree
    with pytest.raises(ValueError, match="'other' is not known"):
        leaf_impurities(replace(tree, criterion="other"))


def total_loss(loss, n_scores=1):
    scores, neg_gradients, hessians = np.zeros((3, n_scores, len(y)))
    return update_gradients(
        ThreadPool(), loss, 0.5, y * 1.0, None, scores, neg_gradients, hessians, None
    )


@pytest.mark.parametrize("loss", list(LossKernel.__members__.values()))
def test_every_loss_has_a_formula(loss):
    assert total_loss(loss) > 0


def test_a_loss_without_a_formula():
    with pytest.raises(NotImplementedError, match="lacks a branch"):
        total_loss(len(LossKernel.__members__))


def test_only_the_log_loss_takes_several_scores():
    with pytest.raises(ValueError, match="only one score"):
        total_loss(LossKernel.FOCAL, n_scores=3)


def test_an_unknown_loss_of_adaboost():
    with pytest.raises(ValueError, match="loss must be"):
        update_regression(np.ones(20), X, np.zeros(20, np.int32), X, "cubic", 1.0)
