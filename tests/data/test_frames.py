"""Tables as users hold them: any container, any dtype, no preparation."""

import datetime as dt
import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import ALL, CLASSIFIERS, answers, each, make
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier

import skensemble as se
from skensemble._data import feature_types
from skensemble._data.schema import Schema

# The target differs between any two of six values, so no two may merge.
STEPS = np.arange(6)
WORDS = ["ash", "beech", "cedar", "elm", "fir", "oak"]
RANKED = ["yew", *WORDS[::-1]]
DAYS = pd.date_range("2021-03-10", periods=6, unit="us")
ISO = list(DAYS.strftime("%Y-%m-%d"))
HOURS = pd.to_timedelta(STEPS * 7, unit="h").as_unit("us")
CONTAINERS = {"pandas": lambda X: X, "polars": pl.from_pandas, "pyarrow": pa.table}
in_each_container = pytest.mark.parametrize("to", CONTAINERS.values(), ids=CONTAINERS)


def table(column):
    if isinstance(column, pl.Series):
        return pl.DataFrame({"it": column})
    if isinstance(column, pa.Array):
        return pa.table({"it": column})
    return pd.DataFrame({"it": column})


def objects(values):
    return pd.Series(list(values), dtype=object)


def arrow_backed(array):
    return pd.Series(array, dtype=pd.ArrowDtype(array.type))


def fit(column, **parameters):
    tree = se.DecisionTreeRegressor(random_state=0, **parameters)
    return tree.fit(table(column), np.arange(len(column)))


def encoded(X, categorical_features=None):
    return Schema.learn(X, categorical_features).encode(X)


def mixed_table(n_rows=400):
    rng = np.random.default_rng(0)
    steps = rng.integers(6, size=(n_rows, 6))
    X = pd.DataFrame(
        {
            "size": rng.integers(999, size=n_rows) / 8,
            "tree": pd.Categorical(np.take(WORDS, steps[:, 0]), WORDS[::-1]),
            "word": np.take(WORDS, steps[:, 1]),
            "count": pd.array(steps[:, 2], dtype="Int64"),
            "flag": steps[:, 3] > 2,
            "when": DAYS.tz_localize("Asia/Tokyo")[steps[:, 4]],
            "wait": HOURS[steps[:, 5]],
        }
    )
    for name in ["size", "tree", "word", "count", "when", "wait"]:
        X[name] = X[name].mask(rng.random(n_rows) < 0.1)
    return X, (steps.sum(axis=1) > 18).astype(int)


