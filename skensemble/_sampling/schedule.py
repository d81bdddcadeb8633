"""Class sizes that move from the data's own to the target, member by member."""

from dataclasses import dataclass

from .._storage import require, stored_as


def progress(index: int, n_members: int) -> float:
    """From 0 for the first member to 1 for the last, or the only one."""
    return index / (n_members - 1) if n_members > 1 else 1.0


@stored_as("schedule")
@dataclass(eq=False)
class Schedule:
    n_members: int
    starts: list[list[int]]  # for each class and step, the first member's size

    def check(self) -> None:
        require(self.n_members > 0, "its schedule has no members")

    def size(self, start: int, end: int, index: int) -> int:
        return round(start + (end - start) * progress(index, self.n_members))
