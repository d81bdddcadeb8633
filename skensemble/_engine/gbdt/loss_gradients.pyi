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
def sum_leaves(
    leaves: Indices,
    neg_gradients: Floats,
    hessians: Floats,
    weights: Floats,
    sums: Floats,
) -> None: ...
