import numpy as np

from ..._typing import Indices
from ..common.thread_pool import ThreadPool

def transpose(thread_pool: ThreadPool, codes: np.ndarray) -> np.ndarray: ...
def take_rows(
    thread_pool: ThreadPool, by_column: np.ndarray, rows: Indices
) -> np.ndarray: ...
def to_sparse_codes(
    by_column: np.ndarray, columns: np.ndarray, default_codes: np.ndarray
) -> tuple[Indices, Indices, np.ndarray]: ...
