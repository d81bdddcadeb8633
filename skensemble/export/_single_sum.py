"""What shap's and treelite's formats can express: one sum of trees, and one link."""

from typing import Any

from sklearn.pipeline import Pipeline

from .._estimators.interface import BaseMetaEstimator, tree_sums
from .._model.links import MEDIAN
from .._model.tree_sum import TreeSum


def single_sum(model: Any, tool: str) -> TreeSum:
    if isinstance(model, Pipeline):
        why = "transforms X first. Export its last step, and transform X yourself"
    elif isinstance(model, BaseMetaEstimator):
        why = "works on the answers of whole models. Export those, or use to_onnx"
    elif (parts := tree_sums(model))[0].link is MEDIAN:
        why = "takes a weighted median of its trees. Use to_onnx"
    elif len(parts) > 1:
        why = (
            "averages the probabilities of several boosters. Use to_onnx, or "
            "skensemble.inspection.contributions"
        )
    else:
        return parts[0]
    raise ValueError(
        f"{tool} can only add trees up, but this {type(model).__name__} {why}."
    )
