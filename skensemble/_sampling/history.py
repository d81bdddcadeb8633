"""Which rows each member saw, without storing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.training import TrainingData
from .._engine.draws import Stream
from .._storage import stored_as
from .._typing import Indices
from .by_class import ClassSampler


@stored_as("draw history")
@dataclass(eq=False)
class DrawHistory:
    """The bags of one call to `fit`."""

    sampler: ClassSampler
    seed: int
    indices: np.ndarray  # of each member's stream
    adaptive: dict[int, Indices]  # the rows that a stream alone cannot give again
    kept: Indices | None  # the places in the user's X of the rows of positive weight
    digest: int  # of the training rows

    @classmethod
    def of(
        cls,
        data: TrainingData,
        sampler: Any,
        seed: int,
        indices: Sequence[int],
        adaptive: dict[int, Indices],
    ) -> Self:
        # A sampler that builds on a ClassSampler holds it as `first`.
        sampler = getattr(sampler, "first", sampler)
        return cls(sampler, seed, np.array(indices), adaptive, data.kept, data.digest)

    def seen(self, member: int) -> Indices:
        """Places in the user's X."""
        index = int(self.indices[member])
        rows = self.adaptive.get(index)
        if rows is None:
            rows = self.sampler.draw(Stream(self.seed, index), index).seen()
        return rows.copy() if self.kept is None else self.kept[rows]
