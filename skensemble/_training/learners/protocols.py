"""What the two loops need of members, whoever makes them."""

from typing import Any, Protocol, Self

import numpy as np

from ..._data.features import Features
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import Stream
from ..._parallel import map_threads
from ..._sampling.bag import Bag
from ..._typing import Floats, Indices


class Members(Protocol):
    """Fitted members. An output has a column for each class or target."""

    def __len__(self) -> int: ...

    @classmethod
    def join(cls, parts: list[Self]) -> Self: ...

    def output(
        self, member: int, X: Features, rows: Indices | None = None
    ) -> Floats: ...

    def vote(self, member: int, X: Features) -> Floats:
        """1 for the class that the member predicts."""

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        """The weighted sum of outputs or votes, added in the members' order."""

    def importances(self, weights: Floats | None = None) -> Floats: ...


class Trainer(Protocol):
    """Fits members one after another, on one thread."""

    def fit(self, bag: Bag, stream: Stream, columns: Indices | None = None) -> Bag:
        """Fit one more member, and return the bag that it really got."""

    def finish(self) -> Any:
        """Hand over the members since the last call, as Members."""


class RoundTrainer(Trainer, Protocol):
    """A trainer that can be boosted."""

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        """(leaves, values): the last member gives row i `values[leaves[i]]`."""

    def drop_last(self) -> None: ...


class Learner(Protocol):
    """How to make a member. It travels to the workers."""

    on_engine: bool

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


def add_outputs(
    members: Members, X: Features, weights: Floats | None, votes: bool, n_threads: int
) -> Floats:
    """`Members.total`, for members that answer one at a time."""

    def term(member: int) -> Floats:
        output = members.vote(member, X) if votes else members.output(member, X)
        return output if weights is None else weights[member] * output

    tasks = zip(range(len(members)))
    return sum(map_threads(term, tasks, n_threads), np.zeros(1))
