"""Categories of many levels: as good as codes, with no leak and no stale trust."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ALL,
    BALANCED,
    CLASSIFIERS,
    ON_ENGINE,
    answers,
    each,
    make,
    make_out_of_bag,
    our_tree,
    sized,
    takes,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

import skensemble as se
from skensemble.inspection import contributions, export_text, oob_permutation_importance

Forest = se.BalancedRandomForestClassifier
RANKERS = [*BALANCED, se.RandomForestClassifier, se.GradientBoostingClassifier]


def shops(n_rows=8000, n_levels=400, effect=1.5, episode=None, seed=0):
    """With `episode`, each shop's effect changes after so many rows."""
    rng = np.random.default_rng(seed)
    levels, x = rng.integers(0, n_levels, n_rows), rng.normal(size=(n_rows, 2))
    periods = 0
    if episode:
        periods = (
            np.arange(n_rows) + rng.integers(0, episode, n_levels)[levels]
        ) // episode
    effects = np.random.default_rng(99).normal(size=(n_levels, 40))[levels, periods]
    y = rng.random(n_rows) < expit(effect * effects + x[:, 0] - 3.5)
    names = [f"shop{level:04}" for level in levels]
    return pd.DataFrame({"a": x[:, 0], "shop": pd.Categorical(names), "b": x[:, 1]}), y


def lead_over_codes(model, X, y, train, test):
    """In average precision."""
    scores = [
        average_precision_score(
            y[test],
            model.fit(Z.iloc[train], y[train]).predict_proba(Z.iloc[test])[:, 1],
        )
        for Z in (X, X.assign(shop=X["shop"].cat.codes))
    ]
    return scores[0] - scores[1]


EARLY, LATE = np.arange(8000), np.arange(8000, 16_000)


@each(RANKERS)
def test_lasting_effects_beat_the_codes(cls):
    X, y = shops(16_000)
    assert lead_over_codes(cls(random_state=0), X, y, EARLY, LATE) > 0.015


@pytest.mark.parametrize("key", ["shop", "class"])
def test_a_sorted_table_is_learnt_as_well(key):
    X, y = shops(16_000)
    order = np.argsort(
        (X["shop"].cat.codes if key == "shop" else y)[:8000], kind="stable"
    )
    assert lead_over_codes(Forest(random_state=0), X, y, order, LATE) > 0.05


@each([Forest, se.RUSBoostClassifier, se.GradientBoostingClassifier])
@pytest.mark.parametrize("time", ["rows", "dates"])
def test_levels_that_go_stale_are_not_trusted(cls, time):
    X, y = shops(16_000, effect=2.5, episode=2500)
    train = EARLY
    if time == "dates":
        X["day"] = pd.Timestamp("2024") + pd.to_timedelta(np.arange(16_000), unit="h")
        train = np.random.default_rng(0).permutation(EARLY)
    assert lead_over_codes(cls(random_state=0), X, y, train, LATE) > -0.01


def test_few_levels_of_noise_do_no_more_harm_than_their_codes():
    leads = [
        lead_over_codes(
            Forest(random_state=0),
            *shops(6000, 30, effect=0, seed=seed),
            np.arange(1000),
            np.arange(1000, 6000),
        )
        for seed in range(4)
    ]
    assert np.mean(leads) > -0.005


@each(BALANCED)
def test_only_the_risky_levels_are_flagged(cls):
    levels = np.random.default_rng(0).permutation(np.arange(15_000) % 500)
    y = (levels % 50 == 7) & (np.random.default_rng(1).random(15_000) < 0.7)
    X = pd.DataFrame({"terminal": [f"t{level}" for level in levels]})
    model = cls(random_state=0).fit(X, y)
    assert model.predict(X)[levels % 50 != 7].mean() < 0.02
    assert model.predict(X)[levels % 50 == 7].mean() > 0.85


@each(ON_ENGINE)
@pytest.mark.parametrize("n_levels", [6, 20, 300])
def test_what_training_never_saw_is_not_flagged(cls, n_levels):
    """Half of a balanced bag is in the risky sixth of the shops."""
    rng = np.random.default_rng(0)
    levels, x = rng.integers(0, n_levels, 6000), rng.normal(size=6000)
    y = rng.random(6000) < np.where((levels % 6 == 0) | (x > 1.8), 0.4, 0.001)
    X = pd.DataFrame({"shop": [f"s{level}" for level in levels], "x": x})
    weight = {"class_weight": "balanced"} if takes(cls, "class_weight") else {}
    model = cls(random_state=0, **weight).fit(X, y)
    x = np.r_[np.tile(np.linspace(-1, 1, 20), 2), [np.nan] * 20]
    unseen = pd.DataFrame({"shop": np.repeat(["new", None, None], 20), "x": x})
    risks = answers(model, unseen).reshape(3, 20, -1)[..., -1].mean(axis=1)
    assert risks.max() < (0.4 if cls in CLASSIFIERS else 0.2)


