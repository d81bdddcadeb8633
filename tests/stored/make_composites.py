"""Write the stored models that tests/test_composite_members.py opens.

Run it from tests/ as ``python -m stored.make_composites``. A file that exists is kept.
"""

import pickle
from pathlib import Path

import numpy as np

import skensemble as se

from .make import SHALLOW, draw_table

FOLDER = Path(__file__).parent


def cases():
    """A name, an estimator, and its number of classes."""
    tree = se.DecisionTreeClassifier(max_depth=2, random_state=0)
    forest = se.BalancedRandomForestClassifier(**SHALLOW)
    members = [("tree", tree), ("forest", forest)]
    regression_tree = se.DecisionTreeRegressor(max_depth=2, random_state=0)
    regressors = [
        ("tree", regression_tree),
        ("extra", se.ExtraTreesRegressor(**SHALLOW)),
    ]
    calibrated = se.CalibratedEnsembleClassifier
    return [
        ("voting", se.VotingClassifier(members, voting="soft", weights="greedy"), 3),
        ("voting_regression", se.VotingRegressor(regressors, weights=[1, 2]), 0),
        ("stacking", se.StackingClassifier(members, tree, passthrough=True), 2),
        ("stacking_regression", se.StackingRegressor(regressors, regression_tree), 0),
        ("cascade", se.CascadeClassifier(members, thresholds=[0.8]), 2),
        ("calibrated_sigmoid", calibrated(forest, min_recall=0.8), 2),
        ("calibrated_isotonic", calibrated(forest, method="isotonic"), 3),
        ("calibrated_prior", calibrated(forest, method="prior"), 2),
    ]


def record(model, n_classes):
    X, _, y = draw_table(150, seed=0)
    if n_classes:
        y = np.array(["low", "mid", "top"])[np.digitize(y, [1.5, 2.5][: n_classes - 1])]
    model.fit(X, y)
    X = draw_table(30, seed=1)[0]
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return {
        "model": model,
        "X": X,
        "answers": {m: getattr(model, m)(X) for m in methods},
    }


if __name__ == "__main__":
    for name, *case in cases():
        if not (path := FOLDER / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(record(*case), protocol=4))
