"""Fitting an ensemble on a table in partitions."""

from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import dask
from dask.utils import parse_bytes
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator

from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._estimators.interface import (
    BaseAveraging,
    CalibratedEnsembleClassifier,
    boost_partitioned,
    calibrate_partitioned,
    check_partitioned_fit,
    fit_partitioned,
    grows_engine_trees,
)
from ._calibration import PartitionedCandidate
from ._cluster import DaskBackend
from ._collections import blocks, check_table, fetch
from ._gradient_rows import PartitionedRows
from ._labelled_table import LabelledTable
from ._partitioned_data import PartitionedData
from ._partitions import PartitionedFeatures, Partitions
from ._self_paced_rounds import SelfPacedRounds
from ._weighted_rounds import WeightedRounds

_Estimator = TypeVar("_Estimator")
_MAX_BYTES = 256 * 10**6


def fit(
    estimator: _Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    sample_weight_val: Any = None,
    callback: Any = None,
    max_bytes: int | str | None = None,
) -> _Estimator:
    """Fit an ensemble on a table that no single worker could hold.

    Rows are drawn across all partitions, so neither the partitioning nor the loss of a
    worker changes the model.

    A forest or bagger sends each bag to a worker, which fits the member. The model is
    the one that `estimator.fit` would give in memory. One exception: if a bag misses a
    class, a member from another library gets one row of it, which may be another row
    than in memory.

    A booster keeps the binned rows, targets and weights on the workers. This process
    grows the trees on the rows that it draws.

    Parameters
    ----------
    estimator : estimator
        A forest, Bagging, BalancedBagging without `sampler`, RoughlyBalancedBagging,
        EasyEnsemble, GradientBoosting, RUSBoost, SelfPacedEnsemble, or
        CalibratedEnsemble around one of those. One bag must fit a worker, so plain
        forests and Bagging may need `max_samples`.
    X : Dask array or frame of shape (n_samples, n_features)
        It is computed more than once, and must give its rows in the same order.
    y : Dask collection or array-like of shape (n_samples,) or (n_samples, n_targets)
        Matched to X by place, however it is partitioned. For a forest or bagger, this
        process holds all of it.
    sample_weight : Dask collection or array-like of shape (n_samples,), default=None
        A weight acts as a number of copies of its row, and 0 drops the row.
    X_val, y_val, sample_weight_val : default=None
        Rows that a booster scores after each round, in place of `validation_fraction`.
        Of a Dask collection, it scores a weighted sample within `max_bytes`.
    callback : callable, default=None
        As in a booster's own `fit`. It is called in this process.
    max_bytes : int or str, default=None
        For boosters and CalibratedEnsemble, the size of the rows that are fetched at a
        time: a working set, a bag, or a sample to hold out. None is "256MB". This
        process needs several times as much memory.

    Returns
    -------
    estimator
        The same object, fitted. It no longer needs Dask.
    """
    model: Any = estimator
    schema, given = check_partitioned_fit(model), (X_val, y_val, sample_weight_val)
    _check_arguments(model, given, callback, max_bytes)
    budget = _count_bytes(max_bytes)
    check_table(X)
    partitions = Partitions(blocks(X))
    if isinstance(model, BaseAveraging):
        _fit_bags(model, partitions, fetch(y), fetch(sample_weight), schema)
        return estimator
    table = LabelledTable(partitions, y, sample_weight, is_classifier(model))
    if isinstance(model, CalibratedEnsembleClassifier):
        _calibrate(model, table, budget)
    else:
        given = _validation_rows(*given, is_classifier(model), budget)
        _boost(model, table, _schema_for(model, table), budget, given, callback)
    return estimator


