import numpy as np

from ..._typing import Indices

def transpose(codes: np.ndarray) -> np.ndarray: ...
def list_cells(
    by_column: np.ndarray, columns: np.ndarray, unlisted: np.ndarray
) -> tuple[Indices, Indices, np.ndarray]: ...
