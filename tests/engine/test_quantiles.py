"""The weighted quantiles, against NumPy's on repeated values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skensemble._engine.common.quantiles import row_medians, weighted_quantile


@pytest.mark.parametrize("quantile", [0.25, 0.5, 0.875])
@pytest.mark.parametrize(
    ("average", "method"), [(False, "inverted_cdf"), (True, "averaged_inverted_cdf")]
)
def test_a_weight_acts_as_repeats(quantile, average, method):
    rng = np.random.default_rng(0)
    for n in range(1, 40):
        values, counts = rng.integers(12, size=n) * 1.0, rng.integers(1, 4, size=n)
        repeated = values.repeat(counts)
        expected = np.quantile(repeated, quantile, method=method)
        assert weighted_quantile(values, counts * 1.0, quantile, average) == expected
        assert weighted_quantile(repeated, None, quantile, average) == expected


def test_row_medians_are_the_lower_weighted_medians():
    rng = np.random.default_rng(0)
    rows, weights = rng.standard_normal((70, 10)), rng.integers(1, 4, size=10) * 1.0
    expected = [weighted_quantile(row, weights, 0.5, False) for row in rows]
    assert_array_equal(row_medians(rows, weights), expected)


@pytest.mark.parametrize(("n_values", "n_weights"), [(0, 0), (3, 2)])
def test_missing_values_or_weights_are_refused(n_values, n_weights):
    with pytest.raises(ValueError, match="a weight for each"):
        weighted_quantile(np.ones(n_values), np.ones(n_weights), 0.5)
