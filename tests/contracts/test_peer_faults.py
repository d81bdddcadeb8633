"""Faults that scikit-learn or imbalanced-learn have had, and we must not."""

import numpy as np
import pytest
import sklearn
import sklearn.ensemble
from helpers import (
    ADDITIVE,
    ALL,
    CLASSIFIERS,
    CLASSIFYING_MEMBERS,
    assert_same_answers,
    classes_table,
    each,
    fitted_members,
    make,
    our_tree,
    random_weights,
    recorder_for,
    sized,
    table_for,
    takes,
    taking,
)
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skensemble as se


@pytest.mark.parametrize(
    ("cls", "draw"),
    [(cls, {}) for cls in ALL if not takes(cls, "bootstrap")]
    + [(cls, {"bootstrap": b}) for cls in taking("bootstrap") for b in (True, False)],
)
def test_rows_of_weight_zero_are_as_if_left_out(cls, draw):
    X, y = table_for(cls)
    kept = np.arange(len(y)) % 3 > 0
    weights = random_weights(len(y)) * kept
    without = make(cls, **draw).fit(X[kept], y[kept], weights[kept])
    assert_same_answers(make(cls, **draw).fit(X, y, weights), without, X)


@each([cls for cls in taking("max_samples") if takes(cls, "bootstrap")])
def test_weights_that_sum_to_one_give_a_normal_bag(cls):
    X, y = table_for(cls, (100, 100))
    model = make(cls, bootstrap=True, max_samples=0.8)
    model.fit(X, y, np.full(len(y), 1 / len(y)))
    assert {len(rows) for rows in model.estimators_samples_} == {160}


@each(taking("estimator"))
@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_pipeline_member(cls, routing):
    X, y = table_for(cls, (100, 100))
    is_heavy = X[:, 3] > 0
    member = make_pipeline(StandardScaler(with_mean=False), recorder_for(cls))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = make(cls, estimator=member).fit(X, y, 1 + 99 * is_heavy)
    last = fitted_members(model)[0][-1]
    assert np.average(last.X_[:, 3] > 0, weights=last.weights_) > 0.9


@each(taking("estimator"))
def test_a_member_can_pick_columns_by_name(cls):
    pd = pytest.importorskip("pandas")
    X, y = table_for(cls, shift=3)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["town"] = np.where(X[:, 3] > 0, "Ely", "Rye")
    member = make_pipeline(
        make_column_transformer(
            (StandardScaler(), ["a", "b"]), (OneHotEncoder(), ["town"])
        ),
        LogisticRegression() if cls in CLASSIFYING_MEMBERS else Ridge(),
    )
    assert make(cls, estimator=member).fit(frame, y).score(frame, y) > 0.8


@each(taking("warm_start", among=CLASSIFIERS))
def test_warm_start_with_new_classes_is_refused_at_fit(cls):
    X, y = classes_table((100, 60, 40))
    model = make(cls, warm_start=True).fit(X[y < 2], y[y < 2])
    with pytest.raises(ValueError, match="classes of the first fit"):
        model.set_params(**sized(cls, 8)).fit(X, y)
    assert model.predict_proba(X).shape == (200, 2)


@pytest.mark.parametrize("member", [None, sklearn.ensemble.AdaBoostClassifier()])
def test_easy_ensemble_fits_with_routing_on(member):
    X, y = classes_table()
    model = make(se.EasyEnsembleClassifier, estimator=member, n_estimators=2)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(sklearn.clone(model)).fit(X, y).predict_proba(X)
    assert_array_equal(routed, model.fit(X, y).predict_proba(X))


@each(ALL)
@pytest.mark.parametrize("kind", ["integers", "seconds", "timestamps"])
def test_neighbouring_large_values_stay_apart(cls, kind):
    y = np.arange(200) % 2
    X = (y + (2**24 if kind == "integers" else 1_700_000_000))[:, None]
    if kind == "seconds":
        X = X.astype(float)
    if kind == "timestamps":
        pd = pytest.importorskip("pandas")
        X = pd.DataFrame({"when": pd.to_datetime(X[:, 0], unit="s")})
    member = {"estimator": our_tree(cls)} if takes(cls, "estimator") else {}
    predicted = make(cls, **member).fit(X, y).predict(X)
    assert_array_equal(predicted.round(2) if cls in ADDITIVE else predicted, y)
