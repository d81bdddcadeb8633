"""The rules by which CalibratedEnsembleClassifier turns probabilities into classes."""

import pickle

import numpy as np
import pytest
from combining_helpers import Echo, customers
from helpers import classes_table, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context, metrics
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import skensemble as se
from skensemble import CalibratedEnsembleClassifier as Calibrated


def frozen(sizes=(240, 60), labels=None, weights=None, **settings):
    """A model whose held-out rows are X itself, so that a test can see them."""
    X, y = classes_table(sizes)
    y = y if labels is None else np.array(labels)[y]
    member = FrozenEstimator(LogisticRegression().fit(X, y))
    return Calibrated(member, **settings).fit(X, y, weights), X, y


def every_cut(model, X):
    scores = model.predict_proba(X)[:, 1]
    return [scores >= cut for cut in np.unique(scores)]


def test_least_expected_cost_with_the_truth_in_rows():
    costs = np.array([[0, 1, 5], [9, 0, 1], [2, 30, 0]])
    model, X, y = frozen((200, 60, 40), cost_matrix=costs)
    p = model.predict_proba(X)
    risks = [
        [sum(row[j] * costs[j, k] for j in range(3)) for k in range(3)] for row in p
    ]
    assert_array_equal(model.predict(X), np.argmin(risks, axis=1))
    balanced = (p / np.bincount(y)).argmax(axis=1)
    assert_array_equal(model.predict(X, cost_matrix="balanced"), balanced)
    assert_array_equal(model.set_params(cost_matrix=None).predict(X), p.argmax(axis=1))
    assert not hasattr(model, "threshold_")


def test_costs_for_each_row():
    model, X, _ = frozen()
    costs = np.zeros((300, 2, 2))
    costs[:, 0, 1], costs[:, 1, 0] = 5, np.arange(300)
    p = model.predict_proba(X)[:, 1]
    assert_array_equal(model.predict(X, costs), p * np.arange(300) > 5 * (1 - p))
    with pytest.raises(ValueError, match="cost_matrix"):
        model.predict(X, costs[1:])


def test_costs_beat_the_plain_cut_on_new_rows():
    costs = np.array([[0, 1], [20, 0]])
    model = Calibrated(se.RandomForestClassifier(40, random_state=0), cost_matrix=costs)
    model.fit(*classes_table((1900, 100)))
    X, y = classes_table((3800, 200), seed=1)
    ours, plain = (costs[y, m.predict(X)].mean() for m in (model, model.estimator_))
    assert ours < 0.7 * plain
    assert model.threshold_ == pytest.approx(1 / 21)


@pytest.mark.parametrize(
    "weights", [None, random_weights(150)], ids=["plain", "weighted"]
)
@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("f1", metrics.f1_score),
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("matthews_corrcoef", metrics.matthews_corrcoef),
        (metrics.make_scorer(metrics.jaccard_score), metrics.jaccard_score),
    ],
)
def test_scoring_takes_the_best_threshold(scoring, metric, weights):
    model, X, y = frozen((110, 40), scoring=scoring, weights=weights)
    best = max(
        metric(y, alerts, sample_weight=weights) for alerts in every_cut(model, X)
    )
    assert metric(y, model.predict(X), sample_weight=weights) == pytest.approx(best)


def test_a_coarse_search_finds_the_same_threshold():
    model, _, _ = frozen((1500, 700), scoring="f1")
    assert model.threshold_ == model.set_params(scoring="jaccard").threshold_


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_targets_change_without_a_refit_and_ties_keep_the_budget(method):
    model, X, y = frozen(method=method)
    table = np.array(
        [(y[a].mean(), a[y == 1].mean(), a.mean()) for a in every_cut(model, X)]
    )
    for name, target, bound, gain in [
        ("min_precision", 0.7, table[:, 0] >= 0.7, 1),
        ("min_recall", 0.9, table[:, 1] >= 0.9, 0),
        ("alert_rate", 0.13, table[:, 2] <= 0.13, 2),
    ]:
        alerts = model.set_params(**{name: target}).predict(X) == 1
        got = y[alerts].mean(), alerts[y == 1].mean(), alerts.mean()
        assert got[gain] == table[bound, gain].max()
        assert (table[bound] == got).all(axis=1).any()
        assert_array_equal(alerts, model.predict_proba(X)[:, 1] >= model.threshold_)
        model.set_params(**{name: None})


def reported(model):
    return model.held_out_precision_, model.held_out_recall_, model.held_out_alert_rate_