def test_an_under_sampled_booster_sends_unseen_values_with_the_real_rows():
    rng = np.random.default_rng(0)
    x = rng.random((5000, 1))
    y = rng.random(5000) < np.where(x[:, 0] < 0.2, 0.1, 0.001)
    model = se.GradientBoostingClassifier(sampling_strategy=1.0, random_state=0)
    assert model.fit(x, y).predict_proba([[np.nan]])[0, 1] < 0.2


@each(ALL)
@pytest.mark.parametrize("n_levels", [8, 100, 300])
def test_a_new_level_does_not_follow_risky_missing_values(cls, n_levels):
    X, y = shops(3000, n_levels, effect=0.5)
    X.loc[::12, "shop"], y[::12] = None, True
    model, rows = make(cls).fit(X, y), X.assign(a=0.0)[:100]
    missing, blank, new = (
        answers(model, rows.assign(shop=level)).reshape(100, -1)[:, -1]
        for level in (None, "", "new")
    )
    assert_array_equal(blank, missing)
    assert missing.mean() > new.mean() + 0.2


@each([Forest, se.RandomForestClassifier, se.EasyEnsembleClassifier])
def test_out_of_bag_scores_do_not_see_their_own_rows(cls):
    X, y = shops(16_000, 1500)
    weights = np.arange(8000) % 10 > 0
    model = make_out_of_bag(cls, n_estimators=40).fit(X[:8000], y[:8000], weights)
    fresh = roc_auc_score(y[8000:], model.predict_proba(X[8000:])[:, 1])
    own = model.oob_decision_function_[weights, 1]
    assert roc_auc_score(y[:8000][weights], own) == pytest.approx(fresh, abs=0.03)

    found = oob_permutation_importance(model, X[:8000], y[:8000], random_state=0)
    assert found.baseline_score == pytest.approx(fresh, abs=0.03)
    shuffled = X[8000:].assign(shop=X["shop"][8000:].to_numpy()[::-1])
    fall = fresh - roc_auc_score(y[8000:], model.predict_proba(shuffled)[:, 1])
    assert_allclose(found.importances_mean[1:], [fall, 0], atol=0.04)


def test_calibration_holds_on_new_rows():
    X, y = shops(20_000, 1500)
    model = se.CalibratedEnsembleClassifier(Forest(random_state=0), min_recall=0.6)
    alerts = model.fit(X[:10_000], y[:10_000]).predict(X[10_000:])
    assert y[10_000:][alerts].mean() == pytest.approx(
        model.held_out_precision_, abs=0.04
    )
    assert alerts[y[10_000:]].mean() == pytest.approx(0.6, abs=0.07)


def test_a_sampler_that_makes_rows_does_not_leak():
    over_sampling = pytest.importorskip("imblearn.over_sampling")
    X, y = shops(4000, 200)
    model = make(se.ResampleBoostClassifier, sampler=over_sampling.SMOTENC(["shop"]))
    assert lead_over_codes(model, X, y, EARLY[:2000], EARLY[2000:4000]) > -0.05


def test_the_tree_that_is_shown_is_the_tree_that_predicts():
    X, y = shops()
    X.loc[::9, "shop"] = None
    tree = se.DecisionTreeClassifier(max_depth=5).fit(X, y)
    view, levels = tree.tree_, X["shop"].cat.categories
    rows = shops(300, 450, seed=1)[0].astype({"shop": object})
    rows.loc[::9, "shop"] = None
    for row, expected in zip(rows.to_numpy(), tree.predict_proba(rows), strict=True):
        node = 0
        while view.children_left[node] >= 0:
            cell = row[view.feature[node]]
            if node in view.split_levels:
                place = levels.get_loc(cell) if cell in levels else len(levels)
                is_listed = cell is not None and place in view.split_levels[node]
                goes_left = is_listed != view.missing_go_to_left[node]
            else:
                goes_left = cell <= view.threshold[node]
            node = (view.children_left if goes_left else view.children_right)[node]
        assert_allclose(view.value[node, 0], expected)
    assert "shop in {'shop" in export_text(tree)


