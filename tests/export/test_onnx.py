"""Exported models, run by onnxruntime."""

from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from constraint_helpers import interaction, loans, steps_along, target_for
from export_helpers import families, fitted, shops_and_grades, table, with_unseen_levels
from helpers import ON_ENGINE, classes_table, each, make, takes, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import skensemble as sk
from skensemble.export import register_with_skl2onnx, to_onnx

needs_skl2onnx = pytest.mark.skipif(not find_spec("skl2onnx"), reason="no skl2onnx")

WIDE = pytest.mark.parametrize("is_wide", [False, True])


def run(graph, X):
    onnx.checker.check_model(graph, full_check=True)
    names = [node.name for node in graph.graph.node]
    assert all(names)
    assert len(set(names)) == len(names)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feed = {"X": X}
    if isinstance(X, pd.DataFrame):
        feed = {
            given.name: X[[name]].astype(object).fillna("").to_numpy()
            if given.type == "tensor(string)"
            else X[[name]].to_numpy(float)
            for given, name in zip(session.get_inputs(), X, strict=True)
        }
    return session.run(None, feed)


def assert_same(model, X, graph=None, rows=None, tolerance=1e-9):
    outputs = run(graph or to_onnx(model), X if rows is None else rows)
    if is_classifier(model):
        shares = model.predict_proba(X)
        assert_allclose(outputs[1], shares, rtol=0, atol=tolerance)
        assert_array_equal(outputs[0], model.predict(X))
    else:
        (values,) = outputs
        expected = model.predict(X).reshape(len(X), -1)
        assert_allclose(values, expected, rtol=1e-11, atol=tolerance)


@families()
@pytest.mark.parametrize("is_frame", [False, True])
def test_every_family(name, is_wide, is_frame):
    assert_same(*fitted(name, is_wide, is_frame))


@each(ON_ENGINE)
@WIDE
def test_many_levels_and_ranks(cls, is_wide):
    assert_same(*shops_and_grades(cls, is_wide))


@pytest.mark.parametrize(
    ("is_wide", "is_frame", "rule"),
    [
        (False, False, {"min_recall": 0.9}),
        (False, True, {"cost_matrix": [[0, 1], [7, 0]]}),
        (True, True, {}),
        (False, False, {"min_specificity": 0.6, "confidence": 0.8}),
        (False, True, {"threshold": 0.1}),
    ],
)
def test_the_automatic_ensemble(is_wide, is_frame, rule, monkeypatch):
    # Equal weights, so that every kind of member is in the graph.
    monkeypatch.setattr("skensemble._estimators.meta.auto._MIN_TO_SELECT", np.inf)
    X, labels, _ = table(is_wide, is_frame)
    model = make(sk.AutoEnsembleClassifier, **rule).fit(X, labels)
    X = table(is_wide, is_frame, seed=1)[0]
    assert (model.predict(X) != model.classes_[model.predict_proba(X).argmax(1)]).any()
    assert_same(model, with_unseen_levels(X) if is_frame else X, tolerance=1e-7)


@needs_skl2onnx
def test_the_automatic_ensemble_of_chosen_members_in_a_pipeline():
    X, y = classes_table()
    model = make_pipeline(StandardScaler(), make(sk.AutoEnsembleClassifier)).fit(X, y)
    assert len(model[-1].weights_) < 6
    assert_same(model, X, to_onnx(model, X), tolerance=1e-7)


def test_inputs_and_outputs():
    def names(values):
        return [value.name for value in values]

    graph = to_onnx(fitted("RUSBoostClassifier", False, False)[0]).graph
    assert (names(graph.input), names(graph.output)) == (
        ["X"],
        ["label", "probabilities"],
    )
    model, X = fitted("RandomForestRegressor", False, True)
    graph = to_onnx(model).graph
    assert (names(graph.input), names(graph.output)) == (list(X), ["value_"])


