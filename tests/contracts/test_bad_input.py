"""Bad input gets a clear error, and costs neither an earlier fit nor the data."""

import inspect
import pickle
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import (
    ADDITIVE,
    ALL,
    BALANCED,
    CLASSIFIERS,
    CLASSIFYING_MEMBERS,
    ON_ENGINE,
    SAMPLING,
    answers,
    classes_table,
    each,
    make,
    our_tree,
    random_weights,
    recorder_for,
    table_for,
    taking,
)
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

import skensemble as se


def with_value(array, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[(3, 2)[: array.ndim]] = value
    return array


NEED_TWO_CLASSES = [cls for cls in CLASSIFIERS if cls in BALANCED + ADDITIVE]
ONES = np.ones(200)
BAD_DATA = {
    "no rows": (lambda X, y: (X[:0], y[:0]), r"0 sample|shape"),
    "no columns": (lambda X, y: (X[:, :0], y), r"0 feature|shape"),
    "flat X": (lambda X, y: (X[:, 0], y), "2D"),
    "text": (lambda X, y: (with_value(X, "oops"), y), "oops"),
    "no y": (lambda X, y: (X, None), "requires y"),
    "short y": (lambda X, y: (X, y[1:]), "inconsistent"),
    "NaN in y": (lambda X, y: (X, with_value(y, np.nan)), "y contains NaN"),
    "infinite y": (lambda X, y: (X, with_value(y, np.inf)), "y contains inf"),
    "negative weight": (lambda X, y: (X, y, with_value(ONES, -1.0)), "sample_weight"),
    "NaN weight": (lambda X, y: (X, y, with_value(ONES, np.nan)), "sample_weight"),
    "infinite weight": (lambda X, y: (X, y, with_value(ONES, np.inf)), "sample_weight"),
    "zero weights": (lambda X, y: (X, y, 0 * ONES), "sample_weight"),
    "short weights": (lambda X, y: (X, y, ONES[1:]), "sample_weight"),
}
BAD_VALUES = {
    "n_estimators": [0, 2.5],
    "criterion": ["best"],
    "max_depth": [0, 1.5],
    "min_samples_split": [1, 1.5],
    "min_samples_leaf": [0, 1.0],
    "min_weight_fraction_leaf": [0.6],
    "max_features": [0, 1.5, "half"],
    "max_leaf_nodes": [1],
    "min_impurity_decrease": [-1, np.nan],
    "ccp_alpha": [-1, np.nan],
    "monotonic_cst": [[1], [2, 0, 0, 0], "up"],
    "learning_rate": [0, np.inf, np.nan],
    "max_samples": [0, -0.5],
    "k_neighbors": [0],
    "n_jobs": [0],
    "random_state": [-1],
    "class_weight": ["even", {0: -1}, {"absent": 2}, {0: 0, 1: 0}, {0: "heavy"}],
    "sampling_strategy": [0, 1.5, "most", {"absent": 2}, {0: -1}, {1: 2.5}, len],
    "estimator": [LogisticRegression],
}


def assert_refused(cls, error, match, *data, **parameters):
    """A new estimator stays unfitted, and a fitted one stays as it was."""
    X, y = table_for(cls, (40, 30, 20), n_columns=3)
    new, old = make(cls), make(cls).fit(X, y)
    before = answers(old, X)
    for model in (new, old):
        with pytest.raises(error, match=match):
            model.set_params(**parameters).fit(*data)
    with pytest.raises(NotFittedError):
        new.predict(X)
    assert not [name for name in vars(new) if name.endswith("_")]
    assert_array_equal(answers(old.set_params(**make(cls).get_params()), X), before)


@each(ALL)
@pytest.mark.parametrize("case", BAD_DATA)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_bad_data(cls, case):
    spoil, message = BAD_DATA[case]
    assert_refused(cls, ValueError, message, *spoil(*table_for(cls)))


@pytest.mark.parametrize(
    ("cls", "name"),
    [(cls, name) for cls in ALL for name in inspect.signature(cls).parameters],
)
def test_bad_parameters_are_named(cls, name):
    data = table_for(cls)
    for value in [object(), *BAD_VALUES.get(name, [])]:
        assert_refused(cls, (ValueError, TypeError), name, *data, **{name: value})


@each(taking("estimator"))
def test_bad_members_are_named(cls):
    data = table_for(cls)
    other = LinearRegression() if cls in CLASSIFYING_MEMBERS else LogisticRegression()
    assert_refused(cls, ValueError, "estimator", *data, estimator=other)
    tree = our_tree(cls, max_depth=-1)
    assert_refused(cls, ValueError, "max_depth", *data, estimator=tree)


@each(CLASSIFIERS)
def test_continuous_labels(cls):
    X, _ = classes_table()
    assert_refused(cls, ValueError, "continuous", X, X[:, 0])


@each(NEED_TWO_CLASSES)
def test_balancing_needs_two_classes(cls):
    X, y = classes_table()
    assert_refused(cls, ValueError, "one class", X, 0 * y)
    assert_refused(cls, ValueError, "one class", X, y, 1.0 * y)


@each([cls for cls in ON_ENGINE if cls not in NEED_TWO_CLASSES])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_plain_estimators_fit_one_class(cls, n_rows):
    X, _ = classes_table()
    model = make(cls).fit(X[:n_rows], np.full(n_rows, 7))
    assert_array_equal(model.predict(X), 7)


@each(ALL)
def test_bad_tables_at_prediction(cls):
    X, y = table_for(cls)
    model = make(cls).fit(X, y)
    methods = ["predict", "predict_proba", "decision_function", "staged_predict"]
    for method in [getattr(model, name) for name in methods if hasattr(model, name)]:
        for bad, message in [
            (X[:, :3], "3 features.*4 features"),
            (np.c_[X, X], "8 features.*4 features"),
            (with_value(X, "oops"), "oops"),
            (X[:0], "0 sample|shape"),
        ]:
            with pytest.raises(ValueError, match=message):
                list(method(bad))


@each(ALL)
def test_columns_of_a_frame_are_named(cls):
    X, y = table_for(cls)
    frame = pd.DataFrame(X, columns=["age", "height", "income", "debt"])
    model = make(cls).fit(frame, y)
    assert_array_equal(model.feature_names_in_, frame.columns)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])
    assert_refused(cls, TypeError, "income", frame.assign(income=1j), y)


