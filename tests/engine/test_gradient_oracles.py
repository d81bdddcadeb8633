"""Gradient boosting and LogitBoost beside their definitions, and beside LightGBM."""

import numpy as np
import pytest
from helpers import answers, classes_table, random_weights
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax, xlogy
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

import skensemble as se
from skensemble._engine.common.thread_pool import ThreadPool
from skensemble._engine.gbdt.loss_gradients import LossKernel, update_gradients

GAMMA, ALPHA = 2.0, 0.8
PLAIN = {"max_features": None, "min_samples_leaf": 15, "learning_rate": 0.3}


def row_losses(loss, y, scores, parameter=None):
    """The textbook forms. `scores` has a column for each score."""
    if scores.shape[1] > 1:
        return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y.astype(int)]
    score = scores[:, 0]
    margin, gap = (2 * y - 1) * score, y - score
    return {
        "log_loss": lambda: np.logaddexp(0, -margin),
        "exponential": lambda: np.exp(-margin),
        "focal": lambda: expit(-margin) ** parameter * np.logaddexp(0, -margin),
        "squared_error": lambda: gap**2 / 2,
        "quantile": lambda: np.maximum(parameter * gap, (parameter - 1) * gap),
        "huber": lambda: np.where(
            abs(gap) < parameter, gap**2 / 2, parameter * (abs(gap) - parameter / 2)
        ),
        "poisson": lambda: xlogy(y, y) - y * score - y + np.exp(score),
        "gamma": lambda: y / np.exp(score) - np.log(y / np.exp(score)) - 1,
        "tweedie": lambda: (
            y ** (2 - parameter) / (1 - parameter) / (2 - parameter)
            - y * np.exp(score) ** (1 - parameter) / (1 - parameter)
            + np.exp(score) ** (2 - parameter) / (2 - parameter)
        ),
    }[loss]()


def differences(loss, y, scores, parameter, step=1e-4):
    """The negative gradient, and the diagonal of the Hessian."""
    middle = row_losses(loss, y, scores, parameter)[:, None]
    up, down = (
        np.column_stack([row_losses(loss, y, scores + s, parameter) for s in steps])
        for steps in (step * np.eye(scores.shape[1]), -step * np.eye(scores.shape[1]))
    )
    return (down - up) / (2 * step), (up - 2 * middle + down) / step**2


def kernel(loss, y, scores, parameter, weights=None):
    loss_kernel, scores = LossKernel[loss.upper()], scores.T.copy()
    neg_gradients, hessians = np.empty((2, *scores.shape))
    total = update_gradients(
        ThreadPool(),
        loss_kernel,
        parameter,
        y,
        weights,
        scores,
        neg_gradients,
        hessians,
        None,
    )
    return total, neg_gradients.T, hessians.T


@pytest.mark.parametrize(
    ("loss", "parameter", "n_scores"),
    [
        *[(name, 0.0, 1) for name in ("log_loss", "exponential", "poisson")],
        *[("focal", gamma, 1) for gamma in (0.0, 0.5, 2.0)],
        *[("tweedie", power, 1) for power in (1.1, 1.5, 1.95)],
        ("gamma", 2.0, 1),
        ("squared_error", 0.0, 1),
        ("quantile", 0.8, 1),
        ("huber", 1.5, 1),
        ("log_loss", 1.0, 4),
    ],
)
def test_derivatives_match_finite_differences(loss, parameter, n_scores):
    rng = np.random.default_rng(0)
    y = rng.integers(5 if loss == "poisson" else max(n_scores, 2), size=700) * 1.0
    if loss in ("gamma", "tweedie"):
        y = rng.gamma(2, size=700) * (y if loss == "tweedie" else 1)
    scores, weights = rng.uniform(-5, 5, (700, n_scores)), random_weights(700)
    total, neg_gradients, hessians = kernel(loss, y, scores, parameter, weights)
    expected_gradients, diagonal = differences(loss, y, scores, parameter)
    assert total == pytest.approx(weights @ row_losses(loss, y, scores, parameter))
    assert_allclose(neg_gradients, expected_gradients, 1e-6, 1e-8)
    if loss == "focal":  # Its Hessian has a floor.
        wrong = expit((1 - 2 * y[:, None]) * scores)
        diagonal = np.maximum(diagonal, wrong ** (parameter + 1) * (1 - wrong))
    assert_allclose(
        hessians, 1 if loss in ("quantile", "huber") else diagonal, 1e-5, 1e-5
    )


