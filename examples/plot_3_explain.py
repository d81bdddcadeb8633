"""
Explain a model
===============

What makes a flight late? The frame goes in as it is, with text, dates and missing
values.
"""

import matplotlib.pyplot as plt
import pandas as pd
import shap
from example_data import flights

import skensemble as se
from skensemble.inspection import contributions, plot_tree, reasons

X, X_test, y, y_test = flights()
X.head(3)

# %%
# A small tree gives the outline. Its probabilities are for balanced classes.

tree = se.DecisionTreeClassifier(max_depth=2, class_weight="balanced", random_state=0)
plot_tree(tree.fit(X, y), class_names=["on time", "late"])

# %%
# SHAP values say how far each column moves each flight's log odds. A category is one
# column, and its colours only tell its levels apart.

model = se.GradientBoostingClassifier(max_depth=3, random_state=0).fit(X, y)
explanation = contributions(model, X_test.sample(500, random_state=0)).to_shap()
plt.figure(layout="constrained")
shap.plots.beeswarm(explanation, max_display=13)

# %%
# The riskiest of those flights:

plt.figure(layout="constrained")
shap.plots.waterfall(explanation[int(explanation.values.sum(axis=1).argmax())])

# %%
# Reason codes name the columns that raised each alert. Those of a calibrated model are
# parts of the log odds that it serves.

served = se.CalibratedEnsembleClassifier(model, alert_rate=0.05, random_state=0).fit(
    X, y
)
alerts = X_test[served.predict(X_test) == served.pos_label_].head()
pd.DataFrame(reasons(served, alerts, top=2), index=alerts.index)
