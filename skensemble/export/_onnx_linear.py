"""The linear member of an automatic ensemble as ONNX nodes."""

from typing import Any

import numpy as np

from .._meta.linear_model import LinearModel
from ._graph import Graph
from ._onnx_columns import look_up


def linear_outputs(linear: LinearModel, graph: Graph, X: str) -> str:
    """`LinearModel.predict_proba`, on the columns as the ensemble knows them."""
    starts = linear.design.starts
    scores: list[Any] = [linear.intercepts]
    for column in np.flatnonzero(linear.design.n_levels).tolist():
        missing, *levels = linear.slopes[starts[column] : starts[column + 1]]
        slopes = np.array([*levels, 0 * missing, missing])
        scores.append(look_up(graph, slopes, graph("Gather", X, column, axis=1)))
    if not linear.design.n_levels.all():
        scores += _of_numbers(graph, linear, X)
    return graph("Softmax", graph("Sum", *scores), axis=1)


def _of_numbers(graph: Graph, linear: LinearModel, X: str) -> list[Any]:
    design, columns = linear.design, np.flatnonzero(linear.design.n_levels == 0)
    X, starts = graph("Gather", X, columns, axis=1), design.starts[columns]
    is_missing = graph("Not", graph("Equal", X, X))
    offsets = graph("Where", is_missing, 0.0, graph("Sub", X, design.centers[columns]))
    z = graph("Div", offsets, design.spreads[columns])
    # onnxruntime's Asinh takes float32 only.
    size = graph("Min", graph("Abs", z), design.reaches[columns])
    root = graph("Sqrt", graph("Add", graph("Mul", size, size), 1.0))
    terms = graph("Mul", graph("Sign", z), graph("Log", graph("Add", size, root)))
    return [
        graph("MatMul", terms, design.gains[columns, None] * linear.slopes[starts + 1]),
        graph("MatMul", graph.floats(is_missing), linear.slopes[starts]),
    ]
