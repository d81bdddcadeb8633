"""Reading `interaction_cst`, and restating it for the columns that trees split."""

from collections.abc import Collection
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..._data.containers import names
from ..._data.encoder import Encoder
from ..._data.training_data import TrainingData
from ..._typing import Indices
from .monotonic_constraints import require_columns

# The most columns on a path from a root to a leaf.
LIMITS = {"no_interactions": 1, "pairwise": 2}


class Interactions(NamedTuple):
    """The columns on a path are all in one of `sets`, and number at most `limit`."""

    sets: list[list[int]]
    limit: int = 0  # for none

    def for_grower(
        self, n_inputs: int, encoder: Encoder | None
    ) -> tuple[Indices, np.ndarray, int]:
        """The inputs and the sets of each encoded column, and the limit."""
        bits = np.zeros((n_inputs, -(-len(self.sets) // 64)), dtype=np.uint64)
        for index, places in enumerate(self.sets):
            bits[places, index // 64] |= np.uint64(1 << index % 64)
        encoder = encoder or Encoder.identity(n_inputs)
        derived = {column: own.columns for column, own in encoder.derived.items()}
        width = max(map(len, derived.values()), default=1)
        inputs = np.full((len(encoder.sources), width), -1, dtype=np.int32)
        inputs[:, 0], sets = encoder.sources, bits[encoder.sources]
        for column, sources in derived.items():
            inputs[column, : len(sources)] = sources
            sets[column] = np.bitwise_and.reduce(bits[sources])
        return inputs, sets, self.limit


def interactions_of(given: Any, data: TrainingData) -> Interactions | None:
    """The checked constraint. The columns that no set lists form one more."""
    if given is None:
        return None
    n_columns = data.X.n_columns
    if isinstance(given, str):
        return Interactions([list(range(n_columns))], LIMITS[given])
    known = column_places(names(data.X.given), n_columns)
    sets = []
    for group in given:
        if not is_set_of_columns(group):
            raise ValueError(
                "interaction_cst must be a sequence of sets, lists or tuples of column "
                f"names or places, such as [[0, 1], [2]]. It holds {group!r}."
            )
        require_columns("interaction_cst", group, known)
        sets.append([known[column] for column in group])
    return Interactions([*sets, list(set(range(n_columns)).difference(*sets))])


def column_places(known: Any, n_columns: int) -> dict[Any, int]:
    """Each column's place, by its name and by that place. An int is always a place."""
    named = {name: j for j, name in enumerate(known or ()) if isinstance(name, str)}
    return named | {place: place for place in range(n_columns)}


def is_set_of_columns(group: Any) -> bool:
    if isinstance(group, str | bytes) or not isinstance(group, Collection):
        return False
    return all(
        isinstance(column, str | Integral) and not isinstance(column, bool)
        for column in group
    )
