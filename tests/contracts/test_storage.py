"""A stored model keeps opening, and a damaged one is refused."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
from helpers import (
    ALL,
    ENSEMBLES,
    ON_ENGINE,
    SAMPLING,
    answers,
    assert_same_answers,
    each,
    fitted_members,
    make,
    random_weights,
    recorder_for,
    sized,
    table_for,
    taking,
)
from numpy.testing import assert_array_equal

import skensemble
from skensemble import _storage


class PublicUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        if module == "skensemble":
            assert name in skensemble.__all__
        else:
            assert module.partition(".")[0] in ("numpy", "builtins"), (module, name)
        return super().find_class(module, name)


def fitted(cls, **parameters):
    X, y = table_for(cls, (100, 60, 40))
    weights = random_weights(len(y)) * (np.arange(len(y)) % 9 > 0)
    return make(cls, **parameters).fit(X, y, weights), X


def arrays(value, path=()):
    """Each array within a stored state, with the keys that lead to it."""
    if isinstance(value, np.ndarray):
        yield path, value
    elif isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:2]:
            yield from arrays(value[key], (*path, key))


def load_with(model, path, array):
    state = place = copy.deepcopy(model.__getstate__())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = array
    loaded = type(model).__new__(type(model))
    loaded.__setstate__(state)
    return loaded


def is_refused(model, path, array):
    try:
        load_with(model, path, array)
    except ValueError as error:
        return "damaged" in str(error)
    return False


@each(ALL)
def test_a_pickle_names_only_public_classes(cls):
    model, X = fitted(cls)
    answers(model, X)  # Whatever these cache must stay out of the pickle.
    for name in ("estimators_", "estimators_samples_", "feature_importances_"):
        getattr(model, name, None)
    for stored in (model, *(fitted_members(model)[:1] if cls in ENSEMBLES else [])):
        loaded = PublicUnpickler(io.BytesIO(pickle.dumps(stored))).load()
        assert_same_answers(loaded, stored, X)
        if cls in ON_ENGINE:
            assert_array_equal(loaded.feature_importances_, stored.feature_importances_)


@each(taking("estimator"))
def test_outside_members_add_no_private_names(cls):
    model, X = fitted(cls, estimator=recorder_for(cls))
    stored = pickle.dumps(model)
    assert b"skensemble._" not in stored
    assert_same_answers(pickle.loads(stored), model, X)


@each(ALL)
def test_a_model_opens_from_read_only_memory(cls, tmp_path):
    model, X = fitted(cls)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_same_answers(loaded, model, X)
    if cls in SAMPLING:
        assert_array_equal(
            loaded.estimators_samples_[-1], model.estimators_samples_[-1]
        )


@each(taking("warm_start"))
def test_a_loaded_model_can_grow(cls):
    X, y = table_for(cls)
    loaded = pickle.loads(pickle.dumps(make(cls, warm_start=True).fit(X, y)))
    loaded.set_params(**sized(cls, 8)).fit(X, y)
    assert_same_answers(loaded, make(cls, n_estimators=8).fit(X, y), X)


@each(ALL)
def test_a_newer_format_asks_for_an_upgrade(cls):
    model, _ = fitted(cls)
    with pytest.raises(ValueError, match="Upgrade"):
        load_with(model, ["_format_version"], 10**6)


@each(ON_ENGINE)
@pytest.mark.parametrize("damage", ["short", "large", "negative"])
def test_damaged_trees_are_refused(cls, damage):
    model, _ = fitted(cls)
    indices = {"starts", "columns", "children"}
    names = (
        indices | {"thresholds", "flags", "values"} if damage == "short" else indices
    )
    found = [pair for pair in arrays(model.__getstate__()) if pair[0][-1] in names]
    assert {path[-1] for path, _ in found} == names
    for path, array in found:
        damaged = array[:-1] if damage == "short" else array.copy()
        if damage != "short":
            damaged.flat[-1] = 10**6 if damage == "large" else -(10**6)
        assert is_refused(model, path, damaged), path


def test_a_tree_that_loops_is_refused():
    model, _ = fitted(skensemble.DecisionTreeClassifier)
    (path, children), *_ = (
        pair for pair in arrays(model.__getstate__()) if pair[0][-1] == "children"
    )
    assert is_refused(model, path, np.zeros_like(children))


@each(taking("k_neighbors"))
def test_damaged_neighbors_are_refused(cls):
    model, _ = fitted(cls)
    found = [
        (path, array)
        for path, array in arrays(model.__getstate__())
        if path[-1] in ("rows", "neighbors")
    ]
    for path, array in found:
        assert is_refused(model, path, array + 10**6), path
        assert is_refused(model, path, array[:-1]), path
    assert found


@each(ALL)
def test_trees_for_a_wider_table_are_never_walked(cls):
    model, X = fitted(cls)
    with pytest.raises(ValueError, match=r"damaged|expecting 4"):
        load_with(model, ["n_features_in_"], 1).predict(X[:, :1])


@pytest.fixture(scope="module")
def many_classes():
    X, y = table_for(skensemble.RandomForestClassifier, [8] * 60, shift=0.1)
    return skensemble.RandomForestClassifier(4, max_leaf_nodes=200, random_state=0).fit(
        X, y
    ), X


def test_leaves_of_many_classes_are_stored_without_their_zeros(many_classes, tmp_path):
    model, X = many_classes
    n_leaves = sum(tree.get_n_leaves() for tree in model)
    assert len(pickle.dumps(model)) < 80 * n_leaves  # 480 bytes each, with the zeros
    joblib.dump(model, tmp_path / "model")
    assert_same_answers(joblib.load(tmp_path / "model", mmap_mode="r"), model, X)


def test_damaged_sparse_leaves_are_refused(many_classes):
    model, _ = many_classes
    found = [pair for pair in arrays(model.__getstate__()) if "values" in pair[0]]
    assert len(found) == 3
    for path, array in found:
        assert is_refused(model, path, array[:-1]), path
        if "cells" not in path:
            assert is_refused(model, path, array + 60), path
            assert is_refused(model, path, np.zeros_like(array)), path
            assert is_refused(model, path, -array.astype(np.int64)), path
    assert is_refused(model, ["_model", "members", "values", "width"], 61)


def test_every_earlier_format_has_a_migration():
    assert list(_storage.MIGRATIONS) == list(range(1, _storage.FORMAT_VERSION))


def test_migrations_run_in_order_on_older_models_only(monkeypatch):
    model, X = fitted(skensemble.AdaBoostClassifier)
    state, version = model.__getstate__(), _storage.FORMAT_VERSION
    state["_model"]["alphas"] = state["_model"].pop("weights") / 2
    state["rate"] = state.pop("learning_rate")

    def rename(kind, parts):
        if kind == "booster":
            parts["weights"] = parts.pop("alphas")
        if kind == _storage.ESTIMATOR and "rate" in parts:
            parts["learning_rate"] = parts.pop("rate")

    def rescale(kind, parts):
        if kind == "booster":
            parts["weights"] = 2 * parts["weights"]

    monkeypatch.setattr(_storage, "FORMAT_VERSION", version + 2)
    monkeypatch.setitem(_storage.MIGRATIONS, version, rename)
    monkeypatch.setitem(_storage.MIGRATIONS, version + 1, rescale)
    loaded = type(model).__new__(type(model))
    loaded.__setstate__(state)
    for migrated in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert vars(migrated).keys() == vars(model).keys()
        assert_array_equal(migrated.estimator_weights_, model.estimator_weights_)
        assert_same_answers(migrated, model, X)
