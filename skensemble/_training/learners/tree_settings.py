"""The settings of a tree, and their checks against the training data."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..._data.training_data import TrainingData
from ..._typing import Floats
from .interaction_constraints import Interactions, interactions_of
from .monotonic_constraints import signs_of


class TreeSettings(NamedTuple):
    """The parameters of a decision tree that decide how it grows."""

    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    interaction_cst: Any
    criterion: str
    splitter: str = "best"
    class_weight: Any = None

    @property
    def is_unpruned(self) -> bool:
        """Whether no limit on depth, leaves or rows stops the growth."""
        has_no_cap = self.max_depth is None and self.max_leaf_nodes is None
        return has_no_cap and self.min_samples_split == 2 and self.min_samples_leaf == 1

    def check(
        self, data: TrainingData
    ) -> tuple[np.ndarray | None, Interactions | None]:
        """Refuse settings that do not suit the data. Return the two constraints."""
        if self.criterion == "poisson":
            check_counts(data.targets)
        signs = signs_of(self.monotonic_cst, data)
        if signs is not None and (refused := signs * data.X.schema.n_levels).any():
            name = data.X.column_name(int(refused.nonzero()[0][0]))
            raise ValueError(
                f"monotonic_cst must be 0 for {name!r}, as a category has no order."
            )
        return signs, interactions_of(self.interaction_cst, data)


def count_features(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(int(getattr(math, max_features)(n_columns)), 1)
    if isinstance(max_features, Integral):
        return int(max_features)
    return max(int(max_features * n_columns), 1)


def check_counts(targets: Floats) -> None:
    if targets.min() < 0:
        raise ValueError(
            "Some value(s) of y are negative which is not allowed for Poisson "
            "regression. Choose another criterion or loss."
        )
    if not targets.any():
        raise ValueError(
            "Sum of y is not strictly positive which is necessary for Poisson "
            "regression. Where y is not positive, avoid the Poisson criterion."
        )
