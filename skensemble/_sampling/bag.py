"""The rows that one member is fitted on."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._typing import Floats, Indices

if TYPE_CHECKING:
    from .class_sampler import ClassSampler


class SyntheticRows(NamedTuple):
    """New rows, each a fraction `steps` of the way from a seed row to a partner row."""

    seeds: Indices
    partners: Indices
    steps: Floats
    levels: Floats | None = None  # their values in the categorical columns

    def take(self, places: Indices) -> "SyntheticRows":
        parts: Any = (None if part is None else part[places] for part in self)
        return SyntheticRows(*parts)

    @staticmethod
    def join(several: list["SyntheticRows"]) -> "SyntheticRows":
        if len(several) == 1:
            return several[0]
        parts: Any = zip(*several, strict=True)
        return SyntheticRows(*(np.concatenate(p) for p in parts if p[0] is not None))


class Bag(NamedTuple):
    """A member's distinct real rows, and then its synthetic ones. X is not copied."""

    rows: Indices
    weights: Floats  # of each real and synthetic row, repeats included
    size: int  # in rows, repeats included
    counts: Floats | None = None  # of the real rows; None if all are 1
    is_weighted: bool = False  # the weights are not just the counts
    synthetic: SyntheticRows | None = None
    # True if the seed alone cannot draw this bag again. Its rows are then stored.
    is_adaptive: bool = False
    # The rows that the user's sampler made of `rows`. The member is fitted on these.
    replacement: TrainingData | None = None
    by_score: list[Any] | None = None  # in gradient boosting, a bag for each tree
    is_by_gradient: bool = False

    def origins(self) -> Indices:
        """For each real or synthetic row, the training row whose target it has."""
        if self.synthetic is None:
            return self.rows
        return np.concatenate([self.rows, self.synthetic.seeds])

    def repeats(self) -> np.ndarray:
        """For each real or synthetic row, how often it was drawn."""
        repeats = np.ones(len(self.weights), dtype=np.intp)
        if self.counts is not None:
            repeats[: len(self.counts)] = self.counts
        return repeats

    def labels_and_weights(self, labels: Indices) -> tuple[Indices, Floats]:
        """The labels and weights that the member is fitted on."""
        if self.replacement is None:
            return labels[self.origins()], self.weights
        made = self.replacement
        weights = np.ones(made.n_rows) if made.weights is None else made.weights
        return made.targets, weights

    def weighted(self, weights: Floats) -> "Bag":
        """With new weights in place of those of `labels_and_weights`."""
        if self.replacement is None:
            return self._replace(weights=weights, is_weighted=True)
        self.replacement.set_weights(weights)
        return self

    def seen(self) -> Indices:
        """The real rows as often as they were drawn, and other SMOTE parents once."""
        rows = self.rows
        if self.counts is not None:
            rows = np.repeat(rows, self.counts.astype(np.intp))
        if self.synthetic is None:
            return rows
        parents = np.concatenate([self.synthetic.seeds, self.synthetic.partners])
        return np.sort(np.concatenate([rows, np.setdiff1d(parents, rows)]))


class Sampler:
    """The base of all samplers, which draw the bag of each member.

    A model does not store its bags. It stores `class_sampler` and the seed, and draws
    them again for `estimators_samples_` and out-of-bag predictions. That is only right
    if `draw` gives the same rows as `class_sampler.draw`, so a class that overrides
    `draw` has its rows stored instead, unless it sets `is_replayable` itself.
    """

    on_engine = True  # False if it calls another library, which may hold the GIL
    # True promises that `class_sampler` can draw again each bag not marked adaptive.
    is_replayable = False

    def __init_subclass__(cls) -> None:
        if "draw" in vars(cls) and "is_replayable" not in vars(cls):
            cls.is_replayable = False

    def __init__(self, class_sampler: "ClassSampler") -> None:
        self._class_sampler = class_sampler

    @property
    def class_sampler(self) -> "ClassSampler":
        """The random draw that it builds on, which is all that a model stores of it."""
        return self._class_sampler

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        """Draw the bag of member `index`. A booster passes its current row weights."""
        raise NotImplementedError

    def bag_sizes(self) -> np.ndarray:
        """The rows of each class in a bag, synthetic ones too, after any schedule."""
        return self.class_sampler.bag_sizes()
