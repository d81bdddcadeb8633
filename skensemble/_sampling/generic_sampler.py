"""Samplers from imbalanced-learn, or anything else with `fit_resample`."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from .._data.containers import as_pandas, from_pandas
from .._data.features import select
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream, tally
from .._typing import Floats, Indices
from .bag import Bag, Sampler
from .class_sampler import ClassSampler
from .plans import all_rows
from .row_matching import RowFinder, are_same_rows
from .schedule import progress
from .seeding import seeded_clone
from .small_classes import adapt_to_small_classes


def with_strategy(sampler: Any, strategy: Any) -> Any:
    """A copy that keeps its own `sampling_strategy`, unless the ensemble's is set."""
    copy = clone(sampler)
    return copy if strategy == "auto" else copy.set_params(sampling_strategy=strategy)


class GenericSampler(Sampler):
    """Passes the rows that `class_sampler` drew to a copy of the user's sampler.

    With `n_scheduled`, its effect grows from none to full over that many members.
    """

    on_engine = False
    is_replayable = True  # It marks the bags whose rows the user's sampler picked.

    def __init__(
        self,
        data: TrainingData,
        class_sampler: ClassSampler,
        template: Any,
        n_scheduled: int | None = None,
    ) -> None:
        super().__init__(class_sampler)
        self.data, self.template, self.n_scheduled = data, template, n_scheduled

    @cached_property
    def _finder(self) -> RowFinder:
        return RowFinder(self.data)

    def bag_sizes(self) -> np.ndarray:
        """The rows of each class in a bag after any schedule, from a trial draw."""
        bag = self.draw(
            RandomStream(0), (self.n_scheduled or 1) - 1, np.ones(self.data.n_rows)
        )
        labels, weights = bag.labels_and_weights(self.data.targets)
        return np.bincount(labels, weights, self.data.n_outputs)

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        share = progress(index, self.n_scheduled or 1)
        bag, has_row_weights = (
            self.class_sampler.draw(stream, index, row_weights),
            row_weights is not None,
        )
        try:
            return self._resample(bag, stream, share, has_row_weights)
        except (RuntimeError, ValueError):
            if not self.class_sampler.is_random:
                raise
        # A sampler may fail on an unlucky draw, such as copies of one rare row.
        whole = all_rows(self.data.n_rows, self.data.weights).draw(
            stream, index, row_weights
        )
        # The first draw used up the sample weights, so now the new rows must carry
        # them.
        weighs_new_rows = has_row_weights or (whole.is_weighted and not bag.is_weighted)
        whole = self._resample(whole, stream, share, weighs_new_rows)
        return whole._replace(is_adaptive=True)

    def _resample(
        self, bag: Bag, stream: RandomStream, share: float, weighs_new_rows: bool
    ) -> Bag:
        repeats = bag.repeats()
        rows = np.repeat(bag.rows, repeats)
        sampler = seeded_clone(self.template, stream)
        each = np.repeat(bag.weights / repeats, repeats)
        if (places := adapt_to_small_classes(sampler, self.data.y[rows])) is not None:
            rows, each = rows[places], each[places]
        given = self.data.X.select(rows)
        table = as_pandas(given)
        # SMOTENC and SMOTEN need arrays from their encoders.
        with config_context(transform_output="default"):
            X, y = sampler.fit_resample(table, self.data.y[rows])

        # A sampler may change the rows that it picks, as `shrinkage` does.
        picks: Any = np.asarray(getattr(sampler, "sample_indices_", ()), dtype=np.intp)
        has_picks = len(picks) == len(y)
        if (
            has_picks
            and np.array_equal(self.data.y[rows[picks]], y)
            and are_same_rows(select(table, picks, None), X)
        ):
            if share < 1:
                picks = _part_way(np.bincount(picks, None, len(rows)), share, stream)
            chosen, counts = tally([rows[picks]], self.data.n_rows)
            each = (bag.weights / repeats)[np.searchsorted(bag.rows, chosen)]
            return Bag(
                chosen,
                counts * each,
                len(picks),
                counts,
                bag.is_weighted,
                is_adaptive=True,
            )
        keeps_weights = bag.is_weighted and not weighs_new_rows
        if keeps_weights and not has_picks:
            raise ValueError(
                f"{type(sampler).__name__} makes new rows, which have no sample_weight."
                " Set bootstrap=True to draw rows by their weights first."
            )
        # Made first, since it learns the schema that the new rows must share.
        finder = self._finder if share < 1 or weighs_new_rows else None
        X = from_pandas(X, like=given)
        made = self.data.resampled(X, y)
        kept: Any = slice(None)
        if finder and share < 1:
            kept = self._thin(finder.is_real(made), len(rows), share, stream)
            made = self.data.resampled(select(X, kept, None), made.y[kept])
        if keeps_weights:
            made.set_weights(each[picks][kept])
        elif finder and weighs_new_rows:
            made.set_weights(finder.weights(made, rows, each))
        return bag._replace(replacement=made)

    def _thin(
        self, is_real: np.ndarray, n_given: int, share: float, stream: RandomStream
    ) -> Indices:
        """The places of all real rows, and of a share of the new ones."""
        if is_real.sum() < n_given:
            raise ValueError(
                f"{type(self.template).__name__} both makes rows and drops rows, so it "
                "cannot be applied in part. Set balancing_schedule='uniform'."
            )
        new = _some(np.flatnonzero(~is_real), share, stream)
        return np.concatenate([np.flatnonzero(is_real), new], dtype=np.int32)


def _some(places: np.ndarray, share: float, stream: RandomStream) -> Indices:
    return stream.draw(places.astype(np.int32), round(share * len(places)), False)


def _part_way(counts: np.ndarray, share: float, stream: RandomStream) -> Indices:
    """Row indices with only a share of the repeats and removals in `counts`."""
    repeats = np.repeat(np.arange(len(counts)), np.maximum(counts - 1, 0))
    restored = _some(np.flatnonzero(counts == 0), 1 - share, stream)
    return np.concatenate(
        [np.flatnonzero(counts), _some(repeats, share, stream), restored]
    )
