"""Export to shap's TreeExplainer."""

from typing import Any

import numpy as np

from .._estimators.description import bare
from .._fitting.tree_view import TreeView
from ._columns import column_name, level_numbers
from ._single_sum import single_sum

# What shap must know to explain probabilities or losses: tree_output and objective.
_MEANINGS = {
    "share": ("probability", None),
    "logit": ("log_odds", "binary_crossentropy"),
    "identity": ("raw_value", "squared_error"),
}


def to_shap(model: Any) -> dict[str, Any]:
    """The model in the form that `shap.TreeExplainer` takes.

    Its SHAP values add up to the same output as those of
    `skensemble.inspection.contributions`. With two classes they explain the second.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest, bagger or booster that splits no category.

    Returns
    -------
    dict
    """
    model = bare(model)
    part = single_sum(model, "shap")
    level_numbers(model)  # refuses columns that float64 would change
    on_levels = model._schema.n_levels[part.trees.columns] > 0
    if on_levels.any():
        name = column_name(model, part.trees.columns[on_levels.argmax()])
        raise ValueError(
            f"The trees split the category {name!r}, and shap's format has no such "
            "split. Use skensemble.inspection.contributions, which feeds shap's plots."
        )
    trees = []
    for index, first in enumerate(part.first_scores):
        view = TreeView(part.trees.member(index), model._schema)
        values = np.zeros((view.node_count, len(part.base)))
        values[:, first : first + view.n_outputs] = view.value[:, :, 0] / part.divisor
        left, right = view.children_left, view.children_right
        trees.append(
            {
                "children_left": left,
                "children_right": right,
                "children_default": np.where(view.missing_go_to_left, left, right),
                "features": view.feature,
                "thresholds": view.threshold.copy(),
                "values": values,
                "node_sample_weight": view.weighted_n_node_samples.copy(),
            }
        )
    tree_output, objective = _MEANINGS.get(part.link, ("raw_value", None))
    return {
        "trees": trees,
        "base_offset": part.base.copy(),
        "tree_output": tree_output,
        "objective": objective,
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
    }
