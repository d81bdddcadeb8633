"""Tables, lists of classes and a member that remembers what it was given."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skensemble

ALL = [getattr(skensemble, name) for name in skensemble.__all__]


def takes(cls, parameter):
    return parameter in inspect.signature(cls).parameters


# Composites are made of whole estimators, and leave the columns of X to them.
COMPOSITES = [cls for cls in ALL if takes(cls, "cv")]
ON_ENGINE = [cls for cls in ALL if cls not in COMPOSITES]


def taking(*parameters, among=ALL):
    among = [cls for cls in among if cls in ON_ENGINE]
    return [cls for cls in among if all(takes(cls, name) for name in parameters)]


CLASSIFIERS = [cls for cls in ALL if issubclass(cls, ClassifierMixin)]
REGRESSORS = [cls for cls in ALL if issubclass(cls, RegressorMixin)]
ENSEMBLES = taking("n_estimators")
GRADIENT, HISTOGRAM = taking("l1_regularization"), taking("max_iter")
# They add up small steps of regressors, also for classes.
ADDITIVE = [*GRADIENT, *HISTOGRAM, skensemble.LogitBoostClassifier]
# The histogram classes have scikit-learn's defaults and early stopping instead.
OWN_ADDITIVE = [cls for cls in ADDITIVE if cls not in HISTOGRAM]
CLASSIFYING_MEMBERS = [cls for cls in CLASSIFIERS if cls not in ADDITIVE]
BALANCED = [cls for cls in taking("sampling_strategy") if cls not in GRADIENT]
BOOSTERS = [cls for cls in ALL if hasattr(cls, "staged_predict")]
SAMPLING = [cls for cls in ALL if hasattr(cls, "estimators_samples_")]
# Their class sizes differ from member to member.
ROUGH = [skensemble.RoughlyBalancedBaggingClassifier]
# They choose rows by hardness, in bins or pools whose sizes count rows.
SEQUENTIAL = [
    skensemble.BalanceCascadeClassifier,
    skensemble.SelfPacedEnsembleClassifier,
]
WITHOUT_OUT_OF_BAG = [
    skensemble.OverBaggingClassifier,
    skensemble.SMOTEBaggingClassifier,
]


def each(classes):
    assert classes
    return pytest.mark.parametrize("cls", classes)


def sized(cls, n_members):
    return {"max_iter" if cls in HISTOGRAM else "n_estimators": n_members}


def make(cls, **parameters):
    """A small, seeded estimator."""
    small = {"n_estimators": 5} if takes(cls, "n_estimators") else {}
    if cls in COMPOSITES:
        small = composite_parts(cls)
    if cls in HISTOGRAM:
        small = sized(cls, parameters.pop("n_estimators", 5)) | {"min_samples_leaf": 10}
    if cls in ADDITIVE:
        parameters = {"learning_rate": 0.7, **parameters}
    return cls(**{**small, "random_state": 0, **parameters})


def composite_parts(cls):
    """Members, and a final model, that all run on the engine."""
    task = "Classifier" if cls in CLASSIFIERS else "Regressor"
    forest = getattr(skensemble, f"RandomForest{task}")(5)
    parts = {"estimator": forest, "final_estimator": our_tree(cls, max_depth=3)}
    parts["estimators"] = [("tree", our_tree(cls, max_depth=3)), ("forest", forest)]
    return {name: part for name, part in parts.items() if takes(cls, name)}


def members_of(composite):
    """The unfitted ones."""
    if hasattr(composite, "estimator"):
        return [composite.estimator]
    return [member for _, member in getattr(composite, "estimators", [])]


def make_out_of_bag(cls, **parameters):
    """An estimator whose members leave out rows of every class."""
    draw = {"bootstrap": True}
    if cls in BALANCED:
        draw = {"replacement": True, "sampling_strategy": "all"}
    return make(cls, **{"oob_score": True, **draw, **parameters})


def classes_table(sizes=(160, 40), n_columns=4, shift=1.2, seed=0):
    """Overlapping normal classes, shuffled. No value occurs twice."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.standard_normal((len(y), n_columns))
    X[:, :2] += shift * y[:, None]
    return X, y


def table_for(cls, sizes=(160, 40), **options):
    X, y = classes_table(sizes, **options)
    return X, y if cls in CLASSIFIERS else y + X[:, 0] + np.sin(3 * X[:, 1])


def random_weights(n_rows, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 2, n_rows)


def answers(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def assert_same_answers(first, second, X):
    """Bit for bit, on the given rows and on rows between them."""
    X = np.concatenate([X, 0.3 * X + 0.7 * X[::-1]])
    assert_array_equal(answers(first, X), answers(second, X))


def places(rows, X):
    """Where each of the rows is in X, or -1."""
    known = {row.tobytes(): place for place, row in enumerate(X)}
    return np.array([known.get(row.tobytes(), -1) for row in np.asarray(rows)])


class _Recorder(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_ = X, np.asarray(y), sample_weight
        tree = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        self.model_ = tree(max_depth=2, random_state=0)
        self.model_.fit(np.asarray(X), y, sample_weight=sample_weight)
        return self

    def predict(self, X):
        assert type(X) is type(self.X_)
        return self.model_.predict(np.asarray(X))


class Recorder(ClassifierMixin, _Recorder):
    """A shallow tree that keeps the arguments of `fit`."""

    @property
    def classes_(self):
        return self.model_.classes_

    def predict_proba(self, X):
        assert type(X) is type(self.X_)
        return self.model_.predict_proba(np.asarray(X))


class RegressionRecorder(RegressorMixin, _Recorder):
    pass


class UnweightedRecorder(Recorder):
    def fit(self, X, y):
        return super().fit(X, y)


class UnweightedRegressionRecorder(RegressionRecorder):
    def fit(self, X, y):
        return super().fit(X, y)


def fitted_members(model):
    found = model.estimators_
    return list(found.flat) if isinstance(found, np.ndarray) else found


def recorder_for(cls, weighted=True):
    if cls in CLASSIFYING_MEMBERS:
        return Recorder() if weighted else UnweightedRecorder()
    return RegressionRecorder() if weighted else UnweightedRegressionRecorder()


def our_tree(cls, **parameters):
    if cls in CLASSIFYING_MEMBERS:
        return skensemble.DecisionTreeClassifier(**parameters)
    return skensemble.DecisionTreeRegressor(**parameters)
