"""Roughly Balanced Bagging, boosting with any sampler, and the balancing schedule."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import ROUGH, Recorder, classes_table, each, make, places, takes, taking
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score
from training.test_boosting_rules import m2

import skensemble as se

SCHEDULED = [cls for cls in taking("balancing_schedule") if cls not in ROUGH]
PROGRESSIVE = {"balancing_schedule": "progressive"}


def sampler(path, **parameters):
    module, name = path.split(".")
    return getattr(pytest.importorskip(f"imblearn.{module}"), name)(**parameters)


def sizes_seen(model, y):
    if isinstance(model[0], Recorder):
        return np.array([np.bincount(member.y_) for member in model])
    return np.array([np.bincount(y[rows]) for rows in model.estimators_samples_])


def rough_sizes(sizes, **parameters):
    X, y = classes_table(sizes)
    model = make(se.RoughlyBalancedBaggingClassifier, n_estimators=2000, **parameters)
    return sizes_seen(model.fit(X, y), y)


@pytest.mark.parametrize(("n_rare", "ratio"), [(1, 1.0), (20, 1.0), (20, 0.25)])
def test_the_rough_majority_is_negative_binomial(n_rare, ratio):
    large, small = rough_sizes((200, n_rare), sampling_strategy=ratio).T
    assert_array_equal(small, n_rare)
    law, grid = stats.nbinom(n_rare, ratio / (1 + ratio)), np.arange(200)
    expected = (law.cdf(grid) - law.pmf(0)) / law.sf(0)
    assert_allclose((large[:, None] <= grid).mean(axis=0), expected, atol=0.035)


def test_more_rough_classes_are_multinomial():
    sizes = rough_sizes((200, 30, 90))
    assert_array_equal(sizes.sum(axis=1), 90)
    assert_allclose(sizes.mean(axis=0), 30, atol=0.4)
    assert_allclose(sizes.var(axis=0), 20, rtol=0.12)


def test_rough_sizes_without_replacement_stay_within_a_class():
    assert rough_sizes((22, 20), replacement=False).max() == 22


def test_rough_sizes_follow_a_schedule_on_average():
    large = rough_sizes((60, 20), **PROGRESSIVE)[:, 0]
    assert_allclose(large.reshape(4, -1).mean(axis=1), [55, 45, 35, 25], atol=2)


@each(SCHEDULED)
def test_a_schedule_moves_from_the_datas_sizes_to_the_target(cls):
    X, y = classes_table((120, 40, 80), shift=2)
    member = {"estimator": Recorder()} if takes(cls, "estimator") else {}
    model = make(cls, **member, **PROGRESSIVE).fit(X, y)
    target = 40 if takes(cls, "replacement") else 120
    assert_array_equal(sizes_seen(model, y), np.linspace((120, 40, 80), target, 5))
    assert_array_equal(
        sizes_seen(model.set_params(n_estimators=1).fit(X, y), y), target
    )


def test_a_schedule_keeps_the_size_of_a_forests_bootstrap():
    X, y = classes_table((180, 20))
    forest = se.BalancedRandomForestClassifier(
        3, bootstrap=True, max_samples=40, random_state=0, **PROGRESSIVE
    )
    assert sizes_seen(forest.fit(X, y), y).tolist() == [[36, 4], [28, 12], [20, 20]]


@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize("schedule", ["uniform", "progressive"])
def test_a_stored_booster_knows_its_rows_after_failed_rounds(replacement, schedule):
    X, y = classes_table(shift=0.1)
    model = make(se.RUSBoostClassifier, estimator=Recorder(), n_estimators=40)
    model.set_params(balancing_schedule=schedule, replacement=replacement)
    model = pickle.loads(pickle.dumps(model.fit(X, y, 1 + np.arange(200) % 3)))
    assert model._history.indices[-1] > 39
    for member, rows in zip(model, model.estimators_samples_, strict=True):
        assert_array_equal(places(member.X_, X), rows)


@each(taking("balancing_schedule", "warm_start"))
def test_a_schedule_refuses_warm_start(cls):
    with pytest.raises(ValueError, match="warm_start=False"):
        make(cls, warm_start=True, **PROGRESSIVE).fit(*classes_table())


@each(taking("balancing_schedule", "n_iter_no_change"))
def test_a_schedule_refuses_early_stopping(cls):
    with pytest.raises(ValueError, match="n_iter_no_change=None"):
        make(cls, n_iter_no_change=2, **PROGRESSIVE).fit(*classes_table())


@each(taking("sampler", "balancing_schedule"))
@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("under_sampling.RandomUnderSampler", 40),
        ("over_sampling.RandomOverSampler", 120),
        ("over_sampling.SMOTE", 120),
    ],
)
def test_a_schedule_applies_an_outside_sampler_in_part(cls, path, target):
    X, y = classes_table((120, 40), shift=2)
    model = make(cls, estimator=Recorder(), sampler=sampler(path), **PROGRESSIVE)
    if takes(cls, "bootstrap"):
        model.set_params(bootstrap=False)
    assert_array_equal(
        sizes_seen(model.fit(X, y), y), np.linspace((120, 40), target, 5)
    )


def test_a_schedule_refuses_a_sampler_that_makes_and_drops_rows():
    both = sampler("combine.SMOTEENN")
    with pytest.raises(ValueError, match="balancing_schedule"):
        make(se.ResampleBoostClassifier, sampler=both, **PROGRESSIVE).fit(
            *classes_table()
        )


@pytest.mark.parametrize(
    "path",
    [
        "over_sampling.ADASYN",
        "over_sampling.RandomOverSampler",
        "under_sampling.NearMiss",
        "under_sampling.ClusterCentroids",
        "combine.SMOTEENN",
    ],
)
@pytest.mark.parametrize("sizes", [(150, 50), (120, 40, 40)], ids=str)
@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_any_sampler_is_boosted_by_m2(path, sizes):
    X, y = classes_table(sizes, shift=1.8)
    given = 1.0 + np.arange(200) % 3
    model = make(se.ResampleBoostClassifier, sampler=sampler(path), n_estimators=3)
    for member in (se.DecisionTreeClassifier(max_depth=2), Recorder()):
        model.set_params(estimator=member).fit(X, y, given)
        weights, errors, _ = zip(*m2(model, X, y, given, 1), strict=True)
        assert_allclose(model.estimator_errors_, errors)
    for member, own in zip(model, weights, strict=True):
        rows = places(member.X_, X)
        expected = np.where(rows >= 0, own[rows], own.mean())
        assert_allclose(member.weights_, expected / expected.mean())


class Jitter(BaseEstimator):
    """Makes as many rows as it gets, in another order."""

    def fit_resample(self, X, y):
        return X[::-1] + 1e-3, y[::-1]


def test_new_rows_are_not_taken_for_the_training_rows():
    X, y = classes_table()
    model = make(se.ResampleBoostClassifier, sampler=Jitter()).fit(X, y)
    errors = [error for _, error, _ in m2(model, X, y, np.ones(200), 1)]
    assert_allclose(model.estimator_errors_, errors)


@pytest.mark.parametrize("container", ["sparse", "pandas"])
def test_a_sampler_gives_the_same_booster_in_any_container(container):
    X, y = classes_table()
    X[X < 0] = 0
    if container == "sparse":
        given = sparse.csr_matrix(X)
    else:
        given = pytest.importorskip("pandas").DataFrame(X, index=np.arange(200)[::-1])
    model = make(se.ResampleBoostClassifier, sampler=sampler("over_sampling.SMOTE"))
    expected = model.fit(X, y).estimator_errors_
    assert_allclose(model.fit(given, y).estimator_errors_, expected)


def test_samme_and_class_weights_reach_a_samplers_rows():
    model = make(
        se.ResampleBoostClassifier,
        estimator=Recorder(),
        sampler=sampler("over_sampling.SMOTE"),
        algorithm="SAMME",
        class_weight={1: 3},
    )
    member = model.fit(*classes_table(shift=2))[0]
    first, second = np.bincount(member.y_, member.weights_)
    assert second / first == pytest.approx(3)


def mappings():
    """The rows of the migration page's table of imbalanced-ensemble's classes."""
    page = (Path(__file__).parents[2] / "doc" / "migration.rst").read_text()
    return dict(re.findall(r"^(\w+) +``(\w+Classifier\(.*\))``$", page, re.MULTILINE))


def test_each_class_of_imbalanced_ensemble_is_mapped():
    assert len(mappings()) == 16


@pytest.mark.parametrize("name", mappings())
def test_a_mapping_fits(name):
    samplers = pytest.importorskip("imblearn.over_sampling")
    model = eval(mappings()[name], vars(samplers) | vars(se))
    model.set_params(n_estimators=10, random_state=0).fit(*classes_table(shift=2))
    X, y = classes_table(shift=2, seed=1)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.9
