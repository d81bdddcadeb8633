from enum import IntEnum

from ..._typing import Floats, Indices
from ..common.thread_pool import ThreadPool

class LossKernel(IntEnum):
    LOG_LOSS = ...
    EXPONENTIAL = ...
    FOCAL = ...
    SQUARED_ERROR = ...
    QUANTILE = ...
    HUBER = ...
    POISSON = ...
    GAMMA = ...
    TWEEDIE = ...

def update_gradients(
    thread_pool: ThreadPool,
    loss: LossKernel,
    parameter: float,
    targets: Floats,
    weights: Floats | None,
    scores: Floats,
    neg_gradients: Floats,
    hessians: Floats,
    row_losses: Floats | None,
    leaves: Indices | None = None,
    values: Floats | None = None,
    rate: float = 0.0,
) -> float: ...
def add_leaf_values(
    scores: Floats, leaves: Indices, values: Floats, rate: float
) -> None: ...
def integrate_gradients(
    gradients: Floats,
    scores: Floats,
    weights: Floats | None,
    last_scores: Floats,
    neg_gradients: Floats,
    row_losses: Floats,
) -> None: ...
def sum_leaves(
    leaves: Indices,
    neg_gradients: Floats,
    hessians: Floats,
    weights: Floats | None,
    sums: Floats,
) -> None: ...
