"""Average precision on large tables: the raw frame, its integer codes, and the peer.

Each Parquet file has the columns `target` and `is_test`. All models have their default
settings. imbalanced-learn takes no categories, so it gets the codes.

python benchmarks/large_tables.py --data DIR
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _common import Model, Table, cached, parser
from sklearn.metrics import average_precision_score

WITH_A_PEER = ["BalancedRandomForest", "EasyEnsemble", "RUSBoost", "BalancedBagging"]
MODELS = [
    *WITH_A_PEER,
    *("RoughlyBalancedBagging", "SelfPacedEnsemble", "BalanceCascade"),
    *("OverBagging", "SMOTEBagging", "SMOTEBoost", "RAMOBoost", "ResampleBoost"),
]
GROUP = "patient_nbr"  # which the test rows were chosen by, and so is no feature


def read(path):
    X = pd.read_parquet(path).drop(columns=GROUP, errors="ignore")
    y, is_test = X.pop("target").to_numpy(), X.pop("is_test").to_numpy()
    return X, y, is_test


def as_codes(X):
    codes = {name: X[name].cat.codes for name in X.select_dtypes("category")}
    times = {name: X[name].astype(np.int64) for name in X.select_dtypes("datetime")}
    X = X.assign(**codes, **times).astype(np.float64)
    return X.fillna(X.median()).to_numpy()


def score(estimator, X, y, is_test):
    """The average precision on the test rows, and the seconds of the fit."""
    X_train, start = X[~is_test], time.process_time()
    estimator.fit(X_train, y[~is_test])
    seconds = time.process_time() - start
    risks = estimator.predict_proba(X[is_test])[:, 1]
    return average_precision_score(y[is_test], risks), seconds


def peer_score(*arguments):
    try:
        return score(*arguments)
    except ValueError:  # RUSBoost gives up if its first stump is worse than chance.
        return np.nan, np.nan


def compare(name, frame, table, is_test, args):
    ours, found = Model(f"skensemble.{name}Classifier"), {}
    for form, X in (("frame", frame), ("codes", table.X)):
        models = (ours.but(random_state=seed).build() for seed in range(args.seeds))
        scores = [score(model, X, table.y, is_test) for model in models]
        found[form], found[f"{form} s"] = np.mean(scores, axis=0)
    if name in WITH_A_PEER:
        peer = Model(f"imblearn.ensemble.{name}Classifier").build()
        compute = partial(peer_score, peer, table.X, table.y, is_test)
        found["peer"] = cached(args.cache, peer, table, "large", compute)[0]
    return found


if __name__ == "__main__":
    options = parser(__doc__, peers=False, imbens=False)
    options.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options.add_argument("--tables", default="*", help="a pattern of their names")
    options.add_argument("--seeds", type=int, default=1)
    args, rows = options.parse_args(), {}
    for path in sorted(Path(args.data).glob(f"{args.tables}.parquet")):
        frame, y, is_test = read(path)
        table = Table(path.stem, as_codes(frame), y)
        for name in args.models:
            rows[name, table.name] = found = compare(name, frame, table, is_test, args)
            cells = "  ".join(f"{key} {value:.3f}" for key, value in found.items())
            print(f"{table.name:<18}{name:<24}{cells}", flush=True)
    means = pd.DataFrame(rows).T.groupby(level=0, sort=False).mean()
    print(f"\nMeans over the tables\n{means.round(3)}")
