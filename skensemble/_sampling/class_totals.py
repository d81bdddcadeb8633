"""Resampling that leaves each class its total boosting weight.

SAMME cannot use a member that leans to one class, as members do once boosting weights
and resampling both favour it. So the balancing moves into the starting weights.
"""

from dataclasses import dataclass

import numpy as np

from .._engine.draws import Stream
from .._typing import Floats, Indices
from .bag import Bag
from .by_class import ClassSampler


@dataclass(eq=False)
class KeepingClassTotals:
    first: ClassSampler
    labels: Indices

    def starting_weights(self, weights: Floats | None) -> Floats:
        """Row weights under which the classes stand as they do in a bag."""
        in_bag = np.array(self.first.drawn_sizes()) + (self.first.n_synthetic or 0)
        factors = (in_bag / np.bincount(self.labels))[self.labels]
        return factors if weights is None else factors * weights

    def draw(self, stream: Stream, index: int, boosted: Floats | None = None) -> Bag:
        assert boosted is not None
        bag = self.first.draw(stream, index, boosted)
        origins = bag.origins()
        labels, weights = self.labels[origins], boosted[origins] * bag.repeats()
        factors = np.bincount(self.labels, boosted) / np.bincount(labels, weights)
        return bag._replace(weights=weights * factors[labels])