@pytest.mark.parametrize(
    ("cls", "outside"),
    [(cls, False) for cls in ALL] + [(cls, True) for cls in taking("estimator")],
)
def test_the_users_arrays_are_never_written_to(cls, outside):
    X, y = table_for(cls, (500, 100))
    given = X, y, random_weights(len(y))
    originals = [array.copy() for array in given]
    model = make(cls, estimator=recorder_for(cls)) if outside else make(cls)
    before = answers(model.fit(*given), X)
    for array, original in zip(given, originals, strict=True):
        assert_array_equal(array, original)
        array.flags.writeable = False
    assert_array_equal(answers(model.fit(*given), X), before)


@each(SAMPLING)
def test_a_model_does_not_follow_later_changes_to_the_users_arrays(cls):
    X, y = table_for(cls)
    weights = random_weights(len(y))
    model = make(cls).fit(X, y, weights)
    expected = make(cls).fit(X.copy(), y.copy(), weights.copy()).estimators_samples_[0]
    y[:], weights[:] = y[::-1].copy(), weights[::-1].copy()
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.estimators_samples_[0], expected)


def test_warm_start_refuses_other_classes_or_columns():
    X, y = classes_table()
    model = make(se.RandomForestClassifier, warm_start=True).fit(X, y)
    model.set_params(n_estimators=9)
    with pytest.raises(ValueError, match="classes"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="features"):
        model.fit(X[:, :2], y)
    assert len(model) == 5


@each(ALL)
@pytest.mark.parametrize(
    "names",
    [
        range(4),
        [(2, "b"), (2, "a"), (1, "b"), (1, "a")],
        pd.date_range("2024", None, 4),
    ],
    ids=["integers", "tuples", "dates"],
)
def test_swapped_columns_are_refused_whatever_their_names(cls, names):
    X, y = table_for(cls, (40, 20))
    frame = pd.DataFrame(X, columns=names)
    model = pickle.loads(pickle.dumps(make(cls).fit(frame, y)))
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, [0, 2, 1, 3]])
    assert_array_equal(answers(model, X), answers(model, frame))
    model.fit(X, y).predict(frame.iloc[:, ::-1])


