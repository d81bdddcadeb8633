from ..._typing import Floats, Indices
from ..common.matrix import Matrix
from ..predict.traversal import ForestPredictor

class PermutationPredictor:
    def __init__(
        self,
        predictor: ForestPredictor,
        values: Floats,
        matrix: Matrix,
        donors: Indices,
        groups: Indices,
        changes: Floats,
    ) -> None: ...
    def add_tree(self, tree: int, rows: Indices, leaves: Indices) -> None: ...