@pytest.mark.parametrize("X_given", [False, pytest.param(True, marks=needs_skl2onnx)])
@pytest.mark.parametrize("dtype", [bool, float, np.int8, np.uint16, object, str])
def test_labels_of_any_type(dtype, X_given):
    X, y = classes_table()
    y = y.astype(str).astype(dtype) if dtype is object else y.astype(dtype)
    model = make(sk.AdaBoostClassifier).fit(X, y)
    assert_same(model, X, to_onnx(model, X if X_given else None))


@pytest.mark.parametrize("X_given", [False, pytest.param(True, marks=needs_skl2onnx)])
@pytest.mark.parametrize(
    ("columns", "inputs"),
    [
        (["", "a b", "a_b", "1é"], ["_", "a b", "a_b", "1é"]),
        (["label", "", "_", "probabilities"], ["label", "__", "_", "probabilities"]),
        (["skensemble_Cast_0", "skensemble_Cast", "variable", "X"], None),
    ],
)
def test_inputs_are_named_as_the_columns(columns, inputs, X_given):
    X, y = classes_table()
    X = pd.DataFrame(X, columns=columns)
    model = make(sk.RandomForestClassifier).fit(X, y)
    if X_given and "" in columns:
        model = make_pipeline(StandardScaler(), model).fit(X, y)
    graph = to_onnx(model, X if X_given else None)
    assert [given.name for given in graph.graph.input] == (inputs or columns)
    assert graph.graph.output[0].name == "label" + "_" * ("label" in columns)
    assert_same(model, X, graph)


def test_integer_labels_are_int64_where_numpy_defaults_to_int32(monkeypatch):
    X, y = classes_table()
    model = make(sk.AdaBoostClassifier).fit(X, y.astype(np.int32))
    narrow = SimpleNamespace(**{**vars(np), "array": partial(np.array, dtype=np.int32)})
    monkeypatch.setattr("skensemble.export._onnx.np", narrow)
    assert run(to_onnx(model), X)[0].dtype == np.int64


@pytest.mark.parametrize("X_given", [False, pytest.param(True, marks=needs_skl2onnx)])
def test_a_model_past_the_size_limit_is_refused(monkeypatch, X_given):
    X = np.random.default_rng(0).normal(size=(2000, 3))
    model = make(sk.RandomForestRegressor).fit(X, X[:, 0])
    size, rows = to_onnx(model).ByteSize(), X if X_given else None
    monkeypatch.setattr("skensemble.export._graph.MOST_BYTES", 1.05 * size)
    to_onnx(model, rows)
    for limit in (size - 1, size // 10):
        monkeypatch.setattr("skensemble.export._graph.MOST_BYTES", limit)
        with pytest.raises(ValueError, match="at most 2 GB"):
            to_onnx(model, rows)


def test_one_class():
    X, y = classes_table()
    assert_same(make(sk.RandomForestClassifier).fit(X, 0 * y), X)


@needs_skl2onnx
def test_float32_rows():
    X, y = classes_table()
    X = X.astype(np.float32)
    model = make(sk.ExtraTreesClassifier).fit(X, y)
    assert_same(model, X, to_onnx(model, X))


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_targets_beyond_float32(scale):
    X, _, targets = table()
    model = make(sk.RandomForestRegressor).fit(X, scale * targets)
    assert_same(model, X, tolerance=1e-9 * scale)


def test_array_with_text():
    frame, labels, _ = table(is_frame=True)
    X = frame.fillna({"town": "none"}).to_numpy(object)
    model = make(sk.RandomForestClassifier).fit(X, labels)
    assert_same(model, X, rows=X.astype(str).astype(object))


def test_many_levels_times_and_fractional_levels():
    rng = np.random.default_rng(0)
    ids, days, halves = rng.integers(0, [[1500], [50], [9]], (3, 6000))
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"id": [f"id{i}x" for i in ids], "when": when, "day": when})
    X["half"], X["flag"] = halves / 2 - 2, days % 2 == 0
    y = ids % 3 + days // 20 + days % 3 + halves % 2 + X["flag"]
    model = make(sk.RandomForestRegressor, categorical_features=["day", "half"])
    model.fit(X[:4000], y[:4000])
    X.loc[::5, "half"] += 0.25
    seconds = (when - pd.Timestamp(0)).total_seconds()
    assert_same(model, X, rows=X.assign(when=seconds, day=seconds))


