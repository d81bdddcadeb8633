"""What `skensemble.dask.fit` needs of each estimator: its limits, and its `fit`."""

from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

from joblib import parallel_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._meta.cross_fitting import CrossFitter
from .._meta.named_members import Candidate
from .._sampling.class_weights import ClassWeightSampler
from .._sampling.folds import Folds
from .._sampling.history import DrawHistory
from .._training.averaging_loop import Backend
from .._training.boosting_loop import boost
from .bagging import (
    BaggingClassifier,
    BaggingRegressor,
    BalancedBaggingClassifier,
    RoughlyBalancedBaggingClassifier,
)
from .base_averaging import BaseAveraging
from .base_gradient_boosting import BaseGradientBoosting
from .easy_ensemble import EasyEnsembleClassifier
from .engine_trees import engine_tree
from .forests import BaseForest
from .hist_gradient_boosting import BaseHistGradientBoosting
from .meta.calibrated import CalibratedEnsembleClassifier
from .resampled_boosting import RUSBoostClassifier
from .sequential import SelfPacedEnsembleClassifier

# Their bags are real rows, drawn from the targets and the weights alone.
_BAGGERS = (
    BaseForest,
    BaggingClassifier,
    BaggingRegressor,
    BalancedBaggingClassifier,
    RoughlyBalancedBaggingClassifier,
    EasyEnsembleClassifier,
)
_BOOSTERS = BaseGradientBoosting, RUSBoostClassifier, SelfPacedEnsembleClassifier


def check_partitioned_fit(estimator: Any) -> Schema | None:
    """Refuse an estimator that needs all rows at once. Return a warm start's schema."""
    name = type(estimator).__name__
    if not isinstance(estimator, (*_BAGGERS, *_BOOSTERS, CalibratedEnsembleClassifier)):
        raise TypeError(
            f"{name} cannot be fitted on a table in partitions. That takes one of "
            "skensemble's forests, Bagging, BalancedBagging, RoughlyBalancedBagging, "
            "EasyEnsemble, GradientBoosting, RUSBoost or SelfPacedEnsemble, whose "
            "members each need only a small draw of real rows, or CalibratedEnsemble "
            "around one of those."
        )
    estimator._check_parameters()
    for obstacle in _obstacles(estimator):
        raise ValueError(
            f"{name} cannot be fitted on a table in partitions with {obstacle}."
        )
    is_calibrated = isinstance(estimator, CalibratedEnsembleClassifier)
    if is_calibrated and not isinstance(estimator.estimator, FrozenEstimator):
        check_partitioned_fit(clone(estimator.estimator))
    return estimator._schema if estimator._is_warm() else None


def _obstacles(model: Any) -> Iterator[str]:
    """The settings that need all rows at once, each with its mend."""
    if isinstance(model, CalibratedEnsembleClassifier):
        if isinstance(model.estimator, CalibratedEnsembleClassifier):
            yield "another of its kind as estimator. Calibrate once"
        if model.method == "prior":
            yield "method='prior'. Use 'sigmoid'"
        if not isinstance(model.cv, Real | None):
            yield "a splitter or splits as cv. Give None, a number of folds or a share"
        return
    if model._given_sampler() is not None:
        yield (
            "a sampler, which needs the rows before they are balanced. Set "
            "sampler=None, and use sampling_strategy"
        )
    if not isinstance(model, _BOOSTERS):
        return
    stops_early = getattr(model, "n_iter_no_change", None) is not None
    if stops_early and not isinstance(model.validation_fraction, Real):
        yield "a validation_fraction that is no number. Give one, or X_val and y_val"
    strategy = getattr(model, "sampling_strategy", None)
    if isinstance(model, BaseGradientBoosting):
        if strategy is not None:
            yield "a sampling_strategy. Set it to None, and use class_weight"
        if not isinstance(model.init, str | None):
            yield "an estimator as init. Set init=None"
        if model.combine_categories:
            yield "combine_categories. Set it to False"
        if isinstance(model, BaseHistGradientBoosting) and model.scoring != "loss":
            yield "a scorer, which would also score the training rows. Use 'loss'"
        if model._is_warm():
            yield "warm_start. Set warm_start=False to start anew"
        return
    if callable(strategy):
        yield "a callable sampling_strategy, which needs all of y. Give a dict"
    if model.balancing_schedule != "uniform":
        yield (
            "balancing_schedule='progressive', whose first bag is the whole table. Set "
            "it to 'uniform'"
        )
    if engine_tree(model._member()) is None:
        yield (
            f"estimator={model.estimator!r}, as the workers keep only bin codes. Give "
            "a decision tree"
        )


