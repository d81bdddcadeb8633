import numpy as np

from ..._typing import Indices

def transpose(codes: np.ndarray) -> np.ndarray: ...
def to_sparse_codes(
    by_column: np.ndarray, columns: np.ndarray, default_codes: np.ndarray
) -> tuple[Indices, Indices, np.ndarray]: ...
