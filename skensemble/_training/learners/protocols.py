"""What the two loops need in order to fit any kind of member.

A `Learner` describes a member. On each worker it makes a `Trainer`, which fits members
one at a time and returns them as `Members`.
"""

from typing import Any, Protocol

import numpy as np

from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream
from ..._model.members import Members
from ..._sampling.bag import Bag
from ..._typing import Floats, Indices


class Trainer(Protocol):
    """Fits members one after another, on one thread."""

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
        """Fit one more member, and return the bag that it really got."""

    def finish(self) -> Members:
        """Return the members fitted since the last call."""


class RoundTrainer(Trainer, Protocol):
    """A trainer for the boosting loop."""

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        """(leaves, values): the last member gives row i `values[leaves[i]]`."""

    def drop_last(self) -> None: ...


class Learner(Protocol):
    """The configuration of a member. It is pickled and sent to the workers."""

    on_engine: bool  # True if it grows engine trees on the shared bins
    n_rounds: int  # the number of weak learners in one member

    def trainer(self, data: TrainingData, n_columns: int) -> Any:
        """A Trainer for members that each see `n_columns` columns."""


def source_of(bag: Bag, data: TrainingData) -> tuple[TrainingData, Bag]:
    """The training set that holds the bag's rows, and the bag within it."""
    if bag.replacement is None:
        return data, bag
    other = bag.replacement
    weights = np.ones(other.n_rows) if other.weights is None else other.weights
    is_weighted = other.weights is not None
    return other, Bag(other.X.all_rows, weights, other.n_rows, is_weighted=is_weighted)
