"""A monotonic constraint refers to the user's column, whichever a member sees."""

import numpy as np
import pytest
from helpers import answers
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skensemble as se

SIGNS = [0, 0, -1, 0]
DRAWS = [{"max_features": 2}, {"bootstrap_features": True}]
OURS = se.DecisionTreeClassifier(max_depth=3, monotonic_cst=SIGNS)
ON_ENGINE = [
    OURS,
    tree.DecisionTreeRegressor(max_depth=4, monotonic_cst=SIGNS),
    se.AdaBoostClassifier(OURS, n_estimators=5),
]
OTHERS = [
    se.GradientBoostingRegressor(n_estimators=10, monotonic_cst=SIGNS),
    ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=3, monotonic_cst=SIGNS), n_estimators=3
    ),
    make_pipeline(
        StandardScaler(), tree.ExtraTreeRegressor(max_depth=6, monotonic_cst=SIGNS)
    ),
]


def waves():
    X = np.random.default_rng(0).normal(size=(600, 4))
    return X, np.sin(3 * X[:, 2]) + np.sin(3 * X[:, 0]) - 0.3 * X[:, 2] > 0


def steps_along(model, X, column, read=np.asarray):
    lines = np.repeat(X[:20], 30, axis=0)
    lines[:, column] = np.tile(np.linspace(-2, 2, 30), 20)
    return np.diff(answers(model, read(lines)).reshape(20, 30, -1)[..., -1])


def bagger_of(member, **draw):
    cls = se.BaggingClassifier if is_classifier(member) else se.BaggingRegressor
    return cls(member, random_state=0, **draw)


@pytest.mark.parametrize("member", ON_ENGINE + OTHERS)
@pytest.mark.parametrize("draw", DRAWS)
def test_it_holds_on_its_own_column_alone(member, draw):
    X, y = waves()
    model = bagger_of(member, **draw).fit(X, y * 1)
    assert steps_along(model, X, 2).min() < 0
    assert steps_along(model, X, 2).max() < 1e-12
    assert (
        steps_along(model, X, 0).min() < -0.01 < 0.01 < steps_along(model, X, 0).max()
    )


def test_a_list_for_the_subset_is_refused():
    member = se.DecisionTreeClassifier(monotonic_cst=[1, 0])
    with pytest.raises(ValueError, match="X has 4 features"):
        bagger_of(member, max_features=2).fit(*waves())


def test_a_fitted_member_shows_the_constraints_of_its_columns():
    model = bagger_of(OURS, max_features=2).fit(*waves())
    for member, columns in zip(model, model.estimators_features_, strict=True):
        assert member.monotonic_cst == [SIGNS[column] for column in columns]
    assert model.estimator_.monotonic_cst == SIGNS


def test_a_constraint_by_name_is_left_out_where_its_column_is():
    pd = pytest.importorskip("pandas")

    def read(X):
        return pd.DataFrame(X, columns=list("abcd"))

    X, y = waves()
    member = ensemble.HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"c": -1})
    model = bagger_of(member, max_features=2).fit(read(X), y * 1)
    assert steps_along(model, X, 2, read).max() < 1e-12
