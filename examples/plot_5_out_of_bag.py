"""
Judge a forest without a test set
=================================

Each tree leaves rows out of its bag. They tell how many trees are enough, and which
columns matter. A column of noise is added to the wines as a check.
"""

import matplotlib.pyplot as plt
import numpy as np
from example_data import wines

import skensemble as se
from skensemble.inspection import EnsembleSizeDisplay, ImportanceDisplay

X, y = wines()
X["NOISE"] = np.random.default_rng(0).normal(size=len(X))
forest = se.BalancedRandomForestClassifier(300, random_state=0).fit(X, y)
EnsembleSizeDisplay.from_estimator(forest, X, y, out_of_bag=True)

# %%
# Deep trees split on the noise too, so impurity gives it a share. Shuffling it among
# the out-of-bag rows shows that it is worth next to nothing.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
ImportanceDisplay(forest.feature_importances_, X.columns).plot(left)
left.set_xlabel("Share of the fall in impurity")
ImportanceDisplay.from_estimator(forest, X, y, random_state=0, ax=right)
plt.show()
