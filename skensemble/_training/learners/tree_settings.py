"""The settings of a tree, and their checks against the training data."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..._data.training_data import TrainingData
from ..._typing import Floats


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
    criterion: str
    splitter: str = "best"
    class_weight: Any = None

    @property
    def is_unpruned(self) -> bool:
        """Whether no limit on depth, leaves or rows stops the growth."""
        has_no_cap = self.max_depth is None and self.max_leaf_nodes is None
        return has_no_cap and self.min_samples_split == 2 and self.min_samples_leaf == 1

    def check(self, data: TrainingData) -> np.ndarray | None:
        """Refuse settings that do not suit the data. Return the monotonic signs."""
        if self.criterion == "poisson":
            check_counts(data.targets)
        return check_directions(self.monotonic_cst, data)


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


def check_directions(given: Any, data: TrainingData) -> np.ndarray | None:
    if given is None:
        return None
    directions, n_columns = np.asarray(given), data.X.n_columns
    if data.n_outputs > (1 if data.classes is None else 2):
        task = (
            "multiple output" if data.classes is None else "multiclass classification"
        )
        raise ValueError(
            f"Monotonicity constraints are not supported with {task}. Set "
            "monotonic_cst=None."
        )
    if directions.shape != (n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {directions.size} but the input data X has "
            f"{n_columns} features. Give one entry for each."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, but got "
            f"{directions.tolist()}."
        )
    return directions.astype(np.int8)
