"""Each kind of estimator as ONNX nodes. A new kind registers with `convert_model`."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from .._data.column_values import is_missing
from .._estimators.interface import (
    AutoEnsembleClassifier,
    BaseStacking,
    BaseVoting,
    CalibratedEnsembleClassifier,
    CascadeClassifier,
    blend_of,
    calibration_of,
    decision_rule,
    fitted_model,
    stacking_parts,
    unwrap,
    voting_parts,
)
from .._meta.linear_model import LinearModel
from .._meta.named_members import VOTE, NamedMember
from ._graph import Graph, InputTable
from ._onnx_columns import model_columns
from ._onnx_linear import linear_outputs
from ._onnx_rules import calibrated, class_rates, decided, voted
from ._onnx_trees import tree_outputs


class OutputTensors(NamedTuple):
    outputs: str  # a column for each class or target
    codes: str | None  # a classifier's vector of places in its `classes_`


def _most_probable(model: Any, table: InputTable, outputs: str) -> OutputTensors:
    return OutputTensors(
        outputs, table.graph.argmax(outputs) if is_classifier(model) else None
    )


@singledispatch
def convert_model(model: Any, table: InputTable) -> OutputTensors:
    return _most_probable(model, table, tree_outputs(model, table))


def convert_member(member: NamedMember, table: InputTable) -> OutputTensors:
    """Convert a member, with its outputs in the order of the ensemble's classes."""
    graph, own = table.graph, convert_model(unwrap(member.estimator), table)
    if not member.n_classes:
        return own
    spread = np.eye(member.n_classes)[member.places]
    return OutputTensors(
        graph("MatMul", own.outputs, spread), graph("Gather", member.places, own.codes)
    )


def member_output(
    member: NamedMember, table: InputTable, method: str | None = None
) -> str:
    """The ONNX form of `NamedMember.output`."""
    graph, method = table.graph, method or member.method
    if method == "decision_function":
        raise ValueError(
            f"The member {member.name!r} is asked for its decision_function, but only "
            "probabilities and predictions are exported. Fit with predict_proba."
        )
    outputs, codes = convert_member(member, table)
    if method == VOTE:
        return graph("Gather", np.eye(member.n_classes), codes)
    if method == "predict" and codes:
        return graph.floats(graph("Unsqueeze", codes, [1]))
    return outputs


@convert_model.register
def _calibrated(
    model: CalibratedEnsembleClassifier, table: InputTable
) -> OutputTensors:
    scores = member_output(fitted_model(model), table)
    outputs = calibrated(table.graph, calibration_of(model), scores)
    return OutputTensors(outputs, decided(table.graph, decision_rule(model), outputs))


@convert_model.register
def _auto(model: AutoEnsembleClassifier, table: InputTable) -> OutputTensors:
    graph, blend, rates = table.graph, blend_of(model), []
    columns = model_columns(model, table)  # All members share one reading of X.
    for member, curves in zip(fitted_model(model), blend.curves, strict=True):
        if isinstance(member.estimator, LinearModel):
            own = linear_outputs(member.estimator, graph, columns)
        else:
            own = tree_outputs(member.estimator, table, columns)
        rates.append(class_rates(graph, curves, own))
    outputs = calibrated(graph, blend.final, graph.mean(rates, model.weights_))
    return OutputTensors(outputs, decided(graph, decision_rule(model), outputs))


@convert_model.register
def _voting(model: BaseVoting, table: InputTable) -> OutputTensors:
    rule, voters, weights = voting_parts(model)
    each = [member_output(member, table, method) for member, method in voters]
    outputs = voted(table.graph, rule, each, weights, is_classifier(model))
    return _most_probable(model, table, outputs)


@convert_model.register
def _stacking(model: BaseStacking, table: InputTable) -> OutputTensors:
    graph, blocks, (widths, final) = table.graph, {}, stacking_parts(model)
    for member, width in zip(fitted_model(model), widths, strict=True):
        output = member_output(member, table)
        is_halved = member.method == "predict_proba" and member.n_classes == 2
        blocks[graph.column(output, 1) if is_halved else output] = width
    if model.passthrough:
        blocks |= table.widths
    return convert_member(final, InputTable(graph, blocks, table.text_blocks))


@convert_model.register
def _cascade(model: CascadeClassifier, table: InputTable) -> OutputTensors:
    graph, (*earlier, last) = table.graph, fitted_model(model)
    outputs = member_output(last, table)
    for member, threshold in reversed(
        list(zip(earlier, model.thresholds_, strict=True))
    ):
        own = member_output(member, table)
        is_sure = graph("GreaterOrEqual", graph("ReduceMax", own, [1]), threshold)
        outputs = graph("Where", is_sure, own, outputs)
    return _most_probable(model, table, outputs)


@convert_model.register
def _pipeline(model: Pipeline, table: InputTable) -> OutputTensors:
    """A pipeline inside an ensemble, where skl2onnx does not reach."""
    X = table.numbers()
    for _, step in model.steps[:-1]:
        X = transformed(table.graph, step, X)
    return convert_model(
        model[-1], InputTable(table.graph, {X: model[-1].n_features_in_})
    )


def transformed(graph: Graph, step: Any, X: str) -> str:
    if type(step) is StandardScaler:
        X = graph("Sub", X, step.mean_.astype(np.float64)) if step.with_mean else X
        return graph("Div", X, step.scale_.astype(np.float64)) if step.with_std else X
    if type(step) is not SimpleImputer:
        raise ValueError(
            "A member's pipeline can be exported with SimpleImputer and "
            f"StandardScaler, but not with {type(step).__name__}. Put it in front of "
            "the whole ensemble."
        )
    fills = step.statistics_.astype(np.float64)
    if step.add_indicator or np.isnan(fills).any():
        raise ValueError(
            f"{step!r} adds or drops columns, which is not exported. Set "
            "add_indicator=False and keep_empty_features=True."
        )
    marker = step.missing_values
    is_gap = (
        graph("IsNaN", X) if is_missing(marker) else graph("Equal", X, float(marker))
    )
    return graph("Where", is_gap, fills, X)


def _linear_scores(model: Any, table: InputTable) -> str:
    slopes = np.atleast_2d(model.coef_).T.astype(np.float64)
    products = table.graph("MatMul", table.numbers(), slopes)
    return table.graph("Add", products, np.asarray(model.intercept_, dtype=np.float64))


@convert_model.register(linear_model.ElasticNet)
@convert_model.register(linear_model.ElasticNetCV)
@convert_model.register(linear_model.LassoCV)
@convert_model.register(linear_model.LinearRegression)
@convert_model.register(linear_model.Ridge)
@convert_model.register(linear_model.RidgeCV)
def _linear(model: Any, table: InputTable) -> OutputTensors:
    return OutputTensors(_linear_scores(model, table), None)


@convert_model.register
def _logistic(
    model: linear_model.LogisticRegression, table: InputTable
) -> OutputTensors:
    graph, scores, is_binary = (
        table.graph,
        _linear_scores(model, table),
        len(model.coef_) == 1,
    )
    # scikit-learn before 1.8 has other links.
    scheme = getattr(model, "multi_class", None)
    if (
        scheme == "multinomial"
        if is_binary
        else scheme == "ovr" or model.solver == "liblinear"
    ):
        raise ValueError(
            f"{model!r} is neither a binary nor a multinomial logistic regression. "
            "Leave its multi_class and solver at their defaults."
        )
    outputs = (
        graph.from_logit(scores) if is_binary else graph("Softmax", scores, axis=1)
    )
    return _most_probable(model, table, outputs)
