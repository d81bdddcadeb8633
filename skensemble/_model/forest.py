"""Engine trees as they are stored: one set of arrays for all of them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._data.encoder import Encoder
from .._data.features import Features
from .._engine.common.routing import CATEGORICAL
from .._engine.predict import batch_predictor
from .._engine.predict.check_trees import are_valid_offsets, find_corruption
from .._engine.predict.traversal import ForestPredictor
from .._parallel import map_threads
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .batch_plan import BatchPlan

_MIN_ROWS_FOR_PLAN = 200
_MIN_WORK_PER_THREAD = 200_000  # rows times trees


@stored_as("forest", counts=("columns", "leaf_rows", "leaf_weights", "leaf_impurities"))
@dataclass(eq=False)
class Forest:
    """Many trees in concatenated arrays.

    Tree t owns the splits from `starts[t]` to `starts[t + 1]`, and has one more leaf
    than splits. A child c is split c of its tree if c >= 0, and leaf ~c otherwise.
    Split 0 is the root, and a split comes before its children.
    """

    n_columns: int
    n_classes: int  # 0 in regression
    criterion: str
    seeds: np.ndarray
    starts: np.ndarray

    columns: Indices
    thresholds: Floats  # `value <= threshold` goes left
    flags: np.ndarray  # MISSING_LEFT and CATEGORICAL, of `_engine.common.routing`
    children: Indices
    gains: Floats  # the decrease in weight times impurity

    # For a categorical split, `thresholds` holds the offset of its level set among
    # those of its tree. A set is its size, followed by the levels that go opposite to
    # the missing values. The level after a column's last stands for any new one.
    level_starts: np.ndarray
    level_sets: Indices

    values: Floats  # class shares, or targets; of two classes, only the second
    leaf_rows: Indices
    leaf_weights: Floats
    leaf_impurities: Floats  # empty in classification, where `values` implies it

    # With an encoder, `columns` and `n_columns` refer to its output, and not to X.
    encoder: Encoder | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def check(self) -> None:
        """Validate a loaded forest, because traversal has no bounds checks."""
        n_splits = len(self.columns)
        require(
            self.starts.ndim == 1 and are_valid_offsets(self.starts, n_splits),
            "the trees overlap",
        )
        n_leaves = n_splits + len(self)
        width = 1 if self.n_classes == 2 else self.n_classes or self.values.shape[-1]
        require(
            self.columns.shape == self.thresholds.shape == (n_splits,)
            and self.flags.shape == self.gains.shape == (n_splits,)
            and self.children.shape == (n_splits, 2)
            and self.values.shape == (n_leaves, max(width, 1))
            and self.leaf_rows.shape == self.leaf_weights.shape == (n_leaves,),
            "the arrays of its trees differ in length",
        )
        require(
            self.level_starts.shape == self.starts.shape
            and are_valid_offsets(self.level_starts, len(self.level_sets)),
            "level sets are missing",
        )
        require(
            self.encoder is None or len(self.encoder.sources) == self.n_columns,
            "its encodings do not match its columns",
        )
        fault = find_corruption(self)
        require(fault is None, str(fault))

    @property
    def n_inputs(self) -> int:
        """The number of columns of X."""
        return self.n_columns if self.encoder is None else self.encoder.n_inputs

    @property
    def inputs(self) -> Indices:
        """The column of X behind each split; of a combination, the first."""
        encoder = self.encoder
        return self.columns if encoder is None else encoder.sources[self.columns]

    @cached_property
    def used_inputs(self) -> Indices:
        """The columns of X that have a split."""
        return np.flatnonzero(self.by_input(np.ones(len(self.columns)))).astype(
            np.int32
        )

    def by_input(self, amounts: Floats) -> Floats:
        """Sum an amount for each split by the columns of X behind it."""
        totals: Any = np.bincount(self.columns, amounts, self.n_columns)
        return totals if self.encoder is None else self.encoder.by_input(totals)

    def encoded(self, X: Features) -> Features:
        """X as the splits read it, after any encoding."""
        return X if self.encoder is None else self.encoder.transform(X)

    def levels_of(self, split: int) -> Indices | None:
        """In a single tree, the level set of a split, or None if it is numeric."""
        if not self.flags[split] & CATEGORICAL:
            return None
        first = int(self.thresholds[split]) + 1
        return self.level_sets[first : first + self.level_sets[first - 1]]

    def listed_levels(self, splits: np.ndarray) -> tuple[Indices, Indices]:
        """The concatenated level sets of some categorical splits, and their sizes."""
        trees = np.searchsorted(self.starts, splits, side="right") - 1
        firsts = self.level_starts[trees] + self.thresholds[splits].astype(np.int64)
        counts = self.level_sets[firsts]
        steps = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        return self.level_sets[firsts.repeat(counts) + 1 + steps], counts

    def __getstate__(self) -> dict[str, object]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        if len({part.encoder and part.encoder.key for part in parts}) > 1:
            parts = cls._with_one_encoder(parts)
        joined: dict[str, Any] = parts[0].__getstate__()
        for name, value in joined.items():
            each = [getattr(part, name) for part in parts]
            if name.endswith("starts"):
                joined[name] = np.concatenate([[0], *map(np.diff, each)]).cumsum()
            elif isinstance(value, np.ndarray):
                joined[name] = np.concatenate(each)
        return cls(**joined)

    @classmethod
    def _with_one_encoder(cls, parts: list[Self]) -> list[Self]:
        """Merge the encoders of several fits, as after a warm start on other rows."""
        own = [part.encoder or Encoder.identity(part.n_columns) for part in parts]
        encoder, positions = Encoder.union(own)
        n_columns = len(encoder.sources)
        return [
            replace(
                part, n_columns=n_columns, columns=to[part.columns], encoder=encoder
            )
            for part, to in zip(parts, positions, strict=True)
        ]

    def _leaves_of(self, tree: int) -> slice:
        return slice(self.starts[tree] + tree, self.starts[tree + 1] + tree + 1)

    def on_columns(self, columns: Indices | None) -> Self:
        """The same trees, for a table of the given ascending columns alone."""
        if columns is None:
            return self
        encoder = self.encoder
        if encoder is not None:
            encoder, columns = encoder.on_inputs(columns)
        positions = np.searchsorted(columns, self.columns).astype(np.int32)
        require(
            (positions < len(columns)).all(), "a tree reads a column outside its own"
        )
        return replace(self, n_columns=len(columns), columns=positions, encoder=encoder)

    def member(self, tree: int, columns: Indices | None = None) -> Self:
        splits, leaves = slice(*self.starts[tree : tree + 2]), self._leaves_of(tree)
        used = self.columns[splits]
        level_sets = self.level_sets[slice(*self.level_starts[tree : tree + 2])]
        return type(self)(
            self.n_columns,
            self.n_classes,
            self.criterion,
            self.seeds[tree : tree + 1],
            np.array([0, len(used)], dtype=np.int64),
            used,
            self.thresholds[splits],
            self.flags[splits],
            self.children[splits],
            self.gains[splits],
            np.array([0, len(level_sets)], dtype=np.int64),
            level_sets,
            self.values[leaves],
            self.leaf_rows[leaves],
            self.leaf_weights[leaves],
            self.leaf_impurities[leaves],
            self.encoder,
        ).on_columns(columns)

    def first(self, n_trees: int) -> Self:
        """The first trees, as views of the same arrays."""
        n_splits = self.starts[n_trees]
        of_splits = "columns", "thresholds", "flags", "children", "gains"
        of_leaves = "values", "leaf_rows", "leaf_weights", "leaf_impurities"
        sizes = {
            "seeds": n_trees,
            "starts": n_trees + 1,
            "level_starts": n_trees + 1,
            "level_sets": self.level_starts[n_trees],
            **dict.fromkeys(of_splits, n_splits),
            **dict.fromkeys(of_leaves, n_splits + n_trees),
        }
        return replace(self, **{n: getattr(self, n)[:end] for n, end in sizes.items()})

    @cached_property
    def predictor(self) -> ForestPredictor:
        return ForestPredictor(self)

    def leaves(self, tree: int, X: Features, rows: Indices | None = None) -> Indices:
        rows = X.all_rows if rows is None else rows
        return self.predictor.leaves(self.encoded(X).matrix, rows, tree)

    def widen(self, values: Floats, total: Any = 1.0) -> Floats:
        """For two classes, restore the first as `total` minus the stored second."""
        if self.n_classes != 2:
            return values
        return np.concatenate([np.maximum(total - values, 0), values], axis=1)

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        values = self.values[self._leaves_of(member)]
        return self.widen(values.take(self.leaves(member, X, rows), axis=0))

    def vote(self, member: int, X: Features) -> Floats:
        return one_hot(self.output(member, X).argmax(axis=1), self.n_classes)

    @cached_property
    def _votes(self) -> Floats:
        votes = one_hot(self.widen(self.values).argmax(axis=1), self.n_classes)
        return votes[:, 1:].copy() if self.n_classes == 2 else votes

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        weights = np.ones(len(self)) if weights is None else weights
        totals = np.zeros((X.n_rows, self.values.shape[1]))
        self.add_to(totals, X, weights, votes, n_threads)
        # cumsum adds in the kernel's order, so an absent class gets exactly 0.
        return self.widen(totals, weights.cumsum()[-1])

    def add_to(
        self,
        totals: Floats,
        X: Features,
        weights: Floats,
        votes: bool = False,
        n_threads: int = 1,
        skipped: np.ndarray | None = None,
    ) -> None:
        """Add each tree's weighted leaf values to `totals`.

        If `totals` is wider than a leaf, the trees cycle through its columns. `skipped`
        has a row of little-endian bits per tree, set for the rows of X to leave out.
        """
        X = self.encoded(X)
        values, matrix = self._votes if votes else self.values, X.matrix
        if X.n_rows < _MIN_ROWS_FOR_PLAN:
            self.predictor.add_values(
                matrix, 0, X.n_rows, values, weights, totals, skipped
            )
            return
        kernel: Any = partial(self.predictor.add_values, matrix)
        # Building a plan costs about as much as a few traversal steps per split.
        if 4 * X.n_rows * len(self) >= len(self.columns) and self._plan.pays_for(X):
            kernel = partial(
                batch_predictor.add_values, self._plan, matrix, X.has_missing
            )

        def add(bounds: tuple[int, int]) -> None:
            kernel(*bounds, values, weights, totals, skipped)

        n_threads = min(
            n_threads, X.n_rows * len(self) // _MIN_WORK_PER_THREAD, X.n_rows
        )
        if n_threads <= 1:
            add((0, X.n_rows))
            return
        bounds = np.linspace(0, X.n_rows, n_threads + 1).astype(int)
        list(map_threads(add, zip(pairwise(bounds)), n_threads))

    @cached_property
    def _plan(self) -> BatchPlan:
        return BatchPlan(self)

    def out_of_bag_total(
        self, X: Features, seen: np.ndarray, n_unseen: Floats
    ) -> Floats:
        """The out-of-bag `total`: each tree skips the rows set in its `seen` bits."""
        totals = np.zeros((X.n_rows, self.values.shape[1]))
        self.add_to(totals, X, np.ones(len(self)), skipped=seen)
        return self.widen(totals, n_unseen[:, None])

    def importances(self, weights: Floats | None = None) -> Floats:
        """The mean over the trees of each column's share in the tree's gain."""
        trees = np.repeat(np.arange(len(self)), np.diff(self.starts))
        tree_gains = np.bincount(trees, self.gains, len(self))
        shares = self.gains / np.where(tree_gains > 0, tree_gains, 1)[trees]
        if weights is not None:
            shares = shares * weights[trees]
        return to_shares(self.by_input(shares))


def one_hot(codes: np.ndarray, n_classes: int) -> Floats:
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


def to_shares(amounts: np.ndarray) -> Floats:
    total = amounts.sum()
    return amounts / total if total > 0 else amounts.astype(np.float64)
