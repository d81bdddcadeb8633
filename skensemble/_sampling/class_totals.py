"""Resampling that keeps each class's total boosting weight.

If both the boosting weights and the resampling favour a class, the members predict it
too often, and SAMME rejects them. So the classes are balanced once, in the starting
weights.
"""

import numpy as np

from .._engine.sampling.random_draws import RandomStream
from .._typing import Floats, Indices
from .bag import Bag, Sampler


class ClassTotalSampler(Sampler):
    """Rescales another sampler's bags to the classes' total boosting weights."""

    def __init__(self, inner: Sampler, labels: Indices) -> None:
        super().__init__(inner.class_sampler)
        self.inner = inner
        self.on_engine, self.is_replayable = inner.on_engine, inner.is_replayable
        self.labels = labels

    def starting_weights(self, weights: Floats | None, in_bag: np.ndarray) -> Floats:
        """Row weights that give the classes the same shares as they have in a bag."""
        factors = (in_bag / np.bincount(self.labels))[self.labels]
        return factors if weights is None else factors * weights

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        assert row_weights is not None
        bag = self.inner.draw(stream, index, row_weights)
        labels, weights = bag.labels_and_weights(self.labels)
        if bag.synthetic is not None:  # These weigh as their seeds do.
            weights = row_weights[bag.origins()] * bag.repeats()
        totals = np.bincount(self.labels, row_weights)[labels]
        return bag.weighted(weights * (totals / np.bincount(labels, weights)[labels]))
