"""Our classes beside their namesakes in the installed peers."""

import inspect

import pytest
import sklearn
import sklearn.ensemble
import sklearn.tree
from helpers import HISTOGRAM, ON_ENGINE, each, table_for, takes
from sklearn.linear_model import LogisticRegression

imblearn_ensemble = pytest.importorskip("imblearn.ensemble")

PEERS = {
    cls: getattr(module, cls.__name__)
    for cls in ON_ENGINE
    for module in (sklearn.tree, sklearn.ensemble, imblearn_ensemble)
    if hasattr(module, cls.__name__)
}
VERSION = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

# The deliberate differences, each under the part of a class's name that it holds for.
# doc/migration.rst explains them.
OTHER_DEFAULTS = {
    "BalancedRandomForest": {"criterion"},
    "RUSBoost": {"algorithm"},
    "Gradient": {"max_depth", "max_features", "min_samples_leaf", "subsample"},
}
ADDED_PARAMETERS = {
    "": {"categorical_features"},
    "Boost": {"verbose", "n_iter_no_change", "tol", "validation_fraction", "scoring"},
    "Gradient": {"l1_regularization", "l2_regularization", "max_bins", "monotonic_cst"}
    | {"n_jobs", "combine_categories"},
    "GradientBoostingClassifier": {"class_weight", "sampling_strategy", "gamma"}
    | {"max_samples"},
    "GradientBoostingRegressor": {"power"},
    "BoostClassifier": {"class_weight"},
    "BaggingClassifier": {"class_weight"},
    "EasyEnsemble": {
        "class_weight",
        "oob_score",
        "balancing_schedule",
        "monotonic_cst",
    },
    "Balanced": {"balancing_schedule"},
    "RUSBoost": {"balancing_schedule", "monotonic_cst"},
    "AdaBoost": {"monotonic_cst"},
    "BalancedBagging": {"monotonic_cst"},
    "Tree": {"interaction_cst"},
    "Forest": {"interaction_cst"},
    "GradientBoosting": {"interaction_cst"},
}
LEFT_OUT = {
    # What the peers' base classes keep of their own constructor arguments.
    "": {"estimator_params"},
    "GradientBoostingClassifier": {"alpha"},
    "TreeRegressor": {"class_weight"},
    "TreesRegressor": {"class_weight"},
    "ForestRegressor": {"class_weight"},
    "EasyEnsemble": {"bootstrap", "bootstrap_features", "max_features", "max_samples"}
    | {"excluded_params", "param"},
    # No sampler objects are made.
    "BalancedRandomForest": {"base_sampler_", "pipelines_", "samplers_"},
    "RUSBoost": {"base_sampler_", "pipelines_", "samplers_"},
    # Deprecated, and gone from scikit-learn 1.8.
    "AdaBoostClassifier": {"algorithm"},
    "Gradient": {"criterion"},  # deprecated in scikit-learn 1.9
}


def listed(table, cls):
    if cls in HISTOGRAM:  # scikit-learn's threads come from OpenMP.
        return {"n_jobs"} if table is ADDED_PARAMETERS else set()
    return {
        name for part, names in table.items() if part in cls.__name__ for name in names
    }


def positional(function):
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]


def fitted_pair(cls, **parameters):
    if takes(cls, "n_estimators"):
        parameters["n_estimators"] = 20
    if takes(PEERS[cls], "oob_score") and takes(PEERS[cls], "bootstrap"):
        parameters |= {"oob_score": True, "bootstrap": True}
    X, y = table_for(cls)
    return [c(random_state=0, **parameters).fit(X, y) for c in (cls, PEERS[cls])]


def public_names(model):
    return {n for n in dir(model) if not n.startswith("_") and hasattr(model, n)}


def test_all_namesakes_are_found():
    assert len(PEERS) >= 14


@each(list(PEERS))
def test_parameters(cls):
    ours, theirs = (inspect.signature(c).parameters for c in (cls, PEERS[cls]))
    assert positional(cls) == positional(PEERS[cls])
    assert theirs.keys() - ours.keys() <= listed(LEFT_OUT, cls)
    assert ours.keys() - theirs.keys() == listed(ADDED_PARAMETERS, cls) - theirs.keys()
    shared = (ours.keys() & theirs.keys()) - {"categorical_features"}
    differing = {name for name in shared if ours[name].default != theirs[name].default}
    if VERSION < (1, 8):
        differing.discard("max_samples")  # 1.0 then, which means what None does
    assert differing == listed(OTHER_DEFAULTS, cls)


@each(list(PEERS))
@pytest.mark.filterwarnings("ignore")
def test_methods_and_attributes(cls):
    ours, theirs = fitted_pair(cls)
    assert public_names(theirs) - public_names(ours) <= listed(LEFT_OUT, cls)
    for name in public_names(theirs) & public_names(ours):
        own, other = getattr(ours, name), getattr(theirs, name)
        if inspect.ismethod(other):
            assert positional(own)[: len(positional(other))] == positional(other), name
            wanted = inspect.signature(other).parameters.keys()
            assert wanted <= inspect.signature(own).parameters.keys(), name
        elif name.endswith("_") and hasattr(other, "shape"):
            assert getattr(own, "shape", ()) == other.shape, name


@each([cls for cls in PEERS if "BaggingClassifier" in cls.__name__])
@pytest.mark.filterwarnings("ignore")
def test_methods_that_depend_on_the_member(cls):
    ours, theirs = fitted_pair(cls, estimator=LogisticRegression())
    assert "decision_function" in public_names(ours)
    assert public_names(theirs) - public_names(ours) <= listed(LEFT_OUT, cls)


@pytest.mark.filterwarnings("ignore")
def test_the_default_sampler_is_shown():
    cls = next(cls for cls in PEERS if cls.__name__ == "BalancedBaggingClassifier")
    ours, theirs = fitted_pair(cls, replacement=True, sampling_strategy=0.5)
    assert type(ours.sampler_) is type(theirs.sampler_)
    assert ours.sampler_.get_params() == theirs.sampler_.get_params()
