"""
Ten classes, from 5 rows to 438
===============================

Where in a yeast cell does a protein sit? With many classes, ``sampling_strategy`` sets
how many rows of each a member sees.
"""

import matplotlib.pyplot as plt
from example_data import yeast
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import skensemble as se
from skensemble.inspection import ClassBalanceDisplay

X, y = yeast()


def at_most_40(y):
    """Full balance would cut every class to the 5 rows of the smallest."""
    return {site: min(40, (y == site).sum()) for site in set(y)}


# %%
# A progressive schedule moves from the data's own class sizes to those.

forest = se.BalancedRandomForestClassifier(
    20, sampling_strategy=at_most_40, balancing_schedule="progressive", random_state=0
)
ClassBalanceDisplay.from_estimator(forest.fit(X, y), X, y)

# %%
# Balancing moves some recall from the two largest classes to smaller ones. It cannot
# help a class that the columns do not tell apart, such as VAC.

sizes = y.value_counts()
folds = StratifiedKFold(4, shuffle=True, random_state=0)
models = {
    "Random forest": se.RandomForestClassifier(random_state=0),
    "At most 40 rows a class": se.BalancedRandomForestClassifier(
        sampling_strategy=at_most_40, random_state=0
    ),
}
figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ticks = [f"{site}\n{size}" for site, size in sizes.items()]
for width, (name, model) in zip([-0.4, 0.4], models.items(), strict=True):
    found = cross_val_predict(model, X, y, cv=folds)
    recalls = recall_score(y, found, labels=sizes.index, average=None)
    ax.bar(ticks, recalls, width, align="edge", label=f"{name}: {recalls.mean():.2f}")
ax.set(xlabel="Site, and its number of rows", ylabel="Recall")
figure.legend(title="Mean recall", loc="outside upper center", ncols=2)
plt.show()
