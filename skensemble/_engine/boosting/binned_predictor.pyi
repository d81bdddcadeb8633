from ..._model.forest import Forest
from ..._typing import Floats
from ..binning.dataset import BinnedDataset
from ..common.thread_pool import ThreadPool

def add_trees(
    thread_pool: ThreadPool,
    forest: Forest,
    rate: float,
    dataset: BinnedDataset,
    scores: Floats,
) -> None: ...
