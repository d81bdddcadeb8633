"""Average precision on large tables with categories, with every model at its defaults.

Each Parquet file has the columns `target` and `is_test`. run.py writes the manual's
table. This compares every resampling ensemble on the raw frame and on integer codes:

    python benchmarks/large_tables.py --data DIR
"""

from pathlib import Path

import numpy as np
import pandas as pd
from _common import LIBRARIES, Model, Table, cached, measure, parser, rst_table
from sklearn.metrics import average_precision_score

GROUP = "patient_nbr"  # the test rows were chosen by it, so it is no feature

# Each model, and its input. imbalanced-learn takes no categories, so it gets codes.
MODELS = [
    (Model("skensemble.AutoEnsembleClassifier"), "frame"),
    (Model("skensemble.GradientBoostingClassifier"), "frame"),
    (Model("lightgbm.LGBMClassifier", verbose=-1), "frame"),
    (Model("lightgbm.LGBMClassifier", verbose=-1), "codes"),
    (Model("skensemble.BalancedRandomForestClassifier"), "frame"),
    (Model("skensemble.BalancedRandomForestClassifier"), "codes"),
    (Model("imblearn.ensemble.BalancedRandomForestClassifier"), "codes"),
    (Model("skensemble.SelfPacedEnsembleClassifier"), "frame"),
    (Model("skensemble.EasyEnsembleClassifier"), "frame"),
    (Model("imblearn.ensemble.EasyEnsembleClassifier"), "codes"),
    (Model("skensemble.RUSBoostClassifier"), "frame"),
    (Model("imblearn.ensemble.RUSBoostClassifier"), "codes"),
]
RESAMPLING = [
    *("BalancedRandomForest", "EasyEnsemble", "RUSBoost", "BalancedBagging"),
    *("RoughlyBalancedBagging", "SelfPacedEnsemble", "BalanceCascade", "OverBagging"),
    *("SMOTEBagging", "SMOTEBoost", "RAMOBoost", "ResampleBoost"),
]


def read(path):
    X = pd.read_parquet(path).drop(columns=GROUP, errors="ignore")
    y, is_test = X.pop("target").to_numpy(), X.pop("is_test").to_numpy()
    return X, y, is_test


def without_dates(X):
    times = {name: X[name].astype(np.int64) for name in X.select_dtypes("datetime")}
    return X.assign(**times)


def as_codes(X):
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    X = without_dates(X).assign(**codes).astype(np.float64)
    return X.fillna(X.median()).to_numpy()


def score(estimator, X, y, is_test):
    estimator.fit(X[~is_test], y[~is_test])
    risks = estimator.predict_proba(X[is_test])[:, 1]
    return average_precision_score(y[is_test], risks)


def cached_score(estimator, X, table, is_test, folder):
    def compute():
        try:
            return [score(estimator, X, table.y, is_test)]
        except ValueError as error:
            # imbalanced-learn's RUSBoost gives up if its first stump is this bad.
            if "worse than random" not in str(error):
                raise
            return [np.nan]

    setting = "large" if table.X is X else "large frame"
    return cached(folder, estimator, table, setting, compute)[0]


def run(args):
    """Return the page's table. The README repeats none of its figures."""
    rows = [
        {
            "Model": model.path.rpartition(".")[2],
            "Library": LIBRARIES[model.library],
            "Input": form,
        }
        for model, form in MODELS
    ]
    paths = sorted(Path(args.data, "large").glob("*.parquet"))
    for path in paths[: 1 if args.quick else None]:
        frame, y, is_test = read(path)
        table = Table(path.stem, as_codes(frame), y)
        for row, (model, form) in zip(rows, MODELS, strict=True):
            X = frame if form == "frame" else table.X
            if model.library == "skensemble":
                found = measure(score, model, X, y, is_test)
            else:
                X = without_dates(X) if form == "frame" else X
                found = measure(cached_score, model, X, table, is_test, args.cache)
            row[table.name] = "fails" if np.isnan(found) else f"{found:.3f}"
    return {"large": rst_table(rows)}, None


def compare_with_codes(data, n_seeds=3):
    for path in sorted(Path(data, "large").glob("*.parquet")):
        frame, y, is_test = read(path)
        inputs = frame, as_codes(frame)
        for name in RESAMPLING:
            model = Model(f"skensemble.{name}Classifier")
            seeded = [model.but(random_state=seed) for seed in range(n_seeds)]
            scores = [
                [measure(score, m, X, y, is_test) for m in seeded] for X in inputs
            ]
            raw, coded = np.mean(scores, axis=1)
            print(f"{path.stem:18}{name:24}frame {raw:.3f}  codes {coded:.3f}")


if __name__ == "__main__":
    compare_with_codes(parser(__doc__).parse_args().data)
