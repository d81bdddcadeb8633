"""A tree as text: the rules must say what the tree does, in the user's words."""

import pickle
import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest
from helpers import ENSEMBLES, classes_table, each, make, table_for
from sklearn.exceptions import NotFittedError

import skensemble as se
from skensemble.inspection import export_graphviz, export_text


def holds(condition, frame):
    name, test = condition.split(" ", 1)
    column = frame[name]
    if test.startswith("is "):
        return column.isna() == (test == "is missing")
    if "{" in test:
        levels = literal_eval(test[test.index("{") : test.index("}") + 1])
        inside = column.isin(levels) != test.startswith("not")
        if test.endswith(" missing"):
            return inside.mask(column.isna(), test.endswith("or missing"))
        return inside
    sign, threshold, *rest = test.split()
    compare = column.le if sign == "<=" else column.gt
    return compare(float(threshold)) | (column.isna() & bool(rest))


def follow(text, frame):
    predicted, reached = np.full(len(frame), np.nan), [True]
    for line in text.splitlines():
        depth, (rule, _, answer) = line.count("|"), line.lstrip("| ").partition(" -> ")
        reached[depth + 1 :] = [reached[depth] & holds(rule, frame)]
        if answer:
            predicted[reached[-1]] = float(answer.split()[0])
    return predicted


def test_following_the_text_gives_the_predictions():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 3)), columns=["a", "b", "c"])
    frame["town"] = random.choice(["Aix", "Bonn", "Cork", "Delft", None], 400)
    y = frame["a"] + 2 * frame["town"].isin(["Aix", "Cork"]) + 3 * (frame["b"] > 1)
    frame["b"] = frame["b"].mask(frame["b"] > 1)
    model = se.BaggingRegressor(max_features=3, random_state=0).fit(frame, y)
    frame.loc[:20, "town"], frame.loc[10:40, "a"] = "unseen", np.nan
    texts = [export_text(tree, precision=17) for tree in model]
    predicted = np.mean([follow(text, frame) for text in texts], axis=0)
    np.testing.assert_allclose(predicted, model.predict(frame))
    assert "b is missing" in "".join(texts)


def test_the_exact_text():
    frame = pd.DataFrame({"age": [20, 30, 40, 50, 60], "job": list("aabba")})
    tree = se.DecisionTreeClassifier().fit(frame[["age"]], list("nnyyy"))
    assert export_text(tree).splitlines() == [
        "age <= 35 -> n: 100.0% (2 rows)",
        "age > 35 or missing -> y: 100.0% (3 rows)",
    ]
    assert export_text(tree, max_depth=0, class_names=["no", "yes"]) == (
        "all rows -> yes: 60.0%, no: 40.0% (5 rows, splits further)"
    )
    text = export_text(tree, feature_names=["years"], show_missing=False)
    assert "years > 35 -> " in text


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.to_datetime(["2020-01-01", "2020-01-03"]), "c <= 2020-01-02 "),
        (pd.to_datetime(["1900-01-01", "1900-01-02"]), "c <= 1900-01-01 12:00:00 "),
        (pd.to_timedelta([1, 3], unit="h"), "c <= 2:00:00 "),
        ([2**60, 2**60 + 1], f"c <= {2**60} "),
        ([12345677, 12345678], "c <= 12345677.5 "),
        (pd.Categorical([7, 7, 9]), "c in {9}"),
    ],
)
def test_values_are_in_the_columns_own_terms(column, expected):
    y = np.arange(len(column)) == len(column) - 1
    tree = se.DecisionTreeClassifier().fit(pd.DataFrame({"c": column}), y)
    assert expected in export_text(tree)


def test_graphviz_names_the_levels():
    frame = pd.DataFrame({"job": ["cook", "cook", 'a "vet"']})
    tree = se.DecisionTreeClassifier().fit(frame, list("nny"))
    dot = export_graphviz(tree)
    boxes = dict(re.findall(r'^(\d) \[label="(.*)"\];$', dot, re.MULTILINE))
    arrows = re.findall(r'^0 -> (\d) \[label="(.*)"\];$', dot, re.MULTILINE)
    assert {label: boxes[node] for node, label in arrows} == {
        r"job in {'a \"vet\"'}": r"y: 100.0%\n1 row",
        r"job not in {'a \"vet\"'}": r"n: 100.0%\n2 rows",
    }


def first_tree(model):
    while hasattr(model, "estimators_"):
        members = model.estimators_
        model = members[0, 0] if isinstance(members, np.ndarray) else members[0]
    return model


@each(ENSEMBLES)
def test_a_member_keeps_the_names(cls):
    X, y = table_for(cls)
    model = make(cls).fit(pd.DataFrame(X).add_prefix("name"), y)
    tree = pickle.loads(pickle.dumps(first_tree(model)))
    assert re.match(r"name\d <= ", export_text(tree))
    assert re.match(r"x\d <= ", export_text(tree.fit(X, y)))


def test_a_member_on_some_columns_of_an_array_keeps_their_numbers():
    X, y = classes_table()
    model = make(se.BaggingClassifier, max_features=1).fit(X, y)
    for tree, (column,) in zip(model, model.estimators_features_, strict=True):
        assert set(re.findall(r"x\d", export_text(tree))) == {f"x{column}"}


def test_refusals():
    X, y = classes_table()
    with pytest.raises(NotFittedError):
        export_text(se.DecisionTreeClassifier())
    with pytest.raises(TypeError, match="estimators_"):
        export_text(make(se.RandomForestClassifier).fit(X, y))
    with pytest.raises(ValueError, match="feature_names must hold 4"):
        export_text(se.DecisionTreeClassifier().fit(X, y), feature_names=["a"])
