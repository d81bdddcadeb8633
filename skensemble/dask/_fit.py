"""Fitting an averaging ensemble on a table in partitions."""

import zlib
from typing import Any, TypeVar

from .._estimators.bagging import (
    BalancedBaggingClassifier,
    PlainBagging,
    RoughlyBalancedBaggingClassifier,
)
from .._estimators.easy_ensemble import EasyEnsembleClassifier
from .._estimators.forests import BaseForest
from ._cluster import DaskBackend
from ._collections import blocks, check_table, fetch
from ._partitions import PartitionedFeatures, Partitions

# Their bags are real rows, drawn from the targets and the weights alone.
_SUPPORTED = (
    BaseForest,
    PlainBagging,
    BalancedBaggingClassifier,
    RoughlyBalancedBaggingClassifier,
    EasyEnsembleClassifier,
)

_Estimator = TypeVar("_Estimator")


def fit(estimator: _Estimator, X: Any, y: Any, sample_weight: Any = None) -> _Estimator:
    """Fit an ensemble on a table that no single worker could hold.

    Each bag is drawn across all partitions. Its rows are sent to a worker, which fits
    the member. The model is the one that `estimator.fit` would give in memory.

    Parameters
    ----------
    estimator : estimator
        A forest, Bagging, BalancedBagging without `sampler`, RoughlyBalancedBagging or
        EasyEnsemble. One bag must fit a worker, so plain forests and Bagging may need
        `max_samples`.
    X : Dask array or frame of shape (n_samples, n_features)
        It is computed more than once, and must give its rows in the same order.
    y : Dask collection or array-like of shape (n_samples,) or (n_samples, n_targets)
        Matched to X by place, however it is partitioned. This process holds all of it.
    sample_weight : Dask collection or array-like of shape (n_samples,), default=None
        A weight acts as a number of copies of its row, and 0 drops the row.

    Returns
    -------
    estimator
        The same object, fitted. It no longer needs Dask.
    """
    ensemble = _checked(estimator)
    check_table(X)
    given = Partitions(blocks(X))
    schema = ensemble._schema if ensemble._is_warm() else None
    features = PartitionedFeatures(given, schema, ensemble.categorical_features)
    with ensemble._training(features, fetch(y), fetch(sample_weight)) as data:
        training = data.X.partitions
        data.digest = zlib.crc32(data.targets, training.fingerprint)
        ensemble._fit(
            data, backend=DaskBackend(type(ensemble).__name__, given, training)
        )
    return estimator


def _checked(estimator: Any) -> Any:
    name = type(estimator).__name__
    if not isinstance(estimator, _SUPPORTED):
        raise TypeError(
            f"{name} cannot be fitted on a table in partitions. That takes one of "
            "skensemble's forests, Bagging, BalancedBagging, RoughlyBalancedBagging or "
            "EasyEnsemble, whose members each need only a small bag of real rows."
        )
    if getattr(estimator, "sampler", None) is not None:
        raise ValueError(
            f"{name} cannot be fitted on a table in partitions with a sampler, which "
            "needs the rows before they are balanced. Set sampler=None, and use "
            "sampling_strategy."
        )
    estimator._check_parameters()
    return estimator
