"""A sparse table gives the model of its dense copy. A large one is never made dense."""

import tracemalloc

import numpy as np
import pytest
from helpers import ALL, CLASSIFIERS, answers, each, make, table_for, takes, taking
from numpy.testing import assert_array_equal
from scipy import sparse

import skensemble as se

pytestmark = pytest.mark.usefixtures("stays_sparse")


def mixed_table(n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 10))
    X[:, 1], X[:, 2] = np.abs(X[:, 1]), -np.abs(X[:, 2])
    X[:, 3:5] = X[:, 3:5].round()
    X *= rng.random(X.shape) < [0.7, 0.6, 0.6, 0.5, 0.1, 1, 0.999, 0.01, 0, 0.3]
    X[:, ::3][rng.random((n_rows, 4)) < 0.1] = np.nan
    return X


def wide_table():
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 4, (200, 300)) * (rng.random((200, 300)) < 0.03)
    return X.astype(float)


def long_table():
    """The sample behind the bins misses most of the values of the rare columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9000, 3))
    return X * (rng.random(X.shape) < [0.04, 0.02, 0.5])


def targets(cls, X, n_classes=2):
    score = np.nansum(X[:, ::2], axis=1) + np.random.default_rng(1).normal(size=len(X))
    if cls not in CLASSIFIERS:
        return score
    return np.searchsorted(np.quantile(score, [0.7, 0.9][: n_classes - 1]), score)


def assert_same_model(model, X, given, y, weights=None):
    others = np.concatenate([X[:1000], 0.7 * X[999::-1]])
    expected = answers(model.fit(X, y, weights), others)
    importances = getattr(model, "feature_importances_", 0)
    assert_array_equal(answers(model, sparse.csr_array(others)), expected)
    assert_array_equal(answers(model.fit(given, y, weights), others), expected)
    assert_array_equal(getattr(model, "feature_importances_", 0), importances)


def with_explicit_zeros(X):
    cells = sparse.csr_array(np.where(X == 0, np.arange(X.shape[1]) % 2, 1.0))
    cells.data = X[cells.nonzero()]
    return cells


def with_duplicates(X):
    X = sparse.csr_array(X)
    parts = X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr
    return sparse.csr_array(parts, shape=X.shape)


def with_unsorted_indices(X):
    X = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((X.data, X.shape[1] - 1 - X.indices, X.indptr), X.shape)


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_strided_cells(X):
    X = sparse.csr_array(X)
    X.data, X.indices = X.data.repeat(2)[::2], X.indices.repeat(2)[::2]
    return X


def read_only(X):
    X = sparse.csr_array(X)
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    return X


@each(ALL)
@pytest.mark.parametrize("table", [mixed_table, wide_table, long_table])
def test_sparse_and_dense_give_one_model(cls, table):
    X = table()
    assert_same_model(make(cls), X, sparse.csr_array(X), targets(cls, X))


@each(ALL)
def test_with_weights_and_three_classes(cls):
    X = mixed_table()
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 7], len(X))
    assert_same_model(make(cls), X, sparse.csr_array(X), targets(cls, X, 3), weights)


@each(taking("bootstrap_features"))
def test_with_subsets_of_columns(cls):
    X, model = mixed_table(), make(cls, max_features=0.5, bootstrap_features=True)
    assert_same_model(model, X, sparse.csr_array(X), targets(cls, X))


@each([se.RandomForestRegressor, se.ExtraTreesRegressor])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_with_several_targets(cls, criterion):
    X = mixed_table()
    y = np.column_stack([targets(cls, X), X[:, 1]]).clip(0)
    model = make(cls, criterion=criterion, min_samples_leaf=2, max_features=3)
    assert_same_model(model, X, sparse.csr_array(X), y)


@each([se.ExtraTreesRegressor, se.SMOTEBoostClassifier])
@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        sparse.lil_array,
        sparse.bsr_array,
        with_explicit_zeros,
        with_duplicates,
        with_unsorted_indices,
        with_long_indices,
        with_strided_cells,
        read_only,
    ],
)
@pytest.mark.parametrize("table", [mixed_table, wide_table])
def test_the_format_does_not_matter(cls, convert, table):
    X = table()
    given, untouched, model = convert(X), convert(X), make(cls)
    assert_same_model(model, X, given, targets(cls, X))
    assert_array_equal(answers(model, given), answers(model, X))
    if given.format == "csr":
        assert_array_equal(given.data, untouched.data)
        assert_array_equal(given.indices, untouched.indices)


@each([se.RandomForestClassifier, se.ExtraTreesRegressor, se.RAMOBoostClassifier])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int64", "bool"])
def test_other_dtypes(cls, dtype):
    X = mixed_table()
    y = targets(cls, X)
    X = (X if dtype == "float32" else np.nan_to_num(5 * X)).astype(dtype)
    assert_same_model(make(cls), X, sparse.csr_array(X), y)


@each(ALL)
@pytest.mark.parametrize("n_columns", [1, 100])
@pytest.mark.filterwarnings("ignore:.*beat chance")
def test_a_matrix_with_no_cells(cls, n_columns):
    X, y = np.zeros((30, n_columns)), np.arange(30) % 3 // 2
    assert_same_model(make(cls), X, sparse.csr_array(X), y)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_a_matrix_with_no_rows_or_columns_is_refused(shape):
    with pytest.raises(ValueError, match="X has shape"):
        se.DecisionTreeRegressor().fit(sparse.csr_array(shape), np.zeros(shape[0]))


@each(
    [
        se.RandomForestRegressor,
        se.BalancedBaggingClassifier,
        se.EasyEnsembleClassifier,
        se.SMOTEBaggingClassifier,
        se.RAMOBoostClassifier,
    ]
)
def test_a_sparse_table_is_never_made_dense(cls):
    rng, (n_rows, n_columns) = np.random.default_rng(0), (60_000, 4000)
    cells = rng.integers(0, n_rows, 20_000), rng.integers(0, n_columns, 20_000)
    X = sparse.csr_array((rng.random(20_000), cells), (n_rows, n_columns))
    y = np.arange(n_rows) % 600 == 0
    model = make(cls, n_estimators=2)
    if takes(cls, "max_depth"):
        model.set_params(max_depth=8)
    elif cls is se.SMOTEBaggingClassifier:
        model.set_params(estimator=se.DecisionTreeClassifier(max_depth=8))
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 0.6 * n_rows * n_columns  # even a byte for each cell is too much


@each(ALL)
def test_a_dense_copy_changes_no_model(cls, monkeypatch):
    X, y = table_for(cls)
    X = sparse.csr_array(X * (X > 0))
    expected = answers(make(cls).fit(X, y), X)
    monkeypatch.setattr("skensemble._data.features._DENSE_CELLS", 12)
    assert_array_equal(answers(make(cls).fit(X, y), X), expected)


@each(
    [
        se.RandomForestClassifier,
        se.AdaBoostClassifier,
        se.SMOTEBoostClassifier,
        se.GradientBoostingClassifier,
    ]
)
def test_a_column_of_few_cells_costs_few_bytes(cls):
    rng, n_rows, n_columns = np.random.default_rng(0), 400, 2**16
    cells = rng.integers(0, n_rows, n_columns), rng.integers(0, n_columns, n_columns)
    X = sparse.csr_array((rng.random(n_columns), cells), (n_rows, n_columns))
    y = np.arange(n_rows) % 10 == 0
    model = make(cls, n_estimators=2)
    model.fit(X[:, :2000], y)  # Imports are no part of the cost.
    tracemalloc.start()
    try:
        model.fit(X, y).predict(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 400 * n_columns


@each([se.ExtraTreesRegressor, se.GradientBoostingRegressor, se.SMOTEBoostClassifier])
def test_columns_of_every_number_of_values(cls):
    """A column's room is a power of two, so try the counts around each."""
    rng = np.random.default_rng(0)
    counts = np.add.outer(2 ** np.arange(9), [-1, 0, 1]).ravel()
    X = np.zeros((6000, len(counts)))
    for column, count in zip(X.T, counts, strict=True):
        rows = rng.permutation(len(X))
        column[rows[:count]], column[rows[-3:]] = rng.normal(size=count), np.nan
    assert_same_model(make(cls), X, sparse.csr_array(X), targets(cls, 9 * X))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_random_splits_of_a_wide_table_equal_the_dense_ones(n_classes):
    """Its small nodes draw their thresholds from raw values."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((700, 210)) * (rng.random((700, 210)) < 0.6)
    X[::13, ::5] = np.nan
    y = rng.integers(n_classes, size=len(X))
    model = se.ExtraTreesClassifier(3, random_state=0)
    dense = model.fit(X[:600], y[:600]).predict_proba(X)
    assert_array_equal(dense[np.arange(600), y[:600]], 1)
    model.fit(sparse.csr_array(X[:600]), y[:600])
    assert_array_equal(model.predict_proba(X), dense)