@pytest.mark.parametrize("loss", ["log_loss", "exponential", "focal", "poisson"])
def test_derivatives_stay_finite_at_any_score(loss):
    scores = np.tile([-1e9, -800, -40, 0, 40, 800, 1e9], 2)[:, None]
    total, neg_gradients, hessians = kernel(loss, np.repeat([0.0, 1], 7), scores, GAMMA)
    assert np.isfinite([total, *neg_gradients.flat, *hessians.flat]).all()
    assert hessians.min() >= 0


def coarse_table(target, n_rows=600):
    """Few distinct values, so that every library has the same splits to choose from."""
    rng = np.random.default_rng(1)
    X = rng.integers(8, size=(n_rows, 4)).astype(float)
    signal = (X[:, 0] - X[:, 1] + X[:, 2] * (X[:, 3] > 3)) / 4
    if target == "counts":
        return X, rng.poisson(np.exp(signal / 2))
    y = signal + rng.standard_normal(n_rows)
    return X, y if target == "numbers" else np.digitize(y, [1, 0][: target - 1][::-1])


def quantile(values, weights, share):
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return values[order][np.searchsorted(running, share * running[-1])]


def shrunk(gradient, l1):
    return np.sign(gradient) * max(abs(gradient) - l1, 0)


def leaves_of(X, rows, neg_gradients, hessians, l1, l2, depth=3):
    def leaf_score(part):
        return shrunk(neg_gradients[part].sum(), l1) ** 2 / (hessians[part].sum() + l2)

    best, sides = leaf_score(rows) * (1 + 1e-9), None
    for column in X[rows].T if depth else ():
        for value in np.unique(column):
            pair = rows[column <= value], rows[column > value]
            if min(map(len, pair)) >= 15 and sum(map(leaf_score, pair)) > best:
                best, sides = sum(map(leaf_score, pair)), pair
    if sides is None:
        return [rows]
    return [
        leaf
        for side in sides
        for leaf in leaves_of(X, side, neg_gradients, hessians, l1, l2, depth - 1)
    ]


def numpy_booster(loss, X, y, weights, l1, l2, n_rounds):
    """The scores of the training rows."""
    mean, share = np.average(y, weights=weights), {"quantile": ALPHA}.get(loss, 0.5)
    is_robust = loss in ("absolute_error", "quantile", "huber")
    if loss in ("log_loss", "focal", "exponential"):
        logs = np.log(np.bincount(y, weights))
        start = logs - logs.mean() if len(logs) > 2 else np.diff(logs)
        start /= 2 if loss == "exponential" else 1
    elif loss == "poisson":
        start, l1, l2 = [np.log(mean)], l1 * mean, l2 * mean
    else:
        start = [quantile(y, weights, share) if is_robust else mean]
    scores = np.tile(start, (len(y), 1))
    for _ in range(n_rounds):
        gaps, n_scores = y - scores[:, 0], scores.shape[1]
        delta = quantile(abs(gaps), weights, ALPHA)
        if is_robust:
            neg_gradients = np.where(gaps > 0, share, share - 1) * (gaps != 0)
            neg_gradients = (
                gaps.clip(-delta, delta) if loss == "huber" else neg_gradients
            )[:, None]
            diagonal = np.ones_like(neg_gradients)
        else:
            neg_gradients, diagonal = differences(loss, y, scores, GAMMA, 1e-3)
            diagonal *= n_scores / max(n_scores - 1, 1)
        if loss == "focal":
            wrong = expit((1 - 2 * y[:, None]) * scores)
            diagonal = np.maximum(diagonal, wrong ** (GAMMA + 1) * (1 - wrong))
        for k in range(n_scores):
            own = weights * neg_gradients[:, k], weights * diagonal[:, k]
            for rows in leaves_of(X, np.arange(len(y)), *own, l1, l2):
                step = shrunk(own[0][rows].sum(), l1) / (own[1][rows].sum() + l2)
                if is_robust:
                    step = quantile(gaps[rows], weights[rows], share)
                if loss == "huber":
                    rest = (gaps[rows] - step).clip(-delta, delta)
                    step += np.average(rest, weights=weights[rows])
                scores[rows, k] += 0.3 * step
    return scores


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (1.5, 7)])
@pytest.mark.parametrize(
    ("loss", "target"),
    [
        *[(loss, 2) for loss in ("log_loss", "exponential", "focal")],
        ("log_loss", 3),
        *[(n, "numbers") for n in ("squared_error", "absolute_error", "huber")],
        ("quantile", "numbers"),
        ("poisson", "counts"),
    ],
)
def test_a_plain_booster_gives_the_same_scores(loss, target, l1, l2):
    X, y = coarse_table(target)
    weights = random_weights(len(y))
    settings = {"l1_regularization": l1, "l2_regularization": l2, "max_depth": 3}
    settings |= {"loss": loss, "n_estimators": 4, **PLAIN}
    if target in (2, 3):
        model = se.GradientBoostingClassifier(**settings).fit(X, y, weights)
        found = model.decision_function(X)
    else:
        settings |= {"alpha": ALPHA} if loss in ("huber", "quantile") else {}
        model = se.GradientBoostingRegressor(**settings).fit(X, y, weights)
        found = np.log(model.predict(X)) if loss == "poisson" else model.predict(X)
    expected = numpy_booster(loss, X, y, weights, l1, l2, 4)
    assert_allclose(found, expected.squeeze(), atol=1e-5)


