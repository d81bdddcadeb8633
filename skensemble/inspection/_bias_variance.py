"""The bias-variance decomposition of any estimator."""

from contextlib import closing
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from .._data.passthrough import PassthroughFeatures
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._estimators.parameters.validation import (
    BOOL,
    JOBS,
    NONE,
    SEED,
    having,
    integer,
    one_of,
    share,
)
from .._meta.named_members import VOTE, Candidate
from .._model.forest import one_hot
from .._parallel import map_jobs
from .._sampling.seeding import seeded_clone
from .._typing import Floats
from ._arguments import check_arguments, draw_seed, labelled_rows


def bias_variance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    loss: str = "auto",
    n_rounds: int = 30,
    train_size: float = 0.5,
    bootstrap: bool = False,
    test_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Bunch:
    """Split an estimator's expected loss into bias and variance.

    Copies are fitted on random parts of the training rows, each with seeds of its own.
    Their main prediction is their mean for squared loss, and their mode for 0-1 loss.

    Parameters
    ----------
    estimator : estimator
        Any classifier, regressor or pipeline. It is cloned, and not changed.
    X_train, y_train : the rows to draw from
    X_test, y_test : the rows to measure on
    loss : {"auto", "squared", "zero_one"}, default="auto"
        "auto" is 0-1 loss for a classifier. Its squared loss is that of
        `predict_proba`, summed over the classes. Several targets are summed too.
    n_rounds : int, default=30
        The number of fits.
    train_size : float, default=0.5
        The share of the rows of each class that a fit gets.
    bootstrap : bool, default=False
        Whether to draw with replacement. Copies of a row then fall on both sides of
        any split that the estimator makes, and mislead a search or a stack.
    test_weight : array-like of shape (n_test_samples,), default=None
        The weight of each test row, for example to make the classes count equally.
    n_jobs : int, default=None
        How many fits run at once.
    random_state : int, RandomState or None, default=None
        With the same int, all estimators get the same training sets.

    Returns
    -------
    Bunch
        With the following fields.
    loss : float
        The mean loss of a fit. It equals `bias + net_variance`.
    bias : float
        The loss of the main prediction. It includes the noise in y.
    variance : float
        The mean loss of a fit against the main prediction.
    net_variance : float
        What the variance adds to the loss. For squared loss, that is all of it.
        For 0-1 loss, variance helps on rows where the main prediction is wrong, so this
        can be negative.
    loss_name : {"squared", "zero_one"}

    References
    ----------
    Domingos, "A unified bias-variance decomposition and its applications", 2000.
    """
    check_arguments(
        estimator=(estimator, having("an estimator", "fit", "predict")),
        loss=(loss, one_of("auto", "squared", "zero_one")),
        n_rounds=(n_rounds, integer(2)),
        train_size=(train_size, share()),
        bootstrap=(bootstrap, BOOL),
        n_jobs=(n_jobs, JOBS | NONE),
        random_state=(random_state, SEED),
    )
    method = _method_for(estimator, loss)
    data = TrainingData(
        PassthroughFeatures(X_train), y_train, None, is_classifier(estimator)
    )
    test = labelled_rows(PassthroughFeatures(X_test), y_test, test_weight, data.classes)
    truth = test.targets
    if data.classes is not None:
        truth = one_hot(truth, data.n_outputs)
    if truth.shape[1] != data.n_outputs:
        raise ValueError("y_train and y_test must have the same number of columns.")

    seed, draw = draw_seed(random_state), (train_size, bootstrap)
    shared = estimator, method, data, test.X.given, seed
    tasks = ((*shared, index, *draw) for index in range(n_rounds))
    with closing(map_jobs(_fit_and_ask, tasks, n_jobs)) as fits:
        by_row = (_zero_one_parts if method == VOTE else _squared_parts)(fits, truth)
    return Bunch(
        **{k: float(np.average(v, weights=test.weights)) for k, v in by_row.items()},
        loss_name="zero_one" if method == VOTE else "squared",
    )


def _method_for(estimator: Any, loss: str) -> str:
    if not is_classifier(estimator):
        if loss == "zero_one":
            raise ValueError("loss='zero_one' needs a classifier. Use 'squared'.")
        return "predict"
    if loss != "squared":
        return VOTE
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            "loss='squared' needs a classifier with predict_proba. Use 'zero_one'."
        )
    return "predict_proba"


def _fit_and_ask(
    estimator: Any,
    method: str,
    data: TrainingData,
    X_test: Any,
    seed: int,
    index: int,
    train_size: float,
    bootstrap: bool,
) -> Floats:
    stream = RandomStream(seed, index)
    drawn = [
        stream.draw(pool, max(round(train_size * len(pool)), 1), bootstrap)
        for pool in data.pools
    ]
    candidate = Candidate("estimator", seeded_clone(estimator, stream), method, seed)
    return candidate.fit(data, np.sort(np.concatenate(drawn))).output(X_test)


def _squared_parts(fits: Any, truth: Floats) -> dict[str, Floats]:
    # Welford's update keeps a small variance exact beside a large bias.
    mean, spread, loss = np.zeros((3, *truth.shape))
    for count, outputs in enumerate(fits, 1):
        errors = outputs - truth
        step = errors - mean
        mean += step / count
        spread += step * (errors - mean)
        loss += errors**2
    variance = spread.sum(axis=1) / count
    return {
        "loss": loss.sum(axis=1) / count,
        "bias": (mean**2).sum(axis=1),
        "variance": variance,
        "net_variance": variance,
    }


def _zero_one_parts(fits: Any, truth: Floats) -> dict[str, Floats]:
    votes = sum(fits, np.zeros_like(truth))
    shares = votes / votes.sum(axis=1, keepdims=True)
    right, variance = (shares * truth).sum(axis=1), 1 - shares.max(axis=1)
    # Tied modes share the row, so that the order of the labels does not matter.
    is_mode = votes == votes.max(axis=1, keepdims=True)
    bias = 1 - (is_mode * truth).sum(axis=1) / is_mode.sum(axis=1)
    return {
        "loss": 1 - right,
        "bias": bias,
        "variance": variance,
        "net_variance": (1 - bias) * variance - bias * right,
    }
