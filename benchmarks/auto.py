"""Compare AutoEnsembleClassifier with six peers, all at their defaults.

The tables, rows and folds are those of accuracy.py, but as data frames. The boosters
take categories and missing values natively. The forests and the Self-paced Ensemble
get one-hot categories and median fill. With many classes, average precision and AUC
are means over the classes, each against the rest. Seconds are the processor time of
all fits, on one thread. Peers' figures are cached on disk.

    python benchmarks/auto.py --data DIR --imbens-python PATH
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _common import Model, cached, measure, parser, skipped
from accuracy import HALVES, MAX_ROWS, load_tables
from sklearn.base import clone
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split

OURS = Model("skensemble.AutoEnsembleClassifier")
PEERS = {
    "CatBoost": Model(
        "catboost.CatBoostClassifier",
        random_seed=0,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    ),
    "LightGBM": Model("lightgbm.LGBMClassifier", verbose=-1),
    "XGBoost": Model("xgboost.XGBClassifier", enable_categorical=True),
    "scikit-learn forest": Model("sklearn.ensemble.RandomForestClassifier"),
    "imbalanced-learn forest": Model(
        "imblearn.ensemble.BalancedRandomForestClassifier"
    ),
    "Self-paced Ensemble": Model("imbens.ensemble.SelfPacedEnsembleClassifier"),
}
FIGURES = ["AP", "AUC", "Brier", "seconds"]
TIE = 0.005


def load_frame(data, table):
    """Return the rows of a protocol's table, with their natural dtypes."""
    frame = pd.read_parquet(Path(data) / f"{table.name}.parquet")
    y = frame.pop("target")
    if len(y) > MAX_ROWS:
        frame, _ = train_test_split(
            frame, train_size=MAX_ROWS, stratify=y, random_state=0
        )
    return frame


def folds_of(table):
    return StratifiedKFold(4, shuffle=True, random_state=0).split(table.X, table.y)


def judge(y, probabilities):
    """Return AP, AUC and the Brier score, which for two classes is of the second."""
    truth = np.eye(probabilities.shape[1])[y]
    if truth.shape[1] == 2:
        truth, probabilities = truth[:, 1:], probabilities[:, 1:]
    brier = ((truth - probabilities) ** 2).sum(axis=1).mean()
    return [
        average_precision_score(truth, probabilities),
        roc_auc_score(truth, probabilities),
        brier,
    ]


def _as_taken(library, frame):
    """Return the frame as the library takes it, and the keywords of its ``fit``."""
    categories = list(frame.select_dtypes("category"))
    if library == "catboost":
        codes = {column: frame[column].cat.codes for column in categories}
        return frame.assign(**codes), {"cat_features": categories}
    if library in ("lightgbm", "xgboost"):  # They refuse some characters in names.
        return frame.set_axis([f"x{i}" for i in range(frame.shape[1])], axis=1), {}
    if library == "skensemble":
        return frame, {}
    frame = pd.get_dummies(frame).astype(np.float64)
    return frame.fillna(frame.median()).fillna(0).set_axis(range(frame.shape[1]), axis=1), {}


def run_folds(estimator, data, table):
    library = type(estimator).__module__.partition(".")[0]
    X, keywords = _as_taken(library, load_frame(data, table))
    rows = []
    for train, test in folds_of(table):
        fitted, part = clone(estimator), X.iloc[train]
        start = time.process_time()
        fitted.fit(part, table.y[train], **keywords)
        seconds = time.process_time() - start
        probabilities = fitted.predict_proba(X.iloc[test])
        rows.append([*judge(table.y[test], probabilities), seconds])
    return [*np.mean(rows, axis=0)[:3], np.sum(rows, axis=0)[3]]


def run_tables(estimator, data, tables, folder=None):
    runs = [partial(run_folds, estimator, data, table) for table in tables]
    if folder is None:
        return [run() for run in runs]
    pairs = zip(tables, runs, strict=True)
    return [cached(folder, estimator, table, "frames", run) for table, run in pairs]


def figures_of(model, tables, args):
    """Return a model's figures, with a row for each table."""
    # By its module's name, so that the other interpreter finds the function.
    from auto import run_tables

    folder = None if model is OURS else str(args.cache)
    rows = measure(
        run_tables, model, args.data, tables, folder, imbens_python=args.imbens_python
    )
    return pd.DataFrame(rows, [table.name for table in tables], FIGURES)
