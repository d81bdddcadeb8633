"""Fitted models of every family, and rows that try to make an export differ."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import ON_ENGINE, classes_table, make
from sklearn.base import clone, is_classifier

import skensemble as sk

_BOOSTER = sk.AdaBoostClassifier(sk.DecisionTreeClassifier(max_depth=2), n_estimators=4)
FAMILIES = {cls.__name__: make(cls) for cls in ON_ENGINE} | {
    "tied forest": make(sk.RandomForestClassifier, n_estimators=10),
    "few columns": make(sk.BaggingClassifier, max_features=3, bootstrap_features=True),
    "tempered": make(sk.RUSBoostClassifier, n_estimators=60),
    "one booster": make(sk.BaggingClassifier, estimator=_BOOSTER, n_estimators=1),
    "bagged boosters": make(sk.BaggingClassifier, estimator=_BOOSTER, max_features=3),
    "bagged medians": make(sk.BaggingRegressor, estimator=make(sk.AdaBoostRegressor)),
    "exponential": make(sk.GradientBoostingClassifier, loss="exponential"),
    "poisson": make(sk.GradientBoostingRegressor, loss="poisson"),
    "one round": make(sk.GradientBoostingClassifier, n_estimators=1),
    "no split": make(sk.RandomForestClassifier, min_samples_split=1000),
}
MEDIANS = ["AdaBoostRegressor", "bagged medians"]
MEANS_OF_BOOSTERS = ["BalanceCascadeClassifier", "bagged boosters"]
_ONE_OUTPUT = ("exponential", "poisson", *MEDIANS)
_ONE_OUTPUT += ("GradientBoostingRegressor", "HistGradientBoostingRegressor")


def families(without=()):
    """Each with two classes or one target, and if it can, with three of either."""
    cases = [
        (name, is_wide)
        for name in FAMILIES
        for is_wide in (False, True)
        if name not in without and not (is_wide and name in _ONE_OUTPUT)
    ]
    return pytest.mark.parametrize(("name", "is_wide"), cases)


def table(is_wide=False, is_frame=False, seed=0):
    """X, labels and targets. Being missing says something about the class."""
    X, y = classes_table((150, 60, 40) if is_wide else (190, 60), seed=seed)
    rng = np.random.default_rng(seed)
    targets = np.exp(np.column_stack([y + X[:, 0] / 3, X[:, 1] / 2 + 9, -y]))
    X[:, 1] += 1e9  # beyond float32
    X[rng.random(X.shape) < 0.05 + 0.15 * y[:, None]] = np.nan
    if is_frame:
        X = pd.DataFrame(X[:, :3], columns=["a b", "value", "label"])
        towns = np.array([*"qwertyuiop", "é", None])
        X["town"] = towns[(3 * y + rng.integers(0, 7, len(y))) % 12]
        X["code"] = pd.Categorical(10 * ((y + rng.integers(0, 3, len(y))) % 4))
    labels = np.array(["no", "yes", "maybe"])[y] if is_frame else 3 * y - 1
    return X, labels, targets if is_wide else targets[:, 0]


@cache
def fitted(name, is_wide, is_frame):
    """The model, and rows to try it on."""
    X, labels, targets = table(is_wide, is_frame)
    model = clone(FAMILIES[name])
    model.fit(X, labels if is_classifier(model) else targets)
    return model, awkward_rows(model, table(is_wide, is_frame, seed=1)[0])


def trees_of(model):
    if hasattr(model, "tree_"):
        return [model]
    members = model.estimators_
    members = members.ravel() if isinstance(members, np.ndarray) else members
    return [tree for member in members for tree in trees_of(member)]


def awkward_rows(model, X):
    """The rows, with cells on the thresholds or just above, and unseen levels."""
    rng, frame = np.random.default_rng(0), pd.DataFrame(X).copy()
    cuts = np.concatenate([tree.tree_.threshold for tree in trees_of(model)])
    cuts = cuts[(np.abs(cuts) < 1e100) & (cuts != -2)]
    for column in range(3):
        own = cuts[(cuts > 1e8) == (column == 1)]
        if len(own):
            drawn = rng.choice(own, 100)
            frame.iloc[:200, column] = np.append(drawn, np.nextafter(drawn, np.inf))
    return with_unseen_levels(frame) if "town" in frame else frame.to_numpy()


def with_unseen_levels(frame):
    frame = frame.astype({"code": float})
    frame.loc[::7, "town"] = "unseen"
    frame.loc[::9, "code"] = np.resize([5, 40, -10, np.nan], len(frame.loc[::9]))
    return frame


def link_scores(model, X, output):
    """The output that SHAP values add up to, from the public methods."""
    if output.startswith("mean "):
        columns = getattr(model, "estimators_features_", [slice(None)] * len(model))
        parts = [X.iloc[:, c] if hasattr(X, "iloc") else X[:, c] for c in columns]
        pairs = zip(model.estimators_, parts, strict=True)
        return np.mean([link_scores(*pair, output[5:]) for pair in pairs], axis=0)
    if output.endswith("prediction"):
        return model.predict(X) if output == "prediction" else np.log(model.predict(X))
    shares = model.predict_proba(X)
    if output == "probability":
        return shares[:, 1] if shares.shape[1] == 2 else shares
    logs = np.log(shares)
    return logs[:, 1] - logs[:, 0] if output == "log odds" else centred(logs)


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


def shops_and_grades(cls, is_wide=False):
    """A model of many levels, ranks and names; and rows with new and missing cells."""
    rng = np.random.default_rng(0)
    shops, grades = rng.integers(400, size=4000), rng.integers(4, size=4000)
    X = pd.DataFrame(
        {
            "shop": [f"shop {shop}" if shop else None for shop in shops],
            "till": pd.Categorical(3 * (shops // 4)),
            "grade": pd.Categorical.from_codes(grades, [*"DCBA"], ordered=True),
            "name": [f"name {row}" for row in range(4000)],
        }
    )
    y = 2.0 * (shops % 7 == 0) + (shops < 40) + grades / 2 + rng.normal(size=4000)
    if is_classifier(model := make(cls)):
        y = np.digitize(y, [1, 3] if is_wide else [3])
    rows = X[3000:].astype({"till": float, "grade": object})
    rows.loc[::5, "shop"], rows.loc[::7, "shop"] = "new shop", None
    rows.loc[::3, "till"], rows.loc[::11, "till"] = 1, np.nan
    rows.loc[::13, "grade"], rows.loc[::17, "grade"] = "new grade", None
    return model.fit(X[:3000], y[:3000]), rows