def text_dates():
    days = pd.Series(pd.date_range("2021-01-01", periods=120))
    X = pd.DataFrame({"day": days.astype(str), "shop": ["a", "b", "c"] * 40})
    seconds = (days - pd.Timestamp(0)).dt.total_seconds()
    return X, days.dt.month % 2, X.assign(day=seconds)


@needs_skl2onnx
def test_rows_with_dates_as_text():
    X, y, rows = text_dates()
    model = make(sk.RandomForestClassifier).fit(X, y)
    assert_same(model, X, to_onnx(model, X), rows)


def test_dates_in_an_array_of_strings_are_refused():
    X, y, _ = text_dates()
    with pytest.raises(ValueError, match="times as strings"):
        to_onnx(make(sk.RandomForestClassifier).fit(X.to_numpy(), y))


def test_dates_that_skl2onnx_hands_over_as_strings_are_refused():
    skl2onnx = pytest.importorskip("skl2onnx")
    register_with_skl2onnx()
    X, y, _ = text_dates()
    with pytest.raises(ValueError, match="'day' would hold times as strings"):
        skl2onnx.to_onnx(make(sk.RandomForestClassifier).fit(X, y), X.astype(object))


def test_a_set_of_levels_too_long_for_one_chain():
    X = np.arange(60_000.0).repeat(3)[:, None]
    model = sk.DecisionTreeRegressor(max_depth=1, categorical_features=[0])
    model.fit(X, X[:, 0] % 2)
    assert len(model.tree_.split_levels[0]) > 25_000
    assert_same(model, np.append(X[::3], [-1, 0.5, 7e4, np.nan])[:, None])


def frames(is_wide):
    X, labels, targets = table(is_wide, is_frame=True)
    return X, labels, targets, with_unseen_levels(table(is_wide, True, seed=1)[0])


def classifiers():
    classes = sk.RandomForestClassifier, sk.RUSBoostClassifier, sk.LogitBoostClassifier
    return [
        (cls.__name__, make(cls)) for cls in (*classes, sk.GradientBoostingClassifier)
    ]


def regressors():
    classes = sk.ExtraTreesRegressor, sk.AdaBoostRegressor, sk.GradientBoostingRegressor
    return [(cls.__name__, make(cls)) for cls in classes]


@WIDE
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "prior"])
def test_calibration_and_its_rules(method, is_wide):
    X, labels, _, rows = frames(is_wide)
    forest = make(sk.BalancedRandomForestClassifier, n_estimators=20)
    model = sk.CalibratedEnsembleClassifier(forest, method=method, cv=3, random_state=0)
    model.fit(X, labels)
    assert (
        model.predict(rows) != model.classes_[model.predict_proba(rows).argmax(1)]
    ).any()
    assert_same(model, rows)
    costs = np.array([[0, 1.1, 2.3], [7.3, 0, 1.7], [3.1, 4.3, 0]])
    assert_same(model.set_params(cost_matrix=costs if is_wide else costs[:2, :2]), rows)
    for positive in [] if is_wide else ["no", "yes"]:
        model.set_params(cost_matrix="balanced", min_recall=0.8, pos_label=positive)
        assert_same(model, rows)


@WIDE
def test_voting_rules(is_wide):
    X, labels, _, rows = frames(is_wide)
    model = sk.VotingClassifier(classifiers()).fit(X, labels)
    for rule in ("hard", "soft", "median", "trimmed", "min", "max", "product", "borda"):
        assert_same(model.set_params(voting=rule), rows)
    model.set_params(weights=[1, 0, 2.5, 3])
    for rule in ("hard", "soft", "borda"):
        assert_same(model.set_params(voting=rule), rows)
    for power in (-1, 0, 0.01, 2):
        assert_same(model.set_params(voting="power", power=power), rows)


