"""The offset of gradient boosting, in `fit`, in predictions and in other tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import classes_table, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, log_loss, r2_score
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as se
from skensemble import export, inspection

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
SMALL = {"n_estimators": 8, "max_depth": 3, "random_state": 0}


def policies(n_rows=1000):
    """A frame with a category of many levels, claim counts, and log exposures."""
    rng = np.random.default_rng(0)
    region, age = rng.integers(80, size=n_rows), rng.normal(size=n_rows)
    offset = rng.normal(size=n_rows) / 2 + region % 3 - 1
    counts = rng.poisson(3 * np.exp(offset + age / 2 + region % 2))
    return pd.DataFrame({"region": pd.Categorical(region), "age": age}), counts, offset


def scored_classes(n_classes, n_rows=1000):
    """Labels that follow a column and another model's scores."""
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(n_rows, 3)), 2 * rng.normal(size=(n_rows, n_classes))
    scores = offset + (X[:, :1] - 2) * np.arange(n_classes)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return X, y, offset if n_classes > 2 else offset[:, 1] - offset[:, 0]


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "quantile"]
)
@pytest.mark.parametrize(
    "settings", [{}, {"subsample": 0.5}, {"n_iter_no_change": 2}], ids=str
)
def test_without_a_link_it_is_taken_off_the_target(loss, settings):
    X, y, offset = policies()
    y, weights = y + np.sin(np.arange(len(y))), np.arange(len(y)) % 3
    model = Regressor(loss=loss, **SMALL, **settings)
    expected = clone(model).fit(X, y - offset, weights).predict(X) + offset
    model.fit(X, y, weights, offset=offset)
    if loss in ("squared_error", "huber"):
        assert_allclose(model.predict(X, offset=offset), expected, atol=1e-6)
    else:  # Rounding decides the side of a row that lies on its leaf's quantile.
        assert r2_score(expected, model.predict(X, offset=offset)) > 0.98


@pytest.mark.parametrize(
    ("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)]
)
def test_log_exposure_is_the_same_as_rates_with_weights(loss, power):
    X, y, offset = policies(250)  # With more rows, the weights would move bin edges.
    y, exposure = y + (loss == "gamma"), np.exp(offset)
    weights, factors = 1 + random_weights(len(y)), exposure ** (2 - power)
    factors /= np.average(factors, weights=weights)
    model = Regressor(loss=loss, **SMALL)
    rates = clone(model).fit(X, y / exposure, weights * factors)
    model.fit(X, y, weights, offset=offset)
    assert_allclose(model.predict(X, offset=offset), rates.predict(X) * exposure, 1e-5)
    assert_allclose(model.predict(X, offset=0), rates.predict(X), 1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, {1: 5}])
def test_a_classifier_starts_at_the_best_constant(n_classes, class_weight):
    X, y, offset = scored_classes(n_classes)
    weights = random_weights(len(y))
    model = Classifier(n_estimators=1, learning_rate=1e-12, class_weight=class_weight)
    model.fit(X, y, weights, offset=offset + 30)
    weights = weights * np.where(y == 1, 5 if class_weight else 1, 1)
    means = np.average(model.predict_proba(X, offset=offset + 30), 0, weights)
    assert_allclose(means, np.bincount(y, weights) / weights.sum(), rtol=1e-5)


@pytest.mark.parametrize("loss", ["log_loss", "exponential", "focal"])
def test_a_constant_offset_changes_nothing(loss):
    X, y = classes_table()
    model = Classifier(loss=loss, **SMALL)
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X, y, offset=3).predict_proba(X, offset=3), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_another_models_scores_continue_it(n_classes, container):
    X, y, _ = scored_classes(n_classes)
    X, model = container(X), Classifier(max_features=None, **SMALL)
    scores = clone(model).fit(X, y).decision_function(X)
    whole = clone(model).set_params(n_estimators=16).fit(X, y)
    model.set_params(init="zero").fit(X, y, offset=scores)
    assert_allclose(model.predict_proba(X, offset=scores), whole.predict_proba(X))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("max_samples", [None, 400, 50])
