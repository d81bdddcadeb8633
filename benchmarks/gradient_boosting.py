"""Gradient boosting beside LightGBM, XGBoost and scikit-learn's histogram boosting.

All sides get 100 rounds of 31 leaves, 255 bins, a learning rate of 0.1, no penalty, no
subsampling and 20 rows in a leaf. XGBoost cannot count rows, and gets the least leaf
weight of the others, 0.001, for classes. Binning is timed. The best of up to five fits
counts. Peak memory is what ``fit`` adds to a fresh process.

    python benchmarks/gradient_boosting.py --data DIR speed memory accuracy
"""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from _common import Model, Table, fold_scores, load_table, parser, peer_fold_scores
from accuracy import load_tables
from sklearn.base import clone
from sklearn.datasets import make_classification
from speed import INPUTS, load_input
from threadpoolctl import threadpool_limits

MORE_INPUTS = ["internet_ads", "synthetic_wide", "synthetic_7_classes", "reg_diamonds"]


def load(data, name):
    if name in INPUTS:
        return load_input(data, name)
    shapes = {
        "synthetic_wide": (3_000, 1_000, 2),
        "synthetic_7_classes": (20_000, 20, 7),
    }
    if name not in shapes:
        return load_table(data, name)
    n_rows, n_columns, n_classes = shapes[name]
    X, y = make_classification(
        n_rows, n_columns, n_informative=10, n_classes=n_classes, random_state=0
    )
    return Table(name, X, y)


def defaults(task):
    return {
        "ours": Model(f"skensemble.GradientBoosting{task}"),
        "LightGBM": Model(f"lightgbm.LGBM{task}", verbose=-1),
        "XGBoost": Model(f"xgboost.XGB{task}"),
    }


def same_settings(task):
    models = defaults(task)
    return {
        "ours": models["ours"].but(
            n_estimators=100,
            learning_rate=0.1,
            max_depth=None,
            max_leaf_nodes=31,
            min_samples_leaf=20,
            max_features=None,
            subsample=1.0,
            l2_regularization=0.0,
        ),
        "LightGBM": models["LightGBM"],
        "XGBoost": models["XGBoost"].but(
            learning_rate=0.1,
            max_depth=0,
            max_leaves=31,
            grow_policy="lossguide",
            max_bin=255,
            reg_lambda=0,
            min_child_weight=1e-3 if task == "Classifier" else 20,
        ),
        "scikit-learn": Model(
            f"sklearn.ensemble.HistGradientBoosting{task}", early_stopping=False
        ),
    }


def task_of(name):
    return "Regressor" if name.startswith("reg_") else "Classifier"


def seconds(model, table, n_threads):
    estimator = model.build()
    if "n_jobs" in estimator.get_params():
        estimator.set_params(n_jobs=n_threads)
    times = []
    with threadpool_limits(n_threads):
        while len(times) < 5 and sum(times) < 2:
            start = time.perf_counter()
            clone(estimator).fit(table.X, table.y)
            times.append(time.perf_counter() - start)
    return min(times)


def speed(args):
    ratios = {n_threads: [] for n_threads in args.threads}
    for name in args.inputs:
        table = load(args.data, name)
        for n_threads, found in ratios.items():
            times = {
                side: seconds(model, table, n_threads)
                for side, model in same_settings(task_of(name)).items()
                if side != "ours" or not args.peers_only
            }
            text = "  ".join(f"{side} {each:7.3f}" for side, each in times.items())
            ours = times.pop("ours", np.nan)
            found.append(min(times.values()) / ours)
            print(f"{name:<20}{n_threads}  {text}  ratio {found[-1]:.2f}", flush=True)
    for n_threads, found in ratios.items():
        print(
            f"{n_threads} threads: geometric mean {geometric_mean(found):.2f} (target "
            f"2), lowest {min(found):.2f} (target 1)"
        )


def _megabytes(field):
    status = Path("/proc/self/status").read_text()
    return int(status.partition(field)[2].split()[0]) / 1024


def _added_memory(model, data, name):
    _, X, y = load(data, name)
    estimator = model.build()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _megabytes("VmRSS:")
    estimator.fit(X, y)
    return _megabytes("VmHWM:") - before


def memory(args):
    for name in args.inputs:
        text = ""
        for side in ("ours", "LightGBM"):
            model = same_settings(task_of(name))[side]
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                added = fresh.submit(_added_memory, model, args.data, name).result()
            text += f"  {side} {added:6.1f} MB"
        print(f"{name:<20}{text}", flush=True)


def accuracy(args):
    for task, group, metric in (
        ("Classifier", "binary", "average_precision"),
        ("Regressor", "regression", "r2"),
    ):
        tables = load_tables(args.data, group)
        for models in (same_settings, defaults):
            text = ""
            for side, model in models(task).items():
                if side == "ours":
                    scores = [fold_scores(model.build(), t, metric) for t in tables]
                else:
                    scores = peer_fold_scores(model.build(), tables, metric, args.cache)
                text += f"  {side} {np.mean(scores):.4f}"
            print(
                f"{metric}, {len(tables)} tables, {models.__name__}:{text}", flush=True
            )


def main():
    parts = {part.__name__: part for part in (speed, memory, accuracy)}
    options = parser(__doc__, imbens=False)
    options.add_argument("parts", nargs="+", choices=parts)
    options.add_argument("--inputs", nargs="+", default=[*INPUTS, *MORE_INPUTS])
    options.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    args = options.parse_args()
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
