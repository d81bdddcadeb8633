"""A sum of trees as ONNX nodes."""

from math import isqrt
from typing import Any

import numpy as np

from .._engine.common.routing import MISSING_LEFT
from .._estimators.interface import tree_sums
from .._model.forest import Forest
from .._model.links import IDENTITY, LOG, LOGIT, MEDIAN, PROBABILITY, SOFTMAX
from .._model.tree_sum import TreeSum
from .._typing import Floats
from ._graph import ML, Graph, InputTable
from ._onnx_columns import encoded_columns, model_columns

_EXACT_BITS = 23  # float32 holds whole numbers up to twice this size
_SHORTEST_GROUP = 16
_SPLIT_BYTES, _VALUE_BYTES = 58, 14  # at least, of a split with a leaf and of a value
_NOWHERE, _INSIDE, _OUTSIDE = -3, -2, -1  # outside a set is where missing values go


def tree_outputs(model: Any, table: InputTable, columns: str | None = None) -> str:
    """A column for each class or target. `columns` is X as the model reads it."""
    graph, parts = table.graph, tree_sums(model)
    # Refuse before the work: the nodes take far more memory than they do in a file.
    graph.check_room(
        sum(
            _SPLIT_BYTES * len(part.trees.columns)
            + _VALUE_BYTES * int(np.count_nonzero(part.trees.values))
            for part in parts
        )
    )
    X = columns or model_columns(model, table)
    answers = []
    for part in parts:
        encoded = encoded_columns(graph, X, part.trees.encoder)
        answers.append(_linked(graph, part, encoded))
    outputs = graph.mean(answers)
    is_halved = parts[0].link is PROBABILITY and model.n_classes_ == 2
    return graph.both_shares(outputs) if is_halved else outputs


def _linked(graph: Graph, part: TreeSum, X: str) -> str:
    scores = graph("Div", _totals(graph, part, X), float(part.divisor))
    scores = graph("Add", scores, part.base)
    if part.link in (IDENTITY, PROBABILITY):
        return scores
    if part.link is LOGIT:
        return graph.from_logit(scores)
    if part.link is SOFTMAX:
        return graph("Softmax", scores, axis=1)
    if part.link is LOG:
        return graph("Exp", scores)
    if part.link is MEDIAN:
        return _weighted_median(graph, scores, part.weights)
    raise NotImplementedError(f"The {part.link.name} link has no ONNX form.")


def _totals(graph: Graph, part: TreeSum, X: str) -> str:
    """Sum the trees without losing precision.

    The operator adds in float64 but returns float32. So each leaf value is split into a
    whole number of small units, whose sum float32 holds exactly, and a remainder. The
    two sums are added in float64.
    """
    values, n_scores = part.trees.values, len(part.base)
    largest = part.by_score(np.maximum.reduceat(np.abs(values), part.leaf_starts))
    units = np.ldexp(1.0, np.frexp(largest)[1] - _EXACT_BITS)
    nodes, targets = [], []
    for index, first in enumerate(part.first_scores):
        tree = part.trees.member(index)
        scores = first + np.arange(values.shape[1])
        whole = np.rint(tree.values / units[scores])
        amounts = np.hstack([whole, tree.values / units[scores] - whole])
        is_kept = amounts != 0
        is_kept[:, 0] |= ~is_kept.any(axis=1)
        leaves, places = np.nonzero(is_kept)
        own = _nodes(tree)
        nodes.append({**own, "treeids": np.full(len(own["nodeids"]), index)})
        targets.append(
            {
                "treeids": np.full(len(leaves), index),
                "nodeids": own["nodeids"][-len(whole) :][leaves],
                "ids": np.append(scores, n_scores + scores)[places],
                "weights_as_tensor": amounts[is_kept],
            }
        )
    sums = graph(
        "TreeEnsembleRegressor",
        X,
        domain=ML,
        n_targets=2 * n_scores,
        **_attributes("nodes", nodes),
        **_attributes("target", targets),
    )
    halves = graph("Reshape", graph.floats(sums), [-1, 2, n_scores])
    return graph("Mul", graph("ReduceSum", halves, [1], keepdims=0), units)


