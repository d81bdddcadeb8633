import numpy as np

from ..._typing import Indices
from ..common.matrix import Matrix

class Standardizer:
    def __init__(self, matrix: Matrix) -> None: ...
    def transform(self, rows: Indices) -> np.ndarray: ...