def test_the_encodings_of_a_category_share_one_shapley_value():
    """With two columns, a value is the mean gain from knowing it first and last."""
    X, y = shops()
    X = X[["a", "shop"]]
    tree = se.DecisionTreeClassifier(max_depth=6).fit(X, y)
    view, rows = tree.tree_, X[:20]
    sizes = view.weighted_n_node_samples

    def mean(node, a):
        """Over the shops, and over `a` too if that is None."""
        left, right = view.children_left[node], view.children_right[node]
        if left < 0:
            return view.value[node, 0, 1]
        share = sizes[left] / sizes[node]
        if view.feature[node] == 0 and a is not None:
            share = a <= view.threshold[node]
        return share * mean(left, a) + (1 - share) * mean(right, a)

    def mean_of_shop(node, place):
        left, right = view.children_left[node], view.children_right[node]
        if left < 0:
            return view.value[node, 0, 1]
        share = sizes[left] / sizes[node]
        if node in view.split_levels:
            share = (place in view.split_levels[node]) != view.missing_go_to_left[node]
        return share * mean_of_shop(left, place) + (1 - share) * mean_of_shop(
            right, place
        )

    first = [mean_of_shop(0, place) - mean(0, None) for place in rows["shop"].cat.codes]
    last = tree.predict_proba(rows)[:, 1] - [mean(0, a) for a in rows["a"]]
    assert_allclose(
        contributions(tree, rows).values[:, 1], (first + last) / 2, atol=1e-9
    )
    assert tree.feature_importances_.shape == (2,)


@each(taking("warm_start"))
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_warm_start_gives_the_same_model(cls, is_stored):
    X, y = shops(2000, 100)
    X["kind"] = np.random.default_rng(0).choice(list("pqrstu"), 2000)
    small = {"estimator": our_tree(cls, max_depth=2)} if takes(cls, "estimator") else {}
    small |= {"max_depth": 2} if takes(cls, "max_depth") else {}
    model = make(cls, n_estimators=1, warm_start=True, **small).fit(X, y)
    model = pickle.loads(pickle.dumps(model)) if is_stored else model
    model.set_params(**sized(cls, 6)).fit(X, y)
    at_once = make(cls, n_estimators=6, **small).fit(X, y)
    assert_array_equal(answers(model, X), answers(at_once, X))


@each([Forest, se.SMOTEBaggingClassifier, se.GradientBoostingClassifier])
@pytest.mark.parametrize("n_levels", [6, 60, 300])
def test_a_warm_start_on_other_rows_keeps_the_first_trees(cls, n_levels):
    (X, y), (Z, z) = shops(3000, n_levels), shops(3000, n_levels + 20, seed=1)
    model = make(cls, warm_start=True).fit(X, y)
    before = [answers(tree, Z) for tree in np.ravel(list(model))]
    model = pickle.loads(pickle.dumps(model.set_params(n_estimators=9).fit(Z, z)))
    assert_array_equal([answers(tree, Z) for tree in np.ravel(list(model))[:5]], before)
    assert roc_auc_score(z, model.predict_proba(Z)[:, 1]) > 0.75


@each([cls for cls in ALL if not cls.__name__.startswith("DecisionTree")])
def test_a_stored_model_holds_no_identifiers(cls):
    X, y = shops(600, 50)
    X["name"] = [f"person {row}" for row in range(600)]
    X["constant"] = "the same secret"
    parameters = {"max_features": None} if takes(cls, "criterion") else {}
    model = make(cls, **parameters).fit(X, y)
    stored = pickle.dumps(model)
    assert b"person" not in stored
    if cls is not se.AutoEnsembleClassifier:  # Its linear member gives that a slope.
        assert b"secret" not in stored
    assert_array_equal(answers(pickle.loads(stored), X), answers(model, X))


def test_an_unused_level_is_left_out_but_still_told_from_its_other_spelling():
    X = pd.DataFrame({"land": ["us", "US", "france", "spain", "italy"] * 20})
    tree = se.DecisionTreeClassifier().fit(X, X["land"] == "us")
    stored = pickle.dumps(tree)
    assert b"spain" not in stored
    assert_array_equal(pickle.loads(stored).predict(X), X["land"] == "us")


def test_stored_forests_of_one_table_can_be_merged():
    X, y = shops(2000, 6, effect=1)
    first, second = (
        pickle.loads(pickle.dumps(Forest(1, max_depth=2, random_state=s).fit(X, y)))
        for s in (0, 3)
    )
    expected = (first.predict_proba(X) + second.predict_proba(X)) / 2
    first.estimators_ += second.estimators_
    assert_allclose(first.predict_proba(X), expected)


def precision_on(model, X, y, new, truth, weights=None):
    risks = model.fit(X, y, weights).predict_proba(new)[:, 1]
    return average_precision_score(truth, risks)


