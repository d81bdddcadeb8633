"""Synthetic rows. Neighbours are searched once for all members."""

from dataclasses import dataclass

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .bag import SyntheticRows
from .neighbors import levels_of, neighbor_search


@stored_as("smote")
@dataclass(eq=False)
class Smote:
    """SMOTE for one class."""

    rows: Indices
    neighbors: Indices  # for each of the rows, its nearest rows of the same class

    def __post_init__(self) -> None:
        # These serve the fit alone, and are not stored.
        # RAMOBoost's ranking of the rows as seeds, by the other classes around them.
        self.ranks: Floats | None = None
        # For each row and neighbour, the levels that a synthetic row gets.
        self.votes: Floats | None = None
        self._ballot: tuple[np.ndarray, bool] | None = None

    def vote_on(self, levels: np.ndarray, with_seed: bool) -> None:
        """Set `votes` from the categorical columns of `rows`."""
        self._ballot = levels, with_seed
        self.votes = _vote_on_levels(self, levels, with_seed)

    def among(self, is_allowed: np.ndarray) -> "Smote":
        """With only the allowed neighbours. A row that has none is its own."""
        is_usable = is_allowed[self.neighbors]
        n_usable = is_usable.sum(axis=1, keepdims=True)
        usable_first = np.argsort(~is_usable, axis=1, kind="stable")
        turns = np.arange(is_usable.shape[1]) % np.maximum(n_usable, 1)
        places = np.take_along_axis(usable_first, turns, axis=1)
        neighbors = np.take_along_axis(self.neighbors, places, axis=1)
        other = Smote(self.rows, np.where(n_usable, neighbors, self.rows[:, None]))
        if self._ballot:
            other.vote_on(*self._ballot)
        return other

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
        self,
        stream: RandomStream,
        size: int,
        weights: Floats | None,
        row_weights: Floats | None,
    ) -> SyntheticRows:
        chances = None if weights is None else weights[self.rows]
        if self.ranks is not None and row_weights is not None:
            chances = self.ranks * row_weights[self.rows]
        cumulative = None if chances is None else np.cumsum(chances)
        seeds, partners, steps, pairs = stream.draw_pairs(
            self.rows, self.neighbors, size, cumulative
        )
        levels = None if self.votes is None else self.votes.take(pairs, axis=0)
        return SyntheticRows(seeds, partners, steps, levels)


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
    search = neighbor_search(data)
    for code in classes:
        rows = data.pools[code]
        smote = result[code] = Smote(rows, search.within_class(rows, k_neighbors))
        if data.X.schema.n_levels.any():
            # In SMOTE-N the seed votes too.
            smote.vote_on(levels_of(data, rows), bool(data.X.schema.n_levels.all()))
        if ranking:
            around = search.among_all(rows, ranking[0])
            n_other_class = (data.targets[around] != code).sum(axis=1)
            smote.ranks = 1 / (1 + np.exp(-ranking[1] * n_other_class))
    return result


def _vote_on_levels(smote: Smote, row_levels: np.ndarray, with_seed: bool) -> Floats:
    """The most common levels among each row's neighbours, for each partner.

    A tie goes to the partner's level, or else to that of the next neighbour.
    """
    n_rows, k = smote.neighbors.shape
    voters = smote.neighbors
    if with_seed:
        voters = np.column_stack([voters, smote.rows])
    levels = row_levels[np.searchsorted(smote.rows, voters.T)]
    counts = np.array([(levels == own).sum(axis=0) for own in levels])
    is_commonest = counts == counts.max(axis=0)
    # Two backward passes give each neighbour the first winning level from it onward,
    # wrapping around.
    winners, winner = np.empty(levels.shape), levels[0]
    for voter in [*reversed(range(len(levels)))] * 2:
        winners[voter] = winner = np.where(is_commonest[voter], levels[voter], winner)
    winners[winners < 0] = np.nan
    return winners[:k].transpose(1, 0, 2).reshape(n_rows * k, -1)
