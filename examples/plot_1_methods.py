"""
Compare the methods
===================

Four white wines in a hundred are poor. Each ensemble looks for them at its defaults.
"""

import matplotlib.pyplot as plt
import pandas as pd
from example_data import wines
from sklearn.model_selection import StratifiedKFold, cross_validate

import skensemble as se

X, y = wines()
folds = StratifiedKFold(4, shuffle=True, random_state=0)
metrics = {"average precision": "average_precision", "recall": "recall"}

scores = {}
for ensemble in [
    se.RandomForestClassifier,
    se.GradientBoostingClassifier,
    se.BalancedRandomForestClassifier,
    se.EasyEnsembleClassifier,
    se.SelfPacedEnsembleClassifier,
    se.RUSBoostClassifier,
    se.SMOTEBoostClassifier,
    se.SMOTEBaggingClassifier,
]:
    found = cross_validate(ensemble(random_state=0), X, y, cv=folds, scoring=metrics)
    scores[ensemble.__name__.removesuffix("Classifier")] = pd.DataFrame(found)

# %%
# Average precision judges the ranking, and there the methods are close: the whiskers
# are the standard deviation over the folds. Recall judges ``predict``. The first two
# models do not balance the classes, and name few of the poor wines.

by_method = pd.concat(scores).groupby(level=0, sort=False)
means, deviations = by_method.mean(), by_method.std()
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
for ax, metric in zip(axes, metrics, strict=True):
    ax.barh(means.index, means[f"test_{metric}"], xerr=deviations[f"test_{metric}"])
    ax.set_xlabel(metric.capitalize())
axes[0].invert_yaxis()
plt.show()
