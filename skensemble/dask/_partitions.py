"""A partitioned table, and what the fitting process knows of it."""

import zlib
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from dask.sizeof import sizeof
from scipy import sparse

from .._data.containers import column_of
from .._data.features import MAX_ROWS, Features, select
from .._data.level_statistics import FEW_LEVELS
from .._data.schema import Schema, is_frame
from .._typing import Indices
from ._collections import compute, fold, rows_of, stack, task

_SAMPLE_CELLS = 2**20


class PartitionSummary(NamedTuple):
    n_rows: int
    n_bytes: int
    sample: Any
    fingerprint: int


class Partitions:
    """The partitions that are not empty. The constructor reads each of them once."""

    def __init__(self, blocks: list[Any]) -> None:
        summaries = compute([task(_summarize, len(blocks))(block) for block in blocks])
        pairs = [pair for pair in zip(blocks, summaries, strict=True) if pair[1]]
        self.n_rows = sum(summary.n_rows for _, summary in pairs)
        if not 0 < self.n_rows <= MAX_ROWS:
            raise ValueError(
                f"X has {self.n_rows} rows, but needs from 1 to {MAX_ROWS}."
            )
        self.blocks = [task(_same_rows, s.fingerprint)(block) for block, s in pairs]
        sizes, n_bytes, samples, fingerprints = zip(*(s for _, s in pairs), strict=True)
        self.starts = np.cumsum([0, *sizes])
        self.most_rows = max(sizes)
        self.row_bytes = sum(n_bytes) / self.n_rows
        self.sample = stack(list(samples))
        self.fingerprint = zlib.crc32(np.array(fingerprints).tobytes())

    def with_blocks(self, blocks: list[Any], sizes: Any) -> Self:
        """Some of these rows, in blocks of known sizes. Nothing is read."""
        other = copy(self)
        other.blocks, other.starts = blocks, np.cumsum([0, *sizes])
        other.n_rows, other.most_rows = int(other.starts[-1]), int(max(sizes))
        return other

    def split(self, rows: Indices) -> list[Indices]:
        """Ascending rows of the table, as places in each partition."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        return [
            p - start for p, start in zip(parts, self.starts.tolist(), strict=False)
        ]

    def pieces(self, rows: Indices) -> list[Any]:
        """The delayed parts of the partitions that hold the given ascending rows."""
        pairs = zip(self.split(rows), self.blocks, strict=True)
        return [task(_take, places)(block) for places, block in pairs if len(places)]

    def learn_schema(self, categorical_features: Any) -> Schema:
        """Learn the schema that all rows together would give."""
        columns = Schema.unsettled(self.sample, categorical_features)
        values = {}
        if columns:
            found = [task(_distinct_values, columns)(block) for block in self.blocks]
            tables = zip(columns, fold(task(_merge), found), strict=True)
            values = {column: column_of(table, 0) for column, table in tables}
        return Schema.learn(self.sample, categorical_features, values)

    def read_columns(self, schema: Schema, columns: list[int]) -> dict[int, np.ndarray]:
        """These columns of `Features.values`, whole."""
        parts = compute([task(_values, schema, columns)(b) for b in self.blocks])
        pairs = zip(columns, zip(*parts, strict=True), strict=True)
        return {column: np.concatenate(pieces) for column, pieces in pairs}


class PartitionedFeatures(Features):
    """A stand-in for X whose rows stay on the workers. `given` is only a sample."""

    def __init__(
        self, partitions: Partitions, schema: Schema | None, categorical_features: Any
    ) -> None:
        super().__init__(partitions.sample, schema, categorical_features)
        self.partitions, self.n_rows = partitions, partitions.n_rows
        self._columns: dict[int, np.ndarray] = {}

    def select(self, rows: Indices | None, columns: Indices | None = None) -> Any:
        assert rows is not None
        return Partitions(self.partitions.pieces(rows))

    def like(self, X: Partitions) -> Self:
        return type(self)(X, self.known_schema, self.categorical_features)

    def _learn(self, categorical_features: Any) -> Schema:
        return self.partitions.learn_schema(categorical_features)

    def _hash_rows(self, with_categories: bool) -> np.ndarray:
        hashes = task(_hashes, self.schema, with_categories)
        return np.concatenate(compute([hashes(b) for b in self.partitions.blocks]))

    def column(self, column: int) -> np.ndarray:
        if column not in self._columns:
            # One pass serves all the columns that the encoder is about to ask for.
            n_levels = self.schema.n_levels
            alike = np.flatnonzero(
                n_levels >= min(n_levels[column] or np.inf, FEW_LEVELS + 1)
            )
            wanted = {*alike.tolist(), *self.schema.date_columns} - set(self._columns)
            self._columns |= self.partitions.read_columns(self.schema, sorted(wanted))
        return self._columns[column]


def read_block(block: Any, schema: Schema | None) -> Features:
    """Training rows. After a warm start they may hold new levels."""
    X = Features(block, schema)
    X.has_new_as_missing = True
    return X


def _values(schema: Schema, columns: list[int], block: Any) -> list[np.ndarray]:
    values = read_block(block, schema).values
    # float32 holds the place of any level.
    return [values[:, c].astype("f4" if schema.n_levels[c] else "f8") for c in columns]


def _hashes(schema: Schema, with_categories: bool, block: Any) -> np.ndarray:
    return read_block(block, schema).row_hashes(with_categories)


def _take(places: Indices, block: Any) -> Any:
    return select(block, places, None)


def _spread(block: Any, size: int) -> Any:
    """A copy of at most `size` rows, at even steps."""
    n_rows = block.shape[0]
    return _take(np.linspace(0, n_rows - 1, min(size, n_rows), dtype=np.int32), block)


def _fingerprint(block: Any) -> int:
    rows = _spread(block, 32)
    cells = rows.data[:2048] if sparse.issparse(rows) else np.asarray(rows)[:, :64]
    return zlib.crc32(repr((block.shape, cells.tolist())).encode())


def _summarize(n_blocks: int, block: Any) -> PartitionSummary | None:
    if not block.shape[0]:
        return None
    block = Features(block).given
    size = int(np.clip(_SAMPLE_CELLS // block.shape[1], 256, 8192)) // n_blocks + 1
    n_bytes = block.nbytes if isinstance(block, np.ndarray) else sizeof(block)
    return PartitionSummary(
        block.shape[0], n_bytes, _spread(block, size), _fingerprint(block)
    )


def _same_rows(fingerprint: int, block: Any) -> Any:
    """Rows are matched to their targets by place, so they must keep it."""
    block = Features(block).given
    if _fingerprint(block) != fingerprint:
        raise ValueError(
            "X gave other rows, or another order, when it was computed again, as it "
            "may after a shuffle or a merge. Write the table to Parquet, or persist "
            "it, and take X and y from that."
        )
    return block


def _distinct_values(columns: list[int], block: Any) -> list[Any]:
    """A table of one column for each of the columns."""
    return [_distinct(rows_of(block)[:, [column]]) for column in columns]


def _merge(*found: list[Any]) -> list[Any]:
    return [_distinct(stack(list(tables))) for tables in zip(*found, strict=True)]


def _distinct(table: Any) -> Any:
    if is_frame(table):
        return table.drop_duplicates()
    if table.dtype != object:
        return np.unique(table)[:, None]
    return np.fromiter(dict.fromkeys(table[:, 0]), object)[:, None]
