from .._data.layout import Layout
from .._typing import Floats, Indices
from .source import Source
from .team import Team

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
    def aim(
        self,
        pulls: Floats,
        curvatures: Floats,
        rows: Indices | None,
        least_trusts: Floats,
    ) -> None: ...
