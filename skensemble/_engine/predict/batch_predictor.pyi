from typing import Any

import numpy as np

from ..._typing import Floats, Indices
from ..common.matrix import Matrix

VECTOR_SPLIT_DTYPE: np.dtype
COLUMN_CODING_DTYPE: np.dtype
PAGE_ROWS: int
THRESHOLDS_PER_CODE: int

def to_ordered_ints(values: Floats) -> np.ndarray: ...
def choose_vector_splits(
    forest: Any,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Indices, float]: ...
def add_values(
    plan: Any,
    matrix: Matrix,
    has_missing: bool,
    start: int,
    stop: int,
    values: Floats,
    weights: Floats,
    totals: Floats,
    skipped: np.ndarray | None,
) -> None: ...
