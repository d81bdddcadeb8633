"""Fitting an averaging ensemble on a table in partitions."""

from typing import Any, TypeVar

from .._data.training_data import TrainingData
from .._estimators.interface import (
    check_partitioned_fit,
    fit_partitioned,
)
from ._cluster import DaskBackend
from ._collections import blocks, check_table, fetch
from ._partitions import PartitionedFeatures, Partitions

_Estimator = TypeVar("_Estimator")


def fit(estimator: _Estimator, X: Any, y: Any, sample_weight: Any = None) -> _Estimator:
    """Fit an ensemble on a table that no single worker could hold.

    Each bag is drawn across all partitions. Its rows are sent to a worker, which fits
    the member. The model is the one that `estimator.fit` would give in memory. One
    exception: if a bag misses a class, a member from another library gets one row of
    it, which may be another row than in memory.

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
    ensemble: Any = estimator
    schema = check_partitioned_fit(ensemble)
    check_table(X)
    given = Partitions(blocks(X))
    features = PartitionedFeatures(given, schema, ensemble.categorical_features)

    def backend_for(data: TrainingData) -> DaskBackend:
        assert isinstance(data.X, PartitionedFeatures)
        data.set_fingerprint(data.X.partitions.fingerprint)
        return DaskBackend(type(ensemble).__name__, given, data.X.partitions)

    fit_partitioned(ensemble, features, fetch(y), fetch(sample_weight), backend_for)
    return estimator
