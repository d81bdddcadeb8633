"""Labels and targets of any type, in any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import CLASSIFIERS, classes_table, each, make
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

import skensemble as se
from skensemble._data.targets import check_targets

X, CODES = classes_table()
WORDS = np.array(["no", "yes"])[CODES]
LABELS = {
    "text": (WORDS, ["no", "yes"]),
    "list": (WORDS.tolist(), ["no", "yes"]),
    "booleans": (CODES == 1, [False, True]),
    "signs": (2 * CODES - 1, [-1, 1]),
    "from one": (CODES + 1, [1, 2]),
    "floats": (CODES * 3.0, [0.0, 3.0]),
    "objects": (CODES.astype(object), [0, 1]),
    "large": (pd.Series(CODES + 2**60, dtype="Int64"), [2**60, 2**60 + 1]),
    "nullable": (pd.Series(CODES == 1, dtype="boolean"), [False, True]),
    "string": (pd.Series(WORDS, dtype="string"), ["no", "yes"]),
    "Arrow-backed": (pd.Series(CODES, dtype="int8[pyarrow]"), [0, 1]),
    "categorical": (pd.Categorical(WORDS, ["yes", "maybe", "no"]), ["no", "yes"]),
    "categorical codes": (pd.Series(CODES + 5, dtype="category"), [5, 6]),
    "polars": (pl.Series(CODES == 1), [False, True]),
    "polars enum": (pl.Series(WORDS, dtype=pl.Enum(["yes", "no"])), ["no", "yes"]),
    "pyarrow": (pa.chunked_array([WORDS]).dictionary_encode(), ["no", "yes"]),
}


@each(CLASSIFIERS)
def test_the_type_of_the_labels_does_not_change_the_model(cls):
    expected = make(cls).fit(X, CODES)
    for name, (y, classes) in LABELS.items():
        model = make(cls).fit(X, y)
        assert repr(model.classes_.tolist()) == repr(classes), name
        assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
        assert_array_equal(model.predict(X), np.take(classes, expected.predict(X)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_one_column(frame):
    with pytest.warns(DataConversionWarning):
        model = se.DecisionTreeClassifier().fit(X, frame({"y": WORDS}))
    assert_array_equal(model.predict(X), WORDS)
    with pytest.warns(DataConversionWarning):
        model = se.DecisionTreeRegressor().fit(X, frame({"y": CODES}))
    assert_array_equal(model.predict(X), CODES)
    with pytest.raises(ValueError, match="MultiOutputClassifier"):
        se.DecisionTreeClassifier().fit(X, frame({"y": WORDS, "z": CODES}))


@pytest.mark.parametrize("cls", [se.DecisionTreeClassifier, se.DecisionTreeRegressor])
@pytest.mark.parametrize(
    "y",
    [
        ["a", np.nan, "b"],
        [0, None, 1],
        np.ma.masked_array([0, 1, 1], mask=[0, 1, 0]),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 2], dtype="Int64"),
        pd.Categorical(["a", None, "b"]),
        pl.Series(["a", None, "b"]),
        pl.Series([True, None, False]),
        pa.chunked_array([["a", None, "b"]]).dictionary_encode(),
    ],
)
def test_missing_labels(cls, y):
    with pytest.raises(ValueError, match="y contains NaN"):
        cls().fit(X[:3], y)


@pytest.mark.parametrize("y", [pd.Series(["a", 1, "b"]), pd.Series([[1], [2], [1]])])
def test_labels_without_an_order(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        se.DecisionTreeClassifier().fit(X[:3], y)


@pytest.mark.parametrize("dtype", [int, str, object])
def test_too_many_classes(dtype):
    y = np.arange(2**16 + 1)
    labels = y.astype(str).astype(dtype)
    with pytest.raises(ValueError, match=r"65537 classes.*65536"):
        se.RandomForestClassifier().fit(y[:, None], labels)


def test_a_regressor_refuses_words():
    with pytest.raises(ValueError, match="needs numbers in y"):
        se.DecisionTreeRegressor().fit(X, WORDS)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_several_targets(frame):
    y = check_targets(frame({"a": CODES, "b": X[:, 0]}))
    assert y.flags.c_contiguous
    assert_array_equal(y, np.c_[CODES, X[:, 0]], strict=True)


def test_a_list_of_text_and_numbers_is_text_as_in_scikit_learn():
    model = se.DecisionTreeClassifier().fit(X[:3], ["a", 1, "b"])
    assert model.predict(X[:3]).tolist() == ["a", "1", "b"]
