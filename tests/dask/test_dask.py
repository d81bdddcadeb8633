"""Dask as a joblib backend, and tables in partitions, against the fit in memory."""

import os
import pickle
import signal
import threading
import uuid

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from distributed.comm.tcp import TCP
from helpers import (
    ALL,
    GRADIENT,
    HISTOGRAM,
    Recorder,
    UnweightedRecorder,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    make_out_of_bag,
    random_weights,
    table_for,
    taking,
)
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import skensemble as se
import skensemble.dask as sd

SUPPORTED = [
    se.BaggingClassifier,
    se.BaggingRegressor,
    se.BalancedBaggingClassifier,
    se.BalancedRandomForestClassifier,
    se.EasyEnsembleClassifier,
    se.ExtraTreesClassifier,
    se.ExtraTreesRegressor,
    se.RandomForestClassifier,
    se.RandomForestRegressor,
    se.RoughlyBalancedBaggingClassifier,
]
SEQUENTIAL = [
    se.CalibratedEnsembleClassifier,
    *GRADIENT,
    se.RUSBoostClassifier,
    se.SelfPacedEnsembleClassifier,
]
Forest = se.BalancedRandomForestClassifier


def chunked(array, rows=70):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def partitioned(frames):
    places = range(len(frames))
    return dd.from_map(
        lambda place: frames[place], places, meta=frames[0], enforce_metadata=False
    )


def assert_same_bags(first, second):
    pairs = zip(first.estimators_samples_, second.estimators_samples_, strict=True)
    for ours, theirs in pairs:
        assert_array_equal(ours, theirs)


@each(taking("oob_score"))
def test_the_joblib_backend_gives_the_local_model(client, cls):
    X, y = table_for(cls, (1800, 200))
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        remote = make(cls).fit(X, y)
    assert stream.data
    assert_same_answers(remote, make(cls).fit(X, y), X)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("member", [None, se.RUSBoostClassifier(n_estimators=2)])
def test_the_joblib_backend_sends_the_data_once(client, container, member, monkeypatch):
    X, y = classes_table((9000, 1000), n_columns=20)
    model = make(se.BalancedBaggingClassifier, estimator=member, n_estimators=12)
    written, write = [], TCP.write

    async def counting(comm, message, *args, **kwargs):
        n_bytes = await write(comm, message, *args, **kwargs)
        written.append(n_bytes * (comm.peer_address == client.scheduler.address))
        return n_bytes

    monkeypatch.setattr(TCP, "write", counting)
    with joblib.parallel_config(backend="dask"):
        model.fit(container(X), y)
    assert sum(n_bytes > X.nbytes / 2 for n_bytes in written) == 1, written


def test_a_backend_of_the_users_is_honoured():
    calls = []

    class Counting(ThreadingBackend):
        def configure(self, *args, **kwargs):
            calls.append(self)
            return super().configure(*args, **kwargs)

    X, y = classes_table()
    with joblib.parallel_config(backend=Counting(nesting_level=0), n_jobs=2):
        model = make(Forest).fit(X, y)
    assert calls
    assert_same_answers(model, make(Forest).fit(X, y), X)


@each(SUPPORTED)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_model_is_the_local_one(cls, is_weighted):
    X, y = table_for(cls, (400, 60))
    weights = None
    if is_weighted:
        weights = random_weights(len(y))
        weights[60:150] = weights[::7] = 0  # a whole partition among them
        X[70, 0] = np.inf
    local = make(cls).fit(X, y, weights)
    model = make(cls)
    assert sd.fit(model, chunked(X), chunked(y, 45), weights) is model
    assert_same_bags(model, local)
    assert_same_answers(model, local, np.delete(X, 70, axis=0))
    assert vars(model).keys() == vars(local).keys()


@each([Forest, se.EasyEnsembleClassifier, se.ExtraTreesRegressor])
def test_partitions_and_workers_change_nothing(client, cls):
    X, y = table_for(cls, (1500, 300))
    model = sd.fit(make(cls), da.from_array(X, chunks=(700, 3)), y)
    assert_same_answers(model, make(cls).fit(X, y), X)


