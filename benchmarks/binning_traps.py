"""Score our forests on tables where plain quantile bins give wrong models.

Each trap is drawn anew for each seed. Our random forest and extra trees, at their
defaults, are fitted beside scikit-learn's, whose splits are exact, and scored on as
many fresh rows. Classifiers are scored by average precision on the rare class and
regressors by root mean squared error. The rare class in a tail is also given to each
balanced ensemble. The bar is held against the mean over seeds; the worst seed is
shown too. scikit-learn's scores are cached on disk.

    python benchmarks/binning_traps.py
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from _common import Model, Table, cached, measure, parser
from _pairs import BALANCED
from sklearn.base import is_classifier
from sklearn.metrics import average_precision_score, root_mean_squared_error


def tail(rng):
    X = rng.standard_normal((200_000, 5))
    return X, ((X[:, 0] > 3.1) & (X[:, 0] < 3.4)).astype(int)


def tail_among_classes(rng):
    X, rare = tail(rng)
    return X, np.where(rare, 4, 2 * (X[:, 1] > 0) + (X[:, 2] > 0))


def heavy_tail(rng):
    X = rng.lognormal(size=(15_000, 3))
    return X, X[:, 0] + 0.1 * rng.standard_normal(len(X))


def identity(rng):
    X = rng.random((15_000, 1))
    return X, X[:, 0]


def sine(rng):
    X = rng.random((15_000, 1))
    return X, np.sin(80 * np.pi * X[:, 0]) + 0.02 * rng.standard_normal(len(X))


def bursts(rng, rows=45_000):
    # The same 20 bursts in every draw, so that training and test rows agree.
    starts = 1000 * np.arange(20) + np.random.default_rng(0).integers(980, size=20)
    time = rng.integers(20_000, size=rows)
    X = np.column_stack([time, rng.standard_normal((rows, 4))])
    return X, np.isin(time, starts[:, None] + np.arange(20)).astype(int)


def bursts_regression(rng):
    X, inside = bursts(rng, 15_000)
    return X[:, :2], inside + 0.1 * rng.standard_normal(len(X))


def zero_inflated(rng):
    X = rng.lognormal(size=(30_000, 3)) * (rng.random((30_000, 3)) < 0.03)
    return X, np.log1p(X[:, 0]) + 0.01 * rng.standard_normal(len(X))


def narrow_band(rng):
    """Put the rare class where the column is densest, between two quantiles."""
    X = rng.standard_normal((100_000, 3))
    return X, (np.abs(X[:, 0] - 0.1) < 0.002).astype(int)


class Bar(NamedTuple):
    kind: str
    label: str
    figure: Callable  # Of our scores and the baseline's.
    limit: float


HIGH = Bar("Classifier", "average precision", lambda ours, baseline: ours, 0.95)
CLOSE = Bar("Classifier", "difference", np.subtract, -0.10)
AS_SMALL = Bar("Regressor", "error ratio", np.divide, 1.05)

TRAPS = {
    make.__name__: (make, bar)
    for make, bar in [
        (tail, HIGH),
        (heavy_tail, AS_SMALL),
        (identity, AS_SMALL),
        (sine, AS_SMALL),
        (bursts, CLOSE),
        (tail_among_classes, CLOSE),
        (bursts_regression, AS_SMALL),
        (zero_inflated, AS_SMALL),
        (narrow_band, CLOSE),
    ]
}
FORESTS = ["RandomForest", "ExtraTrees"]
# These seldom draw a common row from beyond the tail, with or without bins.
UNDER_SAMPLERS = ["BalancedRandomForest", "EasyEnsemble", "RUSBoost"]


def held_out_score(estimator, train, test):
    estimator.fit(train.X, train.y)
    if not is_classifier(estimator):
        return root_mean_squared_error(test.y, estimator.predict(test.X))
    # The rare class has the highest label.
    rare = test.y == estimator.classes_[-1]
    return average_precision_score(rare, estimator.predict_proba(test.X)[:, -1])


def cached_score(estimator, train, test, folder):
    compute = partial(held_out_score, estimator, train, test)
    return cached(folder, estimator, train, "held out", compute)


def verdict(bar, ours, baseline):
    figures = bar.figure(np.array(ours), np.array(baseline))
    sign = -1 if bar.kind == "Regressor" else 1
    worst = sign * min(sign * figures)
    met = sign * figures.mean() >= sign * bar.limit
    return (
        f"  ours {np.mean(ours):<9.4g} {bar.label} {figures.mean():.3f} "
        f"(worst {worst:.3f}), bar {bar.limit}: {'met' if met else 'MISSED'}"
    )


def report(trap, args):
    make, bar = TRAPS[trap]
    draws = [
        (Table(trap, *make(rng)), Table(trap, *make(rng)))
        for rng in map(np.random.default_rng, range(args.seeds))
    ]
    print(trap)
    for name in FORESTS + (BALANCED if make is tail else []):
        if args.only and name not in args.only:
            continue
        text, baseline = f"  {name:<22}", []
        if name in FORESTS + UNDER_SAMPLERS:
            library = "sklearn" if name in FORESTS else "imblearn"
            model = Model(f"{library}.ensemble.{name}{bar.kind}")
            baseline = [
                measure(cached_score, model, *draw, args.cache) for draw in draws
            ]
            text += f"baseline {np.mean(baseline):<9.4g}"
        model = Model(f"skensemble.{name}{bar.kind}")
        ours = [measure(held_out_score, model, *draw) for draw in draws]
        print(text.ljust(42) + verdict(bar, ours, baseline), flush=True)


def main():
    options = parser(__doc__, data=False, imbens=False)
    add = options.add_argument
    add("--traps", nargs="+", choices=list(TRAPS), default=list(TRAPS))
    add("--only", nargs="+", choices=FORESTS + BALANCED)
    add("--seeds", type=int, default=3)
    args = options.parse_args()
    for trap in args.traps:
        report(trap, args)


if __name__ == "__main__":
    main()
