"""Stored models draw their bags again, so every way to draw must agree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skensemble._engine.sampling.random_draws import RandomStream, tally


@pytest.mark.parametrize("power", [0, 1, 30])
def test_many_draws_by_weight_equal_as_many_single_ones(power):
    """Many draws use a guide table, and few use bisection."""
    weights = np.random.default_rng(0).lognormal(size=50) ** power
    weights[[0, 7, 8, 49]] = 0
    pool, cumulative = np.arange(50, dtype=np.int32), weights.cumsum()
    first = RandomStream(3)
    many = first.draw(pool, 795, True, cumulative)
    stream = RandomStream(3)
    few = [stream.draw(pool, 8, True, cumulative) for _ in range(100)]
    assert_array_equal(many, np.concatenate(few)[:795])
    assert first.seed() == stream.seed()


@pytest.mark.parametrize("n_rows", [1, 63, 64, 65, 1000])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9, 1])
@pytest.mark.parametrize("replace", [False, True])
def test_a_tally_equals_numpys(n_rows, share, replace):
    size = max(int(share * n_rows), 1)
    drawn = RandomStream(0).draw(np.arange(n_rows, dtype=np.int32), size, replace)
    rows, counts = tally(np.array_split(drawn, 3), n_rows)
    assert_array_equal([rows, counts], np.unique(drawn, return_counts=True))
    assert len(drawn) == size
    assert replace or len(rows) == size
