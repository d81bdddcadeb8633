from .._typing import Floats, Indices

class Stream:
    def __init__(self, seed: int, index: int = 0) -> None: ...
    def seed(self) -> int: ...
    def draw(
        self, pool: Indices, size: int, replace: bool, cumulative: Floats | None = None
    ) -> Indices: ...
    def draw_pairs(
        self,
        pool: Indices,
        neighbors: Indices,
        size: int,
        cumulative: Floats | None = None,
    ) -> tuple[Indices, Indices, Floats, Indices]: ...

def tally(draws: list[Indices], n_rows: int) -> tuple[Indices, Floats]: ...
def sort_into_bins(
    pool: Indices, values: Floats, n_bins: int
) -> tuple[list[Indices], list[float]]: ...
