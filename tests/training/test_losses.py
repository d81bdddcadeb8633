"""The gamma and Tweedie losses, and the parameters that only some losses take."""

import numpy as np
import pytest
from helpers import classes_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import mean_tweedie_deviance

import skensemble as se

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
LOSSES = [({"loss": "gamma"}, 2), ({"loss": "tweedie"}, 1.5)]
LOSSES += [({"loss": "tweedie", "power": 1.2}, 1.2)]


def claims(power, n_rows, seed=0):
    """The size of one claim, or with a power below 2, a policy's total."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    counts = rng.poisson(0.3 * np.exp(X[:, 0] / 2)) if power < 2 else 1
    return X, rng.gamma(2 * counts, 500 * np.exp(0.4 * X[:, 1] * (X[:, 2] > 0)))


@pytest.mark.parametrize(("settings", "power"), LOSSES)
def test_train_score_is_half_the_deviance(settings, power):
    X, y = claims(power, 500)
    model = Regressor(n_estimators=5, **settings).fit(X, y)
    deviance = mean_tweedie_deviance(y, model.predict(X), power=power)
    assert model.train_score_[-1] == pytest.approx(deviance / 2)


@pytest.mark.parametrize(("settings", "power"), LOSSES)
def test_the_deviance_is_that_of_lightgbm(settings, power):
    lightgbm = pytest.importorskip("lightgbm")
    (X, y), (X_new, y_new) = claims(power, 10_000), claims(power, 20_000, seed=1)
    shared = {"n_estimators": 50, "max_depth": 3, "min_samples_leaf": 20}
    ours = Regressor(l2_regularization=0, max_features=None, **shared, **settings)
    theirs = lightgbm.LGBMRegressor(objective=settings["loss"], verbose=-1, **shared)
    if power < 2:
        theirs.set_params(tweedie_variance_power=power)
    own, other = (
        mean_tweedie_deviance(y_new, model.fit(X, y).predict(X_new), power=power)
        for model in (ours, theirs)
    )
    assert own == pytest.approx(other, rel=0.01)
    ours = Regressor(random_state=0, **settings)
    theirs.set_params(n_estimators=100, max_depth=-1)
    own, other = (
        mean_tweedie_deviance(y_new, model.fit(X, y).predict(X_new), power=power)
        for model in (ours, theirs)
    )
    assert own < 1.01 * other  # with each library's defaults


@pytest.mark.parametrize(("power", "loss"), [(1, "poisson"), (2, "gamma")])
def test_the_ends_of_the_range_of_powers(power, loss):
    X, y = claims(2, 500)
    named, end, near = (
        Regressor(n_estimators=5, l2_regularization=5, random_state=0, **settings)
        .fit(X, y)
        .predict(X)
        for settings in (
            {"loss": loss},
            {"loss": "tweedie", "power": power},
            {"loss": "tweedie", "power": np.clip(power, 1 + 1e-7, 2 - 1e-7)},
        )
    )
    assert_array_equal(end, named)
    assert_allclose(near, named, rtol=1e-4)


@pytest.mark.parametrize(("loss", "bad"), [("gamma", 0), ("tweedie", -1)])
def test_targets_outside_the_range_are_refused(loss, bad):
    X, y = claims(2, 100)
    wrong, model = np.append(y[1:], bad), Regressor(loss=loss, n_iter_no_change=2)
    with pytest.raises(ValueError, match=f"{loss}.* y has {bad}"):
        model.fit(X, wrong)
    with pytest.raises(ValueError, match=f"{loss}.* y has {bad}"):
        model.fit(X, y, X_val=X, y_val=wrong)
    with pytest.raises(ValueError, match=loss):
        model.fit(X, 0 * y)
    model.fit(X, wrong, sample_weight=wrong > 0)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        *[(Classifier(gamma=g), "XGBoost's gamma.*min_impurity_d") for g in (0, 2, 50)],
        (Classifier(loss=divmod, gamma=1), "gamma=1 would be ignored"),
        (Regressor(alpha=5), "XGBoost's alpha.*l1_regularization"),
        (Regressor(loss="absolute_error", alpha=0.5), "'huber' or 'quantile'"),
        (Regressor(loss="tweedie", alpha=0.5), "alpha=0.5 would be ignored"),
        (Regressor(loss="gamma", power=1.5), "power=1.5 would be ignored"),
        (Regressor(loss="tweedie", power=3), "'power' parameter .* must be"),
    ],
)
def test_a_parameter_that_the_loss_would_ignore_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*classes_table())


def test_the_alpha_of_the_estimator_checks_gets_a_warning():
    with pytest.warns(UserWarning, match="l1_regularization") as caught:
        Regressor(alpha=0.01, n_estimators=1).fit(*classes_table())
    assert caught[0].filename == __file__


def test_the_focal_loss_has_a_gamma_of_two():
    X, y = classes_table()
    unset, two = (
        Classifier(loss="focal", gamma=gamma, n_estimators=3, random_state=0).fit(X, y)
        for gamma in (None, 2)
    )
    assert_array_equal(unset.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    ("cls", "stored"), [(Classifier, {"gamma": 2.0}), (Regressor, {"alpha": 0.5})]
)
def test_a_stored_model_with_an_ignored_parameter_can_be_fitted_again(cls, stored):
    X, y = classes_table()
    state, loaded = cls(n_estimators=1).fit(X, y).__getstate__(), cls.__new__(cls)
    state.pop("power", None)
    loaded.__setstate__(state | stored | {"_format_version": 3})
    clone(loaded).fit(X, y)
