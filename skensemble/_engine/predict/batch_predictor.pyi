from typing import Any

import numpy as np

from ..._typing import Floats
from ..common.matrix import Matrix

PAGE_ROWS: int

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