def test_many_passes_and_shared_tasks_change_nothing(monkeypatch):
    X, y = classes_table((900, 30))
    together = sd.fit(make(Forest, n_estimators=48), chunked(X, 500), y)
    monkeypatch.setattr("skensemble.dask._cluster._ROWS_OF_A_PASS", 1)
    apart = sd.fit(make(Forest, n_estimators=48), chunked(X, 500), y)
    assert_same_answers(together, apart, X)


def test_a_progressive_schedule():
    X, y = classes_table((400, 60))
    model = make(Forest, balancing_schedule="progressive")
    assert_same_answers(sd.fit(clone(model), chunked(X), y), model.fit(X, y), X)


def test_a_table_sorted_by_class(client):
    X, y = classes_table((9700, 300))
    X, y = X[np.argsort(y)], np.sort(y)
    local = make(Forest, n_estimators=60).fit(X, y)
    model = sd.fit(clone(local), chunked(X, 1000), chunked(y, 1000))
    assert_same_bags(model, local)
    assert_same_answers(model, local, X)


def test_a_killed_worker_changes_nothing(client, tmp_path):
    class Dying(se.DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            (tmp_path / uuid.uuid4().hex).touch()
            if len(os.listdir(tmp_path)) >= 5:
                try:
                    (tmp_path / "died").touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    os.kill(os.getpid(), signal.SIGTERM)
                    threading.Event().wait(30)
            return super().fit(X, y, sample_weight)

    X, y = classes_table((900, 100))
    model = make(se.BalancedBaggingClassifier, estimator=Dying(), n_estimators=12)
    before = set(client.run(os.getpid).values())
    sd.fit(model, chunked(X, 200), y)
    client.wait_for_workers(2, timeout=60)
    assert len(before - set(client.run(os.getpid).values())) == 1
    assert_same_answers(model, clone(model).fit(X, y), X)


def uneven_frames():
    """Partitions that share few levels; one is empty, and one has empty columns."""
    rng, frames = np.random.default_rng(0), []
    for part, size in enumerate([150, 0, 90, 200, 60]):
        letters = list("zyxwvu"[part : part + 2])
        frame = pd.DataFrame(
            {
                "number": np.where(rng.random(size) < 0.1, np.nan, rng.integers(9)),
                "category": pd.Categorical(rng.choice([*letters, None], size)),
                "code": pd.Categorical(rng.integers(part, part + 3, size)),
                "text": pd.array(rng.choice([*letters, None], size), "string"),
                "rooms": pd.array(rng.choice(["1", "2", "10"], size), "string"),
                "price": pd.array(rng.integers(99, size=size).astype(str), "string"),
                "day": pd.Timestamp("2020")
                + pd.to_timedelta(rng.integers(50, size=size), "D"),
                "zone": rng.integers(3 * part, 3 * part + 4, size),
            }
        )
        if part == 2:
            frame["category"] = pd.Categorical([None] * size)
            frame["text"] = pd.array([None] * size, "string")
        is_rare = (frame["zone"] % 3 == 0) & (rng.random(size) < 0.6)
        frames.append(
            frame.assign(y=pd.array(np.where(is_rare, "rare", "usual"), "string"))
        )
    frames[3].loc[77, "rooms"] = "many"  # alone makes this column a category
    return frames


@each([Forest, se.EasyEnsembleClassifier])
def test_frames_whose_levels_differ(client, cls, monkeypatch):
    monkeypatch.setattr("skensemble.dask._collections._FAN_IN", 2)
    frames = uneven_frames()
    whole = pd.concat(frames).astype({"category": "category", "code": "category"})
    X, y = whole.drop(columns="y"), whole["y"]
    table = partitioned(frames)
    model = make(cls, categorical_features=["zone"])
    local = clone(model).fit(X, y)
    sd.fit(model, table.drop(columns="y"), table["y"])

    assert b"dask" not in pickle.dumps(model)
    model = pickle.loads(pickle.dumps(model))
    assert model.classes_.tolist() == ["rare", "usual"]
    assert_array_equal(model.feature_names_in_, X.columns)
    assert_array_equal(model.feature_importances_, local.feature_importances_)
    assert_array_equal(model[2].predict_proba(X), local[2].predict_proba(X))
    lazy = sd.predict_proba(model, table.drop(columns="y"))
    assert_array_equal(lazy.compute(), local.predict_proba(X))
    assert_array_equal(sd.predict(model, table[list(X)]).compute(), local.predict(X))


def test_parquet_files_that_dask_reads_several_at_a_time(tmp_path):
    X, y = classes_table((400, 60))
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    model = sd.fit(make(Forest), stored[["a"]], stored["y"])
    expected = clone(model).fit(table[["a"]], y).predict_proba(table[["a"]])
    assert_array_equal(sd.predict_proba(model, stored[["a"]]).compute(), expected)


def test_rare_levels_and_many_numbers_in_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": np.arange(40_000).astype(str), "word": "1"})
    X.loc[rng.choice(40_000, 30), "word"] = [f"word {i}" for i in range(30)]
    y = (X["word"] != "1").to_numpy()
    model = sd.fit(make(Forest), dd.from_pandas(X, npartitions=4), y)
    assert model._schema.kinds == make(Forest).fit(X, y)._schema.kinds


def test_outside_members_get_frames_labels_and_all_levels():
    class Keeping(Recorder):
        def fit(self, X, y, sample_weight=None):
            self.frame_ = X
            return super().fit(X[["zone"]], y, sample_weight)

    frames = uneven_frames()
    table, whole = partitioned(frames), pd.concat(frames)
    model = make(se.BalancedBaggingClassifier, estimator=Keeping(), max_samples=20)
    sd.fit(model, table.drop(columns="y"), table["y"])
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert_array_equal(member.y_, whole["y"].iloc[rows])
        assert_array_equal(member.frame_["price"], whole["price"].iloc[rows])
        assert member.frame_["category"].cat.categories.tolist() == list("yzvwu")


def test_a_member_without_weights_redraws_its_bag():
    X, y = classes_table()
    model = make(se.BaggingClassifier, estimator=UnweightedRecorder(), bootstrap=False)
    local = clone(model).fit(X, y, random_weights(200))
    sd.fit(model, chunked(X), y, chunked(random_weights(200)))
    assert_same_bags(model, local)
    assert_same_answers(model, local, X)


@pytest.mark.parametrize("member", [None, Recorder()])
def test_bags_that_miss_a_class(member):
    X, y = classes_table(sizes=(2, 300, 40))
    model = make(se.BaggingClassifier, estimator=member, max_samples=25)
    local = clone(model).fit(X, y)
    sd.fit(model, chunked(X), y)
    assert model.predict_proba(X).shape == (342, 3)
    if member is None:
        assert_same_answers(model, local, X)
    else:
        for fitted, rows in zip(model, model.estimators_samples_, strict=True):
            assert fitted.classes_.tolist() == [0, 1, 2]
            assert_array_equal(fitted.X_, X[np.unique(rows)])


def test_poisson_bags_of_zeros_alone():
    X, y = classes_table((198, 2))
    model = make(se.RandomForestRegressor, criterion="poisson", max_samples=5)
    assert_same_answers(sd.fit(clone(model), chunked(X), y), model.fit(X, y), X)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 0, 1: 2, 2: 1}])