# Each list spells the same six values in different ways.
SPELLINGS = {
    "numbers": [
        STEPS,
        STEPS.astype(np.float32),
        pd.array(STEPS, dtype="UInt8"),
        pd.arrays.SparseArray(STEPS),
        objects(map(Decimal, range(6))),
        objects([0, 1.0, "2", np.int8(3), Decimal(4), " 5e0"]),
        STEPS.astype(str),
        arrow_backed(pa.array(STEPS)),
        arrow_backed(pa.array(map(Decimal, range(6)))),
        pl.Series(STEPS).cast(pl.Decimal(9, 2)),
        pl.Series(STEPS).cast(pl.Int128),
        pa.array(STEPS.astype(np.float16)),
    ],
    "words": [
        WORDS,
        objects(WORDS),
        objects(word.encode() for word in WORDS),
        pd.Categorical(WORDS, ["yew", *WORDS[::-1]]),
        arrow_backed(pa.array(WORDS).dictionary_encode()),
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Categorical),
        pa.array(WORDS, pa.large_string()),
        pa.array(WORDS).dictionary_encode(),
    ],
    "ranks": [
        pd.Categorical(WORDS, RANKED, ordered=True),
        pl.Series(WORDS, dtype=pl.Enum(RANKED)),
        pa.array(pd.Categorical(WORDS, RANKED, ordered=True)),
        arrow_backed(pa.array(pd.Categorical(WORDS, RANKED, ordered=True))),
    ],
    "codes": [
        pd.Categorical(STEPS * 4),
        pd.Categorical(STEPS * 4.0),
        pd.Categorical((STEPS * 4).astype(str)),
        pa.array(STEPS * 4).dictionary_encode(),
    ],
    "dates": [
        DAYS,
        DAYS.as_unit("s"),
        DAYS.as_unit("ns").tz_localize("UTC").tz_convert("America/Lima"),
        DAYS.to_period("D"),
        objects(DAYS.date),
        objects(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
        ISO,
        [f"{day}T05:30:00.000+05:30" for day in ISO],
        DAYS.strftime("%d %b %Y"),
        DAYS.strftime("%B %d, %Y 12:00 AM"),
        arrow_backed(pa.array(DAYS.date)),
        pl.Series(list(DAYS.date)),
        pl.Series(DAYS).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pa.array(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ],
    "durations": [
        HOURS,
        HOURS.as_unit("ns"),
        objects(HOURS.to_pytimedelta()),
        HOURS.astype(str),
        pl.Series(HOURS.as_unit("ms")),
        pa.array(HOURS),
    ],
    "times of day": [
        objects(dt.time(hour) for hour in range(6)),
        [f"0{hour}:00" for hour in range(6)],
        pl.Series([dt.time(hour) for hour in range(6)]),
        pa.array([dt.time(hour) for hour in range(6)]),
    ],
}
EVERY_SPELLING = [
    pytest.param(column, columns, id=f"{name}-{place}")
    for name, columns in SPELLINGS.items()
    for place, column in enumerate(columns)
]


def rows_of(X, rows):
    return X[rows] if isinstance(X, pl.DataFrame) else X.take(rows)


@pytest.mark.parametrize(("column", "others"), EVERY_SPELLING)
def test_any_spelling_at_fit_reads_any_other(column, others):
    model = fit(column)
    assert_array_equal(encoded(table(column)), encoded(table(others[0])))
    for other in others:
        for rows in ([4], [5, 0, 3, 3, 1] * 60):  # long columns are read by their codes
            assert_array_equal(model.predict(rows_of(table(other), rows)), rows)


@each(ALL)
def test_the_container_does_not_change_the_model(cls):
    X, y = mixed_table()
    y = y if cls in CLASSIFIERS else y + X["flag"]
    from_text = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    expected = answers(make(cls).fit(X, y), X)
    for other in (pl.from_pandas(X), pa.table(X), from_text):
        assert_array_equal(answers(make(cls).fit(other, y), X), expected)


def test_arrays_and_lists_of_mixed_cells():
    X, _ = mixed_table()
    expected = encoded(X)
    assert_array_equal(encoded(X.to_numpy()), expected)
    assert_array_equal(encoded(X.to_numpy().astype(str)[:, 3:]), expected[:, 3:])
    rows = [["a", 1.5], [np.nan, 2], ["b", 3]]
    model = se.DecisionTreeRegressor().fit(rows, [0, 1, 2])
    assert model._schema.n_levels.tolist() == [2, 0]
    assert_array_equal(model.predict(rows), [0, 1, 2])


def test_masked_cells_are_missing():
    X = np.ma.masked_array([[1], [1], [2]], mask=[[0], [1], [0]])
    assert_array_equal(
        se.DecisionTreeRegressor().fit(X, [0, 1, 2]).predict(X), [0, 1, 2]
    )


@pytest.mark.parametrize("names", [range(7), [(n, "x") for n in "abcdefg"]])
def test_names_that_are_not_strings(names):
    X, y = mixed_table()
    renamed = X.set_axis(list(names), axis=1)
    model = make(se.SMOTEBaggingClassifier, estimator=Keeper()).fit(renamed, y)
    assert list(model.estimators_[0].X_.columns) == list(names)
    assert_array_equal(encoded(renamed), encoded(X))


@in_each_container
def test_numeric_frames(to):
    X = pd.DataFrame(
        {
            "flag": pd.array([True, None, False]),
            "small": np.array([0.1, 2, 3], dtype=np.float32),
            "large": pd.array([2**24 + 1, None, -1], dtype="Int32"),
            "unsigned": np.array([1, 2, 3], dtype=np.uint64),
            "signed": [1, -2, 3],
        }
    )
    for names in (list(X), ["flag"], ["small", "large"], ["unsigned", "signed"]):
        expected = X[names].to_numpy(np.float64, na_value=np.nan)
        assert_array_equal(encoded(to(X[names])), expected, strict=True)
    assert encoded(to(X[["small"]])).dtype == np.float32


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_plain_floats_are_not_copied(dtype):
    X = np.ones((4, 3), dtype)
    assert encoded(X) is X
    assert np.shares_memory(encoded(pd.DataFrame(X, copy=False)), X)


@pytest.mark.parametrize(
    "column",
    [
        2**24 + STEPS,
        2**62 + STEPS,
        -(2**63) + STEPS,
        np.uint64(2**64 - 6) + STEPS.astype(np.uint64),
        [0, *(2**60 + STEPS[1:])],
        [*STEPS[:5], 2**63 - 1],
        (2**60 + STEPS).astype(str),
        pd.array([*(2**60 + STEPS[:5]), None], dtype="Int64"),
        pl.Series([*range(2**60, 2**60 + 5), None]),
        np.datetime64("2024-01-01", "s") + STEPS,
        np.datetime64("2024-01-01", "us") + STEPS,
        np.datetime64("2024-01-01", "ns") + STEPS,
        (np.datetime64("2024-01-01", "ns") + STEPS).astype(str),
        objects(pd.to_datetime(np.datetime64("2024-01-01", "ns") + STEPS)),
        np.array(["0001-01-01", *ISO[:4], "9999-12-31"], dtype="M8[s]"),
        pd.cut(STEPS, 6),
    ],
)
def test_close_values_stay_apart(column):
    model = pickle.loads(pickle.dumps(fit(column)))
    assert_array_equal(model.predict(table(column)), STEPS)


def test_large_integers_stay_apart_in_arrays_and_lists():
    for X in (2**60 + STEPS[:, None], [[2**60 + step, 0.5] for step in range(6)]):
        assert_array_equal(se.DecisionTreeRegressor().fit(X, STEPS).predict(X), STEPS)


def test_levels_are_the_values_present_in_order():
    X = table(pd.Categorical(["b", None, "a", "c"], ["z", "c", "b", "a"]))
    assert_array_equal(encoded(X).ravel(), [1, np.nan, 0, 2])
    model = se.DecisionTreeRegressor().fit(X, STEPS[:4], sample_weight=[0, 1, 1, 1])
    assert model._schema.n_levels.tolist() == [2]


def test_a_new_level_goes_with_most_rows_and_not_with_the_missing_ones():
    model = fit(["ash", None, "elm", "elm", "elm", "oak"])
    assert_array_equal(model.predict(table(["yew", "aaa", None, "oak"])), [3, 3, 1, 5])


@pytest.mark.parametrize("values", [STEPS, WORDS, DAYS, HOURS, pd.Categorical(STEPS)])
def test_an_empty_column_of_any_type_is_missing(values):
    model = fit(pd.Series(values).mask(STEPS == 2))
    empty = [[None], [np.nan], [pd.NA], [pd.NaT], pl.Series([None]), pa.nulls(1)]
    for column in [*empty, pl.Series([None] * 300, dtype=pl.String)]:
        assert_array_equal(model.predict(table(column)), 2)


def test_a_column_that_was_empty_at_fit_takes_anything():
    model = fit([None, None])
    for column in (WORDS, STEPS, DAYS):
        assert_array_equal(model.predict(table(column)), 0.5)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (STEPS, WORDS),
        (STEPS, DAYS),
        (WORDS, STEPS),
        (WORDS, DAYS),
        (DAYS, STEPS),
        (DAYS, HOURS),
        (DAYS, ["03/04/2021"]),
        (pd.Categorical(STEPS), WORDS),
        (pd.Categorical(["7", "07"]), [7]),
        (pd.Categorical(2**60 + STEPS), [2.0**60, np.nan]),
    ],
)
def test_another_kind_at_predict_is_refused_by_name(fitted, given):
    with pytest.raises(ValueError, match=r"Column 'it' of X held .* at fit"):
        fit(fitted).predict(table(given))


