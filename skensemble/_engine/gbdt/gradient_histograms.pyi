import numpy as np

from ..._data.histogram_layout import HistogramLayout
from ..._typing import Floats, Indices
from ..common.thread_pool import ThreadPool
from ..tree.histogram_builder import HistogramBuilder

COLUMN_LAYOUT_DTYPE: np.dtype
HISTOGRAM_SIZE: int
FEW_LEVELS: int

class GradientHistogramBuilder(HistogramBuilder):
    def __init__(
        self,
        thread_pool: ThreadPool,
        l1: float,
        l2: float,
        min_hessian: float,
        max_step: float,
        on_edges: bool,
    ) -> None: ...
    def set_layout(self, layout: HistogramLayout) -> None: ...
    def set_gradients(
        self, neg_gradients: Floats, hessians: Floats, rows: Indices | None
    ) -> None: ...
