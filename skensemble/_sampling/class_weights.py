"""Class weights on rows that have been resampled, so nothing is corrected twice."""

from typing import Any

import numpy as np

from .._data.training import TrainingData, balancing_factors
from .._engine.draws import Stream
from .._typing import Floats, Indices
from .bag import Bag, Sampler


class ClassWeights:
    def __init__(self, data: TrainingData, class_weight: Any) -> None:
        is_fixed = isinstance(class_weight, dict)
        self.fixed = data.class_factors(class_weight) if is_fixed else None

    def of(self, class_sizes: np.ndarray) -> Floats:
        """A factor for each class of a bag with classes of these sizes."""
        return balancing_factors(class_sizes) if self.fixed is None else self.fixed


class WeighingClasses:
    """Multiplies the weights in another sampler's bags. It changes no draw."""

    def __init__(self, inner: Sampler, data: TrainingData, class_weight: Any) -> None:
        self.inner, self.first = inner, getattr(inner, "first", inner)
        self.labels, self.weights = data.targets, ClassWeights(data, class_weight)

    def draw(self, stream: Stream, index: int, boosted: Floats | None = None) -> Bag:
        bag = self.inner.draw(stream, index, boosted)
        if bag.replacement is not None:
            bag.replacement.weights = self._of_rows(bag.replacement.targets, None)
            return bag
        factors = self._of_rows(self.labels[bag.origins()], bag.repeats())
        if factors is None:
            return bag
        return bag._replace(weights=bag.weights * factors, is_weighted=True)

    def _of_rows(self, labels: Indices, repeats: np.ndarray | None) -> Floats | None:
        factors = self.weights.of(np.bincount(labels, repeats))[labels]
        # A bag of weightless classes alone still makes a member.
        return factors if factors.any() and (factors != 1).any() else None
