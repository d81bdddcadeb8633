"""Early stopping, in every booster."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import (
    CLASSIFIERS,
    GRADIENT,
    HISTOGRAM,
    OWN_ADDITIVE,
    SAMPLING,
    Recorder,
    answers,
    assert_same_answers,
    classes_table,
    each,
    make,
    places,
    random_weights,
    recorder_for,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    TimeSeriesSplit,
)

import skensemble as se

STOPPING = [cls for cls in taking("n_iter_no_change") if cls not in HISTOGRAM]


def stopping(cls, **parameters):
    return make(cls, **{"n_estimators": 12, "n_iter_no_change": 3, **parameters})


class Spy:
    """A scorer that notes the rows of each fit, and always rises."""

    def __init__(self):
        self.tables = []

    def __deepcopy__(self, memo):
        return self

    def __call__(self, model, X, y, sample_weight=None):
        if not self.tables or X is not self.tables[-1]:
            self.tables.append(X)
        self.y, self.weights = y, sample_weight
        self.count = getattr(self, "count", 0) + 1
        return self.count


def default_score(cls, y, found, weights):
    if cls in CLASSIFIERS and cls in OWN_ADDITIVE:
        return -metrics.log_loss(y, found, sample_weight=weights)
    if cls in OWN_ADDITIVE:
        return -metrics.mean_squared_error(y, found, sample_weight=weights) / 2
    if cls not in CLASSIFIERS:
        return metrics.r2_score(y, found, sample_weight=weights)
    found = found[:, 1] if found.shape[1] == 2 else found
    return metrics.roc_auc_score(y, found, sample_weight=weights, multi_class="ovr")


@each(STOPPING)
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
def test_the_best_round_is_kept(cls, sizes):
    (X, y), (X_val, y_val) = (table_for(cls, sizes, seed=seed) for seed in (0, 1))
    weights = random_weights(200) * (np.arange(200) % 7 > 0)
    model = stopping(cls, n_estimators=300, tol=0)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    scores, best = model.validation_score_, model.best_iteration_
    assert best == len(model) == scores.argmax() + 1 == len(scores) - 3
    longer = make(cls, n_estimators=len(scores)).fit(X, y)
    staged = (
        longer.staged_predict_proba if cls in CLASSIFIERS else longer.staged_predict
    )
    expected = [default_score(cls, y_val, found, weights) for found in staged(X_val)]
    assert_allclose(scores, expected, atol=1e-9)
    assert_same_answers(model, make(cls, n_estimators=best).fit(X, y), X)
    for name in (
        "estimators_",
        "train_score_",
        "estimator_errors_",
        "estimators_samples_",
    ):
        assert len(getattr(model, name, range(best))) == best
    model.set_params(n_iter_no_change=None, n_estimators=2).fit(X, y)
    assert not {"best_iteration_", "validation_score_"} & vars(model).keys()


@each(STOPPING)
def test_tol_sets_what_counts_as_a_rise(cls):
    rises = iter([0, 2, 2.4, 2.8, 3.2, 3.5, 3.6, 3.4, 9, 9])
    model = stopping(cls, tol=1, scoring=lambda *_: next(rises))
    model.fit(*table_for(cls, (400, 300)))
    assert (len(model.validation_score_), model.best_iteration_) == (8, 7)


@each(STOPPING)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_tol_is_a_share_of_a_scorers_first_loss(cls, unit):
    losses = iter([10, 8, 7.6, 7.2, 6.8, 6.5, 6.4, 6.6, 1, 1])
    model = stopping(cls, tol=0.1, scoring=lambda *_: -unit * next(losses))
    model.fit(*table_for(cls, (400, 300)))
    assert (len(model.validation_score_), model.best_iteration_) == (8, 7)


@each([cls for cls in OWN_ADDITIVE if cls in CLASSIFIERS])
def test_tol_is_a_share_of_the_starting_loss(cls):
    (X, y), (X_val, y_val) = (classes_table((3000, 60), seed=s) for s in (0, 1))
    model = stopping(cls, n_estimators=200, learning_rate=0.1, tol=0.02)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    first = 0.5 if cls is se.LogitBoostClassifier else y.mean()
    step = 0.02 * metrics.log_loss(y_val, np.full(len(y), first))
    scores, last = model.validation_score_, 0
    for index, score in enumerate(scores):
        assert index - last <= 3
        last = index if score > scores[last] + step else last
    assert len(scores) == last + 4 > 10


@each([cls for cls in STOPPING if cls in CLASSIFIERS])
@pytest.mark.parametrize("scoring", [None, "average_precision"])
def test_two_rare_validation_rows_do_not_cut_the_model_short(cls, scoring):
    X, y = classes_table((300, 20), shift=0.8)
    for seed in range(3):
        model = cls(n_iter_no_change=3, scoring=scoring, random_state=seed).fit(X, y)
        assert len(model) == model.best_iteration_ >= 0.8 * model.n_estimators


def test_few_rare_validation_rows_still_stop_a_long_fit():
    model = se.GradientBoostingClassifier(
        n_estimators=2000, n_iter_no_change=5, random_state=0
    )
    assert 80 <= len(model.fit(*classes_table((300, 20), shift=0.5))) < 200


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "huber", "poisson"]
)
def test_a_target_in_small_units_does_not_stop_sooner(loss):
    X, y = table_for(cls := se.GradientBoostingRegressor, (800, 200))
    y = np.exp(y / 9)
    model = stopping(cls, loss=loss, n_estimators=200, learning_rate=0.1)
    first, second = (len(model.fit(X, scale * y)) for scale in (1, 2.0**-20))
    assert first == second > 20


@each(STOPPING)
def test_scorers_by_name_on_frames_and_labels(cls):
    names = ["r2", "neg_median_absolute_error"]
    tables = []
    for seed in (0, 1):
        X, y = table_for(cls, seed=seed)
        X = pd.DataFrame(X, columns=list("abcd"), index=np.arange(200)[::-1])
        X["town"] = np.where(X.a > 1, "Ely", ["Rye", "Diss"][seed])
        if cls in CLASSIFIERS:
            names, y = ["roc_auc", "f1_macro", "neg_log_loss"], np.array(["z", "a"])[y]
        tables.append((X, y))
    for name in names:
        model = stopping(cls, scoring=name)
        model.fit(*tables[0], X_val=tables[1][0], y_val=tables[1][1])
        expected = metrics.get_scorer(name)(model, *tables[1])
        assert model.validation_score_.max() == pytest.approx(expected)


@each(STOPPING)
def test_held_out_rows_are_a_share_of_each_class_and_leave_no_trace(cls):
    X, y = table_for(cls, (190, 30))
    weights, spy = random_weights(220) * (np.arange(220) % 11 > 0), Spy()
    model = stopping(cls, validation_fraction=0.25, scoring=spy).fit(X, y, weights)
    held = places(spy.tables[0], X)
    assert len(set(held)) == pytest.approx(50, abs=1)
    assert held.min() >= 0
    assert_array_equal(spy.y, y[held])
    assert_array_equal(spy.weights, weights[held])
    assert spy.weights.all()
    if cls in CLASSIFIERS:
        assert y[held].sum() == round(0.25 * y[weights > 0].sum())
    if cls in SAMPLING:
        assert not np.isin(np.concatenate(model.estimators_samples_), held).any()
    weights[held] = 0
    assert_same_answers(model, make(cls, n_estimators=12).fit(X, y, weights), X)


@each(taking("estimator", among=STOPPING))
def test_outside_members_never_see_held_out_rows(cls):
    X, y = table_for(cls)
    model = stopping(cls, estimator=recorder_for(cls), scoring=(spy := Spy())).fit(X, y)
    for member in np.ravel(model.estimators_):
        assert (places(member.X_, spy.tables[0]) < 0).all()


def test_an_outside_sampler_never_sees_held_out_rows():
    sampler = pytest.importorskip("imblearn.over_sampling").SMOTE()
    X, y = classes_table()
    own = {"estimator": Recorder(), "sampler": sampler, "n_estimators": 4}
    model = stopping(se.ResampleBoostClassifier, scoring=(spy := Spy()), **own).fit(
        X, y
    )
    rest = places(X, spy.tables[0]) < 0
    expected = make(se.ResampleBoostClassifier, **own).fit(X[rest], y[rest])
    assert_same_answers(model, expected, X)


def test_costs_follow_the_training_rows():
    cls, (X, y), costs = (
        se.CostSensitiveBoostClassifier,
        classes_table(),
        random_weights(200),
    )
    model = stopping(cls, scoring=(spy := Spy())).fit(X, y, sample_cost=costs)
    rest = places(X, spy.tables[0]) < 0
    expected = make(cls, n_estimators=12).fit(X[rest], y[rest], sample_cost=costs[rest])
    assert_same_answers(model, expected, X)


@each(STOPPING)
def test_time_order_holds_inside_a_search(cls):
    X, y = table_for(cls, (300, 100))
    inner, spy = TimeSeriesSplit(2, test_size=30, gap=10), Spy()
    model = stopping(cls, validation_fraction=inner, scoring=spy, n_estimators=3)
    search = GridSearchCV(
        model, {"tol": [0]}, cv=TimeSeriesSplit(3), error_score="raise"
    )
    search.fit(X, y)
    for table, end in zip(spy.tables, (100, 200, 300, 400), strict=True):
        assert_array_equal(table, X[end - 30 : end])
    expected = make(cls, n_estimators=3).fit(X[:360], y[:360])
    assert_same_answers(search.best_estimator_, expected, X)


@each(STOPPING)
@pytest.mark.parametrize("fraction", [0.25, GroupKFold(4)], ids=["share", "splitter"])
def test_groups_stay_whole_inside_a_search(cls, fraction):
    X, y = table_for(cls, (300, 100))
    groups, spy = np.char.add("g", (np.arange(400) % 40).astype(str)), Spy()
    model = stopping(cls, validation_fraction=fraction, scoring=spy, n_estimators=2)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(groups=True)
        search = GridSearchCV(
            model, {"tol": [0]}, cv=GroupKFold(2), error_score="raise"
        )
        search.fit(X, y, groups=groups)
    for table, size in zip(spy.tables, (50, 50, 100), strict=True):
        held = places(table, X)
        assert np.isin(groups, groups[held]).sum() == len(held)
        assert len(held) == pytest.approx(size, abs=10)


@each([se.AdaBoostClassifier, se.SMOTEBoostClassifier, se.GradientBoostingClassifier])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_a_class_of_two_is_on_both_sides_on_every_seed(cls, is_grouped):
    X, y = classes_table((200, 2, 1))
    groups = np.arange(203) % 29 if is_grouped else None
    for seed in range(20):
        model = stopping(cls, n_estimators=1, scoring=(spy := Spy()), random_state=seed)
        model.fit(X, y, groups=groups)
        assert np.bincount(spy.y)[1:].tolist() == [1]
        assert len(spy.y) < 30


@each(GRADIENT)
@pytest.mark.parametrize("first", [2, 9, 60])
def test_a_warm_start_stops_where_one_fit_does(cls, first):
    X, y = table_for(cls, (500, 100))
    own = {"subsample": 0.8, "learning_rate": 0.5}
    whole = stopping(cls, n_estimators=80, **own).fit(X, y)
    warm = stopping(cls, n_estimators=first, warm_start=True, **own).fit(X, y)
    warm.set_params(n_estimators=80).fit(X, y)
    assert_same_answers(warm, whole, X)
    for name in ("validation_score_", "best_iteration_", "oob_improvement_"):
        assert_array_equal(getattr(warm, name), getattr(whole, name))


@each(taking("class_weight", among=OWN_ADDITIVE))
def test_the_validation_loss_weighs_the_classes_as_training_does(cls):
    X, y = classes_table(seed=1)
    model = stopping(cls, class_weight={1: 4}).fit(*classes_table(), X_val=X, y_val=y)
    expected = metrics.log_loss(y, answers(model, X), sample_weight=1 + 3 * y)
    assert model.validation_score_.max() == pytest.approx(-expected)


@each(STOPPING)
def test_refusals(cls):
    X, y = table_for(cls)
    given = {"X_val": X, "y_val": y}
    beyond = PredefinedSplit(np.arange(300) % 2)
    cases = [
        ({"n_iter_no_change": None}, {"y_val": y}, "Give both"),
        ({}, {"X_val": X}, "Give both"),
        ({}, {**given, "X_val": X[:, :2]}, "2 features"),
        ({}, {**given, "y_val": y[1:]}, "inconsistent"),
        ({}, {"groups": y[1:]}, "groups"),
        ({}, {"groups": 3}, "groups"),
        ({}, {"groups": np.zeros(200)}, "validation_fraction"),
        ({"validation_fraction": beyond}, {}, "validation_fraction"),
        ({"scoring": "best"}, {}, "scoring"),
        ({"scoring": lambda *_: np.nan}, {}, "NaN"),
        ({"scoring": lambda model, X, y: model.predict(X[:5])}, {}, "scoring"),
    ]
    if cls in CLASSIFIERS:
        cases.append(({}, {**given, "y_val": y + 1}, "y_val"))
    if cls is se.GradientBoostingRegressor:
        y, given = abs(y), {"X_val": X, "y_val": -abs(y)}
        cases.append(({"loss": "poisson"}, given, "negative"))
    for parameters, keywords, message in cases:
        with pytest.raises(ValueError, match=message):
            stopping(cls, **parameters).fit(X, y, **keywords)