@each([Forest, se.RUSBoostClassifier, se.GradientBoostingClassifier])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_new_customers_are_judged_by_the_other_columns(cls, is_sorted):
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    y = rng.random(4000) < expit(1.5 * x - 3)
    rows = np.arange(1500).repeat(5)
    rows = rows if is_sorted else rng.permutation(rows)
    X = pd.DataFrame({"customer": [f"c{row}" for row in range(4000)], "x": x})
    visits = X.iloc[rows].assign(x=rng.normal(x[rows], 0.3))
    model = cls(random_state=0).fit(visits, y[rows])
    risks = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y[1500:], risks[1500:]) > 0.7
    assert risks[1500:].mean() > 0.5 * y.mean()
    assert np.mean((risks[:1500] > 0.5) == y[:1500]) > 0.99


@each([Forest, se.RUSBoostClassifier, se.GradientBoostingClassifier])
@pytest.mark.parametrize("copied", ["all", "rare"])
def test_copies_of_a_row_do_not_leak_its_label(cls, copied):
    X, y = shops(12_000, n_levels=2000, effect=0)
    again = np.arange(4000) if copied == "all" else np.flatnonzero(y[:4000]).repeat(4)
    train = np.random.default_rng(0).permutation(np.r_[np.arange(4000), again])
    test = np.arange(4000, 12_000)
    assert lead_over_codes(cls(random_state=0), X, y, train, test) > -0.02


@each([Forest, se.GradientBoostingClassifier])
def test_an_aggregated_table_is_learnt_about_as_well_as_its_rows(cls):
    X, y = shops(40_000, n_levels=300)
    X, model = X[["shop"]].assign(a=X["a"].round()), cls(random_state=0)
    new = X[30_000:], y[30_000:]
    X, y = X[:30_000], y[:30_000]
    counts = X.assign(y=y).value_counts(sort=False).loc[lambda n: n > 0].reset_index()
    aggregated = precision_on(model, counts[[*X]], counts["y"], *new, counts["count"])
    assert aggregated > precision_on(model, X, y, *new) - 0.03


def test_rare_rows_that_are_listed_by_shop_keep_their_effect():
    X, y = shops(16_000)
    order = np.lexsort((X["shop"].cat.codes[:8000] * y[:8000], y[:8000]))
    model, new = Forest(random_state=0), (X[8000:], y[8000:])
    listed = precision_on(model, X.iloc[order], y[order], *new)
    assert listed > precision_on(model, X[:8000], y[:8000], *new) - 0.03


def test_the_rarest_of_many_classes_gets_a_statistic():
    rng = np.random.default_rng(0)
    levels, y = rng.integers(400, size=8000), rng.integers(14, size=8000)
    X = pd.DataFrame({"shop": pd.Categorical(levels), "x": rng.normal(y)})
    y[levels % 40 == 7] = 14
    model = se.RUSBoostClassifier(random_state=0).fit(X[:6000], y[:6000])
    risks = model.predict_proba(X[6000:])[:, 14]
    assert average_precision_score(y[6000:] == 14, risks) > 0.95


def test_names_stay_out_also_if_a_missing_name_is_risky():
    rng = np.random.default_rng(0)
    is_missing = rng.random(2000) < 0.1
    names = pd.Series([f"person {row}" for row in range(2000)]).mask(is_missing)
    y = rng.random(2000) < np.where(is_missing, 0.5, 0.05)
    model = make(Forest).fit(pd.DataFrame({"name": names}), y)
    assert b"person" not in pickle.dumps(model)


@pytest.mark.parametrize("word", ["None", "NA", "?", ""])
def test_a_level_that_spells_a_blank_survives_storage(word):
    X = pd.DataFrame({"harm": np.tile([word, word, "minor", "major", None], 40)})
    y = np.tile([0, 0, 0, 1, 1], 40)
    model = pickle.loads(pickle.dumps(make(Forest).fit(X, y)))
    assert_array_equal(model.predict(X), y)


def test_the_reported_recall_holds_on_new_rows():
    gaps = []
    for seed in range(4):
        X, y = shops(26_000, n_levels=300, seed=seed)
        X = X[["shop"]]
        model = se.CalibratedEnsembleClassifier(Forest(50), min_recall=0.7)
        model.set_params(random_state=0, estimator__random_state=0)
        alerts = model.fit(X[:6000], y[:6000]).predict(X[6000:])
        gaps.append(model.held_out_recall_ - alerts[y[6000:]].mean())
    assert np.mean(gaps) < 0.03
