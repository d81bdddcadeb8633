"""Cross-validated scores on the small tables, with every model at its defaults."""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from _common import (
    LIBRARIES,
    Model,
    Table,
    cached,
    interpreter,
    load_table,
    measure,
    rst_table,
)
from _pairs import BALANCED, CLASSIFIERS
from sklearn.base import clone
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    brier_score_loss,
    precision_score,
    recall_score,
)
from sklearn.model_selection import StratifiedKFold, train_test_split

MAX_ROWS = 15_000
# Nearly trivial, or with too few rare rows to score.
LEFT_OUT = {"shuttle", "segment", "arrhythmia_6", "winequality_red_3"}
TIE = 0.005  # a smaller difference in average precision is no win or loss

OURS = {
    name: Model(f"skensemble.{name}Classifier")
    for name in [
        *("AutoEnsemble", "GradientBoosting", "RandomForest", "SelfPacedEnsemble"),
        *BALANCED,
    ]
}
OURS["Calibrated balanced forest"] = Model(
    "skensemble.CalibratedEnsembleClassifier", estimator=OURS["BalancedRandomForest"]
)


def _at_defaults(model):
    """Keep only the sampler, which says what method a generic bagger stands for."""
    kept = model.params.keys() & {"sampler"}
    return Model(model.path, **{key: model.params[key] for key in kept})


LIGHTGBM = Model("lightgbm.LGBMClassifier", verbose=-1)
COMPARISONS = [
    ("AutoEnsemble", LIGHTGBM),
    ("GradientBoosting", LIGHTGBM),
    ("GradientBoosting", Model("xgboost.XGBClassifier")),
    *((name, _at_defaults(CLASSIFIERS[name][1])) for name in BALANCED),
]


def load_tables(data, n_tables=None):
    """Return the tables of two classes, each cut to at most MAX_ROWS rows."""
    index = pd.read_csv(Path(data) / "index.csv")
    tables = []
    for name in sorted(set(index.name[index.group == "binary"]) - LEFT_OUT)[:n_tables]:
        _, X, y = load_table(data, name)
        if len(y) > MAX_ROWS:
            X, _, y, _ = train_test_split(
                X, y, train_size=MAX_ROWS, stratify=y, random_state=0
            )
        tables.append(Table(name, X, y))
    return tables


def cross_validate(estimator, table):
    """Return the mean scores of four folds, and the seconds of their fits."""
    _, X, y = table
    folds = []
    for train, test in StratifiedKFold(4, shuffle=True, random_state=0).split(X, y):
        start = time.process_time()
        fitted = clone(estimator).fit(X[train], y[train])
        seconds = time.process_time() - start
        risks, labels = fitted.predict_proba(X[test])[:, 1], fitted.predict(X[test])
        folds.append(
            {
                "Average precision": average_precision_score(y[test], risks),
                "Recall": recall_score(y[test], labels),
                "Precision": precision_score(y[test], labels, zero_division=0),
                "Balanced accuracy": balanced_accuracy_score(y[test], labels),
                "Brier score": brier_score_loss(y[test], risks.clip(0, 1)),
                "seconds": seconds,
            }
        )
    return pd.DataFrame(folds).mean().to_dict()


def fresh_scores(estimator, tables):
    return [cross_validate(estimator, table) for table in tables]


def cached_scores(estimator, tables, folder):
    compute = partial(cross_validate, estimator)
    return [
        cached(folder, estimator, t, "4 folds", partial(compute, t)) for t in tables
    ]


def other_scores(model, tables, args):
    """Return another library's scores, with a row for each table."""
    python = interpreter(model, args)
    found = measure(cached_scores, model, tables, str(args.cache), python=python)
    return pd.DataFrame(found)


def run(args):
    """Return the page's tables, and the figures that the README repeats."""
    tables = load_tables(args.data, 1 if args.quick else None)
    ours = {
        name: pd.DataFrame(measure(fresh_scores, model, tables))
        for name, model in OURS.items()
    }
    means = pd.DataFrame({name: scores.mean() for name, scores in ours.items()}).T
    means = means.sort_values("Average precision", ascending=False)
    ranking = [
        {"Model": name}
        | {metric: f"{value:.3f}" for metric, value in row.drop("seconds").items()}
        | {"Fit, ms": f"{1000 * row['seconds']:.0f}"}
        for name, row in means.iterrows()
    ]

    comparisons = []
    for name, model in COMPARISONS:
        theirs = other_scores(model, tables, args)
        gains = ours[name]["Average precision"] - theirs["Average precision"]
        comparisons.append(
            {"Ours": name, "Other library": LIBRARIES[model.library]}
            | {
                f"Its {metric.lower()}": f"{theirs[metric].mean():.3f}"
                for metric in ("Average precision", "Recall", "Balanced accuracy")
            }
            | {
                "We win": str(np.sum(gains > TIE)),
                "We lose": str(np.sum(gains < -TIE)),
                "Worst loss": f"{-gains.min():.3f}" if gains.min() < -TIE else "",
            }
        )
    count = f"Means over {len(tables)} tables, best average precision first:"
    regions = {
        "accuracy": f"{count}\n\n{rst_table(ranking)}",
        "comparisons": rst_table(comparisons),
    }
    return regions, (ranking, comparisons, len(tables))
