from typing import Any

import numpy as np

from ..._typing import Floats, Indices
from ..common.matrix import Matrix

def choose_sweeps(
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
