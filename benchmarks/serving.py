"""The processor time to predict one row, given as a dict and as a pandas frame.

python benchmarks/serving.py
"""

import json
from functools import partial

import numpy as np
from _calls import best_time, contain, make_numbers

import skensemble as se

N_TRAINING, N_SERVED = 10_000, 100


def make_tables():
    """Twenty numbers, and then a table with two categories and a date among them."""
    X, _, y = make_numbers(N_TRAINING + N_SERVED, 20, 2, seed=0)
    rng = np.random.default_rng(0)
    mixed = contain(X, "pandas", ("missing", "text"))
    shops = rng.integers(500, size=len(y)) * 2 + (rng.random(len(y)) < 0.2 + 0.6 * y)
    mixed["x18"] = [f"shop {shop}" for shop in shops]
    mixed["x19"] = np.datetime64("2021-01-01", "s") + rng.integers(10**7, size=len(y))
    return {"numbers": contain(X, "pandas").astype(float), "mixed": mixed}, y


def microseconds(model, rows):
    return best_time(partial(_serve, model, rows)) / len(rows) * 1e6


def _serve(model, rows):
    for row in rows:
        model.predict(row)


def main():
    tables, y = make_tables()
    print(f"{'microseconds':40}{'dict':>8}{'frame':>8}")
    for name, X in tables.items():
        booster = se.GradientBoostingClassifier(random_state=0)
        calibrated = se.CalibratedEnsembleClassifier(booster, cv=2)
        calibrated.fit(X[:N_TRAINING], y[:N_TRAINING])
        new = X[N_TRAINING:].copy()
        dicts = json.loads(new.to_json(orient="records", date_format="iso"))
        frames = [new[row : row + 1] for row in range(N_SERVED)]
        for model in (calibrated.estimator_, calibrated):
            times = (f"{microseconds(model, rows):8.0f}" for rows in (dicts, frames))
            print(f"{name:10}{type(model).__name__:30}{''.join(times)}")


if __name__ == "__main__":
    main()
