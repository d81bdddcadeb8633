"""Roughly Balanced Bagging: class sizes that are right only on average."""

from dataclasses import dataclass

import numpy as np

from .._engine.sampling.random_draws import RandomStream
from .._storage import stored_as
from .class_sampler import ClassPlan, ClassSampler


@stored_as("rough sampler")
@dataclass(eq=False)
class RoughSampler(ClassSampler):
    """Each class has one step, whose size is the mean over the members."""

    has_random_sizes = True

    def _plans(self, stream: RandomStream, index: int) -> list[ClassPlan]:
        steps = [steps[0] for steps, _ in super()._plans(stream, index)]
        means = [size for size, _ in steps]
        sizes = (_negative_binomial if len(means) == 2 else _multinomial)(stream, means)
        return [
            ([(size if replace else min(size, len(pool)), replace)], 0)
            for size, (_, replace), pool in zip(sizes, steps, self.pools, strict=True)
        ]


def _classes(stream: RandomStream, means: list[int]) -> np.ndarray:
    """A bag's worth of class codes, drawn in proportion to the mean sizes."""
    codes = np.arange(len(means), dtype=np.int32)
    return stream.draw(codes, sum(means), True, np.cumsum(means, dtype=np.float64))


def _multinomial(stream: RandomStream, means: list[int]) -> list[int]:
    sizes = np.bincount(_classes(stream, means), minlength=len(means))
    return np.maximum(sizes, 1).tolist()


def _negative_binomial(stream: RandomStream, means: list[int]) -> list[int]:
    """Draw classes until the smaller is full, and again if the other got no row."""
    small = int(means[1] <= means[0])
    sizes = [means[small]] * 2
    sizes[1 - small] = 0
    while not sizes[1 - small]:
        drawn = _classes(stream, means)
        while len(places := np.flatnonzero(drawn == small)) < means[small]:
            drawn = np.concatenate([drawn, _classes(stream, means)])
        sizes[1 - small] = int(places[means[small] - 1]) + 1 - means[small]
    return sizes
