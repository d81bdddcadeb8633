"""
Prediction intervals by gradient boosting
=========================================

The age of an abalone, from its measurements. Two quantile losses give a band that
should hold 80% of the ages, and early stopping picks the number of rounds.
"""

import matplotlib.pyplot as plt
from example_data import abalone
from sklearn.model_selection import train_test_split

import skensemble as se

X, X_test, y, y_test = train_test_split(*abalone(), random_state=0)

answers = {}
for alpha in [0.1, 0.5, 0.9]:
    model = se.GradientBoostingRegressor(
        loss="quantile",
        alpha=alpha,
        max_depth=3,
        n_estimators=1000,
        n_iter_no_change=20,
        random_state=0,
    )
    answers[alpha] = model.fit(X, y).predict(X_test)
    print(f"Quantile {alpha}: {model.best_iteration_} rounds")

low, median, high = answers.values()
print(f"In the band: {y_test.between(low, high).mean():.0%} of the test rows")

# %%
# The band widens with age.

order, places = median.argsort(), range(len(median))
figure, ax = plt.subplots(layout="constrained")
ax.fill_between(places, low[order], high[order], alpha=0.3, label="10% to 90%")
ax.plot(places, y_test.iloc[order], ".", color="0.3", markersize=3, label="True")
ax.plot(places, median[order], label="Median")
ax.set(xlabel="Test rows, in order of their median", ylabel="Rings")
ax.legend()
plt.show()
