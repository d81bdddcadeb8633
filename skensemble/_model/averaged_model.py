"""The model of forests and baggers: members that count equally."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._data.features import Features
from .._engine.sampling.random_draws import mark_seen
from .._parallel import count_jobs
from .._sampling.history import DrawHistory
from .._storage import stored_as
from .._typing import Floats, Indices
from .forest import Forest
from .members import EnsembleModel, Members

UNKNOWN_ROWS = -1  # the digest in the history of a member whose rows are not known


@stored_as("average")
@dataclass(eq=False)
class AveragedModel(EnsembleModel):
    """The members, with the columns and the rows that each of them saw."""

    members: Members
    columns: list[Indices | None]  # of each member; None for all
    histories: list[DrawHistory]

    def columns_of(self, member: int) -> Indices | None:
        return self.columns[member]

    def mean(self, X: Features, n_jobs: int | None) -> Floats:
        n_threads = 1 if X.n_rows < 100 else count_jobs(n_jobs)
        return self.members.total(X, n_threads=n_threads) / len(self.members)

    def further_indices(self, n_members: int) -> range:
        """The random streams for new members. None repeats that of a kept member."""
        last = max(int(history.indices.max()) for history in self.histories)
        first = max(last + 1, len(self.members))
        return range(first, first + n_members - len(self.members))

    def seen(self) -> Iterator[Indices]:
        """Yield the rows that each member saw, as indices into the user's X."""
        for history in self.histories:
            if history.digest == UNKNOWN_ROWS:
                raise AttributeError(
                    "Some of estimators_ were assigned as copies or as single "
                    "estimators, so the rows that they saw are not known."
                )
            yield from map(history.seen, range(len(history.indices)))

    def seen_bits(
        self, n_rows: int, kept: Indices | None = None
    ) -> tuple[np.ndarray, Floats]:
        """A bit set of seen rows for each member, and how many never saw each row.

        With `kept`, rows are numbered by their position in `kept`.
        """
        counts = np.full(n_rows, float(len(self.members)))
        seen = np.zeros((len(self.members), (n_rows + 7) // 8), dtype=np.uint8)
        for bits, rows in zip(seen, self.seen(), strict=True):
            if kept is not None:
                rows = np.searchsorted(kept, rows).astype(np.int32)
            mark_seen(rows, bits, counts)
        return seen, counts

    def out_of_bag(self, X: Features) -> Floats:
        """The mean output of the members that never saw each row, or NaN."""
        seen, counts = self.seen_bits(X.n_rows)
        if isinstance(self.members, Forest):
            totals = self.members.out_of_bag_total(X, seen, counts)
        else:
            totals = self.out_of_bag_total(X, seen)
        return totals / np.where(counts > 0, counts, np.nan)[:, None]

    def out_of_bag_total(self, X: Features, seen: np.ndarray) -> Floats:
        """Sum, for each row, the outputs of the members whose `seen` bit is 0."""
        totals = np.zeros(
            (X.n_rows, self.members.output(0, X, X.all_rows[:1]).shape[1])
        )
        for member, bits in enumerate(seen):
            rows = X.all_rows[
                np.unpackbits(bits, count=X.n_rows, bitorder="little") == 0
            ]
            if len(rows):
                totals[rows] += self.members.output(member, X, rows)
        return totals
