"""Write the stored models that tests/test_stored_models.py opens.

They stand for models that users keep, so only those that are missing are written.
Each file holds a model, rows and its answers, in built-in types and NumPy arrays.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import skensemble as se

SMALL = {"n_estimators": 3, "random_state": 0}
SHALLOW = {**SMALL, "max_depth": 3}


def frame(columns):
    """Frames are stored as lists, since pandas may not open its own older pickles."""
    X = pd.DataFrame(columns)
    return X.assign(day=pd.to_datetime(X["day"]), grade=X["grade"].astype("category"))


def draw_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 4))
    shops = (12 * X[:, 1]).round().astype(int)
    score = X[:, 0] + X[:, 1] + X[:, 2] + (X[:, 3] > 0)
    X[rng.random(n_rows) < 0.1, 0] = np.nan
    days = np.datetime64("2020-01-01") + (100 * X[:, 2]).astype("m8[D]")
    columns = {
        "size": X[:, 0].tolist(),
        "shop": [f"shop {shop}" if shop % 9 else None for shop in shops],
        "day": days.astype(str).tolist(),
        "grade": np.digitize(X[:, 3], [-1, 0, 1]).tolist(),
    }
    return X, columns, score


def cases():
    """A name, an estimator, whether it gets a frame, and its number of classes."""
    tree = se.DecisionTreeClassifier(max_depth=3, random_state=0)
    regression_tree = se.DecisionTreeRegressor(max_depth=3, random_state=0)
    booster = se.AdaBoostClassifier(n_estimators=3)
    bagger = se.BaggingRegressor(regression_tree, max_features=3, **SMALL)
    return [
        ("tree", tree, True, 3),
        ("regression_tree", regression_tree, False, 0),
        ("forest", se.RandomForestClassifier(**SHALLOW), False, 2),
        ("extra_trees", se.ExtraTreesRegressor(**SHALLOW), True, 0),
        ("narrowed", se.ExtraTreesRegressor(14, random_state=0), False, 0),
        ("balanced_forest", se.BalancedRandomForestClassifier(**SHALLOW), True, 2),
        ("bagging", bagger, True, 0),
        ("balanced_bagging", se.BalancedBaggingClassifier(tree, **SMALL), False, 3),
        ("smote_bagging", se.SMOTEBaggingClassifier(tree, **SMALL), True, 2),
        ("adaboost", se.AdaBoostClassifier(**SMALL), True, 3),
        ("adaboost_regression", se.AdaBoostRegressor(**SMALL), False, 0),
        ("rusboost", se.RUSBoostClassifier(**SMALL), False, 2),
        ("ramoboost", se.RAMOBoostClassifier(**SMALL), True, 3),
        (
            "easy_ensemble",
            se.EasyEnsembleClassifier(estimator=booster, **SMALL),
            True,
            2,
        ),
    ]


def record(estimator, on_frame, n_classes):
    X, columns, y = draw_table(150, seed=0)
    if n_classes:
        y = np.array(["low", "mid", "top"])[np.digitize(y, [1.5, 2.5][: n_classes - 1])]
    model = clone(estimator).fit(frame(columns) if on_frame else X, y)
    X, columns, _ = draw_table(30, seed=1)
    rows = frame(columns) if on_frame else X
    methods = ["predict", "predict_proba", "decision_function"]
    return {
        "model": model,
        "X": columns if on_frame else X,
        "answers": {m: getattr(model, m)(rows) for m in methods if hasattr(model, m)},
        "importances": model.feature_importances_,
        "samples": getattr(model, "estimators_samples_", [None])[-1],
    }


if __name__ == "__main__":
    for name, *case in cases():
        path = Path(__file__).with_name(f"{name}.pickle")
        if not path.exists():
            path.write_bytes(pickle.dumps(record(*case), protocol=4))
