"""An ONNX graph under construction, and the table that it reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 18, ML: 3}  # skl2onnx goes no further in the second


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    domain: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """Tensors go by their names. Most are float64 matrices with a row for each of X."""

    unique_name: Callable[[str], str]
    nodes: list[Node] = field(default_factory=list)

    def __call__(
        self, operator: str, *inputs: Any, domain: str = "", **attributes: Any
    ) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [
            each
            if isinstance(each, str)
            else self("Constant", value=numpy_helper.from_array(_portable(each)))
            for each in inputs
        ]
        output = self.unique_name(f"skensemble_{operator}")
        self.nodes.append(Node(operator, names, [output], domain, attributes))
        return output

    def floats(self, tensor: str) -> str:
        return self("Cast", tensor, to=TensorProto.DOUBLE)

    def count(self, mask: str) -> str:
        """How many are true in each row."""
        return self("ReduceSum", self("Cast", mask, to=TensorProto.INT64), [1])

    def column(self, matrix: str, place: int) -> str:
        return self("Gather", matrix, [place], axis=1)

    def beside(self, matrices: list[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self("Concat", *matrices, axis=1)

    def argmax(self, matrix: str) -> str:
        return self("ArgMax", matrix, axis=1, keepdims=0)

    def sort(self, tensor: str, size: int, axis: int) -> list[str]:
        """The ascending values, and the places that they had."""
        self("TopK", tensor, [size], axis=axis, largest=0)
        self.nodes[-1].outputs.append(self.unique_name("skensemble_order"))
        return self.nodes[-1].outputs

    def expit(self, logits: str) -> str:
        # onnxruntime's Sigmoid loses the digits of a small probability.
        return self("Div", 1.0, self("Add", 1.0, self("Exp", self("Neg", logits))))

    def both_shares(self, second: str) -> str:
        return self.beside([self("Sub", 1.0, second), second])

    def from_logit(self, logit: str) -> str:
        return self.expit(self("Mul", logit, [-1.0, 1.0]))

    def normalized(self, support: str) -> str:
        """Rows that sum to 1. A row of zeros becomes uniform."""
        is_empty = self("Equal", self("ReduceSum", support, [1]), 0.0)
        support = self("Add", support, self.floats(is_empty))
        return self("Div", support, self("ReduceSum", support, [1]))

    def mean(self, tensors: list[str], weights: Any = None) -> str:
        if weights is None:
            return self("Div", self("Sum", *tensors), float(len(tensors)))
        terms = [self("Mul", *pair) for pair in zip(tensors, weights, strict=True)]
        return self("Div", self("Sum", *terms), weights.sum())


@dataclass
class Table:
    """Blocks of columns, side by side. It notes which blocks must hold strings."""

    graph: Graph
    widths: dict[str, int]  # of each block, by its name
    text_blocks: set[str] = field(default_factory=set)

    def numbers(self, levels: dict[int, tuple[str, ...]] | None = None) -> str:
        """One matrix. A column with `levels` gives each string's place, or -1."""
        graph, parts, first, levels = self.graph, [], 0, levels or {}
        for block, width in self.widths.items():
            own = range(first, first + width)
            first += width
            if levels.keys().isdisjoint(own):
                parts.append(block)
                continue
            self.text_blocks.add(block)
            for place, column in enumerate(own):
                cells = graph.column(block, place)
                parts.append(
                    self._places(cells, levels[column]) if column in levels else cells
                )
        return graph.beside([graph.floats(part) for part in parts])

    def _places(self, strings: str, levels: tuple[str, ...]) -> str:
        keys = levels or ("",)  # No tree splits a column without levels.
        return self.graph(
            "LabelEncoder",
            strings,
            domain=ML,
            keys_strings=list(keys),
            values_int64s=list(range(len(keys))),
            default_int64=-1,
        )


def _portable(constant: Any) -> np.ndarray:
    array = np.asarray(constant)
    return array.astype(np.int64) if array.dtype.kind in "iu" else array
