from typing import Any

from ..._typing import Floats, Indices

class Matrix:
    def __init__(self, X: Any) -> None: ...
    def synthesize(
        self, seeds: Indices, partners: Indices, steps: Floats, synthetic: Matrix
    ) -> None: ...
