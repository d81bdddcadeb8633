from typing import Any

from ..._typing import Indices
from .dataset import BinnedDataset

class BagTables:
    def __init__(self, whole: BinnedDataset, categories: Indices) -> None: ...
    def take(self, real: Indices, synthetic: Any) -> BinnedDataset: ...
