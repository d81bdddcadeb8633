from typing import Any

import numpy as np

from .._typing import Floats, Indices
from .matrix import Matrix

class Cutter:
    def __init__(self, edges: Floats, n_bins: Indices, counts: Indices) -> None: ...
    def cut_dense(
        self, matrix: Matrix, rows: Indices, columns: Indices
    ) -> np.ndarray: ...
    def cut_sparse(self, sample: Any) -> np.ndarray: ...
