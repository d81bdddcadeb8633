"""The columns of X as a model reads them, as ONNX nodes."""

from typing import Any

import numpy as np
from onnx import TensorProto

from .._data.column_values import TEXT
from .._data.derived_levels import Combination, DatePart
from .._data.encoder import Encoder
from .._data.feature_types import CategoricalFeature
from .._data.text import BLANKS
from .._typing import Floats
from ._columns import categories, level_numbers, time_columns
from ._graph import Graph, InputTable

_MISSING = -1
# A string cannot be NaN. These are what `fillna("")` and `astype(str)` make of it.
_BLANK_STRINGS = sorted(
    {spell(word) for word in BLANKS for spell in (str.lower, str.upper, str.title)}
    | {"NaN", "NaT"}
)


def model_columns(model: Any, table: InputTable) -> str:
    """The ONNX form of `Features.values`, in which a level is its index."""
    graph, kinds = table.graph, categories(model)
    numbers = level_numbers(model, kinds)
    text = {
        column: (_places_of_strings(kind), _place_of_new(kind))
        for column, kind in kinds.items()
        if kind.holds == TEXT
    }
    X, replaced = table.numbers(text, time_columns(model)), {}
    for column, kind in kinds.items():
        cells = graph.column(X, column)
        if column not in text:
            cells = _places_of_numbers(
                graph, cells, numbers[column], _place_of_new(kind)
            )
        replaced[column] = graph("Where", graph("Less", cells, 0.0), np.nan, cells)
    return _gathered(graph, X, np.arange(model.n_features_in_), replaced)


def encoded_columns(graph: Graph, X: str, encoder: Encoder | None) -> str:
    """The ONNX form of `Encoder.transform`."""
    if encoder is None:
        return X
    replaced = {}
    for column, encoding in enumerate(encoder.encodings):
        if encoding:
            source = int(encoder.sources[column])
            if (key := (X, source, encoding.key)) not in graph.shared:
                places = graph.column(X, source)
                if encoding.derived:
                    places = _derived_places(graph, X, encoding.derived)
                graph.shared[key] = look_up(graph, encoding.table, places)
            replaced[column] = graph.shared[key]
    return _gathered(graph, X, encoder.sources, replaced)


def _derived_places(graph: Graph, X: str, derived: Combination | DatePart) -> str:
    """The ONNX form of `places`, as floats, with NaN for a missing date."""
    cells = [graph.column(X, column) for column in derived.columns.tolist()]
    if isinstance(derived, DatePart):  # An export refuses dates that have an offset.
        steps = graph("Floor", graph("Div", cells[0], float(derived.step)))
        cycles = graph("Floor", graph("Div", steps, float(derived.size)))
        return graph("Sub", steps, graph("Mul", cycles, float(derived.size)))
    keys: Any = 0
    for levels, n_levels in zip(cells, derived.n_levels.tolist(), strict=True):
        digits = graph("Where", _is_known(graph, levels), levels, n_levels + 1.0)
        digits = graph("Cast", digits, to=TensorProto.INT64)
        keys = graph("Add", graph("Mul", keys, n_levels + 2), digits)
    return graph.floats(graph.places(keys, derived.keys))


def look_up(graph: Graph, table: np.ndarray, levels: str) -> str:
    """The entry of each level's place. The last entry is for a missing value."""
    places = graph("Where", _is_known(graph, levels), levels, len(table) - 1.0)
    places = graph("Cast", places, to=TensorProto.INT64)
    return graph.floats(graph("Gather", table, places))


def _is_known(graph: Graph, cells: str) -> str:
    return graph("Equal", cells, cells)


def _gathered(
    graph: Graph, X: str, sources: np.ndarray, replaced: dict[int, str]
) -> str:
    """Select the columns `sources` of X, and substitute those in `replaced`."""
    if not replaced:
        return X
    places = sources.copy()
    places[list(replaced)] = np.arange(-len(replaced), 0)
    return graph("Gather", graph.beside([X, *replaced.values()]), places, axis=1)


def _place_of_new(kind: CategoricalFeature) -> int:
    return _MISSING if np.isnan(kind.new_code) else int(kind.new_code)


def _places_of_strings(kind: CategoricalFeature) -> dict[str, int]:
    blanks = {word: kind.code_of_text(word) for word in _BLANK_STRINGS}
    known = {word: _MISSING if np.isnan(x) else int(x) for word, x in blanks.items()}
    return known | kind.codes


def _places_of_numbers(graph: Graph, cells: str, numbers: Floats, new: int) -> str:
    """A binary search, since ONNX looks up only float32 and whole numbers."""
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    step = 1 << len(order).bit_length()
    ranked = np.append(numbers[order], np.full(step - len(order), np.nan))
    found: Any = np.zeros((1, 1), dtype=np.int64)
    while step := step // 2:
        is_below = graph("Less", graph("Gather", ranked[step - 1 :], found), cells)
        found = graph("Add", found, graph("Where", is_below, step, 0))
    is_level = graph("Equal", graph("Gather", ranked, found), cells)
    places = graph("Gather", np.append(order, 0.0), found)
    otherwise = graph("Where", _is_known(graph, cells), float(new), float(_MISSING))
    return graph("Where", is_level, places, otherwise)
