"""Gradient boosting on every kind of column, and on tables large enough for threads."""

import pickle

import numpy as np
import pytest
from helpers import GRADIENT, answers, classes_table, each, make, random_weights
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score, mean_squared_error

import skensemble as se

pytestmark = pytest.mark.usefixtures("stays_sparse")

Classifier, Regressor = se.GradientBoostingClassifier, se.GradientBoostingRegressor
LEVELS = [5, 100, 1000]
LOSSES = [
    *[(Classifier, loss) for loss in ("log_loss", "exponential", "focal")],
    *[(Regressor, loss) for loss in ("squared_error", "absolute_error", "huber")],
    *[(Regressor, loss) for loss in ("quantile", "poisson", "gamma", "tweedie")],
]


@pytest.fixture(autouse=True)
def threads_on_any_table(monkeypatch):
    monkeypatch.setattr("skensemble._training.gradient_step._CELLS_FOR_A_THREAD", 1)


def mixed_table(n_rows, seed=0):
    """Categories, dense columns, mostly constant ones and constant ones, with gaps."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(LEVELS, size=(n_rows, 3))
    dense = rng.standard_normal((n_rows, 23))
    rare = rng.standard_normal((n_rows, 14)) * (rng.random((n_rows, 14)) < 0.06)
    y = (levels % 2).sum(axis=1) + dense[:, 0] + dense[:, 22] + 2 * rare.sum(axis=1)
    rare[:, 0], rare[:, 1] = rare[:, 0] != 0, rare[:, 1] + 3
    rare[rare[:, 2] == 0, 2] = np.nan
    X = np.column_stack([levels, dense, rare, np.full((n_rows, 3), [0, 7, np.nan])])
    for column in (0, 1, 2, 3, 30):
        is_missing = rng.random(n_rows) < 0.04
        X[is_missing, column] = np.nan
        y += is_missing
    return X, y


def targets_for(cls, loss, y):
    if cls is Classifier:
        return np.digitize(y, [1, 4] if loss == "softmax" else [3])
    return np.exp(y / 4) if loss in ("poisson", "gamma", "tweedie") else y


@pytest.mark.parametrize(("cls", "loss"), [*LOSSES, (Classifier, "softmax")])
@pytest.mark.parametrize("is_sampled", [False, True])
def test_threads_warm_start_and_sparse_input_change_no_bit(cls, loss, is_sampled):
    X, y = mixed_table(18_000)
    y, weights = targets_for(cls, loss, y), None
    model = make(cls, n_estimators=3, categorical_features=[0, 1, 2], max_features=None)
    model.set_params(loss=loss.replace("softmax", "log_loss"), max_depth=5)
    if is_sampled:
        weights = random_weights(len(y))
        model.set_params(subsample=0.8, max_features=0.5, max_leaf_nodes=20)
    expected, fresh = clone(model).fit(X, y, weights), mixed_table(2000, seed=1)[0]
    warm = clone(model).set_params(n_estimators=1, warm_start=True, n_jobs=2)
    warm = pickle.loads(pickle.dumps(warm.fit(X, y, weights)))
    pairs = [(warm.set_params(n_estimators=3, n_jobs=3).fit(X, y, weights), expected)]
    expected = clone(model.set_params(categorical_features=None)).fit(X, y, weights)
    pairs.append(
        (model.set_params(n_jobs=2).fit(sparse.csr_array(X), y, weights), expected)
    )
    for other, expected in pairs:
        assert_array_equal(answers(other, fresh), answers(expected, fresh))
        for name in ("train_score_", "feature_importances_", "oob_improvement_"):
            assert_array_equal(getattr(other, name, 0), getattr(expected, name, 0))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("max_bins", [3, 255])
def test_prediction_sends_each_row_where_training_did(container, max_bins):
    X, y = mixed_table(3000)
    # Training reads the third category, of 1,000 levels, out of fold.
    categories = [0, 1] if container is np.asarray else None
    model = make(Regressor, categorical_features=categories, max_bins=max_bins)
    model.fit(container(X), y)
    errors = [mean_squared_error(y, stage) for stage in model.staged_predict(X)]
    assert_allclose(model.train_score_, errors)
    for tree, leaves in zip(model.estimators_[:, 0], model.apply(X).T, strict=True):
        reached, sizes = np.unique(leaves, return_counts=True)
        assert_array_equal(tree.tree_.n_node_samples[reached], sizes)
        assert sizes.min() >= 10
    assert not model.feature_importances_[-3:].any()


def test_sparsely_stored_columns_split_as_dense_ones_do():
    """Eleven mostly constant columns stay dense, until constant ones join them."""
    X, y = mixed_table(3000)
    few, many = X[:, 26:37], np.c_[X[:, 26:37], np.zeros((3000, 9))]
    first, second = (make(Regressor, max_features=None).fit(t, y) for t in (few, many))
    assert_array_equal(first.predict(few), second.predict(many))
    assert first.feature_importances_[1:].min() > 0


@each(GRADIENT)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_constant_columns_alone_give_the_mean(cls, container, value):
    X, y = container(np.full((5000, 13), float(value))), np.arange(5000) % 4 == 0
    model = make(cls, n_jobs=2).fit(X, y)
    assert_allclose(answers(model, X).reshape(5000, -1)[:, -1], 0.25, 1e-6)


@each(GRADIENT)
@pytest.mark.parametrize("n_levels", LEVELS)
def test_a_real_effect_of_levels_is_learnt_and_noise_does_no_harm(cls, n_levels):
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal((20_000, 2)), rng.integers(n_levels, size=20_000)]
    effects = rng.permutation(np.linspace(-2, 2, n_levels))[X[:, 2].astype(int)]
    noise = 0.5 * rng.standard_normal(20_000)

    def score(table, signal, **own):
        y = signal + noise > 0 if cls is Classifier else signal + noise
        model = cls(n_estimators=60, random_state=0, **own).fit(table[::2], y[::2])
        return model.score(table[1::2], y[1::2])

    plain, marked = X[:, 0] + X[:, 1], {"categorical_features": [2]}
    assert score(X, plain, **marked) > score(X[:, :2], plain) - 0.01
    told = score(np.c_[X[:, :2], effects], plain + effects)
    assert score(X, plain + effects, **marked) > told - 0.05


@pytest.mark.parametrize("max_bins", [2, 5, 40])
def test_max_bins_bounds_the_steps_of_a_column(max_bins):
    x = np.random.default_rng(0).random((3000, 1))
    x[::10] = np.nan
    model = Regressor(max_bins=max_bins, n_estimators=30).fit(
        x, np.nan_to_num(x[:, 0], nan=2)
    )
    assert len(np.unique(model.predict(x))) == max_bins + 1


@pytest.mark.parametrize(("cls", "loss"), LOSSES)
@pytest.mark.parametrize("direction", [1, -1])
def test_constraints_hold_with_each_loss(cls, loss, direction):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 3))
    y = 2 + direction * X[:, 0] + np.sin(5 * X[:, 0]) + X[:, 1] + rng.normal(size=2000)
    y, X[::9, 0] = targets_for(cls, loss, y), np.nan
    lines = np.repeat(X[:30], 60, axis=0)
    lines[:, 0] = np.tile(np.linspace(-2, 2, 60), 30)

    def steps(constraints):
        model = make(cls, loss=loss, n_estimators=25, learning_rate=0.3, subsample=0.8)
        model.set_params(monotonic_cst=constraints, l1_regularization=0.1).fit(X, y)
        return direction * np.diff(answers(model, lines).reshape(30, 60, -1)[..., -1])

    free, bound = steps(None), steps([direction, 0, 0])
    assert free.min() < 0 <= bound.min()
    assert bound.sum() > 0.5 * free.sum()


def test_a_rare_class_in_a_tail_is_found():
    X = np.random.default_rng(0).standard_normal((300_000, 5))
    y = (X[:, 0] > 3.1) & (X[:, 0] < 3.4)
    model = Classifier(random_state=0).fit(X[:200_000], y[:200_000])
    scores = model.decision_function(X[200_000:])
    assert average_precision_score(y[200_000:], scores) > 0.9


@pytest.mark.parametrize("loss", ["log_loss", "exponential", "focal"])
@pytest.mark.parametrize("loose", [{}, {"l2_regularization": 0, "min_samples_leaf": 1}])
def test_newton_steps_stay_bounded(loss, loose):
    X, y = classes_table((4950, 50), shift=0.7)
    model = Classifier(loss=loss, learning_rate=0.5, random_state=0, **loose).fit(X, y)
    stages = np.array(list(model.staged_decision_function(X)))
    assert np.abs(np.diff(stages, axis=0)).max() <= 4 + 1e-9
    assert np.abs(stages).max() < 50
    assert model.train_score_[-1] < model.train_score_[0]


@pytest.mark.parametrize("loss", [loss for cls, loss in LOSSES if cls is Regressor])
@pytest.mark.parametrize("scale", [2.0**-320, 2.0**320])
@pytest.mark.filterwarnings("error")
def test_the_units_of_the_target_do_not_matter(loss, scale):
    X, y = mixed_table(500)
    y = np.exp(y / 4)
    plain, scaled = (make(Regressor, loss=loss).fit(X, t) for t in (y, scale * y))
    assert_allclose(scaled.predict(X) / scale, plain.predict(X), 1e-5)
    assert_allclose(scaled.feature_importances_, plain.feature_importances_, atol=1e-5)


def test_a_large_offset_of_the_target_does_not_matter():
    X, y = mixed_table(500)
    plain, shifted = (make(Regressor).fit(X, t).predict(X) for t in (y, y + 1e9))
    assert_allclose(shifted - 1e9, plain, atol=1e-5)


@pytest.mark.parametrize("loss", ["absolute_error", "huber", "quantile"])
def test_robust_losses_ignore_wild_targets(loss):
    X, _ = classes_table((2000,))
    y = np.where(np.arange(2000) % 200, X[:, 0], 1e30)
    settings = {} if loss == "absolute_error" else {"alpha": 0.6}
    model = Regressor(loss=loss, random_state=0, **settings).fit(X, y)
    assert np.abs(model.predict(X) - X[:, 0]).mean() < 0.1


@pytest.mark.parametrize(("cls", "loss"), LOSSES)
@pytest.mark.parametrize("span", [(-300, -299), (299, 300), (-300, 300), (40, 41)])
@pytest.mark.filterwarnings("error")
def test_extreme_weights(cls, loss, span):
    X, y = mixed_table(600)
    y, weights = targets_for(cls, loss, y), np.logspace(*span, 600)
    model = make(cls, loss=loss, subsample=0.7).fit(X, y, weights)
    assert np.isfinite(answers(model, X)).all()
    assert np.isfinite([*model.feature_importances_, *model.train_score_]).all()
    assert np.isfinite(model.oob_scores_).all()
    if span[1] - span[0] == 1:
        assert model.train_score_[-1] < model.train_score_[0]


@pytest.mark.parametrize(("cls", "loss"), LOSSES)
def test_whole_weights_equal_repeated_rows(cls, loss):
    X, y = mixed_table(400)
    X, y = X[:, 3:8], targets_for(cls, loss, y)
    counts = np.random.default_rng(0).integers(4, size=400)
    model = make(cls, loss=loss, min_samples_leaf=1, max_depth=2, n_estimators=3)
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(
        answers(model.fit(X, y, counts), X), answers(repeated, X), atol=1e-6
    )


def test_nodes_that_released_their_histograms_split_as_well():
    """So many columns and open nodes do not fit the pool."""
    X = np.random.default_rng(0).integers(255, size=(1500, 2000)).astype(float)
    model = make(Regressor, n_estimators=1, max_features=None, max_depth=None)
    depth_first = clone(model).fit(X, X[:, :20].sum(axis=1))
    model.set_params(max_leaf_nodes=1000).fit(X, X[:, :20].sum(axis=1))
    assert_array_equal(model.predict(X), depth_first.predict(X))


def test_scores_that_overflow_are_refused():
    with pytest.raises(ValueError, match="learning_rate"):
        Regressor(learning_rate=1e6).fit(*mixed_table(100))
