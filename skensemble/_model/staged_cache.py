"""Trees that are asked one after another about the same rows, as staged output does."""

from typing import Any

import numpy as np

from .._data.features import Features
from .._typing import Floats
from .forest import Forest

_FEWEST_ROWS = 2_000  # fewer do not repay the preparing of a batch
_CELLS_OF_A_BATCH, _FEWEST_TREES, _MOST_TREES = 2**21, 8, 64


class Lookahead:
    """Answers for a batch of trees at once, which is several times faster for each."""

    def __init__(self, forest: Forest, n_rows: int) -> None:
        self.forest, self.width = forest, forest.values.shape[1]
        size = _CELLS_OF_A_BATCH // (n_rows * self.width)
        self.size = min(max(size, _FEWEST_TREES), _MOST_TREES)
        self.batch = range(0)

    def output(self, member: int, X: Features, votes: bool = False) -> Floats:
        if member not in self.batch:
            self.batch = range(member, min(member + self.size, len(self.forest)))
            trees = self.forest
            if len(self.batch) < len(trees):
                trees = Forest.join([trees.member(tree) for tree in self.batch])
            self.answers = np.zeros((X.n_rows, len(trees) * self.width))
            trees.add_to(self.answers, X, np.ones(len(trees)), votes)
        first = (member - self.batch.start) * self.width
        return self.forest.widen(self.answers[:, first : first + self.width])

    def vote(self, member: int, X: Features) -> Floats:
        return self.output(member, X, votes=True)


def in_turn(members: Any, X: Features) -> Any:
    """The members, for a caller that wants each one's output for X, or each vote."""
    if isinstance(members, Forest) and X.n_rows >= _FEWEST_ROWS:
        return Lookahead(members, X.n_rows)
    return members
