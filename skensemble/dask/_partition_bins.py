"""The bins of the whole table, found without holding it in memory.

Bins depend on a sample of the rows, and otherwise only on a few boundary values of each
column. So the sample and a short table of those values give the same bins.
"""

from typing import Any, NamedTuple

import dask
import numpy as np
from scipy import sparse

from .._data.bins import MAX_BINS, Bins, sampled_rows
from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from ._collections import compute, fold, rows_of, stack, task
from ._encoding import RowReader
from ._partitions import Partitions

_CELLS_AT_A_TIME, _MIN_ROWS = 2**21, 2**12


class BinSample(NamedTuple):
    values: Any  # encoded, equally many rows of each pool
    n_pools: int
    schema: Schema  # of those values
    has_few_values: np.ndarray  # for each column
    reader: RowReader


def learn_bins(
    table: Partitions, data: TrainingData, reader: RowReader, statistics: np.ndarray
) -> Bins:
    """Find the bins. This reads every cell, so it also refuses bad ones."""
    n_columns = len(reader.encoder.sources) if reader.encoder else data.X.n_columns
    rows = sampled_rows(data.pools, data.weights, n_columns)
    distinct, places = np.unique(rows, return_inverse=True)
    X = reader.encoded(stack(compute(table.pieces(distinct))), statistics[distinct])
    values = X.values[places]
    columns, _ = _distinct(*_cells(values))
    has_few = np.bincount(columns, minlength=values.shape[1]) <= MAX_BINS
    sample = BinSample(values, len(data.pools), X.schema, has_few, reader)

    shared = dask.delayed(sample, traverse=False, pure=False)
    pairs = zip(np.split(statistics, table.starts[1:-1]), table.blocks, strict=True)
    found = [task(_of_block, own)(shared, block) for own, block in pairs]
    bins = _bins(
        sample, fold(lambda *parts: task(_boundary_values)(shared, *parts), found)
    )
    bins.codes = None
    return bins


def _cells(values: Any) -> tuple[np.ndarray, np.ndarray]:
    """Columns and values of enough cells to hold each column's distinct values."""
    if not sparse.issparse(values):
        ranked = np.sort(values.T)
        is_first = np.ones(ranked.shape, dtype=bool)
        is_first[:, 1:] = ranked[:, 1:] > ranked[:, :-1]
        return np.nonzero(is_first)[0], ranked[is_first]
    cells, (n_rows, n_columns) = values.tocoo(), values.shape
    with_zero = np.flatnonzero(np.bincount(cells.col, minlength=n_columns) < n_rows)
    return np.append(cells.col, with_zero), np.pad(cells.data, (0, len(with_zero)))


def _distinct(columns: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's distinct values but NaN, in order, and the column of each."""
    order = np.lexsort((cells, columns))
    columns, cells = columns[order], cells[order]
    is_kept = ~np.isnan(cells)
    is_kept[1:] &= (columns[1:] != columns[:-1]) | (cells[1:] != cells[:-1])
    return columns[is_kept], cells[is_kept]


def _bins(sample: BinSample, values: Any) -> Bins:
    table = stack([sample.values, values])
    X = Features(table, sample.schema)
    X.values = table
    sampled = np.arange(sample.values.shape[0], dtype=np.int32)
    return Bins(X, np.split(sampled, sample.n_pools), None, MAX_BINS, 1)


def _of_block(statistics: np.ndarray, sample: BinSample, block: Any) -> Any:
    n_rows, n_columns = block.shape
    step = max(_CELLS_AT_A_TIME // n_columns, _MIN_ROWS)
    step = n_rows if sparse.issparse(block) else step
    found: list[Any] = []
    for start in range(0, n_rows, step):
        part = slice(start, start + step)
        values = sample.reader.encoded(rows_of(block)[part], statistics[part]).values
        found = [_boundary_values(sample, *found, values)]
    return found[0]


def _boundary_values(sample: BinSample, *parts: Any) -> Any:
    """The lowest and highest value in each bin, and all values of columns with few."""
    values = stack(list(parts))
    bins = _bins(sample, values)
    held = np.flatnonzero(bins.lowest <= bins.highest)
    owners = bins.starts.searchsorted(held, side="right") - 1
    mixed = np.flatnonzero(sample.has_few_values & ~bins.is_exact)
    places, more = _cells(values[:, mixed])
    columns, cells = _distinct(
        np.concatenate([owners, owners, mixed[places]]),
        np.concatenate([bins.lowest[held], bins.highest[held], more]),
    )
    # Stack each column's values in a table. Pad short columns with a value from the
    # sample, which changes no bin.
    rows = np.arange(len(columns)) - columns.searchsorted(columns)
    table = sample.values[np.zeros(rows.max(initial=0) + 1, dtype=np.intp)]
    table = table.astype(np.result_type(table.dtype, values.dtype))
    if not sparse.issparse(table):
        table[rows, columns] = cells
        return table
    gaps = table.tocoo()
    is_gap = gaps.row >= np.bincount(columns, minlength=table.shape[1])[gaps.col]
    where = np.append(rows, gaps.row[is_gap]), np.append(columns, gaps.col[is_gap])
    cells = np.append(cells, gaps.data[is_gap]).astype(table.dtype)
    return sparse.csr_array((cells, where), shape=table.shape)