def test_levels_match_across_types():
    assert_array_equal(fit(["2", "4", "more"]).predict(table([4.0, 2.0])), [1, 0])
    assert_array_equal(fit(objects([2, 4.0, "more"])).predict(table(["4"])), [1])
    flags = fit(pd.Categorical(["False", "True"]))
    assert_array_equal(flags.predict(table([True, False])), [1, 0])
    assert_array_equal(fit(pd.Categorical(DAYS)).predict(table(ISO)), STEPS)


def test_blanks_are_missing_among_numbers_but_levels_among_words():
    assert_array_equal(
        encoded(table(["1.5", "?", " 10", "", "N/A"])).ravel(),
        [1.5, np.nan, 10, np.nan, np.nan],
    )
    assert_array_equal(encoded(table(["NA", "None", "?", "ZA"])).ravel(), [1, 2, 0, 3])


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M"])
def test_the_order_of_day_and_month_is_fixed_at_fit(layout):
    text = DAYS.strftime(layout)
    assert_array_equal(encoded(table(text)), encoded(table(DAYS)))
    assert_array_equal(fit(text).predict(table(text[1:2])), [1])


MANY_DAYS = pd.date_range("2021-01-01", periods=50)


@pytest.mark.parametrize(
    "column",
    [
        [*map(str, range(50)), "oops"],
        [f"{n},{n:03}.50" for n in range(1, 50)],
        [f"${n}" for n in range(50)],
        [f"{n}%" for n in range(50)],
        ["03/04/2021", "05/04/2021"],
        *(
            days.strftime(layout)
            for days in (MANY_DAYS, MANY_DAYS[:3])
            for layout in ["%d/%m/%y", "%d.%m.%y", "%d%b%Y", "%d%b%y:%H:%M", "%d-%b-%y"]
        ),
        MANY_DAYS.strftime("%c"),
        [f"{day}.3.21" for day in range(1, 29)],
        [f"{day}. März 2021" for day in range(1, 29)],
        ["Dec-2015", "Jan-2016"],
        [*map(str, range(1001)), "007"],
        MANY_DAYS.strftime("%a, %d %b %Y %H:%M:%S GMT"),
        [*MANY_DAYS.strftime("%Y-%m-%d"), "2021-02-30"],
    ],
)
def test_doubtful_text_is_refused_unless_marked(column):
    with pytest.raises(ValueError, match=r"Column 'it' .*categorical_features"):
        fit(column)
    assert fit(column, categorical_features=["it"])._schema.n_levels == len(column)


