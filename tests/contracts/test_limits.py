"""Nothing crashes the interpreter, and what is too large is refused at once."""

import copy
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ALL,
    CLASSIFIERS,
    ON_ENGINE,
    answers,
    each,
    make,
    table_for,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as se

pytestmark = pytest.mark.usefixtures("stays_sparse")

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_apart(function, *arguments):
    """Call a function of this file in a new interpreter, which is free to crash."""
    code = f"import test_limits; test_limits.{function.__name__}(*{arguments!r})"
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout[-300:] + done.stderr[:2000]


def staircase(n_columns):
    """Classes alternate along each column, so a split parts one row from the rest."""
    rows = np.arange(250 * n_columns)
    X = np.zeros((len(rows), n_columns), dtype=np.float32)
    X[rows, rows // 250] = 1 + rows % 250
    return X, rows % 2


def test_a_tree_ten_thousand_levels_deep():
    X, y = staircase(42)
    X = sparse.csr_array(X)
    tree = se.DecisionTreeClassifier(random_state=0).fit(X, y)
    tree = pickle.loads(pickle.dumps(copy.deepcopy(tree)))
    assert tree.get_depth() == tree.tree_.max_depth >= 10_000
    assert_array_equal(tree.predict(X), y)
    assert tree.decision_path(X[::250]).sum(axis=1).max() > 9000


@each(taking(among=CLASSIFIERS))
@pytest.mark.filterwarnings("ignore:.*(unique classes|beat chance)")
def test_a_thousand_classes(cls):
    y = np.append(np.arange(2000) % 1000, [0])
    X = np.column_stack([y + np.random.default_rng(0).random(len(y)) / 2, y % 40])
    model = make(cls, categorical_features=[1])
    if takes(cls, "n_estimators"):
        model.set_params(n_estimators=2)
    shares = model.fit(X, y).predict_proba(X)
    assert shares.shape == (2001, 1000)
    assert_allclose(shares.sum(axis=1), 1)
    is_shallow = takes(cls, "learning_rate") or cls in (
        se.EasyEnsembleClassifier,
        se.BalanceCascadeClassifier,
    )
    assert (shares.argmax(axis=1) == y).mean() > (0.001 if is_shallow else 0.5)


def leaves_of(value, path=()):
    """Everything within a stored state, with the keys that lead to it."""
    if path:
        yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield from leaves_of(value[key], (*path, key))


def damaged_arrays(array, rng):
    yield from (array[:0], array[:-1], array[::-1], array[None], array.ravel())
    yield from (array.T, array[..., :0], array.repeat(2, -1), array.tolist())
    if array.dtype.kind not in "iuf" or not array.size:
        return
    yield from (array.astype(dtype) for dtype in ("i1", "i4", "i8", "f4", "f8", "O"))
    yield array.view(array.dtype.newbyteorder())
    extremes = [np.nan, np.inf, 0.5, 1e18]
    if array.dtype.kind != "f":
        extremes = [np.iinfo(array.dtype).min, np.iinfo(array.dtype).max]
    for value in (*extremes, -1, 0, 2, 3, array.max() + 1):
        for share in (0, 0.3):
            damaged = array.copy()
            is_hit = rng.random(array.shape) < share
            is_hit.flat[rng.integers(array.size)] = True
            damaged[is_hit] = np.array(value).astype(array.dtype)
            yield damaged


def damaged_values(value, rng):
    yield None
    if isinstance(value, np.ndarray):
        yield from damaged_arrays(value, rng)
    elif isinstance(value, list | tuple):
        yield from (value[:0], value[:-1], value * 2, value[::-1])
    elif isinstance(value, int | float):
        yield from (-1, 0, 1, value + 1, value - 1, 10**5, np.nan)
    elif isinstance(value, str):
        yield "other"


def replaced(state, path, value):
    if not path:
        return value
    state = copy.copy(state)
    state[path[0]] = replaced(state[path[0]], path[1:], value)
    return state


def use_damaged_models(name, n_classes):
    cls, rng = getattr(se, name), np.random.default_rng(0)
    X, y = table_for(cls, (30, 15, 10)[:n_classes])
    X = np.column_stack([X, (2 * y).round() + rng.integers(0, 3, len(y))])
    X[::5, ::4] = np.nan
    model = make(cls, categorical_features=[4])
    if takes(cls, "n_estimators"):
        model.set_params(n_estimators=2)
    if takes(cls, "bootstrap_features"):
        model.set_params(max_features=4)
    state = model.fit(X, y, np.arange(len(y)) % 9).__getstate__()
    uses = [
        lambda model: model.predict(X),
        lambda model: model.apply(X),
        lambda model: list(model.staged_predict(X)),
        lambda model: model.estimators_[-1].predict(X[:, : model[-1].n_features_in_]),
        lambda model: model.estimators_samples_,
        lambda model: model.feature_importances_,
    ]
    for path, value in leaves_of(state):
        if path[0] in model.get_params():
            continue
        for number, damaged in enumerate(damaged_values(value, rng)):
            print(name, path, number, flush=True)
            loaded = cls.__new__(cls)
            with suppress(Exception):
                loaded.__setstate__(replaced(state, path, damaged))
                for use in uses:
                    with suppress(Exception):
                        use(loaded)


def use_all_damaged_models(cases):
    np.seterr(all="ignore")
    for case in cases:
        use_damaged_models(*case)


def test_a_damaged_model_raises_or_predicts():
    cases = [
        ("DecisionTreeClassifier", 3),
        ("BaggingRegressor", 2),
        ("SMOTEBaggingClassifier", 2),
        ("RUSBoostClassifier", 3),
        ("AdaBoostRegressor", 2),
        ("EasyEnsembleClassifier", 2),
        ("GradientBoostingClassifier", 3),
    ]
    run_apart(use_all_damaged_models, cases)


@each(ON_ENGINE)
def test_many_threads_predict_at_once(cls):
    X, y = table_for(cls, (1500, 500))
    X = pd.DataFrame({"a": X[:, 0], "b": X[:, 1].round(1)})
    model = make(cls, categorical_features=["b"]).fit(X, y)
    expected = answers(model, X)
    model = pickle.loads(pickle.dumps(model))  # so that the threads fill its caches
    start = threading.Barrier(8)

    def predict(first):
        start.wait()
        for _ in range(3):
            assert_array_equal(answers(model, X[first:]), expected[first:])

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(predict, range(8)))


