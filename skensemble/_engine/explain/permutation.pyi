from ..._typing import Floats, Indices
from ..common.matrix import Matrix
from ..predict.traversal import Walker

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
