"""Levels derived from columns of X: combinations of categories, and date parts.

Each has a `places` method, which gives the place of a row in an `Encoding`'s table.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._storage import require, stored_as
from .._typing import Floats, Indices


def table_indices(levels: np.ndarray, n_levels: int) -> np.ndarray:
    """Where a table has the number for each cell of a category."""
    return np.fmin(levels, n_levels + 1, dtype=np.float64).astype(np.intp)


@stored_as("combination")
@dataclass(eq=False)
class Combination:
    """Several categories as one, whose levels are the combinations seen in training."""

    columns: Indices
    n_levels: Indices  # of each column
    keys: np.ndarray  # ascending; a key's digits are the columns' `table_indices`

    def check(self) -> None:
        require(
            self.columns.ndim == self.keys.ndim == 1
            and self.columns.shape == self.n_levels.shape
            and len(self.keys)
            and self.keys.min() >= 0
            and self.keys.max() < math.prod((self.n_levels + 2).tolist()),
            "a combination of categories is cut short",
        )

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def key(self) -> bytes:
        return b"".join(part.tobytes() for part in (self.columns, self.keys))

    @classmethod
    def learn(
        cls, columns: tuple[int, ...], n_levels: Indices, values: list[Floats]
    ) -> tuple[Self, np.ndarray]:
        """Also return the places of these rows."""
        own = np.array(columns, dtype=np.int32)
        found = cls(own, n_levels[own], np.empty(0, np.int64))
        keys = found._keys_of(values)
        if not found._has_few_keys(len(keys)):
            found.keys, places = np.unique(keys, return_inverse=True)
            return found, places
        found.keys = np.flatnonzero(np.bincount(keys))
        return found, found._places_of(keys)

    def _has_few_keys(self, n_rows: int) -> bool:
        """Whether a table of all possible keys is faster than sorting or searching."""
        return math.prod((self.n_levels + 2).tolist()) <= 8 * n_rows

    def _keys_of(self, values: list[Floats]) -> np.ndarray:
        keys = np.zeros(len(values[0]), dtype=np.int64)
        for levels, n_levels in zip(values, self.n_levels.tolist(), strict=True):
            keys *= n_levels + 2
            keys += table_indices(levels, n_levels)
        return keys

    def places(self, values: list[Floats]) -> np.ndarray:
        return self._places_of(self._keys_of(values))

    def _places_of(self, keys: np.ndarray) -> np.ndarray:
        if self._has_few_keys(len(keys)):
            table = np.full(np.prod(self.n_levels + 2), self.size)
            table[self.keys] = np.arange(self.size)
            return table.take(keys)
        places = self.keys.searchsorted(keys)
        return np.where(self.keys.take(places, mode="clip") == keys, places, self.size)

    def levels(self) -> tuple[np.ndarray, ...]:
        """For each column, its `table_indices` in each key."""
        return np.unravel_index(self.keys, (self.n_levels + 2).tolist())


@stored_as("date part")
@dataclass(eq=False)
class DatePart:
    """The place of a date in a cycle of `size` steps, counted from 1970 in UTC."""

    columns: Indices  # only the date
    offset: float  # that the schema subtracts from its seconds
    step: int  # in seconds
    size: int

    def check(self) -> None:
        is_cycle = self.step > 0 and self.size > 0
        require(
            self.columns.shape == (1,) and is_cycle, "a part of a date is malformed"
        )

    @property
    def key(self) -> bytes:
        return repr((self.offset, self.step, self.size)).encode()

    def places(self, values: list[Floats]) -> np.ndarray:
        steps = np.floor((values[0] + self.offset) / self.step)
        return table_indices(steps - self.size * np.floor(steps / self.size), self.size)
