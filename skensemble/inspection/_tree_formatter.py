"""Describing the nodes of a tree with the user's column names and levels."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from .._data.column_values import BILLION, DATES, NUMBERS, TEXT
from .._data.feature_types import NUMBER, CategoricalFeature, NumericFeature
from .._estimators.interface import BaseDecisionTree, column_names, schema_of
from .._estimators.parameters.validation import BOOL, NONE, integer
from .._model.split_levels import without_new_level
from ._arguments import check_arguments, checked_names

_MAX_CLASSES = 3  # named in a node


class TreeFormatter:
    def __init__(
        self,
        tree: Any,
        feature_names: Any,
        class_names: Any,
        max_depth: int | None,
        precision: int,
        show_missing: bool,
    ) -> None:
        if not isinstance(tree, BaseDecisionTree):
            raise TypeError(
                f"tree must be a decision tree of skensemble. Got {type(tree)}. Take "
                "one from an ensemble's estimators_; sklearn.tree shows its own trees."
            )
        check_arguments(
            max_depth=(max_depth, integer(0) | NONE),
            precision=(precision, integer(1)),
            show_missing=(show_missing, BOOL),
        )
        self.nodes, self.kinds = tree.tree_, schema_of(tree).feature_types
        self.max_depth, self.precision = max_depth, precision
        self.show_missing = show_missing
        self.columns = checked_names(
            "feature_names",
            column_names(tree) if feature_names is None else feature_names,
            tree.n_features_in_,
        )
        classes = getattr(tree, "classes_", [])
        self.classes = checked_names(
            "class_names", classes if class_names is None else class_names, len(classes)
        )

    def walk(self) -> Iterator[tuple[int, int, int, bool]]:
        """(node, parent, depth, whether its branch ends here), depth first."""
        waiting = [(0, -1, 0)]
        while waiting:
            node, parent, depth = waiting.pop()
            is_end = self.is_leaf(node) or depth == self.max_depth
            yield node, parent, depth, is_end
            if not is_end:
                sides = self.nodes.children_right, self.nodes.children_left
                waiting += [(int(side[node]), node, depth + 1) for side in sides]

    def is_leaf(self, node: int) -> bool:
        return self.nodes.children_left[node] < 0

    def condition(self, node: int, parent: int, most_levels: int | None = None) -> str:
        """What holds for the rows that go from the parent to the node."""
        if parent < 0:
            return "all rows"
        nodes, column = self.nodes, int(self.nodes.feature[parent])
        name, kind = self.columns[column], self.kinds.get(column, NUMBER)
        is_left = node == nodes.children_left[parent]
        takes_missing = is_left == nodes.missing_go_to_left[parent]
        if isinstance(kind, CategoricalFeature):
            places, has_missing = without_new_level(
                nodes.split_levels[parent], len(kind.levels)
            )
            levels = [_level(kind, place) for place in places[:most_levels]]
            if len(places) > len(levels):
                levels.append(f"and {len(places) - len(levels)} more")
            is_in = takes_missing == has_missing
            test = f"{name} {'in' if is_in else 'not in'} {{{', '.join(levels)}}}"
            if has_missing and self.show_missing:
                test += " or missing" if is_in else " and not missing"
            return test
        threshold = float(nodes.threshold[parent])
        if math.isinf(threshold):
            return f"{name} is {'missing' if takes_missing else 'not missing'}"
        test = f"{name} {'<=' if is_left else '>'} {self._threshold(kind, threshold)}"
        return f"{test} or missing" if takes_missing and self.show_missing else test

    def _threshold(self, kind: NumericFeature, threshold: float) -> str:
        if kind.holds != NUMBERS:
            return _time(kind.holds, kind.offset + threshold)
        if kind.offset:  # integers that a float would round
            return str(int(kind.offset) + math.floor(threshold))
        # Rounding must not move a threshold between two integers onto one of them.
        n_whole = len(f"{abs(threshold):.0f}")
        digits = max(self.precision, n_whole + 1) if n_whole < 16 else self.precision
        return f"{threshold:.{digits}g}"

    def predictions(self, node: int) -> list[str]:
        values = self.nodes.value[node].ravel()
        if not self.classes:
            return [f"{value:.{self.precision}g}" for value in values]
        order = np.argsort(-values, kind="stable")[:_MAX_CLASSES]
        return [f"{self.classes[c]}: {values[c]:.1%}" for c in order if values[c]]

    def size(self, node: int, is_end: bool) -> str:
        n_rows = self.nodes.n_node_samples[node]
        rows = f"{n_rows:,} row{'s' * int(n_rows != 1)}"
        return f"{rows}, splits further" if is_end and not self.is_leaf(node) else rows


def _level(kind: CategoricalFeature, place: int) -> str:
    level = kind.levels[place]
    if kind.holds == TEXT:
        return repr(level)
    if kind.holds == NUMBERS:
        return str(level).removesuffix(".0")
    return _time(kind.holds, level / BILLION)


def _time(holds: str, seconds: float) -> str:
    # Round off the tiny amount by which a threshold lies above its midpoint.
    span = timedelta(seconds=float(f"{abs(seconds):.14g}"))
    if holds != DATES:
        return f"-({span})" if seconds < 0 else str(span)
    moment = datetime(1970, 1, 1) + (-span if seconds < 0 else span)
    return str(moment).removesuffix(" 00:00:00")
