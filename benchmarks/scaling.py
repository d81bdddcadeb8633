"""Searches, wide tables, threads, memory, growth and stored size, beside their targets.

    python benchmarks/scaling.py [PART ...]

search      GridSearchCV over a Pipeline with the balanced forest, on 10,000 rows.
wide        The balanced forest's fit on 1,500 columns and more.
threads     One thread's wall time over two threads'. It needs two idle cores.
memory      What the balanced forest's fit adds to 5,000,000 x 50 float32. Linux only.
growth      The time for 500,000 rows over that for 50,000.
resampling  The same for the resampling ensembles, up to a million rows of 30 columns,
            of which 20 are informative. That is hard for a neighbour search.
size        A pickled forest over scikit-learn's.

The default is all of them. Other times are CPU times on one thread. The other tables
are those of matrix.py.
"""

import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from _calls import best_time, contain, make_numbers
from _common import Model, measure, parser
from _pairs import BALANCED, CLASSIFIERS, REGRESSORS
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

BALANCED_FOREST = CLASSIFIERS["BalancedRandomForest"]
SHALLOW_BOOSTERS = ["AdaBoost", "RUSBoost", "CostSensitiveBoost", "LogitBoost"]


def report(what, figure, least=None, most=None):
    is_met = figure >= least if most is None else figure <= most
    target = f">= {least:.4g}" if most is None else f"<= {most:.4g}"
    verdict = "" if is_met else " MISS"
    print(f"{what}: {figure:.4g} (target {target}){verdict}", flush=True)


def _megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(status.partition(field)[2].split()[0]) / 1024


def ours(name, **params):
    suffix = "" if name.endswith("Regressor") else "Classifier"
    return Model(f"skensemble.{name}{suffix}", **params)


def table_for(estimator, n_rows, n_columns, seed):
    X, target, labels = make_numbers(n_rows, n_columns, 2, seed)
    return X, labels if is_classifier(estimator) else target


def time_fit(estimator, X, y, clock=time.process_time):
    return best_time(partial(estimator.fit, X, y), clock, seconds=1)


def search(seed):
    def time_search(forest):
        pipeline = Pipeline([("scale", StandardScaler()), ("forest", forest)])
        grid = {"forest__max_depth": [6, None], "forest__min_samples_leaf": [1, 5]}
        return time_fit(GridSearchCV(pipeline, grid, scoring="average_precision"), X, y)

    X, _, y = make_numbers(10_000, 24, 2, seed)
    own, baseline = (measure(time_search, model) for model in BALANCED_FOREST)
    report("GridSearchCV, imbalanced-learn / ours", baseline / own, 10)


def wide(seed):
    for n_rows, n_columns, container in [
        (3_000, 1_500, "array"),
        (3_000, 1_500, "pandas"),
        (500, 10_000, "array"),
        (5_000, 5_000, "sparse"),
    ]:
        X, _, y = make_numbers(n_rows, n_columns, 2, seed, container == "sparse")
        X = contain(X, container)
        own, baseline = (measure(time_fit, model, X, y) for model in BALANCED_FOREST)
        what = f"{n_rows:,} x {n_columns:,} {container}, imbalanced-learn / ours"
        report(what, baseline / own, 3)


def threads(seed):
    for model, target in [
        (ours("BalancedRandomForest"), 1.7),
        (ours("RandomForest"), 1.7),
        (ours("ExtraTrees", n_estimators=50), 1.7),
        (ours("RandomForestRegressor", n_estimators=12), 1.7),
        (ours("GradientBoosting"), 1.5),
        (ours("GradientBoostingRegressor"), 1.5),
    ]:
        estimator = model.build()
        X, y = table_for(estimator, 100_000, 30, seed)
        one, two = (
            time_fit(estimator.set_params(n_jobs=n), X, y, time.perf_counter)
            for n in (1, 2)
        )
        report(f"{type(estimator).__name__}, one thread / two", one / two, target)


def _added_share(seed):
    X, y = np.empty((5_000_000, 50), np.float32), np.empty(5_000_000, int)
    for start in range(0, len(X), 100_000):
        part = slice(start, start + 100_000)
        X[part], _, y[part] = make_numbers(100_000, 50, 2, seed + start)
    forest = ours("BalancedRandomForest").build()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _megabytes("VmRSS:")
    forest.fit(X, y)
    return (_megabytes("VmHWM:") - before) * 2**20 / X.nbytes


def memory(seed):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        share = fresh.submit(_added_share, seed).result()
    report("Balanced forest, peak memory added / X", share, most=0.5)


def growth(seed):
    bounded = ["BalancedRandomForest", *SHALLOW_BOOSTERS, "GradientBoosting"]
    bounded += ["EasyEnsemble", "AdaBoostRegressor", "GradientBoostingRegressor"]
    others = ["SMOTEBoost", "RAMOBoost", "SelfPacedEnsemble", "BalanceCascade"]
    others += ["RandomForest", "ExtraTrees", "Bagging", "RandomForestRegressor"]
    others += ["BalancedBagging", "OverBagging", "SMOTEBagging"]
    models = [*map(ours, bounded), *(ours(name, n_estimators=4) for name in others)]
    for name, model in zip(bounded + others, models, strict=True):
        estimator = model.build()
        few, many = (
            measure(time_fit, model, *table_for(estimator, n_rows, 12, seed))
            for n_rows in (50_000, 500_000)
        )
        what = f"{name}, time for ten times the rows"
        if name in bounded:
            report(what, many / few, most=13)
        else:
            print(f"{what}: {many / few:.4g} (4 members)", flush=True)


def resampling(seed):
    tables = [
        make_classification(n, 30, n_informative=20, weights=[0.98], random_state=seed)
        for n in (10_000, 100_000, 1_000_000)
    ]
    for name, n_members in zip(BALANCED, (20, 4, 2, 2, 50, 10, 10), strict=True):
        model = CLASSIFIERS[name][0].but(n_estimators=n_members)
        times = [measure(time_fit, model, *table) for table in tables]
        for (X, _), few, many in zip(tables, times, times[1:], strict=False):
            report(f"{name}, ten times {len(X):,} rows", many / few, most=13)


def size(seed):
    def n_bytes(estimator):
        X, y = table_for(estimator, 10_000, 12, seed)
        return len(pickle.dumps(estimator.fit(X, y), protocol=5))

    for pairs in (CLASSIFIERS, REGRESSORS):
        for name in ("RandomForest", "ExtraTrees"):
            own, baseline = (
                measure(n_bytes, m.but(n_estimators=20)) for m in pairs[name]
            )
            what = pairs[name][0].path.partition(".")[2]
            report(f"{what}, our pickle / scikit-learn's", own / baseline, most=1 / 3)


def main():
    functions = search, wide, threads, memory, growth, resampling, size
    parts = {function.__name__: function for function in functions}
    options = parser(__doc__, data=False, cached=False, imbens=False)
    options.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options.add_argument("--seed", type=int, default=0, help="of the tables")
    args = options.parse_args()
    if unknown := set(args.parts) - parts.keys():
        options.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in args.parts or parts:
        parts[name](args.seed)


if __name__ == "__main__":
    main()
