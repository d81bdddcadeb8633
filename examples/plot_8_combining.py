"""
Why combining helps
===================

Bagging lowers the variance of a deep tree, and boosting the bias of a stump. A stack
gains from members that err on different rows. The target is the age of an abalone.
"""

import matplotlib.pyplot as plt
from example_data import abalone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skensemble as se
from skensemble.inspection import BiasVarianceDisplay, diversity

X, X_test, y, y_test = train_test_split(*abalone(), random_state=0)
models = {
    "Deep tree": se.DecisionTreeRegressor(),
    "20 bagged trees": se.BaggingRegressor(n_estimators=20),
    "Stump": se.DecisionTreeRegressor(max_depth=1),
    "300 boosted stumps": se.GradientBoostingRegressor(max_depth=1, n_estimators=300),
}
BiasVarianceDisplay.from_estimator(
    models, X, y, X_test, y_test, n_rounds=10, random_state=0
)
plt.show()

# %%
# Each member of a stack gets the frame itself, so only the linear one needs an encoder.

encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
members = [
    ("linear", make_pipeline(encoder, Ridge(0.1))),
    ("forest", se.RandomForestRegressor()),
]
stack = se.StackingRegressor(members, cv="oob", random_state=0).fit(X, y)
for name, model in [*stack.named_estimators_.items(), ("stack", stack)]:
    print(f"R² of {name}: {model.score(X_test, y_test):.3f}")
correlation = diversity(stack, X_test, y_test).mean_error_correlation
print(f"Correlation of the members' errors: {correlation:.2f}")
