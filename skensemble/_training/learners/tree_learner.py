"""Fitting members that are engine trees."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from ..._data.bins import systematic_sample
from ..._data.training_data import TrainingData, balancing_factors
from ..._engine.binning.bag_tables import BagTables
from ..._engine.binning.dataset import BinnedDataset
from ..._engine.sampling.random_draws import RandomStream, tally
from ..._engine.tree.grower import Grower
from ..._engine.tree.histogram_builder import HistogramBuilder
from ..._engine.tree.target_histograms import TargetHistogramBuilder
from ..._engine.tree.unseen_values import UnseenRouter
from ..._model.forest import Forest
from ..._sampling.bag import Bag
from ..._sampling.class_weights import pseudo_counts
from ..._typing import Floats, Indices
from .protocols import source_of
from .tree_settings import TreeSettings, count_features

_SAMPLED_ROWS = 256


@dataclass(eq=False)
class TreeLearner:
    settings: TreeSettings
    on_engine = True
    n_rounds = 1

    def trainer(self, data: TrainingData, n_columns: int) -> "TreeTrainer":
        return TreeTrainer(self.settings, data, n_columns)


def _count_tried(max_features: Any, data: TrainingData, n_columns: int) -> int:
    """The columns to try at a split. Each encoding of a category counts as one."""
    widening = data.encoded.n_columns / data.X.n_columns
    if count_features(max_features, n_columns) >= n_columns:
        return data.encoded.n_columns
    if isinstance(max_features, Integral):
        return round(int(max_features) * widening)
    return count_features(max_features, round(n_columns * widening))


def _rows_and_share(limit: float) -> tuple[float, float]:
    """Split a limit into a number of rows and a share of the rows."""
    return (limit, 0.0) if isinstance(limit, Integral) else (1, limit)


class TreeTrainer:
    """Grows trees, one bag at a time, and collects them in a `Forest`."""

    def __init__(
        self,
        settings: TreeSettings,
        data: TrainingData,
        n_columns: int,
        source: HistogramBuilder | None = None,
    ) -> None:
        self.directions, interactions = settings.check(data)
        split_rows, split_share = _rows_and_share(settings.min_samples_split)
        leaf_rows, leaf_share = _rows_and_share(settings.min_samples_leaf)
        self.grower = Grower(
            source or TargetHistogramBuilder(),
            criterion=settings.criterion,
            is_random=settings.splitter == "random",
            max_features=_count_tried(settings.max_features, data, n_columns),
            max_depth=settings.max_depth,
            max_leaves=settings.max_leaf_nodes,
            min_split_rows=split_rows,
            min_split_share=split_share,
            min_leaf_rows=leaf_rows,
            min_leaf_share=leaf_share,
            min_weight_share=settings.min_weight_fraction_leaf,
            min_decrease=settings.min_impurity_decrease,
            ccp_alpha=settings.ccp_alpha,
        )
        self.criterion = settings.criterion
        self.class_weight: Any = settings.class_weight
        if isinstance(self.class_weight, dict):
            self.class_weight = data.class_factors(self.class_weight)
        self.data = data
        self.predicted: BinnedDataset | None = None
        self.all_columns = np.arange(data.X.n_columns, dtype=np.int32)
        self.encoded_columns = np.arange(data.encoded.n_columns, dtype=np.int32)
        self.categories = _categories_behind(data)
        self.seeds: list[int] = []
        self.unseen = UnseenRouter(data.class_totals)
        if self.directions is not None:
            self._constrain(self.directions)
        if interactions is not None:
            self.grower.limit_interactions(
                *interactions.for_grower(data.X.n_columns, data.encoder),
                tries_a_share=not isinstance(settings.max_features, str | Integral),
            )

    @cached_property
    def whole(self) -> BinnedDataset:
        """The table that bags are drawn from."""
        return self.data.table()

    @cached_property
    def _bag_tables(self) -> BagTables:
        return BagTables(self.whole, self.categories)

    def expect_biased_bags(self, weights: Floats | None = None) -> None:
        """Route unseen values by a sample of all rows, and not by the bag's rows.

        `weights` say how many rows of the data each row of `whole` stands for.
        """
        data, n_rows = self.data, len(self.whole)
        weights = data.observed.weights if weights is None else weights
        pool = np.arange(n_rows, dtype=np.int32)
        rows, counts = tally([systematic_sample(pool, weights, _SAMPLED_ROWS)], n_rows)
        table = self.table_of(data, Bag(rows, counts, _SAMPLED_ROWS), lasts=True)
        self.unseen.use_real_rows(table, counts)

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
        self.grow(bag, stream.seed(), columns)
        return bag

    def grow(self, bag: Bag, seed: int, columns: Indices | None = None) -> None:
        data, bag = source_of(bag, self.data)
        weights = bag.weights
        if self.class_weight is not None:
            weights = weights * self.class_factors(data.targets[bag.origins()], bag)
        self.smooth_leaves(data, bag)
        self.grow_on(self.table_of(data, bag), weights, seed, columns, bag.size)

    def grow_on(
        self,
        table: BinnedDataset,
        weights: Floats | None,
        seed: int,
        columns: Indices | None,
        size: int,
    ) -> None:
        columns = self.all_columns if columns is None else columns
        encoder = self.data.encoder
        if encoder is not None and (encoder.statistics or encoder.derived):
            is_all = columns is self.all_columns
            columns = self.encoded_columns if is_all else encoder.columns_of(columns)
            # Rows that a sampler made are in no fold, so their target statistics would
            # leak the target. Leave those columns out.
            if not table.shares_bins(self.whole):
                others = columns[~np.isin(columns, encoder.statistics)]
                columns = others if len(others) else columns
        self.grower.grow(table, weights, seed, columns, size, self.unseen)
        self.seeds.append(seed)

    def _constrain(self, directions: np.ndarray) -> None:
        """Constraints refer to the user's columns, whichever of them a tree sees."""
        n_encodings = self.data.encoded.n_columns - len(directions)
        self.grower.constrain(np.pad(directions, (0, n_encodings)))
        if (encoder := self.data.encoder) is not None:
            # The parts of a date, such as its weekday, do not rise with it.
            parts = [j for j in encoder.derived if directions[encoder.sources[j]]]
            self.encoded_columns = np.delete(self.encoded_columns, parts)

    def smooth_leaves(self, data: TrainingData, bag: Bag) -> None:
        """Give leaves pseudo-counts, so that class weights also change pure leaves."""
        # If the bootstrap drew by the class weights, they have been applied already.
        shared = self.data.leaf_class_weight if bag.is_weighted else None
        given = [weight for weight in (shared, self.class_weight) if weight is not None]
        if not given:
            self.grower.writer.smooth_leaves((), ())
            return
        sizes = np.bincount(data.targets[bag.origins()], bag.repeats(), data.n_outputs)
        balancing = balancing_factors(sizes) * (sizes > 0)
        factors = np.ones(data.n_outputs)
        for weight in given:
            factors *= balancing if isinstance(weight, str) else weight
        self.grower.writer.smooth_leaves(*pseudo_counts(factors))

    def table_of(
        self, data: TrainingData, bag: Bag, lasts: bool = False
    ) -> BinnedDataset:
        """The bag's rows. Unless the table `lasts`, the next one overwrites it."""
        whole = self.whole if data is self.data else data.table()
        if len(bag.rows) == data.n_rows and bag.synthetic is None:
            return whole
        if data.X.is_sparse:
            return data.sparse_table(bag.rows, bag.synthetic)
        if lasts or data is not self.data:
            return BagTables(whole, self.categories).take(bag.rows, bag.synthetic)
        return self._bag_tables.take(bag.rows, bag.synthetic)

    def class_factors(self, labels: Indices, bag: Bag) -> Floats:
        """The class weight of each row in the bag. "balanced" refers to the bag."""
        if isinstance(self.class_weight, str):
            return balancing_factors(np.bincount(labels, bag.repeats()))[labels]
        factors = self.class_weight[labels]
        # If all of the bag's classes have weight 0, grow an unweighted tree.
        return factors if factors.any() else factors + 1

    def predict_only(self, rows: Indices) -> None:
        """From now on, `last_outputs` is for these ascending rows."""
        bag = Bag(rows, np.empty(0), len(rows))
        self.predicted = self.table_of(self.data, bag, lasts=True)

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        return self.outputs_on(self.predicted or self.whole)

    def outputs_on(self, table: BinnedDataset) -> tuple[Indices, Floats]:
        return self.grower.leaves(table), self.grower.writer.last_values()

    def drop_last(self) -> None:
        self.grower.writer.drop_last()
        self.seeds.pop()

    def finish(self) -> Forest:
        seeds, self.seeds = np.array(self.seeds, dtype=np.uint32), []
        n_classes = 0 if self.data.classes is None else self.data.n_outputs
        arrays = self.grower.writer.take_arrays()
        n_columns, encoder = self.data.encoded.n_columns, self.data.encoder
        return Forest(
            n_columns, n_classes, self.criterion, seeds, **arrays, encoder=encoder
        )


def _categories_behind(data: TrainingData) -> Indices:
    """For each encoded column, its categorical source column, or -1.

    SMOTE copies all columns of one source from the same parent. A category that is
    encoded only by its codes is interpolated instead: its levels showed no lasting
    effect, and copies of a rare row's level would suggest one.
    """
    is_category = data.encoded.schema.n_levels > 0
    sources = np.arange(len(is_category), dtype=np.int32)
    if (encoder := data.encoder) is not None:
        sources = encoder.sources
        is_category |= np.isin(sources, sources[encoder.statistics])
    return np.where(is_category, sources, np.int32(-1))
