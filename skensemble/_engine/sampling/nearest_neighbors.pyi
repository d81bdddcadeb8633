import numpy as np

from ..._typing import Indices

class PointBlocks:
    def __init__(self, points: np.ndarray, is_nominal: np.ndarray) -> None: ...
    def nearest(
        self, queries: PointBlocks, k: int, mismatch: float, is_manhattan: bool
    ) -> Indices: ...
