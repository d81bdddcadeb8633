import numpy as np

from ..._data.histogram_layout import Layout
from ..._typing import Floats, Indices
from ..common.thread_pool import Team
from ..tree.histogram_builder import Source

COLUMN_LAYOUT_DTYPE: np.dtype
PLANE: int
FEW_LEVELS: int

class NewtonSource(Source):
    def __init__(
        self,
        layout: Layout,
        team: Team,
        l1: float,
        l2: float,
        least_curvature: float,
        longest_step: float,
    ) -> None: ...
    def aim(self, pulls: Floats, curvatures: Floats, rows: Indices | None) -> None: ...
