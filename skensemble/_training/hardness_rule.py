"""The boosting rule of ensembles that draw their bags by hardness."""

from typing import Any

import numpy as np

from .._engine.boosting import weight_updates
from .._sampling.hardness import HardnessSampler
from .._typing import Floats, Indices

# A copy of the rows that are left pays only if they are much fewer.
_MOST_KEPT, _MIN_DROPPED = 0.45, 8192


class Hardness:
    """Members count equally. `weights` holds each row's error, for the sampler.

    Once the sampler has given up many rows, members predict only the others.
    """

    votes = False
    patience: int | None = 1

    def __init__(
        self,
        labels: Indices,
        n_classes: int,
        sampler: HardnessSampler,
        accumulates: bool,
    ) -> None:
        """With `accumulates`, errors are summed over all members so far."""
        self.labels, self.n_classes, self.accumulates = labels, n_classes, accumulates
        self.sampler, self.weights = sampler, np.zeros(len(labels))
        self.rows: Indices | None = None  # that members predict, if not all
        self.trainer: Any = None  # It is told of these rows, if it is set.

    def reset(self) -> None:
        """Do nothing, since no member is ever discarded."""

    def update(self, leaves: Indices, values: Floats) -> tuple[float, float]:
        weight_updates.add_losses(
            self.weights,
            self.labels,
            self.rows,
            leaves,
            values,
            self.n_classes,
            self.accumulates,
        )
        pools = self.sampler.candidates()
        if (
            self.trainer
            and pools
            and sum(map(len, pools)) < _MOST_KEPT * len(leaves) - _MIN_DROPPED
        ):
            self.rows = np.sort(np.concatenate(pools))
            self.trainer.predict_only(self.rows)
        return np.nan, 1.0  # Members have no error, and equal weight.
