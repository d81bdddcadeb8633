"""Monotonic constraints hold for what an ensemble serves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from constraint_helpers import loans, scores_of, steps_along, target_for
from helpers import CLASSIFIERS, answers, classes_table, each, make, sized, taking
from numpy.testing import assert_array_equal
from sklearn import ensemble, tree
from sklearn.linear_model import LogisticRegression

import skensemble as se

SIGNS = {"debt": 1, "income": -1, "grade": 1}
WITH_MEMBERS = taking("monotonic_cst", "estimator", among=CLASSIFIERS)
SEVEN = [
    se.BalancedRandomForestClassifier,
    se.OverBaggingClassifier,
    se.SMOTEBaggingClassifier,
    se.EasyEnsembleClassifier,
    se.RUSBoostClassifier,
    se.SMOTEBoostClassifier,
    se.RAMOBoostClassifier,
]


def assert_monotonic(model):
    X, _ = loans(40, seed=1)
    X.loc[::4, ["age", "shop"]] = np.nan, "new"

    def last_output(rows):
        return answers(model, rows).reshape(len(rows), -1)[:, -1]

    for function in last_output, scores_of(model):
        steps = [sign * steps_along(function, X, name) for name, sign in SIGNS.items()]
        assert min(each.min() for each in steps) > -1e-12
        assert max(each.max() for each in steps) > 0


@each(taking("monotonic_cst"))
def test_it_holds_by_name_and_after_pickling(cls):
    X, risk = loans()
    model = make(cls, monotonic_cst=SIGNS)
    assert_monotonic(pickle.loads(pickle.dumps(model.fit(X, target_for(model, risk)))))


@each([*SEVEN, se.ResampleBoostClassifier])
def test_without_it_the_table_breaks_it(cls):
    X, risk = loans()
    with pytest.raises(AssertionError):
        assert_monotonic(make(cls).fit(X, target_for(make(cls), risk)))


@each([*SEVEN, se.ResampleBoostClassifier])
@pytest.mark.parametrize("class_weight", [{"risky": 30}, {"fine": 5}, "balanced"])
def test_it_holds_under_weights_and_pseudo_counts(cls, class_weight):
    X, risk = loans(500)
    model = make(cls, monotonic_cst=SIGNS, class_weight=class_weight)
    weights = np.random.default_rng(0).lognormal(size=500)
    assert_monotonic(model.fit(X, target_for(model, risk), weights))


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (se.RUSBoostClassifier, {"algorithm": "SAMME"}),
        (se.SMOTEBoostClassifier, {"n_iter_no_change": 2}),
        (se.RAMOBoostClassifier, {"balancing_schedule": "progressive"}),
        (se.SMOTEBaggingClassifier, {"max_features": 4, "bootstrap_features": True}),
        (se.EasyEnsembleClassifier, {"estimator": se.AdaBoostClassifier()}),
        (se.GradientBoostingClassifier, {"max_samples": 100}),
        (se.GradientBoostingClassifier, {"max_samples": 500}),
        (se.GradientBoostingClassifier, {"interaction_cst": "pairwise"}),
    ],
)
def test_it_composes_with_other_options(cls, options):
    X, risk = loans()
    model = make(cls, monotonic_cst=SIGNS, **options)
    assert_monotonic(model.fit(X, target_for(model, risk)))


@each([se.ResampleBoostClassifier, se.BalancedBaggingClassifier])
def test_it_holds_on_the_rows_of_any_sampler(cls):
    over_sampling = pytest.importorskip("imblearn.over_sampling")
    X, risk = loans()
    X = X[["income", "age"]]
    model = make(cls, sampler=over_sampling.ADASYN(), monotonic_cst={"income": -1})
    steps = steps_along(scores_of(model.fit(X, risk > 3.5)), X, "income")
    assert steps.min() < 0
    assert steps.max() < 1e-12


@each(WITH_MEMBERS)
@pytest.mark.parametrize("module", [se, tree])
def test_it_reaches_a_given_tree_and_leaves_that_unchanged(cls, module):
    X, risk = loans(500)
    given = module.DecisionTreeClassifier(max_depth=5, splitter="random")
    model = make(cls, estimator=given, monotonic_cst=SIGNS).fit(X, risk > 3)
    assert_monotonic(model)
    assert given.monotonic_cst is None
    assert model[0].monotonic_cst == SIGNS
    own = make(cls, estimator=given.set_params(monotonic_cst=[1, -1, 0, 0, 0, 1]))
    assert_array_equal(answers(own.fit(X, risk > 3), X), answers(model, X))


@each(WITH_MEMBERS)
def test_what_cannot_be_guaranteed_is_refused(cls):
    (X, y), signs = classes_table(), [1, 0, 0, 0]
    for member in LogisticRegression(), ensemble.AdaBoostClassifier():
        with pytest.raises(ValueError, match=r"monotonic_cst .* cannot be guaranteed"):
            make(cls, estimator=member, monotonic_cst=signs).fit(X, y)
    member = se.DecisionTreeClassifier(monotonic_cst=[-1, 0, 0, 0])
    with pytest.raises(ValueError, match="monotonic_cst and estimator__monotonic_cst"):
        make(cls, estimator=member, monotonic_cst=signs).fit(X, y)
    with pytest.raises(ValueError, match=r"multiclass.*monotonic_cst"):
        make(cls, monotonic_cst=signs).fit(*classes_table((50, 30, 20)))
    with pytest.raises(ValueError, match="monotonic_cst must be 0 for 'shop'"):
        make(cls, monotonic_cst={"shop": -1}).fit(loans(200)[0], y)


@each(taking("monotonic_cst", "warm_start", among=CLASSIFIERS))
def test_a_warm_start_cannot_add_it(cls):
    X, y = classes_table()
    model = make(cls, monotonic_cst={0: 1}, warm_start=True).fit(X, y)
    model.set_params(**sized(cls, 6)).fit(X, y)
    with pytest.raises(ValueError, match=r"warm_start keeps .* monotonic_cst"):
        model.set_params(monotonic_cst={0: 1, 1: 1}, **sized(cls, 7)).fit(X, y)


def test_a_dict_of_places_follows_a_members_columns():
    X, risk = loans()
    X = X[["age", "debt", "income"]]
    member = se.GradientBoostingRegressor(n_estimators=5, monotonic_cst={2: -1})
    model = se.BaggingRegressor(member, max_features=2, random_state=0)
    model.fit(X.to_numpy(), risk)
    assert steps_along(lambda X: model.predict(X.to_numpy()), X, "income").max() < 1e-12


def test_the_parts_of_a_date_do_not_break_it():
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024-01-01", periods=1500, freq="h")
    X = pd.DataFrame({"time": hours, "x": rng.normal(size=1500)})
    y = rng.random(1500) < 0.4 * (hours.hour < 6) + np.linspace(0, 0.3, 1500)
    model = se.AutoEnsembleClassifier(monotonic_cst={"time": 1}, random_state=0)
    steps = np.diff(model.fit(X, y).predict_proba(X.assign(x=0.0))[:, 1])
    assert steps.min() > -1e-12
    assert steps.max() > 0
