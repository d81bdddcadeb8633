"""The options and attributes that only gradient boosting has."""

import pickle

import numpy as np
import pytest
from contracts.test_storage import is_refused
from helpers import (
    ADDITIVE,
    GRADIENT,
    OWN_ADDITIVE,
    Recorder,
    UnweightedRecorder,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    random_weights,
    table_for,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, recall_score

import skensemble as se

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
IDLE = {"learning_rate": 1e-12, "n_estimators": 1}


@pytest.mark.parametrize(
    ("cls", "loss", "init", "sizes"),
    [
        (Classifier, "log_loss", LogisticRegression(), (160, 40)),
        (Classifier, "log_loss", LogisticRegression(), (100, 60, 40)),
        (Classifier, "exponential", LogisticRegression(), (160, 40)),
        (Regressor, "huber", LinearRegression(), (160, 40)),
        (Regressor, "poisson", PoissonRegressor(), (160, 40)),
    ],
)
def test_the_scores_start_at_init(cls, loss, init, sizes):
    X, y = classes_table(sizes)
    y, weights = (
        np.array(list("zam"))[y] if cls is Classifier else y,
        random_weights(200),
    )
    model = make(cls, loss=loss, init=init, **IDLE).fit(X, y, weights)
    expected = answers(clone(init).fit(X, y, sample_weight=weights), X)
    for each_model in (model, model.init_, pickle.loads(pickle.dumps(model))):
        assert_allclose(answers(each_model, X), expected, atol=1e-8)
    assert not hasattr(init, "coef_")
    constant = make(cls, loss=loss, **IDLE).fit(X, y, weights)
    assert_allclose(answers(constant.init_, X), answers(constant, X), atol=1e-8)
    zero = make(cls, loss=loss, init="zero", **IDLE).fit(X, y)
    origin = 1 / len(sizes) if cls is Classifier else loss == "poisson"
    assert_allclose(answers(zero, X), float(origin), atol=1e-8)


class Undefined(LinearRegression):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("cls", "parameters", "keywords", "message"),
    [
        (Classifier, {"init": LinearRegression()}, {}, "init needs predict_proba"),
        (Regressor, {"init": Undefined()}, {}, "init must give one finite"),
        (Classifier, {"init": UnweightedRecorder()}, {"sample_weight": 2}, "weights"),
        (Classifier, {"loss": "focal"}, {}, "binary"),
        (Classifier, {"monotonic_cst": [1, 0, 0, 0]}, {}, "multiclass"),
        (Regressor, {"loss": "poisson"}, {}, "negative"),
        (Regressor, {}, {"monitor": "print"}, "monitor"),
    ],
)
def test_refusals(cls, parameters, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(cls, **parameters).fit(*table_for(cls, (50, 30, 20)), **keywords)


def test_init_never_sees_the_validation_rows():
    model = make(Classifier, init=Recorder(), n_iter_no_change=2)
    assert len(model.fit(*classes_table()).init_.X_) == 180


@each(GRADIENT)
@pytest.mark.parametrize("own", [{}, {"subsample": 0.6, "n_iter_no_change": 9}])
def test_a_monitor_sees_each_shorter_model_and_can_stop(cls, own):
    X, y = table_for(cls, (100, 60, 40))
    seen = []

    def monitor(index, model, _):
        seen.append(pickle.loads(pickle.dumps(model)))
        assert len(model) == len(model.train_score_) == index + 1
        return index == 3

    own = {"learning_rate": 0.1, **own}
    model = make(cls, n_estimators=9, **own).fit(X, y, monitor=monitor)
    assert len(seen) == len(model) == 4
    for n_rounds, found in [*enumerate(seen, 1), (4, model)]:
        expected = make(cls, n_estimators=n_rounds, **own).fit(X, y)
        assert_same_answers(found, expected, X)
        for name in ("train_score_", "oob_scores_", "oob_improvement_"):
            assert_array_equal(getattr(found, name, 0), getattr(expected, name, 0))


@each(GRADIENT)
def test_a_monitor_that_fails_leaves_the_earlier_fit(cls):
    X, y = table_for(cls)
    model = make(cls, warm_start=True, n_jobs=2).fit(X, y)
    with pytest.raises(ZeroDivisionError):
        model.set_params(n_estimators=9).fit(X, y, monitor=lambda i, *_: 0 / (i - 7))
    assert_same_answers(model, make(cls).fit(X, y), X)


def test_losses_in_and_out_of_the_bag_add_up_to_the_whole():
    X, y = classes_table((800, 200))
    model = make(Classifier, subsample=0.7).fit(X, y)
    whole = np.array([2 * log_loss(y, p) for p in model.staged_predict_proba(X)])
    assert_allclose(0.7 * model.train_score_ + 0.3 * model.oob_scores_, whole)
    assert_allclose(model.oob_improvement_[1:], -np.diff(model.oob_scores_))
    assert model.oob_improvement_[0] > 0
    assert model.oob_score_ == model.oob_scores_[-1]
    assert not hasattr(model.set_params(subsample=1).fit(X, y), "oob_scores_")


def test_out_of_bag_rows_are_unseen():
    X, y = np.split(np.random.default_rng(0).standard_normal((2000, 5)), [4], axis=1)
    loose = {"max_depth": None, "min_samples_leaf": 1, "l2_regularization": 0}
    model = Regressor(n_estimators=1, learning_rate=1, subsample=0.5, **loose)
    model.set_params(random_state=0).fit(X, y[:, 0])
    assert model.train_score_[0] < 0.1 < 1.5 < model.oob_score_


@pytest.mark.parametrize(
    ("own", "n_rows", "shares"),
    [
        ({"sampling_strategy": "auto"}, 200, 0.5),
        ({"sampling_strategy": 0.25}, 500, 0.2),
        ({"sampling_strategy": {0: 300}}, 400, 0.25),
        ({"sampling_strategy": "auto", "subsample": 0.5}, 100, 0.5),
        ({"sampling_strategy": 0.25, "class_weight": "balanced"}, 500, 0.5),
        ({"sampling_strategy": "auto", "class_weight": {1: 3}}, 200, 0.75),
        ({"class_weight": "balanced"}, 2000, 0.5),
        ({}, 2000, 0.05),
    ],
)
def test_rounds_see_the_classes_that_were_asked_for(own, n_rows, shares):
    X, y = np.zeros((2000, 1)), np.arange(2000) < 100
    model = make(Classifier, **own).fit(X, y)
    assert {tree.tree_.n_node_samples[0] for tree in model.estimators_.flat} == {n_rows}
    for stage in model.staged_predict_proba(X[:1]):
        assert stage[0, 1] == pytest.approx(shares)


def test_each_round_draws_afresh():
    X, y = classes_table((1900, 100))
    model = make(Classifier, sampling_strategy="auto", max_features=None)
    first, second = model.set_params(learning_rate=1e-12).fit(X, y).estimators_[:2, 0]
    assert np.abs(first.predict(X) - second.predict(X)).max() > 0.1
    model = Classifier(sampling_strategy="auto", random_state=0).fit(X, y)
    X, y = classes_table((1000, 1000), seed=1)
    assert recall_score(y, model.predict(X), average=None).min() > 0.65


@pytest.mark.parametrize("own", [{"sampling_strategy": "auto"}, {"subsample": 0.1}])
@pytest.mark.filterwarnings("error")
def test_one_rare_row_fits_on_every_seed(own):
    X, y = classes_table((300, 1))
    for seed in range(10):
        model = make(Classifier, random_state=seed, **own).fit(X, y)
        assert np.isfinite(model.decision_function(X)).all()


@each(OWN_ADDITIVE)
def test_scores_are_the_sum_of_the_public_members(cls):
    X, y = table_for(cls, (100, 60, 40))
    model = make(cls, **({"init": "zero"} if cls in GRADIENT else {})).fit(X, y)
    sums = [sum(tree.predict(X) for tree in trees) for trees in model.estimators_.T]
    rate = model.learning_rate * (1 if cls in GRADIENT else 2 / 3)
    found = model.predict(X) if cls is Regressor else model.decision_function(X)
    assert_allclose(found, rate * np.transpose(sums).squeeze(), atol=1e-12)


def test_warm_start_refuses_a_loss_of_another_scale():
    X, y = classes_table()
    model = make(Classifier, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(n_estimators=8, loss="exponential").fit(X, y)


@each(ADDITIVE)
def test_a_damaged_sum_is_refused(cls):
    model = make(cls, n_estimators=6).fit(*table_for(cls))
    stored = model.__getstate__()["_model"]
    wide = np.tile(stored["members"]["values"], 3)
    for path, value in [
        (["weights"], stored["weights"][:-1]),
        (["weights"], stored["weights"][:, None]),
        (["baseline"], np.zeros(0)),
        (["baseline"], np.zeros(2)),
        (["link"], "softmax"),
        (["link"], "probit"),
        (["members", "values"], wide),
    ]:
        assert is_refused(model, ["_model", *path], value), path