@pytest.mark.parametrize(
    "layout", ["user{}", "10.0.0.{}", "555-{:04}", "{} High St", "1.2.{}.0", "12AB{}"]
)
def test_identifiers_are_categories(layout):
    assert fit([layout.format(n) for n in range(99)])._schema.n_levels == 99


def test_marked_codes_match_with_or_without_their_zeros():
    model = fit(["00501", "02134", "90210"], categorical_features=[0])
    assert_array_equal(model.predict(table([90210, 501, 2134])), [2, 0, 1])


@pytest.mark.parametrize(
    ("column", "error"),
    [
        ([[1], [2]], TypeError),
        ([1j, 2j], TypeError),
        ([object(), "a"], TypeError),
        (pl.Series([{"a": 1}, {"a": 2}]), TypeError),
        (pa.array([[1], [2]]), TypeError),
        ([1, dt.date(2020, 1, 1)], ValueError),
        (objects([1, 10**400]), ValueError),
        (pd.Categorical([1, np.inf]), ValueError),
    ],
)
def test_other_columns_are_refused_by_name(column, error):
    with pytest.raises(error, match="Column 'it' of X"):
        fit(column)


@pytest.mark.parametrize("marks", [[3], ["count"], np.arange(7) == 3])
def test_marks_add_to_the_categories_by_dtype(marks):
    X, y = mixed_table()
    model = se.DecisionTreeClassifier(categorical_features=marks).fit(X, y)
    assert model._schema.n_levels.tolist() == [0, 6, 6, 6, 0, 0, 0]