def test_each_way_to_get_rows_and_a_warm_start(n_classes, max_samples):
    X, y, offset = scored_classes(n_classes)
    whole = Classifier(max_samples=max_samples, **SMALL).set_params(n_estimators=30)
    found = whole.fit(X, y, offset=offset).predict_proba(X, offset=offset)
    unaware = clone(whole).fit(X, y)
    assert log_loss(y, found) < log_loss(y, unaware.predict_proba(X, offset=offset))
    half = clone(whole).set_params(n_estimators=11, warm_start=True)
    half = pickle.loads(pickle.dumps(half.fit(X, y, offset=offset)))
    half.set_params(n_estimators=30).fit(X, y, offset=offset)
    assert_allclose(half.predict_proba(X, offset=offset), found)
    with pytest.raises(ValueError, match="warm_start needs an offset"):
        half.fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_all_predicting_methods(n_classes):
    X, y, offset = scored_classes(n_classes)
    model = Classifier(**SMALL).fit(X, y, offset=offset)
    scores = model.without_offset().decision_function(X) + offset
    chances = softmax(scores, 1) if n_classes > 2 else expit(np.outer(scores, [-1, 1]))
    expected = {
        "decision_function": scores,
        "predict_proba": chances,
        "predict_log_proba": np.log(chances),
        "predict": chances.argmax(axis=1),
        "score": accuracy_score(y, chances.argmax(axis=1)),
    }
    for name, values in expected.items():
        rows = (X, y) if name == "score" else (X,)
        assert_allclose(getattr(model, name)(*rows, offset=offset), values, atol=1e-12)
        with pytest.raises(ValueError, match="fitted with an offset"):
            getattr(model, name)(*rows)
        if staged := getattr(model, f"staged_{name}", None):
            assert_allclose([*staged(*rows, offset=offset)][-1], values, atol=1e-12)
            with pytest.raises(ValueError, match="fitted with an offset"):
                next(staged(*rows))
    model.fit(X, y).predict(X)


@pytest.mark.parametrize("is_given", [False, True])
def test_validation_rows_have_their_offset(is_given):
    X, y, offset = policies()
    weights = np.arange(len(y)) % 4
    offset[weights == 0] = -np.inf
    model = Regressor(loss="poisson", n_iter_no_change=3, scoring="r2", **SMALL)
    if is_given:
        given = {"X_val": X[800:], "y_val": y[800:], "offset_val": offset[800:]}
        given["sample_weight_val"] = weights[800:]
        model.fit(X[:800], y[:800], weights[:800], offset=offset[:800], **given)
    else:
        model.set_params(validation_fraction=KFold(5))
        model.fit(X, y, weights, offset=offset)
    rows = 800 + np.flatnonzero(weights[800:])
    stages = model.staged_score(
        X.iloc[rows], y[rows], weights[rows], offset=offset[rows]
    )
    assert_allclose(model.validation_score_[: len(model)], list(stages))


def test_metadata_routing():
    X, y, offset = scored_classes(2)
    model = Classifier(**SMALL)
    train, test = np.arange(700), np.arange(700, 1000)
    alone = clone(model).fit(X[train], y[train], offset=offset[train])
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(offset=True).set_predict_request(offset=True)
        model.set_score_request(offset=True)
        pipeline = make_pipeline(StandardScaler(with_std=False), model)
        found = cross_validate(
            pipeline, X, y, cv=[(train, test)], params={"offset": offset}
        )
        pipeline.fit(X[train], y[train], offset=offset[train])
        predicted = pipeline.predict(X, offset=offset)
    assert found["test_score"] == alone.score(X[test], y[test], offset=offset[test])
    assert_array_equal(predicted, alone.predict(X, offset=offset))


def test_ensembles_of_boosters_route_it_or_refuse():
    X, y, offset = scored_classes(2)
    with sklearn.config_context(enable_metadata_routing=True):
        member = Classifier(**SMALL).set_fit_request(offset=True, sample_weight=False)
        member.set_predict_proba_request(offset=True)
        bagger = se.BaggingClassifier(member, 2).fit(X, y, offset=offset)
        each = [model.predict_proba(X, offset=offset) for model in bagger]
        assert_allclose(bagger.predict_proba(X, offset=offset), np.mean(each, axis=0))
        for model in (
            bagger,
            se.CalibratedEnsembleClassifier(member),
            se.VotingClassifier([("booster", member)]),
            se.StackingClassifier([("booster", member)]),
        ):
            with pytest.raises(ValueError, match="fitted with an offset"):
                model.fit(X, y, offset=offset).predict(X)


