"""What the members of a vote, a stack, a cascade or a calibration are given."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from combining_helpers import classifiers
from helpers import (
    CLASSIFIERS,
    COMPOSITES,
    Recorder,
    UnweightedRecorder,
    assert_same_answers,
    classes_table,
    each,
    make,
    random_weights,
    table_for,
    takes,
)
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from stored.make_composites import FOLDER, cases

import skensemble as se

HOSTS = [
    cls
    for cls in COMPOSITES
    if cls in CLASSIFIERS and (takes(cls, "estimator") or takes(cls, "estimators"))
]


def around(cls, member):
    return cls(member if takes(cls, "estimator") else [("estimator", member)])


def fitted_member(model):
    return model.estimator_ if hasattr(model, "estimator_") else model.estimators_[0]


@each(HOSTS)
def test_members_get_the_users_labels_and_frame(cls):
    X, y = classes_table()
    frame = pd.DataFrame(X, columns=list("abcd"), index=np.arange(200)[::-1])
    member = fitted_member(around(cls, Recorder()).fit(frame, y + 1))
    pd.testing.assert_frame_equal(member.X_, frame)
    assert_array_equal(member.y_, y + 1)
    weighted = LogisticRegression(class_weight={1: 1, 2: 9})
    member = fitted_member(around(cls, weighted).fit(X, y + 1))
    assert_allclose(member.coef_, weighted.fit(X, y + 1).coef_)


@each(HOSTS)
def test_weights_reach_a_pipeline_and_a_member_that_takes_none(cls):
    X, y = classes_table()
    weights = random_weights(200)
    pipeline = make_pipeline(FunctionTransformer(), Recorder())
    member = fitted_member(around(cls, pipeline).fit(X, y, weights))
    assert_array_equal(member[-1].weights_, weights)
    model = around(cls, UnweightedRecorder()).set_params(random_state=0)
    assert abs(fitted_member(model.fit(X, y, 1 + 15 * y)).y_.mean() - 0.8) < 0.1


@each(HOSTS)
@pytest.mark.parametrize(
    "labels", [["z", "a", "m"], [7, -3, 2], [True, False]], ids=str
)
def test_a_frozen_member_is_used_as_it_is(cls, labels):
    sizes, labels = (100, 60, 40)[: len(labels)], np.array(labels)
    X, y = classes_table(sizes, shift=3)
    member = LogisticRegression().fit(X, labels[y])
    before = member.coef_.copy()
    X, y = classes_table(sizes, shift=3, seed=1)
    model = around(cls, FrozenEstimator(member)).fit(
        X, labels[y], random_weights(len(y))
    )
    assert_array_equal(fitted_member(model).coef_, before)
    assert model.score(X, labels[y]) > 0.9
    with pytest.raises(ValueError, match="has the classes"):
        model.fit(X, y + 100)


@each(HOSTS)
def test_a_member_that_needs_codes(cls):
    xgboost = pytest.importorskip("xgboost")
    X, y = classes_table((100, 60, 40), shift=3)
    labels = np.array(["z", "a", "m"])[y]
    member = xgboost.XGBClassifier(n_estimators=3, n_jobs=1)
    assert around(cls, member).fit(X, labels).score(X, labels) > 0.9


@each(HOSTS)
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_pipelines_may_read_documents(cls, container):
    y = np.arange(40) % 2
    texts = container([["a good day", "a bad day"][label] for label in y])
    member = make_pipeline(CountVectorizer(), LogisticRegression())
    assert_array_equal(around(cls, member).fit(texts, y).predict(texts), y)


@each(HOSTS)
def test_members_are_tunable_by_name(cls):
    model = around(cls, se.DecisionTreeClassifier(random_state=0))
    grid = {"estimator__max_depth": [1, 4]}
    search = GridSearchCV(model, grid, scoring="roc_auc", cv=2, error_score="raise")
    search.fit(*classes_table())
    assert len(set(search.cv_results_["mean_test_score"])) == 2


class Grouped(Recorder):
    def fit(self, X, y, sample_weight=None, groups=None):
        self.groups_ = groups
        return super().fit(X, y, sample_weight)


@each(HOSTS)
@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_member_that_takes_them(cls, routing):
    (X, y), groups = classes_table(), np.arange(200) // 4
    with sklearn.config_context(enable_metadata_routing=routing):
        model = around(cls, Grouped()).fit(X, y, groups=groups)
        around(cls, se.BaggingClassifier(Grouped(), 2)).fit(X, y, groups=groups)
    assert_array_equal(fitted_member(model).groups_, groups)


@each(COMPOSITES)
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_jobs_and_progress_change_nothing(cls, backend, capsys):
    X, y = table_for(cls)
    with parallel_config(backend):
        model = make(cls, n_jobs=2, verbose=1).fit(X, y)
    assert "100%" in capsys.readouterr().err
    assert_same_answers(model, make(cls).fit(X, y), X)


@each(COMPOSITES)
@pytest.mark.parametrize("groups", [[1, 2], [None, *range(199)]], ids=["short", "none"])
def test_bad_groups(cls, groups):
    with pytest.raises(ValueError, match="groups"):
        make(cls).fit(*table_for(cls), groups=groups)


@pytest.mark.parametrize("name", ["linear", "a__b", "weights"])
def test_bad_names(name):
    model = se.VotingClassifier([*classifiers(), (name, Recorder())])
    with pytest.raises(ValueError, match=name):
        model.fit(*classes_table())


@each([cls for cls in COMPOSITES if hasattr(sklearn.ensemble, cls.__name__)])
def test_namesakes_have_scikit_learns_interface(cls):
    peer = getattr(sklearn.ensemble, cls.__name__)
    ours, theirs = (inspect.signature(c).parameters for c in (cls, peer))
    for name, parameter in theirs.items():
        assert (ours[name].kind, ours[name].default) == (
            parameter.kind,
            parameter.default,
        )
    model, data = make(cls).fit(*table_for(cls)), table_for(cls)
    other = peer(model.estimators).fit(*data)
    names = [n for n in dir(other) if not n.startswith("_") and hasattr(other, n)]
    # Our final model here has no decision_function; a regressor has no stack_method.
    absent = {name for name in names if not hasattr(model, name)}
    assert absent <= {"decision_function", "stack_method"}


@pytest.mark.parametrize("name", [name for name, *_ in cases()])
def test_a_stored_model_answers_as_it_did(name):
    stored = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    for method, expected in stored["answers"].items():
        got = getattr(stored["model"], method)(stored["X"])
        (assert_allclose if expected.dtype.kind == "f" else assert_array_equal)(
            got, expected
        )
