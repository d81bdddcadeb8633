"""`estimator=` takes any scikit-learn estimator."""

import numpy as np
import pytest
import sklearn.tree
from helpers import (
    CLASSIFIERS,
    CLASSIFYING_MEMBERS,
    assert_same_answers,
    classes_table,
    each,
    fitted_members,
    make,
    our_tree,
    random_weights,
    recorder_for,
    table_for,
    taking,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skensemble as se

HOSTS = taking("estimator")
CLASSIFYING_HOSTS = taking("estimator", among=CLASSIFYING_MEMBERS)
LABELS = np.array(["no", "perhaps", "yes"])


def their_tree(cls):
    kind = "Classifier" if cls in CLASSIFYING_MEMBERS else "Regressor"
    return getattr(sklearn.tree, f"DecisionTree{kind}")


def linear(cls):
    return LogisticRegression() if cls in CLASSIFYING_MEMBERS else Ridge()


@each(HOSTS)
@pytest.mark.parametrize("kind", ["pipeline", "no weights", "no probabilities"])
def test_any_member_learns(cls, kind):
    classifies = cls in CLASSIFYING_MEMBERS
    member = {
        "pipeline": make_pipeline(StandardScaler(), linear(cls)),
        "no weights": KNeighborsClassifier() if classifies else KNeighborsRegressor(),
        "no probabilities": RidgeClassifier() if classifies else Ridge(),
    }[kind]
    X, y = table_for(cls, shift=2.5)
    model = make(cls, estimator=member).fit(X, y, random_weights(len(y)))
    assert model.score(*table_for(cls, shift=2.5, seed=1)) > 0.75
    assert {type(fitted) for fitted in fitted_members(model)} == {type(member)}
    assert not hasattr(member, "n_features_in_")
    assert not hasattr(model, "feature_importances_")


@each(HOSTS)
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_members_get_the_users_frame_and_labels(cls, library):
    X, y = table_for(cls, (100, 60, 40))
    y = LABELS[y] if cls in CLASSIFIERS else y
    frame = pytest.importorskip(library).DataFrame(dict(zip("abcd", X.T, strict=True)))
    model = make(cls, estimator=recorder_for(cls)).fit(frame, y)
    for member in fitted_members(model):
        assert type(member.X_) is type(frame)
        assert list(member.X_.columns) == list("abcd")
        assert cls is se.LogitBoostClassifier or set(member.y_) <= set(y)
    on_array = make(cls, estimator=recorder_for(cls)).fit(X, y)
    assert_array_equal(model.predict(frame), on_array.predict(X))


@each([cls for cls in HOSTS if cls not in taking("k_neighbors")])
def test_a_pipeline_member_can_read_text_columns(cls):
    pd = pytest.importorskip("pandas")
    X, y = classes_table()
    frame = pd.DataFrame({"word": LABELS[y], "x": X[:, 3]}, index=np.arange(200)[::-1])
    member = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["word"])), linear(cls)
    )
    assert make(cls, estimator=member).fit(frame, y).score(frame, y) > 0.95


@each(HOSTS)
def test_scikit_learns_tree_runs_on_the_engine(cls):
    X, y = table_for(cls)
    theirs = make(cls, estimator=their_tree(cls)(max_depth=3)).fit(X, y)
    ours = make(cls, estimator=our_tree(cls, max_depth=3)).fit(X, y)
    assert type(fitted_members(theirs)[0]) is type(our_tree(cls))
    assert_same_answers(theirs, ours, X)


@each(HOSTS)
@pytest.mark.parametrize("library", ["ours", "theirs"])
def test_a_subclass_is_used_as_it_is(cls, library):
    class Subclass(type(our_tree(cls)) if library == "ours" else their_tree(cls)):
        pass

    model = make(cls, estimator=Subclass(max_depth=2)).fit(*table_for(cls))
    assert {type(member) for member in fitted_members(model)} == {Subclass}
    assert model.feature_importances_.sum() == pytest.approx(1)


@each(HOSTS)
def test_every_setting_of_scikit_learns_tree_is_honoured(cls):
    member = their_tree(cls)(max_depth=3, monotonic_cst=[-1, 0, 0, 0])
    X, y = table_for(cls)
    grid = np.zeros((50, 4))
    grid[:, 0] = np.linspace(-3, 4, 50)
    for tree in fitted_members(make(cls, estimator=member).fit(X, y)):
        assert np.diff(tree.predict(grid)).max() <= 0


@each(CLASSIFYING_HOSTS)
@pytest.mark.parametrize(
    "member",
    [
        se.DecisionTreeClassifier(max_depth=1),
        sklearn.tree.DecisionTreeClassifier(max_depth=1),
        LogisticRegression(),
    ],
    ids=["ours", "theirs", "linear"],
)
def test_a_members_class_weight_is_keyed_by_label(cls, member):
    X, y = classes_table((110, 90), shift=2)

    def first_member(labels, class_weight):
        model = make(cls, estimator=clone(member), n_estimators=1)
        model.set_params(estimator__class_weight=class_weight)
        return model.fit(X, labels)[0].predict_proba(X)[:, 1]

    weighted = first_member(y + 1, {1: 1, 2: 20})
    assert_allclose(weighted, first_member(y, {0: 1, 1: 20}))
    assert weighted.mean() > first_member(y + 1, None).mean() + 0.03


@each(CLASSIFYING_HOSTS)
@pytest.mark.parametrize("sizes", [(160, 40), (100, 60, 40)], ids=str)
def test_xgboost_works_with_string_labels(cls, sizes):
    xgboost = pytest.importorskip("xgboost")
    member = xgboost.XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1)
    X, y = classes_table(sizes, shift=2)
    model = make(cls, estimator=member, n_estimators=2).fit(X, LABELS[y])
    assert model.score(X, LABELS[y]) > 0.8


@each([se.BaggingClassifier, se.BalancedBaggingClassifier])
def test_columns_line_up_when_a_bag_could_miss_a_class(cls):
    X, y = classes_table((60, 1, 60), shift=8)
    model = make(cls, estimator=LogisticRegression(), max_samples=0.2).fit(X, y)
    assert model.predict_proba(X).shape == (121, 3)
    assert model.score(X, y) > 0.9
