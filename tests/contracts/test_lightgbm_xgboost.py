"""The tables of doc/from_lightgbm.rst. A row's test is named after its first name."""

import doctest
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm_xgboost_helpers import (
    COUNTS,
    LABELS,
    N_ROWS,
    NUMBERS,
    WEIGHTS,
    X,
    assert_close,
    assert_differs,
    assert_refused,
    assert_same,
    assert_unknown,
    lgbm,
    lightgbm,
    ours,
    xgb,
    xgboost,
)
from scipy import sparse

import skensemble as se

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "doc/from_lightgbm.rst").read_text("utf-8")
FIRST_HESSIANS = N_ROWS * LABELS.var()


def test_each_row_has_a_test():
    tables = re.findall(r"^\.\. list-table::\n(?:(?: .*)?\n)+", PAGE, re.M)
    rows = [row for table in tables for row in table.split("   * -")[2:]]
    names = [re.search(r"\w[\w ]*", row)[0].lower().replace(" ", "_") for row in rows]
    assert len(set(names)) == len(names) >= 24
    files = HERE.glob("test_lightgbm_xgboost*.py")
    source = "".join(path.read_text("utf-8") for path in files)
    assert [name for name in names if f"\ndef test_{name}(" not in source] == []


def test_their_defaults():
    page = {}
    for example in doctest.DocTestParser().get_examples(PAGE):
        if example.source.startswith(("all_data", "like_")):
            exec(example.source, page)
    for like, task, library in [
        (page["like_lightgbm"], "LGBM", lightgbm),
        (page["like_xgboost"], "XGB", xgboost),
    ]:
        theirs = getattr(library, f"{task}Regressor")(n_jobs=1).fit(X, NUMBERS)
        assert_same(se.GradientBoostingRegressor(**like).fit(X, NUMBERS), theirs)
        theirs = getattr(library, f"{task}Classifier")(n_jobs=1).fit(X, LABELS)
        model = se.GradientBoostingClassifier(**like).fit(X, LABELS)
        gaps = abs(model.predict_proba(X) - theirs.predict_proba(X))
        assert 1e-3 < gaps.mean() < 0.05


def test_n_estimators():
    settings = {"n_estimators": 12, "learning_rate": 0.05}
    assert_same(ours(**settings), lgbm(**settings), xgb(**settings))
    for k in 3, 4:
        y, factor = np.digitize(NUMBERS, range(k - 1)), k / (2 * (k - 1))
        assert_same(
            ours(y, learning_rate=0.3 * factor, l2_regularization=4 * factor),
            xgb(y, learning_rate=0.3, reg_lambda=4),
        )


def test_max_depth():
    assert_same(ours(max_depth=2), lgbm(max_depth=2), xgb(max_depth=2))
    assert_same(
        ours(max_depth=None, min_samples_leaf=20),
        lgbm(max_depth=-1, min_child_samples=20, num_leaves=100),
        xgb(max_depth=0, min_child_weight=20),
    )
    assert_refused("max_depth", -1)
    assert_refused("max_depth", 0)


def test_num_leaves():
    model = ours(max_depth=None, max_leaf_nodes=6)
    best_first = xgb(max_depth=0, max_leaves=6, grow_policy="lossguide")
    assert_same(model, lgbm(max_depth=-1, num_leaves=6), best_first)
    assert_differs(model, xgb(max_depth=0, max_leaves=6))
    assert_refused("max_leaf_nodes", 0)


def test_min_child_samples():
    assert_same(ours(min_samples_leaf=100), lgbm(min_child_samples=100))

    def smallest(leaves):
        return min(np.unique(each, return_counts=True)[1].min() for each in leaves.T)

    model = ours(LABELS, min_samples_leaf=100)
    theirs = lgbm(LABELS, min_child_samples=100)
    assert smallest(model.apply(X)[..., 0]) >= 100
    assert smallest(theirs.predict(X, pred_leaf=True)) < 100


def test_min_child_weight():
    model = ours(min_weight_fraction_leaf=100 / N_ROWS)
    assert_same(model, lgbm(min_child_weight=100), xgb(min_child_weight=100))
    assert_differs(model, ours())
    for n, check in (1, assert_same), (20, assert_differs):
        check(
            ours(LABELS, n_estimators=n, min_weight_fraction_leaf=25 / FIRST_HESSIANS),
            lgbm(LABELS, n_estimators=n, min_child_weight=25),
            xgb(LABELS, n_estimators=n, min_child_weight=25),
        )


