import numpy as np

from ..._typing import Indices
from .matrix import Matrix

def hash_rows(matrix: Matrix, columns: Indices, hashes: np.ndarray) -> None: ...
