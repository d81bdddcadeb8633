"""Members and tables for the tests of voting, stacking, cascades and calibration."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skensemble as se


def classifiers():
    return [
        ("linear", LogisticRegression()),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
    ]


def regressors():
    return [
        ("linear", Ridge()),
        ("stump", DecisionTreeRegressor(max_depth=1, random_state=0)),
        ("tree", DecisionTreeRegressor(max_depth=4, random_state=0)),
    ]


def noise(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n_rows, 4)), rng.integers(2, size=n_rows)


def customers(n_customers, seed, rate=0.15):
    """Six noisy rows for each customer, who has one label."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_customers) < rate).astype(int)
    centers = rng.standard_normal((n_customers, 6))
    centers[:, :2] += y[:, None]
    groups = rng.permutation(np.repeat(np.arange(n_customers), 6))
    return (
        centers[groups] + 0.1 * rng.standard_normal((len(groups), 6)),
        y[groups],
        groups,
    )


class Echo(ClassifierMixin, BaseEstimator):
    """Its probabilities are the given columns of X."""

    def __init__(self, columns=slice(None)):
        self.columns = columns

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return X[:, self.columns]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class CountedForest(se.RandomForestClassifier):
    """Notes the number of rows at each fit."""

    fits: ClassVar[list[int]] = []

    def fit(self, X, y, sample_weight=None):
        self.fits.append(len(y))
        return super().fit(X, y, sample_weight)

    @classmethod
    def sizes(cls, model, *data, **params):
        cls.fits.clear()
        model.fit(*data, **params)
        return list(cls.fits)