def fit_before_and_after_fork():
    def fit(cls):
        X, y = table_for(cls, (8000, 2000))
        return answers(make(cls, n_estimators=12, n_jobs=2).fit(X, y), X)

    def check():
        for cls, expected in before.items():
            assert_array_equal(fit(cls), expected)

    classes = se.RandomForestClassifier, se.SMOTEBaggingClassifier
    before = {cls: fit(cls) for cls in classes}
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@posix_only
def test_a_fit_after_fork():
    run_apart(fit_before_and_after_fork)


@each(ALL)
@pytest.mark.parametrize("shape", [(2**31, 1), (2, 2**24 + 1)], ids=["rows", "columns"])
def test_too_large_a_table_is_refused(cls, shape):
    X, y = np.broadcast_to(0.0, shape), np.broadcast_to(0, shape[0])
    with pytest.raises(ValueError, match=r"2147483647 rows.*16777216 columns"):
        make(cls).fit(X, y)


def test_too_wide_a_sparse_table_is_refused():
    with pytest.raises(ValueError, match="16777216 columns"):
        se.DecisionTreeClassifier().fit(sparse.csr_array((2, 2**33)), [0, 1])


@each(CLASSIFIERS)
@pytest.mark.filterwarnings("ignore:.*unique classes")
def test_too_many_classes_are_refused(cls):
    y = np.arange(2**16 + 1)
    with pytest.raises(ValueError, match="at most 65536"):
        make(cls).fit(y[:, None], y)


@pytest.mark.filterwarnings("ignore:.*unique classes")
def test_the_most_classes_are_taken():
    y = np.arange(2**16)
    stump = se.DecisionTreeClassifier(max_depth=1).fit(y[:, None] // (2**16 - 1), y)
    assert stump.predict([[1]]) == y[-1]


def test_too_many_levels_are_refused():
    X = np.arange(2**24 + 1, dtype=np.int32)[:, None]
    tree = se.DecisionTreeRegressor(categorical_features=[0])
    with pytest.raises(ValueError, match=r"Column 0 .* at most 16777216"):
        tree.fit(X, np.zeros(len(X)))


def interrupt_one_tree():
    """The whole tree would take far longer than `run_apart` waits."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tree, (X, y) = se.DecisionTreeClassifier(), staircase(400)
    threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        tree.fit(X, y)
    assert_array_equal(tree.fit(X[:9], y[:9]).predict(X[:9]), y[:9])


@posix_only
def test_ctrl_c_stops_one_long_tree():
    run_apart(interrupt_one_tree)