def _check_arguments(
    model: Any, given: tuple[Any, ...], callback: Any, max_bytes: Any
) -> None:
    name = type(model).__name__
    is_watched = any(part is not None for part in (*given, callback))
    if is_watched and not hasattr(model, "n_iter_no_change"):
        raise ValueError(
            f"X_val, y_val and callback are for GradientBoosting and RUSBoost. {name} "
            "has no rounds to score."
        )
    if (given[0] is None) != (given[1] is None):
        raise ValueError("Validation rows need X_val and y_val. Give both.")
    if max_bytes is not None and isinstance(model, BaseAveraging):
        raise ValueError(
            f"max_bytes does not apply to {name}. Limit its bags with max_samples or "
            "sampling_strategy."
        )


def _count_bytes(max_bytes: Any) -> int:
    try:
        size = parse_bytes(max_bytes) if isinstance(max_bytes, str) else max_bytes
    except ValueError:
        size = 0
    if size is None:
        return _MAX_BYTES
    if not isinstance(size, Integral) or int(size) < 1:
        raise ValueError(
            f"max_bytes must be a positive int, or a size such as '1GB'. Got "
            f"{max_bytes!r}."
        )
    return int(size)


def _schema_for(model: Any, table: LabelledTable) -> Any:
    """The schema of all rows, if the model's own trees will read them."""
    if not grows_engine_trees(model):
        return None
    if sparse.issparse(table.X.sample) and not isinstance(model, BaseAveraging):
        raise TypeError(
            f"X is sparse, but on a cluster {type(model).__name__} needs dense "
            "partitions, which it keeps as one byte a cell. Convert them with "
            "map_blocks."
        )
    return table.X.learn_schema(model.categorical_features)


def _fit_bags(
    model: Any, given: Partitions, y: Any, weights: Any, schema: Schema | None
) -> None:
    def backend_for(data: TrainingData) -> DaskBackend:
        assert isinstance(data.X, PartitionedFeatures)
        data.set_fingerprint(data.X.partitions.fingerprint)
        return DaskBackend(type(model).__name__, given, data.X.partitions)

    features = PartitionedFeatures(given, schema, model.categorical_features)
    fit_partitioned(model, features, y, weights, backend_for)


def _validation_rows(
    X: Any, y: Any, weights: Any, classify: bool, max_bytes: int
) -> tuple[Any, Any, Any]:
    if not dask.is_dask_collection(X):
        return X, fetch(y), fetch(weights)
    check_table(X)
    table = LabelledTable(Partitions(blocks(X)), y, weights, classify)
    sample = table.sample_within(max_bytes)
    return sample.X, table.y_of(sample.targets), sample.weights


def _boost(
    model: Any,
    table: LabelledTable,
    schema: Schema,
    max_bytes: int,
    given: tuple[Any, Any, Any] = (None, None, None),
    callback: Any = None,
) -> None:
    data = PartitionedData(table, schema, max_bytes)
    share = getattr(model, "subsample", "auto")
    boost_partitioned(
        model,
        data.stand_in(),
        data,
        given,
        callback,
        hold_out=PartitionedData.hold_out,
        gradient_rows=partial(
            PartitionedRows, 1.0 if share == "auto" else float(share)
        ),
        sample_of=PartitionedData.sample_for_settings,
        weighted_rounds=WeightedRounds,
        self_paced_rounds=SelfPacedRounds,
    )


def _calibrate(
    model: CalibratedEnsembleClassifier, table: LabelledTable, max_bytes: int
) -> None:
    is_frozen = isinstance(model.estimator, FrozenEstimator)
    schema = None if is_frozen else _schema_for(model.estimator, table)

    def fit_on(member: Any, rows: LabelledTable) -> None:
        if isinstance(member, BaseAveraging):
            _fit_bags(member, rows.X, *rows.fetch(), schema)
        else:
            _boost(member, rows, schema, max_bytes)  # type: ignore[arg-type]

    sample = table.sample_within(max_bytes)
    calibrate_partitioned(
        model,
        (sample.X, table.y_of(sample.targets), sample.weights),
        partial(PartitionedCandidate, table, sample, fit_on),
        table.note_on(sample),
        len(sample.rows) == table.n_given,
    )
