"""The training data of a booster, with its rows binned on the workers."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.bins import MAX_BINS, Bins, sampled_rows
from .._data.encoder import Encoder
from .._data.features import Features, select
from .._data.level_folds import Observed
from .._data.level_statistics import (
    FOR_ENSEMBLES,
    LevelLimits,
    learn_encoder,
    out_of_fold,
)
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._engine.binning.column_major import transpose
from .._engine.common.thread_pool import ThreadPool
from .._sampling.folds import Folds
from .._training.auto_settings import LARGE_TABLE
from .._training.early_stopping import ValidationSet, take_last_split
from ._collections import Sized, persist, shared, task
from ._encoding import RowReader
from ._folds import TableFolds
from ._labelled_table import LabelledTable, spread
from ._labels import Labels
from ._partition_bins import BinSample, SampleBins, boundary_table, join_boundaries
from ._partitions import PartitionedFeatures

# For a row that the encoder learns from: its target, weight and hashes, and a category.
_BYTES_BESIDE_CATEGORIES, _BYTES_OF_A_CATEGORY = 32, 4
_TARGETS_FOR_SETTINGS = 10**6


@dataclass(eq=False)
class BinnedRows(Sized):
    """All that a worker keeps of a partition."""

    by_column: np.ndarray
    labels: Labels
    boundaries: Any  # its `boundary_table`


class PartitionedData(TrainingData):
    """The sizes, totals, encoder and bins of a table that is not in memory.

    X, the targets and the weights are stand-ins, with one row for each class, or with
    the least and the largest target.

    Attributes
    ----------
    parts : list of delayed BinnedRows
    sent_bins : delayed Bins
    bin_sample : Sample
        The rows that the bins were found from, with `encoded` as their X.
    """

    def __init__(self, table: LabelledTable, schema: Schema, max_bytes: int) -> None:
        y = table.target_range if table.classes is None else table.classes
        rows = select(table.X.sample, np.zeros(len(y), dtype=np.int32), None)
        super().__init__(Features(rows, schema), y, None, table.classes is not None)
        if table.is_weighted:
            self.weights = np.full(len(y), table.weight_range[1])
            self.observed = Observed(self.targets, self.weights)
        self.max_bytes = max_bytes
        self.set_fingerprint(table.X.fingerprint)
        self._use(table)

    def _use(self, table: LabelledTable) -> None:
        self.rows, self.n_rows, self.class_sizes = (
            table,
            table.n_rows,
            table.class_sizes,
        )
        self.pools = [_Ranks(size) for size in table.class_sizes]  # type: ignore[misc]
        self.class_totals = None if table.classes is None else table.class_totals

    def stand_in(self) -> tuple[Features, np.ndarray]:
        """Some real rows of X, with a y that has each class or both extremes."""
        sample = self.rows.X.sample
        size = max(sample.shape[0], len(self.y))
        rows = np.resize(np.arange(sample.shape[0], dtype=np.int32), size)
        return self.X.like(select(sample, rows, None)), np.resize(self.y, size)

    def totals(self) -> np.ndarray:
        """The weight of each class, or in regression of all rows."""
        if self.observed.weights is None:
            return self.class_sizes.astype(np.float64)
        return self.rows.class_totals

    def drop_constant_weights(self) -> None:
        if not np.ptp(self.rows.weight_range):
            super().drop_constant_weights()
            self.class_totals = None if self.classes is None else self.totals()

    def for_regressors(self, y: np.ndarray | None = None) -> TrainingData:
        return super().for_regressors(np.zeros(len(self.y)))

    def sample_for_settings(self) -> TrainingData:
        """Rows that tell what "auto" stands for in gradient boosting."""
        table = self.rows
        if self.classes is None:
            other = copy(self)
            other.targets = self._evenly(_TARGETS_FOR_SETTINGS)[1].fetch()[0][:, None]
            return other
        if self.n_rows >= LARGE_TABLE:  # Only its size is looked at.
            return self
        whole = table.sample(self.n_rows)
        return TrainingData(self.X.like(whole.X), table.y_of(whole.targets), None, True)

    def _evenly(self, size: int) -> tuple[np.ndarray, LabelledTable]:
        """At most so many rows, whatever their class and weight, and their table."""
        table = self.rows
        rows = np.unique(spread(table.n_rows, min(size, table.n_rows))).astype(np.int32)
        return rows, table if len(rows) == table.n_rows else table.at(rows)

    def hold_out(self, fraction: Any, groups: None, seed: int) -> ValidationSet:
        """Leave out a share of all rows. Those in a bounded sample are scored."""
        table = self.rows
        sample = table.sample_within(self.max_bytes)
        y, classify = table.y_of(sample.targets), self.classes is not None
        data = TrainingData(self.X.like(sample.X), y, sample.weights, classify)
        folds = Folds(data, fraction, groups, seed, "validation_fraction")
        of_table, (train, _) = TableFolds(table, sample, folds), folds.splits[-1]
        held = take_last_split(folds)
        self._use(of_table.training_rows(train))
        return held._replace(description=held.description + table.note_on(sample))

    def make_bins(
        self,
        max_bins: int = MAX_BINS,
        n_threads: int = 1,
        level_limits: LevelLimits | None = None,
        is_column_major: bool = True,
    ) -> None:
        """Find the bins that all rows in memory would get, and bin the partitions."""
        table = self.rows
        self.encoder, known, statistics = self._encode(level_limits or FOR_ENSEMBLES)
        reader = RowReader(self.X.schema, self.encoder)
        n_columns = len(self.encoder.sources) if self.encoder else self.X.n_columns
        pools: Any = [_Ranks(units) for units in table.units.sum(axis=0)]
        drawn = table.take(np.split(sampled_rows(pools, None, n_columns), len(pools)))
        _, among, own = np.intersect1d(known, drawn.rows, True, True)
        self.encoded = reader.encoded(drawn.X, statistics[among], own.astype(np.int32))
        self.bin_sample = drawn
        places = np.arange(len(drawn.rows)).repeat(drawn.counts)
        if self.classes is not None:
            places = places[np.argsort(drawn.targets[places], kind="stable")]
        sample = BinSample.of(self.encoded, places, len(pools), reader, max_bins)

        sent, by_partition = shared(sample), table.X.split(known)
        ends = np.cumsum([len(rows) for rows in by_partition])[:-1]
        each = np.split(statistics, ends), by_partition, table.labels, table.X.blocks

        def bin_partitions(bins: Any) -> None:
            self.parts: list[Any] = []  # so that no worker holds the codes twice
            self.parts = persist(
                [
                    task(_bin, values, rows)(sent, bins, labels, block)
                    for values, rows, labels, block in zip(*each, strict=True)
                ]
            )

        # The first edges nearly always give the final codes, which saves a pass over X.
        first = SampleBins(sample)
        bin_partitions(shared(first))
        self.bins, limits = join_boundaries(
            sample, sent, [task(_boundaries)(part) for part in self.parts]
        )
        (self.sent_bins,) = persist([task(_same)(shared(self.bins))])
        if (first.of_rows(limits).codes != self.bins.of_rows(limits).codes).any():
            bin_partitions(self.sent_bins)

    def _encode(
        self, limits: LevelLimits
    ) -> tuple[Encoder | None, np.ndarray, np.ndarray]:
        """The encoder, the rows that it learnt from, and their out-of-fold statistics.

        Other rows get the statistics of new rows. So the sample is the same share of
        each class, or the kind of statistic would give the class away.
        """
        schema = self.X.schema
        nothing = None, np.empty(0, dtype=np.int32), np.empty((0, 0))
        if schema.n_levels.max() <= limits.unchecked:
            return nothing
        n_bytes = _BYTES_OF_A_CATEGORY * np.count_nonzero(schema.n_levels)
        size = max(self.max_bytes // int(_BYTES_BESIDE_CATEGORIES + n_bytes), 2)
        rows, part = self._evenly(size)
        y, weights = part.fetch()
        targets = y[:, None]
        if self.classes is not None:
            targets = self.classes.searchsorted(y).astype(np.int32)
        observed = Observed(targets, None if self.observed.weights is None else weights)
        X = PartitionedFeatures(part.X, schema, None)
        if (encoder := learn_encoder(X, observed, limits)) is None:
            return nothing
        return encoder, rows, out_of_fold(encoder, X, observed)


class _Ranks:
    """A pool of the numbers below `size`, which takes no memory."""

    def __init__(self, size: int) -> None:
        self.size = int(size)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        return places


def _bin(
    statistics: np.ndarray,
    rows: np.ndarray,
    sample: BinSample,
    bins: Bins,
    labels: Labels,
    block: Any,
) -> BinnedRows:
    X = sample.reader.encoded(block, statistics, rows)
    bins = bins.of_rows(X)
    by_column = transpose(ThreadPool(), bins.codes)
    return BinnedRows(by_column, labels, boundary_table(sample, bins, X.values))


def _boundaries(part: BinnedRows) -> Any:
    return part.boundaries


def _same(bins: Bins) -> Bins:
    return bins
