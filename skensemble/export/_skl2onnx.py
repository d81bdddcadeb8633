"""Our estimators as steps that skl2onnx converts."""

from typing import Any

import numpy as np
import skl2onnx
from onnx import ModelProto, TensorProto
from skl2onnx.common import data_types
from skl2onnx.operator_converters.imputer_op import convert_sklearn_imputer
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import skensemble

from .._data.column_values import TEXT
from .._data.containers import FLOAT32, column_of, read, storage
from .._data.feature_types import NumericFeature, infer_feature_type
from .._data.features import Features
from ._graph import OPSETS, Graph, InputTable
from ._names import input_names, rename
from ._onnx import add_model, convert, output_types
from ._onnx_models import transformed

_TOLERANCE = 1e-5
_TENSOR_TYPES = {
    "b": data_types.BooleanTensorType,
    "i": data_types.Int64TensorType,
    "u": data_types.UInt64TensorType,
    "f": data_types.DoubleTensorType,
    "O": data_types.StringTensorType,
}


def register() -> None:
    for name in skensemble.__all__:
        skl2onnx.update_registered_converter(
            getattr(skensemble, name),
            f"Skensemble{name}",
            lambda operator: None,  # The parser has set the shapes.
            _convert,
            parser=_parse,
            options={"zipmap": [False]},
        )


def convert_and_check(model: Any, X: Any) -> ModelProto:
    """Some of skl2onnx's steps round to float32, so its result is tried on the rows."""
    import onnxruntime

    check_is_fitted(model)
    expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    inputs = _inputs(model, Features(X))
    names = input_names(model)
    last = model
    while isinstance(last, Pipeline):
        last = last[-1]
    register()
    is_numeric = all(block.dtype != object for block in inputs.values())
    if len(inputs) > 1 and is_numeric and _starts_on_a_matrix(model):
        join = ColumnTransformer([("all", "passthrough", list(range(len(inputs))))])
        model = Pipeline([("join", join.fit(np.eye(1, len(inputs)))), ("rest", model)])
    graph = skl2onnx.convert_sklearn(
        model,
        initial_types=list(zip(names, map(_type_of, inputs.values()), strict=True)),
        target_opset=OPSETS,
        custom_conversion_functions={SimpleImputer: _convert_imputer},
    )
    # skl2onnx rewrites names that are no identifiers.
    rename(graph.graph, names, [name for name, *_ in output_types(last)])
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    found = session.run(None, dict(zip(names, inputs.values(), strict=True)))[-1]
    is_close = np.isclose(found, expected.reshape(found.shape), 1e-9, _TOLERANCE)
    if not is_close.all():
        raise ValueError(
            f"The graph differs from the model on {(~is_close.all(axis=1)).sum()} of "
            "these rows, as skl2onnx does not transform them exactly. Give X as "
            "float64 and fill missing text, or export the last step and transform X "
            "yourself."
        )
    return graph


def _starts_on_a_matrix(model: Any) -> bool:
    """Most of skl2onnx's transformers read one tensor, and not one for each column."""
    first = model
    while isinstance(first, Pipeline):
        first = first[0]
    return first is not model and not isinstance(first, ColumnTransformer)


def _inputs(model: Any, X: Features) -> dict[str, np.ndarray]:
    given = X.given.toarray() if X.is_sparse else X.given
    names, is_frame = input_names(model), hasattr(model, "feature_names_in_")
    # Our models parse text that spells numbers or times. Transformers do not.
    takes_numbers = set() if isinstance(model, Pipeline) else _number_inputs(model)
    columns = []
    for column, stored in enumerate(storage(given)):
        cells = read(column_of(given, column))
        name = names[column if is_frame else 0]
        if cells.holds == TEXT and name in takes_numbers:
            columns.append(infer_feature_type(cells, False).encode(cells))
        elif cells.holds == TEXT:
            columns.append(np.append(cells.values, "")[cells.codes])
        else:
            numbers = NumericFeature(cells.holds).encode(cells)
            columns.append(numbers.astype(np.float32) if stored == FLOAT32 else numbers)
    if not is_frame:
        return {"X": np.column_stack(columns)}
    return {name: cells[:, None] for name, cells in zip(names, columns, strict=True)}


def _number_inputs(model: Any) -> set[str]:
    return {
        given.name
        for given in convert(model).graph.input
        if given.type.tensor_type.elem_type == TensorProto.DOUBLE
    }


def _type_of(block: np.ndarray) -> Any:
    is_single = block.dtype == np.float32
    tensor = (
        data_types.FloatTensorType if is_single else _TENSOR_TYPES[block.dtype.kind]
    )
    return tensor([None, block.shape[1]])


def _parse(
    scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None
) -> Any:
    operator = scope.declare_local_operator(f"Skensemble{type(model).__name__}", model)
    operator.inputs = inputs
    for name, dtype, shape in output_types(model):
        tensor = _TENSOR_TYPES[dtype.kind]([None, *shape])
        operator.outputs.append(scope.declare_local_variable(name, tensor))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OPSETS[""]:
        raise ValueError(f"skensemble needs a target_opset of {OPSETS['']} or more.")
    table = _table(scope, operator)
    results = add_model(operator.raw_operator, table)
    for block, given in zip(table.widths, operator.inputs, strict=True):
        if _is(given, data_types.StringTensorType):
            table.refuse_times_as_text(block, given.raw_name)
        elif block in table.text_blocks:
            raise ValueError(
                f"The model was fitted on text, but skl2onnx hands it "
                f"{given.raw_name!r} as numbers. Declare that input as strings."
            )
    _add_to_container(table.graph, results, operator, container)


def _convert_imputer(scope: Any, operator: Any, container: Any) -> None:
    """onnxruntime runs skl2onnx's own on float32 and strings, but not on float64."""
    if not _is(operator.outputs[0], data_types.DoubleTensorType):
        convert_sklearn_imputer(scope, operator, container)
        return
    table = _table(scope, operator)
    filled = transformed(table.graph, operator.raw_operator, table.numbers())
    _add_to_container(table.graph, [filled], operator, container)


def _is(variable: Any, tensor: type) -> bool:
    return isinstance(variable.type, tensor)


def _table(scope: Any, operator: Any) -> InputTable:
    graph, whole = (
        Graph(scope.get_unique_variable_name),
        operator.raw_operator.n_features_in_,
    )
    # A column may be passed on twice, so each block gets a name of its own.
    widths = {
        graph("Identity", given.full_name): given.type.shape[1] or whole
        for given in operator.inputs
    }
    return InputTable(graph, widths)


def _add_to_container(
    graph: Graph, results: list[str], operator: Any, container: Any
) -> None:
    for node in graph.nodes:
        container.add_node(
            node.operator,
            node.inputs,
            node.outputs,
            op_domain=node.domain,
            op_version=OPSETS[node.domain],
            name=node.outputs[0],
            **node.attributes,
        )
    for result, output in zip(results, operator.outputs, strict=True):
        container.add_node("Identity", result, output.full_name)
