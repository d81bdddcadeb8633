"""CalibratedEnsembleClassifier: its probabilities, its decisions and its time.

    python benchmarks/decisions.py --data DIR [quality] [oob] [costs] [speed]

quality  Brier score, balanced accuracy and mean probability around the seven
         balancing ensembles, by the accuracy protocol. It takes the longest.
oob      Out-of-bag calibration beside CalibratedClassifierCV with five folds.
costs    Mean cost where a miss costs 20 false alarms, beside the
         cost-sensitive boosters.
speed    Out-of-bag calibration beside one fit. The default.
"""

import numpy as np
from _common import load_table, parser
from accuracy import HALVES, load_tables
from combining import report, seconds
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import skensemble as se

SEVEN = [
    getattr(se, f"{name}Classifier")(random_state=0)
    for name in (
        "BalancedRandomForest",
        "EasyEnsemble",
        "RUSBoost",
        "OverBagging",
        "SMOTEBagging",
        "SMOTEBoost",
        "RAMOBoost",
    )
]
COSTS = np.array([[0, 1], [20, 0]])


def over_folds(measure, tables, *args):
    """The mean of ``measure(X, y, new X, new y, *args)`` for each table."""
    splitter = StratifiedKFold(4, shuffle=True, random_state=0)
    return np.array(
        [
            np.mean(
                [
                    measure(X[a], y[a], X[b], y[b], *args)
                    for a, b in splitter.split(X, y)
                ],
                axis=0,
            )
            for _, X, y in tables
        ]
    )


def brier(probabilities, y):
    return np.mean((probabilities - y) ** 2)


def quality(tables):
    def measure(X, y, X_new, y_new, estimator):
        model = se.CalibratedEnsembleClassifier(estimator).fit(X, y)
        probabilities = model.predict_proba(X_new)[:, 1]
        return (
            brier(probabilities, y_new),
            brier(y.mean(), y_new),
            balanced_accuracy_score(y_new, model.predict(X_new)),
            balanced_accuracy_score(y_new, model.estimator_.predict(X_new)),
            probabilities.mean() / y_new.mean(),
        )

    for estimator in SEVEN:
        ours, constant, wrapped, bare, rate = over_folds(measure, tables, estimator).T
        print(f"{type(estimator).__name__}: mean Brier score {ours.mean():.5f}")
        report("  share of tables beating the constant", np.mean(ours < constant), 0.9)
        report("  worst Brier / constant's", (ours / constant).max(), most=1.02)
        report("  balanced accuracy - unwrapped", np.mean(wrapped - bare), -0.01)
        print(f"  mean probability / prevalence: {rate.min():.2f} to {rate.max():.2f}")


def oob(tables):
    def measure(X, y, X_new, y_new):
        models = (
            se.CalibratedEnsembleClassifier(SEVEN[0]),
            CalibratedClassifierCV(SEVEN[0], cv=5),
        )
        return [brier(m.fit(X, y).predict_proba(X_new)[:, 1], y_new) for m in models]

    ours, theirs = over_folds(measure, tables).T
    print(f"Brier score: {ours.mean():.5f} out of bag, {theirs.mean():.5f} by the peer")
    report("  mean ratio", np.mean(ours / theirs), most=1)


def costs(tables):
    bases = [se.RandomForestClassifier(random_state=0), SEVEN[0]]
    bases += [se.AdaBoostClassifier(random_state=0)]

    def cost(X, y, X_new, y_new, model):
        return COSTS[y_new, clone(model).fit(X, y).predict(X_new)].mean()

    for base in bases:
        wrapped = se.CalibratedEnsembleClassifier(base, cost_matrix=COSTS)
        ours, plain = (over_folds(cost, tables, m).mean() for m in (wrapped, base))
        report(f"Mean cost around {type(base).__name__}", ours, most=plain)
    for rule in ("adac2", "adacost", "asymboost", "adauboost"):
        booster = se.CostSensitiveBoostClassifier(
            rule=rule, class_cost={0: 1, 1: 20}, random_state=0
        )
        print(f"Mean cost of {rule}: {over_folds(cost, tables, booster).mean():.4g}")


def speed(data):
    for name in ("mammography", "satimage", "credit_default", "flights_delay"):
        _, X, y = load_table(data, name)
        for base in (SEVEN[0], se.RandomForestClassifier(random_state=0)):
            wrapped = se.CalibratedEnsembleClassifier(base)
            ours, bare = seconds(wrapped.fit, base.fit, args=(X, y))
            report(
                f"{name}, {type(base).__name__}: time / one fit", ours / bare, most=2
            )


def main():
    options = parser(__doc__, peers=False, cached=False, imbens=False)
    options.add_argument("parts", nargs="*", default=["speed"])
    options.add_argument("--half", choices=HALVES, default="all")
    args = options.parse_args()
    scored = {"quality": quality, "oob": oob, "costs": costs}
    with threadpool_limits(1):
        for part in args.parts:
            if part == "speed":
                speed(args.data)
            else:
                scored[part](load_tables(args.data, half=args.half))


if __name__ == "__main__":
    main()
