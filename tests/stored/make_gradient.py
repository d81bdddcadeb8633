"""More stored models, in the manner of make.py.

cd tests && python -m stored.make_gradient
"""

import pickle
from pathlib import Path

import skensemble as se

from .make import SHALLOW, SMALL, record


def cases():
    classifier, regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
    init = se.DecisionTreeRegressor(max_depth=1)
    stopping = {"n_iter_no_change": 2, "subsample": 0.8, **SHALLOW}
    return [
        ("gradient_boosting", classifier(**SHALLOW), True, 3),
        ("gradient_stopped", classifier(loss="exponential", **stopping), False, 2),
        ("gradient_regression", regressor(loss="huber", init=init, **SHALLOW), True, 0),
        ("logit_boost", se.LogitBoostClassifier(**SMALL), True, 2),
    ]


if __name__ == "__main__":
    for name, *case in cases():
        stored = pickle.dumps(record(*case), protocol=4)
        Path(__file__).with_name(f"{name}.pickle").write_bytes(stored)
