from typing import Any

from ..._typing import Floats, Indices
from ..common.matrix import Matrix

class TreeShap:
    def __init__(self, forest: Any, used: Indices, sources: Indices) -> None: ...
    def explain(self, matrix: Matrix, first_row: int, out: Floats) -> None: ...
