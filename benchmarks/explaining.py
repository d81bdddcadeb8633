"""Time TreeSHAP beside shap's TreeExplainer, and compare exports with the model.

Both sides explain the same trees on one thread, and have prepared the model before the
clock starts. "first" is the speed-up from the fitted model on, preparation included.
"""

import time

import numpy as np
import onnxruntime
import shap
import treelite
from _common import load_table, parser
from sklearn.base import is_classifier

import skensemble as sk
from skensemble.export import to_onnx, to_shap, to_treelite
from skensemble.inspection import contributions

LEAST_SPEEDUP, MOST_ERROR, MOST_ROWS = 2, 1e-5, 15_000
# The table, the model, and how many rows to explain.
CASES = [
    ("mammography", sk.DecisionTreeClassifier(), 2000),
    ("mammography", sk.BalancedRandomForestClassifier(), 1000),
    ("mammography", sk.AdaBoostClassifier(), 2000),
    ("mammography", sk.RUSBoostClassifier(), 1000),
    ("mammography", sk.EasyEnsembleClassifier(), 1000),
    ("flights_delay", sk.RandomForestClassifier(), 32),
    ("flights_delay", sk.GradientBoostingClassifier(), 500),
    ("mc_yeast", sk.RandomForestClassifier(), 100),
    ("mc_yeast", sk.GradientBoostingClassifier(), 100),
    ("reg_abalone", sk.RandomForestRegressor(), 32),
]


def seconds(function, *args):
    """The best of up to 20 runs, stopping after a second."""
    times = []
    while len(times) < 20 and sum(times) < 1:
        start = time.process_time()
        function(*args)
        times.append(time.process_time() - start)
    return min(times)


def export_errors(model, X):
    expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    found = (
        session.run(None, {"X": X})[-1],
        treelite.gtil.predict(to_treelite(model), X),
    )
    return [np.abs(each.reshape(expected.shape) - expected).max() for each in found]


def main():
    data = parser(__doc__, cached=False, imbens=False).parse_args().data
    print(f"Targets: speed-ups >= {LEAST_SPEEDUP}, errors <= {MOST_ERROR}")
    print(
        f"{'table':14}{'model':31}{'rows':>5}{'shap ms':>9}{'ours ms':>9}"
        f"{'speed-up':>9}{'one row':>8}{'first':>7}{'shap':>8}"
        f"{'onnx':>8}{'treelite':>9}"
    )
    for name, model, n_rows in CASES:
        _, X, y = load_table(data, name)
        order = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        X, y = X[order], y[order]
        model.set_params(random_state=0).fit(X[n_rows:], y[n_rows:])
        X, exported = X[:n_rows], to_shap(model)
        start = time.process_time()
        explain = shap.TreeExplainer(exported).shap_values
        explain(X)
        middle = time.process_time()
        contributions(model, X)
        at_first = (middle - start) / (time.process_time() - middle)
        theirs, ours = seconds(explain, X), seconds(contributions, model, X)
        of_one = seconds(explain, X[:1]) / seconds(contributions, model, X[:1])
        gap = np.abs(contributions(model, X[:10]).values - explain(X[:10])).max()
        errors = [gap, *export_errors(model, X)]
        is_met = (
            min(theirs / ours, of_one) >= LEAST_SPEEDUP and max(errors) <= MOST_ERROR
        )
        print(
            f"{name:14}{type(model).__name__:31}{n_rows:5}{1e3 * theirs:9.1f}"
            f"{1e3 * ours:9.1f}{theirs / ours:9.1f}{of_one:8.1f}{at_first:7.1f}"
            f"{errors[0]:8.0e}{errors[1]:8.0e}{errors[2]:9.0e}"
            f"{'' if is_met else '  MISS'}",
            flush=True,
        )


if __name__ == "__main__":
    main()
