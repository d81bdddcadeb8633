"""One engine tree, laid out as scikit-learn's `tree_`."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn import get_config

from .._data.features import Features
from .._data.schema import Schema
from .._engine.common.routing import MISSING_LEFT
from .._typing import Floats
from .forest import Forest
from .split_levels import with_level_sets

_NO_CHILD, _UNDEFINED = -1, -2


class TreeView:
    """A read-only tree. Nodes are numbered depth first, and 0 is the root.

    Attributes
    ----------
    children_left, children_right : ndarray
        -1 at a leaf.
    feature, threshold, missing_go_to_left : ndarray
        A row goes left if its value is at most the threshold. The first two are -2 at
        a leaf, and the threshold is NaN at a split on categories.
    split_levels : dict
        For each node that splits on categories, the indices of the levels that go to
        the side that missing values do not take. The index after the last level's
        stands for a new one.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        Class shares or targets. A split has the weighted mean of its leaves.
    impurity, n_node_samples, weighted_n_node_samples : ndarray
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    n_classes : ndarray of shape (n_outputs,)
    """

    def __init__(self, tree: Forest, schema: Schema) -> None:
        tree = with_level_sets(tree, schema)
        # Until `order` is applied, the nodes are the splits and then the leaves.
        n_splits, n_leaves = len(tree.columns), len(tree.values)
        children = np.where(tree.children < 0, n_splits + ~tree.children, tree.children)
        by_depth = splits_by_depth(tree)

        def from_leaves(of_leaves: np.ndarray, own: Any = 0) -> np.ndarray:
            totals = np.zeros((n_splits, *of_leaves.shape[1:]), of_leaves.dtype) + own
            totals = np.concatenate([totals, of_leaves])
            for splits in reversed(by_depth):
                totals[splits] += totals[children[splits]].sum(axis=1)
            return totals

        sizes = from_leaves(np.ones(n_leaves, dtype=np.intp), 1)
        numbers, depths, parents = np.zeros((3, len(sizes)), dtype=np.intp)
        for depth, splits in enumerate(by_depth):
            left, right = children[splits].T
            numbers[left] = numbers[splits] + 1
            numbers[right] = numbers[left] + sizes[left]
            depths[left] = depths[right] = depth + 1
            parents[left] = parents[right] = numbers[splits]
        order = np.argsort(numbers)

        def of_splits(values: np.ndarray, at_leaves: int) -> np.ndarray:
            return np.append(values, np.full(n_leaves, at_leaves, values.dtype))[order]

        def mean(of_leaves: Floats, own: Any = 0) -> Floats:
            totals = from_leaves(of_leaves * shares[n_splits:, None], own)
            splits = totals[:n_splits] / shares[:n_splits, None]
            return np.concatenate([splits, of_leaves])[order]

        weights = from_leaves(tree.leaf_weights)
        shares = weights / weights[0]
        gains = tree.gains[:, None] / weights[0]
        value = mean(tree.widen(tree.values))
        levels = {split: tree.levels_of(split) for split in range(n_splits)}
        on_levels = [split for split, found in levels.items() if found is not None]
        thresholds = tree.thresholds.copy()
        thresholds[on_levels] = np.nan

        self.children_left = of_splits(numbers[children[:, 0]], _NO_CHILD)
        self.children_right = of_splits(numbers[children[:, 1]], _NO_CHILD)
        self.feature = of_splits(tree.columns.astype(np.intp), _UNDEFINED)
        self.threshold = of_splits(thresholds, _UNDEFINED)
        self.missing_go_to_left = of_splits(tree.flags & MISSING_LEFT, 0)
        self.split_levels: dict[int, Any] = {
            int(numbers[split]): levels[split] for split in on_levels
        }
        self.value = value[:, None, :] if tree.n_classes else value[:, :, None]
        self.impurity = mean(leaf_impurities(tree)[:, None], gains)[:, 0]
        self.n_node_samples = from_leaves(tree.leaf_rows.astype(np.intp))[order]
        self.weighted_n_node_samples = weights[order]
        self.node_count, self.n_outputs, self.max_n_classes = self.value.shape
        self.capacity, self.n_leaves = self.node_count, n_leaves
        self.n_classes = np.full(self.n_outputs, self.max_n_classes, dtype=np.intp)
        self.max_depth, self.n_features = len(by_depth), tree.n_columns
        self._depths, self._parents = depths[order], parents[order]
        self._leaf_numbers = numbers[n_splits:]
        for part in vars(self).values():
            if isinstance(part, np.ndarray):
                part.flags.writeable = False
        self._schema = schema
        self._tree = tree  # Set last, because it makes the view read-only.

    def __setattr__(self, name: str, value: Any) -> None:
        if "_tree" in vars(self):
            raise AttributeError(
                "tree_ is read-only: predictions do not go through it."
            )
        super().__setattr__(name, value)

    def apply(self, X: Any) -> np.ndarray:
        """The leaf that each row ends in."""
        features = X if isinstance(X, Features) else Features(X, self._schema)
        return self._leaf_numbers[self._tree.leaves(0, features)]

    def predict(self, X: Any) -> Floats:
        """The `value` of each row's leaf."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """A CSR matrix with a 1 for each row and each node that it passes."""
        nodes = self.apply(X)
        starts = np.append(0, np.cumsum(self._depths[nodes] + 1))
        passed, places = np.zeros(starts[-1], dtype=np.intp), starts[1:] - 1
        while len(nodes):
            passed[places] = nodes
            places, nodes = places[nodes > 0] - 1, self._parents[nodes[nodes > 0]]
        wants_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if wants_array else sparse.csr_matrix)(
            (np.ones_like(passed), passed, starts), (len(starts) - 1, self.node_count)
        )

    def compute_node_depths(self) -> np.ndarray:
        """The depth of each node, which is 1 at the root."""
        return self._depths + 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """The decrease in impurity that is due to each column."""
        tree = self._tree
        if normalize:
            return tree.importances()
        gains = np.bincount(tree.columns, tree.gains, tree.n_columns)
        return gains / self.weighted_n_node_samples[0]


def splits_by_depth(tree: Forest) -> list[np.ndarray]:
    by_depth = []
    splits: np.ndarray = np.arange(min(len(tree.children), 1))
    while len(splits):
        by_depth.append(splits)
        below = tree.children[splits]
        splits = below[below >= 0]
    return by_depth


def leaf_impurities(tree: Forest) -> Floats:
    if not tree.n_classes:
        return tree.leaf_impurities
    shares = tree.widen(tree.values)
    if tree.criterion == "gini":
        return (shares * (1 - shares)).sum(axis=1)
    if tree.criterion == "hellinger":
        return np.sqrt(shares * (1 - shares)).sum(axis=1) / 2
    if tree.criterion in ("entropy", "log_loss"):
        return entr(shares).sum(axis=1) / np.log(2)
    raise ValueError(f"The impurity of criterion {tree.criterion!r} is not known.")
