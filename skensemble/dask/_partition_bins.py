"""The bins of the whole table, found without holding it in memory.

Bins depend on a sample of the rows, and otherwise only on a few boundary values of each
column. So the sample and a short table of those values give the same bins.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._data.bins import MAX_BINS, Bins, sampled_rows
from .._data.features import Features
from .._data.schema import Schema
from .._data.training_data import TrainingData
from ._collections import compute, fold, rows_of, shared, stack, task
from ._encoding import RowReader
from ._partitions import Partitions

_CELLS_AT_A_TIME, _MIN_ROWS = 2**21, 2**12


class BinSample(NamedTuple):
    values: Any  # encoded, equally many rows of each pool
    n_pools: int
    schema: Schema  # of those values
    has_few_values: np.ndarray  # for each column
    reader: RowReader
    max_bins: int

    @classmethod
    def of(
        cls,
        X: Features,
        places: np.ndarray,
        n_pools: int,
        reader: RowReader,
        max_bins: int = MAX_BINS,
    ) -> Self:
        """X has the distinct sampled rows, encoded, and `places` lists the sample."""
        values = X.values[places]
        columns, _ = _distinct(*_cells(values))
        has_few = np.bincount(columns, minlength=values.shape[1]) <= MAX_BINS
        return cls(values, n_pools, X.schema, has_few, reader, max_bins)


class SampleBins(Bins):
    """The bins of a dense table, with the edges as the sample first gives them.

    They give the final codes, unless the sample missed values of a column with few.
    """

    def __init__(self, sample: BinSample) -> None:
        X, pools = _table(sample, sample.values)
        super().__init__(X, pools, None, sample.max_bins, 1)
        self.edges[:], self.n_bins, self.codes = np.inf, self.max_bins.copy(), None
        self.lowest[:], self.highest[:] = np.inf, -np.inf
        self._choose_edges(X, X.all_rows, np.arange(X.n_columns, dtype=np.int32))
        coded = self.of_rows(X)
        self.lowest, self.highest = coded.lowest, coded.highest


def learn_bins(
    table: Partitions, data: TrainingData, reader: RowReader, statistics: np.ndarray
) -> Bins:
    """Find the bins. This reads every cell, so it also refuses bad ones."""
    n_columns = len(reader.encoder.sources) if reader.encoder else data.X.n_columns
    rows = sampled_rows(data.pools, data.weights, n_columns)
    distinct, places = np.unique(rows, return_inverse=True)
    X = reader.encoded(stack(compute(table.pieces(distinct))), statistics[distinct])
    sample = BinSample.of(X, places, len(data.pools), reader)

    sent = shared(sample)
    pairs = zip(np.split(statistics, table.starts[1:-1]), table.blocks, strict=True)
    found = [task(_of_block, own)(sent, block) for own, block in pairs]
    return join_boundaries(sample, sent, found)[0]


def join_boundaries(
    sample: BinSample, sent: Any, found: list[Any]
) -> tuple[Bins, Features]:
    """The bins, from each partition's `boundary_table`, and the table of them all.

    `sent` is the sample as tasks get it.
    """
    values = fold(lambda *parts: task(_boundary_values)(sent, *parts), found)
    bins = _bins(sample, values)
    bins.codes = None
    return bins, _table(sample, values)[0]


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


def _table(sample: BinSample, values: Any) -> tuple[Features, list[Any]]:
    """Encoded values as a table, and the pools of the sample if it comes first."""
    X = Features(values, sample.schema)
    X.values = values
    sampled = np.arange(sample.values.shape[0], dtype=np.int32)
    return X, np.split(sampled, sample.n_pools)


def _bins(sample: BinSample, values: Any) -> Bins:
    X, pools = _table(sample, stack([sample.values, values]))
    return Bins(X, pools, None, sample.max_bins, 1)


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
    values = stack(list(parts))
    return boundary_table(sample, _bins(sample, values), values)


def boundary_table(sample: BinSample, bins: Bins, values: Any) -> Any:
    """The lowest and highest value in each bin, and all values of columns with few."""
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
