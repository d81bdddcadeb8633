"""Metadata routing, on and off."""

import numpy as np
import pytest
import sklearn
from helpers import (
    ALL,
    CLASSIFIERS,
    COMPOSITES,
    Recorder,
    RegressionRecorder,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    members_of,
    our_tree,
    places,
    random_weights,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skensemble as se

BAGGERS = taking("estimator", "oob_score")


@pytest.fixture(autouse=True)
def routing_on():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class Tagged(Recorder):
    def fit(self, X, y, sample_weight=None, ids=None, note=None):
        self.ids_, self.note_ = ids, note
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X, flip=False):
        return super().predict_proba(X)[:, :: -1 if flip else 1]

    def decision_function(self, X, flip=False):
        return self.predict_proba(X, flip)[:, 1]


class TaggedRegressor(RegressionRecorder):
    def fit(self, X, y, sample_weight=None, ids=None, note=None):
        self.ids_, self.note_ = ids, note
        return super().fit(X, y, sample_weight)

    def predict(self, X, flip=False):
        return super().predict(X) * (-1 if flip else 1)


def tagged(cls):
    member = Tagged() if cls in CLASSIFIERS else TaggedRegressor()
    return member.set_fit_request(ids=True, note="remark")


@each(ALL)
def test_weights_pass_through_a_search_over_a_pipeline(cls):
    X, y = table_for(cls)
    weights = random_weights(len(y))
    model = make(cls).set_fit_request(sample_weight=True)
    for member in members_of(model) if cls in COMPOSITES else []:
        member.set_fit_request(sample_weight=True)
    scorer = make_scorer(mean_squared_error).set_score_request(sample_weight=False)
    pipeline = make_pipeline(FunctionTransformer(), model)
    search = GridSearchCV(pipeline, {}, cv=2, scoring=scorer, error_score="raise")
    search.fit(X, y, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=False):
        assert_same_answers(search, make(cls).fit(X, y, weights), X)


@each(ALL)
def test_a_search_without_metadata(cls):
    X, y = table_for(cls)
    pipeline = make_pipeline(StandardScaler(), make(cls))
    search = GridSearchCV(pipeline, {}, cv=2, error_score="raise").fit(X, y)
    assert search.score(X, y) > 0.5


@each(BAGGERS)
def test_either_the_member_or_the_bagger_asks_for_weights(cls):
    X, y = table_for(cls)
    weights = random_weights(len(y))
    member = our_tree(cls, max_depth=3).set_fit_request(sample_weight=True)
    model = make(cls, estimator=member)
    scaler = StandardScaler(with_mean=False, with_std=False)
    pipeline = make_pipeline(scaler.set_fit_request(sample_weight=True), model)
    pipeline.fit(X, y, sample_weight=weights)
    assert_same_answers(model, sklearn.clone(model).fit(X, y, weights), X)
    model.set_fit_request(sample_weight=False)
    pipeline.fit(X, y, sample_weight=weights)
    assert_same_answers(model, sklearn.clone(model).fit(X, y), X)


@each(BAGGERS)
@pytest.mark.parametrize("container", [np.asarray, list])
def test_metadata_follows_the_rows(cls, container):
    X, y = table_for(cls)
    weights = np.arange(len(y)) % 5  # rows of weight 0 shift the others
    ids = container(range(len(y)))
    model = make(cls, estimator=tagged(cls)).fit(X, y, weights, ids=ids, remark=[1, 2])
    for member in model:
        found = places(member.X_, X)
        assert_array_equal(np.array(member.ids_)[found >= 0], found[found >= 0])
        assert_array_equal(y[member.ids_], member.y_)
        assert member.note_ == [1, 2]


def test_metadata_and_weights_both_reach_a_pipelines_last_step():
    X, y = classes_table()
    weights, cls = random_weights(len(y)), se.BaggingClassifier
    member = make_pipeline(StandardScaler(), tagged(cls))
    model = make(cls, estimator=member, bootstrap=False, max_samples=0.5)
    last = model.fit(X, y, weights, ids=np.arange(len(y)))[0][-1]
    assert len(last.ids_) == 100
    assert_allclose(last.weights_, weights[last.ids_])


def test_a_tree_can_ask_for_weights_under_an_alias():
    X, y = classes_table()
    weights = random_weights(len(y))
    tree = se.DecisionTreeClassifier(max_depth=2).set_fit_request(sample_weight="own")
    model = make(se.BaggingClassifier, estimator=tree, bootstrap=False)
    model.fit(X, y, own=weights)
    assert_allclose(model.predict_proba(X), tree.fit(X, y, weights).predict_proba(X))


@each(BAGGERS)
def test_metadata_reaches_predictions_for_one_call(cls):
    X, y = table_for(cls)
    member = tagged(cls)
    if cls not in CLASSIFIERS:
        model = make(cls, estimator=member.set_predict_request(flip=True)).fit(X, y)
        assert_allclose(model.predict(X, flip=True), -model.predict(X))
        return
    member.set_predict_proba_request(flip=True).set_decision_function_request(flip=True)
    model = make(cls, estimator=member).fit(X, y)
    flipped = model.predict_proba(X, flip=True)
    assert_allclose(flipped, answers(model, X)[:, ::-1])
    assert_allclose(np.exp(model.predict_log_proba(X, flip=True)), flipped)
    assert_array_equal(model.predict(X, flip=True), flipped.argmax(axis=1))
    assert_allclose(model.decision_function(X, flip=True), flipped[:, 1])


@each(BAGGERS)
def test_metadata_is_never_dropped_in_silence(cls):
    X, y = table_for(cls)
    with pytest.raises(TypeError, match="ids"):
        make(cls).fit(X, y, ids=y)
    with pytest.raises(TypeError, match="flip"):
        make(cls).fit(X, y).predict(X, flip=True)
    model = make(cls, estimator=tagged(cls).set_fit_request(ids=None))
    with pytest.raises(ValueError, match="not explicitly set"):
        model.fit(X, y, ids=y)
    with (
        sklearn.config_context(enable_metadata_routing=False),
        pytest.raises(ValueError, match="enable_metadata_routing=True"),
    ):
        model.fit(X, y, ids=y)


def test_rows_that_a_sampler_makes_have_no_metadata():
    smote = pytest.importorskip("imblearn.over_sampling").SMOTE()
    cls, (X, y) = se.BalancedBaggingClassifier, classes_table()
    model = make(cls, estimator=tagged(cls), sampler=smote)
    assert model.fit(X, y, remark="kept")[0].note_ == "kept"
    with pytest.raises(ValueError, match="ids has a value for each row"):
        model.fit(X, y, ids=y)
