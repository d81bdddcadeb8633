"""
Calibrated probabilities, and decisions by cost
===============================================

Three flights in a hundred arrive over two hours late. A balanced forest ranks them
well, but its probabilities are those of a world where half of all flights are late.
"""

import matplotlib.pyplot as plt
from example_data import flights
from sklearn.calibration import CalibrationDisplay

import skensemble as se
from skensemble.inspection import CostCurveDisplay, evaluate

X, X_test, y, y_test = flights()
forest = se.BalancedRandomForestClassifier(random_state=0)

# %%
# Flights of one day share their fate, so ``groups`` keeps each day in one fold.

model = se.CalibratedEnsembleClassifier(forest).fit(X, y, groups=X["date"])

figure, ax = plt.subplots(layout="constrained")
for name, fitted in {"Forest": model.estimator_, "Calibrated": model}.items():
    CalibrationDisplay.from_estimator(
        fitted, X_test, y_test, n_bins=10, strategy="quantile", name=name, ax=ax
    )
ax.set(xlim=(0, 0.8), ylim=(0, 0.25), xlabel="Predicted", ylabel="Share delayed")
ax.legend(loc="upper right")

# %%
# Say that a missed delay costs as much as 15 false alarms. The threshold follows from
# that, with no refit, and lies near the best one for the test days.

model.set_params(cost_matrix={"miss": 15, "false_alarm": 1})
CostCurveDisplay.from_estimator(model, X_test, y_test)
plt.show()

# %%
# Or state a target in place of costs. The report shows how it fares on new days. Its
# intervals count each day as one observation.

model.set_params(cost_matrix="balanced", min_recall=0.7)
report = evaluate(model, X_test, y_test, by="date", period="quarter", groups="date")
print(report)
report.plot()
plt.show()
