from typing import Any

import numpy as np

from ..._typing import Indices
from ..common.matrix import Matrix

MISSING: int

def allocate_bins(bins: Any, by_column: Any) -> None: ...
def build_grids(bins: Any, columns: Indices) -> None: ...
def encode(
    matrix: Matrix, bins: Any, start: int, stop: int, columns: Indices
) -> None: ...
def encode_csc(
    by_column: Any, bins: Any, updates_ranges: bool
) -> tuple[np.ndarray, np.ndarray]: ...
