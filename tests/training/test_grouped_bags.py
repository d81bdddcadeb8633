"""With groups, a row is out of bag only if the member saw no row of its group."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import (
    BALANCED,
    CLASSIFIERS,
    ROUGH,
    Recorder,
    answers,
    assert_same_answers,
    each,
    make,
    places,
    random_weights,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import Pipeline

import skensemble as se
from skensemble.inspection import oob_permutation_importance

AVERAGING = taking("oob_score")
PLAIN = [cls for cls in AVERAGING if cls not in BALANCED]
BALANCING = [cls for cls in AVERAGING if cls in BALANCED]


def visits(n_groups=200, shift=0.0, mixing=0.0, seed=0):
    """Nearly equal rows for each patient. `mixing` of the labels are the row's own."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 9, n_groups)
    groups = rng.permutation(np.repeat(np.arange(n_groups), sizes))
    labels = (np.arange(n_groups) % 4 == 0).astype(int)
    centers = rng.standard_normal((n_groups, 4))
    centers[:, 0] += shift * labels
    X = centers[groups] + 0.05 * rng.standard_normal((len(groups), 4))
    is_own = rng.random(len(groups)) < mixing
    return X, np.where(is_own, rng.random(len(groups)) < 0.25, labels[groups]), groups


def bagged(cls, **parameters):
    return make(cls, **{"bootstrap": True} if cls in PLAIN else {}, **parameters)


def out_of_bag(model):
    if type(model) in CLASSIFIERS:
        return model.oob_decision_function_[:, 1]
    return model.oob_prediction_


@each(AVERAGING)
@pytest.mark.parametrize("mixing", [0, 0.2])
def test_grouped_noise_scores_as_noise(cls, mixing):
    model, scores = bagged(cls, n_estimators=50, oob_score=True), []
    for seed in range(5):  # The score of one table has a deviation of about 0.05.
        X, y, groups = visits(mixing=mixing, seed=seed)
        scores.append(roc_auc_score(y, out_of_bag(model.fit(X, y, groups=groups))))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


@each([se.RandomForestClassifier, se.BalancedRandomForestClassifier])
def test_the_score_holds_on_new_groups_and_costs_no_accuracy(cls):
    (X, y, groups), (new, truth, _) = visits(800, 1.5), visits(2000, 1.5, seed=1)
    model = make(cls, n_estimators=60, oob_score=True)
    by_rows = roc_auc_score(truth, model.fit(X, y).predict_proba(new)[:, 1])
    assert roc_auc_score(y, out_of_bag(model)) > 0.99
    model.fit(X, y, groups=groups)
    real = roc_auc_score(truth, model.predict_proba(new)[:, 1])
    assert roc_auc_score(y, out_of_bag(model)) == pytest.approx(real, abs=0.04)
    assert real > by_rows - 0.01


@each([cls for cls in AVERAGING if cls is not se.EasyEnsembleClassifier])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_predictions_come_from_members_that_missed_the_group(cls, is_weighted):
    X, y, groups = visits(60, mixing=0.2)
    weights = random_weights(len(y)) * (np.arange(len(y)) % 5 > 0)
    model = bagged(cls, n_estimators=40, oob_score=True)
    model.fit(X, y, weights if is_weighted else None, groups=groups)
    outputs = np.array([answers(member, X) for member in model])
    for output, rows in zip(outputs, model.estimators_samples_, strict=True):
        output[np.isin(groups, groups[rows])] = np.nan
    expected = np.nanmean(outputs, axis=0).reshape(len(y), -1)[:, -1]
    assert_allclose(out_of_bag(model), expected, atol=1e-12)


@each(PLAIN)
@pytest.mark.parametrize("n_groups", [4, 60])
def test_a_plain_bag_holds_whole_groups(cls, n_groups):
    X, y, groups = visits(n_groups, mixing=0.2)
    model = bagged(cls).fit(X, y, random_weights(len(y)), groups=groups)
    for rows in model.estimators_samples_:
        counts = pd.Series(np.bincount(rows, minlength=len(y))).groupby(groups)
        assert_array_equal(counts.min(), counts.max())
        assert counts.max().sum() == n_groups