@each(ALL)
def test_indexes_in_another_order_warn_once_and_rows_pair_by_position(cls):
    X, y = table_for(cls, (40, 20))
    frame = pd.DataFrame(X, index=np.arange(60)[::-1])
    with pytest.warns(UserWarning, match="index of y .* that of X") as warned:
        model = make(cls).fit(frame, pd.Series(y))
    assert [warning.filename for warning in warned] == [__file__]
    assert_array_equal(answers(model, X), answers(make(cls).fit(X, y), X))


@pytest.mark.parametrize(
    "cls", [se.CalibratedEnsembleClassifier, se.GradientBoostingClassifier]
)
@pytest.mark.parametrize("name", ["sample_weight", "groups"])
def test_weights_and_groups_in_another_order_warn(cls, name):
    X, y = classes_table()
    given = pd.Series(1 + np.arange(200) % 20)[::-1]
    with pytest.warns(UserWarning, match=f"index of {name} .* that of X"):
        make(cls).fit(pd.DataFrame(X), pd.Series(y), **{name: given})


@pytest.mark.parametrize(
    "index",
    [
        np.arange(200),
        pd.array(range(200), dtype="Int64"),
        np.arange(200)[::-1] + 1,
        list(map(str, range(200))),
        pd.MultiIndex.from_product([range(100), ["a", "b"]]),
    ],
)
def test_equal_or_unrelated_indexes_do_not_warn(index):
    X, y = classes_table()
    with warnings.catch_warnings(action="error"):
        se.DecisionTreeClassifier().fit(pd.DataFrame(X), pd.Series(y, index))


def put(name, place, value):
    return lambda X: getattr(X, name).__setitem__(place, value)


def cut(name):
    return lambda X: setattr(X, name, getattr(X, name)[:-1])


MALFORMED = [
    *(
        (layout, spoil)
        for layout in ("csr", "csc", "bsr")
        for spoil in [
            put("indices", -1, 10**8),
            put("indices", 0, -1),
            put("indptr", 0, 1),
            put("indptr", 1, 10**8),
            put("indptr", -1, 10**8),
            put("indptr", -1, 0),
            *map(cut, ["indices", "indptr", "data"]),
        ]
    ),
    ("csr", put("indices", -1, 4)),
    ("coo", put("row", 0, 200)),
    ("coo", put("col", 0, -1)),
    ("coo", cut("data")),
    ("lil", put("rows", 0, [0, 1, 2, 4])),
    ("lil", put("data", 0, [1.0] * 9999)),
    ("lil", cut("rows")),
    ("dia", cut("offsets")),
]


@pytest.mark.parametrize(("layout", "spoil"), MALFORMED)
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_malformed_sparse_matrices_are_refused(layout, spoil):
    X, y = classes_table()
    for cls in (se.RandomForestClassifier, se.VotingClassifier):
        given = sparse.csr_array(X).asformat(layout)
        model = make(cls).fit(given, y)
        assert_array_equal(answers(model, given), answers(model, X))
        spoil(given)
        with pytest.raises(ValueError, match="malformed sparse"):
            model.predict(given)
        with pytest.raises(ValueError, match="malformed sparse"):
            model.fit(given, y)


@each(ALL)
def test_a_subclass_may_have_its_own_constructor(cls):
    parent = make(cls)
    settings = parent.get_params(deep=False)

    class Fixed(cls):
        def __init__(self, note="new"):
            super().__init__(**settings)
            self.note = note

    @dataclass(repr=False, eq=False, kw_only=True)
    class Extended(cls):
        note: str = "new"

    X, y = table_for(cls, (40, 20))
    expected = answers(parent.fit(X, y), X)
    for model in (Fixed(), Extended(**settings)):
        model = clone(model).set_params(note="set").fit(X, y)
        assert_array_equal(answers(model, X), expected)
        if hasattr(model, "cost_complexity_pruning_path"):
            model.cost_complexity_pruning_path(X, y)
