"""The splits above a leaf all use columns of one allowed set."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from constraint_helpers import (
    NAMES,
    interaction,
    loans,
    obeys,
    paths_of,
    scores_of,
    sets_of,
    target_for,
)
from helpers import (
    GRADIENT,
    answers,
    assert_same_answers,
    each,
    make,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble

import skensemble as se
from skensemble.inspection import contributions

OVERLAPPING = [["debt", "age"], {"age", "shop", 1}]
FORMS = pytest.mark.parametrize(
    "constraint", ["no_interactions", "pairwise", OVERLAPPING]
)


@each(taking("interaction_cst"))
@FORMS
def test_paths_and_predictions_obey(cls, constraint):
    (X, risk), (new, _) = loans(), loans(300, seed=1)
    model, sets = make(cls, interaction_cst=constraint), sets_of(constraint, NAMES)
    model = pickle.loads(pickle.dumps(model.fit(X, target_for(model, risk))))
    assert obeys(model, sets)
    assert max(map(len, paths_of(model))) >= min(map(len, sets))
    for places in combinations(range(5), 3 if constraint == "pairwise" else 2):
        if not any(own.issuperset(places) for own in sets):
            assert interaction(scores_of(model), new, [NAMES[j] for j in places]) < 1e-9


@each(taking("interaction_cst"))
def test_without_it_columns_interact(cls):
    X, risk = loans()
    model = make(cls).fit(X, target_for(make(cls), risk))
    assert not obeys(model, sets_of("pairwise", NAMES))
    assert interaction(scores_of(model), X, NAMES[:3]) > 0.01


@pytest.mark.parametrize(
    "constraint", ["no_interactions", "pairwise", [[0, 1], [1, 2]], [{3}], []], ids=str
)
@pytest.mark.parametrize("leaves", [None, 7])
def test_boosting_matches_scikit_learn(constraint, leaves):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(2000, 5)).astype(float)
    y = np.sin(X @ rng.normal(size=(5, 4)) / 2).sum(axis=1) + rng.normal(size=2000)
    shared = {"max_depth": 4, "min_samples_leaf": 20, "l2_regularization": 0.0}
    shared |= {"interaction_cst": constraint, "max_leaf_nodes": leaves}
    ours = se.GradientBoostingRegressor(n_estimators=10, max_features=None, **shared)
    theirs = ensemble.HistGradientBoostingRegressor(max_iter=10, **shared)
    assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (se.GradientBoostingClassifier, {"max_samples": 100}),
        (se.GradientBoostingClassifier, {"max_samples": 500}),
        (se.GradientBoostingClassifier, {"subsample": 0.5, "max_features": 1}),
        (se.GradientBoostingClassifier, {"sampling_strategy": "auto"}),
        (se.GradientBoostingRegressor, {"loss": "quantile", "max_features": None}),
        (se.GradientBoostingRegressor, {"monotonic_cst": {"debt": 1}}),
        (se.RandomForestRegressor, {"criterion": "absolute_error", "max_features": 2}),
        (se.RandomForestClassifier, {"max_leaf_nodes": 20, "ccp_alpha": 1e-4}),
    ],
)
@FORMS
def test_it_composes_with_other_options(cls, options, constraint):
    X, risk = loans()
    model = make(cls, interaction_cst=constraint, **options)
    model.fit(X, target_for(model, risk), np.random.default_rng(0).lognormal(size=1200))
    assert paths_of(model)
    assert obeys(model, sets_of(constraint, NAMES))


@each(taking("interaction_cst", "n_jobs"))
@pytest.mark.usefixtures("stays_sparse")
def test_threads_and_sparse_input_give_the_same_model(cls, monkeypatch):
    monkeypatch.setattr("skensemble._training.gradient_step._CELLS_FOR_A_THREAD", 1)
    X, y = table_for(cls, (1500, 600, 300), n_columns=7)
    X[np.abs(X) < 0.6] = 0
    constraint = [[0, 2, 3], [1, 2, 4]]
    model = make(cls, interaction_cst=constraint).fit(X, y)
    assert obeys(model, sets_of(constraint, range(7)))
    for rows, n_jobs in (X, 3), (sparse.csr_array(X), 1):
        other = make(cls, interaction_cst=constraint, n_jobs=n_jobs).fit(rows, y)
        assert_same_answers(other, model, X)


@each([*GRADIENT, se.ExtraTreesClassifier])
def test_pairwise_is_the_list_of_all_pairs(cls):
    X, y = table_for(cls, n_columns=14)  # more sets than a word has bits
    pairs = list(combinations(range(14), 2))[::-1]
    listed, named = (make(cls, interaction_cst=given) for given in (pairs, "pairwise"))
    assert_same_answers(listed.fit(X, y), named.fit(X, y), X)


def test_max_features_draws_among_the_allowed_columns():
    X = np.random.default_rng(0).normal(size=(300, 20))
    y, halves = X[:, 0] + X[:, 10], [range(10)]

    def forest(max_features):
        options = {"max_features": max_features, "interaction_cst": halves}
        return se.RandomForestRegressor(30, max_depth=2, random_state=0, **options)

    def share_of_best(model):
        below = [t.tree_.feature[t.tree_.children_left[0]] for t in model.fit(X, y)]
        roots = [tree.tree_.feature[0] for tree in model]
        return np.mean(
            [b % 10 == 0 for b, r in zip(below, roots, strict=True) if r % 10 == 0]
        )

    assert share_of_best(forest(10)) > 0.9  # all ten that are allowed
    assert share_of_best(forest(0.5)) < 0.8  # five of them


@pytest.mark.parametrize(
    ("constraint", "combines"),
    [
        ("pairwise", True),
        ([["a", "b"]], True),
        ("no_interactions", False),
        ([["a", "x"], ["b", "x"]], False),
    ],
)
def test_combinations_of_categories_obey(constraint, combines):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(size, size=8000) for size in (40, 30, 5))
    X = pd.DataFrame({"a": a, "b": b, "c": c}).astype("category")
    X["x"] = rng.normal(size=8000)
    y = rng.normal(size=(40, 30))[a, b] + X["x"] * c / 4
    model = make(se.GradientBoostingRegressor, combine_categories=True)
    model.set_params(interaction_cst=constraint).fit(X, y)
    trees = model._model.members
    assert trees.encoder.derived
    assert np.isin(trees.columns, list(trees.encoder.derived)).any() == combines
    assert obeys(model, sets_of(constraint, list(X)))
    assert (interaction(model.predict, X, ["a", "b"]) > 1e-9) == combines
    assert interaction(model.predict, X, ["a", "b", "x"]) < 1e-9


@pytest.mark.parametrize(
    "member",
    [
        se.DecisionTreeRegressor(interaction_cst=[["a", "d"], [1, "e"]]),
        se.GradientBoostingRegressor(
            n_estimators=5, interaction_cst=[["a", "d"], [1, "e"]]
        ),
        ensemble.HistGradientBoostingRegressor(
            max_iter=5, interaction_cst=[[0, 3], [1, 4]]
        ),
    ],
)
def test_a_member_on_some_columns_gets_their_sets(member):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 5)), columns=[*"abcde"])
    y = X.sum(axis=1) ** 2
    model = se.BaggingRegressor(member, max_features=3, random_state=0).fit(X, y)
    for pair in combinations("abcde", 2):
        is_allowed = pair in [("a", "d"), ("b", "e")]
        assert (interaction(model.predict, X, pair) > 1e-9) == is_allowed
    for fitted, columns in zip(model, model.estimators_features_, strict=True):
        for places in fitted.interaction_cst:
            assert set(columns[places]) <= {0, 3} or set(columns[places]) <= {1, 4}


def test_names_and_places_agree_in_any_frame():
    pl = pytest.importorskip("polars")
    X, y = table_for(se.GradientBoostingRegressor)
    by_place = make(se.GradientBoostingRegressor, interaction_cst=np.array([[0, 2]]))
    by_place.set_params(monotonic_cst=[0, -1, 0, 0]).fit(X, y)
    frame = pl.DataFrame(X, schema=list("abcd"))
    for table in frame, frame.to_arrow(), pd.DataFrame(X, columns=list("abcd")):
        model = make(se.GradientBoostingRegressor, interaction_cst=[("c", "a")])
        model.set_params(monotonic_cst={"b": -1}).fit(table, y)
        assert_array_equal(answers(model, table), answers(by_place, X))


def test_without_interactions_a_contribution_depends_on_its_column_alone():
    X, risk = loans()
    model = make(se.GradientBoostingRegressor, interaction_cst="no_interactions")
    model.set_params(n_estimators=20).fit(X, risk)
    values = contributions(model, X[:50].assign(income=1.0)).values
    assert np.ptp(values[:, 1]) < 1e-9 < abs(values[0, 1])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("triples", "'interaction_cst' parameter"),
        (["debt", "age"], "interaction_cst must be a sequence.*holds 'debt'"),
        ([0, 1], "interaction_cst must be a sequence"),
        ([[True, False]], "interaction_cst must be a sequence"),
        ([[0.0, 1.5]], "interaction_cst must be a sequence"),
        ([["debt", "wage"]], r"interaction_cst names \['wage'\]"),
        ([[-1, 0, 6]], r"interaction_cst names \[-1, 6\]"),
    ],
)
@each([se.GradientBoostingRegressor, se.RandomForestRegressor])
def test_bad_constraints(cls, given, words):
    with pytest.raises(ValueError, match=words):
        make(cls, interaction_cst=given).fit(*loans(100))


@each([se.GradientBoostingRegressor, se.RandomForestRegressor])
def test_a_warm_start_keeps_its_constraint(cls):
    X, y = loans(300)
    model = make(cls, interaction_cst=OVERLAPPING, warm_start=True).fit(X, y)
    model = pickle.loads(pickle.dumps(model)).set_params(n_estimators=7).fit(X, y)
    assert obeys(model, sets_of(OVERLAPPING, NAMES))
    with pytest.raises(ValueError, match=r"warm_start keeps .* interaction_cst"):
        model.set_params(n_estimators=9, interaction_cst="pairwise").fit(X, y)
