from .._typing import Floats, Indices
from .matrix import Matrix
from .traversal import Walker

class Permuter:
    def __init__(
        self,
        walker: Walker,
        values: Floats,
        matrix: Matrix,
        donors: Indices,
        slots: Indices,
        changes: Floats,
    ) -> None: ...
    def add_tree(self, tree: int, rows: Indices, leaves: Indices) -> None: ...