@pytest.mark.parametrize("marks", [[7], [-1], ["absent"], [True], [0.5], [0, "size"]])
def test_bad_marks(marks):
    with pytest.raises(ValueError, match="categorical_features"):
        se.DecisionTreeClassifier(categorical_features=marks).fit(*mixed_table())


def test_sparse_input_holds_no_categories():
    X, model = (
        sparse.eye(3, format="csr"),
        se.DecisionTreeRegressor(categorical_features=[0]),
    )
    with pytest.raises(ValueError, match=r"categorical_features.*sparse"):
        model.fit(X, STEPS[:3])
    with pytest.raises(ValueError, match="sparse"):
        model.fit(X.toarray(), STEPS[:3]).predict(X)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(feature_types, "MAX_LEVELS", 5)
    with pytest.raises(ValueError, match="Column 'it' of X has 6 levels"):
        fit(WORDS)


class Keeper(DummyClassifier):
    def fit(self, X, y):
        self.X_ = X
        return super().fit(np.zeros((len(y), 1)), y)


def dtypes(X):
    return X.schema.types if isinstance(X, pa.Table) else list(X.dtypes)


@in_each_container
def test_outside_members_get_synthetic_rows_in_the_users_types(to):
    X, y = mixed_table()
    X = to(X[["size", "tree", "word", "when", "wait"]])
    model = make(se.SMOTEBaggingClassifier, estimator=Keeper()).fit(X, y)
    seen = model.estimators_[0].X_
    assert type(seen) is type(X)
    assert len(seen) > len(X)
    assert dtypes(seen) == dtypes(X)


@pytest.mark.parametrize(("column", "others"), EVERY_SPELLING)
@pytest.mark.parametrize("marks", [None, [0]])
def test_appended_rows_encode_as_they_were_made(column, others, marks):
    X = table(column)
    schema = Schema.learn(X, marks)
    values = schema.encode(X)
    made = np.concatenate([values[[4, 1]], [[np.nan]]])
    longer = schema.append(X, made)
    assert type(longer) is type(X)
    assert_array_equal(schema.encode(longer), np.concatenate([values, made]))
    if others is not SPELLINGS["numbers"]:
        assert dtypes(longer) == dtypes(X)


@pytest.mark.parametrize("to", [*CONTAINERS.values(), np.asarray])
def test_appended_rows_may_hold_new_values_and_absent_levels(to):
    X = to(mixed_table()[0])
    schema = Schema.learn(X, None)
    made = schema.encode(X)[:40]
    made[:, [0, 3, 4] if to is np.asarray else [0, 3, 4, 5, 6]] += 0.5
    few = X[:2] if to is not np.asarray else X[:40]
    assert_array_equal(schema.encode(schema.append(few, made))[-40:], made)


def test_members_on_some_columns_keep_their_kinds():
    X, y = mixed_table()
    model = make(se.BaggingClassifier, max_features=4, bootstrap_features=True).fit(
        X, y
    )
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    for member, columns in members:
        given = X.to_numpy()[:, columns]
        assert_array_equal(member._schema.encode(given), encoded(X)[:, columns])


def test_stored_kinds():
    skops = pytest.importorskip("skops.io")
    X, y = mixed_table()
    model = make(se.RandomForestClassifier, categorical_features=["when"]).fit(X, y)
    expected = model.predict_proba(X)
    assert b"_data" not in pickle.dumps(model)
    trusted = [f"skensemble.{name}" for name in se.__all__]
    loaded = skops.loads(skops.dumps(model), trusted=trusted)
    assert_array_equal(loaded.predict_proba(X), expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda schema: schema.update(n_levels=schema["n_levels"] // 2),
        lambda schema: schema.update(listed=schema["listed"] + 7),
        lambda schema: schema["kinds"].pop(),
        lambda schema: schema["kinds"][0].update(levels=("a",) * 6),
        lambda schema: schema["kinds"][-1].update(offset=np.nan),
    ],
)
def test_damaged_kinds_are_refused(damage):
    state = se.DecisionTreeClassifier().fit(*mixed_table()).__getstate__()
    damage(state["_schema"])
    with pytest.raises(ValueError, match="damaged"):
        se.DecisionTreeClassifier().__setstate__(state)
