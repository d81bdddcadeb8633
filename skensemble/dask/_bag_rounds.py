"""Boosting rounds that each grow a tree on a bag of binned rows from the workers."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.bins import Bins
from .._engine.binning.column_major import take_rows, transpose
from .._engine.binning.dataset import BinnedDataset
from .._engine.boosting.binned_predictor import add_trees
from .._engine.common.matrix import Matrix
from .._engine.common.routing import CATEGORICAL
from .._engine.common.thread_pool import ThreadPool
from .._engine.sampling.random_draws import RandomStream
from .._model.forest import Forest
from .._sampling.bag import Bag, Sampler
from .._sampling.class_sampler import ClassSampler
from .._training.learners.tree_learner import TreeLearner
from .._training.working_set import table_of_codes
from .._typing import Floats, Indices
from ._labelled_table import find_ranks
from ._partitioned_data import BinnedRows, PartitionedData

_BYTES_BESIDE_CODES = 32  # a row's index, count, class and weights


class BagRows(NamedTuple):
    """Distinct rows, in their order in the table."""

    rows: np.ndarray  # in the user's X
    counts: np.ndarray
    by_column: np.ndarray
    labels: np.ndarray
    weights: Floats  # the user's

    @classmethod
    def of(
        cls, part: BinnedRows, offset: int, groups: np.ndarray, ranks: dict[int, Any]
    ) -> tuple[Self, Indices]:
        """The rows at these ranks of the groups, and their places in the partition."""
        labels, (places, counts) = part.labels, find_ranks(groups, ranks)
        rows = (labels.origins(places) + offset).astype(np.int32)
        codes = take_rows(ThreadPool(), part.by_column, places)
        known = labels.targets[places], labels.weights_of(places)
        return cls(rows, counts, codes, *known), places

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*(np.concatenate(p, axis=-1) for p in zip(*parts, strict=True)))


class BagRounds(Sampler):
    """The boosting loop's trainer. A subclass adds its rule and sampler.

    The model keeps the rows of the bags, since it has no labels to draw them from.
    """

    weights: Any = None  # They are on the workers.

    def __init__(
        self, data: PartitionedData, member: TreeLearner, plan: ClassSampler, seed: int
    ) -> None:
        no_sampler: Any = None
        super().__init__(no_sampler)
        self.data, self.plan, self.seed = data, plan, seed
        self._check_size()
        data.make_bins()
        self.bins, self.own = _as_exact(data.bins), copy(data)
        self.grower = member.trainer(self.own, data.X.n_columns)
        self.trees: list[Forest] = []
        self.offsets = data.rows.offsets.tolist()

    def _check_size(self) -> None:
        n_rows = sum(self.plan.drawn_sizes())
        n_bytes = n_rows * (self.data.X.n_columns + _BYTES_BESIDE_CODES)
        if n_bytes > self.data.max_bytes:
            raise ValueError(
                f"A bag has {n_rows} rows in {n_bytes} bytes, but max_bytes is "
                f"{self.data.max_bytes}. Raise it, or give sampling_strategy a dict of "
                "smaller sizes."
            )

    def use_rows(self, codes: np.ndarray, labels: np.ndarray, weights: Any) -> None:
        """Grow the next tree on these rows."""
        own, n_rows = self.own, len(codes)
        own.targets, own.n_rows = labels.astype(np.int32), n_rows
        values = Matrix(np.broadcast_to(0.0, codes.shape))
        self.grower.whole = BinnedDataset(
            values, self.bins, codes, own.targets, own.n_outputs, n_rows, weights
        )

    def bag_of(self, drawn: BagRows, weights: Floats | None) -> Bag:
        """`weights` are those of one copy of each row."""
        self.drawn, counts = drawn, drawn.counts.astype(np.float64)
        given = None if self.data.observed.weights is None else drawn.weights
        self.use_rows(transpose(ThreadPool(), drawn.by_column), drawn.labels, given)
        rows = np.arange(len(counts), dtype=np.int32)
        totals = counts if weights is None else counts * weights
        return Bag(rows, totals, int(counts.sum()), counts, weights is not None)

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
        self.grower.fit(bag, stream)
        self.last = _on_edges(self.grower.finish(), self.bins)
        self.trees.append(self.last)
        return bag._replace(rows=self.drawn.rows)

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        """The leaves are found on the workers."""
        return np.empty(0, dtype=np.int32), self.last.values

    def drop_last(self) -> None:
        self.trees.pop()

    def finish(self) -> Forest:
        trees, self.trees = Forest.join(self.trees), []
        return trees

    def numbered_leaves(self) -> Forest:
        """The last tree as `write_leaves` takes it."""
        numbers = np.arange(len(self.last.values), dtype=np.float64)[:, None]
        return replace(self.last, values=numbers, encoder=None)


def write_leaves(numbered: Forest, bins: Bins, part: BinnedRows, out: Floats) -> None:
    """`out` is the array of a new state, which saves a temporary one."""
    out[:] = 0
    table = table_of_codes(bins, part.by_column, None)
    add_trees(ThreadPool(), numbered, 1.0, table, out[None])


def draw_ranks(
    generator: np.random.Generator, n_rows: int, size: int, replace: bool
) -> np.ndarray:
    return np.sort(generator.choice(n_rows, size, replace, shuffle=False))


def _as_exact(bins: Bins) -> Bins:
    """Bins that each hold one value, so that no tree looks for raw ones."""
    exact, is_used = copy(bins), bins.lowest <= bins.highest
    exact.lowest, exact.highest = bins.lowest.copy(), bins.highest.copy()
    low, high = bins.lowest[is_used], bins.highest[is_used]
    middles = (low / 2 + high / 2).clip(low, high)
    exact.lowest[is_used] = exact.highest[is_used] = middles
    exact.is_exact = np.ones_like(bins.is_exact)
    return exact


def _on_edges(tree: Forest, exact: Bins) -> Forest:
    """Move each threshold to a bin edge, so that values go where their codes went."""
    thresholds, is_numeric = tree.thresholds.copy(), tree.flags & CATEGORICAL == 0
    for column in np.unique(tree.columns[is_numeric]).tolist():
        own = np.arange(*exact.starts[column : column + 2])
        own = own[exact.lowest[own] == exact.highest[own]]
        splits = is_numeric & (tree.columns == column)
        n_left = exact.lowest[own].searchsorted(thresholds[splits], side="right")
        thresholds[splits] = exact.edges[own[n_left - 1]]
    return replace(tree, thresholds=thresholds)
