"""The names of an ONNX graph's inputs and outputs."""

from collections.abc import Container, Iterator
from typing import Any

from onnx import GraphProto


def input_names(model: Any) -> list[str]:
    """A name for each column of a frame, or one for a whole array."""
    columns = list(getattr(model, "feature_names_in_", ["X"]))
    # To ONNX, an empty name is an input that is left out.
    return [name or unused("_", columns) for name in columns]


def unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def rename(graph: GraphProto, inputs: list[str], outputs: list[str]) -> None:
    """Give the inputs and outputs these names, and rename any tensor that clashes."""
    wanted = [*inputs, *(unused(name, inputs) for name in outputs)]
    present = [value.name for value in (*graph.input, *graph.output)]
    new = dict(zip(present, wanted, strict=True))
    graphs = list(_with_subgraphs(graph))
    nodes = [node for each in graphs for node in each.node]
    values = [
        value
        for each in graphs
        for value in (*each.input, *each.output, *each.value_info, *each.initializer)
    ]
    inner = {name for node in nodes for name in node.output} | {v.name for v in values}
    taken = inner | set(wanted)
    for name in sorted(inner.intersection(wanted).difference(present)):
        new[name] = unused(name, taken)
        taken.add(new[name])
    for value in values:
        value.name = new.get(value.name, value.name)
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [new.get(name, name) for name in names]


def _with_subgraphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _with_subgraphs(attribute.g)
