"""Threads and joblib's backends, wherever the calling code has put us."""

import multiprocessing
import threading
import time
import warnings

import joblib
import numpy as np
import pytest
import sklearn
from helpers import (
    assert_same_answers,
    classes_table,
    each,
    make,
    recorder_for,
    table_for,
    taking,
)
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as se
from skensemble._engine.binning.column_major import transpose
from skensemble._engine.common.thread_pool import ThreadPool
from skensemble._parallel import count_jobs, map_threads
from skensemble.inspection import bias_variance


@each(taking("n_jobs"))
def test_the_multiprocessing_backend(cls):
    X, y = table_for(cls)
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = make(cls, n_jobs=2).fit(X, y)
    assert_same_answers(parallel, make(cls).fit(X, y), X)


def test_bias_and_variance_on_the_multiprocessing_backend():
    arguments = se.DecisionTreeClassifier(), *classes_table(), *classes_table(seed=1)
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = bias_variance(*arguments, n_rounds=3, n_jobs=2, random_state=0)
    assert parallel == bias_variance(*arguments, n_rounds=3, random_state=0)


@pytest.fixture
def started(monkeypatch):
    """The threads that have been started."""
    threads, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread, "start", lambda t: (threads.append(t), start(t))
    )
    return threads


@pytest.mark.parametrize("is_outside", [False, True])
def test_a_daemon_process_uses_threads(is_outside, started, monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    cls, (X, y) = se.BaggingClassifier, classes_table((5000, 1000))
    member = recorder_for(cls) if is_outside else None
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        make(cls, estimator=member, n_estimators=12, n_jobs=2).fit(X, y)
    assert started


@each([se.RandomForestClassifier, se.GradientBoostingClassifier])
def test_one_core_starts_no_thread(cls, started, monkeypatch):
    monkeypatch.setattr("skensemble._parallel.cpu_count", lambda: 1)
    X, y = classes_table((20_000, 1000), n_columns=25)
    make(cls, n_estimators=20, max_depth=2, n_jobs=16).fit(X, y).predict(X)
    assert not started


def test_workers_keep_to_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [count_jobs(n) for n in (None, 3, 64, -1, -2, -9)] == [1, 3, 4, 4, 3, 1]
    assert list(map_threads(count_jobs, [(-1,), (64,)], 2)) == [2, 2]
    with joblib.parallel_config(n_jobs=3):
        assert count_jobs(None) == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [count_jobs(n) for n in (-1, 3)] == [2, 3]


def test_threads_see_the_callers_configuration():
    X, y = table_for(se.BaggingRegressor)
    member = make_pipeline(StandardScaler(), LinearRegression())
    model = make(se.BaggingRegressor, estimator=member)
    with sklearn.config_context(transform_output="pandas"), warnings.catch_warnings():
        warnings.simplefilter("error")  # of names that the last step no longer gets
        expected = model.fit(X, y).predict(X)
        assert np.array_equal(model.set_params(n_jobs=2).predict(X), expected)


def test_a_thread_that_cannot_start_raises_and_leaves_none_running(monkeypatch):
    threads, start = [], threading.Thread.start

    def start_only_one(thread):
        if threads:
            raise RuntimeError("can't start new thread")
        threads.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    team = ThreadPool(3)
    try:
        with pytest.raises(RuntimeError, match="can't start"), team:
            pass
        assert not threads.pop().is_alive()
    finally:
        team.__exit__()

    X, y = classes_table((5000, 1000))
    with pytest.raises(RuntimeError, match="can't start"):
        make(se.RandomForestClassifier, n_estimators=10**6, n_jobs=3).fit(X, y)
    threads[0].join(timeout=60)
    assert not threads[0].is_alive()


def test_a_thread_pool_whose_workers_fall_asleep():
    """More threads than cores, so that the caller too waits long enough to sleep."""
    codes = np.random.default_rng(0).integers(256, size=(400_000, 16), dtype=np.uint8)
    right = []

    def work_and_pause():
        with ThreadPool(8) as pool:
            for _ in range(3):
                right.append(np.array_equal(transpose(pool, codes), codes.T))
                time.sleep(0.05)

    caller = threading.Thread(target=work_and_pause, daemon=True)
    caller.start()
    caller.join(timeout=60)
    assert not caller.is_alive()
    assert right == [True] * 3


@each([se.VotingClassifier, se.CalibratedEnsembleClassifier, se.AutoEnsembleClassifier])
def test_composites_on_the_multiprocessing_backend(cls):
    X, y = classes_table((60, 20))
    with joblib.parallel_config(backend="multiprocessing"):
        parallel = make(cls, n_jobs=2).fit(X, y)
    assert_same_answers(parallel, make(cls).fit(X, y), X)
