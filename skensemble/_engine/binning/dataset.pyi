from typing import Any

import numpy as np

from ..._typing import Floats
from ..common.matrix import Matrix

class BinnedDataset:
    def __init__(
        self,
        matrix: Matrix,
        bins: Any,
        codes: Any,
        targets: np.ndarray | None,
        n_outputs: int,
        n_real: int,
        weights: Floats | None,
        by_column: np.ndarray | None = None,
    ) -> None: ...
    def __len__(self) -> int: ...
    def shares_bins(self, other: BinnedDataset) -> bool: ...
