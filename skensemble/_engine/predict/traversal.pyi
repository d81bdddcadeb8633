from typing import Any

import numpy as np

from ..._typing import Floats, Indices
from ..common.matrix import Matrix

class ForestPredictor:
    def __init__(self, forest: Any) -> None: ...
    def leaves(self, matrix: Matrix, rows: Indices, tree: int) -> Indices: ...
    def add_values(
        self,
        matrix: Matrix,
        start: int,
        stop: int,
        values: Floats,
        weights: Floats,
        totals: Floats,
        skipped: np.ndarray | None,
    ) -> None: ...
