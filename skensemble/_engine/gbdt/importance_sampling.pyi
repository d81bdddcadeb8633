import numpy as np

from ..._typing import Floats, Indices
from ..common.thread_pool import ThreadPool

IMPORTANCE_LEVELS: Floats

def write_importances(
    thread_pool: ThreadPool,
    neg_gradients: Floats,
    hessians: Floats,
    weights: Floats | None,
    gradient_factor: float,
    hessian_factor: float,
    importances: np.ndarray,
) -> None: ...
def count_importances(importances: np.ndarray) -> np.ndarray: ...
def draw_by_importance(
    thread_pool: ThreadPool,
    importances: np.ndarray,
    scale: float,
    least_chance: float,
    key: int,
    first_row: int = 0,
) -> tuple[Indices, Floats]: ...
