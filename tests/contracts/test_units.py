"""Neither the units nor the container of X change a model."""

import numpy as np
import pytest
from helpers import ALL, answers, classes_table, each, make, table_for, taking
from numpy.testing import assert_allclose, assert_array_equal


@each(ALL)
@pytest.mark.parametrize("sizes", [(160, 40), (1800, 200)], ids=["exact", "lossy"])
@pytest.mark.parametrize(
    "scales",
    [2.0 ** np.array([-200, 200, -3, 0]), np.array([1e-9, 3e7, 0.3, 12])],
    ids=["powers of two", "any"],
)
def test_rescaling_columns(cls, sizes, scales):
    X, y = table_for(cls, sizes)
    fresh, _ = table_for(cls, seed=1)
    plain, scaled = make(cls).fit(X, y), make(cls).fit(X * scales, y)
    assert_allclose(answers(scaled, fresh * scales), answers(plain, fresh), atol=1e-9)


@each(ALL)
@pytest.mark.parametrize(
    ("start", "step"), [(1.0, 1e-12), (2**50, 1)], ids=["float64", "int64"]
)
def test_nothing_is_rounded_to_float32(cls, start, step):
    ranks = np.tile(np.arange(10), 30)
    X, y = (start + step * ranks)[:, None], (ranks >= 7).astype(int)
    assert len(np.unique(X.astype(np.float32))) == 1
    assert make(cls).fit(X, y).score(X, y) > 0.99


@each(ALL)
def test_extreme_values(cls):
    X = np.repeat([-1.7e308, -1e-320, 1e308, 1.7e308], 30)[:, None]
    y = (X[:, 0] > 1.5e308).astype(int)
    assert make(cls).fit(X, y).score(X, y) > 0.99


@each(ALL)
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(">f8"),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: pytest.importorskip("pandas").DataFrame(X).convert_dtypes(),
        lambda X: pytest.importorskip("polars").DataFrame(X),
    ],
    ids=[
        "fortran",
        "list",
        "float32",
        "int16",
        "big-endian",
        "strided",
        "reversed",
        "pandas",
        "polars",
    ],
)
def test_containers(cls, convert):
    X, y = table_for(cls, (500, 100))
    X = np.round(1000 * X)
    model = make(cls).fit(convert(X), y)
    assert_array_equal(answers(model, convert(X)), answers(make(cls).fit(X, y), X))


@each([cls for cls in ALL if cls not in taking("k_neighbors")])
def test_missing_values_are_learnt_from(cls):
    X, y = classes_table((800, 200), shift=0)
    X[y == 1, 2] = np.nan
    X[::3, 0] = np.nan
    assert make(cls).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