def test_pasting_takes_a_share_of_the_groups():
    X, y, groups = visits()
    model = make(se.BaggingClassifier, bootstrap=False, max_samples=0.3)
    for rows in model.fit(X, y, groups=groups).estimators_samples_:
        assert len(set(groups[rows])) == 60
        assert_array_equal(rows, np.flatnonzero(np.isin(groups, groups[rows])))


@pytest.mark.parametrize("cls", [se.BaggingClassifier, se.BalancedBaggingClassifier])
def test_weights_count_on_average(cls):
    X, y, groups = visits(40)
    is_heavy = (X[:, 1] > 0) | (np.arange(len(y)) % 3 == 0)
    weights, totals = np.where(is_heavy, 4.0, 1.0), np.zeros(len(y))
    model = make(cls, estimator=Recorder(), n_estimators=150)
    for member in model.fit(X, y, weights, groups=groups):
        given = 1 if member.weights_ is None else member.weights_
        np.add.at(totals, places(member.X_, X), given)
    ratio = totals[is_heavy & (y == 0)].mean() / totals[~is_heavy & (y == 0)].mean()
    assert ratio == pytest.approx(4, rel=0.15)


@each([cls for cls in BALANCING if cls not in ROUGH])
@pytest.mark.parametrize("n_groups", [3, 60])
def test_a_balanced_bag_stays_balanced(cls, n_groups):
    X, y, groups = visits(60, mixing=0.2)
    y[(groups % 7 == 1) & (y == 0)] = 2
    groups %= n_groups
    if cls is se.SMOTEBaggingClassifier:
        model = make(cls, estimator=Recorder()).fit(X, y, groups=groups)
        bags = [member.y_ for member in model]
    else:
        model = make(cls).fit(X, y, groups=groups)
        bags = [y[rows] for rows in model.estimators_samples_]
    for labels in bags:
        assert not np.ptp(np.bincount(labels, minlength=3))


@pytest.mark.parametrize("name", ["SMOTE", "RandomOverSampler"])
@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_users_sampler_gets_only_the_drawn_groups(name, bootstrap):
    sampler = getattr(pytest.importorskip("imblearn.over_sampling"), name)()
    X, y, groups = visits(mixing=0.1)
    model = make(se.BalancedBaggingClassifier, sampler=sampler, bootstrap=bootstrap)
    model.set_params(n_estimators=50, oob_score=True).fit(X, y, groups=groups)
    assert roc_auc_score(y, out_of_bag(model)) == pytest.approx(0.5, abs=0.12)


def test_synthetic_rows_take_no_level_from_a_group_that_is_left_out():
    X, y, groups = visits(60)
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "id": pd.Categorical(groups)})
    model = make(se.SMOTEBaggingClassifier, estimator=Recorder(), k_neighbors=15)
    model.fit(frame, y, groups=groups)
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert set(member.X_["id"]) == set(groups[rows])
        assert len(set(groups[rows][y[rows] == 1])) < 15


@each([cls for cls in AVERAGING if cls in CLASSIFIERS])
def test_a_class_in_one_group_is_fitted_but_not_scored(cls):
    X, _, groups = visits(40)
    y = np.where(groups == 3, "ill", "well")
    model = bagged(cls, n_estimators=20).fit(X, y, groups=groups)
    assert (model.predict(X[groups == 3]) == "ill").any()
    if cls in BALANCING:
        with pytest.raises(ValueError, match=r"class 'ill'.*more groups"):
            model.set_params(oob_score=True).fit(X, y, groups=groups)


