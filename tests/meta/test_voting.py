"""The voting rules, against scikit-learn and plain NumPy."""

import numpy as np
import pytest
import sklearn.ensemble
from combining_helpers import Echo, classifiers, noise, regressors
from helpers import classes_table, random_weights, table_for
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import trim_mean
from sklearn.dummy import DummyClassifier
from sklearn.metrics import average_precision_score, make_scorer
from sklearn.model_selection import cross_val_predict

import skensemble as se


def points(d):
    below = (d[..., :, None] > d[..., None, :]).sum(axis=-1)
    return below + ((d[..., :, None] == d[..., None, :]).sum(axis=-1) - 1) / 2


def mean(d, w):
    return np.average(d, axis=0, weights=w)


ORACLES = [
    ({"voting": "hard"}, lambda d, w: mean(np.eye(3)[d.argmax(axis=2)], w)),
    ({"voting": "soft"}, mean),
    ({"voting": "borda"}, lambda d, w: mean(points(d), w)),
    ({"voting": "power", "power": 3}, lambda d, w: mean(d**3, w) ** (1 / 3)),
    ({"voting": "power", "power": -1}, lambda d, w: 1 / mean(1 / d, w)),
    ({"voting": "power", "power": 0}, lambda d, w: np.exp(mean(np.log(d), w))),
    ({"voting": "median"}, lambda d, w: np.sort(d, axis=0)[2]),
    ({"voting": "min"}, lambda d, w: d.min(axis=0)),
    ({"voting": "max"}, lambda d, w: d.max(axis=0)),
    ({"voting": "product"}, lambda d, w: d.prod(axis=0)),
    ({"voting": "trimmed", "trim": 0.2}, lambda d, w: trim_mean(d, 0.2, axis=0)),
]


def supports(n_classes=3):
    """Of five members, with ties."""
    counts = np.random.default_rng(0).integers(1, 9, size=(5, 200, n_classes))
    return counts / counts.sum(axis=2, keepdims=True)


def vote(d, **parameters):
    n_classes, X = d.shape[2], np.hstack(list(d))
    members = [
        (f"m{i}", Echo(slice(i * n_classes, (i + 1) * n_classes)))
        for i in range(len(d))
    ]
    model = se.VotingClassifier(members, **parameters)
    return model.fit(X, np.arange(len(X)) % n_classes).predict_proba(X)


@pytest.mark.parametrize(("parameters", "oracle"), ORACLES)
@pytest.mark.parametrize("weights", [None, [3, 0, 1, 2, 0.5]])
def test_each_rule(parameters, oracle, weights):
    d = supports()
    if weights and parameters["voting"] not in ("hard", "soft", "borda", "power"):
        with pytest.raises(ValueError, match="defines no weights"):
            vote(d, weights=weights, **parameters)
        return
    expected = oracle(d, weights)
    expected /= expected.sum(axis=1, keepdims=True)
    assert_allclose(vote(d, weights=weights, **parameters), expected, atol=1e-12)


def test_rules_that_must_agree():
    shares = np.random.default_rng(0).random((5, 200))
    two, d = np.stack([1 - shares, shares], axis=2), supports()
    assert_allclose(vote(two, voting="borda"), vote(two, voting="hard"))
    assert_array_equal(*(vote(two, voting=v).argmax(axis=1) for v in ("min", "max")))
    product, geometric = vote(two, voting="product"), vote(two, voting="power", power=0)
    assert_array_equal(product.argmax(axis=1), geometric.argmax(axis=1))
    assert not np.allclose(product, geometric)
    assert_allclose(vote(d, voting="trimmed", trim=0), vote(d, voting="soft"))
    for power, limit in [(-1e6, "min"), (1e6, "max"), (1, "soft")]:
        got = vote(d, voting="power", power=power)
        assert_allclose(got, vote(d, voting=limit), atol=1e-5)


