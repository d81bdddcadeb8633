"""The one interface through which `export`, `inspection` and `dask` read a model.

Those packages use an estimator's public attributes and the names in `__all__`, and no
private attribute. So the estimators can change behind this module.
"""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._meta.blending import Blend
from .._meta.calibration import ClassCurves, PriorShift
from .._meta.named_members import NamedMember
from .._meta.thresholds import Costs, Threshold
from .._meta.voting_rules import VotingRule
from .._model.additive_model import AdditiveModel
from .._model.averaged_model import AveragedModel
from .._model.boosted_model import BoostedMembers
from .._model.forest import Forest
from .._model.tree_sum import TreeSum, sum_of_additive, sum_of_average, sum_of_booster
from .._sampling.bag import Sampler
from .._sampling.history import DrawHistory
from .._typing import Floats
from .adaboost import BaseWeightBoosting
from .base import Model, PublicEstimator
from .base_averaging import BaseAveraging
from .base_ensemble import BaseEnsemble
from .column_readers import column_readers
from .decision_tree import BaseDecisionTree
from .easy_ensemble import EasyEnsembleClassifier
from .meta.auto import AutoEnsembleClassifier
from .meta.base_meta import BaseMetaEstimator
from .meta.calibrated import CalibratedEnsembleClassifier
from .meta.cascade import CascadeClassifier
from .meta.decision_mixin import DecisionMixin
from .meta.stacking import BaseStacking
from .meta.voting import BaseVoting
from .out_of_bag import require_heavy_rows, require_unseen_rows
from .partitioned import (
    boost_partitioned,
    calibrate_partitioned,
    check_partitioned_fit,
    fit_partitioned,
    grows_engine_trees,
)

__all__ = [
    "AutoEnsembleClassifier",
    "BaseAveraging",
    "BaseDecisionTree",
    "BaseEnsemble",
    "BaseMetaEstimator",
    "BaseStacking",
    "BaseVoting",
    "CalibratedEnsembleClassifier",
    "CascadeClassifier",
    "DecisionMixin",
    "averaged_terms",
    "blend_of",
    "boost_partitioned",
    "calibrate_partitioned",
    "calibration_of",
    "check_partitioned_fit",
    "column_names",
    "column_readers",
    "decision_rule",
    "decision_threshold",
    "draw_histories",
    "fit_partitioned",
    "fitted_model",
    "given_sampler_on",
    "grows_engine_trees",
    "read_features",
    "require_heavy_rows",
    "require_unseen_rows",
    "schema_of",
    "stacking_parts",
    "staged_outputs",
    "tree_sums",
    "unwrap",
    "voting_parts",
]

# Any estimator


def unwrap(model: Any) -> Any:
    """The model without the wrappers and samplers that change no prediction."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if hasattr(model, "best_params_") and hasattr(model, "best_estimator_"):  # a search
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return model
    steps = [
        (name, unwrap(step))
        for name, step in model.steps
        if step not in (None, "passthrough") and not hasattr(step, "fit_resample")
    ]
    return steps[0][1] if len(steps) == 1 else Pipeline(steps)


def read_features(model: PublicEstimator[Any], X: Any) -> Features:
    """Check X against the fitted columns, and wrap it as the model reads it."""
    return model._features(X)


def fitted_model(model: PublicEstimator[Model]) -> Model:
    """The fitted state. For a meta-estimator, that is its member or list of members."""
    return model._fitted()


def schema_of(model: PublicEstimator[Any], only_used_levels: bool = False) -> Schema:
    """The types and levels of the fitted columns."""
    return model._schema_in_use() if only_used_levels else model._schema


def column_names(model: PublicEstimator[Any]) -> list[str]:
    """The columns as the user knows them, also for a member that saw only some."""
    known = model._column_origins()
    columns = range(model.n_features_in_) if known is None else known
    return [name if isinstance(name, str) else f"x{name}" for name in columns]


# Trees and ensembles of one kind of member


def tree_sums(model: Any) -> list[TreeSum]:
    """The model as sums of trees with one link. Its output is the mean of theirs."""
    name = type(model).__name__
    if not isinstance(model, BaseDecisionTree | BaseEnsemble):
        raise TypeError(
            f"{name} is not one of skensemble's trees or ensembles of trees."
        )
    fitted = model._fitted()
    members = fitted if isinstance(fitted, Forest) else fitted.members
    if not isinstance(members, Forest | BoostedMembers):
        raise ValueError(
            f"The members of this {name}, {model.estimator_!r}, are not skensemble's "
            "own trees. Fit it with the default member or a plain decision tree."
        )
    if isinstance(fitted, AdditiveModel):
        return [sum_of_additive(fitted, name)]
    if isinstance(model, BaseWeightBoosting):
        return [sum_of_booster(model._model)]
    if isinstance(members, Forest):
        return [sum_of_average(members, is_classifier(model))]
    if isinstance(model, EasyEnsembleClassifier):
        return [sum_of_booster(members.pooled)]
    return [sum_of_booster(booster) for booster in members.boosters]


def staged_outputs(ensemble: BaseEnsemble[Any], X: Features) -> Iterator[Floats]:
    """The outputs of the first member or round, of the first two, and so on."""
    return ensemble._staged_outputs(X)


def draw_histories(ensemble: BaseEnsemble[Any]) -> list[DrawHistory]:
    """The record of the bags of each fit. It is empty if the class keeps none."""
    return ensemble._histories()


def given_sampler_on(ensemble: BaseEnsemble[Any], data: TrainingData) -> Sampler | None:
    """The user's own sampler, if there is one, ready to draw the bags again."""
    return None if ensemble._given_sampler() is None else ensemble._sampler(data)


def averaged_terms(
    ensemble: BaseAveraging,
) -> tuple[AveragedModel, Callable[[Floats], Floats]]:
    """Members that can be averaged in any subset, and what makes outputs of a mean."""
    return ensemble._terms(), ensemble._from_means


# Meta-estimators


def calibration_of(model: CalibratedEnsembleClassifier) -> ClassCurves | PriorShift:
    return model._calibrator


def blend_of(model: AutoEnsembleClassifier) -> Blend:
    return model._blend


def decision_rule(model: DecisionMixin) -> Costs | Threshold:
    """What `predict` applies to the probabilities."""
    return model._rule()


def decision_threshold(model: DecisionMixin) -> Threshold:
    """The same rule as a threshold, for two classes."""
    return model._threshold()


def voting_parts(
    model: BaseVoting,
) -> tuple[VotingRule, list[tuple[NamedMember, str]], Floats | None]:
    """The rule, each voter with the method that is called on it, and their weights."""
    members, weights = model._voters()
    voters = [(m, model._method(m.name, m.estimator)) for m in members]
    return model._voting_rule(), voters, weights


def stacking_parts(model: BaseStacking) -> tuple[list[int], NamedMember]:
    """How many columns each member gives to the final model, and that model."""
    return model._widths, model._final
