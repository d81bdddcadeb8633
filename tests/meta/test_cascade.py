"""Which stage of a cascade answers, and how its thresholds are chosen."""

import numpy as np
import pytest
from combining_helpers import CountedForest, classifiers, noise
from helpers import Recorder, classes_table, places
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

import skensemble as se

LINEAR = ("linear", LogisticRegression())
FOREST = ("forest", se.RandomForestClassifier(40, random_state=0))


class Asked(Recorder):
    def predict_proba(self, X):
        self.asked_ = X
        return super().predict_proba(X)


def test_the_first_sure_stage_answers_and_later_ones_see_only_the_rest():
    X, y = classes_table((100, 60, 40))
    stages, thresholds = [*classifiers()[:2], ("last", Asked())], [0.9, 0.7]
    model = se.CascadeClassifier(stages, thresholds=thresholds, defer=0.7).fit(X, y)
    each = np.array([stage.predict_proba(X) for stage in model.estimators_])
    is_sure = each.max(axis=2) >= np.array([*thresholds, 0])[:, None]
    expected, got = is_sure.argmax(axis=0), model.answer(X)
    assert set(expected) == {0, 1, 2}
    assert_array_equal(got.stages, expected)
    assert_allclose(got.probabilities, each[expected, np.arange(200)])
    assert_array_equal(got.labels, model.predict(X))
    assert_array_equal(got.deferred, (expected == 2) & (each[2].max(axis=1) < 0.7))
    assert 0 < got.deferred.sum() < (expected == 2).sum()
    assert_array_equal(model.estimators_[2].asked_, X[expected == 2])


@pytest.mark.parametrize("train_on", ["all", "passed"])
@pytest.mark.parametrize("rate", [0.03, 0.08])
def test_answered_rows_meet_the_error_rate_on_new_data(rate, train_on):
    model = se.CascadeClassifier(
        [LINEAR, FOREST], error_rate=rate, defer=True, train_on=train_on
    ).fit(*classes_table((2000, 1000)))
    X, y = classes_table((8000, 4000), seed=1)
    got = model.answer(X)
    assert rate / 3 < np.mean((got.labels != y)[~got.deferred]) <= rate


def test_by_default_it_keeps_the_accuracy_of_its_last_stage():
    def table(seed):
        X = np.random.default_rng(seed).standard_normal((4000, 3))
        return X, X[:, 0] + 0.5 * np.sin(4 * X[:, 1]) > 0

    model = se.CascadeClassifier([LINEAR, FOREST], cv="oob").fit(*table(0))
    X, y = table(1)
    first, last = (stage.score(X, y) for stage in model.estimators_)
    assert first + 0.05 < last - 0.004 < model.score(X, y)
    assert np.mean(model.answer(X).stages == 0) > 0.5


@pytest.mark.parametrize("cv", [None, "oob", 0.3])
def test_a_memorising_stage_is_not_trusted(cv):
    stages = [FOREST, ("tree", se.DecisionTreeClassifier())]
    model = se.CascadeClassifier(
        stages, error_rate=0.2, defer=True, cv=cv, random_state=0
    )
    with pytest.warns(UserWarning, match="every row will be deferred"):
        model.fit(*noise())
    assert model.answer(noise(seed=1)[0]).deferred.all()


def test_later_stages_may_learn_only_the_exceptions():
    X, y = classes_table()
    held = cross_val_predict(LINEAR[1], X, y, method="predict_proba")
    stages = [LINEAR, ("last", Recorder())]
    model = se.CascadeClassifier(stages, thresholds=0.9, train_on="passed").fit(X, y)
    expected = np.flatnonzero(held[np.arange(200), y] < 0.9)
    assert_array_equal(places(model.estimators_[1].X_, X), expected)
    assert len(model.set_params(thresholds=0.01).fit(X, y).estimators_[1].X_) == 200


@pytest.mark.parametrize("settings", [{"thresholds": [0.9]}, {"error_rate": 0.1}])
def test_the_last_stage_is_fitted_once_if_it_needs_no_threshold(settings):
    model = se.CascadeClassifier([LINEAR, ("forest", CountedForest(5))], **settings)
    assert CountedForest.sizes(model, *classes_table()) == [200]


def test_a_dropped_stage_takes_its_threshold_along():
    model = se.CascadeClassifier(classifiers(), thresholds=[0.9, 0.7])
    assert model.set_params(linear="drop").fit(*classes_table()).thresholds_ == [0.7]


@pytest.mark.parametrize(
    ("settings", "match"),
    [
        ({"thresholds": [0.9]}, "thresholds"),
        ({"thresholds": [0.9, 2]}, "thresholds"),
        ({"thresholds": 0.9, "error_rate": 0.1}, "error_rate"),
        ({"defer": True}, "error_rate"),
        ({"train_on": "passed"}, "thresholds"),
        ({"linear": LinearSVC()}, "predict_proba"),
    ],
)
def test_bad_settings(settings, match):
    with pytest.raises(ValueError, match=match):
        se.CascadeClassifier(classifiers()).set_params(**settings).fit(*classes_table())


def test_a_threshold_keeps_copies_of_a_row_together():
    """Half of the second kind of row would meet the rate, but all of it does not."""
    X = np.repeat([[0.0], [1.0]], 2000, axis=0)
    for seed in range(5):
        y = np.random.default_rng(seed).random(4000) < np.where(X[:, 0], 0.3, 0.02)
        stages = [("forest", se.RandomForestClassifier(40, random_state=seed))]
        model = se.CascadeClassifier(stages, error_rate=0.15, defer=True, cv="oob")
        deferred = model.fit(X, y).answer(X).deferred
        assert (deferred == X[:, 0]).all()