@each(AVERAGING)
def test_one_group_gives_members_that_differ_and_no_score(cls):
    X, y, _ = visits(mixing=0.5)
    model = bagged(cls).fit(X, y, groups=np.zeros(len(y)))
    assert not np.array_equal(answers(model[0], X + 0.1), answers(model[1], X + 0.1))
    with pytest.raises(ValueError, match="more groups"):
        model.set_params(oob_score=True).fit(X, y, groups=np.zeros(len(y)))


@each(AVERAGING)
def test_names_change_nothing_and_are_not_stored(cls):
    X, y, groups = visits(40)
    model = bagged(cls).fit(X, y, groups=[f"patient {g}" for g in groups])
    stored = pickle.dumps(model)
    assert b"patient" not in stored
    other = bagged(cls, n_jobs=2).fit(X, y, groups=-groups)
    assert_same_answers(model, other, X)
    loaded = pickle.loads(stored).estimators_samples_
    assert all(map(np.array_equal, loaded, other.estimators_samples_))


@each(AVERAGING)
def test_rows_of_weight_zero_are_as_if_absent(cls):
    X, y, groups = visits(40)
    kept = (np.arange(len(y)) % 3 > 0) & (groups != 5)
    model = bagged(cls).fit(X, y, kept, groups=groups)
    assert_same_answers(
        model, bagged(cls).fit(X[kept], y[kept], groups=groups[kept]), X
    )


@each([se.RandomForestRegressor, se.BalancedBaggingClassifier])
def test_warm_start(cls):
    X, y, groups = visits(40)
    model = make(cls, n_estimators=30, oob_score=True, warm_start=True)
    model.fit(X, y, groups=groups).set_params(n_estimators=40)
    for other in None, groups // 2:
        with pytest.raises(ValueError, match="same groups"):
            model.fit(X, y, groups=other)
    at_once = sklearn.clone(model).fit(X, y, groups=groups)
    assert_array_equal(out_of_bag(model.fit(X, y, groups=groups)), out_of_bag(at_once))


@each([se.BalancedRandomForestClassifier, se.BalancedBaggingClassifier])
def test_a_column_that_only_names_the_group_has_no_importance(cls):
    X, y, groups = visits(400, shift=2)
    weights = np.arange(len(y)) % 7 > 0
    model = make(cls, n_estimators=40).fit(X, y, weights, groups=groups)
    falls = oob_permutation_importance(model, X, y, random_state=0).importances_mean
    assert falls[0] > 0.3
    assert abs(falls[1:]).max() < 0.025


class Grouped(Recorder):
    def fit(self, X, y, sample_weight=None, groups=None):
        self.groups_ = groups
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("request_", ["no routing", None, True, False])
def test_a_member_gets_the_groups_of_its_rows_unless_it_declines(request_):
    X, y, groups = visits(40)
    with sklearn.config_context(enable_metadata_routing=request_ != "no routing"):
        member = Grouped()
        if request_ != "no routing":
            member.set_fit_request(groups=request_)
        model = make(se.BalancedBaggingClassifier, estimator=member)
        name = "bagger__groups" if request_ == "no routing" else "groups"
        Pipeline([("bagger", model)]).fit(X, y, **{name: groups})
    for member in model:
        if request_ is False:
            assert member.groups_ is None
        else:
            own = groups[places(member.X_, X)]
            assert_array_equal(pd.factorize(member.groups_)[0], pd.factorize(own)[0])


@each([se.RandomForestClassifier, se.EasyEnsembleClassifier])
def test_routing_brings_groups_without_a_request(cls):
    X, y, groups = visits(40)
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            make(cls),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
        )
    rows = found["indices"]["train"][0]
    expected = make(cls).fit(X[rows], y[rows], groups=groups[rows])
    assert_same_answers(found["estimator"][0], expected, X)


@each([se.RandomForestClassifier, se.BaggingClassifier])
@pytest.mark.parametrize("groups", [[1, 2], [None, *range(9)]], ids=["short", "none"])
def test_bad_groups(cls, groups):
    with pytest.raises(ValueError, match="groups"):
        make(cls).fit(np.eye(10), np.arange(10) % 2, groups=groups)
