"""imbalanced-learn's samplers and pipelines, on the bags that ensembles make."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import (
    CLASSIFYING_MEMBERS,
    Recorder,
    answers,
    classes_table,
    each,
    make,
    places,
    random_weights,
    taking,
)
from imblearn.combine import SMOTEENN, SMOTETomek
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import NearMiss, RandomUnderSampler, TomekLinks
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

import skensemble as se

Bagger = se.BalancedBaggingClassifier


@each(taking("sampler"))
def test_members_get_the_rows_that_shrinkage_moved(cls):
    X, y = classes_table()
    model = make(cls, estimator=Recorder(), sampler=RandomOverSampler(shrinkage=0.5))
    member = model.fit(X, y)[0]
    assert_array_equal(member.y_[places(member.X_, X) < 0], [1] * 120)


def test_a_moved_row_has_the_weight_of_its_parent():
    (X, y), weights = classes_table(), random_weights(200)
    sampler = RandomOverSampler(shrinkage=1e-6)
    model = make(Bagger, estimator=Recorder(), sampler=sampler, bootstrap=False)
    member = model.fit(X, y, weights)[0]
    parents = NearestNeighbors(n_neighbors=1).fit(X).kneighbors(member.X_)[1][:, 0]
    assert_allclose(member.weights_, weights[parents])


def mixed_frame(X):
    shops = pd.array(np.where(X[:, 2] > 0, "a", None), dtype="string")
    return (
        pd.DataFrame(X).add_prefix("x").assign(shop=shops, big=2**60 + np.arange(200))
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, mixed_frame])
def test_picked_rows_are_known_for_what_they_are(container):
    X, y = classes_table()
    if container is not sparse.csr_array:  # which the sampler refuses with NaN
        X[::5, 3] = np.nan
    model = make(Bagger, sampler=RandomUnderSampler(), bootstrap=False)
    rows = model.fit(container(X), y).estimators_samples_[0]
    assert_array_equal(np.bincount(y[rows]), [40, 40])


@each(taking("estimator", among=CLASSIFYING_MEMBERS))
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("sizes", [(160, 40), (100, 3), (100, 1)])
def test_a_member_may_resample(cls, is_weighted, sizes):
    X, y = classes_table(sizes, shift=2)
    weights = random_weights(len(y)) if is_weighted else None
    model = make(cls, estimator=make_pipeline(SMOTE(), Recorder()))
    for member in model.fit(X, y, weights):
        assert np.ptp(np.bincount(member[-1].y_)) == 0
    assert model.estimator[0].k_neighbors == 5


def test_weights_reach_a_resampling_member_as_draws():
    X, y = classes_table()
    weights = np.where(X[:, 3] > 0, 1, 1e-9)
    member = make_pipeline(RandomUnderSampler(), Recorder())
    for model in (se.AdaBoostClassifier(member), se.VotingClassifier([("a", member)])):
        model.set_params(random_state=0).fit(X, y, weights)
        assert (model.estimators_[0][-1].X_[:, 3] > 0).all()


@each(taking("sampler"))
@pytest.mark.parametrize("sizes", [(80, 3), (80, 1), (80, 20, 1)])
@pytest.mark.parametrize(
    "sampler",
    [
        SMOTETomek(),
        SMOTEENN(),
        SMOTETomek(smote=SMOTE(k_neighbors=NearestNeighbors(n_neighbors=9))),
        make_pipeline(ADASYN(), TomekLinks()),
        NearMiss(),
    ],
)
def test_any_sampler_takes_tiny_classes(cls, sizes, sampler):
    X, y = classes_table(sizes, shift=0.5)
    model = make(cls, estimator=Recorder(), sampler=sampler, n_estimators=1)
    counts = np.bincount(model.fit(X, y)[0].y_, minlength=len(sizes))
    assert counts[-1] >= 0.8 * counts[0]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("auto", [80, 80, 80]), ("minority", [80, 20, 80]), ({1: 30}, [80, 30, 1])],
)
def test_a_class_of_one_row_is_copied_and_the_others_are_interpolated(
    strategy, expected
):
    X, y = classes_table((80, 20, 1))
    sampler = SMOTE(sampling_strategy=strategy)
    model = make(Bagger, estimator=Recorder(), sampler=sampler, bootstrap=False)
    member = model.fit(X, y)[0]
    assert_array_equal(np.bincount(member.y_), expected)
    assert (member.X_[member.y_ == 2] == X[y == 2]).all()
    assert len(np.unique(member.X_[member.y_ == 1], axis=0)) == expected[1]


def test_an_unlucky_weighted_bag_does_not_fail_the_fit():
    class NoCopies(SMOTE):
        def fit_resample(self, X, y):
            if len(np.unique(X, axis=0)) < len(X):
                raise RuntimeError("no neighbours")
            return super().fit_resample(X, y)

    (X, y), weights = classes_table(), random_weights(200)
    member = make(Bagger, estimator=Recorder(), sampler=NoCopies()).fit(X, y, weights)[
        0
    ]
    assert_allclose(member.weights_[:200], weights)


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize(
    "model",
    [
        *(make(cls) for cls in taking("k_neighbors")),
        make(Bagger, sampler=SMOTENC([0, 1])),
        make(se.StackingClassifier, final_estimator=LogisticRegression()),
        make(se.CalibratedEnsembleClassifier, method="isotonic"),
    ],
)
def test_transform_output_changes_no_model(model, output):
    rng = np.random.default_rng(3)
    X, y = rng.random((150, 70)) * (rng.random((150, 70)) < 0.05), np.arange(150) < 25
    expected = answers(model.fit(X, y), X)
    with sklearn.config_context(transform_output=output):
        assert_array_equal(answers(model.fit(X, y), X), expected)