def test_min_split_gain():
    model = ours(min_impurity_decrease=30 / N_ROWS)
    assert_same(model, lgbm(min_split_gain=30), xgb(gamma=30))
    assert_differs(model, ours())
    fit = {"sample_weight": WEIGHTS}
    model = ours(fit=fit, min_impurity_decrease=30 / WEIGHTS.sum())
    assert_same(model, xgb(fit=fit, gamma=30))
    for n, check in (1, assert_same), (20, assert_differs):
        check(
            ours(LABELS, n_estimators=n, min_impurity_decrease=8 / FIRST_HESSIANS),
            xgb(LABELS, n_estimators=n, gamma=8),
        )
    with pytest.raises(ValueError, match="min_impurity_decrease"):
        ours(LABELS, gamma=5)


def test_reg_lambda():
    for y in NUMBERS, LABELS:
        assert_same(
            ours(y, max_depth=2, l2_regularization=9, l1_regularization=2),
            lgbm(y, max_depth=2, reg_lambda=9, reg_alpha=2),
            xgb(y, max_depth=2, reg_lambda=9, reg_alpha=2),
        )
    for loss, objective, unit in [
        ("poisson", "count:poisson", COUNTS.mean()),
        ("tweedie", "reg:tweedie", COUNTS.mean() ** 0.5),
    ]:
        penalties = {"l2_regularization": 90 / unit, "l1_regularization": 9 / unit}
        assert_same(
            ours(COUNTS, loss=loss, **penalties),
            xgb(
                COUNTS,
                objective=objective,
                max_delta_step=0,
                reg_lambda=90,
                reg_alpha=9,
            ),
        )
    with pytest.raises(ValueError, match="l1_regularization"):
        ours(alpha=0.5)


def test_subsample():
    assert_same(ours(subsample=1.0), lgbm(subsample=0.5))
    model = ours(subsample=0.5, random_state=0)
    theirs = lgbm(subsample=0.5, subsample_freq=1)
    assert_differs(model, theirs, xgb(subsample=0.5))
    assert {tree.tree_.n_node_samples[0] for tree in model.estimators_.flat} == {500}
    nodes = theirs.booster_.trees_to_dataframe()
    assert nodes[nodes.node_depth == 1]["count"].between(450, 550).all()


def columns_per_tree(model):
    if hasattr(model, "estimators_"):
        columns = [tree.tree_.feature for tree in model.estimators_.flat]
        return max(len(set(each[each >= 0])) for each in columns)
    if hasattr(model, "booster_"):
        nodes = model.booster_.trees_to_dataframe()
        return nodes.groupby("tree_index").split_feature.nunique().max()
    nodes = model.get_booster().trees_to_dataframe().query("Feature != 'Leaf'")
    return nodes.groupby("Tree").Feature.nunique().max()


def test_feature_fraction_bynode():
    assert_same(ours(max_features=1.0), xgb(colsample_bynode=1))
    model = ours(max_features=0.25, random_state=0)
    assert_same(model, ours(max_features=1, random_state=0))
    for each in model, lgbm(feature_fraction_bynode=0.25), xgb(colsample_bynode=0.25):
        assert columns_per_tree(each) > 1
        assert_differs(each, ours())


def test_colsample_bytree():
    assert_unknown("colsample_bytree", "colsample_bylevel")
    assert columns_per_tree(lgbm(colsample_bytree=0.5)) == 2
    assert columns_per_tree(xgb(colsample_bytree=0.5)) == 2
    assert columns_per_tree(ours(max_features=0.5, random_state=0)) > 2


def test_max_bin():
    assert_same(ours(max_bins=100), lgbm(max_bin=100), xgb(max_bin=100))
    column = NUMBERS[:, None]
    models = ours(X=column, max_bins=4), lgbm(X=column, max_bin=4)
    models += (xgb(X=column, max_bin=4),)
    assert max(len(set(model.predict(column))) for model in models) == 4
    assert_differs(*models, X=column)
    assert_refused("max_bins", 256)
    assert_unknown("max_bin")


