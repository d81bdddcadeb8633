"""No fit fails, or quietly shrinks, by the luck of the seed."""

import numpy as np
import pytest
from helpers import BALANCED, BOOSTERS, classes_table, each, make, our_tree, taking
from sklearn.linear_model import LogisticRegression

import skensemble as se

pytestmark = pytest.mark.filterwarnings("error")


@each(BALANCED)
@pytest.mark.parametrize("n_rare", [1, 2, 3, 5])
def test_a_few_positives_fit_on_every_seed(cls, n_rare):
    for seed in range(20):
        X, y = classes_table((500 - n_rare, n_rare), seed=seed)
        model = make(cls, n_estimators=10, random_state=seed).fit(X, y)
        assert len(model.estimators_) == 10
        assert np.isfinite(model.predict_proba(X)).all()
        assert all(set(y[rows]) == {0, 1} for rows in model.estimators_samples_)


@each(taking("estimator", among=[*BALANCED, se.BaggingClassifier]))
def test_members_that_need_every_class_get_them(cls):
    X, y = classes_table((98, 2), shift=2)
    for seed in range(5):
        model = make(cls, estimator=LogisticRegression(), random_state=seed).fit(X, y)
        assert [len(member.classes_) for member in model] == [2] * 5


@pytest.mark.parametrize("name", ["SMOTE", "ADASYN", "RandomOverSampler"])
@pytest.mark.parametrize("n_rare", [2, 3, 5])
def test_outside_samplers_cope_with_a_few_positives(name, n_rare):
    sampler = getattr(pytest.importorskip("imblearn.over_sampling"), name)()
    X, y = classes_table((200, n_rare))
    for seed in range(5):
        model = make(se.BalancedBaggingClassifier, sampler=sampler, random_state=seed)
        assert len(model.fit(X, y)) == 5


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize("sizes", [(475, 25), (400, 80, 20)], ids=str)
def test_rusboost_keeps_all_its_rounds(depth, sizes):
    X, y = classes_table(sizes, shift=0.5)
    member = se.DecisionTreeClassifier(max_depth=depth)
    for seed in range(40):
        model = se.RUSBoostClassifier(
            member, n_estimators=50, learning_rate=1.0, random_state=seed
        ).fit(X, y)
        assert len(model.estimators_) == 50
        assert model.estimator_weights_.min() > 0


@each([cls for cls in BOOSTERS if cls in BALANCED])
def test_a_perfect_member_does_not_end_resampled_boosting(cls):
    X, y = classes_table(shift=30)
    model = make(cls, estimator=our_tree(cls), n_estimators=30).fit(X, y)
    assert len(model) == 30
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X, y) == 1
