"""The tables and calls of the benchmark matrix.

imbalanced-ensemble's interpreter imports this file too, so only NumPy, SciPy, pandas
and scikit-learn may be imported at the top.
"""

import pickle
import time
import warnings
from collections import deque
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score

SHAPES = {  # rows, columns, classes
    "tiny": (300, 8, 2),
    "mid": (10_000, 24, 2),
    "tall": (100_000, 10, 2),
    "wide": (1_200, 1_600, 2),
    "classes": (5_000, 16, 12),
}
CONTAINERS = ["array", "pandas", "polars", "sparse"]
CALLS = ["fit", "predict", "row", "oob", "staged", "pickle", "cv", "grid"]
LEVELS = np.array([f"level {letter}" for letter in "abcdefghijkl"])


class Case(NamedTuple):
    shape: str
    container: str
    extras: tuple[str, ...]  # "missing", "text" and "ids", if the frames hold them
    members: int | None
    calls: tuple[str, ...]
    seed: int


@lru_cache(2)
def make_numbers(n_rows, n_columns, n_classes, seed, is_sparse=False):
    """Return X, a noisy target, and classes of falling size cut from it.

    Column 0 holds the codes of a category, 1 counts and 2 a flag. The others are in
    turn normal, log-normal, uniform and rounded.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns))
    X[:, 0] = rng.integers(len(LEVELS), size=n_rows)
    X[:, 1], X[:, 2] = rng.poisson(6, n_rows), X[:, 2] > 0.5
    X[:, 4::4] = np.exp(X[:, 4::4])
    X[:, 5::4] = rng.uniform(-2, 2, X[:, 5::4].shape)
    X[:, 6::4] = X[:, 6::4].round(1)
    if is_sparse:
        X *= rng.random(X.shape) < np.where(np.arange(n_columns) < 8, 0.5, 0.03)
    signal = rng.normal(0, 0.7, len(LEVELS))[X[:, 0].astype(int)] + 0.2 * X[:, 1]
    signal += X[:, 3] * (1 + X[:, 2]) + np.log1p(X[:, 4]) + np.sin(2 * X[:, 5])
    target = signal + X[:, 6] * X[:, 7] + rng.normal(0, 0.5, n_rows)
    shares = 0.8 ** np.arange(n_classes)
    if n_classes == 2:
        shares[1] = max(0.04, 45 / n_rows)
    cuts = np.quantile(target, shares.cumsum()[:-1] / shares.sum())
    return X, target, np.searchsorted(cuts, target)


def contain(X, container, extras=()):
    if container == "array":
        return X
    if container == "sparse":
        return sparse.csr_matrix(X)
    X, codes = X.copy(), X[:, 0].astype(int)
    if "missing" in extras:
        X[::17, 3] = X[5::11, 6] = np.nan
    columns = {f"x{place}": column for place, column in enumerate(X.T)}
    columns["x0"] = LEVELS[codes] if "text" in extras else codes
    columns["x1"], columns["x2"] = X[:, 1].astype(int), X[:, 2] > 0
    if container == "pandas":
        frame = pd.DataFrame(columns).astype({"x0": "category"})
        if "ids" in extras:  # about 20 rows of each
            n_ids = len(X) // 20
            ids = (X[:, 7] * 1e6).astype(int) % n_ids
            frame["customer"] = pd.Categorical.from_codes(ids, range(n_ids))
        return frame.copy()
    import polars as pl

    frame = pl.DataFrame(columns, nan_to_null=True)
    return frame.cast({"x0": pl.Categorical}) if "text" in extras else frame


def make_tables(case, classify):
    """Return X, y, and as many new rows."""
    n_rows, *rest = SHAPES[case.shape]
    X, target, labels = make_numbers(
        2 * n_rows, *rest, case.seed, case.container == "sparse"
    )
    y = labels if classify else labels * 1.0 if case.shape == "classes" else target
    X, new = (contain(part, case.container, case.extras) for part in np.split(X, 2))
    return X, y[:n_rows], new


def best_time(call, clock=time.process_time, seconds=0.1):
    """The best of up to 50 runs; none starts after `seconds`."""
    times = []
    while len(times) < 50 and sum(times) < seconds:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def make_calls(estimator, X, y, new):
    """Return the calls that the estimator has. "fit" must run first."""
    method = "predict_proba" if is_classifier(estimator) else "predict"
    scoring = "neg_log_loss" if is_classifier(estimator) else "r2"
    folds = {"cv": 2, "scoring": scoring, "error_score": "raise"}
    row = new[:1].copy() if isinstance(new, pd.DataFrame) else new[:1]
    calls = {
        "fit": partial(estimator.fit, X, y),
        "predict": lambda: getattr(estimator, method)(new),
        "row": lambda: getattr(estimator, method)(row),
        "pickle": lambda: pickle.loads(pickle.dumps(estimator, protocol=5)),
        "cv": partial(cross_val_score, estimator, X, y, **folds),
        "grid": partial(GridSearchCV(estimator, [{}, {}], **folds).fit, X, y),
    }
    if staged := getattr(estimator, f"staged_{method}", None):
        calls["staged"] = lambda: deque(staged(new), maxlen=0)
    if {"oob_score", "bootstrap"} <= estimator.get_params().keys():
        bagged = clone(estimator).set_params(oob_score=True, bootstrap=True)
        calls["oob"] = partial(bagged.fit, X, y)
    return calls


def with_members(estimator, n_members):
    """Return an unfitted copy with that many members, or with its own for None."""
    estimator = clone(estimator)
    if n_members:
        known = estimator.get_params(deep=False)
        name = "n_estimators" if "n_estimators" in known else "max_iter"
        estimator.set_params(**{name: n_members})
    return estimator


def time_case(estimator, case):
    """Yield each call's name and seconds."""
    estimator = with_members(estimator, case.members)
    calls = make_calls(estimator, *make_tables(case, is_classifier(estimator)))
    if "fit" not in case.calls:
        calls["fit"]()
    for name in case.calls:
        if name in calls:
            yield name, best_time(calls[name])


def time_cases(estimator, cases, may_refuse):
    """For each case, the seconds of each call, up to any that a baseline refuses."""
    warnings.filterwarnings("ignore", "Some inputs do not have OOB")  # few members
    results = [{} for _ in cases]
    for case, times in zip(cases, results, strict=True):
        try:
            for name, seconds in time_case(estimator, case):
                times[name] = seconds
        except Exception as error:
            if not may_refuse:
                raise
            times["refusal"] = f"{type(error).__name__}: {error}".splitlines()[0][:90]
    return results
