"""The linear member of AutoEnsembleClassifier."""

import numpy as np
import pytest
from helpers import classes_table, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from skensemble._data.features import Features
from skensemble._data.training_data import TrainingData
from skensemble._meta.linear_model import LinearCandidate


def linear(X, y, weights=None, categories=None, rows=None):
    data = TrainingData(Features(X, None, categories), y, weights, classify=True)
    return LinearCandidate("linear", None, "predict_proba", 0).fit(data, rows)


@pytest.mark.parametrize("sizes", [(260, 40), (200, 70, 30)], ids=str)
def test_it_is_scikit_learns_logistic_regression_on_its_terms(sizes):
    X, y = classes_table(sizes)
    X[:, 3] = np.digitize(X[:, 0] + X[:, 3], [0, 1])
    X[::7, 1] = X[::5, 3] = np.nan
    weights = random_weights(len(y))
    model = linear(X, y, weights, [3]).estimator
    design = model.design
    numbers = design.gains * np.arcsinh((X - design.centers) / design.spreads)
    terms = np.hstack(
        [np.nan_to_num(numbers[:, :3]), np.isnan(X), X[:, 3:] == range(3)]
    )
    reference = LogisticRegression(tol=1e-9).fit(terms, y, weights / weights.mean())
    assert_allclose(model.predict_proba(X), reference.predict_proba(terms), atol=5e-3)


def test_an_outlier_does_not_flatten_its_column():
    X, y = classes_table(n_columns=1, shift=3)
    X[np.argmax(y), 0] = 1e9
    predicted = linear(X, y).output(X).argmax(axis=1)
    assert np.mean(predicted == y) > 0.9


def test_wide_sparse_rows_stay_sparse():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    words = 2 * rng.integers([30, 50_000], size=(2000, 2)) + y[:, None]
    cells = np.ones(4000), words.ravel(), 2 * np.arange(2001)
    X = sparse.csr_array(cells, shape=(2000, 10**5))
    model = linear(X[:1000], y[:1000])
    assert_array_equal(model.output(X[1000:]).argmax(axis=1), y[1000:])


def test_a_fold_learns_only_from_its_own_rows():
    X, y = classes_table((100, 60, 40))
    rows = np.flatnonzero(y != 1)
    outputs = linear(X, y, rows=rows).output(X)
    assert not outputs[:, 1].any()
    assert_array_equal(outputs[:, ::2], linear(X[rows], y[rows]).output(X))


def test_infinity_is_an_extreme_value_and_sets_no_scale():
    X, y = classes_table(n_columns=1, shift=3)
    X[np.flatnonzero(y)[:10]], X[np.flatnonzero(y == 0)[:10]] = np.inf, -np.inf
    model = linear(X, y)
    assert np.mean(model.output(X).argmax(axis=1) == y) > 0.9
    assert model.estimator.design.reaches < 5
    risks = model.output([[-np.inf], [-1], [4], [np.inf]])[:, 1]
    assert (np.diff(risks) > 0).all()
    assert_array_equal(linear(sparse.csr_array(X), y).output(X), model.output(X))
