"""Compare cross-validated scores with the peers', at equal settings and at defaults.

Each table is cut to at most 15,000 rows (stratified for classes) and scored on four
shuffled folds. Both sides get the same float64 array, with category codes and
median fill. The sections are:

    same        binary tables, same settings: mean average precision
    defaults    binary tables, each side at its defaults: mean average precision
    published   as "same", but ours on AdaBoost.M2 and without a first bootstrap
    sequential  binary tables, defaults, against imbalanced-ensemble
    regression  same settings: mean R2
    multiclass  same settings: mean balanced accuracy

Means are given over all tables and over two fixed halves, which alternate by sorted
name. Choose defaults on the "choosing" half only. A peer's fit that raises scores
as chance: the prevalence, for average precision. Peers' scores are cached on disk.

    python benchmarks/accuracy.py --data DIR --imbens-python PATH

To try other settings, with this folder on ``sys.path``::

    from accuracy import load_tables, score
    score(estimator, load_tables(DIR, half="choosing")).mean()
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from _common import (
    CACHE,
    Model,
    Table,
    fold_scores,
    load_table,
    measure,
    parser,
    peer_fold_scores,
    skipped,
)
from _pairs import BALANCED, CLASSIFIERS, REGRESSORS, SEQUENTIAL
from sklearn.model_selection import train_test_split

MAX_ROWS = 15_000
# Nearly trivial, with too few rare rows to score, or with R2 far below 0 for any model.
LEFT_OUT = {
    "shuttle",
    "segment",
    "arrhythmia_6",
    "winequality_red_3",
    "reg_forest_fires",
}
HALVES = {"all": slice(None), "choosing": slice(0, None, 2)}
HALVES["confirming"] = slice(1, None, 2)
METRICS = {
    "binary": "average_precision",
    "regression": "r2",
    "multiclass": "balanced_accuracy",
}


def _at_same_settings(pairs):
    return {name: (*pair, -0.005) for name, pair in pairs.items()}


def _at_defaults(name, peer_name, margin):
    ours, peer = CLASSIFIERS[name][0], CLASSIFIERS[peer_name][1]
    sampler = {key: peer.params[key] for key in peer.params.keys() & {"sampler"}}
    return Model(ours.path), Model(peer.path, **sampler), margin


# The peers' resampling boosters run on SAMME. RAMOBoost has no peer, and the
# published forms of the others are scored beside them under "published".
_SAMME = ("RUSBoost", "RUSBoost/imblearn", "SMOTEBoost")
_SAME_RULES = {
    name: (ours.but(algorithm="SAMME") if name in _SAMME else ours, peer)
    for name, (ours, peer) in CLASSIFIERS.items()
    if name != "RAMOBoost"
}
_PUBLISHED = {
    name: (ours.but(bootstrap=False) if "Bagging" in name else ours, peer)
    for name, (ours, peer) in CLASSIFIERS.items()
    if name in BALANCED[2:]
}

# Section: (group of tables, {name: (ours, peer, lowest difference allowed)}).
SECTIONS = {
    "same": ("binary", _at_same_settings(_SAME_RULES)),
    "defaults": (
        "binary",
        {
            name: _at_defaults(name, "BalancedRandomForest", -0.01)
            if name.endswith("Boost")
            else _at_defaults(name, name, 0)
            for name in BALANCED
        },
    ),
    "published": ("binary", _at_same_settings(_PUBLISHED)),
    "sequential": (
        "binary",
        {
            name: (Model(ours.path), Model(peer.path), 0)
            for name, (ours, peer) in SEQUENTIAL.items()
        },
    ),
    "regression": ("regression", _at_same_settings(REGRESSORS)),
    "multiclass": ("multiclass", _at_same_settings(_SAME_RULES)),
}


@cache
def load_tables(data, group="binary", half="all"):
    """Return the protocol's tables of one group, sorted by name."""
    index = pd.read_csv(Path(data) / "index.csv")
    tables = []
    for name in sorted(set(index.name[index.group == group]) - LEFT_OUT)[HALVES[half]]:
        _, X, y = load_table(data, name)
        if len(y) > MAX_ROWS:
            classes = None if group == "regression" else y
            X, _, y, _ = train_test_split(
                X, y, train_size=MAX_ROWS, stratify=classes, random_state=0
            )
        tables.append(Table(name, X, y))
    return tables


def score(estimator, tables, metric="average_precision"):
    """Return any estimator's mean score on each table, as a Series."""
    return pd.Series(
        {table.name: np.mean(fold_scores(estimator, table, metric)) for table in tables}
    )


def score_peer(
    model, tables, metric="average_precision", folder=CACHE, imbens_python=None
):
    """Return a peer's cached scores, as ``score`` does, and how many fits raised."""
    folds = measure(
        peer_fold_scores,
        model,
        tables,
        metric,
        str(folder),
        imbens_python=imbens_python,
    )
    scores = {
        table.name: np.nan_to_num(row, nan=_chance(table.y, metric)).mean()
        for table, row in zip(tables, folds, strict=True)
    }
    return pd.Series(scores), int(np.isnan(folds).sum())


def _chance(y, metric):
    if metric == "average_precision":
        return y.mean()
    return 1 / len(np.unique(y)) if metric == "balanced_accuracy" else 0


def _means(scores):
    return " ".join(f"{scores.iloc[half].mean():.4f}" for half in HALVES.values())


def report(section, args):
    group, rows = SECTIONS[section]
    tables, metric = load_tables(args.data, group), METRICS[group]
    print(f"\n{section}: {metric} on {len(tables)} tables ({', '.join(HALVES)})")
    for name, (ours, peer, margin) in rows.items():
        if args.only and name not in args.only:
            continue
        if skipped(name, peer, args.imbens_python):
            continue
        theirs, raised = score_peer(
            peer, tables, metric, args.cache, args.imbens_python
        )
        text = f"{name:<22}peer {_means(theirs)}"
        per_table = theirs.to_frame("peer")
        if not args.peers_only:
            mine = per_table["ours"] = measure(score, ours, tables, metric)
            gain = mine.mean() - theirs.mean()
            text += f"  ours {_means(mine)}  {gain:+.4f}, at least {margin:+.3f}: "
            text += "met" if gain >= margin else "MISSED"
        if raised:
            text += f"  ({raised} of the peer's fits raised)"
        print(text, flush=True)
        if args.per_table:
            print(per_table.round(4).to_string(), end="\n\n")


def main():
    options = parser(__doc__)
    add = options.add_argument
    add("--sections", nargs="+", choices=list(SECTIONS), default=list(SECTIONS))
    add("--only", nargs="+", choices=[*CLASSIFIERS, *SEQUENTIAL])
    add("--per-table", action="store_true", help="also print each table's score")
    args = options.parse_args()
    for section in args.sections:
        report(section, args)


if __name__ == "__main__":
    main()
