"""Synthetic rows. Neighbours are searched once for all members."""

from dataclasses import dataclass

import numpy as np

from .._data.training import TrainingData
from .._engine.draws import Stream
from .._engine.neighbors import PointBlocks
from .._engine.scaling import Standardizer
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .bag import Synthetic


@stored_as("smote")
@dataclass(eq=False)
class Smote:
    """SMOTE for one class."""

    rows: Indices
    neighbors: Indices  # for each of the rows, its nearest rows of the same class
    # RAMOBoost's ranking of the rows as seeds, by the other classes around them.
    ranks: Floats | None = None

    def check_rows(self, n_rows: int) -> None:
        require(
            self.neighbors.ndim == 2
            and self.neighbors.size
            and self.rows.shape == (len(self.neighbors),)
            and all(
                0 <= a.min() <= a.max() < n_rows for a in (self.rows, self.neighbors)
            ),
            "its neighbours are not among its rows",
        )

    def draw(
        self, stream: Stream, size: int, weights: Floats | None, boosted: Floats | None
    ) -> Synthetic:
        chances = None if weights is None else weights[self.rows]
        if self.ranks is not None and boosted is not None:
            chances = self.ranks * boosted[self.rows]
        cumulative = None if chances is None else np.cumsum(chances)
        return Synthetic(
            *stream.draw_pairs(self.rows, self.neighbors, size, cumulative)
        )


def prepare_smote(
    data: TrainingData,
    classes: list[int],
    k_neighbors: int,
    ranking: tuple[int, float] | None = None,
) -> list[Smote | None]:
    """A Smote for each of the given classes. `ranking` is RAMOBoost's (k1, alpha)."""
    result: list[Smote | None] = [None] * data.n_outputs
    if not classes:
        return result
    scaler = Standardizer(data.X.matrix)
    everyone = PointBlocks(scaler.transform(data.X.all_rows)) if ranking else None
    for code in classes:
        rows = data.pools[code]
        points = PointBlocks(scaler.transform(rows))
        places = np.arange(len(rows), dtype=np.int32)
        smote = result[code] = Smote(
            rows, rows[_nearest_others(points, points, places, k_neighbors)]
        )
        if ranking and everyone is not None:
            around = _nearest_others(everyone, points, rows, ranking[0])
            n_strangers = (data.targets[around] != code).sum(axis=1)
            smote.ranks = 1 / (1 + np.exp(-ranking[1] * n_strangers))
    return result


def _nearest_others(
    points: PointBlocks, queries: PointBlocks, selves: Indices, k: int
) -> Indices:
    """Each query's k nearest points but itself. A lone point is its own neighbour."""
    found = points.nearest(queries, min(k + 1, len(points)))
    if found.shape[1] == 1:
        return found
    is_self = found == selves[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)  # duplicates crowded it out
    return found[~is_self].reshape(len(found), -1)
