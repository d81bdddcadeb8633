"""Find the poor wines: seven ensembles and a grid search, each cross-validated."""

from pathlib import Path

import numpy as np
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import Pipeline

import skensemble

path = Path(__file__).parent / "data" / "wine_quality_white.csv"
# Many wines are listed twice, and a copy in a test fold would flatter the scores.
table = np.unique(np.loadtxt(path, delimiter=",", skiprows=1), axis=0)
X, y = table[:, :-1], table[:, -1].astype(int)
folds = StratifiedKFold(4, shuffle=True, random_state=0)
print(f"{len(y)} distinct wines, {y.mean():.1%} of them poor\n")

print(f"{'':32}average precision  balanced accuracy  fit seconds")


def report(name, model):
    metrics = ["average_precision", "balanced_accuracy"]
    scores = cross_validate(model, X, y, cv=folds, scoring=metrics)
    precision, accuracy = (scores[f"test_{metric}"].mean() for metric in metrics)
    print(
        f"{name:32}{precision:17.3f}{accuracy:19.3f}{scores['fit_time'].mean():13.3f}"
    )


for ensemble in [
    skensemble.BalancedRandomForestClassifier,
    skensemble.OverBaggingClassifier,
    skensemble.SMOTEBaggingClassifier,
    skensemble.RUSBoostClassifier,
    skensemble.SMOTEBoostClassifier,
    skensemble.RAMOBoostClassifier,
    skensemble.EasyEnsembleClassifier,
]:
    report(ensemble.__name__, ensemble(random_state=0))

pipeline = Pipeline(
    [
        ("select", VarianceThreshold()),
        ("model", skensemble.BalancedRandomForestClassifier(random_state=0)),
    ]
)
grid = {
    "model__max_features": [1, 3, 6],
    "model__sampling_strategy": [0.25, 0.5, "all"],
}
search = GridSearchCV(pipeline, grid, scoring="average_precision", cv=folds)
report("Grid search over the forest", search)
print("\nBest settings on all rows:", search.fit(X, y).best_params_)
