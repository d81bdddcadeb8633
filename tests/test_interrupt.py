"""Ctrl-C stops a fit."""

import _thread
import signal
import threading
import time

import joblib
import pytest
from helpers import ENSEMBLES, answers, each, make, our_tree, table_for, takes
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor

import skensemble as se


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
