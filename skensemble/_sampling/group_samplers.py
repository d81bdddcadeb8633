"""The samplers of a fit with groups. Each bag leaves some groups out altogether."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._data.training_data import unless_ones
from .._engine.sampling.random_draws import RandomStream
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .bag import Bag, SyntheticRows
from .class_sampler import ClassPlan, ClassSampler
from .groups import GroupDraw, Groups, RowsByGroup, uniform
from .rough import RoughSampler

_SUBSET_SHARE = 0.8  # of the groups, for a balanced bag that is not a bootstrap


@dataclass(eq=False)
class BaseGroupSampler(ClassSampler):
    groups: Groups = field(kw_only=True)

    def check(self) -> None:
        super().check()
        require(self.groups.codes.shape == (self.n_rows,), "rows differ")

    @property
    def group_codes(self) -> Indices:
        return self.groups.codes


@stored_as("whole group sampler")
@dataclass(eq=False)
class WholeGroupSampler(BaseGroupSampler):
    """Draws groups in place of rows, and takes all their rows.

    A bootstrap draws a group in proportion to its mean weight, and the bag keeps each
    row's weight relative to that mean.
    """

    is_replayable = True

    @cached_property
    def _mean_weights(self) -> Floats | None:
        if self._cumulative[0] is None:
            return None
        codes = self.groups.codes
        return np.bincount(codes, self.weights) / np.bincount(codes)

    @cached_property
    def _relative_weights(self) -> Floats | None:
        if self.weights is None or self._mean_weights is None:
            return self.weights
        means = self._mean_weights[self.groups.codes]
        ratios = np.divide(self.weights, means, np.ones(self.n_rows), where=means > 0)
        return unless_ones(np.where(np.isclose(ratios, 1, 1e-9, 0), 1, ratios))

    @cached_property
    def _group_draw(self) -> GroupDraw:
        n_groups, steps = self.groups.size, self.steps[0]
        n_rows, replace = steps[0] if steps else (self.n_rows, False)
        size = max(round(n_groups * n_rows / self.n_rows), 1)
        return GroupDraw(self.groups, size, replace, self._mean_weights)

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        if not self.is_random:
            return super().draw(stream, index)
        chosen = self._group_draw.draw(stream)
        times = np.bincount(chosen, minlength=self.groups.size).take(self.groups.codes)
        rows = self._all_rows.compress(times > 0)
        counts, passed = times.take(rows).astype(np.float64), self._relative_weights
        weights = counts if passed is None else counts * passed.take(rows)
        if self.groups.are_few:
            # A Bayesian bootstrap makes members differ that have the same groups.
            weights = weights * -np.log(uniform(stream, len(rows)))
        return Bag(rows, weights, int(counts.sum()), counts, weights is not counts)

    def unseen_chances(self) -> Floats:
        return self._group_draw.unseen_chances()[self.groups.codes]


@stored_as("group class sampler")
@dataclass(eq=False)
class GroupClassSampler(BaseGroupSampler):
    """Draws groups, and then each class from their rows.

    Whole groups cannot be balanced if they mix classes. The groups are a bootstrap if
    every class is drawn with replacement, and otherwise a subset.
    """

    @property
    def is_random(self) -> bool:
        return True

    @cached_property
    def _group_draw(self) -> GroupDraw:
        size = self.groups.size
        if all(steps and steps[0][1] for steps in self.steps):
            return GroupDraw(self.groups, size, replace=True)
        return GroupDraw(self.groups, max(int(_SUBSET_SHARE * size), 1), replace=False)

    @cached_property
    def _classes(self) -> list[RowsByGroup]:
        return [RowsByGroup(pool, self.groups, self.weights) for pool in self.pools]

    def _draw_rows(
        self, stream: RandomStream, index: int, row_weights: Floats | None
    ) -> tuple[list[Indices], list[SyntheticRows]]:
        chosen = self._choose_groups(stream)
        available = [int(own.sizes.take(chosen).sum()) for own in self._classes]
        plans = self._shrunk(self._plans(stream, index), available)
        drawn, made = [], []
        for code, (((size, replace), *later), n_synthetic) in enumerate(plans):
            own = self._classes[code]
            if replace:
                rows = own.at(chosen, self._shares(stream, size, available[code]))
            else:
                rows = stream.draw(own.rows_of(chosen), size, False)
            for step in later:
                rows = stream.draw(rows, *step)
            drawn.append(rows)
            if n_synthetic and (smote := self.smote[code]):
                counts = np.bincount(own.rows_of(chosen), minlength=self.n_rows)
                weights = self._ones if self.weights is None else self.weights
                smote = smote.among(counts > 0)
                made.append(smote.draw(stream, n_synthetic, weights * counts, None))
        return drawn, made

    def _choose_groups(self, stream: RandomStream) -> Indices:
        """Draw groups, and add one for each class that they lack."""
        chosen = self._group_draw.draw(stream)
        is_chosen = np.zeros(self.groups.size, dtype=bool)
        is_chosen[chosen] = True
        for groups in reversed(self.groups.by_class):
            if not is_chosen.take(groups).any():
                added = stream.draw(groups, 1, True)
                chosen, is_chosen[added] = np.append(chosen, added), True
        return chosen

    def _shrunk(self, plans: list[ClassPlan], available: list[int]) -> list[ClassPlan]:
        """Shrink all classes alike, until no draw without replacement lacks rows."""
        plans = [
            (steps or [(len(pool), False)], n_synthetic)
            for (steps, n_synthetic), pool in zip(plans, self.pools, strict=True)
        ]
        share = 1.0
        for (((size, replace), *_), _), n_rows in zip(plans, available, strict=True):
            if size > n_rows and not replace:
                share = min(share, n_rows / size)
        return [
            (
                [
                    (round(share * size) or min(size, 1), replace)
                    for size, replace in steps
                ],
                n,
            )
            for steps, n in plans
        ]

    def _shares(self, stream: RandomStream, size: int, available: int) -> Floats:
        """Where to draw rows with replacement, as shares of the available weight."""
        if self.groups.are_few or 2 * size < available:
            return np.sort(uniform(stream, size))
        # A second bootstrap would lose a third of the rare rows that are left, so draw
        # them systematically.
        return (np.arange(size) + uniform(stream, 1)) / size

    def unseen_chances(self) -> Floats:
        """A lower bound, since a bag may miss all rows of a group that it drew."""
        chances = self._group_draw.unseen_chances()
        for groups in self.groups.by_class:
            if len(groups) == 1:
                chances[groups] = 0
        return chances[self.groups.codes]


@stored_as("rough group sampler")
@dataclass(eq=False)
class RoughGroupSampler(GroupClassSampler, RoughSampler):
    """Roughly balanced bags from some of the groups."""