def test_combined_regressors():
    X, _, targets, rows = frames(False)
    model = sk.VotingRegressor(regressors()).fit(X, targets)
    for rule in ("mean", "median", "trimmed", "min", "max"):
        assert_same(model.set_params(voting=rule), rows)
    assert_same(
        sk.StackingRegressor(regressors(), random_state=0).fit(X, targets), rows
    )


@WIDE
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stack_method": "predict"},
        {"passthrough": True, "final_estimator": make(sk.RandomForestClassifier)},
        {"final_estimator": sk.CalibratedEnsembleClassifier(LogisticRegression())},
    ],
)
def test_stacking(options, is_wide):
    X, labels, _, rows = frames(is_wide)
    model = sk.StackingClassifier(classifiers(), cv=2, random_state=0, **options)
    assert_same(model.fit(X, labels), rows)


def test_cascade():
    X, labels, _, rows = frames(False)
    model = sk.CascadeClassifier(classifiers()[:3], thresholds=[0.9, 0.99]).fit(
        X, labels
    )
    assert len(set(model.answer(rows).stages)) == 3
    assert_same(model, rows)


def test_calibrated_vote_with_linear_and_frozen_members():
    X, y = classes_table((100, 60, 40))
    members = [
        (
            "linear",
            make_pipeline(
                SimpleImputer(missing_values=X[0, 0]),
                StandardScaler(),
                LogisticRegression(),
            ),
        ),
        (
            "two classes",
            FrozenEstimator(make(sk.AdaBoostClassifier).fit(X[y > 0], y[y > 0])),
        ),
        *classifiers()[:2],
    ]
    vote = sk.VotingClassifier(members, voting="soft", weights=[3, 1, 2, 2])
    assert_same(
        sk.CalibratedEnsembleClassifier(vote, cv=2, random_state=0).fit(X, y), X
    )
    vote = sk.VotingRegressor([("linear", Ridge()), *regressors()])
    assert_same(vote.fit(X, y), X)


@needs_skl2onnx
def test_samplers_are_left_out():
    imblearn = pytest.importorskip("imblearn")
    X, y = classes_table()
    sampler = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    steps = sampler, make(sk.RandomForestClassifier)
    assert_same(imblearn.pipeline.make_pipeline(*steps).fit(X, y), X)
    model = imblearn.pipeline.make_pipeline(StandardScaler(), *steps).fit(X, y)
    assert_same(model, X, to_onnx(model, X))


@pytest.mark.parametrize(
    "cls", [sk.EasyEnsembleClassifier, sk.GradientBoostingRegressor]
)
@needs_skl2onnx
def test_pipeline_on_a_frame(cls):
    X, labels, targets = table(is_frame=True)
    X = X.fillna({"town": "none"}).assign(count=np.arange(len(X)) % 7)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        (OneHotEncoder(), ["code"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["a b", "value"]),
        remainder="passthrough",
    )
    model = make_pipeline(columns, make(cls))
    model.fit(X, labels if is_classifier(model) else targets)
    assert_same(model, X, to_onnx(model, X))


@needs_skl2onnx
def test_pipeline_that_reads_a_frame_as_one_matrix():
    X, y = classes_table()
    X = pd.DataFrame(X, columns=list("abcd"))
    model = make_pipeline(PCA(3), make(sk.RandomForestClassifier)).fit(X, y)
    assert_same(model, X, to_onnx(model, X))


@needs_skl2onnx
def test_a_pipeline_that_skl2onnx_changes_is_refused():
    # The encoder has a column for missing text, which no string turns on.
    X = pd.DataFrame({"town": ["a", "b", "c", None] * 10})
    model = make_pipeline(
        OneHotEncoder(handle_unknown="ignore"), make(sk.BaggingClassifier)
    )
    with pytest.raises(ValueError, match="differs from the model"):
        to_onnx(model.fit(X, X["town"].isna()), X)


