"""Which rows each member saw. Most bags are drawn again, and not stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._storage import stored_as
from .._typing import Indices
from .bag import Sampler
from .class_sampler import ClassSampler


@stored_as("draw history")
@dataclass(eq=False)
class DrawHistory:
    """The bags of one call to `fit`."""

    sampler: ClassSampler
    seed: int
    indices: np.ndarray  # of each member's stream
    adaptive: dict[int, Indices]  # by stream, the bags that cannot be drawn again
    kept: Indices | None  # the places in the user's X of the rows of positive weight
    digest: int  # of the training rows

    @classmethod
    def of(
        cls,
        data: TrainingData,
        sampler: Sampler,
        seed: int,
        indices: Sequence[int],
        adaptive: dict[int, Indices],
    ) -> Self:
        return cls(
            sampler.class_sampler,
            seed,
            np.array(indices),
            adaptive,
            data.kept,
            data.digest,
        )

    def seen(self, member: int) -> Indices:
        """The rows that a member saw, as indices into the user's X."""
        index = int(self.indices[member])
        rows = self.adaptive.get(index)
        if rows is None:
            # A schedule goes by the member's position, which differs from its stream
            # index if a booster discarded a round.
            place = member if self.sampler.schedule else index
            rows = self.sampler.draw(RandomStream(self.seed, index), place).seen()
        return rows.copy() if self.kept is None else self.kept[rows]

    def is_of(self, data: TrainingData) -> bool:
        """Whether the bags were drawn from these rows and groups."""
        if self.digest != data.digest:
            return False
        own, given = self.sampler.group_codes, data.groups
        if own is None or given is None:
            return own is given
        return np.array_equal(own, given)

    def groups(self) -> Indices | None:
        """The group of each row of the user's X, or -1 for a dropped one."""
        # A member that was assigned as a copy has no sampler.
        codes = None if self.sampler is None else self.sampler.group_codes
        if codes is None or self.kept is None:
            return codes
        groups = np.full(self.kept[-1] + 1, -1, dtype=np.int32)
        groups[self.kept] = codes
        return groups


@dataclass(eq=False)
class GroupHistory(DrawHistory):
    """A view in which a member that saw a row has seen its whole group."""

    codes: Indices  # of the user's rows; one of -1 is never seen

    def seen(self, member: int) -> Indices:
        is_seen = np.zeros(len(self.codes) + 1, dtype=bool)
        is_seen[self.codes.take(super().seen(member))] = True
        return np.flatnonzero(is_seen.take(self.codes)).astype(np.int32)
