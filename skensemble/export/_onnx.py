"""A whole ONNX model: its inputs, outputs and versions."""

from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._graph import OPSETS, Graph, InputTable
from ._names import input_names, unused
from ._onnx_models import convert_model


def convert(model: Any) -> ModelProto:
    check_is_fitted(model)
    if isinstance(model, Pipeline):
        raise ValueError(
            "A Pipeline's transformers need to know the types of the columns. Give "
            "some rows: to_onnx(pipeline, X[:1000])."
        )
    numbering = count()
    names = input_names(model)
    widths = dict.fromkeys(names, model.n_features_in_ // len(names))
    graph = Graph(lambda stem: unused(f"{stem}_{next(numbering)}", widths))
    table = InputTable(graph, widths)
    results = add_model(model, table)
    for block in table.text_blocks:
        table.refuse_times_as_text(block, block)
    inputs = [
        helper.make_tensor_value_info(
            name,
            TensorProto.STRING if name in table.text_blocks else TensorProto.DOUBLE,
            ["n", width],
        )
        for name, width in widths.items()
    ]
    nodes = [
        helper.make_node(
            n.operator,
            n.inputs,
            n.outputs,
            n.outputs[0],
            domain=n.domain,
            **n.attributes,
        )
        for n in graph.nodes
    ]
    outputs = []
    for result, (name, dtype, shape) in zip(results, output_types(model), strict=True):
        name = unused(name, widths)
        nodes.append(helper.make_node("Identity", [result], [name], name))
        element = helper.np_dtype_to_tensor_dtype(dtype)
        outputs.append(helper.make_tensor_value_info(name, element, ["n", *shape]))
    opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
    return helper.make_model_gen_version(
        helper.make_graph(nodes, type(model).__name__, inputs, outputs),
        opset_imports=opsets,
        producer_name="skensemble",
    )


def add_model(model: Any, table: InputTable) -> list[str]:
    """The tensors that `output_types` describes."""
    outputs, codes = convert_model(model, table)
    return (
        [table.graph("Gather", _labels(model), codes), outputs] if codes else [outputs]
    )


def output_types(model: Any) -> list[tuple[str, np.dtype, list[int]]]:
    """The name and type of each output, and the shape of one row of it."""
    floats = np.dtype(np.float64)
    if not is_classifier(model):
        return [("value", floats, [getattr(model, "n_outputs_", 1)])]
    labels = _labels(model)
    return [("label", labels.dtype, []), ("probabilities", floats, [len(labels)])]


def _labels(model: Any) -> np.ndarray:
    """Numbers or truth values, or else strings."""
    labels = model.classes_
    labels = labels if labels.dtype.kind in "mM" else np.array(labels.tolist())
    if labels.dtype.kind == "i":  # NumPy 1 makes them int32 on Windows.
        return labels.astype(np.int64)
    return labels if labels.dtype.kind in "buf" else labels.astype(str).astype(object)