@pytest.mark.parametrize("target", [2, 3, "numbers"])
@pytest.mark.parametrize("case", ["plain", "penalties", "weights", "missing"])
def test_lightgbm_predicts_the_same(target, case):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = coarse_table(target, 2000)
    weights = random_weights(len(y)) if case == "weights" else None
    l1, l2 = (0.7, 4) if case == "penalties" else (0, 0)
    if case == "missing":
        X[X[:, 0] == 6, 0] = X[::7, 2] = np.nan
    task = "Regressor" if target == "numbers" else "Classifier"
    shared = {"n_estimators": 10, "learning_rate": 0.3, "n_jobs": 1}
    # LightGBM estimates a leaf's rows from its Hessian, so no limit on them may bind.
    ours = getattr(se, f"GradientBoosting{task}")(
        max_leaf_nodes=6,
        max_features=None,
        min_samples_leaf=1,
        l1_regularization=l1,
        l2_regularization=l2,
        **shared,
    )
    theirs = getattr(lightgbm, f"LGBM{task}")(
        num_leaves=6,
        min_child_samples=0,
        reg_alpha=l1,
        reg_lambda=l2,
        verbose=-1,
        **shared,
    )
    found, expected = (answers(m.fit(X, y, weights), X) for m in (ours, theirs))
    assert_allclose(found, expected, atol=1e-5)


def published_logitboost(member, X, y, weights, rate, max_response, n_rounds=6):
    """With one change: a row whose response is cut keeps weight times response."""
    is_own = y[:, None] == np.unique(y)
    scores, n_classes = np.zeros(is_own.shape), is_own.shape[1]
    for _ in range(n_rounds):
        p = softmax(scores, axis=1)
        z = np.where(is_own, 1 / p, -1 / (1 - p))
        cut = z.clip(-max_response, max_response)
        w = p * (1 - p) * z / cut * weights[:, None]
        f = np.column_stack(
            [member.fit(X, cut[:, k], w[:, k]).predict(X) for k in range(n_classes)]
        )
        scores += rate * (1 - 1 / n_classes) * (f - f.mean(axis=1, keepdims=True))
    return softmax(scores, axis=1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("max_response", [3, 1e9])
@pytest.mark.parametrize(
    "member",
    [LinearRegression(), se.DecisionTreeRegressor(max_depth=2)],
    ids=["generic", "engine"],
)
def test_logitboost_follows_the_paper(member, max_response, n_classes):
    X, y = coarse_table(n_classes)
    weights = random_weights(len(y))
    model = se.LogitBoostClassifier(
        member, n_estimators=6, learning_rate=0.8, max_response=max_response
    ).fit(X, y, weights)
    expected = published_logitboost(member, X, y, weights, 0.8, max_response)
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    assert model.estimators_.shape == (6, 1 if n_classes == 2 else 3)


@pytest.mark.parametrize(
    "cls", [se.LogitBoostClassifier, se.GradientBoostingClassifier]
)
def test_the_probabilities_of_a_rare_class_beat_a_constant(cls):
    model = cls(random_state=0).fit(*classes_table((9900, 100), shift=0.9))
    X, y = classes_table((9900, 100), shift=0.9, seed=1)
    found = model.predict_proba(X)[:, 1]
    assert log_loss(y, found) < log_loss(y, np.full(len(y), 0.01))
    assert found.mean() == pytest.approx(0.01, rel=0.3)
    assert np.diff(model.train_score_).max() < 0
