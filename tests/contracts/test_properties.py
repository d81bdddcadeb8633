"""What must hold for any table, on tables that Hypothesis makes up."""

import numpy as np
import pytest
from helpers import (
    ADDITIVE,
    ALL,
    BALANCED,
    CLASSIFIERS,
    GRADIENT,
    HISTOGRAM,
    ON_ENGINE,
    REGRESSORS,
    answers,
    each,
    make,
    takes,
    taking,
)
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skensemble as se

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*beat chance"),
    pytest.mark.usefixtures("stays_sparse"),
]

TREES = [se.DecisionTreeClassifier, se.DecisionTreeRegressor]
LARGEST, SMALLEST = np.finfo(float).max, np.finfo(float).smallest_subnormal

COLUMNS = {
    "normal": lambda rng, n: rng.standard_normal(n),
    "few": lambda rng, n: rng.integers(-1, 3, n),
    "constant": lambda rng, n: np.full(n, 7),
    "missing": lambda rng, n: np.full(n, np.nan),
    "zeros": lambda rng, n: rng.standard_normal(n) * (rng.random(n) < 0.2),
    "huge": lambda rng, n: LARGEST * rng.uniform(-1, 1, n),
    "limits": lambda rng, n: rng.choice([-LARGEST, -SMALLEST, 0, SMALLEST, LARGEST], n),
    "subnormal": lambda rng, n: SMALLEST * rng.integers(-n, n, n),
    "adjacent": lambda rng, n: 1 + np.finfo(float).eps * rng.integers(0, n, n),
    "any size": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 308, n),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: np.append(1, rng.integers(0, 4, n - 1)),
    "tiny": lambda rng, n: 1e-300 * rng.uniform(1, 2, n),
    "huge": lambda rng, n: 1e300 * rng.uniform(1, 2, n),
    "any size": lambda rng, n: 10 ** rng.uniform(-300, 300, n),
    "one heavy": lambda rng, n: np.append(1e300, np.full(n - 1, 1e-300)),
}
LAYOUTS = {
    "fortran": np.asfortranarray,
    "rows backwards": lambda a: a[::-1].copy()[::-1],
    "all backwards": lambda a: np.flip(np.flip(a).copy()),
    "every other": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "swapped bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.ndarray(a.shape, a.dtype, b"\0" + a.tobytes(), 1),
}

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def examples(n):
    return settings(
        max_examples=n,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


def one_of(*values):
    return st.sampled_from(values)


@st.composite
def problems(draw, cls, weights=tuple(WEIGHTS)):
    """X, y, weights, and the columns that are categories."""
    rng, n_rows = draw(generators), draw(one_of(1, 2, 3, 9, 40, 300, 1100))
    kinds = draw(st.lists(one_of(*COLUMNS), min_size=1, max_size=10))
    X = np.column_stack([COLUMNS[kind](rng, n_rows) for kind in kinds]).astype(float)
    X[rng.random(X.shape) < draw(one_of(0, 0.1, 0.9))] = np.nan
    y = rng.integers(0, draw(one_of(2, 3, 12, 1)), n_rows)
    if cls not in CLASSIFIERS:
        y = y + draw(one_of(0, 1)) * rng.random(n_rows)
    categories = sorted(draw(st.sets(st.integers(0, len(kinds) - 1), max_size=2)))
    return X, y, WEIGHTS[draw(one_of(*weights))](rng, n_rows), categories


def criteria(cls):
    if cls in CLASSIFIERS:
        return one_of("gini", "entropy", "hellinger")
    return one_of("squared_error", "absolute_error", "poisson")


def options(cls):
    choices = {
        "criterion": criteria(cls),
        "splitter": one_of("best", "random"),
        "max_depth": one_of(1, 4),
        "min_samples_split": one_of(5, 0.3),
        "min_samples_leaf": one_of(2, 7),
        "min_weight_fraction_leaf": one_of(0.01, 0.5),
        "max_features": one_of(1, 0.5),
        "max_leaf_nodes": one_of(2, 9),
        "min_impurity_decrease": one_of(1e-3),
        "ccp_alpha": one_of(1e-3),
        "class_weight": one_of("balanced"),
        "bootstrap": st.booleans(),
        "bootstrap_features": st.booleans(),
        "replacement": st.booleans(),
        "k_neighbors": one_of(1, 50),
        "loss": one_of("square", "exponential"),
    }
    if cls in HISTOGRAM:
        own = "log_loss" if cls in CLASSIFIERS else "absolute_error"
        choices |= {"loss": one_of(own), "max_features": one_of(0.5)}
    if cls in GRADIENT:
        losses = ("absolute_error", "huber", "quantile")
        choices["loss"] = one_of("log_loss") if cls in CLASSIFIERS else one_of(*losses)
        choices |= {"subsample": one_of(0.5), "max_bins": one_of(2, 9)}
    known = {name: values for name, values in choices.items() if takes(cls, name)}
    return st.fixed_dictionaries({}, optional=known)


def fit(cls, X, y, weights, categories, **parameters):
    """The model, and the targets that it was given."""
    if cls in BALANCED or (cls in ADDITIVE and cls in CLASSIFIERS):
        assume(len(set(y if weights is None else y[weights > 0])) > 1)
    model = make(cls, categorical_features=categories, **parameters)
    if parameters.get("criterion") == "poisson":
        y = y + 1
    try:
        return model.fit(X, y, weights), y
    except ValueError as error:
        # As in scikit-learn, AdaBoost refuses a table on which no stump beats chance.
        assume(cls is not se.AdaBoostClassifier or "than random" not in str(error))
        raise


def assert_sound(model, X, y):
    found = answers(model, X)
    assert np.isfinite(found).all()
    if type(model) in CLASSIFIERS:
        assert found.min() >= 0
        assert_allclose(found.sum(axis=1), 1)
        assert_array_equal(model.predict(X), model.classes_[found.argmax(axis=1)])
    elif type(model) not in GRADIENT + HISTOGRAM:  # a sum of trees may overshoot
        slack = 1e-12 * np.abs(y).max()
        assert y.min() - slack <= found.min() <= found.max() <= y.max() + slack
    assert model.feature_importances_.min() >= 0
    assert round(model.feature_importances_.sum(), 9) in (0, 1)


@each(ON_ENGINE)
@examples(20)
@given(data=st.data())
def test_answers_are_sound(cls, data):
    X, *rest = data.draw(problems(cls))
    model, y = fit(cls, X, *rest, **data.draw(options(cls)))
    strange = np.repeat([[np.nan], [-LARGEST], [0], [LARGEST]], X.shape[1], axis=1)
    assert_sound(model, np.concatenate([X, strange]), y)


@each(TREES)
@examples(150)
@given(data=st.data())
def test_an_unpruned_tree_fits_distinct_rows(cls, data):
    X, y, weights, categories = data.draw(problems(cls))
    _, rows = np.unique(np.where(np.isnan(X), np.inf, X), axis=0, return_index=True)
    if weights is not None:
        weights = np.maximum(weights[rows], 1e-300)
    model, y = fit(
        cls,
        X[rows],
        y[rows],
        weights,
        categories,
        criterion=data.draw(criteria(cls)),
        splitter=data.draw(one_of("best", "random")),
        max_features=data.draw(one_of(None, 1)),
    )
    assert_array_equal(model.predict(X[rows]), y)


@each(TREES)
@examples(150)
@given(data=st.data())
def test_leaves_describe_the_rows_that_reach_them(cls, data):
    X, y, weights, categories = data.draw(problems(cls, ["none", "counts"]))
    chosen = {**data.draw(options(cls))}
    chosen.pop("class_weight", None)
    model, y = fit(cls, X, y, weights, categories, **chosen)
    weights = np.ones(len(y)) if weights is None else weights
    tree, leaves = model.tree_, model.apply(X)
    is_leaf = tree.children_left < 0

    def totals(amounts):
        return np.bincount(leaves, amounts, tree.node_count)[is_leaf]

    assert_array_equal(totals(weights > 0), tree.n_node_samples[is_leaf])
    assert_allclose(totals(weights), tree.weighted_n_node_samples[is_leaf], rtol=1e-6)
    assert tree.max_depth <= (model.max_depth or np.inf)
    assert tree.n_leaves <= (model.max_leaf_nodes or np.inf)
    if tree.n_leaves > 1:
        least = model.min_weight_fraction_leaf * weights.sum()
        assert totals(weights).min() >= least * (1 - 1e-6)
        assert totals(weights > 0).min() >= model.min_samples_leaf
    if model.criterion != "absolute_error":
        target = y == model.classes_[0] if cls in CLASSIFIERS else y
        means = totals(weights * target) / totals(weights)
        assert_allclose(tree.value[is_leaf, 0, 0], means, atol=1e-6)


@each(ALL)
@examples(10)
@given(data=st.data())
def test_dtype_and_layout_do_not_matter(cls, data):
    rng, n_rows = data.draw(generators), data.draw(one_of(30, 400))
    shape = n_rows, data.draw(one_of(1, 3, 9))
    dtype = data.draw(one_of("f8", "f4", "f2", "g", "i1", "u2", "i8", "u8", "?"))
    X = (100 * rng.random(shape)).astype(int if dtype == "?" else dtype)
    X = X > 50 if dtype == "?" else X
    X = X.astype(float).astype(dtype)
    y = (X[:, 0] > X[:, 0].mean()) * (rng.random(n_rows) < 0.7)
    y = y.astype(data.draw(one_of("i1", "i4", "u8", "f4", "f8")))
    weights = rng.integers(1, 4, n_rows).astype(data.draw(one_of("f8", "f4", "u1")))
    plain = [array.astype(float) for array in (X, y, weights)]
    laid = [LAYOUTS[data.draw(one_of(*LAYOUTS))](array) for array in (X, y, weights)]
    for array in laid:
        array.flags.writeable = False
    expected = answers(make(cls).fit(*plain), plain[0])
    assert_array_equal(answers(make(cls).fit(*laid), laid[0]), expected)


@each(ON_ENGINE)
@examples(12)
@given(data=st.data())
def test_a_sparse_copy_gives_the_same_model(cls, data):
    X, y, weights, _ = data.draw(problems(cls))
    X[data.draw(generators).random(X.shape) < data.draw(one_of(0, 0.5, 0.95))] = 0
    chosen = data.draw(options(cls))
    dense, _ = fit(cls, X, y, weights, None, **chosen)
    model, _ = fit(cls, sparse.csr_array(X), y, weights, None, **chosen)
    assert_array_equal(answers(model, sparse.csr_array(X)), answers(dense, X))


@each(REGRESSORS)
@pytest.mark.parametrize("scale", [2e-100, 1e100])
def test_targets_may_be_tiny_or_huge(cls, scale):
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    model = make(cls).fit(X, scale * X[:, 1])
    assert np.abs(model.predict(X) / scale - X[:, 1]).mean() < 0.2
    assert cls not in ON_ENGINE or model.feature_importances_[1] > 0.8


@each(REGRESSORS)
@pytest.mark.parametrize("scale", [1e-320, 1e-150, 1e150, 1e300])
def test_targets_beyond_the_limits_are_refused(cls, scale):
    with pytest.raises(ValueError, match="Rescale"):
        make(cls).fit([[0], [1]], [-scale, scale])


@each(taking("criterion"))
@pytest.mark.parametrize("power", [-996, 996])
def test_the_scale_of_weights_does_not_matter(cls, power):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 3)), rng.integers(0, 3, 200)
    weights = rng.choice([1.0, 2.0, 4.0], 200)
    scaled = make(cls, max_depth=4).fit(X, y, np.ldexp(weights, power))
    plain = make(cls, max_depth=4).fit(X, y, weights)
    assert_allclose(answers(scaled, X), answers(plain, X))
