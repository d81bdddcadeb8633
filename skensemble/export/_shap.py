"""Export to shap's TreeExplainer."""

from typing import Any

import numpy as np

from .._estimators.interface import schema_of, unwrap
from .._model.forest import Forest
from .._model.tree_view import TreeView
from ._columns import categories, column_name, encode, level_numbers
from ._shap_background import NodeWeights, for_any_rows, for_rows
from ._single_sum import single_sum

_MAX_NODES = 2**15  # With background rows, shap numbers a tree's nodes in 16 bits.


def to_shap(model: Any, X: Any = None) -> dict[str, Any]:
    """The model in the form that `shap.TreeExplainer` takes.

    Its SHAP values add up to the same output as those of
    `skensemble.inspection.contributions`. With two classes they explain the second.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest, bagger or booster that splits no category.
    X : array or frame, default=None
        For an explainer with background rows: those, and the rows to explain. Such an
        explainer rounds thresholds to float32. They are then chosen so that each of
        these rows takes the same path as in the model, or the export is refused.
        Without X, the rounding is exact for float32 columns and for decimals of up to
        six digits. Where it probably is not, as with times, the explainer refuses
        background rows.

    Returns
    -------
    dict
    """
    model = unwrap(model)
    part = single_sum(model, "shap")
    kinds = categories(model)
    level_numbers(model, kinds)  # refuses columns that float64 would change
    on_levels = np.isin(part.trees.inputs, list(kinds))
    if on_levels.any():
        name = column_name(model, part.trees.inputs[on_levels.argmax()])
        raise ValueError(
            f"The trees split the category {name!r}, and shap's format has no such "
            "split. Use skensemble.inspection.contributions, which feeds shap's plots."
        )
    rounded, refusal = _for_background(model, part.trees, X)
    trees = []
    for index, first in enumerate(part.first_scores):
        view = TreeView(part.trees.member(index), schema_of(model))
        values = np.zeros((view.node_count, len(part.base)))
        values[:, first : first + view.n_outputs] = view.value[:, :, 0] / part.divisor
        left, right = view.children_left, view.children_right
        weights = view.weighted_n_node_samples.copy().view(NodeWeights)
        weights.thresholds, weights.refusal = view.threshold.copy(), refusal
        cuts = zip(view.feature.tolist(), view.threshold.tolist(), strict=True)
        weights.rounded = np.array([rounded.get(cut, cut[1]) for cut in cuts])
        trees.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(view.missing_go_to_left, left, right),
                "features": view.feature,
                "thresholds": weights.thresholds,
                "values": values,
                "node_sample_weight": weights,
            }
        )
    return {
        "trees": trees,
        "base_offset": part.base.copy(),
        "tree_output": part.link.shap_output,
        "objective": part.link.shap_objective,
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }


def _for_background(
    model: Any, trees: Forest, X: Any
) -> tuple[dict[tuple[int, float], float], str]:
    """The float32 for each column and threshold, and any reason to refuse them."""
    rows = None if X is None else encode(model, X)
    thresholds, rounded, refusal = trees.thresholds, {}, ""
    for column in np.unique(trees.inputs).tolist():
        own = (trees.inputs == column) & np.isfinite(thresholds)
        if not own.any():
            continue
        distinct = np.unique(thresholds[own])
        moved, is_exact = (
            for_any_rows(distinct)
            if rows is None
            else for_rows(distinct, rows[:, column])
        )
        for threshold, single in zip(distinct.tolist(), moved.tolist(), strict=True):
            rounded[column, threshold] = single
        if not is_exact:
            refusal = (
                "With background rows shap rounds thresholds to float32, which is too "
                f"coarse for column {column_name(model, column)!r}. Explain without "
                "background rows, or subtract a constant from the column and fit again."
            )
            if rows is not None:
                raise ValueError(refusal)
            refusal += (
                " Or try to_shap(model, X), with the background and the rows to "
                "explain as X."
            )
    if 2 * np.diff(trees.starts).max() + 1 > _MAX_NODES:
        refusal = (
            f"With background rows shap takes trees of at most {_MAX_NODES:,} nodes. "
            "Explain without background rows, or set max_leaf_nodes and fit again."
        )
    return rounded, refusal
