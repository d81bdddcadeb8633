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
# CatBoost would need over an hour for it, so it is reported apart, without CatBoost.
SLOW_TABLE = "mc_soybean"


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
    return frame.fillna(frame.median()).fillna(0).set_axis(
        range(frame.shape[1]), axis=1
    ), {}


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

    if model.library == "catboost":
        tables = [table for table in tables if table.name != SLOW_TABLE]
    folder = None if model is OURS else str(args.cache)
    rows = measure(
        run_tables, model, args.data, tables, folder, imbens_python=args.imbens_python
    )
    return pd.DataFrame(rows, [table.name for table in tables], FIGURES)


def _verdict(what, figure, target, is_met):
    print(f"{what}: {figure}, {target}: {'met' if is_met else 'MISSED'}")


def report(title, figures, has_targets):
    """Print the means over some tables, and ours against each peer's."""
    means = pd.DataFrame({name: each.mean() for name, each in figures.items()}).T
    means["seconds"] = [each.seconds.sum() for each in figures.values()]
    peers = [name for name in figures if name != "ours"]
    by_table = pd.DataFrame({name: figures[name].AP for name in peers})
    by_table["best peer in hindsight"] = by_table.max(axis=1)
    means.loc["best peer in hindsight", "AP"] = by_table.iloc[:, -1].mean()
    if "ours" in figures:
        for name, theirs in by_table.items():
            gains = figures["ours"].AP - theirs
            counts = (
                (gains > TIE).sum(),
                (gains.abs() <= TIE).sum(),
                (gains < -TIE).sum(),
            )
            means.loc[name, "wins/ties/losses"] = "/".join(map(str, counts))
            means.loc[name, "worst"] = f"{gains.min():+.3f} {gains.idxmin()}"
    print(f"\n{title}, {len(by_table)} tables")
    print(means.to_string(float_format="{:.4f}".format, na_rep=""))
    if not (has_targets and "ours" in figures):
        return
    ours, catboost = means.loc["ours"], means.loc["CatBoost"]
    for score, least in (("AP", 0.008), ("AUC", 0.005)):
        gain = ours[score] - means.loc[peers, score].max()
        what = f"{score} over the best peer's"
        _verdict(what, f"{gain:+.4f}", f"at least {least:+}", gain >= least)
    excess, ratio = ours.Brier - catboost.Brier, ours.seconds / catboost.seconds
    _verdict("Brier less CatBoost's", f"{excess:+.4f}", "at most 0", excess <= 0)
    _verdict("Seconds over CatBoost's", f"{ratio:.2f}", "at most 0.5", ratio <= 0.5)


def report_noise(n_tables=10):
    """Print the scores on labels that have nothing to do with X."""
    rows = []
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        X, y = rng.standard_normal((6000, 10)), (rng.random(6000) < 0.05).astype(int)
        model = OURS.build().fit(X[:1000], y[:1000])
        board = pd.DataFrame(model.leaderboard_).set_index("name")
        board = board[["average_precision", "roc_auc"]]
        rows.append(
            [
                board.loc["chance"],
                board.loc["blend"],
                board.drop(["blend", "chance"]).max(),
                judge(y[1000:], model.predict_proba(X[1000:]))[:2],
            ]
        )
    names = ["chance", "leaderboard: blend", "leaderboard: best member", "new rows"]
    print(f"\nnoise, {n_tables} tables")
    print(pd.DataFrame(np.mean(rows, axis=0), names, FIGURES[:2]).round(3))


def main():
    options = parser(__doc__)
    sections = ["binary", "multiclass", "noise"]
    add = options.add_argument
    add("--sections", nargs="+", choices=sections, default=sections)
    add("--half", choices=list(HALVES), default="all")
    add("--per-table", action="store_true", help="also print each table's figures")
    args = options.parse_args()
    models = {} if args.peers_only else {"ours": OURS}
    models |= {n: m for n, m in PEERS.items() if not skipped(n, m, args.imbens_python)}
    for group in [name for name in args.sections if name != "noise"]:
        tables = load_tables(args.data, group, args.half)
        figures = {name: figures_of(m, tables, args) for name, m in models.items()}
        halves = HALVES if args.half == "all" else {args.half: slice(None)}
        for half, rows in halves.items():
            names = [table.name for table in tables[rows] if table.name != SLOW_TABLE]
            some = {name: each.loc[names] for name, each in figures.items()}
            report(f"{group}, {half}", some, has_targets=group == "binary")
        slow = {
            n: f.loc[[SLOW_TABLE]] for n, f in figures.items() if SLOW_TABLE in f.index
        }
        if slow:
            report(SLOW_TABLE, slow, has_targets=False)
        if args.per_table:
            for figure in FIGURES:
                columns = {name: each[figure] for name, each in figures.items()}
                print(f"\n{figure}\n{pd.DataFrame(columns).round(4).to_string()}")
    if "noise" in args.sections and not args.peers_only:
        report_noise()


if __name__ == "__main__":
    main()
