"""
From a raw frame to ONNX
========================

The exported graph holds the categories, the calibration and the decision rule. It runs
wherever onnxruntime does, without skensemble.
"""

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
from example_data import flights

import skensemble as se
from skensemble.export import to_onnx

X, X_test, y, y_test = flights()
booster = se.RUSBoostClassifier(random_state=0)
model = se.CalibratedEnsembleClassifier(booster, alert_rate=0.05)
model.fit(X, y, groups=X["date"])

session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
for given in session.get_inputs()[:5]:
    print(given.name, given.type)

# %%
# Each column is an input: strings for text, and float64 for the rest, with dates in
# seconds since 1970.

rows = X_test.assign(date=X_test["date"].astype("datetime64[s]").astype("int64"))
inputs = {
    given.name: rows[[given.name]].to_numpy(str if "string" in given.type else float)
    for given in session.get_inputs()
}
labels, probabilities = session.run(None, inputs)
print("Same labels:", np.array_equal(labels, model.predict(X_test)))
print("Same probabilities:", np.allclose(probabilities, model.predict_proba(X_test)))

# %%
# The graph raises an alert for about one flight in twenty.

figure, ax = plt.subplots(layout="constrained")
risks = probabilities[:, 1]
ax.hist([risks[labels == 0], risks[labels == 1]], 60, stacked=True, log=True)
ax.legend(["No alert", "Alert"])
ax.set(xlabel="Probability of a delay, from onnxruntime", ylabel="Flights")
plt.show()