def grows_engine_trees(ensemble: Any) -> bool:
    """Whether the members read X by the ensemble's schema."""
    return ensemble._engine_member(ensemble._member()) is not None


def fit_partitioned(
    ensemble: BaseAveraging,
    X: Features,
    y: Any,
    sample_weight: Any,
    backend_for: Callable[[TrainingData], Backend],
) -> None:
    """`fit`, with the members fitted by the backend made for the checked data."""
    with ensemble._training(X, y, sample_weight) as data:
        ensemble._fit(data, backend=backend_for(data))


def boost_partitioned(
    model: Any,
    stand_in: tuple[Features, Any],
    data: TrainingData,
    given: tuple[Any, Any, Any],
    callback: Any,
    *,
    hold_out: Callable[..., Any],
    gradient_rows: Callable[..., Any],
    sample_of: Callable[..., Any],
    weighted_rounds: Callable[..., Any],
    self_paced_rounds: Callable[..., Any],
) -> None:
    """`fit` of a booster, with the given parts in place of those that read all rows.

    `stand_in` is an X and y with the table's columns, and its classes or range of
    targets. `given` is (X_val, y_val, sample_weight_val).
    """
    with model._training(*stand_in, None):
        if isinstance(model, BaseGradientBoosting):
            model._fit(
                data,
                given,
                None,
                hold_out,
                callback,
                rows_of=gradient_rows,
                sample_of=sample_of,
            )
        elif isinstance(model, RUSBoostClassifier):
            model._fit(data, given, None, hold_out, callback, remote=weighted_rounds)
        else:
            _fit_self_paced(model, data, self_paced_rounds)


def _fit_self_paced(
    model: SelfPacedEnsembleClassifier, data: TrainingData, remote: Callable[..., Any]
) -> None:
    member, seed, factors = model._learner_for(data), model._draw_seed(), None
    data.drop_constant_weights()
    sampler = model._rule(data).sampler
    if model.class_weight is not None:
        weighted = ClassWeightSampler(sampler, data, model.class_weight)
        factors = weighted.starting_weights(None, sampler.bag_sizes())
    rounds, n_rounds = remote(data, member, sampler, factors, seed), model.n_estimators
    with model._progress(n_rounds) as on_round:
        model._model, indices, bags = boost(
            rounds, rounds, rounds, n_rounds, seed, on_round, records_rows=True
        )
    model._history = DrawHistory.of(data, rounds, seed, indices, bags)


def calibrate_partitioned(
    model: CalibratedEnsembleClassifier,
    sample: tuple[Any, Any, Any],
    remote: Callable[[Candidate, Folds], Candidate],
    note: str,
    is_whole: bool,
) -> None:
    """`fit` on a weighted sample, with a candidate that `remote` fits on all rows.

    `note` is added to `holdout_`. `is_whole` says that the sample is the user's X.
    """
    # The fits must run in this process, whichever backend the user has set.
    with model._training(*sample) as data, parallel_config(backend="threading"):
        folds = Folds(data, model._splitting(), None, model._draw_seed())
        candidates = [
            each if each.is_frozen else remote(each, folds)
            for each in model._candidates(folds, None)
        ]
        with model._progress(len(candidates)) as on_member:
            fitter = CrossFitter(folds, 1, on_member or (lambda: None), uses_bags=False)
            model._combine(fitter, candidates)
        model.holdout_ = " ".join(fitter.notes) + note
        if not is_whole:
            model._evidence.probabilities = None
