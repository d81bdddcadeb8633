from typing import Any

from .._typing import Floats, Indices
from .matrix import Matrix

class Walker:
    def __init__(self, forest: Any) -> None: ...
    def leaves(self, matrix: Matrix, rows: Indices, tree: int) -> Indices: ...
    def add_values(
        self,
        matrix: Matrix,
        rows: Indices,
        values: Floats,
        weights: Floats,
        totals: Floats,
    ) -> None: ...