def test_max_delta_step():
    assert_unknown("max_delta_step")
    rare = (X[:, :2] == 0).all(axis=1).astype(int)
    settings = {"n_estimators": 1, "max_depth": 2}
    model = ours(rare, **settings)
    assert_same(model, lgbm(rare, max_delta_step=8, **settings))
    assert_same(model, xgb(rare, max_delta_step=8, **settings))
    assert_differs(model, lgbm(rare, **settings), xgb(rare, **settings))


def test_monotone_constraints():
    signs = 1, -1, 1, 0
    for depth, check in (2, assert_same), (5, assert_differs):
        model = ours(max_depth=depth, monotonic_cst=signs)
        settings = {"max_depth": depth, "monotone_constraints": signs}
        check(model, lgbm(**settings), xgb(**settings))
        for step in np.diag(signs):
            assert (model.predict(X + step) >= model.predict(X) - 1e-12).all()
    assert_refused("monotonic_cst", "(1,-1,1,0)")


def test_interaction_constraints():
    sets = [[0, 2], [1, 3]]
    model = ours(n_estimators=20, interaction_cst=sets[:1])
    assert_same(
        model,
        lgbm(n_estimators=20, interaction_constraints=sets),
        xgb(n_estimators=20, interaction_constraints=str(sets)),
    )
    assert not lgbm(interaction_constraints=sets[:1]).feature_importances_[1::2].any()
    alone = xgb(n_estimators=20, interaction_constraints=str(sets[:1]))
    assert_same(ours(n_estimators=20, interaction_cst=[[0, 2], [1], [3]]), alone)
    assert_differs(model, alone)
    assert_refused("interaction_cst", str(sets))


CODES = np.array([3, 0, 5, 1, 4, 2])[X.astype(int)]
UNSMOOTHED = {"cat_smooth": 0, "cat_l2": 0, "min_data_per_group": 1}


def test_categorical_feature():
    model = ours(X=CODES, categorical_features=[0, 2])
    theirs = lgbm(X=CODES, fit={"categorical_feature": [0, 2]}, **UNSMOOTHED)
    assert_same(model, theirs, X=CODES)
    frame = pd.DataFrame(CODES, columns=list("abcd"))
    frame = frame.astype({"a": "category", "c": "category"})
    assert_same(ours(X=frame), xgb(X=frame, enable_categorical=True), X=frame)


def test_cat_smooth():
    assert_unknown("cat_smooth", "cat_l2", "max_cat_to_onehot")
    model = ours(X=CODES, categorical_features=[0, 2])
    assert_differs(model, lgbm(X=CODES, fit={"categorical_feature": [0, 2]}), X=CODES)


def test_zero_as_missing():
    assert_unknown("zero_as_missing", "missing")
    centred = X - 2
    holes = np.where(centred == 0, np.nan, centred)
    model, stored = ours(X=holes), sparse.csr_matrix(centred)
    assert_same(model, lgbm(X=holes), xgb(X=holes), X=holes)
    assert_close(model.predict(holes), xgb(X=centred, missing=0).predict(centred))
    theirs = lgbm(X=centred, zero_as_missing=True, max_depth=2)
    assert_close(ours(X=holes, max_depth=2).predict(holes), theirs.predict(centred))
    assert_close(model.predict(holes), xgb(X=stored).predict(stored))
    assert_close(ours(X=stored).predict(stored), ours().predict(X))


def test_a_first_missing_value_at_prediction():
    column = X[:, :1]
    y, rows = 1.0 * (column[:, 0] > 0), np.array([[np.nan], [0], [5]])
    missing, _, common = ours(y, X=column).predict(rows)
    assert missing == common
    missing, zero, common = lgbm(y, X=column).predict(rows)
    assert missing == zero != common


def test_lightgbm_drops_a_column_that_gains_nothing_higher_up():
    table = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    y = 4 * table[:, 0] + (table[:, 0] != table[:, 1])
    model = ours(y, X=table, n_estimators=1)
    assert_same(model, xgb(y, X=table, n_estimators=1), X=table)
    assert model.feature_importances_[1] > 0
    assert lgbm(y, X=table, n_estimators=1).feature_importances_[1] == 0


def test_boosting_type():
    assert_unknown("boosting_type", "linear_tree")
    assert_unknown("booster", "tree_method", "num_parallel_tree")
    assert_same(ours(), lgbm(boosting_type="gbdt"), xgb(tree_method="hist"))
