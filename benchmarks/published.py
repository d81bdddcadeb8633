"""Set our scores beside published ones, each by the protocol of its source.

satimage  imbalanced-learn 0.14 gallery (the imbalanced-learn developers), example
          plot_comparison_ensemble_classifier: balanced accuracy and G-mean on a
          stratified quarter of satimage.
bagging   The same gallery, example plot_bagging_classifier: balanced accuracy over
          five folds of a synthetic table.
paper     Chawla, Lazarevic, Hall and Bowyer, "SMOTEBoost: Improving Prediction of the
          Minority Class in Boosting", PKDD 2003: recall, precision and F-value of the
          rare class, in percent, over ten folds with 25 rounds. The paper boosts
          RIPPER and we boost trees, so these rows agree only roughly and have no bar.

Our gallery scores are means over seeds, and may be at most 0.02 below the source's.

    python benchmarks/published.py --data DIR
"""

import zlib
from functools import partial

import numpy as np
from _common import Model, load_table, measure, parser
from _pairs import CLASSIFIERS
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score
from sklearn.model_selection import (
    StratifiedKFold,
    cross_val_score,
    cross_validate,
    train_test_split,
)

TOLERANCE = 0.02


def ours(name, **params):
    """Return our class at the baseline's default settings, which the gallery uses."""
    return CLASSIFIERS[name][0].but(**params)


_TEN_STUMPS = ours("AdaBoost", n_estimators=10)
SATIMAGE = {
    "DecisionTree": ({}, 0.75, 0.72),
    "Bagging": ({"n_estimators": 50}, 0.73, 0.68),
    "BalancedBagging": ({"n_estimators": 50}, 0.86, 0.86),
    "RandomForest": ({"n_estimators": 50}, 0.73, 0.68),
    "BalancedRandomForest": ({"n_estimators": 50}, 0.87, 0.87),
    "EasyEnsemble": ({"n_estimators": 10, "estimator": _TEN_STUMPS}, 0.83, 0.83),
    "RUSBoost": ({"n_estimators": 10, "estimator": _TEN_STUMPS}, 0.82, 0.82),
}

# Rows: RIPPER alone, plain boosting, then SMOTEBoost at each of PERCENTS.
PERCENTS = [100, 200, 300, 500]
PAPER = {
    "mammography": [
        (48.12, 74.68, 58.11),
        (59.09, 77.05, 66.89),
        (61.73, 76.59, 68.36),
        (62.63, 74.54, 68.07),
        (64.16, 69.92, 66.92),
        (61.37, 70.41, 65.58),
    ],
    "satimage": [
        (47.43, 67.92, 55.50),
        (58.74, 80.12, 67.78),
        (63.88, 77.71, 70.12),
        (65.35, 73.17, 69.04),
        (67.87, 72.68, 70.19),
        (67.73, 69.5, 68.6),
    ],
    "phoneme": [
        (62.28, 69.13, 65.15),
        (76.1, 77.07, 76.55),
        (81.86, 73.66, 77.37),
        (84.86, 76.47, 76.47),  # As printed, though the three are inconsistent.
        (86, 66.76, 75.16),
        (88.46, 65.16, 75.04),
    ],
}


def show(name, scores, published, note=""):
    mine, theirs = (" ".join(f"{x:6.3f}" for x in row) for row in (scores, published))
    print(f"  {name:<22}ours {mine}  published {theirs}  {note}".rstrip(), flush=True)


def show_gallery(name, model, function, published, seeds):
    runs = [measure(function, model.but(random_state=seed)) for seed in range(seeds)]
    scores = np.mean(runs, axis=0)
    met = np.all(scores >= np.subtract(published, TOLERANCE))
    show(name, scores, published, "met" if met else "MISSED")


def satimage(args):
    _, X, y = load_table(args.data, "satimage")
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, stratify=y, random_state=0
    )

    def scores(estimator):
        predicted = estimator.fit(X_train, y_train).predict(X_test)
        recalls = recall_score(y_test, predicted, average=None)
        return recalls.mean(), np.sqrt(recalls.prod())

    print("satimage: balanced accuracy, G-mean")
    for name, (params, *published) in SATIMAGE.items():
        show_gallery(name, ours(name, **params), scores, published, args.seeds)


def roughly_balance(X, y):
    """Draw the bag of Hido, Kashima and Takahashi (2009), with replacement."""
    # A FunctionSampler gets no seed, but each member's bootstrap differs.
    rng = np.random.default_rng(zlib.crc32(X.tobytes()))
    rare, common = sorted((np.flatnonzero(y == label) for label in (0, 1)), key=len)
    n_common = rng.negative_binomial(len(rare), 0.5)
    rows = np.concatenate([rng.choice(rare, len(rare)), rng.choice(common, n_common)])
    return X[rows], y[rows]


def bagging(args):
    X, y = make_classification(
        10_000, 10, weights=[0.1, 0.9], class_sep=0.5, random_state=0
    )

    def scores(estimator):
        options = {"scoring": "balanced_accuracy", "error_score": "raise"}
        return [cross_val_score(estimator, X, y, **options).mean()]

    print("bagging: balanced accuracy")
    show_gallery("plain", ours("Bagging"), scores, [0.704], args.seeds)
    for name, sampler, published in [
        ("exactly balanced", RandomUnderSampler(), 0.756),
        ("over-sampled", RandomOverSampler(), 0.703),
        ("SMOTE", SMOTE(), 0.744),
        ("roughly balanced", FunctionSampler(func=roughly_balance), 0.757),
    ]:
        model = ours("BalancedBagging", sampler=sampler)
        show_gallery(name, model, scores, [published], args.seeds)


def add_rare_rows(y, percent):
    """Ask for ``percent`` synthetic rows per 100 rare ones: the paper's N."""
    return {1: np.count_nonzero(y) * (100 + percent) // 100}


def recall_precision_f(estimator, table):
    metrics = ["recall", "precision", "f1"]
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    results = cross_validate(
        estimator, table.X, table.y, cv=folds, scoring=metrics, error_score="raise"
    )
    return [100 * results[f"test_{metric}"].mean() for metric in metrics]


def paper(args):
    # A rule set of RIPPER's is far stronger than a stump.
    tree = Model("skensemble.DecisionTreeClassifier", criterion="entropy", max_depth=8)
    boosting = {"estimator": tree, "n_estimators": 25}
    models = {"member alone": tree, "plain boosting": ours("AdaBoost", **boosting)}
    for percent in PERCENTS:
        strategy = partial(add_rare_rows, percent=percent)
        model = ours("SMOTEBoost", sampling_strategy=strategy, **boosting)
        models[f"SMOTEBoost, N = {percent}"] = model
    for source, rows in PAPER.items():
        print(f"paper, {source}: recall, precision, F-value")
        table = load_table(args.data, source)
        for (name, model), published in zip(models.items(), rows, strict=True):
            show(name, measure(recall_precision_f, model, table), published)


def main():
    sections = {section.__name__: section for section in (satimage, bagging, paper)}
    options = parser(__doc__, cached=False, imbens=False)
    add = options.add_argument
    add("--sections", nargs="+", choices=list(sections), default=list(sections))
    add("--seeds", type=int, default=5)
    args = options.parse_args()
    for section in args.sections:
        sections[section](args)


if __name__ == "__main__":
    main()
