"""Stored models of format 3: encoders, unused levels and sparse leaves.

Run it from tests/ as ``python -m stored.make_levels``. A file that exists is kept.
"""

import pickle
from pathlib import Path

import numpy as np

import skensemble as se

from .make import SHALLOW, draw_table, frame


def record(estimator, n_classes):
    _, columns, score = draw_table(1500, seed=0)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, n_classes + 1)[1:-1]))
    model = estimator.fit(frame(columns), y, 1 + np.arange(1500) % 3 / 2)
    columns = draw_table(60, seed=1)[1]
    columns["shop"][:3] = "new shop", " SHOP 1", None
    answers = {"predict_proba": model.predict_proba(frame(columns))}
    return {"model": model, "X": columns, "answers": answers}


CASES = {
    "many_levels": (se.BalancedRandomForestClassifier(**SHALLOW), 2),
    "many_levels_boosted": (se.GradientBoostingClassifier(**SHALLOW), 2),
    "sparse_leaves": (se.DecisionTreeClassifier(max_depth=7, random_state=0), 30),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        path = Path(__file__).with_name(f"{name}.pickle")
        if not path.exists():
            path.write_bytes(pickle.dumps(record(*case), protocol=4))
