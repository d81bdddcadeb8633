import numpy as np

from ..._typing import Indices

def tie_ranks(n_points: int) -> np.ndarray: ...

class NeighborIndex:
    def __init__(self, points: np.ndarray, is_nominal: np.ndarray) -> None: ...
    def nearest(
        self,
        queries: NeighborIndex,
        k: int,
        mismatch: float,
        is_manhattan: bool,
        max_measured: int = 0,
    ) -> Indices: ...
