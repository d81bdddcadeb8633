"""The bins of the whole table, found without holding it.

Bins depend on a sample of the rows, and otherwise only on a few telling values of each
column. So the sample and a short table of those values give the very same bins.
"""

from typing import Any, NamedTuple

import dask
import numpy as np
from scipy import sparse

from .._data.bins import MOST_BINS, Bins, sampled_rows
from .._data.features import Features
from .._data.schema import Schema
from .._data.training import TrainingData
from ._collections import compute, fold, rows_of, stack, task
from ._partitions import Partitions

_CELLS_AT_A_TIME, _FEWEST_ROWS = 2**21, 2**12


class Sample(NamedTuple):
    values: Any  # encoded, equally many rows of each pool
    n_pools: int
    schema: Schema
    has_few_values: np.ndarray  # for each column


def learn_bins(table: Partitions, data: TrainingData) -> Bins:
    """On the way a bad cell is refused, whether or not any bag has its row."""
    schema = data.X.schema
    rows = sampled_rows(data.pools, data.weights, data.X.n_columns)
    distinct, places = np.unique(rows, return_inverse=True)
    values = Features(stack(compute(table.pieces(distinct))), schema).values[places]
    has_few = np.array([len(_distinct(column)) <= MOST_BINS for column in values.T])
    sample = Sample(values, len(data.pools), schema, has_few)

    shared = dask.delayed(sample, traverse=False, pure=False)
    found = [task(_of_block)(shared, block) for block in table.blocks]
    bins = _bins(sample, fold(lambda *parts: task(_telling)(shared, *parts), found))
    bins.codes = None
    return bins


def _distinct(column: Any) -> np.ndarray:
    values = np.unique(column.toarray() if sparse.issparse(column) else column)
    return values[~np.isnan(values)]


def _bins(sample: Sample, values: Any) -> Bins:
    table = stack([sample.values, values])
    X = Features(table, sample.schema)
    X.values = table
    data = TrainingData(X, np.zeros(X.n_rows), None, classify=False)
    sampled = np.arange(sample.values.shape[0], dtype=np.int32)
    data.pools = np.split(sampled, sample.n_pools)
    return data.bins


def _of_block(sample: Sample, block: Any) -> Any:
    n_rows, n_columns = block.shape
    step = max(_CELLS_AT_A_TIME // n_columns, _FEWEST_ROWS)
    step = n_rows if sparse.issparse(block) else step
    found: list[Any] = []
    for start in range(0, n_rows, step):
        values = Features(rows_of(block)[start : start + step], sample.schema).values
        found = [_telling(sample, *found, values)]
    return found[0]


def _telling(sample: Sample, *parts: Any) -> Any:
    """The ends of each bin, and all values of a column in which the sample has few."""
    values = stack(list(parts))
    bins = _bins(sample, values)
    columns = np.flatnonzero(sample.has_few_values & ~bins.is_exact).tolist()
    distinct = [_distinct(values[:, [column]]) for column in columns]
    height = max(map(len, distinct), default=0)
    more = np.full((height, values.shape[1]), np.inf)
    for column, found in zip(columns, distinct, strict=True):
        more[: len(found), column] = found
    telling = np.concatenate([bins.lowest.T, bins.highest.T, more])
    # Gaps repeat a value that the column has anyway.
    first = sample.values[:1]
    is_sparse = sparse.issparse(first)
    filled = np.where(
        np.isinf(telling), first.toarray() if is_sparse else first, telling
    )
    filled = filled.astype(np.result_type(first.dtype, values.dtype))
    return sparse.csr_array(filled) if is_sparse else filled
