"""Under-sampling by hardness: the error of the members so far on each row.

The boosting loop passes these errors to `draw` as its row weights.
"""

import math
from itertools import compress
from typing import Any

import numpy as np

from .._engine.sampling.random_draws import RandomStream, sort_into_bins, tally
from .._typing import Floats, Indices
from .bag import Bag, Sampler
from .class_sampler import ClassSampler
from .schedule import progress

_THINNED_AFTER, _THINNING = (2, 4, 8, 16), 3  # members, and the factor
_LEAST_KEPT_ROWS, _LEAST_KEPT_BAGS = 30_000, 2  # of a bin


class HardnessSampler(Sampler):
    """Takes its class sizes from `class_sampler`, and chooses the rows itself."""

    def __init__(self, class_sampler: ClassSampler, n_members: int) -> None:
        super().__init__(class_sampler)
        self.n_members = n_members
        self.pools = list(class_sampler.pools)  # the rows that may still be drawn

    def candidates(self) -> list[Indices]:
        """The rows of each class whose errors later draws depend on."""
        steps = self.class_sampler.steps
        is_drawn = [bool(own or self.class_sampler.schedule) for own in steps]
        return [*compress(self.pools, is_drawn)]

    def _choose(
        self,
        stream: RandomStream,
        index: int,
        code: int,
        step: tuple[int, bool],
        errors: Floats,
    ) -> list[Indices]:
        raise NotImplementedError

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        assert row_weights is not None
        drawn = []
        for code, pool in enumerate(self.class_sampler.pools):
            steps, _ = self.class_sampler.plan(code, index)
            drawn += (
                self._choose(stream, index, code, steps[0], row_weights)
                if steps
                else [pool]
            )
        rows, counts = tally(drawn, self.class_sampler.n_rows)
        given = self.class_sampler.weights
        weights = counts if given is None else counts * given[rows]
        size = sum(map(len, drawn))
        return Bag(rows, weights, size, counts, given is not None)


class SelfPacedSampler(HardnessSampler):
    """Draws from equal-width bins of hardness. Later members get more hard rows.

    A large bin is thinned out at random. Only a sample of it is ever drawn, and
    predicting all its rows would take most of the time.
    """

    def __init__(
        self, class_sampler: ClassSampler, n_members: int, n_bins: int
    ) -> None:
        super().__init__(class_sampler, n_members)
        self.n_bins = n_bins

    def _choose(
        self,
        stream: RandomStream,
        index: int,
        code: int,
        step: tuple[int, bool],
        errors: Floats,
    ) -> list[Indices]:
        size, replace = step
        bins, means = sort_into_bins(self.pools[code], errors, self.n_bins)
        least = max(_LEAST_KEPT_ROWS, _LEAST_KEPT_BAGS * size)
        if index in _THINNED_AFTER and max(map(len, bins)) > least:
            sizes = [
                min(max(len(rows) // _THINNING, least), len(rows)) for rows in bins
            ]
            bins = [stream.draw(*pair, False) for pair in zip(bins, sizes, strict=True)]
            self.pools[code] = np.sort(np.concatenate(bins))
        means = [total / max(index, 1) for total in means]
        parts = self.sizes_by_bin(index, step, list(map(len, bins)), means)
        return [stream.draw(*pair, replace) for pair in zip(bins, parts, strict=True)]

    def sizes_by_bin(
        self, index: int, step: tuple[int, bool], lengths: list[int], means: list[Any]
    ) -> list[int]:
        """How many rows to draw from bins of these lengths and mean errors."""
        (size, replace), shares = step, [1.0] * len(lengths)
        if 0 < index < self.n_members - 1:
            pace = math.tan(math.pi / 2 * progress(index, self.n_members))
            shares = [1 / (mean + pace) for mean in means]
        return apportion(size, shares, [size] * len(lengths) if replace else lengths)


def apportion(total: int, shares: list[float], limits: list[int]) -> list[int]:
    """Split a total into integers in proportion to the shares, within the limits."""
    exact = [0.0] * len(shares)
    rest, rest_share = float(total), sum(shares)
    for i in sorted(range(len(shares)), key=lambda i: limits[i] / shares[i]):
        exact[i] = min(rest * shares[i] / rest_share, limits[i])
        rest, rest_share = rest - exact[i], rest_share - shares[i]
    parts = [int(part) for part in exact]
    by_remainder = sorted(range(len(parts)), key=lambda i: parts[i] - exact[i])
    for i in by_remainder[: total - sum(parts)]:
        parts[i] += 1
    return parts


class BalanceCascadeSampler(HardnessSampler):
    """Draws from pools that shrink, after each member, to their hardest rows."""

    def _choose(
        self,
        stream: RandomStream,
        index: int,
        code: int,
        step: tuple[int, bool],
        errors: Floats,
    ) -> list[Indices]:
        size, replace = step
        pool = self.pools[code]
        if index:
            share = (size / len(self.class_sampler.pools[code])) ** (
                1 / (self.n_members - 1)
            )
            n_kept = max(math.ceil(share * len(pool)), size)
            pool = self.pools[code] = _hardest(stream, pool, errors.take(pool), n_kept)
        return [stream.draw(pool, size, replace)]


def _hardest(
    stream: RandomStream, pool: Indices, hardness: Floats, size: int
) -> Indices:
    """The `size` hardest rows of the pool. Ties are broken at random."""
    # Most rows often tie at the bottom, which would slow the partition.
    cut = hardness.min()
    above = hardness[hardness > cut]
    if len(above) > size:
        cut = np.partition(above, -size)[-size]
    harder = pool[hardness > cut]
    tied = stream.draw(pool[hardness == cut], size - len(harder), False)
    return np.concatenate([harder, tied])