def _attributes(prefix: str, trees: list[dict[str, np.ndarray]]) -> dict[str, Any]:
    return {
        f"{prefix}_{key}": np.concatenate([tree[key] for tree in trees])
        for key in trees[0]
    }


def _nodes(tree: Forest) -> dict[str, np.ndarray]:
    """The tests, and then the leaves. A split of a category takes several tests."""
    n_splits, n_leaves = len(tree.columns), len(tree.values)
    sets = {split: tree.levels_of(split) for split in range(n_splits)}
    chains = {
        split: _chain(np.setxor1d(levels - 1.0, levels))
        for split, levels in sets.items()
        if levels is not None
    }
    lengths = np.ones(n_splits + n_leaves, dtype=np.intp)
    lengths[list(chains)] = [len(cuts) for cuts, _ in chains.values()]
    heads = lengths.cumsum() - lengths
    children = heads[
        np.where(tree.children < 0, n_splits + ~tree.children, tree.children)
    ]

    def spread(of_splits: np.ndarray) -> np.ndarray:
        at_leaves = np.zeros((n_leaves, *of_splits.shape[1:]), of_splits.dtype)
        return np.concatenate([of_splits, at_leaves]).repeat(lengths, axis=0)

    thresholds, branches = spread(tree.thresholds), spread(children)
    missing_is_true = spread(tree.flags & MISSING_LEFT)
    for split, (cuts, steps) in chains.items():
        own = np.arange(heads[split], heads[split] + len(cuts))
        sides = (
            children[split, ::-1]
            if tree.flags[split] & MISSING_LEFT
            else children[split]
        )
        thresholds[own], missing_is_true[own] = cuts, 0
        branches[own] = np.concatenate([own, [0], sides])[steps]
    return {
        "nodeids": np.arange(len(branches)),
        "modes": np.where(branches[:, 0] > 0, "BRANCH_LEQ", "LEAF"),
        "featureids": spread(tree.columns),
        "values_as_tensor": thresholds,
        "truenodeids": branches[:, 0],
        "falsenodeids": branches[:, 1],
        "missing_value_tracks_true": missing_is_true,
    }


def _chain(cuts: Floats) -> tuple[Floats, np.ndarray]:
    """Express a set of levels as a chain of threshold tests.

    Return the thresholds, and where the two branches of each test lead. The operator
    has no set tests, so there is a test at each end of each run of levels. onnxruntime
    lets only true branches share a target, and loads a chain recursively. So a long
    chain is split into groups: a first chain picks the group, and each group ends in a
    leaf that no row reaches.
    """
    size = max(isqrt(len(cuts)), _SHORTEST_GROUP)
    n_groups = (len(cuts) - 1) // size
    groups = np.arange(n_groups * size).reshape(-1, size)
    first = np.append(groups[:, -1], np.arange(groups.size, len(cuts)))
    places = np.append(first, np.pad(groups, [(0, 0), (0, 1)]))
    if_true = np.where(places % 2, _INSIDE, _OUTSIDE)
    steps = np.column_stack([if_true, np.arange(len(places)) + 1])
    group_starts = len(first) + (size + 1) * np.arange(n_groups)
    steps[:n_groups, 0], steps[group_starts + size] = group_starts, _NOWHERE
    steps[len(first) - 1, 1] = _OUTSIDE  # NaN fails every test, and ends here too
    return cuts[places], steps


def _weighted_median(graph: Graph, values: str, weights: Any) -> str:
    """The least value of each row at which the weights reach half their total."""
    ranked, order = graph.sort(values, len(weights), axis=1)
    so_far = graph("CumSum", graph("Gather", weights, order), 1)
    place = graph.count(graph("Less", so_far, 0.5 * weights.sum()))
    return graph("GatherElements", ranked, place, axis=1)
