"""The bias-variance decomposition, against theory and plain NumPy."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from helpers import classes_table
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import skensemble as se
from skensemble.inspection import bias_variance


def halves(X, y):
    return X[::2], y[::2], X[1::2], y[1::2]


class Spy(ClassifierMixin, BaseEstimator):
    fits: ClassVar = []

    def fit(self, X, y):
        self.tree_ = se.DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
        self.classes_, self.X_ = self.tree_.classes_, X
        self.fits.append(self)
        return self

    def predict(self, X):
        return self.tree_.predict(X)

    def predict_proba(self, X):
        return self.tree_.predict_proba(X)


def spy_on(rows, **options):
    Spy.fits.clear()
    return bias_variance(Spy(), *rows, random_state=0, **options), list(Spy.fits)


def test_zero_one_parts_follow_their_definitions():
    rows = _, _, X, y = halves(*classes_table((200, 200)))
    weights = np.arange(len(y)) % 3
    result, fits = spy_on(rows, n_rounds=11, test_weight=weights)
    predicted = np.array([fit.predict(X) for fit in fits])
    mode = predicted.mean(axis=0) > 0.5
    variance = (predicted != mode).mean(axis=0)
    expected = {
        "loss": (predicted != y).mean(axis=0),
        "bias": mode != y,
        "variance": variance,
        "net_variance": np.where(mode == y, variance, -variance),
    }
    for name, by_row in expected.items():
        assert result[name] == pytest.approx(np.average(by_row, weights=weights))


def test_squared_parts_of_probabilities_follow_their_definitions():
    rows = _, _, X, y = halves(*classes_table((100, 100, 100)))
    result, fits = spy_on(rows, n_rounds=7, loss="squared")
    shares, truth = np.array([fit.predict_proba(X) for fit in fits]), np.eye(3)[y]
    assert result.loss == pytest.approx(3 * np.mean((shares - truth) ** 2))
    assert result.bias == pytest.approx(3 * np.mean((shares.mean(0) - truth) ** 2))
    assert result.variance == pytest.approx(3 * shares.var(axis=0).mean())


@pytest.mark.parametrize("loss", ["squared", "zero_one"])
def test_parts_add_up_with_many_classes_and_tied_modes(loss):
    rows = halves(*classes_table((80, 80, 80, 80), shift=0.7))
    result, _ = spy_on(rows, n_rounds=4, loss=loss)
    assert result.loss == pytest.approx(result.bias + result.net_variance)
    assert result.variance > 0.1


@pytest.mark.parametrize(("bootstrap", "factor"), [(True, 1), (False, 0.5)])
def test_the_variance_of_a_mean_is_the_known_one(bootstrap, factor):
    y = np.random.default_rng(0).normal(1e8, 3, (200, 2))
    X = np.zeros((200, 1))
    result = bias_variance(
        DummyRegressor(), X, y, X, y, n_rounds=500, bootstrap=bootstrap, random_state=0
    )
    assert result.variance == pytest.approx(factor * y.var(0).sum() / 100, rel=0.15)
    assert result.loss == pytest.approx(result.bias + result.variance)


@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
def test_bagging_lowers_variance_and_boosting_lowers_bias(task):
    X, y = make_friedman1(1600, noise=0.5, random_state=0)
    rows = halves(X, y if task == "Regressor" else y > 14)
    tree, stump = (getattr(se, f"DecisionTree{task}")(max_depth=d) for d in (None, 1))
    bagged = getattr(se, f"Bagging{task}")(tree, 30)
    boosted = getattr(se, f"GradientBoosting{task}")(max_depth=1, learning_rate=0.3)
    tree, bagged, stump, boosted = (
        bias_variance(model, *rows, n_rounds=10, random_state=0)
        for model in (tree, bagged, stump, boosted)
    )
    assert bagged.variance < 0.6 * tree.variance
    assert boosted.bias < 0.6 * stump.bias


def test_each_fit_gets_distinct_rows_of_every_class():
    X, y = classes_table((100, 1))
    _, fits = spy_on((X, y, X, y), train_size=0.3)
    assert all(len(np.unique(f.X_, axis=0)) == 31 == len(f.X_) for f in fits)


def test_containers_labels_and_jobs_change_nothing():
    X, y = classes_table()
    model = se.ExtraTreesClassifier(3)
    plain = bias_variance(model, *halves(X, y), n_rounds=4, random_state=0)
    frame = pd.DataFrame(X, index=np.arange(len(y))[::-1]).add_prefix("c")
    rows = halves(frame, np.array(["z", "a"])[1 - y])
    assert bias_variance(model, *rows, n_rounds=4, random_state=0, n_jobs=2) == plain
    assert vars(model) == vars(clone(model))


def test_a_pipeline_of_documents():
    texts, y = ["good day", "bad day"] * 10, [1, 0] * 10
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    assert bias_variance(model, texts, y, texts, y, n_rounds=2).loss == 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (DummyRegressor(), {"loss": "zero_one"}, "needs a classifier"),
        (LinearSVC(), {"loss": "squared"}, "predict_proba"),
        (LinearSVC(), {"n_rounds": 1}, "n_rounds"),
        (LinearSVC(), {"train_size": 50}, "train_size"),
        (LinearSVC, {}, "estimator"),
    ],
)
def test_bad_arguments(model, options, message):
    with pytest.raises(ValueError, match=message):
        bias_variance(model, *halves(*classes_table()), **options)
