"""Resampling that keeps each class's total boosting weight.

If both the boosting weights and the resampling favour a class, the members predict it
too often, and SAMME rejects them. So the classes are balanced once, in the starting
weights.
"""

from typing import Any

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._typing import Floats, Indices
from .bag import Bag, Sampler

_LEAST_SHARE = 1e-100  # so that a class of weight 0 can be divided by
# Members overcome a slight lean, so M2 stays as published while guessing by a bag's
# class shares is at least this accurate, relative to even guessing.
_SLIGHT_LEAN = 0.92


def excess_in_bags(
    data: TrainingData, drawn: list[int], in_bag: np.ndarray, class_factors: Any
) -> Floats | None:
    """By what factor each class's share of a bag's weight exceeds a fair one.

    A share is fair between the even one and the class's share of the table's weight.
    The result is None unless the bags lean to the classes of few rows. `in_bag` has the
    sizes of the classes after any sampler has added to, or thinned, the `drawn` rows.
    """
    real = np.minimum(drawn, in_bag)
    totals = real * data.class_totals / data.class_sizes
    totals += (in_bag - real) * totals.sum() / real.sum()  # New rows weigh the mean.
    of_bag, of_table = (
        np.maximum(each * class_factors / np.sum(each * class_factors), _LEAST_SHARE)
        for each in (totals, data.class_totals)
    )
    even = np.full(len(of_bag), 1 / len(of_bag))
    if np.average(of_bag, weights=data.class_sizes) > _SLIGHT_LEAN * even[0]:
        return None
    return of_bag / np.median([of_bag, of_table, even], axis=0)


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
