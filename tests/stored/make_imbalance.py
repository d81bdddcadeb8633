"""More stored models, in the manner of make.py.

cd tests && python -m stored.make_imbalance
"""

import pickle
from pathlib import Path

import skensemble as se

from .make import SMALL, record


def cases():
    tree = se.DecisionTreeClassifier(max_depth=3)
    booster = se.AdaBoostClassifier(n_estimators=3)
    scheduled = {"balancing_schedule": "progressive", **SMALL}
    return [
        ("rough_bagging", se.RoughlyBalancedBaggingClassifier(tree, **SMALL), True, 2),
        (
            "rough_schedule",
            se.RoughlyBalancedBaggingClassifier(tree, **scheduled),
            False,
            3,
        ),
        ("self_paced", se.SelfPacedEnsembleClassifier(tree, **SMALL), True, 3),
        ("balance_cascade", se.BalanceCascadeClassifier(booster, **SMALL), False, 2),
        ("resample_boost", se.ResampleBoostClassifier(tree, **scheduled), False, 2),
        ("cost_boost", se.CostSensitiveBoostClassifier(**SMALL), True, 2),
    ]


if __name__ == "__main__":
    for name, *case in cases():
        stored = pickle.dumps(record(*case), protocol=4)
        Path(__file__).with_name(f"{name}.pickle").write_bytes(stored)
