"""Monotonic constraints and importances of AutoEnsembleClassifier."""

import numpy as np
import pandas as pd
import pytest
from helpers import classes_table
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import skensemble as se
from skensemble._estimators.meta import auto
from skensemble._estimators.meta.auto_candidates import PortfolioEntry, portfolio

SIGNS = {"wave": 1, "against": -1, "grade": 1}


def loans(n_rows, offset, seed=0):
    """The risk goes up and down with "wave", and rises with "against"."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["wave", "against", "free"])
    grades, shops = rng.integers(4, size=n_rows), rng.integers(60, size=n_rows)
    logits = np.sin(3 * X.wave) + X.wave + X.against / 2 + 2 * X.free + grades % 3 / 2
    X["grade"] = pd.Categorical.from_codes(grades, [*"DCBA"], ordered=True)
    X["shop"] = [f"shop {shop}" for shop in shops]
    X.loc[::9, "wave"] = np.nan
    is_bad = rng.random(n_rows) < expit(logits + (shops < 9) + offset)
    return X, np.where(is_bad, "bad", "good")


def steps_along(model, X, name):
    """The changes in the probability of "bad", as one column rises."""
    grid = [-np.inf, -1e9, *np.linspace(-3, 3, 60), 1e9, np.inf]
    grid = [*"DCBA"] if name == "grade" else grid
    lines = X.iloc[np.arange(40).repeat(len(grid))].assign(**{name: grid * 40})
    return np.diff(model.predict_proba(lines)[:, 0].reshape(40, -1))


@pytest.mark.parametrize(("n_rows", "offset"), [(250, -6), (900, -3)])
def test_the_blend_and_each_member_are_monotonic(n_rows, offset):
    X, y = loans(n_rows, offset)
    weights = np.random.default_rng(0).lognormal(size=n_rows) if offset == -3 else None
    model = se.AutoEnsembleClassifier(monotonic_cst=SIGNS, random_state=0)
    model.fit(X, y, weights)
    assert len(model.leaderboard_["name"]) == 7
    assert offset == -3 or len(model.weights_) == 5
    X, y = loans(1000, offset, seed=1)
    for each in (model, *model.named_estimators_.values()):
        for name, sign in SIGNS.items():
            assert (sign * steps_along(each, X, name)).min() > -1e-12
    assert steps_along(model, X, "wave").max() > 1e-3
    assert roc_auc_score(y == "bad", model.predict_proba(X)[:, 0]) > 0.8
    importances = pd.Series(model.feature_importances_, X.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances.idxmax() == "free"


def test_a_candidate_that_takes_no_constraints_is_left_out(monkeypatch):
    class Unconstrained(se.RandomForestClassifier):
        def get_params(self, deep=True):
            return {}

    def few(*shape):
        linear = portfolio(*shape)["linear"]
        return {"other": PortfolioEntry(Unconstrained(), 1), "linear": linear}

    monkeypatch.setattr(auto, "portfolio", few)
    X, y = classes_table()
    model = se.AutoEnsembleClassifier(monotonic_cst=[-1, 0, 0, 0], time_budget=60)
    assert list(model.fit(X, y).named_estimators_) == ["linear"]
    assert model.feature_importances_[0] == 0
    model.set_params(monotonic_cst={0: -1}, pos_label=0).fit(X, y)
    assert model.feature_importances_[0] > 0.1


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"wage": 1}, r"names \['wage'\]"),
        ({"wave": 2}, "-1, 0 or 1"),
        ({"shop": 1}, "0 for 'shop'"),
        ([1, 0], "X has 5 features"),
        ("wave", "monotonic_cst"),
    ],
)
def test_bad_constraints(given, words):
    with pytest.raises(ValueError, match=words):
        se.AutoEnsembleClassifier(monotonic_cst=given).fit(*loans(200, -2))


def test_many_classes_are_refused():
    model = se.AutoEnsembleClassifier(monotonic_cst=[1, 0, 0, 0])
    with pytest.raises(ValueError, match="multiclass"):
        model.fit(*classes_table((50, 30, 20)))
