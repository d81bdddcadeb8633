from typing import Any

import numpy as np

from ..._typing import Indices
from ..common.matrix import Matrix

def add_edges(matrix: Matrix, by_column: Any, bins: Any, columns: Indices) -> None: ...
def center_edges(bins: Any) -> None: ...
def find_exact(bins: Any) -> np.ndarray: ...
