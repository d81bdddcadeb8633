from typing import Any

import numpy as np

from ..._typing import Indices
from ..common.matrix import Matrix

class EdgeFinder:
    def __init__(self, bins: Any, counts: Indices) -> None: ...
    def fit_dense(
        self, matrix: Matrix, rows: Indices, columns: Indices
    ) -> np.ndarray: ...
    def fit_sparse(self, sample: Any) -> np.ndarray: ...
