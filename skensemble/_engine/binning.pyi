from typing import Any

import numpy as np

from .._typing import Floats, Indices
from .matrix import Matrix

def choose_edges(
    samples: Floats,
    columns: Indices,
    edges: Floats,
    n_bins: Indices,
    few_values: np.ndarray,
) -> None: ...
def lay_grids(bins: Any) -> None: ...
def encode(
    matrix: Matrix, bins: Any, start: int, stop: int, columns: Indices
) -> None: ...
def encode_cells(
    by_column: Any, bins: Any, widens: bool
) -> tuple[np.ndarray, np.ndarray]: ...
def center_edges(
    edges: Floats, n_bins: Indices, lowest: Floats, highest: Floats
) -> None: ...
