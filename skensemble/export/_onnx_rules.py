"""Calibration curves, decision rules and voting rules as ONNX nodes."""

import numpy as np

from .._meta.calibration import ClassCurves, Isotonic, PriorShift, Sigmoid
from .._meta.thresholds import Costs, Threshold
from .._meta.voting_rules import FLOOR, MEAN_RULES, VotingRule
from .._typing import Floats
from ._graph import Graph


def calibrated(graph: Graph, calibrator: ClassCurves | PriorShift, outputs: str) -> str:
    if isinstance(calibrator, PriorShift):
        return graph.normalized(graph("Mul", outputs, calibrator.factors))
    rates = class_rates(graph, calibrator, outputs)
    return rates if len(calibrator.curves) == 1 else graph.normalized(rates)


def class_rates(graph: Graph, calibrator: ClassCurves, outputs: str) -> str:
    curves = calibrator.curves
    if len(curves) == 1:
        return graph.both_shares(_curve(graph, curves[0], graph.column(outputs, -1)))
    each = [_curve(graph, c, graph.column(outputs, i)) for i, c in enumerate(curves)]
    return graph.beside(each)


def _curve(graph: Graph, curve: Sigmoid | Isotonic, scores: str) -> str:
    if isinstance(curve, Isotonic):
        return _interpolated(graph, scores, curve.scores, curve.probabilities)
    if curve.softness is not None:
        shares = graph.both_shares(graph("Clip", scores, 0.0, 1.0))
        logs = graph("Log", graph("Add", shares, curve.softness))
        scores = graph("MatMul", logs, [[-1.0], [1.0]])
    return graph.expit(graph("Add", graph("Mul", scores, curve.slope), curve.intercept))


def _interpolated(graph: Graph, x: str, knots: Floats, heights: Floats) -> str:
    x = graph("Max", x, knots[0])
    piece = graph("Sub", graph.count(graph("GreaterOrEqual", x, knots)), 1)
    slopes = np.append(np.diff(heights) / np.diff(knots), 0.0)
    run = graph("Sub", x, graph("Gather", knots, piece))
    rise = graph("Mul", run, graph("Gather", slopes, piece))
    return graph("Add", graph("Gather", heights, piece), rise)


def decided(graph: Graph, rule: Costs | Threshold, probabilities: str) -> str:
    """A vector of class codes."""
    if isinstance(rule, Costs):
        return graph.argmax(graph("MatMul", probabilities, -rule.matrix))
    share = graph("Gather", probabilities, rule.positive, axis=1)
    is_alert = graph("GreaterOrEqual", share, rule.cut)
    return graph("Where", is_alert, rule.positive, 1 - rule.positive)


def voted(
    graph: Graph,
    rule: VotingRule,
    outputs: list[str],
    weights: Floats | None,
    of_classes: bool,
) -> str:
    """`VotingRule.shares` for classes, and else `VotingRule.values`."""
    if rule.name in ("product", "power"):
        return graph("Softmax", _log_support(graph, rule, outputs, weights), axis=1)
    if rule.name == "borda":
        outputs = [_ranks(graph, output) for output in outputs]
    if rule.name in ("min", "max"):
        support = graph(rule.name.title(), *outputs)
    elif rule.name in ("median", "trimmed"):
        n = len(outputs)
        cut = (n - 1) // 2 if rule.name == "median" else int(rule.trim * n)
        ranked, _ = graph.sort(_stacked(graph, outputs), n, axis=2)
        support = graph.mean(
            [graph("Gather", ranked, i, axis=2) for i in range(cut, n - cut)]
        )
    else:
        support = graph.mean(outputs, weights)
    return (
        graph.normalized(support)
        if of_classes and rule.name not in MEAN_RULES
        else support
    )


def _stacked(graph: Graph, matrices: list[str]) -> str:
    return graph("Concat", *(graph("Unsqueeze", m, [2]) for m in matrices), axis=2)


def _ranks(graph: Graph, shares: str) -> str:
    """From 0 up; equal shares have the mean of their ranks."""
    gaps = graph(
        "Sub", graph("Unsqueeze", shares, [2]), graph("Unsqueeze", shares, [1])
    )
    wins = graph("ReduceSum", graph("Add", graph("Sign", gaps), 1.0), [2], keepdims=0)
    return graph("Div", graph("Sub", wins, 1.0), 2.0)


def _log_support(
    graph: Graph, rule: VotingRule, outputs: list[str], weights: Floats | None
) -> str:
    is_floored = rule.name == "product" or rule.power <= 0
    floor = FLOOR if is_floored else 0.0
    logs = [graph("Log", graph("Max", output, floor)) for output in outputs]
    if rule.name == "product":
        return graph("Sum", *logs)
    if rule.power == 0:
        return graph.mean(logs, weights)
    powers = [graph("Mul", log, float(rule.power)) for log in logs]
    top = graph("Max", *powers, np.finfo(np.float64).min)  # finite, if all shares are 0
    mean = graph.mean([graph("Exp", graph("Sub", p, top)) for p in powers], weights)
    return graph("Div", graph("Add", graph("Log", mean), top), float(rule.power))
