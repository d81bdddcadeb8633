"""One small table, and the three libraries set up to grow the same trees on it."""

import numpy as np
import pytest
from helpers import answers
from numpy.testing import assert_allclose

import skensemble as se

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")

N_ROWS = 1000
_rng = np.random.default_rng(0)
# Few distinct values, so that every library has the same splits to choose from.
X, X_VAL = _rng.integers(6, size=(2, N_ROWS, 4)).astype(float)
NUMBERS, NUMBERS_VAL = (
    0.4 * a - 0.3 * b + 0.15 * (c - 2.5) * (d - 2.5) + _rng.normal(size=N_ROWS)
    for a, b, c, d in (X.T, X_VAL.T)
)
LABELS, LABELS_VAL = (NUMBERS > 1).astype(int), (NUMBERS_VAL > 1).astype(int)
AMOUNTS = np.exp(NUMBERS / 2)
COUNTS = _rng.poisson(3 * AMOUNTS).astype(float)
WEIGHTS = _rng.uniform(0.5, 3, N_ROWS)

_SHARED = {"n_estimators": 5, "learning_rate": 0.3, "max_depth": 3, "n_jobs": 1}


def _fit(module, prefix, plain, y, fit, X, settings):
    """Whole-number targets are classes. The settings in `plain` turn limits off."""
    task = "Classifier" if y.dtype.kind == "i" else "Regressor"
    model = getattr(module, prefix + task)(**_SHARED | plain | settings)
    return model.fit(X, y, **fit or {})


def ours(y=NUMBERS, fit=None, X=X, **settings):
    plain = {"max_features": 1.0, "min_samples_leaf": 1, "l2_regularization": 0}
    return _fit(se, "GradientBoosting", plain, y, fit, X, settings)


def lgbm(y=NUMBERS, fit=None, X=X, **settings):
    plain = {"min_child_samples": 0, "verbose": -1}
    return _fit(lightgbm, "LGBM", plain, y, fit, X, settings)


def xgb(y=NUMBERS, fit=None, X=X, **settings):
    plain = {"min_child_weight": 1e-3, "reg_lambda": 0}
    return _fit(xgboost, "XGB", plain, y, {"verbose": False} | (fit or {}), X, settings)


def assert_close(found, expected):
    """XGBoost computes in float32."""
    assert_allclose(found, expected, atol=2e-5)


def assert_same(model, *others, X=X):
    for other in others:
        assert_close(answers(model, X), answers(other, X))


def assert_differs(model, *others, X=X):
    for other in others:
        assert abs(answers(model, X) - answers(other, X)).max() > 1e-3


def assert_refused(name, value, y=LABELS):
    with pytest.raises(ValueError, match=name):
        ours(y, **{name: value})


def assert_unknown(*names):
    for name in names:
        for y in LABELS, NUMBERS:
            with pytest.raises(TypeError, match=name):
                ours(y, **{name: 1})
            with pytest.raises(TypeError, match=name):
                ours(y, {name: 1})
