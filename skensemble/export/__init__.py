"""Fitted models in the formats of ONNX, shap and treelite.

Each tool is an optional extra, and is imported only when it is asked for.
"""

from typing import Any

from .._estimators.interface import unwrap
from ._columns import encode
from ._shap import to_shap
from ._treelite import to_treelite

__all__ = ["encode", "register_with_skl2onnx", "to_onnx", "to_shap", "to_treelite"]


def to_onnx(model: Any, X: Any = None) -> Any:
    """The model as an ONNX graph that predicts the same.

    A model fitted on an array has one input, "X", of shape (n_samples, n_features). A
    model fitted on a frame has an input of shape (n_samples, 1) for each column, under
    its name: strings for a category of text, and else float64. NaN marks a missing
    number, and the empty string a missing category. Levels must match exactly. A
    column whose name is empty has the input "_". ONNX cannot parse times, so times
    beside other text need a frame.

    Parameters
    ----------
    model : estimator
        A fitted model of skensemble's trees; an automatic, calibrated, voting, stacking
        or cascade ensemble of such models and linear ones; or a Pipeline that ends in
        one.
    X : array or frame, default=None
        Rows on which the graph is run and compared with the model. Columns that they
        hold as float32 become inputs of that type. A Pipeline with transformers needs
        them: skl2onnx converts those steps.

    Returns
    -------
    onnx.ModelProto
        A classifier has the outputs "label" and "probabilities". A regressor has
        "value", of shape (n_samples, n_targets). Integer labels become int64. An output
        gets a trailing "_" if a column has its name.
    """
    if X is None:
        from ._onnx import convert

        return convert(unwrap(model))
    from ._skl2onnx import convert_and_check

    return convert_and_check(unwrap(model), X)


def register_with_skl2onnx() -> None:
    """Let skl2onnx's own functions convert skensemble's estimators."""
    from ._skl2onnx import register

    register()
