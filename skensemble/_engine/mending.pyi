from typing import Any

from .._typing import Floats, Indices
from .matrix import Matrix

def add_edges(matrix: Matrix, by_column: Any, bins: Any, columns: Indices) -> None: ...
def center_edges(
    edges: Floats, n_bins: Indices, lowest: Floats, highest: Floats
) -> None: ...
