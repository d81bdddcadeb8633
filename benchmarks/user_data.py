"""Check raw frames, categories and sparse input.

tables       every table, as stored, on every estimator of its task
categories   native splits beside ordinal and one-hot codes, by cross-validation
identifiers  what a noise column of many levels costs us, and LightGBM
frames       fit time of a numeric frame over that of the same array
sparse       a forest on 100,000 x 50,000 at 0.1% density, beside scikit-learn's

python benchmarks/user_data.py --data DIR
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from _common import Model, parser
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

import skensemble

MAX_ROWS = 15_000
METRICS = {
    "binary": "average_precision",
    "multiclass": "balanced_accuracy",
    "regression": "r2",
}


def read(data, name, most=None):
    X = pd.read_parquet(Path(data) / f"{name}.parquet")
    if most and len(X) > most:
        X = X.sample(most, random_state=0)
    y = X.pop("target")
    return X, y


def index(data):
    return pd.read_csv(Path(data) / "index.csv")


def score(model, X, y, task):
    folds = (KFold if task == "regression" else StratifiedKFold)(
        4, shuffle=True, random_state=0
    )
    scores = cross_val_score(
        model, X, y, cv=folds, scoring=METRICS[task], error_score="raise"
    )
    return scores.mean()


def seconds(model, X, y, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def tables(data):
    n_fits = 0
    for table in index(data).itertuples():
        X, y = read(data, table.name)
        for name in skensemble.__all__:
            model = getattr(skensemble, name)(random_state=0)
            if is_classifier(model) != (table.task == "regression"):
                if hasattr(model, "n_estimators"):
                    model.set_params(n_estimators=3)
                assert np.isfinite(model.fit(X, y).score(X[:500], y[:500]))
                n_fits += 1
    print(f"{n_fits} fits on {len(index(data))} tables, all of which predict")


def categories(data):
    rows = {}
    for table in index(data).query("categorical_columns > 0").itertuples():
        X, y = read(data, table.name, MAX_ROWS)
        names = X.select_dtypes(exclude=["number", "bool"]).columns
        codes = {name: X[name].astype("category").cat.codes for name in names}
        forms = {
            "native": X,
            "ordinal": X.assign(**{n: c.where(c >= 0) for n, c in codes.items()}),
            "one-hot": pd.get_dummies(X, columns=names),
        }
        models = ["RandomForest", "BalancedRandomForest", "RUSBoost", "SMOTEBoost"]
        kind = "Classifier"
        if table.task == "regression":
            models, kind = ["RandomForest", "ExtraTrees"], "Regressor"
        for name in models if table.name != "reg_forest_fires" else []:
            model = getattr(skensemble, name + kind)(random_state=0)
            rows[name + kind, table.name] = {
                form: score(model, X_form, y, table.task)
                for form, X_form in forms.items()
            }
    scores = pd.DataFrame(rows).T
    print(scores.groupby(level=1).mean().round(4))
    print(scores.groupby(level=0).mean().round(4))
    print(scores.mean().round(4).to_string())


def identifiers(data):
    from lightgbm import LGBMClassifier

    names = ["RandomForest", "BalancedRandomForest", "RUSBoost", "SMOTEBoost"]
    models = {n: getattr(skensemble, f"{n}Classifier")(random_state=0) for n in names}
    models["LightGBM"] = LGBMClassifier(verbose=-1, n_jobs=1)
    rng, rows = np.random.default_rng(0), {}
    for table in ["adult", "mammography", "satimage", "wine_quality_white"]:
        X, y = read(data, table, MAX_ROWS)
        X.columns = [f"x{i}" for i in range(X.shape[1])]
        forms = {"none": X}
        for rows_of_a_level in (1, 5, 30):
            noise = rng.permutation(len(X)) // rows_of_a_level
            forms[f"{rows_of_a_level} a level"] = X.assign(id=pd.Categorical(noise))
        for name, model in models.items():
            rows[name, table] = {
                form: score(model, X_form, y, "binary")
                for form, X_form in forms.items()
            }
    print(pd.DataFrame(rows).T.groupby(level=0).mean().round(3))


def frames(data):
    import polars as pl

    model = skensemble.BalancedRandomForestClassifier(random_state=0)
    for name in ["mammography", "satimage", "internet_ads", "covertype_4v2"]:
        X, y = read(data, name)
        array = seconds(model, np.ascontiguousarray(X, dtype=float), y.to_numpy(), 9)
        ratios = [seconds(model, f, y, 9) / array for f in (X, pl.from_pandas(X))]
        print(f"{name:<16}pandas {ratios[0]:.2f}  polars {ratios[1]:.2f}")


def _fit_sparse(model):
    rng = np.random.default_rng(0)
    n_rows, n_columns, in_a_row = 100_000, 50_000, 50
    cells = n_rows * in_a_row
    columns = rng.integers(n_columns, size=cells, dtype=np.int32)
    starts = np.arange(0, cells + 1, in_a_row, dtype=np.int32)
    X = sparse.csr_array((rng.random(cells), columns, starts), (n_rows, n_columns))
    X.sum_duplicates()
    signal = X[:, :2000] @ rng.standard_normal(2000)
    y = signal > np.quantile(signal, 0.9)
    taken = seconds(model.build(), X, y)
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def sparse_forest(data):
    spawn = multiprocessing.get_context("spawn")
    for path, n_trees in [
        ("sklearn.ensemble.RandomForestClassifier", 10),
        ("skensemble.RandomForestClassifier", 10),
        ("skensemble.RandomForestClassifier", 100),
        ("skensemble.BalancedRandomForestClassifier", 100),
    ]:
        with ProcessPoolExecutor(1, spawn) as process:
            model = Model(path, n_estimators=n_trees)
            taken, peak = process.submit(_fit_sparse, model).result()
        print(
            f"{path:<44}{n_trees:4} trees {taken:6.1f} s  peak of process {peak:.0f} MB"
        )


SECTIONS = {
    "tables": tables,
    "categories": categories,
    "identifiers": identifiers,
    "frames": frames,
    "sparse": sparse_forest,
}

if __name__ == "__main__":
    options = parser(__doc__, peers=False, cached=False, imbens=False)
    options.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    args = options.parse_args()
    for section in args.sections:
        print(f"\n{section}", flush=True)
        SECTIONS[section](args.data)