def expected(model, X, rates):
    """The precision, recall and alert rate on rows whose true rates are known."""
    alerts = model.predict(X) == 1
    return rates[alerts].mean(), rates[alerts].sum() / rates.sum(), alerts.mean()


def test_costs_report_the_held_out_rows_as_they_are():
    model, X, y = frozen()
    assert_allclose(reported(model), expected(model, X, y))


@pytest.mark.filterwarnings("ignore:On the held-out rows")
@pytest.mark.parametrize(
    ("method", "rule"),
    [
        ("sigmoid", {"min_precision": 0.5}),
        ("sigmoid", {"min_recall": 0.6}),
        ("sigmoid", {"scoring": "f1"}),
        ("isotonic", {"scoring": "balanced_accuracy"}),
        ("isotonic", {}),
    ],
    ids=str,
)
def test_reported_figures_allow_for_the_choice_of_the_threshold(method, rule):
    def table(scores):
        return np.column_stack([1 - scores, scores]), expit(5 * scores - 5)

    new, rng, gaps = table(np.linspace(0, 1, 2000)), np.random.default_rng(0), []
    for _ in range(100):
        X, rates = table(rng.random(250))
        y = (rng.random(250) < rates).astype(int)
        model = Calibrated(FrozenEstimator(Echo().fit(X, y)), method=method, **rule)
        shown = reported(model.fit(X, y)), expected(model, X, y)
        gaps.append(np.subtract(shown, expected(model, *new))[:, :2].sum(axis=1))
    ours, on_the_same_rows = np.mean(gaps, axis=0)
    assert abs(ours) < 0.04 < on_the_same_rows


def test_reported_figures_follow_the_rule_and_survive_storage():
    model, _, _ = frozen(min_recall=0.6)
    first = reported(model)
    assert reported(model.set_params(min_recall=0.95))[1] > first[1] + 0.2
    assert (
        reported(pickle.loads(pickle.dumps(model.set_params(min_recall=0.6)))) == first
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rule",
    [
        {"min_precision": 0.7},
        {"min_recall": 0.8},
        {"alert_rate": 0.1},
        {"scoring": "f1"},
    ],
    ids=str,
)
def test_only_a_target_that_few_rows_back_warns(rule):
    model, X, y = frozen(**rule)
    frozen((60, 12))
    with pytest.warns(UserWarning, match="too few"):
        frozen((60, 12), **rule)
    with pytest.warns(UserWarning, match="too few"):
        model.fit(X, y, groups=np.arange(300) % 5 + 5 * y)
    with pytest.warns(UserWarning, match="too few"):
        model.fit(X, y, np.where(np.arange(300) % 10, 1, 100))


