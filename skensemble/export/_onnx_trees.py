"""A sum of trees as ONNX nodes."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from .._estimators.description import TreeSum, describe
from .._fitting.forest import Forest
from .._typing import Floats
from ._columns import level_numbers, text_levels
from ._graph import ML, Graph, Table

_EXACT_BITS = 23  # float32 holds whole numbers up to twice this size


def tree_outputs(model: Any, table: Table) -> str:
    """A column for each class or target."""
    graph, parts, text = table.graph, describe(model), text_levels(model)
    spans = {
        column: _spans(numbers, column in text)
        for column, numbers in level_numbers(model).items()
    }
    X = table.numbers(text)
    outputs = graph.mean([_linked(graph, part, X, spans) for part in parts])
    is_halved = parts[0].link == "share" and model.n_classes_ == 2
    return graph.both_shares(outputs) if is_halved else outputs


def _spans(levels: Floats, are_places: bool) -> Floats:
    """Two rows. A value is a level if it is above the first and at most the second."""
    # Not a subnormal below 0, which a runtime may read as 0.
    below = np.minimum(np.nextafter(levels, -np.inf), levels - np.finfo(float).tiny)
    return np.array([levels - 1 if are_places else below, levels])


def _linked(graph: Graph, part: TreeSum, X: str, spans: dict[int, Floats]) -> str:
    scores = graph("Div", _totals(graph, part, X, spans), float(part.divisor))
    scores = graph("Add", scores, part.base)
    match part.link:
        case "logit":
            return graph.from_logit(scores)
        case "softmax":
            return graph("Softmax", scores, axis=1)
        case "log":
            return graph("Exp", scores)
        case "median":
            return _weighted_median(graph, scores, part.weights)
    return scores


def _totals(graph: Graph, part: TreeSum, X: str, spans: dict[int, Floats]) -> str:
    """The operator adds in float64 but answers in float32.

    So each value is cut into a whole number of small units, whose sum float32 holds
    exactly, and the rest. The two sums are joined in float64.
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
        own = _nodes(tree, spans)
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
    joined = {key: np.concatenate([tree[key] for tree in trees]) for key in trees[0]}
    return {
        f"{prefix}_{key}": numpy_helper.from_array(array)
        if key.endswith("as_tensor")
        else array.tolist()
        for key, array in joined.items()
    }


def _nodes(tree: Forest, spans: dict[int, Floats]) -> dict[str, np.ndarray]:
    """The tests, and then the leaves.

    The operator has no sets, so a split of a category is a chain of tests, one at each
    end of a run of its levels. They lead in turn to the side of the missing values and
    to the other. What fails them all, NaN included, goes with the missing values.
    """
    n_splits, n_leaves = len(tree.columns), len(tree.values)
    has_set = np.isin(tree.columns, list(spans))
    cuts = [
        np.setxor1d(*spans[tree.columns[split]][:, tree.levels_of(split)])
        for split in np.flatnonzero(has_set).tolist()
    ]
    lengths = np.ones(n_splits + n_leaves, dtype=np.intp)
    lengths[:n_splits][has_set] = list(map(len, cuts))
    heads = lengths.cumsum() - lengths
    children = heads[
        np.where(tree.children < 0, n_splits + ~tree.children, tree.children)
    ]

    splits = np.repeat(np.arange(n_splits), lengths[:n_splits])
    steps, in_chain = np.arange(len(splits)) - heads[splits], has_set[splits]
    missing_side = 1 - (tree.flags[splits] & 1).astype(np.intp)
    if_true = children[splits, np.where(in_chain, missing_side ^ steps % 2, 0)]
    if_false = children[splits, np.where(in_chain, missing_side, 1)]
    goes_on = steps < lengths[splits] - 1
    if_false[goes_on] = np.flatnonzero(goes_on) + 1
    thresholds = tree.thresholds[splits]
    thresholds[in_chain] = np.concatenate([[], *cuts])
    tests = {
        "featureids": tree.columns[splits],
        "values_as_tensor": thresholds,
        "truenodeids": if_true,
        "falsenodeids": if_false,
        "missing_value_tracks_true": np.where(in_chain, 0, 1 - missing_side),
    }
    return {
        "nodeids": np.arange(len(splits) + n_leaves),
        "modes": np.repeat(["BRANCH_LEQ", "LEAF"], [len(splits), n_leaves]),
        **{key: np.pad(array, (0, n_leaves)) for key, array in tests.items()},
    }


def _weighted_median(graph: Graph, values: str, weights: Any) -> str:
    """The least value of each row at which the weights reach half their total."""
    ranked, order = graph.sort(values, len(weights), axis=1)
    so_far = graph("CumSum", graph("Gather", weights, order), 1)
    place = graph.count(graph("Less", so_far, 0.5 * weights.sum()))
    return graph("GatherElements", ranked, place, axis=1)
