"""An ONNX graph under construction, and the table that it reads."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 18, ML: 3}  # skl2onnx goes no further in the second
MOST_BYTES = 2**31 - 1  # of a protobuf message
_BYTES_A_NODE = 300  # for names, at most


class OnnxNode(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    domain: str
    attributes: dict[str, Any]


@dataclass
class Graph:
    """A list of nodes. Tensors are names, mostly of float64 matrices by row of X."""

    unique_name: Callable[[str], str]
    nodes: list[OnnxNode] = field(default_factory=list)
    n_bytes: int = 0
    shared: dict[Any, str] = field(default_factory=dict)  # tensors that members reuse

    def __call__(
        self, operator: str, *inputs: Any, domain: str = "", **attributes: Any
    ) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = [
            each if isinstance(each, str) else self("Constant", value=_portable(each))
            for each in inputs
        ]
        own_bytes = _BYTES_A_NODE + sum(map(_stored_size, attributes.values()))
        self.check_room(own_bytes)
        self.n_bytes += own_bytes
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                is_tensor = key == "value" or key.endswith("as_tensor")
                attributes[key] = (
                    numpy_helper.from_array(value) if is_tensor else value.tolist()
                )
        output = self.unique_name(f"skensemble_{operator}")
        self.nodes.append(OnnxNode(operator, names, [output], domain, attributes))
        return output

    def check_room(self, n_bytes: int) -> None:
        if self.n_bytes + n_bytes > MOST_BYTES:
            raise ValueError(
                "An ONNX model holds at most 2 GB, and this one needs at least "
                f"{(self.n_bytes + n_bytes) / 2**30:.1f} GB. Fit fewer or smaller "
                "trees: lower n_estimators, or set max_leaf_nodes."
            )

    def floats(self, tensor: str) -> str:
        return self("Cast", tensor, to=TensorProto.DOUBLE)

    def count(self, mask: str) -> str:
        """How many are true in each row."""
        return self("ReduceSum", self("Cast", mask, to=TensorProto.INT64), [1])

    def column(self, matrix: str, place: int) -> str:
        return self("Gather", matrix, [place], axis=1)

    def beside(self, matrices: list[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self("Concat", *matrices, axis=1)

    def places(self, numbers: str, keys: np.ndarray) -> str:
        """The place of each integer among the keys, or their number if it is absent."""
        return self(
            "LabelEncoder",
            numbers,
            domain=ML,
            keys_int64s=keys,
            values_int64s=np.arange(len(keys)),
            default_int64=len(keys),
        )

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
class InputTable:
    """The input tensors, as blocks of columns. It records which hold text or times."""

    graph: Graph
    widths: dict[str, int]  # of each block, by its name
    text_blocks: set[str] = field(default_factory=set)
    time_blocks: set[str] = field(default_factory=set)

    def numbers(
        self,
        levels: dict[int, tuple[dict[str, int], int]] | None = None,
        times: Container[int] = (),
    ) -> str:
        """Join the blocks into one float matrix.

        `levels` has, for each text column, the code of each string and a code for all
        others.
        """
        graph, parts, first, levels = self.graph, [], 0, levels or {}
        for block, width in self.widths.items():
            own = range(first, first + width)
            first += width
            if any(column in times for column in own):
                self.time_blocks.add(block)
            if levels.keys().isdisjoint(own):
                parts.append(block)
                continue
            self.text_blocks.add(block)
            for place, column in enumerate(own):
                cells = graph.column(block, place)
                parts.append(
                    self._places(cells, *levels[column]) if column in levels else cells
                )
        return graph.beside([graph.floats(part) for part in parts])

    def refuse_times_as_text(self, block: str, name: str) -> None:
        """ONNX would cast "2021-03-14" to 2021, with no error."""
        if block in self.time_blocks:
            raise ValueError(
                f"The input {name!r} would hold times as strings, which ONNX cannot "
                "parse. Fit on a frame, with a column of dates or durations for them."
            )

    def _places(self, strings: str, places: dict[str, int], other: int) -> str:
        return self.graph(
            "LabelEncoder",
            strings,
            domain=ML,
            keys_strings=np.array(list(places), dtype=object),
            values_int64s=np.array(list(places.values())),
            default_int64=other,
        )


def _portable(constant: Any) -> np.ndarray:
    array = np.asarray(constant)
    fits = array.dtype.kind in "iu" and int(array.max(initial=0)) < 2**63
    return array.astype(np.int64) if fits else array


def _stored_size(value: Any) -> int:
    """The bytes that protobuf takes for an attribute, if that is an array."""
    if not isinstance(value, np.ndarray):
        return 0
    if value.dtype.kind in "iu":  # a tag, and then 7 bits to a byte
        longer = (np.count_nonzero(value >= 2**bits) for bits in (7, 14, 21, 28))
        return 2 * value.size + int(sum(longer))
    if value.dtype.kind == "U":
        return 2 * value.size + int(np.char.str_len(value).sum())
    if value.dtype.kind == "O":
        return sum(3 + len(text.encode()) for text in value.flat)
    return value.nbytes