@each([Forest, se.BaggingClassifier])
def test_class_weights_and_columns(cls, class_weight):
    X, y = classes_table(sizes=(300, 60, 40))
    model = make(cls, class_weight=class_weight, max_features=2)
    assert_same_answers(sd.fit(clone(model), chunked(X), y), model.fit(X, y), X)


def test_unknown_and_empty_chunks():
    X, y = classes_table((400, 60))
    is_kept = (np.arange(len(y)) % 3 > 0) & (np.arange(len(y)) // 70 != 1)
    lazy = chunked(X)[chunked(is_kept)]
    model = sd.fit(make(Forest), lazy, chunked(y)[chunked(is_kept)])
    assert_same_answers(model, make(Forest).fit(X[is_kept], y[is_kept]), X)
    assert_array_equal(sd.predict(model, lazy).compute(), model.predict(X[is_kept]))


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
def test_values_that_the_sample_for_the_bins_misses(container, monkeypatch):
    monkeypatch.setattr("skensemble.dask._partition_bins._CELLS_AT_A_TIME", 1)
    rng = np.random.default_rng(0)
    X, y = classes_table((29_000, 1000), n_columns=6)
    X[:, 1] = X[:, 1].round(1)
    X[:, 2] *= rng.random(len(y)) < 0.02  # few values in the sample, and many in all
    X[:, 3] *= rng.random(len(y)) < 0.003
    X[:, 4] = np.where(rng.random(len(y)) < 0.001, X[:, 4], np.nan)
    X[:, 5] = rng.random(len(y)) < 0.0001
    lazy = chunked(X, 9000).map_blocks(container, meta=container(X[:1]))
    for model in make(Forest), make(se.ExtraTreesClassifier, n_estimators=2):
        fitted = sd.fit(clone(model), lazy, y)
        assert_same_answers(fitted, model.fit(container(X), y), X)


def test_sparse_chunks():
    X, y = classes_table((400, 60))
    X[X < 0] = 0
    model = sd.fit(make(Forest), chunked(X).map_blocks(sparse.csr_array), y)
    assert_same_answers(model, make(Forest).fit(sparse.csr_array(X), y), X)


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
@each([Forest, se.RandomForestRegressor])
def test_out_of_bag(client, cls):
    X, y = table_for(cls, (400, 60))
    weights = np.arange(len(y)) % 5.0
    local = make_out_of_bag(cls).fit(X, y, weights)
    model = sd.fit(clone(local), chunked(X, 200), y, weights)
    name = "oob_decision_function_" if cls is Forest else "oob_prediction_"
    assert_array_equal(getattr(model, name), getattr(local, name))
    assert model.oob_score_ == local.oob_score_


def test_warm_start():
    X, y = classes_table((900, 100))
    warm = make_out_of_bag(Forest, n_estimators=20, warm_start=True)
    sd.fit(warm, chunked(X, 500), y).set_params(n_estimators=25)
    sd.fit(warm, chunked(X, 500), y)
    assert_same_answers(warm, sd.fit(clone(warm), chunked(X, 500), y), X)
    with pytest.raises(ValueError, match="same rows"):
        sd.fit(warm.set_params(n_estimators=30), chunked(-X, 500), y)


def test_several_targets():
    X, y = table_for(se.RandomForestRegressor, (400, 60))
    y = np.column_stack([y, X[:, 3]])
    model = sd.fit(make(se.RandomForestRegressor), chunked(X), chunked(y))
    lazy = sd.predict(model, chunked(X))
    assert lazy.shape == y.shape
    assert_allclose(lazy.compute(), clone(model).fit(X, y).predict(X))


@each([se.RUSBoostClassifier, se.DecisionTreeRegressor, Forest])
def test_predictions_are_lazy_and_keep_their_model(cls):
    X, y = table_for(cls)
    model = make(cls).fit(X, y)
    lazy, expected = (
        sd.predict(model, da.from_array(X, chunks=(70, 2))),
        model.predict(X),
    )
    model.fit(-X, y)
    assert (lazy.chunks, lazy.dtype) == (((70, 70, 60),), expected.dtype)
    assert_array_equal(lazy.compute(), expected)


def unreadable():
    def fail(block):
        raise AssertionError("The table was read.")

    return chunked(np.ones((200, 4))).map_blocks(fail, meta=np.empty((0, 0)))


@each([cls for cls in ALL if cls not in SUPPORTED + SEQUENTIAL + HISTOGRAM])
def test_other_estimators_are_refused_by_name(cls):
    with pytest.raises(TypeError, match=cls.__name__):
        sd.fit(cls.__new__(cls), unreadable(), np.arange(200) % 2)


def test_an_outside_sampler_is_refused():
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE()
    _, y = classes_table()
    with pytest.raises(ValueError, match=r"BalancedBaggingClassifier.*sampler"):
        sd.fit(se.BalancedBaggingClassifier(sampler=sampler), unreadable(), y)


def test_bad_calls_are_refused_before_the_table_is_read():
    X, y = classes_table()
    with pytest.raises(ValueError, match="n_estimators"):
        sd.fit(Forest(n_estimators=0), unreadable(), y)
    with pytest.raises(ValueError, match="two dimensions"):
        sd.fit(Forest(), unreadable()[:, 0], y)
    with pytest.raises(TypeError, match="Dask array or frame"):
        sd.fit(Forest(), X, y)
    with pytest.raises(NotFittedError):
        sd.predict(Forest(), unreadable())
    with pytest.raises(ValueError, match="3 features"):
        sd.predict_proba(make(Forest).fit(X, y), unreadable()[:, :3])
    with pytest.raises(TypeError, match="predict_proba"):
        sd.predict_proba(make(se.BaggingRegressor).fit(X, y), unreadable())


def test_bad_tables_leave_the_earlier_fit():
    X, y = classes_table((690, 10))
    model = sd.fit(make(Forest, n_estimators=1), chunked(X, 20), y)
    before = answers(model, X)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        sd.fit(model, chunked(X), y[1:])
    with pytest.raises(ValueError, match="0 rows"):
        sd.fit(model, chunked(X[:0]), y[:0])
    spoilt = X.astype(object)
    undrawn = np.setdiff1d(np.arange(35), model.estimators_samples_[0] // 20)[0]
    spoilt[20 * undrawn, 2] = "oops"
    with pytest.raises(ValueError, match=r"Column 2 of X .*oops"):
        sd.fit(model, chunked(spoilt, 20), y)
    shuffling = chunked(X).map_blocks(np.random.default_rng(0).permutation, meta=X[:0])
    with pytest.raises(ValueError, match="another order"):
        sd.fit(model, shuffling, y)
    assert_array_equal(answers(model, X), before)


def test_a_bag_too_large_for_a_worker_is_refused(client):
    X = da.zeros((60_000, 1000), chunks=(3000, -1))
    y = np.arange(60_000) % 2
    with pytest.raises(ValueError, match=r"RandomForestClassifier.*max_samples"):
        sd.fit(se.RandomForestClassifier(), X, y)
    assert len(sd.fit(make(se.RandomForestClassifier, max_samples=100), X, y)) == 5


def test_ranks_and_infinity_give_the_model_of_a_fit_in_memory():
    X, y = classes_table()
    grades = ["poor", "fair", "good", "best"]
    ranks = np.digitize(X[:, 0], [0, 1])
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical.from_codes(ranks, grades, ordered=True),
            "ratio": np.where(X[:, 1] > 1.5, np.inf, X[:, 1]),
        }
    )
    model = sd.fit(make(Forest), dd.from_pandas(frame, npartitions=5), y)
    assert model._schema.kinds[0].levels == tuple(grades)
    assert_array_equal(
        answers(model, frame), answers(make(Forest).fit(frame, y), frame)
    )


@each(SUPPORTED)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_many_levels_give_the_model_of_a_fit_in_memory(cls, is_weighted):
    rng = np.random.default_rng(0)
    shops, x = rng.integers(200, size=3000), rng.normal(size=3000)
    X = pd.DataFrame({"shop": [f"shop {shop}" for shop in shops], "x": x})
    y = (3 * (shops % 9 == 0) + x + rng.normal(size=3000) > 2.5).astype(int)
    weights = random_weights(3000) if is_weighted else None
    parameters = {"bootstrap": True, "max_samples": 0.5} if "Extra" in str(cls) else {}
    model = make(cls, **parameters)
    parts = dd.from_pandas(X, npartitions=3)
    on_parts = sd.fit(clone(model), parts, y, weights)
    assert_array_equal(answers(on_parts, X), answers(model.fit(X, y, weights), X))
