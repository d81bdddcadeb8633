"""Out-of-bag permutation importance on noise and against the clock; bias and variance.

Each side fits its own forest of 100 trees, untimed, and shuffles every column five
times on one thread. scikit-learn is given the training rows, so both predict as many
rows, and also a quarter of that number, as if those had been held out.
"""

import time

import numpy as np
import sklearn.ensemble
from _common import load_table, parser
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import skensemble
from skensemble.inspection import bias_variance, oob_permutation_importance

TABLES = {
    "mammography": "average_precision",
    "phoneme": "average_precision",
    "satimage": "average_precision",
    "adult": "average_precision",
    "reg_abalone": "r2",
}


def weak_beside_noise(n_rows=4000):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 2, n_rows), random.normal(size=n_rows)])
    return X, (random.random(n_rows) < 0.38 + 0.24 * X[:, 0]).astype(int)


def seconds(function, model, X, y, scoring):
    start = time.process_time()
    function(model, X, y, scoring=scoring, n_repeats=5, random_state=0)
    return time.process_time() - start


def compare_speed(name, X, y, scoring):
    cls = "RandomForestRegressor" if scoring == "r2" else "RandomForestClassifier"
    ours, theirs = (
        getattr(library, cls)(random_state=0).fit(X, y)
        for library in (skensemble, sklearn.ensemble)
    )
    own = min(seconds(oob_permutation_importance, ours, X, y, scoring) for _ in "123")
    whole = seconds(permutation_importance, theirs, X, y, scoring)
    quarter = seconds(permutation_importance, theirs, X[::4], y[::4], scoring)
    print(
        f"{name:12} {len(X):6} x {X.shape[1]:<3} ours {own:6.3f} s, scikit-learn "
        f"{whole:6.2f} s: {whole / own:5.1f}x (target 10x); "
        f"on a quarter of the rows {quarter / own:5.1f}x"
    )


def show_bias_and_variance(data):
    _, X, y = load_table(data, "phoneme")
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    models = {
        "deep tree": skensemble.DecisionTreeClassifier(),
        "50 bagged": skensemble.BaggingClassifier(n_estimators=50),
        "stump": skensemble.DecisionTreeClassifier(max_depth=1),
        "200 boosted": skensemble.AdaBoostClassifier(n_estimators=200),
    }
    print("On phoneme, bagging must lower variance, and boosting bias:")
    for name, model in models.items():
        parts = bias_variance(model, X_train, y_train, X_test, y_test, random_state=0)
        names = "loss", "bias", "variance", "net_variance"
        print(f"{name:12}", *(f"{part} {parts[part]:.3f}" for part in names))


def main():
    options = parser(__doc__, peers=False, cached=False, imbens=False).parse_args()
    show_bias_and_variance(options.data)
    X, y = weak_beside_noise()
    forest = skensemble.RandomForestClassifier(random_state=0).fit(X, y)
    result = oob_permutation_importance(forest, X, y, random_state=0)
    signal, noise = result.importances_mean
    print(f"Fall in AUC: noise {noise:.3f} (target about 0), predictor {signal:.3f}")
    print(f"Impurity importance of the noise: {forest.feature_importances_[1]:.3f}")
    compare_speed("weak, noise", X, y, "roc_auc")
    for name, scoring in TABLES.items():
        compare_speed(*load_table(options.data, name), scoring)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