def test_skl2onnx_own_functions():
    skl2onnx = pytest.importorskip("skl2onnx")
    register_with_skl2onnx()
    X, y = classes_table()
    calibrated = sk.CalibratedEnsembleClassifier(
        make(sk.RUSBoostClassifier), random_state=0
    )
    model = make_pipeline(MinMaxScaler(), calibrated).fit(X, y)
    assert_same(model, X, skl2onnx.to_onnx(model, X[:1], options={"zipmap": False}))
    model, rows = fitted("RandomForestClassifier", False, True)
    assert_same(model, rows, skl2onnx.to_onnx(model, rows[:1]))


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (make(sk.BaggingClassifier, estimator=GaussianNB()), "GaussianNB.*own trees"),
        (make(sk.GradientBoostingClassifier, init=GaussianNB()), "init estimator"),
        (sk.VotingClassifier([("bayes", GaussianNB())]), "GaussianNB is not"),
        (make_pipeline(MinMaxScaler(), make(sk.AdaBoostClassifier)), "Give some rows"),
        (
            sk.VotingClassifier(
                [("p", make_pipeline(MinMaxScaler(), LogisticRegression()))]
            ),
            "not with MinMaxScaler",
        ),
        (
            sk.StackingClassifier(classifiers()[1:], stack_method="decision_function"),
            "decision_function",
        ),
    ],
)
def test_refusals(model, why):
    model.fit(*classes_table())
    with pytest.raises((TypeError, ValueError), match=why):
        to_onnx(model)


def test_unfitted():
    with pytest.raises(NotFittedError):
        to_onnx(sk.RandomForestClassifier())


@pytest.mark.parametrize(
    "cls", [sk.GradientBoostingClassifier, sk.AutoEnsembleClassifier]
)
def test_combinations_and_parts_of_dates(cls):
    rng = np.random.default_rng(0)
    shop, item = rng.integers(60, size=(2, 22_000))
    when = pd.Timestamp("1968-01-01") + pd.to_timedelta(
        rng.integers(10**8, size=22_000), "s"
    )
    X = pd.DataFrame({"shop": np.char.mod("s%d", shop), "item": item, "when": when})
    X = X.astype({"item": "category"})
    y = rng.normal(size=(60, 60))[shop, item] + (when.weekday > 4) + (when.day > 20) > 2
    X.loc[::50, "shop"], X.loc[::70, "when"] = None, None
    options = {} if cls is sk.AutoEnsembleClassifier else {"combine_categories": True}
    model = cls(random_state=0, **options).fit(X[:21_000], y[:21_000])
    X.loc[21_001:21_005, "shop"] = "new"
    assert model.score(X[21_000:], y[21_000:]) > 0.85
    new = X[21_000:]
    seconds = (new["when"] - pd.Timestamp(0)).dt.total_seconds()
    assert_same(model, new, rows=new.assign(when=seconds), tolerance=1e-7)


@each(taking("monotonic_cst"))
def test_constraints_hold_in_the_graph(cls):
    (X, risk), (new, _) = loans(500), loans(300, seed=1)
    model = make(cls, monotonic_cst={"debt": 1, "income": -1})
    if takes(cls, "interaction_cst"):
        model.set_params(interaction_cst=[["debt", "age", "shop"]])
    graph = to_onnx(model.fit(X, target_for(model, risk)))
    assert_same(model, new, graph)

    def served(rows):
        output = run(graph, rows)[-1][:, -1]
        return (
            logit(output) if issubclass(cls, sk.GradientBoostingClassifier) else output
        )

    assert steps_along(served, new, "debt").min() > -1e-9
    assert steps_along(served, new, "income").max() < 1e-9
    if takes(cls, "interaction_cst"):
        assert interaction(served, new, ["debt", "income"]) < 1e-9
