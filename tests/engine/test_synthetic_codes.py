"""Synthetic rows must get the bins of their values, which are seldom computed.

The oracle is a sparse copy of the table, whose synthetic values are all computed.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import skensemble as se

COLUMNS = {
    "normal": lambda z: z,
    "heavy tail": lambda z: np.exp(4 * z),
    "counts": lambda z: np.round(3 * z),
    "flag": lambda z: z > 1,
    "mostly zero": lambda z: np.maximum(z - 1, 0),
    "huge": lambda z: 1e300 * z,
    "tiny": lambda z: 1e-300 * z,
    "far from zero": lambda z: 2.0**60 + 2.0**16 * z,
    "missing": lambda z: np.where(np.sin(100 * z) > 0.5, np.nan, z),
}


@pytest.mark.parametrize("n_columns", [2, 35])
@pytest.mark.parametrize("kind", COLUMNS)
def test_dense_and_sparse_tables_give_one_model(kind, n_columns):
    Z = np.random.default_rng(0).standard_normal((1500, n_columns))
    y = Z[:, 0] + Z[:, -1] + np.sin(50 * Z[:, 1]) > 2
    X = COLUMNS[kind](Z).astype(np.float64)
    models = (
        se.SMOTEBoostClassifier(se.DecisionTreeClassifier(max_depth=5), n_estimators=4),
        se.SMOTEBaggingClassifier(n_estimators=2),
    )
    for model in models:
        model.set_params(random_state=0)
        dense = model.fit(X, y).predict_proba(X)
        assert_array_equal(model.fit(sparse.csr_array(X), y).predict_proba(X), dense)
