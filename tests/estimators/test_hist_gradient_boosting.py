"""The histogram classes beside scikit-learn's, where both find the same splits."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from helpers import HISTOGRAM, answers, each
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

import skensemble as se

Classifier, Regressor = HISTOGRAM
# scikit-learn keeps gradients as float32.
CLOSE = {"rtol": 1e-4, "atol": 1e-5}
LOSSES = [
    (Classifier, 2, {}),
    (Classifier, 4, {}),
    (Classifier, 2, {"class_weight": "balanced"}),
    (Regressor, 0, {}),
    (Regressor, 0, {"loss": "gamma"}),
    (Regressor, 0, {"loss": "poisson", "l2_regularization": 0.0}),
]
TAKES_X_VAL = (
    "X_val"
    in inspect.signature(sklearn.ensemble.HistGradientBoostingRegressor.fit).parameters
)


def table(n_classes=0, n_rows=1500, seed=0):
    """Few distinct values, so that all bins are alike."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 8, (n_rows, 4)).astype(float)
    risk = (X[:, 0] - X[:, 1] + X[:, 2] * (X[:, 3] > 3)) / 4 + rng.normal(size=n_rows)
    if not n_classes:
        return X, np.exp(risk / 3)
    edges = np.quantile(risk, np.linspace(0.4, 1, n_classes + 1)[1:-1])
    return X, np.digitize(risk, edges)


def table_of(cls, **options):
    return table(2 if cls is Classifier else 0, **options)


def pair(cls, **parameters):
    return cls(**parameters), getattr(sklearn.ensemble, cls.__name__)(**parameters)


@pytest.mark.parametrize(("cls", "n_classes", "own"), LOSSES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_same_parameters_give_the_same_model(cls, n_classes, own, is_weighted):
    X, y = table(n_classes)
    weights = np.random.default_rng(1).uniform(1, 3, len(y)) if is_weighted else None
    settings = {"max_iter": 8, "max_leaf_nodes": 6, "l2_regularization": 2.0} | own
    ours, theirs = (model.fit(X, y, weights) for model in pair(cls, **settings))
    assert_allclose(answers(ours, X), answers(theirs, X), **CLOSE)
    for name in ("n_iter_", "n_trees_per_iteration_", "do_early_stopping_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.train_score_.shape == ours.validation_score_.shape == (0,)
    assert ours.is_categorical_ is None


@each(HISTOGRAM)
@pytest.mark.parametrize("scoring", ["loss", None])
def test_stopping_on_the_training_rows(cls, scoring):
    X, y = table_of(cls)
    settings = {"early_stopping": True, "validation_fraction": None, "scoring": scoring}
    settings |= {"max_leaf_nodes": 4, "max_iter": 12}
    ours, theirs = (model.fit(X, y) for model in pair(cls, **settings))
    assert_allclose(ours.train_score_, theirs.train_score_, **CLOSE)
    assert ours.validation_score_.shape == (0,)


@pytest.mark.skipif(not TAKES_X_VAL, reason="scikit-learn 1.7 added X_val")
@each(HISTOGRAM)
@pytest.mark.parametrize("is_loss", [True, False])
def test_stopping_on_validation_rows(cls, is_loss):
    (X, y), (X_val, y_val) = table_of(cls), table_of(cls, n_rows=300, seed=1)
    scoring = "loss" if is_loss else "roc_auc" if cls is Classifier else "r2"
    settings = {"early_stopping": True, "scoring": scoring, "n_iter_no_change": 3}
    settings |= {"max_leaf_nodes": 4, "learning_rate": 0.5}
    ours, theirs = (
        model.fit(X, y, X_val=X_val, y_val=y_val) for model in pair(cls, **settings)
    )
    assert ours.n_iter_ == theirs.n_iter_ < 100
    assert_allclose(ours.validation_score_, theirs.validation_score_, **CLOSE)
    assert_allclose(ours.train_score_, theirs.train_score_, **CLOSE)
    assert ours.best_iteration_ == theirs.validation_score_.argmax()

    best = pickle.loads(pickle.dumps(ours.first_rounds(ours.best_iteration_)))
    assert best.max_iter == best.n_iter_ == len(best.validation_score_) - 1
    assert best.validation_score_[-1] == ours.validation_score_.max()


@each(HISTOGRAM)
def test_a_warm_start_extends_the_scores(cls):
    X, y = table_of(cls)
    settings = {"early_stopping": True, "n_iter_no_change": 50, "random_state": 0}
    warm = cls(max_iter=4, warm_start=True, **settings).fit(X, y)
    warm.set_params(max_iter=9).fit(X, y)
    whole = cls(max_iter=9, **settings).fit(X, y)
    assert len(whole.train_score_) == len(whole.validation_score_) == 10
    assert_allclose(warm.train_score_, whole.train_score_)
    assert_allclose(warm.validation_score_, whole.validation_score_)


def test_a_sample_of_a_large_table_gives_its_training_score():
    X, y = table(2, n_rows=40_000)
    given = {"X_val": X[:500], "y_val": y[:500]}
    model = Classifier(max_iter=5, scoring="average_precision").fit(X, y, **given)
    assert model.do_early_stopping_
    expected = get_scorer("average_precision")(model, X, y)
    assert model.train_score_[[0, -1]] == pytest.approx([y.mean(), expected], abs=0.01)


def test_the_first_training_loss_holds_after_a_draw_by_gradient():
    X, risk = table(n_rows=150_000)
    y, rate = risk > np.quantile(risk, 0.995), 0.005
    model = Classifier(max_iter=3, random_state=0).fit(X, y)
    entropy = -rate * np.log(rate) - (1 - rate) * np.log1p(-rate)
    assert len(model.train_score_) == 4
    assert model.train_score_[0] == pytest.approx(-entropy, rel=0.05)


@each(HISTOGRAM)
def test_a_number_of_validation_rows(cls):
    X, y = table_of(cls)
    seen = []

    def scorer(model, rows, targets):
        seen.append(len(targets))
        return 0.0

    cls(early_stopping=True, validation_fraction=150, scoring=scorer).fit(X, y)
    assert seen[0] == 150
    with pytest.raises(ValueError, match="under the 1500 rows"):
        cls(early_stopping=True, validation_fraction=1500).fit(X, y)


@each(HISTOGRAM)
def test_categories_and_the_share_of_columns(cls):
    X, y = table_of(cls)
    X = pd.DataFrame(X, columns=list("abcd")).astype({"c": "category"})
    model = cls(max_iter=2, max_features=0.3).fit(X, y)
    assert_array_equal(model.is_categorical_, [False, False, True, False])
    assert model.max_features_ == 2
    assert is_classifier(model) == (cls is Classifier)


def test_the_quantile():
    X, y = table()
    model = Regressor("quantile", quantile=0.8).fit(X, y)
    assert np.mean(y <= model.predict(X)) == pytest.approx(0.8, abs=0.03)
    with pytest.raises(ValueError, match="needs quantile"):
        Regressor("quantile").fit(X, y)
    with pytest.raises(ValueError, match=r"quantile=0\.8 would be ignored"):
        Regressor(quantile=0.8).fit(X, y)


def test_they_are_our_boosters():
    X, y = table(2)
    settings = {"max_depth": None, "max_leaf_nodes": 31, "min_samples_leaf": 20}
    settings |= {"l2_regularization": 0, "max_features": None}
    own = se.GradientBoostingClassifier(**settings).fit(X, y)
    assert_array_equal(Classifier().fit(X, y).predict_proba(X), own.predict_proba(X))
