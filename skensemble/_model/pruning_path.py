"""The values of `ccp_alpha` at which a tree loses a branch."""

from heapq import heappop, heappush

import numpy as np

from .._typing import Floats
from .forest import Forest
from .tree_view import leaf_impurities

# Splits that are pruned together: (-gain per split, gain, number of splits).
_Branch = tuple[float, float, int]


def pruning_path(tree: Forest) -> tuple[Floats, Floats]:
    """The alphas of weakest-link pruning, and the leaves' total impurity after each.

    A split is pruned together with the branches below it that gain at least as much per
    split. So one pass from the leaves up finds all branches, with a heap per subtree.
    """
    total_weight = tree.leaf_weights.sum()
    gains, children = (tree.gains / total_weight).tolist(), tree.children.tolist()
    heaps: dict[int, list[_Branch]] = {}
    for split in reversed(range(len(gains))):
        smaller, below = sorted((heaps.pop(c, []) for c in children[split]), key=len)
        for branch in smaller:
            heappush(below, branch)
        gain, size = gains[split], 1
        while below and -below[0][0] >= gain / size:
            _, more_gain, more_splits = heappop(below)
            gain, size = gain + more_gain, size + more_splits
        heappush(below, (-gain / size, gain, size))
        heaps[split] = below
    branches = sorted(heaps.get(0, []), reverse=True)
    unpruned = leaf_impurities(tree) @ (tree.leaf_weights / total_weight)
    return (
        np.array([0.0, *(-branch[0] for branch in branches)]),
        np.cumsum([unpruned, *(branch[1] for branch in branches)]),
    )
