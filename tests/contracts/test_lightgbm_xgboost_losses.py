"""The rows of doc/from_lightgbm.rst on losses and class weights."""

import numpy as np
import pytest
from lightgbm_xgboost_helpers import (
    AMOUNTS,
    COUNTS,
    LABELS,
    N_ROWS,
    NUMBERS,
    X,
    assert_close,
    assert_differs,
    assert_refused,
    assert_same,
    assert_unknown,
    lgbm,
    ours,
    xgb,
)
from sklearn.dummy import DummyRegressor


def test_binary():
    assert_same(
        ours(LABELS, loss="log_loss"),
        lgbm(LABELS, objective="binary"),
        xgb(LABELS, objective="binary:logistic"),
    )
    y = np.digitize(NUMBERS, [0, 1])
    assert_same(ours(y), lgbm(y, objective="multiclass"))
    assert_same(ours(y, learning_rate=0.3 * 0.75), xgb(y, objective="multi:softprob"))
    assert_unknown("objective")


def test_regression():
    for loss, first, second in [
        ("squared_error", "regression", "reg:squarederror"),
        ("absolute_error", "l1", "reg:absoluteerror"),
    ]:
        settings = {"max_depth": 2, "n_estimators": 3}
        assert_same(
            ours(loss=loss, **settings),
            lgbm(objective=first, **settings),
            xgb(objective=second, **settings),
        )


def test_poisson():
    # Both multiply the Hessians by exp(0.7), which is 2.01.
    assert_same(
        ours(COUNTS, loss="poisson", learning_rate=0.3 / np.exp(0.7)),
        lgbm(COUNTS, objective="poisson"),
        xgb(COUNTS, objective="count:poisson"),
    )


def test_tweedie():
    assert_same(
        ours(COUNTS, loss="tweedie", power=1.3),
        lgbm(COUNTS, objective="tweedie", tweedie_variance_power=1.3),
        xgb(COUNTS, objective="reg:tweedie", tweedie_variance_power=1.3),
    )
    assert_same(
        ours(AMOUNTS, loss="gamma"),
        lgbm(AMOUNTS, objective="gamma"),
        xgb(AMOUNTS, objective="reg:gamma"),
    )


def test_quantile():
    model = ours(loss="quantile", alpha=0.8)
    first = lgbm(objective="quantile", alpha=0.8)
    second = xgb(objective="reg:quantileerror", quantile_alpha=0.8)
    assert_differs(model, first, second)
    for theirs in first, second:
        assert abs(model.predict(X) - theirs.predict(X)).mean() < 0.1 * NUMBERS.std()
    with pytest.raises(ValueError, match="alpha"):
        ours(loss="quantile", alpha=[0.1, 0.9])


def test_huber():
    model = ours(loss="huber", alpha=0.9)
    theirs = lgbm(objective="huber", alpha=0.9)
    assert_differs(model, theirs, xgb(objective="reg:pseudohubererror"))
    # A quantile follows the unit of the target, and a residual must be converted.
    scaled = ours(8 * NUMBERS, loss="huber", alpha=0.9)
    assert_close(scaled.predict(X) / 8, model.predict(X))
    scaled = lgbm(8 * NUMBERS, objective="huber", alpha=8 * 0.9)
    assert_close(scaled.predict(X) / 8, theirs.predict(X))


def test_lambdarank():
    for objective in "lambdarank", "rank:ndcg", "survival:cox":
        assert_refused("loss", objective, COUNTS)


def test_a_function():
    def dear_shortfall(y_true, raw_score):
        cost = np.where(raw_score < y_true, 3.0, 1.0)
        return cost * (raw_score - y_true), cost

    assert_same(
        ours(loss=dear_shortfall, init="zero"),
        lgbm(objective=dear_shortfall),
        xgb(objective=dear_shortfall, base_score=0),
    )


def test_class_weight():
    for weights in "balanced", {1: 3}:
        settings = {"class_weight": weights, "max_depth": 2}
        assert_same(
            ours(LABELS, l2_regularization=5, **settings),
            lgbm(LABELS, reg_lambda=5, **settings),
        )


def test_scale_pos_weight():
    model = ours(LABELS, class_weight={1: 3})
    share = np.average(LABELS, weights=1 + 2 * LABELS)
    assert_same(model, xgb(LABELS, scale_pos_weight=3, base_score=share))
    assert_differs(model, lgbm(LABELS, scale_pos_weight=3))
    start = {"offset": np.full(N_ROWS, np.log(LABELS.mean() / (1 - LABELS.mean())))}
    for weights, theirs in [
        ({1: 3}, lgbm(LABELS, scale_pos_weight=3)),
        ("balanced", lgbm(LABELS, is_unbalance=True)),
    ]:
        model = ours(LABELS, start, class_weight=weights, init="zero")
        assert_close(model.predict_proba(X, **start), theirs.predict_proba(X))


def test_boost_from_average():
    assert_same(
        ours(LABELS, init="zero"),
        lgbm(LABELS, boost_from_average=False),
        xgb(LABELS, base_score=0.5),
    )
    start = DummyRegressor(strategy="constant", constant=2)
    assert_same(ours(init=start), xgb(base_score=2))
