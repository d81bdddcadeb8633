"""What all fitted ensembles, and all collections of members, have in common."""

from typing import Any, Protocol, Self

import numpy as np

from .._data.features import Features
from .._parallel import map_threads
from .._typing import Floats, Indices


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


class EnsembleModel:
    """The base of the fitted state of ensembles. Subclasses are stored dataclasses."""

    members: Members
    # The cache behind `estimators_`. It is not stored, and each fit starts without it.
    public_members: list[Any] | None = None

    def columns_of(self, member: int) -> Indices | None:
        """The columns of X that a member sees, or None for all."""
        return None


class StagedPredictor(Protocol):
    """A booster's predictions for some rows, updated round by round."""

    def add(self, members: Members, index: int, weight: float) -> None:
        """Add round `index` of these members."""

    def outputs(self) -> Floats:
        """A column for each class, or one for the target."""

    def decision(self) -> Floats:
        """The `decision_function` of a classifier."""


def add_outputs(
    members: Members, X: Features, weights: Floats | None, votes: bool, n_threads: int
) -> Floats:
    """`Members.total`, for members that predict one at a time."""

    def term(member: int) -> Floats:
        output = members.vote(member, X) if votes else members.output(member, X)
        return output if weights is None else weights[member] * output

    tasks = zip(range(len(members)))
    return sum(map_threads(term, tasks, n_threads), np.zeros(1))
