"""The folds of a sample, extended to all rows of a partitioned table.

The sample is split as a table in memory would be. Any other row joins the fold of the
last sampled row of its class before it, unless it is related to a sampled row.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from .._data.features import Features
from .._data.schema import Schema
from .._sampling.folds import Folds
from .._sampling.related_rows import dates_of
from ._collections import persist, shared, task
from ._labelled_table import LabelledTable, Sample
from ._labels import Labels


class _Relation(NamedTuple):
    """The fold of each sampled date, or of each hash of a sampled row."""

    schema: Schema
    column: int | None  # of the dates
    keys: np.ndarray  # ascending
    folds: np.ndarray

    @classmethod
    def of(cls, folds: Folds, dealt: np.ndarray) -> Self | None:
        if folds.related is None:
            return None
        X = folds.data.X.readable()
        for column, seconds in dates_of(X):
            order = np.argsort(seconds)[: np.count_nonzero(~np.isnan(seconds))]
            if len(order) and (np.diff(folds.related.groups[order]) >= 0).all():
                return cls(X.schema, column, seconds[order], dealt[order])
        keys, firsts, places = np.unique(X.row_hashes(), True, True)
        # The copies of a very common row are spread over the folds.
        is_whole = np.bincount(places, dealt != dealt[firsts][places]) == 0
        return cls(X.schema, None, keys[is_whole], dealt[firsts[is_whole]])

    def apply(self, block: Any, dealt: np.ndarray) -> None:
        X = Features(block, self.schema)
        keys = X.row_hashes() if self.column is None else self._seconds(X)
        places = _preceding(self.keys, keys)
        is_related = ~np.isnan(keys)
        if self.column is None:
            is_related = self.keys[places] == keys
        dealt[is_related] = self.folds[places[is_related]]

    def _seconds(self, X: Features) -> np.ndarray:
        dates: dict[Any, np.ndarray] = dict(dates_of(X))
        return dates.get(self.column, np.full(X.n_rows, np.nan))


class TableFolds:
    def __init__(self, table: LabelledTable, sample: Sample, folds: Folds) -> None:
        """`folds` are those of the sample."""
        n_splits = len(folds.splits)
        self.table = table
        self.of_sample = np.full(
            len(sample.rows), n_splits, np.min_scalar_type(n_splits)
        )
        for fold, (_, test) in enumerate(folds.splits):
            self.of_sample[test] = fold
        pools = shared([(sample.rows[p], self.of_sample[p]) for p in folds.data.pools])
        relation = None
        if len(sample.rows) < table.n_rows:
            relation = _Relation.of(folds, self.of_sample)
        sent = shared(relation)
        parts = zip(table.X.starts, table.labels, table.X.blocks, strict=False)
        self.dealt = persist(
            [
                task(_deal, start)(pools, labels, sent, relation and block)
                for start, labels, block in parts
            ]
        )

    def training_rows(self, train: np.ndarray) -> LabelledTable:
        """The rows to fit on, in the split where those of the sample are `train`."""
        fold = np.delete(self.of_sample, train)[0]
        return self.table.where([task(np.not_equal, fold)(own) for own in self.dealt])


def _preceding(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    return np.maximum(known.searchsorted(keys, side="right") - 1, 0)


def _deal(
    first_row: int,
    pools: list[tuple[np.ndarray, np.ndarray]],
    labels: Labels,
    relation: _Relation | None,
    block: Any,
) -> np.ndarray:
    codes = labels.codes()
    dealt = np.empty(len(codes), dtype=pools[0][1].dtype)
    for code, (sampled, folds) in enumerate(pools):
        places = np.flatnonzero(codes == code)
        dealt[places] = folds[_preceding(sampled, places + first_row)]
    if relation is not None:
        relation.apply(block, dealt)
    return dealt
