import numpy as np

from ..._typing import Floats, Indices
from ..binning.dataset import BinnedDataset
from ..common.thread_pool import ThreadPool
from .forest_writer import ForestWriter
from .histogram_builder import HistogramBuilder
from .unseen_values import UnseenRouter

class Grower:
    @property
    def writer(self) -> ForestWriter: ...
    def __init__(
        self,
        builder: HistogramBuilder,
        *,
        criterion: str,
        is_random: bool,
        max_features: int,
        max_depth: int | None,
        max_leaves: int | None,
        min_split_rows: float,
        min_leaf_rows: float,
        min_split_share: float,
        min_leaf_share: float,
        min_weight_share: float,
        min_decrease: float,
        ccp_alpha: float,
    ) -> None: ...
    def constrain(self, directions: np.ndarray) -> None: ...
    def limit_interactions(
        self, inputs: Indices, sets: np.ndarray, limit: int, tries_a_share: bool
    ) -> None: ...
    def grow(
        self,
        dataset: BinnedDataset,
        weights: Floats | None,
        seed: int,
        columns: Indices,
        bag_size: int,
        unseen: UnseenRouter,
    ) -> None: ...
    def set_leaf_values(self, values: Floats) -> None: ...
    def leaves(
        self, dataset: BinnedDataset, thread_pool: ThreadPool | None = None
    ) -> Indices: ...