def test_a_zero_is_no_veto():
    d = np.array([[[1.0, 0]] * 2, [[0, 1]] * 2, [[0, 1]] * 2])
    assert_allclose(vote(d, voting="min"), 0.5)
    assert_allclose(vote(d, voting="product")[:, 1], 1)
    assert_allclose(vote(d, voting="power", power=-1)[:, 1], 2 / 3)
    assert_allclose(vote(d[1:], voting="power", power=2)[:, 1], 1)


@pytest.mark.parametrize("voting", ["hard", "soft"])
@pytest.mark.parametrize("weights", [None, [1, 2, 1.5]])
def test_classifiers_equal_scikit_learns(voting, weights):
    X, y = classes_table((100, 60, 40))
    data = X, np.array(["c", "a", "b"])[y]
    ours, theirs = (
        m.VotingClassifier(classifiers(), voting=voting, weights=weights).fit(
            *data, sample_weight=random_weights(200)
        )
        for m in (se, sklearn.ensemble)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    if voting == "soft":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


def test_regressors():
    X, y = table_for(se.VotingRegressor)
    theirs = sklearn.ensemble.VotingRegressor(regressors(), weights=[1, 2, 3]).fit(X, y)
    ours = se.VotingRegressor(regressors(), weights=[1, 2, 3]).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    ranked = np.sort(theirs.transform(X), axis=1)
    for voting, place in [("min", 0), ("median", 1), ("trimmed", 1), ("max", 2)]:
        model = se.VotingRegressor(regressors(), voting=voting, trim=0.4).fit(X, y)
        assert_allclose(model.predict(X), ranked[:, place])


def test_greedy_weights_are_forward_selection_on_held_out_rows():
    X, y = table_for(se.VotingRegressor)
    held = np.array([cross_val_predict(m, X, y, cv=3) for _, m in regressors()])
    chosen, best = [], (np.inf, None)
    for _ in range(25):
        errors = [np.abs(held[[*chosen, i]].mean(axis=0) - y).mean() for i in range(3)]
        chosen.append(np.argmin(errors))
        if min(errors) < best[0] - 1e-12:
            best = min(errors), np.bincount(chosen, minlength=3) / len(chosen)
    model = se.VotingRegressor(
        regressors(), weights="greedy", scoring="neg_mean_absolute_error", cv=3
    ).fit(X, y)
    assert_allclose(model.weights_, best[1])
    assert_allclose(model.held_out_scores_, -np.abs(held - y).mean(axis=1))
    assert_allclose(model.predict(X), model.transform(X) @ best[1])


def test_a_named_score_is_for_the_rare_class():
    X, y = classes_table()
    own = make_scorer(
        average_precision_score, response_method="predict_proba", pos_label="fraud"
    )
    fits = [
        se.VotingClassifier(
            classifiers(), voting="soft", weights="greedy", scoring=scoring
        ).fit(X, labels)
        for scoring, labels in [
            ("average_precision", y),
            ("average_precision", np.array(["ok", "fraud"])[y]),
            (own, np.array(["ok", "fraud"])[y]),
        ]
    ]
    for other in fits[1:]:
        assert_allclose(other.held_out_scores_, fits[0].held_out_scores_, atol=1e-3)


@pytest.mark.parametrize("cv", [None, "oob", 0.3])
@pytest.mark.parametrize("voting", ["soft", "power"])
def test_greedy_weights_do_not_favour_a_memorising_member(cv, voting):
    members = [
        ("memory", se.RandomForestClassifier(40)),
        ("constant", DummyClassifier()),
    ]
    model = se.VotingClassifier(
        members, voting=voting, weights="greedy", cv=cv, random_state=0
    ).fit(*noise())
    assert model.weights_[0] < 0.35
    assert abs(model.score(*noise(2000, seed=1)) - 0.5) < 0.04


@pytest.mark.parametrize(
    "parameters",
    [{"weights": [1, -1, 1]}, {"weights": [0, 0, 0]}, {"scoring": "f1"}, {"cv": 3}],
    ids=str,
)
def test_settings_that_would_mislead_are_refused(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        se.VotingClassifier(classifiers(), **parameters).fit(*classes_table())
