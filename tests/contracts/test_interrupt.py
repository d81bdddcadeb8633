"""Ctrl-C stops a fit."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
import warnings
from contextlib import closing

import joblib
import pytest
from helpers import ENSEMBLES, answers, each, make, our_tree, table_for, takes
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor

import skensemble as se
from skensemble._parallel import map_jobs, map_threads


@pytest.fixture(autouse=True)
def heeds_ctrl_c():
    """A run in the background ignores the signal, and would never end."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@each(ENSEMBLES)
def test_an_endless_fit_stops_and_keeps_the_earlier_one(cls):
    X, y = table_for(cls, (3000, 1000))
    if takes(cls, "estimator"):
        model = make(cls, estimator=our_tree(cls, max_depth=2))
    else:
        model = make(cls, max_depth=2)
    before = answers(model.fit(X, y), X)
    model.set_params(n_estimators=10**6)
    if takes(cls, "learning_rate"):
        model.set_params(learning_rate=1e-6)  # or boosting may end early
    timer = threading.Timer(0.05, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
    assert len(model) == 5
    assert_array_equal(answers(model, X), before)


def test_worker_threads_stop_too():
    fits, workers = [], set()

    class Interrupting(DummyRegressor):
        def fit(self, X, y):
            fits.append(self)
            workers.add(threading.current_thread())
            if self is fits[0]:
                threading.Timer(0.05, _thread.interrupt_main).start()
            time.sleep(0.002)
            return super().fit(X, y)

    model = make(se.BaggingRegressor, estimator=Interrupting(), n_estimators=4000)
    with joblib.parallel_config("threading"), pytest.raises(KeyboardInterrupt):
        model.set_params(n_jobs=2).fit(*table_for(se.BaggingRegressor))
    n_begun = len(fits)
    for worker in list(workers):
        worker.join(timeout=10)
    assert len(fits) <= n_begun + 10


def test_worker_processes_stop_if_the_caller_is_interrupted_between_results(tmp_path):
    def work(place):
        if place:
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)

    with (
        warnings.catch_warnings(),
        closing(map_jobs(work, zip(range(4)), 2)) as results,
    ):
        warnings.simplefilter("error")
        next(results)
        while not (busy := [int(path.name) for path in tmp_path.iterdir()]):
            time.sleep(0.01)
    assert not set(busy) & {child.pid for child in multiprocessing.active_children()}


def test_nested_threads_have_stopped_when_the_interrupt_arrives():
    X, y = table_for(se.RandomForestClassifier, (5000, 1000))
    ended, both_run = [], threading.Barrier(2, _thread.interrupt_main)

    def work():
        try:
            both_run.wait()
            se.RandomForestClassifier(10**6, max_depth=2, n_jobs=2).fit(X, y)
        finally:
            ended.append(True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skensemble._parallel._SECONDS_TO_STOP", 60)
        with pytest.raises(KeyboardInterrupt):
            list(map_threads(work, [(), ()], 2))
    assert len(ended) == 2


def test_boosters_on_threads_stop_within_their_rounds(monkeypatch):
    monkeypatch.setattr("skensemble._parallel._SECONDS_TO_STOP", 60)
    endless = se.GradientBoostingClassifier(n_estimators=10**7, learning_rate=1e-6)
    model = se.VotingClassifier([("a", endless), ("b", endless)], n_jobs=2)
    before = set(threading.enumerate())
    threading.Timer(0.2, _thread.interrupt_main).start()
    with joblib.parallel_config("threading"), pytest.raises(KeyboardInterrupt):
        model.fit(*table_for(se.VotingClassifier))
    for thread in set(threading.enumerate()) - before:
        thread.join(timeout=10)
        assert not thread.is_alive()
