"""The groups of the training rows, and random draws of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._storage import require, stored_as
from .._typing import Floats, Indices

_FEW_GROUPS = 10
_DIGITS = np.arange(2**16, dtype=np.int32)


@stored_as("groups", counts=("codes",))
@dataclass(eq=False)
class Groups:
    codes: Indices  # of each row, numbered from 0
    by_class: list[Indices]  # the groups that have each class, the largest class first

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        codes = data.groups
        assert codes is not None
        pools = sorted(data.pools, key=len, reverse=True)
        found = (np.flatnonzero(np.bincount(codes[pool])) for pool in pools)
        return cls(codes, [groups.astype(np.int32) for groups in found])

    def check(self) -> None:
        require(
            self.by_class
            and all(
                part.ndim == 1 and part.size and part.dtype == np.int32
                for part in (self.codes, *self.by_class)
            )
            and 0 <= self.codes.min() <= self.codes.max() < len(self.codes)
            and all(0 <= g.min() <= g.max() < self.size for g in self.by_class),
            "its groups do not match its rows",
        )

    @cached_property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def are_few(self) -> bool:
        """Whether a draw of groups has too few outcomes to make the members differ."""
        return self.size < _FEW_GROUPS

    @cached_property
    def strata(self) -> list[Indices]:
        """The groups, by their rarest class.

        Without strata, a bag that leaves out a rare group would have fewer rare rows,
        and the out-of-bag predictions would lean away from the truth.
        """
        ranks = np.zeros(self.size, dtype=np.intp)
        for rank, groups in enumerate(self.by_class):
            ranks[groups] = rank
        sizes = np.bincount(ranks)
        ranks[sizes[ranks] == 1] = sizes.argmax()  # A lone group would be in every bag.
        return [np.flatnonzero(ranks == r).astype(np.int32) for r in np.unique(ranks)]


class GroupDraw:
    """A stratified draw of `size` groups. Only one with replacement takes `weights`."""

    def __init__(
        self, groups: Groups, size: int, replace: bool, weights: Floats | None = None
    ) -> None:
        self.strata, self.replace = groups.strata, replace
        self.weights = np.ones(groups.size) if weights is None else weights
        self.cumulative = [
            None if weights is None else np.cumsum(weights[stratum])
            for stratum in self.strata
        ]
        self.totals = [self.weights[stratum].sum() for stratum in self.strata]
        running = np.cumsum(self.totals)
        self.ends = running * size / running[-1]

    def draw(self, stream: RandomStream) -> Indices:
        # Round at random, so that each stratum has the right size on average.
        ends = (self.ends + uniform(stream, 1)).astype(np.intp)
        parts = zip(self.strata, np.diff(ends, prepend=0), self.cumulative, strict=True)
        return np.concatenate(
            [stream.draw(pool, size, self.replace, sums) for pool, size, sums in parts]
        )

    def unseen_chances(self) -> Floats:
        """For each group, about what share of the draws leave it out."""
        chances, sizes = np.ones(len(self.weights)), np.diff(self.ends, prepend=0)
        for stratum, size, total in zip(self.strata, sizes, self.totals, strict=True):
            shares = self.weights[stratum] / (total or 1)
            missed = (1 - shares) ** size if self.replace else 1 - shares * size
            chances[stratum] = missed
        return chances


def uniform(stream: RandomStream, size: int) -> Floats:
    """Numbers between 0 and 1. NumPy's generators may change between its releases."""
    high, low = stream.draw(_DIGITS, 2 * size, True).reshape(2, size)
    return (high + (low + 0.5) / len(_DIGITS)) / len(_DIGITS)


class RowsByGroup:
    """One class's rows in order of their groups, to draw from some groups only."""

    def __init__(self, pool: Indices, groups: Groups, weights: Floats | None) -> None:
        codes = groups.codes[pool]
        self.rows = pool[np.argsort(codes, kind="stable")]
        self.sizes = np.bincount(codes, minlength=groups.size)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.cumulative = None
        if weights is not None:
            self.cumulative = np.append(0, np.cumsum(weights[self.rows]))

    def rows_of(self, chosen: Indices) -> Indices:
        sizes = self.sizes[chosen]
        shifts = self.starts[chosen] - (np.cumsum(sizes) - sizes)
        return self.rows[np.arange(sizes.sum()) + shifts.repeat(sizes)]

    def at(self, chosen: Indices, shares: Floats) -> Indices:
        """The rows at these shares of the chosen groups' weight, laid end to end."""
        sizes, starts = self.sizes.take(chosen), self.starts.take(chosen)
        cumulative, spans = self.cumulative, sizes
        if cumulative is not None:
            spans = cumulative[starts + sizes] - cumulative[starts]
            # Rounding can swallow a weight that is tiny beside the earlier ones.
            spans = np.maximum(spans, sizes * np.spacing(cumulative[-1]))
        ends = np.cumsum(spans, dtype=np.float64)
        points = shares * ends[-1]
        slots = np.searchsorted(ends, points)
        first, offsets = starts[slots], points - ends[slots] + spans[slots]
        if cumulative is None:
            places = first + offsets.astype(np.intp)
        else:
            places = np.searchsorted(cumulative, cumulative[first] + offsets) - 1
        return self.rows[places.clip(first, first + sizes[slots] - 1)]
