"""A cache for staged prediction, which asks one tree after another about one X."""

from typing import Any

import numpy as np

from .._data.features import Features
from .._typing import Floats
from .forest import Forest

_MIN_ROWS = 2_000  # with fewer, preparing a batch costs more than it saves
_BATCH_VALUES, _MIN_TREES, _MAX_TREES = 2**21, 8, 64


class StagedCache:
    """Predicts a batch of trees at once, which is several times faster per tree."""

    def __init__(self, forest: Forest, n_rows: int) -> None:
        self.forest, self.width = forest, forest.values.shape[1]
        size = _BATCH_VALUES // (n_rows * self.width)
        self.size = min(max(size, _MIN_TREES), _MAX_TREES)
        self.batch = range(0)

    def output(self, member: int, X: Features, votes: bool = False) -> Floats:
        if member not in self.batch:
            self.batch = range(member, min(member + self.size, len(self.forest)))
            trees = self.forest
            if len(self.batch) < len(trees):
                trees = Forest.join([trees.member(tree) for tree in self.batch])
            self.outputs = np.zeros((X.n_rows, len(trees) * self.width))
            trees.add_to(self.outputs, X, np.ones(len(trees)), votes)
        first = (member - self.batch.start) * self.width
        return self.forest.widen(self.outputs[:, first : first + self.width])

    def vote(self, member: int, X: Features) -> Floats:
        return self.output(member, X, votes=True)


def with_staged_cache(members: Any, X: Features) -> Any:
    """The members, behind a cache if that speeds up asking each of them about X."""
    if isinstance(members, Forest) and X.n_rows >= _MIN_ROWS:
        return StagedCache(members, X.n_rows)
    return members
