"""A loss given as a Python function, beside the built-in losses that it copies."""

import pickle

import numpy as np
import pytest
from helpers import answers, classes_table, random_weights
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import clone

import skensemble as se

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor


def log_loss(y, score):
    if score.ndim == 1:
        p = expit(score)
        return p - y, p * (1 - p)
    p, n_classes = softmax(score, axis=1), score.shape[1]
    hessian = p * (1 - p) * n_classes / (n_classes - 1)
    return p - np.eye(n_classes)[y.astype(int)], hessian


def squared_error(y, score):
    return score - y, np.ones_like(score)


def poisson(y, score):
    return np.exp(score) - y, np.exp(score)


def pair(cls, function, **settings):
    settings = {"n_estimators": 12, "max_depth": 3, "random_state": 0} | settings
    return cls(loss=function, **settings), cls(**settings)


@pytest.mark.parametrize("sizes", [(900, 100), (600, 300, 100)])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"subsample": 0.6},
        {"max_samples": 400},  # a draw by gradient
        {"max_samples": 50},  # from a working set
        {"class_weight": "balanced"},
        {"sampling_strategy": "auto"},
        {"n_iter_no_change": 3, "tol": 0, "n_estimators": 60, "learning_rate": 0.3},
    ],
    ids=str,
)
def test_a_copy_of_the_log_loss_gives_the_built_in_model(sizes, settings):
    X, y = classes_table(sizes)
    labels, weights = np.array(["a", "b", "c"])[y], random_weights(len(y))
    own, built_in = (
        model.fit(X, labels, weights)
        for model in pair(Classifier, log_loss, **settings)
    )
    assert len(own) == len(built_in)
    assert_allclose(own.predict_proba(X), built_in.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("sizes", [(900, 100), (600, 300, 100)])
def test_train_score_is_the_loss_up_to_a_constant(sizes):
    X, y = classes_table(sizes)
    weights = random_weights(len(y))
    own, built_in = (
        model.fit(X, y, weights) for model in pair(Classifier, log_loss, subsample=0.5)
    )
    scale = 2 if len(sizes) == 2 else 1  # scikit-learn reports the binary deviance
    expected = built_in.oob_improvement_[0] / scale
    assert own.oob_improvement_[0] == pytest.approx(expected, rel=0.02)
    own, built_in = (model.fit(X, y, weights) for model in pair(Classifier, log_loss))
    assert_allclose(
        np.diff(own.train_score_), np.diff(built_in.train_score_) / scale, rtol=0.02
    )


@pytest.mark.parametrize("scale", [1e-4, 1, 1e7])
def test_a_copy_of_the_squared_error_stops_at_the_same_round(scale):
    X, y = classes_table((500, 500))
    y = scale * (y + 3.0)
    settings = {"n_estimators": 200, "n_iter_no_change": 3, "tol": 0.01}
    own, built_in = (m.fit(X, y) for m in pair(Regressor, squared_error, **settings))
    assert 5 < len(own) == len(built_in) < 200
    assert_allclose(own.predict(X), built_in.predict(X), rtol=1e-7)
    assert_allclose(own.validation_score_, built_in.validation_score_, rtol=1e-6)
    assert_allclose(2 * own.train_score_, built_in.train_score_, rtol=1e-6)


@pytest.mark.parametrize("mean", [0.05, 1e5])
@pytest.mark.parametrize("has_offset", [False, True])
def test_a_regressor_predicts_raw_scores_from_the_best_constant(mean, has_offset):
    X, _ = classes_table((2000,))
    y = np.random.default_rng(0).poisson(mean * np.exp(X[:, 0] / 2))
    offset = X[:, 1] / 4 if has_offset else None
    own, built_in = pair(Regressor, poisson, l2_regularization=0, n_estimators=2)
    own.set_params(min_samples_leaf=200).fit(X, y, offset=offset)
    built_in.set_params(min_samples_leaf=200, loss="poisson").fit(X, y, offset=offset)
    assert_allclose(
        np.exp(own.predict(X, offset=offset)), built_in.predict(X, offset=offset), 1e-6
    )


def test_a_classifier_starts_at_the_best_constant_of_its_own_loss():
    def costly_misses(y, score):
        return tuple(part * (1 + 8 * y) for part in log_loss(y, score))

    X, y = classes_table((900, 100))
    model = Classifier(loss=costly_misses, n_estimators=1).fit(X * 0, y)
    assert_allclose(model.predict_proba(X), 0.5)


def test_negative_hessians_count_as_zero():
    def cauchy(y, score):
        error = score - y
        return error / (1 + error**2), (1 - error**2) / (1 + error**2) ** 2

    X, _ = classes_table((2000,))
    y = X[:, 0] + np.random.default_rng(0).standard_cauchy(2000) / 5
    model = Regressor(loss=cauchy, max_depth=3, random_state=0).fit(X, y)
    assert np.median(np.abs(model.predict(X) - X[:, 0])) < 0.1


def test_storage_and_warm_start():
    X, y = classes_table()
    whole = pair(Classifier, log_loss)[0].fit(X, y)
    half = clone(whole).set_params(n_estimators=5, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(half)).set_params(n_estimators=12).fit(X, y)
    assert_allclose(answers(resumed, X), answers(whole, X), atol=1e-12)
    assert_allclose(resumed.train_score_, whole.train_score_)


def test_the_function_may_overwrite_its_scores():
    def in_place(y, score):
        score -= y
        return score, np.ones(len(y), dtype=np.float32)

    X, y = classes_table()
    own, built_in = (model.fit(X, y) for model in pair(Regressor, in_place))
    assert_allclose(own.predict(X), built_in.predict(X), atol=1e-9)


@pytest.mark.parametrize("cls", [Classifier, Regressor])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, s: None, "pair .* NoneType"),
        (lambda y, s: s - y, "pair .* ndarray"),
        (lambda y, s: (s, s, s), "tuple of 3"),
        (lambda y, s: (s - y, 1.0), r"hessian .* shape \(\)"),
        (lambda y, s: (s[1:], s), r"gradient .* shape \(199,\)"),
        (lambda y, s: (s - y, None), "hessian .* real numbers"),
        (lambda y, s: (np.where(y, np.nan, s), s), "gradient .* nan for y_true=1"),
        (lambda y, s: (s - y, s + np.inf), "hessian .* inf"),
        (lambda y, s: (y - expit(s), np.ones(len(y))), "wrong sign"),
        (lambda y, s: (expit(s) - y, 0 * s), "positive for no row"),
        (lambda y, s, weight: (s, s), r"called as loss\(y_true, raw_score\)"),
        (lambda y, s: (np.negative(y, out=y), s), "read-only"),
    ],
)
def test_a_bad_function_is_refused(cls, function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cls(loss=function).fit(*classes_table())


def test_a_bad_function_for_many_classes_is_refused():
    X, y = classes_table((50, 50, 50))
    with pytest.raises(ValueError, match=r"shape \(450,\), .* \(150, 3\)"):
        Classifier(loss=lambda y, s: (s.ravel(), s.ravel())).fit(X, y)
    with pytest.raises(ValueError, match="wrong sign"):
        Classifier(loss=lambda y, s: (-log_loss(y, s)[0], s * 0 + 1)).fit(X, y)


@pytest.mark.parametrize("cls", [Classifier, Regressor])
def test_rare_events_do_not_stop_it_sooner_than_the_built_in_loss(cls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 1)).round()
    y = (rng.random(len(X)) < expit(X[:, 0] - 7)).astype(int)
    settings = {"n_estimators": 60, "n_iter_no_change": 3, "learning_rate": 0.02}
    own, built_in = pair(cls, log_loss if cls is Classifier else poisson, **settings)
    if cls is Regressor:
        built_in.set_params(loss="poisson")
    for model in (own, built_in):
        model.set_params(l2_regularization=0.0).fit(X, y, X_val=X, y_val=y)
    assert len(own) == len(built_in) == 60


@pytest.mark.parametrize("sizes", [(900, 100), (600, 300, 100)])
def test_a_copy_of_the_log_loss_has_its_validation_scores(sizes):
    X, y = classes_table(sizes)
    own, built_in = (
        model.fit(X, y, X_val=X[::2], y_val=y[::2]).validation_score_
        for model in pair(Classifier, log_loss)
    )
    assert_allclose(own, built_in, rtol=0.01)