def flags(n_rows, seed):
    """Rows of three kinds, so that any model gives three scores."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(3, n_rows, p=[0.6, 0.25, 0.15])
    rates = np.array([0.02, 0.15, 0.4])[kinds]
    return np.eye(3)[kinds], (rng.random(n_rows) < rates).astype(int), rates


@pytest.mark.parametrize(
    "model",
    [
        Calibrated(se.BalancedRandomForestClassifier(50), random_state=0),
        Calibrated(se.RandomForestClassifier(50), method="isotonic", random_state=0),
        Calibrated(se.RandomForestClassifier(50), method="prior", cv=4, random_state=0),
        Calibrated(se.GradientBoostingClassifier(n_estimators=20), random_state=0),
        Calibrated(LinearSVC(), random_state=0),
        se.AutoEnsembleClassifier(random_state=0),
    ],
    ids=["forest", "isotonic", "prior", "booster", "margins", "auto"],
)
@pytest.mark.parametrize(
    "weights", [None, random_weights(3000)], ids=["plain", "weighted"]
)
def test_a_threshold_keeps_copies_of_a_row_together(model, weights):
    X, y, _ = flags(3000, seed=0)
    model.fit(X, y, weights)
    for rule, kinds in [
        ({"min_recall": 0.7}, [0, 1, 1]),
        ({"alert_rate": 0.33}, [0, 0, 1]),
        ({"min_precision": 0.3}, [0, 0, 1]),
    ]:
        alerts = model.set_params(**rule).predict(X)
        assert_array_equal(alerts, X @ kinds)
        scores = metrics.precision_score, metrics.recall_score
        got = [score(y, alerts, sample_weight=weights) for score in scores]
        assert_allclose(reported(model)[:2], got, atol=0.02)
        model.set_params(**dict.fromkeys(rule))


def test_a_threshold_keeps_a_leaf_together():
    X, y = classes_table((1600, 400))
    model = Calibrated(se.DecisionTreeClassifier(max_depth=1), min_recall=0.2).fit(X, y)
    new = classes_table((8000, 2000), seed=1)
    assert_allclose(reported(model), expected(model, *new), atol=0.08)


@pytest.mark.parametrize(
    "member",
    [
        se.DecisionTreeClassifier(),
        se.BalancedRandomForestClassifier(30),
        se.RandomForestClassifier(10),
        se.RandomForestClassifier(20, max_samples=0.3),
    ],
    ids=repr,
)
def test_ties_of_remembered_labels_do_not_flatter(member):
    model = Calibrated(member, random_state=0).fit(*classes_table((4800, 1200)))
    X, y = classes_table((8000, 2000), seed=1)
    for recall in (0.3, 0.6, 0.9):
        model.set_params(min_recall=recall)
        assert_allclose(reported(model), expected(model, X, y), atol=0.07)


def test_a_target_out_of_reach_warns_with_the_best():
    X, y = np.repeat([[0.0], [1]], 100, axis=0), np.isin(np.arange(200), range(95, 140))
    member = FrozenEstimator(LogisticRegression().fit(X, y))
    with pytest.warns(UserWarning, match=r"best is 0\.4\b"):
        model = Calibrated(member, min_precision=0.9).fit(X, y)
    assert_array_equal(model.predict(X), X[:, 0])
    with pytest.warns(UserWarning, match=r"has 0\.5 of the rows"):
        model = Calibrated(member, alert_rate=0.2).fit(X, y)
    assert not model.predict(X).any()


@pytest.mark.parametrize(
    "rule",
    [{}, {"min_precision": 0.7}, {"scoring": "f1"}, {"scoring": "jaccard"}],
    ids=str,
)
def test_the_rare_class_is_positive_whatever_its_name(rule):
    plain, X, _ = frozen(**rule)
    named, _, _ = frozen(labels=["ok", "fraud"], **rule)
    assert named.pos_label_ == "fraud"
    assert_array_equal(named.predict(X) == "fraud", plain.predict(X))
    assert named.threshold_ == pytest.approx(plain.threshold_, abs=1e-4)
    assert named.set_params(pos_label="ok").held_out_alert_rate_ > 0.6


@pytest.mark.parametrize("routing", [False, True])
def test_precision_holds_on_new_customers_only_with_groups(routing):
    X, y, groups = customers(1500, seed=0)
    X_new, y_new, _ = customers(4000, seed=1)
    forest = se.BalancedRandomForestClassifier(50, random_state=0)
    model = Calibrated(forest, min_precision=0.6)
    assert metrics.precision_score(y_new, model.fit(X, y).predict(X_new)) < 0.4
    with config_context(enable_metadata_routing=routing):
        model.fit(X, y, groups=groups)
    assert abs(metrics.precision_score(y_new, model.predict(X_new)) - 0.6) < 0.07


@pytest.mark.parametrize(
    ("settings", "match"),
    [
        ({"scoring": "roc_auc"}, "ranking"),
        ({"scoring": "average_precision"}, "ranking"),
        ({"scoring": "f1", "min_recall": 0.5}, "scoring and min_recall"),
        ({"cost_matrix": [[0, 1], [5, 0]], "alert_rate": 0.1}, "cost_matrix and alert"),
        ({"cost_matrix": [[0, 1]]}, "cost_matrix"),
        ({"cost_matrix": [[0, 1], [np.nan, 0]]}, "cost_matrix"),
        ({"pos_label": 7}, "pos_label"),
        ({"min_recall": 0.5, "sizes": (50, 50, 50)}, "two classes"),
    ],
)
def test_bad_rules(settings, match):
    with pytest.raises(ValueError, match=match):
        frozen(**settings)


@pytest.mark.filterwarnings("ignore:On the held-out rows")
@pytest.mark.parametrize("seed", range(8))
def test_memorised_patients_do_not_raise_the_reported_precision(seed):
    """A flat calibration curve must not make their tie pass for a real one."""
    rng = np.random.default_rng(seed)
    patients = np.arange(400).repeat(5)
    X = rng.normal(rng.normal(size=(400, 5))[patients], 0.01)
    y = (rng.random(400) < 0.2)[patients]
    forest = se.BalancedRandomForestClassifier(10, random_state=0)
    model = Calibrated(forest, min_recall=0.7).fit(X, y, groups=patients)
    assert model.held_out_precision_ < y.mean() + 0.08