@pytest.mark.parametrize(
    ("tool", "package"),
    [
        (export.to_onnx, "onnxruntime"),
        (lambda model, X: export.to_treelite(model), "treelite"),
        (lambda model, X: export.to_shap(model), "shap"),
        (inspection.contributions, "numpy"),
    ],
)
def test_exports_and_explanations_take_the_model_without_it(tool, package):
    pytest.importorskip(package)
    X, y, offset = scored_classes(2)
    model = Regressor(loss="tweedie", **SMALL).fit(X, y, offset=offset)
    tool(model.without_offset(), X[:50])
    with pytest.raises(ValueError, match=r"model.without_offset\(\)"):
        tool(model, X[:50])


def test_contributions_and_the_offset_add_up_to_the_score():
    X, y, offset = policies()
    model = Regressor(loss="tweedie", **SMALL).fit(X, y, offset=offset)
    found = inspection.contributions(model.without_offset(), X)
    total = found.values.sum(axis=1) + found.base_values + offset
    assert_allclose(np.exp(total), model.predict(X, offset=offset))


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (np.zeros(7), r"shape \(7,\), but needs \(200,\)"),
        (np.zeros((200, 2)), "shape"),
        (["a"] * 200, "must hold numbers"),
        (np.full(200, np.nan), "nan in row 0"),
        (np.ma.masked_equal(np.arange(200) % 9, 4), "nan in row 4"),
        (np.full(200, 365), r"np.log\(exposure\)"),
    ],
)
def test_a_bad_offset_is_refused(offset, message):
    X, y = classes_table()
    model = Regressor(loss="poisson", **SMALL).fit(X, y)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, offset=offset)
    with pytest.raises(ValueError, match=message):
        model.predict(X, offset=offset)


def test_arguments_that_do_not_go_together():
    X, y = classes_table()
    model, rows = Regressor(n_iter_no_change=2), {"X_val": X, "y_val": y}
    for given in (
        {"offset": y, **rows},
        {"offset_val": y, **rows},
        {"offset": y, "offset_val": y},
    ):
        with pytest.raises(ValueError, match="offset_val"):
            model.fit(X, y, **given)
    model = Regressor(init=Ridge(), **SMALL).fit(X, y)
    with pytest.raises(ValueError, match="estimator as init"):
        model.fit(X, y, offset=y)
    with pytest.raises(ValueError, match="estimator as init"):
        model.predict(X, offset=y)


def regions_with_known_and_new_effects(n_rows=8000, n_regions=300):
    """Regions, an offset that has large effects of them, and the effects it lacks."""
    rng = np.random.default_rng(0)
    regions = rng.integers(n_regions, size=n_rows)
    known, lacking = rng.normal(size=(2, n_regions))[:, regions]
    X = pd.DataFrame({"region": pd.Categorical(regions)})
    return X, 1.5 * known + rng.normal(size=n_rows) / 4 - 1, 0.7 * lacking, rng


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_classifier_learns_the_effects_of_levels_that_it_lacks(class_weight):
    X, offset, lacking, rng = regions_with_known_and_new_effects()
    y = np.where(rng.random(len(X)) < expit(offset + lacking), "yes", "no")
    model = Classifier(
        class_weight=class_weight, max_samples=1000, **SMALL | {"max_depth": 1}
    )
    learnt = model.fit(X, y, offset=offset).decision_function(X, offset=0)
    assert np.corrcoef(learnt, lacking)[0, 1] > 0.6


def test_levels_are_learnt_from_a_table_that_is_sorted_by_its_counts():
    X, offset, lacking, rng = regions_with_known_and_new_effects()
    y = rng.poisson(np.exp(offset + lacking))
    X, rows = X.assign(noise=rng.normal(size=len(X))), np.argsort(y, kind="stable")
    model = Regressor(loss="poisson", **SMALL | {"max_depth": 1})
    learnt = model.fit(X.iloc[rows], y[rows], offset=offset[rows]).predict(X, offset=0)
    assert np.corrcoef(np.log(learnt), lacking)[0, 1] > 0.6
