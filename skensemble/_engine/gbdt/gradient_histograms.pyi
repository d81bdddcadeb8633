import numpy as np

from ..._data.histogram_layout import Layout
from ..._typing import Floats, Indices
from ..common.thread_pool import Team
from ..tree.histogram_builder import Source

COLUMN_LAYOUT_DTYPE: np.dtype
HISTOGRAM_SIZE: int
FEW_LEVELS: int

class NewtonSource(Source):
    def __init__(
        self,
        layout: Layout,
        thread_pool: Team,
        l1: float,
        l2: float,
        min_hessian: float,
        max_step: float,
    ) -> None: ...
    def aim(
        self, neg_gradients: Floats, hessians: Floats, rows: Indices | None
    ) -> None: ...
