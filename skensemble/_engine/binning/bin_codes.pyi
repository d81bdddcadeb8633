from typing import Any

import numpy as np

from ..._typing import Indices
from ..common.matrix import Matrix

MISSING: int

def make_room(bins: Any, by_column: Any) -> None: ...
def lay_grids(bins: Any, columns: Indices) -> None: ...
def encode(
    matrix: Matrix, bins: Any, start: int, stop: int, columns: Indices
) -> None: ...
def encode_cells(
    by_column: Any, bins: Any, widens: bool
) -> tuple[np.ndarray, np.ndarray]: ...
