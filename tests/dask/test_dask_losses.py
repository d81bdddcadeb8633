"""Gamma, Tweedie and Python losses on a table in partitions."""

import numpy as np
import pytest
from helpers import answers, classes_table
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import average_precision_score

import skensemble as se

da = pytest.importorskip("dask.array")
sd = pytest.importorskip("skensemble.dask")


def poisson(y, score):
    return np.exp(score) - y, np.exp(score)


def asymmetric(y, score):
    slopes = np.where(score < y, 4.0, 1.0)
    return slopes * (score - y), slopes


def log_loss(y, score):
    return expit(score) - y, expit(score) * expit(-score)


@pytest.mark.parametrize("loss", ["gamma", "tweedie", poisson, asymmetric, log_loss])
def test_the_model_is_the_one_fitted_in_memory(loss):
    X, y = classes_table((400, 200))
    X, cls = X.round(), se.GradientBoostingClassifier
    if loss is not log_loss:
        y, cls = np.exp(X[:, 0] / 2) + y, se.GradientBoostingRegressor
    model = cls(loss=loss, n_estimators=5, max_depth=2, max_features=None)
    remote = sd.fit(clone(model), da.from_array(X, (250, -1)), y)
    assert_allclose(answers(remote, X), answers(model.fit(X, y), X), atol=1e-5)


def test_an_offset_is_refused():
    X, y = classes_table()
    parts, model = da.from_array(X, (90, -1)), se.GradientBoostingRegressor(max_depth=1)
    with pytest.raises(TypeError, match="offset"):
        sd.fit(model, parts, y, offset=y)
    with pytest.raises(ValueError, match="fitted with an offset"):
        sd.predict(model.fit(X, y, offset=y), parts).compute()


@pytest.mark.parametrize("cls", [se.GradientBoostingClassifier, se.RUSBoostClassifier])
@pytest.mark.parametrize("is_remote", [False, True])
def test_named_scorers_are_about_the_class_that_is_rare_in_training(cls, is_remote):
    X, codes = classes_table((3000, 300), shift=0.5)
    y = np.array(["good", "bad"])[codes]
    rows = np.concatenate([np.flatnonzero(codes == code)[:100] for code in (0, 1)])
    model = cls(n_estimators=2, scoring="average_precision", random_state=0)
    given = {"X_val": X[rows], "y_val": y[rows]}
    if is_remote:
        sd.fit(model, da.from_array(X, (2000, -1)), y, **given)
    else:
        model.fit(X, y, **given)
    expected = average_precision_score(codes[rows], model.predict_proba(X[rows])[:, 0])
    assert_allclose(model.validation_score_[-1], expected)
