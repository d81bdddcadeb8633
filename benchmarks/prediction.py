"""The time to predict a batch of new rows, beside CatBoost and imbalanced-learn.

    python benchmarks/prediction.py [--seed N]

Gradient boosting has 400 trees of depth 6, on 100,000 x 30 with 10% rare rows. The
balanced forest has 100 trees, on the tables of matrix.py. Times are CPU times on one
thread, and a ratio is the other library's time over ours.
"""

from functools import partial

import numpy as np
from _calls import SHAPES, Case, best_time, make_tables
from _common import Model, measure, parser, rst_table
from _pairs import CLASSIFIERS
from sklearn.datasets import make_classification

BOOSTERS = (
    Model(
        "skensemble.GradientBoostingClassifier",
        n_estimators=400,
        learning_rate=0.1,
        max_depth=6,
        max_leaf_nodes=None,
        min_samples_leaf=20,
    ),
    Model(
        "catboost.CatBoostClassifier",
        iterations=400,
        learning_rate=0.1,
        depth=6,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    ),
)


def time_batches(estimator, X, y, batches):
    predict = estimator.fit(X, y).predict_proba
    if type(estimator).__name__.startswith("CatBoost"):
        predict = partial(predict, thread_count=1)
    return [best_time(partial(predict, batch), seconds=1) for batch in batches]


def compare(title, models, X, y, batches):
    ours, theirs = (
        measure(time_batches, model, X, y, batches.values()) for model in models
    )
    for name, own, other in zip(batches, ours, theirs, strict=True):
        yield {
            "Model": title,
            "Rows": name,
            "Our ms": f"{own * 1e3:.1f}",
            "Ratio": f"{other / own:.1f}",
        }


def main():
    options = parser(__doc__, data=False, cached=False, imbens=False)
    options.add_argument("--seed", type=int, default=0, help="of the tables")
    seed = options.parse_args().seed

    X, y = make_classification(
        200_000, 30, n_informative=20, weights=[0.9], random_state=seed
    )
    X, new = np.split(np.ascontiguousarray(X), 2)
    batches = {
        "row-major float64": new,
        "row-major float32": new.astype(np.float32),
        "column-major float32": np.asfortranarray(new, np.float32),
        "1,000 of the first": new[:1000],
    }
    rows = [*compare("Gradient boosting", BOOSTERS, X, y[: len(X)], batches)]
    for shape in SHAPES:
        X, y, new = make_tables(Case(shape, "array", (), None, (), seed), True)
        forests = CLASSIFIERS["BalancedRandomForest"]
        rows += compare("Balanced forest", forests, X, y, {shape: new})
    print(rst_table(rows))


if __name__ == "__main__":
    main()
