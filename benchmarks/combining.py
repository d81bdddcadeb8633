"""Voting, stacking and cascades, each figure beside its target.

    python benchmarks/combining.py --data DIR [speed] [cascade] [oob]

speed    The same members here and in scikit-learn, and a stack out of bag.
cascade  Accuracy, time and error of a cascade on real tables.
oob      Average precision of a stack out of bag, by the accuracy protocol.

The default is the first two. Times are CPU times on one thread.
"""

import time

import numpy as np
import sklearn.ensemble
from _common import load_table, parser
from accuracy import load_tables, score
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import skensemble as se

LINEAR = make_pipeline(StandardScaler(), LogisticRegression())
FORESTS = [
    ("random", se.RandomForestClassifier(random_state=0)),
    ("balanced", se.BalancedRandomForestClassifier(random_state=0)),
    ("extra", se.ExtraTreesClassifier(bootstrap=True, random_state=0)),
]


def report(what, figure, least=None, most=None):
    is_met = figure >= least if most is None else figure <= most
    target = f">= {least:.4g}" if most is None else f"<= {most:.4g}"
    print(
        f"{what}: {figure:.4g} (target {target}){'' if is_met else ' MISS'}", flush=True
    )


def seconds(*functions, args):
    """The best time of each, taking turns for up to 15 rounds or about 3 s."""
    rounds = []
    while len(rounds) < 15 and np.sum(rounds) < 3:
        rounds.append([])
        for function in functions:
            start = time.process_time()
            function(*args)
            rounds[-1].append(time.process_time() - start)
    return np.min(rounds, axis=0)


def speed(data):
    tree = {"max_depth": 6, "random_state": 0}
    classifiers = [
        ("linear", LINEAR),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(**tree)),
    ]
    regressors = [("linear", Ridge()), ("tree", DecisionTreeRegressor(**tree))]
    for name, members, settings, table in [
        ("VotingClassifier", classifiers, {"voting": "hard"}, "mammography"),
        ("VotingClassifier", classifiers, {"voting": "soft"}, "mammography"),
        ("StackingClassifier", classifiers, {}, "mammography"),
        ("VotingRegressor", regressors, {}, "reg_abalone"),
        ("StackingRegressor", regressors, {}, "reg_abalone"),
    ]:
        _, X, y = load_table(data, table)
        pair = [getattr(m, name)(members, **settings) for m in (se, sklearn.ensemble)]
        for method, args in (("fit", (X, y)), ("predict", (X,))):
            ours, theirs = seconds(*(getattr(m, method) for m in pair), args=args)
            what = " ".join([name, *settings.values(), method])
            report(f"{what}: scikit-learn's time / ours", theirs / ours, 1)
    for table in ("mammography", "satimage", "credit_default"):
        _, X, y = load_table(data, table)
        stacks = [se.StackingClassifier(FORESTS, cv=cv) for cv in ("oob", 5)]
        ours, folds = seconds(*(stack.fit for stack in stacks), args=(X, y))
        report(f"Stack of forests, {table}: five folds / out of bag", folds / ours, 3)


def oob(data):
    tables = load_tables(data)
    ours, folds = (
        score(se.StackingClassifier(FORESTS, cv=cv), tables).mean() for cv in ("oob", 5)
    )
    print(f"Average precision: {ours:.4f} out of bag, {folds:.4f} with five folds")
    report("  difference", ours - folds, -0.005)


def cascade(data):
    svm = se.CalibratedEnsembleClassifier(make_pipeline(StandardScaler(), SVC()), cv=3)
    forest = se.RandomForestClassifier(500, random_state=0)
    for table, costly, rate in [
        ("satimage", svm, 0.02),
        ("letter_z", forest, 0.002),
        ("bank_marketing", forest, 0.05),
    ]:
        _, X, y = load_table(data, table)
        X, X_new, y, y_new = train_test_split(
            X, y, test_size=0.5, stratify=y, random_state=0
        )
        stages = [("linear", LINEAR), ("costly", costly)]
        model = se.CascadeClassifier(stages, cv="oob").fit(X, y)
        last = model.estimators_[-1]
        alone = np.mean(last.predict_proba(X_new).argmax(axis=1) == y_new)
        ours, theirs = seconds(model.predict, last.predict, args=(X_new,))
        print(
            f"{table}: {np.mean(model.answer(X_new).stages):.0%} reach the last stage"
        )
        report(
            f"  accuracy ({alone:.4f} alone)", model.score(X_new, y_new), alone - 0.002
        )
        report("  share of its time", ours / theirs, most=1)
        answers = model.set_params(error_rate=rate, defer=True).fit(X, y).answer(X_new)
        error = np.mean((answers.labels != y_new)[~answers.deferred])
        report(f"  error, deferring {answers.deferred.mean():.1%}", error, most=rate)


def main():
    options = parser(__doc__, peers=False, cached=False, imbens=False)
    options.add_argument("parts", nargs="*", default=["speed", "cascade"])
    args = options.parse_args()
    with threadpool_limits(1):
        for part in args.parts:
            {"speed": speed, "cascade": cascade, "oob": oob}[part](args.data)


if __name__ == "__main__":
    main()
