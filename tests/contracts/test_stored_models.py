"""Models stored by earlier versions still open, and give the answers they gave."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from helpers import ALL, CLASSIFIERS, answers, each, make
from numpy.testing import assert_allclose, assert_array_equal
from stored.make import draw_table, frame

import skensemble as se

FOLDER = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.pickle")))
def test_a_stored_model_answers_as_it_did(name):
    stored = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    model, X = stored["model"], stored["X"]
    X = frame(X) if isinstance(X, dict) else X
    for method, expected in stored["answers"].items():
        if expected.dtype.kind == "f":
            assert_allclose(getattr(model, method)(X), expected, atol=1e-12)
        else:
            assert_array_equal(getattr(model, method)(X), expected)
    if "importances" in stored:
        assert_allclose(model.feature_importances_, stored["importances"], atol=1e-12)
    if stored.get("samples") is not None:
        assert_array_equal(model.estimators_samples_[-1], stored["samples"])
    model.set_params(**model.get_params(deep=False))


def through_joblib(model, path):
    joblib.dump(model, path, compress=3)
    return joblib.load(path)


def through_memory_map(model, path):
    joblib.dump(model, path)
    return joblib.load(path, mmap_mode="r")


def through_skops(model, path):
    io = pytest.importorskip("skops.io")
    io.dump(model, path)
    return io.load(path, trusted=[f"skensemble.{name}" for name in se.__all__])


@each(ALL)
@pytest.mark.parametrize("store", [through_joblib, through_memory_map, through_skops])
def test_a_model_of_a_frame_survives_a_round_trip(cls, store, tmp_path):
    _, columns, y = draw_table(100, seed=0)
    y = np.where(y > 1.5, "high", "low") if cls in CLASSIFIERS else y
    model = make(cls).fit(frame(columns), y, np.arange(100) % 4)
    loaded, X = store(model, tmp_path / "model"), frame(draw_table(50, seed=1)[1])
    assert_array_equal(answers(loaded, X), answers(model, X))
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.feature_names_in_, X.columns)
    if hasattr(model, "estimators_samples_"):
        assert_array_equal(loaded.estimators_samples_[0], model.estimators_samples_[0])
        assert_array_equal(answers(loaded[-1], X), answers(model[-1], X))
