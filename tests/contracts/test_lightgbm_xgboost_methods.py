"""The rows of doc/from_lightgbm.rst on running a fit and using the model."""

import pickle

import numpy as np
import pytest
from lightgbm_xgboost_helpers import (
    AMOUNTS,
    LABELS,
    LABELS_VAL,
    NUMBERS_VAL,
    WEIGHTS,
    X_VAL,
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
from sklearn.metrics import make_scorer, mean_absolute_error

from skensemble._parallel import count_jobs
from skensemble.inspection import contributions

pytestmark = pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")

VAL = {"X_val": X_VAL, "y_val": LABELS_VAL}
EVAL_SET = {"eval_set": [(X_VAL, LABELS_VAL)]}


def history(model, metric):
    [scores] = model.evals_result_.values()
    return np.array(scores[metric])


def test_random_state():
    for fit in lgbm, xgb:
        assert_same(fit(colsample_bynode=0.5), fit(colsample_bynode=0.5))
    assert_differs(ours(subsample=0.5), ours(subsample=0.5))
    assert_same(*(ours(subsample=0.5, random_state=1) for _ in range(2)))


def test_n_jobs(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert (count_jobs(type(ours())().n_jobs), count_jobs(-1)) == (1, 4)
    assert_same(ours(n_jobs=-1), lgbm(), xgb())
    assert_refused("n_jobs", 0)


def test_verbose(capsys):
    ours()
    assert capsys.readouterr() == ("", "")
    ours(verbose=1)
    assert "/5" in "".join(capsys.readouterr())
    assert_refused("verbose", -1)
    assert_unknown("verbosity")


def test_device():
    assert_unknown("device")


def test_sample_weight():
    fit = {"sample_weight": WEIGHTS}
    model = ours(fit=fit, l2_regularization=9)
    assert_same(model, lgbm(fit=fit, reg_lambda=9), xgb(fit=fit, reg_lambda=9))
    small = {"sample_weight": WEIGHTS / 10}
    model = ours(fit=small, l2_regularization=9)
    assert_differs(model, lgbm(fit=small, reg_lambda=9), xgb(fit=small, reg_lambda=9))
    fit = {"sample_weight": WEIGHTS / WEIGHTS.mean()}
    assert_same(model, xgb(fit=fit, reg_lambda=9))


def test_init_score():
    offset = np.log(WEIGHTS)
    model = ours(LABELS, {"offset": offset}, init="zero")
    assert_same(model.without_offset(), lgbm(LABELS, {"init_score": offset}))
    assert_close(
        model.predict_proba(X, offset=offset),
        xgb(LABELS, {"base_margin": offset}).predict_proba(X, base_margin=offset),
    )
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)


def test_eval_set():
    losses = -ours(LABELS, VAL).validation_score_
    assert_close(losses, history(lgbm(LABELS, EVAL_SET), "binary_logloss"))
    assert_close(losses, history(xgb(LABELS, EVAL_SET), "logloss"))
    theirs = lgbm(LABELS, {"eval_X": X_VAL, "eval_y": LABELS_VAL})
    assert_close(losses, history(theirs, "binary_logloss"))
    assert_unknown("eval_set")


def test_eval_sample_weight():
    offset, other = np.log(WEIGHTS), np.log(WEIGHTS[::-1])
    fit = {"offset": offset, "sample_weight_val": WEIGHTS, "offset_val": other}
    losses = -ours(LABELS, VAL | fit, init="zero").validation_score_
    fit = {
        "init_score": offset,
        "eval_sample_weight": [WEIGHTS],
        "eval_init_score": [other],
    }
    assert_close(losses, history(lgbm(LABELS, EVAL_SET | fit), "binary_logloss"))
    fit = {
        "base_margin": offset,
        "sample_weight_eval_set": [WEIGHTS],
        "base_margin_eval_set": [other],
    }
    assert_close(losses, history(xgb(LABELS, EVAL_SET | fit), "logloss"))


def test_eval_metric():
    model = ours(LABELS, VAL, scoring=["roc_auc", "neg_log_loss"], class_weight={1: 3})
    theirs = lgbm(LABELS, EVAL_SET | {"eval_metric": "auc"}, class_weight={1: 3})
    scores = model.validation_scores_
    assert_close(scores["roc_auc"], history(theirs, "auc"))
    assert_close(-scores["neg_log_loss"], history(theirs, "binary_logloss"))
    scorer = make_scorer(mean_absolute_error, greater_is_better=False)
    model = ours(fit={"X_val": X_VAL, "y_val": NUMBERS_VAL}, scoring=scorer)
    theirs = xgb(
        fit={"eval_set": [(X_VAL, NUMBERS_VAL)]}, eval_metric=mean_absolute_error
    )
    assert_close(-model.validation_score_, history(theirs, "mean_absolute_error"))
    with pytest.raises(ValueError, match="'auc' is not a valid scoring"):
        ours(LABELS, VAL, scoring="auc")


def stopped(scoring=None, first=None, second=None):
    """Each library with early stopping, and its own names for the scores."""
    shared = {"n_estimators": 100, "max_depth": 2}
    return (
        ours(LABELS, VAL, n_iter_no_change=3, tol=0, scoring=scoring, **shared),
        lgbm(LABELS, EVAL_SET, early_stopping_round=3, metric=first, **shared),
        xgb(LABELS, EVAL_SET, early_stopping_rounds=3, eval_metric=second, **shared),
    )


def test_early_stopping_round():
    by_loss, first, second = stopped(
        ["neg_log_loss", "accuracy"], "binary_logloss", ["error", "logloss"]
    )
    assert_same(by_loss, first, second)
    by_errors, first, second = stopped(
        ["accuracy", "neg_log_loss"],
        ["binary_logloss", "binary_error"],
        ["logloss", "error"],
    )
    assert_same(by_errors, first, second)
    assert len(by_errors) < len(by_loss) < 100


def test_callbacks():
    seen, expected = [], {}
    ours(LABELS, VAL | {"callback": lambda _, scores: seen.append(-scores["neg_loss"])})
    recorder = lightgbm.record_evaluation(expected)
    lgbm(LABELS, EVAL_SET | {"callbacks": [recorder]})
    assert_close(seen, expected["valid_0"]["binary_logloss"])
    for theirs in [recorder], recorder, xgboost.callback.EarlyStopping(rounds=3):
        with pytest.raises(TypeError, match=r"(?i)callback"):
            ours(LABELS, VAL | {"callback": theirs})


def test_init_model():
    model = ours(LABELS, warm_start=True).set_params(n_estimators=8).fit(X, LABELS)
    assert_same(
        model,
        lgbm(LABELS, {"init_model": lgbm(LABELS)}, n_estimators=3),
        xgb(LABELS, {"xgb_model": xgb(LABELS)}, n_estimators=3),
    )


def test_num_iteration():
    found = ours().first_rounds(2).predict(X)
    assert_close(found, lgbm().predict(X, num_iteration=2))
    assert_close(found, xgb().predict(X, iteration_range=(0, 2)))


def test_raw_score():
    found = ours(LABELS).decision_function(X)
    assert_close(found, lgbm(LABELS).predict(X, raw_score=True))
    assert_close(found, xgb(LABELS).predict(X, output_margin=True))
    found = np.log(ours(AMOUNTS, loss="gamma").predict(X))
    assert_close(found, lgbm(AMOUNTS, objective="gamma").predict(X, raw_score=True))


def test_pred_leaf():
    found = ours().apply(X)
    for leaves in lgbm().predict(X, pred_leaf=True), xgb().apply(X):
        assert (found != leaves).any()
        for own, other in zip(found.T, leaves.T, strict=True):
            pairs = set(zip(own, other, strict=True))
            assert len(pairs) == len(set(own)) == len(set(other))


def test_pred_contrib():
    def table(model):
        found = contributions(model, X)
        return np.column_stack([found.values, found.base_values])

    assert_close(table(ours()), lgbm().predict(X, pred_contrib=True))
    found, booster = table(ours(LABELS)), xgb(LABELS).get_booster()
    assert_close(found, booster.predict(xgboost.DMatrix(X), pred_contribs=True))
    assert abs(found - lgbm(LABELS).predict(X, pred_contrib=True)).max() > 0.01


def test_feature_importances_():
    def shares(model):
        return model.feature_importances_ / model.feature_importances_.sum()

    found = ours(LABELS).feature_importances_
    assert_close(found, shares(lgbm(LABELS, importance_type="gain")))
    assert_close(found, shares(xgb(LABELS, importance_type="total_gain")))
    for default in lgbm(LABELS), xgb(LABELS):
        assert abs(found - shares(default)).max() > 0.01
    assert_unknown("importance_type")


def test_best_iteration_():
    model, first, second = stopped()
    assert model.best_iteration_ == first.best_iteration_ == second.best_iteration + 1


def test_evals_result_():
    model, first, second = stopped()
    losses, best = -model.validation_scores_["neg_loss"], -model.validation_score_.max()
    assert_close(losses, history(first, "binary_logloss"))
    assert_close(losses, history(second, "logloss"))
    assert_close(best, first.best_score_["valid_0"]["binary_logloss"])
    assert_close(best, second.best_score)


def test_booster_():
    model = ours()
    assert not {"booster_", "get_booster", "save_model"} & set(dir(model))
    assert model.estimators_.size == lgbm().booster_.num_trees()
    assert_same(pickle.loads(pickle.dumps(model)), lgbm())
