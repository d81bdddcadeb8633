"""Resampling boosters whose bags give a rare class most of their weight."""

import numpy as np
import pytest
from helpers import classes_table
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import skensemble as se

SETTINGS = {"n_estimators": 10, "random_state": 0}
BOOSTERS = se.RUSBoostClassifier, se.SMOTEBoostClassifier, se.ResampleBoostClassifier


def weak_signal(sizes=(3000, 100), seed=0):
    rng, y = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    return rng.normal(size=(len(y), 2)) + 0.5 * (y > 0)[:, None], y


def found_share(model, sizes=(2000, 2000)):
    """The share of new rows that are called rare. The model must also rank them."""
    X, y = weak_signal(sizes, seed=1)
    assert len(model) == SETTINGS["n_estimators"]
    assert roc_auc_score(y == 0, model.predict_proba(X)[:, 0]) > 0.58
    return np.mean(model.predict(X) > 0)


@pytest.mark.parametrize("cls", BOOSTERS)
@pytest.mark.parametrize("by_row", [False, True])
def test_more_weight_finds_more(cls, by_row):
    (X, y), found = weak_signal(), []
    for weight in (1, 4, 12):
        model = cls(class_weight=None if by_row else {1: weight}, **SETTINGS)
        model.fit(X, y, np.where(y, weight, 1) if by_row else None)
        found.append(found_share(model))
    assert found[0] < found[1] < found[2]


def test_bags_with_fewer_common_rows_than_rare_ones():
    model = se.RUSBoostClassifier(sampling_strategy={0: 300}, **SETTINGS)
    assert found_share(model.fit(*weak_signal((9000, 900)))) > 0.6


def test_early_stopping_does_not_hide_that_no_member_beat_chance():
    model = se.RUSBoostClassifier(n_iter_no_change=2, **SETTINGS)
    with pytest.warns(UserWarning, match="beat chance"):
        model.fit(np.zeros((200, 1)), np.arange(200) % 4 == 0)


def test_three_classes():
    model = se.RUSBoostClassifier(class_weight={1: 4, 2: 4}, **SETTINGS)
    model.fit(*weak_signal((3000, 100, 100)))
    assert found_share(model, (2000, 1000, 1000)) > 0.7


def test_on_partitions():
    da, sd = pytest.importorskip("dask.array"), pytest.importorskip("skensemble.dask")
    (X, y), model = weak_signal(), se.RUSBoostClassifier(**SETTINGS)
    sd.fit(model, da.from_array(X, (2000, -1)), y, np.where(y, 4, 1))
    assert found_share(model) > 0.6


def test_weights_are_left_alone_where_nothing_is_resampled():
    X, y = classes_table((200, 200))
    weights = np.where(y, 9.0, 1.0)
    model = se.RUSBoostClassifier(n_estimators=1).fit(X, y, weights)
    own = model.estimators_[0].predict_proba(X)[np.arange(len(y)), y]
    assert_allclose(model.estimator_errors_, np.average(1 - own, weights=weights))
