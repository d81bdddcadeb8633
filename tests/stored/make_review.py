"""Stored models of format 4: groups, derived columns, new losses and constraints.

Run it from tests/ as ``python -m stored.make_review``. A file that exists is kept.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import skensemble as se

from .make import SHALLOW, draw_table, frame


def visits(n_rows, seed):
    """A table in which the weekend and a pair of categories matter."""
    rng = np.random.default_rng(seed)
    _, columns, score = draw_table(n_rows, seed)
    role, room = rng.integers(40, size=(2, n_rows))
    columns["role"], columns["room"] = (
        [f"c{n}" for n in each] for each in (role, room)
    )
    is_weekend = pd.to_datetime(columns["day"]).weekday > 4
    pairs = np.random.default_rng(9).normal(size=(40, 40))
    return columns, score / 2 + 2 * is_weekend + 2 * pairs[role, room]


def record(estimator, n_rows=600, has_groups=False):
    columns, score = visits(n_rows, seed=0)
    is_classifier = hasattr(estimator, "predict_proba")
    y = np.where(score > 3, "yes", "no") if is_classifier else score.clip(0)
    groups = {"groups": np.arange(n_rows) // 6} if has_groups else {}
    model = estimator.fit(frame(columns), y, **groups)
    columns = visits(60, seed=1)[0]
    methods = ["predict", *["predict_proba"] * is_classifier]
    answers = {name: getattr(model, name)(frame(columns)) for name in methods}
    stored = {"model": model, "X": columns, "answers": answers}
    if hasattr(model, "estimators_samples_"):
        stored["samples"] = model.estimators_samples_[-1]
    return stored


FOREST = se.BalancedRandomForestClassifier(**SHALLOW)
CONSTRAINTS = {"monotonic_cst": {"size": 1}, "interaction_cst": [["size", "grade"]]}
CASES = {
    "grouped_forest": (FOREST, 600, True),
    "calibrated_confident": (
        se.CalibratedEnsembleClassifier(
            FOREST, cv=3, min_recall=0.6, confidence=0.8, random_state=0
        ),
    ),
    "combinations": (
        se.GradientBoostingClassifier(combine_categories=True, **SHALLOW),
        8000,
    ),
    "date_parts": (se.AutoEnsembleClassifier(time_budget=1e-9, random_state=0), 400),
    "tweedie": (
        se.GradientBoostingRegressor(loss="tweedie", **CONSTRAINTS, **SHALLOW),
    ),
    "histogram": (
        se.HistGradientBoostingClassifier(
            max_iter=3, early_stopping=True, random_state=0
        ),
    ),
}

if __name__ == "__main__":
    for name, case in CASES.items():
        path = Path(__file__).with_name(f"{name}.pickle")
        if not path.exists():
            path.write_bytes(pickle.dumps(record(*case), protocol=4))
