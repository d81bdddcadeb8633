"""Class weights that apply after resampling, so that nothing is corrected twice."""

from typing import Any

import numpy as np

from .._data.training_data import TrainingData, balancing_factors, moderate
from .._engine.sampling.random_draws import RandomStream
from .._typing import Floats
from .bag import Bag, Sampler

# A class weight of 2 can outvote a leaf of one row, and one of 30 a leaf of 17.
_PSEUDO_ROWS = 4.0


class ClassWeightSampler(Sampler):
    """Multiplies the weights in another sampler's bags, and draws the same rows."""

    def __init__(self, inner: Sampler, data: TrainingData, class_weight: Any) -> None:
        super().__init__(inner.class_sampler)
        self.inner = inner
        self.on_engine, self.is_replayable = inner.on_engine, inner.is_replayable
        self.labels = data.targets
        is_fixed = isinstance(class_weight, dict)
        self.fixed = data.class_factors(class_weight) if is_fixed else None
        if is_fixed:
            data.weigh_leaves(self.fixed)
        elif inner.class_sampler.has_random_sizes:
            # Such bags are unbalanced by chance, which the leaves should not correct.
            data.weigh_leaves(balancing_factors(inner.bag_sizes()))
        else:
            data.weigh_leaves("balanced")
        self.starting_factors: Floats | float = 1.0

    def starting_weights(self, weights: Floats | None, in_bag: np.ndarray) -> Floats:
        """Row weights for a booster whose bags have classes of the given sizes.

        The boosting rule must include the class weights. Otherwise it would count their
        effect on the members as error, and undo it.
        """
        factors = self.starting_factors = moderate(self.factors(in_bag))[self.labels]
        return factors if weights is None else factors * weights

    def factors(self, class_sizes: np.ndarray) -> Floats:
        return balancing_factors(class_sizes) if self.fixed is None else self.fixed

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        if row_weights is not None:
            # Divide the class weights out, and apply them after the draw, so that
            # synthetic rows get them too.
            row_weights = row_weights / self.starting_factors
        bag = self.inner.draw(stream, index, row_weights)
        labels, weights = bag.labels_and_weights(self.labels)
        repeats = bag.repeats() if bag.replacement is None else None
        factors = self.factors(np.bincount(labels, repeats))[labels]
        # If all of the bag's classes have weight 0, leave it unweighted.
        if not factors.any() or (factors == 1).all():
            return bag
        return bag.weighted(weights * factors)


def pseudo_counts(factors: Floats) -> tuple[Floats, Floats]:
    """The rows that a leaf adds to each class, and the inverse class weights.

    Weights cannot change a pure leaf, so each leaf also gets pseudo-counts for the
    heavier classes. They grow with the square root of the weight; growing linearly,
    they would outvote every leaf of a small bag.
    """
    is_used = factors > 0
    if not is_used.any() or factors[is_used].min() == factors.max():
        return np.empty(0), np.empty(0)
    ratios = np.where(is_used, factors / factors[is_used].min(), 1)
    return _PSEUDO_ROWS * (np.sqrt(ratios) - 1), is_used / ratios
