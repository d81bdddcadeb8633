"""Calibration and target statistics respect the groups that a bagger draws."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from combining_helpers import customers
from sklearn.metrics import precision_score, recall_score, roc_auc_score

import skensemble as se
from skensemble.inspection import oob_permutation_importance


@pytest.mark.parametrize("routing", [False, True])
def test_calibration_by_groups_takes_one_fit_and_holds(routing, monkeypatch):
    cls, fits = se.BalancedRandomForestClassifier, []
    fit = cls._fit
    monkeypatch.setattr(cls, "_fit", lambda *args: (fits.append(1), fit(*args)))
    (X, y, groups), (new, truth, _) = customers(1500, 0), customers(3000, 1)
    model = se.CalibratedEnsembleClassifier(cls(), min_recall=0.7, random_state=0)
    with sklearn.config_context(enable_metadata_routing=routing):
        alerts = model.fit(X, y, groups=groups).predict(new)
    assert len(fits) == 1
    assert recall_score(truth, alerts) == pytest.approx(
        model.held_out_recall_, abs=0.07
    )
    precision = precision_score(truth, alerts)
    assert precision == pytest.approx(model.held_out_precision_, abs=0.07)


def test_a_forest_that_declines_the_groups_is_cross_validated():
    X, y, groups = customers(400, 0)
    with sklearn.config_context(enable_metadata_routing=True):
        forest = se.RandomForestClassifier(50).set_fit_request(groups=False)
        model = se.CalibratedEnsembleClassifier(forest, min_recall=0.7, random_state=0)
        assert model.fit(X, y, groups=groups).held_out_precision_ < 0.5


@pytest.mark.parametrize("n_levels", [100, 600])
def test_target_statistics_do_not_give_away_a_groups_targets(n_levels):
    X, _, groups = customers(600, 0)
    y = (np.random.default_rng(1).random(600) < 0.3)[groups]
    frame = pd.DataFrame({"x": X[:, 0], "place": pd.Categorical(groups % n_levels)})
    model = se.BalancedRandomForestClassifier(50, oob_score=True, random_state=0)
    outputs = model.fit(frame, y, groups=groups).oob_decision_function_
    assert roc_auc_score(y, outputs[:, 1]) == pytest.approx(0.5, abs=0.07)


def test_importance_sees_the_target_statistics_of_the_fit():
    X, y, groups = customers(600, 0, rate=0.3)
    places = groups % 50 * 2 + (y ^ (groups % 7 == 0))
    frame = pd.DataFrame({"x": X[:, 0], "place": pd.Categorical(places)})
    model = se.BalancedRandomForestClassifier(50, oob_score=True, random_state=0)
    outputs = model.fit(frame, y, groups=groups).oob_decision_function_
    found = oob_permutation_importance(model, frame, y, n_repeats=1)
    assert found.baseline_score == pytest.approx(roc_auc_score(y, outputs[:, 1]), 1e-3)
    assert found.importances_mean[1] > 0.1


def test_group_names_in_the_order_of_the_labels_give_nothing_away():
    X, _, groups = customers(600, 0)
    frame, y = pd.DataFrame({"x": X[:, 0], "id": pd.Categorical(groups)}), groups < 150
    model = se.BalancedRandomForestClassifier(50, oob_score=True, random_state=0)
    outputs = model.fit(frame, y, groups=groups).oob_decision_function_
    assert roc_auc_score(y, outputs[:, 1]) == pytest.approx(0.5, abs=0.07)
