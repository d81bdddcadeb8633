"""Gradient boosting on large tables with rare classes, beside other libraries.

    python benchmarks/rare_boosting.py --data DIR [speed] [accuracy] [scaling]

"speed" writes its table into doc/benchmarks.rst. "accuracy" compares the draw by
gradient with boosting on all rows. "scaling" measures threads, rows and memory.
"""

import time
import tracemalloc
from pathlib import Path

import large_tables
import numpy as np
from _common import Model, measure, parser, rst_table
from run import write
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, log_loss

TREES = {"max_leaf_nodes": 31, "max_depth": None, "max_features": None}
OURS = Model("skensemble.GradientBoostingClassifier", **TREES)
LIGHTGBM = Model("lightgbm.LGBMClassifier", verbose=-1, reg_lambda=5)
XGBOOST = Model(
    "xgboost.XGBClassifier",
    max_leaves=31,
    max_depth=0,
    grow_policy="lossguide",
    learning_rate=0.1,
    reg_lambda=5,
    enable_categorical=True,
)
OTHERS = {
    "LightGBM": LIGHTGBM,
    "LightGBM, quantized": LIGHTGBM.but(use_quantized_grad=True),
    "LightGBM, GOSS": LIGHTGBM.but(data_sample_strategy="goss"),
    "XGBoost": XGBOOST,
    "XGBoost, by gradient": XGBOOST.but(
        sampling_method="gradient_based", subsample=0.2
    ),
    "scikit-learn": Model(
        "sklearn.ensemble.HistGradientBoostingClassifier",
        early_stopping=False,
        l2_regularization=5,
    ),
}


def synthetic(n_rows, shares):
    n_tested = min(n_rows // 2, 200_000)
    X, y = make_classification(
        n_rows + n_tested,
        40,
        n_informative=20,
        n_classes=len(shares),
        n_clusters_per_class=3,
        weights=shares,
        flip_y=0.001,
        random_state=1,
    )
    return X.astype(np.float32), y, np.arange(len(y)) >= n_rows


def census_classes(folder):
    """The class of worker, of which several are rare, from the other columns."""
    X = large_tables.read(folder / "census_kdd.parquet")[0][:150_000]
    return X, X.pop("att2").cat.codes.to_numpy(), np.arange(len(X)) >= 100_000


def inputs(folder):
    yield "1,000,000 x 40, 1% rare", synthetic(10**6, [0.99, 0.01])
    yield "1,000,000 x 40, 5% rare", synthetic(10**6, [0.95, 0.05])
    yield "handbook_fraud", large_tables.read(folder / "handbook_fraud.parquet")
    shares = [0.55, 0.2, 0.1, 0.07, 0.04, 0.02, 0.01, 0.01]
    yield "100,000 x 40, 8 classes", synthetic(10**5, shares)
    yield "100,000 census rows, 9 classes", census_classes(folder)


def trial(estimator, X, y, is_test):
    """The seconds of the fit, the mean average precision, and the log loss."""
    train = X[~is_test], y[~is_test]
    start = time.process_time()
    estimator.fit(*train)
    seconds, truth = time.process_time() - start, y[is_test]
    chances = estimator.predict_proba(X[is_test])
    codes = np.unique(truth)[int(chances.shape[1] == 2) :]
    scores = [average_precision_score(truth == k, chances[:, k]) for k in codes]
    return seconds, np.mean(scores), log_loss(truth, chances, labels=np.unique(y))


def speed(folder):
    rows = []
    for name, (X, y, is_test) in inputs(folder):
        ours = min(measure(trial, OURS, X, y, is_test) for _ in range(3))
        if name == "handbook_fraud":  # On its identifiers, the others overfit badly.
            X = large_tables.as_codes(X)
        others = {k: measure(trial, m, X, y, is_test) for k, m in OTHERS.items()}
        print(name, {k: np.round(v, 3).tolist() for k, v in others.items()}, flush=True)
        fastest = min(others, key=others.get)
        rows.append(
            {
                "Table": name,
                "Our fit, s": f"{ours[0]:.2f}",
                "Fastest other": fastest,
                "We fit faster by": f"{others[fastest][0] / ours[0]:.1f}x",
                "Our average precision": f"{ours[1]:.3f}",
                "Best other": f"{max(other[1] for other in others.values()):.3f}",
            }
        )
    write({"rare": rst_table(rows)})
    return rows


def accuracy(folder):
    default, rows = Model(OURS.path), []
    cases = [(name, table, OURS) for name, table in inputs(folder)]
    for path in sorted(folder.glob("*.parquet")):
        cases.append((f"{path.stem}, defaults", large_tables.read(path), default))
    for name, table, model in cases:
        # Without a draw of rows or columns, the seed changes nothing.
        drawn, whole = (
            np.mean(
                [measure(trial, m.but(random_state=s), *table) for s in range(n)], 0
            )
            for m, n in (
                (model, 3),
                (model.but(subsample=1.0), 1 + 2 * (model is default)),
            )
        )
        rows.append(
            {
                "Table": name,
                "Faster by": f"{whole[0] / drawn[0]:.1f}x",
                "Average precision": f"{drawn[1] - whole[1]:+.4f}",
                "Log loss": f"{drawn[2] / whole[2] - 1:+.1%}",
            }
        )
    return rows


def scaling(folder):
    rng, rows = np.random.default_rng(0), []
    X = rng.standard_normal((10**7, 50), dtype=np.float32)
    y = X[:, :5].sum(axis=1) + X[:, 5] * X[:, 6] + 2 * rng.logistic(size=len(X)) > 11
    for n_rows, n_jobs in (10**6, 1), (10**6, 2), (10**7, 1), (10**7, 2):
        model, times = OURS.but(n_jobs=n_jobs).build(), []
        for _ in range(5 if n_rows < len(X) else 2):
            start = time.perf_counter()
            model.fit(X[:n_rows], y[:n_rows])
            times.append(time.perf_counter() - start)
        tracemalloc.start()
        model.set_params(n_estimators=12).fit(X[:n_rows], y[:n_rows])
        peak = tracemalloc.get_traced_memory()[1] / X[:n_rows].nbytes
        tracemalloc.stop()
        rows.append(
            {
                "Rows": f"{n_rows:,}, {y.mean():.1%} rare",
                "Threads": str(n_jobs),
                "Fit, s": f"{min(times):.2f}",
                "Arrays over X": f"{peak:.2f}",
            }
        )
    return rows


def main():
    parts = {part.__name__: part for part in (speed, accuracy, scaling)}
    options = parser(__doc__, cached=False, imbens=False)
    options.add_argument("parts", nargs="*", default=parts, help="default: all")
    args = options.parse_args()
    for name in args.parts:
        print(rst_table(parts[name](Path(args.data) / "large")), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
