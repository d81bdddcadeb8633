"""Fit seeded models and record them, to compare builds, processors and vector widths.

    python seeded_models.py RECORD [REFERENCE]

With the record of another platform as a reference, the models must have the same trees,
and floats that differ only by the rounding of the maths library.
"""

import io
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import skensemble as se

N_FITTED, N_PREDICTED = 1500, 6000  # enough for the batch predictor

# Each with its number of classes, or 0 for regression.
MODELS = [
    (se.BalancedRandomForestClassifier(10), 2),
    (se.BalancedBaggingClassifier(), 3),
    (se.EasyEnsembleClassifier(3), 2),
    (se.RUSBoostClassifier(n_estimators=20), 2),
    (se.SMOTEBoostClassifier(n_estimators=10), 2),
    (se.RAMOBoostClassifier(n_estimators=10), 2),
    (se.SMOTEBaggingClassifier(n_estimators=3), 3),
    (se.AdaBoostRegressor(n_estimators=10), 0),
    (se.RandomForestClassifier(5, criterion="entropy"), 3),
    (se.ExtraTreesClassifier(5), 2),
    (se.ExtraTreesRegressor(5), 0),
    (se.DecisionTreeRegressor(criterion="absolute_error", max_depth=6), 0),
    (se.GradientBoostingClassifier(n_estimators=20), 2),
    (se.HistGradientBoostingClassifier(max_iter=10), 3),
    (se.GradientBoostingRegressor(n_estimators=20, subsample=0.5), 0),
]


def draw_table():
    """Floats, missing values, ties and categories, from arithmetic that is exact."""
    numbers = np.random.default_rng(0).integers(2**20, size=(12, N_PREDICTED)) / 2**20
    X = pd.DataFrame(numbers.T, columns=list("abcdefghijkl"))
    X["b"] = X["b"].where(X["c"] > 0.1)
    X["d"] = X["d"] * 8 // 1
    X["e"] = pd.Categorical(X["e"] * 6 // 1)
    X["f"] = pd.Categorical(X["f"] * 50 // 1)
    return X, sum(numbers[:6]) + numbers[6] * numbers[7]


def stored_arrays(model):
    """Every array in the model's pickle. A structured one gives its fields."""
    arrays = []

    class Collector(pickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, np.ndarray):
                arrays.extend([part[name] for name in part.dtype.names or ()] or [part])

    Collector(io.BytesIO()).dump(model)
    return arrays


def record():
    """Each model's stored arrays, and then its answers for many rows and for a few."""
    X, score = draw_table()
    result = {}
    for model, n_classes in MODELS:
        y = np.digitize(score, [4.2, 3.0][: n_classes - 1]) if n_classes else score
        model.set_params(random_state=0).fit(X[:N_FITTED], y[:N_FITTED])
        answer = model.predict_proba if is_classifier(model) else model.predict
        result[type(model).__name__] = stored_arrays(model), [answer(X), answer(X[:9])]
    return result


def compare(arrays, references):
    """Raise unless they agree but for rounding. Return whether they are identical."""
    for array, reference in zip(arrays, references, strict=True):
        if array.dtype.kind == "f":
            assert_allclose(array, reference, rtol=1e-9, atol=1e-9)
        else:
            assert_array_equal(array, reference)
    return all(
        np.array_equal(array, reference, equal_nan=array.dtype.kind == "f")
        for array, reference in zip(arrays, references, strict=True)
    )


if __name__ == "__main__":
    ours = record()
    Path(sys.argv[1]).write_bytes(pickle.dumps(ours))
    if len(sys.argv) > 2:
        for name, theirs in pickle.loads(Path(sys.argv[2]).read_bytes()).items():
            print(f"{name:32}", end="")
            model, answers = (
                "identical" if compare(*pair) else "within 1e-9"
                for pair in zip(ours[name], theirs, strict=True)
            )
            print(f"model {model}, answers {answers}")
