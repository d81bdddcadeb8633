"""What a column means: across folds, in any spelling, in order, and at infinity."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import (
    ALL,
    COMPOSITES,
    answers,
    classes_table,
    each,
    make,
    table_for,
    takes,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, cross_val_predict

import skensemble as se
from skensemble._data.schema import Schema
from skensemble.export import to_onnx
from skensemble.inspection import oob_permutation_importance

GRADES = ["poor", "fair", "good", "great", "best"]


def table(column):
    return pd.DataFrame({"it": column})


def fit(column, **parameters):
    tree = se.DecisionTreeRegressor(random_state=0, **parameters)
    return tree.fit(table(column), np.arange(len(column)))


def graded(ranks):
    return pd.Categorical.from_codes(ranks, GRADES, ordered=True)


class Keeper(DummyClassifier):
    def fit(self, X, y):
        self.X_ = X
        return super().fit(np.zeros((len(y), 1)), y)


def dates_that_one_row_settles(n_rows):
    days = pd.to_datetime([f"2021-{1 + n % 12}-{1 + n % 11}" for n in range(n_rows)])
    days = days.insert(0, pd.Timestamp("2021-03-25"))[:-1]
    return table(days.strftime("%d/%m/%Y")), table(days)


@each(COMPOSITES)
def test_all_folds_read_a_column_as_all_rows_do(cls):
    _, y = table_for(cls, (60, 30))
    text, dates = dates_that_one_row_settles(len(y))
    model = make(cls, cv=3, **({"weights": "greedy"} if takes(cls, "weights") else {}))
    expected = answers(model.fit(dates, y), dates)
    assert_array_equal(answers(model.fit(text, y), text), expected)


@pytest.mark.parametrize(
    "model",
    [
        se.CalibratedEnsembleClassifier(make(se.StackingClassifier, cv=2), cv=2),
        make(
            se.GradientBoostingClassifier, n_iter_no_change=2, validation_fraction=0.8
        ),
        se.BalancedBaggingClassifier(make(se.GradientBoostingClassifier)),
        se.BaggingClassifier(make(se.VotingClassifier), max_samples=20, max_features=1),
    ],
    ids=["nested", "stopping", "bags", "columns"],
)
def test_nested_members_read_a_column_as_all_rows_do(model):
    X, y = classes_table((70, 20))
    tables = [it.assign(x=X[:, 0]) for it in dates_that_one_row_settles(len(y))]
    found = [answers(model.set_params(random_state=0).fit(it, y), it) for it in tables]
    assert_array_equal(*found)


def test_members_keep_their_own_marks_and_skip_rows_of_weight_zero():
    X, y = table([0, 1, 2, 3] * 5 + [9]), np.arange(21) % 2
    members = [
        ("marked", se.DecisionTreeClassifier(categorical_features=["it"])),
        ("plain", se.DecisionTreeClassifier()),
    ]
    model = se.VotingClassifier(members).fit(X, y, X["it"] < 9)
    assert [tree._schema.n_levels.tolist() for tree in model.estimators_] == [[4], [0]]


def test_a_member_that_overrides_fit_gets_the_users_table():
    class Checking(se.DecisionTreeClassifier):
        def fit(self, X, y):
            assert isinstance(X, pd.DataFrame)
            return super().fit(X, y)

    se.VotingClassifier([("own", Checking())]).fit(table(["a", "b"]), [0, 1])


@pytest.mark.parametrize(
    "values", [["1", "2", "10"], ["2021-03-01", "2021-04-01", "2021-05-01"]]
)
def test_few_values_of_text_survive_a_stray_word_in_another_fold(values):
    X, y = table([*values, None] * 6 + ["unknown"]), [0, 1, 2, 3] * 6 + [3]
    predicted = cross_val_predict(se.DecisionTreeRegressor(), X, y, cv=KFold(3))
    assert_array_equal(predicted[-5:], y[-5:])


def test_many_numbers_and_dates_in_another_format_take_no_stray_text():
    with pytest.raises(ValueError, match="'many'"):
        fit(list(map(str, range(30)))).predict(table(["many"]))
    with pytest.raises(ValueError, match="14MAR2021"):
        fit(["2021-03-14", "2021-03-15"]).predict(table(["14MAR2021"]))


@pytest.mark.parametrize(
    "column",
    [
        [f"2.{minor}" for minor in range(1, 40)],
        ["007", "07", "7"],
        ["1e3", "1000"],
        ["true", "1", "0"],
        [f"{10**25 + n}" for n in range(3)],
        ["1", "2", f"{2**62}", f"{2**62 + 1}"],
        ["1.2.10", "1.2.11"],
    ],
)
def test_parsing_never_merges_values(column):
    assert_array_equal(fit(column).predict(table(column)), range(len(column)))


def test_padding_alone_leaves_numbers_numbers():
    assert_array_equal(fit(["1", " 1", "5"]).predict(table([0, 9])), [0.5, 2])


@pytest.mark.parametrize("n_copies", [1, 300])
def test_levels_match_across_case_and_padding_unless_training_had_both(n_copies):
    model = fit(["Café ", "US", "us", None, "New York"])
    expected = {"CAFÉ": 0, "cafe\u0301": 0, " US": 1, "us\t": 2, "Us": 3, "cafe": 3}
    for word, place in {**expected, "new\xa0york": 4}.items():
        assert_array_equal(model.predict(table([word] * n_copies)), place)


@each(ALL)
def test_an_ordered_category_gives_the_model_of_its_ranks(cls):
    X, y = table_for(cls)
    ranks = np.digitize(X[:, 0], [-0.5, 0.5, 1.5])  # No row is "best".
    numbers = table(ranks).assign(x=X[:, 1])
    model = make(cls).fit(numbers.assign(it=graded(ranks)), y)
    model = pickle.loads(pickle.dumps(model))
    new = table(np.arange(200) % 5).assign(x=X[:, 1])
    expected = answers(make(cls).fit(numbers, y), new)
    for column in (graded(new["it"]), np.take(GRADES, new["it"])):
        given = new.assign(it=column)
        assert_array_equal(answers(model, given), expected)
        assert_allclose(answers(model, given[4:5]), expected[4:5])


def test_an_ordered_category_takes_a_constraint_unless_it_is_marked():
    X, y = table(graded(range(5))), [0, 3, 1, 4, 5]
    model = se.DecisionTreeRegressor(monotonic_cst=[1]).fit(X, y)
    assert_array_equal(model.predict(X), [0, 2, 2, 4, 5])
    assert Schema.learn(X, ["it"]).n_levels.tolist() == [5]


def with_enum(X):
    return pl.from_pandas(X).cast(pl.Enum(GRADES))


@pytest.mark.parametrize("to", [pd.DataFrame, with_enum, pa.table])
def test_a_synthetic_rank_is_the_nearest_level(to):
    X = to(table(graded([0, 4])))
    schema = Schema.learn(X, None)
    longer = schema.append(X, np.array([[0.4], [2.7], [np.nan]]))
    assert Schema.learn(longer, None).kinds == schema.kinds
    assert_array_equal(schema.encode(longer).ravel(), [0, 4, 0, 3, np.nan])


@each(ALL)
def test_infinity_is_beyond_every_number(cls):
    X, y = table_for(cls)
    X[X > 2.5], X[X < -2] = np.inf, -np.inf
    given = X.astype(np.float32)
    given.flags.writeable = False
    model = make(cls).fit(given, y)
    expected = answers(model, np.nan_to_num(given.astype(float)))
    assert np.isfinite(expected).all()
    for other in (given, sparse.csr_array(given), pd.DataFrame(given)):
        assert_allclose(answers(model, other), expected)
    row = np.isinf(given).any(axis=1).argmax()
    assert_allclose(answers(model, pd.DataFrame(given[[row]])), expected[[row]])


@pytest.mark.parametrize("to", [np.asarray, sparse.csr_array])
def test_a_tree_parts_infinity_from_numbers_and_from_missing_values(to):
    values = [-np.inf, -1e300, 0, 1, 1e300, np.inf, np.nan]
    X = to(np.pad(np.c_[values], [(0, 0), (0, 99)]))
    assert_array_equal(se.DecisionTreeRegressor().fit(X, range(7)).predict(X), range(7))
    assert np.isinf(X.data if sparse.issparse(X) else X).sum() == 2


@pytest.mark.parametrize("to", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_empty", [0, 99])
def test_smote_takes_infinity_as_the_end_of_its_column(to, n_empty):
    X, y = classes_table()
    X = np.pad(X.clip(-1.5, 2), [(0, 0), (0, n_empty)])
    infinite = np.where(np.isin(X, [-1.5, 2]), np.copysign(np.inf, X), X)
    X = np.where(np.isinf(infinite), np.nan, X)
    ends = np.where(infinite > 0, np.nanmax(X, axis=0), np.nanmin(X, axis=0))
    seen = []
    for given in (infinite, np.where(np.isnan(X), ends, X)):
        model = make(se.SMOTEBaggingClassifier, estimator=Keeper()).fit(to(given), y)
        seen.append(sparse.csr_array(model.estimators_[0].X_).toarray())
    is_finite = np.isfinite(seen[0])
    assert not is_finite.all()
    assert_array_equal(seen[0][is_finite], seen[1][is_finite])


@pytest.mark.parametrize("in_pandas", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        make(se.AutoEnsembleClassifier),
        make(se.StackingClassifier, passthrough=True),
        make(se.GradientBoostingClassifier, n_iter_no_change=2),
        make(se.SMOTEBaggingClassifier, estimator=make(se.RandomForestClassifier)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_string_views_are_text(model, in_pandas):
    X, y = classes_table((250, 50))
    words = np.take(GRADES, np.digitize(X[:, 0], [0, 1, 2]))
    found = []
    for kind in (pa.string(), pa.string_view()):
        text = pa.array(words.tolist(), kind)
        codes = pa.DictionaryArray.from_arrays(np.arange(300) % 2, pa.array("ab", kind))
        given = pa.table({"text": text, "codes": codes, "x": X[:, 1]})
        given = given.to_pandas(types_mapper=pd.ArrowDtype) if in_pandas else given
        model.fit(given, pa.chunked_array([pa.array(map(str, y), kind)]))
        found.append(answers(model, given))
    assert_array_equal(*found)


def test_string_views_can_be_permuted():
    _, y = classes_table()
    X = pa.table({"it": pa.array(map(str, y), pa.string_view())})
    model = se.BaggingClassifier(make(se.RandomForestClassifier), random_state=0)
    assert oob_permutation_importance(model.fit(X, y), X, y).importances_mean > 0.2


def numbers_in(state):
    if isinstance(state, dict):
        state = list(state.values())
    if isinstance(state, list | tuple):
        return set().union(*map(numbers_in, state))
    if isinstance(state, np.ndarray) and state.dtype.kind == "f":
        return set(state.ravel().tolist())
    if hasattr(state, "fit"):
        return numbers_in(state.__getstate__())
    return {state} if isinstance(state, float) else set()


@each(ALL)
def test_a_stored_model_holds_no_cell(cls):
    X, y = table_for(cls, (60, 15))  # so few that AutoEnsemble keeps every candidate
    X[:, 2] = 1234.5678
    accounts = 2**60 + 1024 * (12345 + np.arange(75))
    frame = pd.DataFrame(X).set_axis(list("abcd"), axis=1)
    frame["account"] = np.where(np.arange(75) == 0, accounts[1] + 1, accounts)
    cells = {*X.ravel().tolist(), *map(float, accounts)}
    assert not cells & numbers_in(make(cls).fit(frame, y))


def test_an_export_reads_infinity_as_the_model_does():
    runtime = pytest.importorskip("onnxruntime")
    X, y = classes_table((60, 15))  # so few that AutoEnsemble keeps every candidate
    X[X > 2], X[X < -1.5] = np.inf, -np.inf
    model = make(se.AutoEnsembleClassifier).fit(X, y)
    session = runtime.InferenceSession(to_onnx(model, X).SerializeToString())
    exported = session.run(None, {session.get_inputs()[0].name: X})[1]
    assert_allclose(exported, model.predict_proba(X), atol=1e-9)
