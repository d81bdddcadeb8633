"""A tree as text and as a drawing."""

import textwrap
from typing import Any

import numpy as np

from ._axes import class_colors, pyplot
from ._tree_formatter import TreeFormatter

_FONT_SIZE = 9  # points
_WRAPPER = textwrap.TextWrapper(34, subsequent_indent="  ", break_on_hyphens=False)
_MAX_LEVELS = 6
_MAX_BRANCHES = 256
_PAD, _GAP_ACROSS, _GAP_DOWN = 4, 30, 14  # points


def export_text(
    tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = None,
    precision: int = 6,
    show_missing: bool = True,
) -> str:
    """A tree as indented rules, with the names of your columns and categories.

    A line is a condition. The last of a branch also has the prediction (the three most
    probable classes, or the value) and the number of distinct training rows. The
    prediction counts weights and repeats. Missing values and unseen categories take the
    branch that says "or missing" or "not in".

    Parameters
    ----------
    tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree of this package, such as one of an ensemble's `estimators_`.
    feature_names, class_names : sequence of str, default=None
        In place of the names and labels that the tree or its ensemble was fitted on.
    max_depth : int, default=None
        How many levels of splits to show. None shows all.
    precision : int, default=6
        The significant digits of thresholds and values.
    show_missing : bool, default=True
        Whether to say which branch a missing number takes.

    Returns
    -------
    str
    """
    words = TreeFormatter(
        tree, feature_names, class_names, max_depth, precision, show_missing
    )
    lines = []
    for node, parent, depth, is_end in words.walk():
        line = "|   " * (depth - 1) + words.condition(node, parent)
        if is_end:
            answer = ", ".join(words.predictions(node))
            line += f" -> {answer} ({words.size(node, is_end)})"
        if depth or is_end:
            lines.append(line)
    return "\n".join(lines)


def export_graphviz(
    tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = None,
    precision: int = 6,
    show_missing: bool = True,
) -> str:
    """A tree in Graphviz's DOT language, with the names of your columns and categories.

    An arrow holds a condition, and a box its prediction and its number of rows. Use
    this in place of `sklearn.tree.export_graphviz`, which can show only thresholds:
    neither a set of levels, nor a date, nor the side that missing values take.

    Parameters
    ----------
    tree, feature_names, class_names, max_depth, precision, show_missing
        As for `export_text`.

    Returns
    -------
    str
    """
    words = TreeFormatter(
        tree, feature_names, class_names, max_depth, precision, show_missing
    )
    lines = ["digraph Tree {", "node [shape=box, style=rounded];"]
    for node, parent, _, is_end in words.walk():
        label = _dot_string(*words.predictions(node), words.size(node, is_end))
        lines.append(f"{node} [label={label}];")
        if parent >= 0:
            label = _dot_string(*_WRAPPER.wrap(words.condition(node, parent)))
            lines.append(f"{parent} -> {node} [label={label}];")
    return "\n".join([*lines, "}"])


def _dot_string(*lines: str) -> str:
    escapes = {"\\": r"\\", '"': r"\"", "\n": r"\n", "&": "&amp;"}
    return '"' + "\n".join(lines).translate(str.maketrans(escapes)) + '"'


def plot_tree(
    tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 3,
    precision: int = 6,
    show_missing: bool = True,
    ax: Any = None,
) -> Any:
    """Draw a tree from left to right, with the names of your columns and categories.

    A box holds the condition that leads to it, its prediction and its number of rows.
    Its colour is that of its class, or grows with its value.

    Parameters
    ----------
    tree, feature_names, class_names, precision, show_missing
        As for `export_text`.
    max_depth : int or None, default=3
        How many levels of splits to show. None shows all.
    ax : matplotlib Axes, default=None
        The text shrinks to fit in it. None makes a figure as large as the tree needs.

    Returns
    -------
    matplotlib Axes
    """
    words = TreeFormatter(
        tree, feature_names, class_names, max_depth, precision, show_missing
    )
    shown = list(words.walk())
    if (n_branches := (len(shown) + 1) // 2) > _MAX_BRANCHES:
        raise ValueError(
            f"The drawing would have {n_branches} branches, and can hold "
            f"{_MAX_BRANCHES}. Lower max_depth, or use export_text."
        )
    is_new = ax is None
    if is_new:
        ax = pyplot().figure().add_axes((0, 0, 1, 1))
    colors = _colors(words, [node for node, *_ in shown])
    boxes = {
        node: _box(ax, words, node, parent, is_end, color)
        for (node, parent, _, is_end), color in zip(shown, colors, strict=True)
    }
    to_points = 72 / ax.figure.dpi
    sizes = {n: box.get_window_extent().size * to_points for n, box in boxes.items()}
    places, width, height = _lay_out(shown, sizes)

    if is_new:
        ax.figure.set_size_inches(width / 72, height / 72)
    room = ax.get_window_extent().size * to_points
    scale = min(*room / (width, height), 1)
    for node, parent, _, _ in shown:
        x, y = places[node]
        boxes[node].set(position=(x, y), fontsize=_FONT_SIZE * scale)
        if parent >= 0:
            start, above = places[parent]
            bend = x - _GAP_ACROSS / 2
            path = [start, bend, bend, x], [above, above, y, y]
            ax.plot(*path, color="0.45", linewidth=scale, zorder=1)
    ax.set(xlim=(0, room[0] / scale), ylim=(room[1] / scale, 0))
    ax.set_axis_off()
    return ax


def _box(
    ax: Any, words: TreeFormatter, node: int, parent: int, is_end: bool, color: Any
) -> Any:
    parts = (
        words.condition(node, parent, _MAX_LEVELS),
        *words.predictions(node),
        words.size(node, is_end),
    )
    return ax.text(
        0,
        0,
        "\n".join(map(_WRAPPER.fill, parts)),
        fontsize=_FONT_SIZE,
        color="black",
        verticalalignment="center",
        parse_math=False,
        bbox={"boxstyle": f"round,pad={_PAD / _FONT_SIZE}", "fc": color, "ec": "0.45"},
    )


def _colors(words: TreeFormatter, nodes: list[int]) -> np.ndarray:
    values = words.nodes.value[nodes].reshape(len(nodes), -1)
    if words.classes:
        hues = class_colors(len(words.classes))[values.argmax(axis=1)]
        ranked = np.sort(values, axis=1)
        strength = ranked[:, -1] - ranked[:, -2:-1].sum(axis=1)
    else:
        hues, first = class_colors(1), values[:, 0]
        strength = (first - first.min()) / (np.ptp(first) or 1)
    return 1 - 0.55 * strength.clip(0, 1)[:, None] * (1 - hues)


def _lay_out(
    shown: list[tuple[int, int, int, bool]], sizes: dict[int, Any]
) -> tuple[dict[int, tuple[float, float]], float, float]:
    """The middle of each box's left side, and the size of the whole, in points."""
    widths = np.zeros(max(depth for _, _, depth, _ in shown) + 1)
    children: dict[int, list[int]] = {node: [] for node in [-1, *sizes]}
    for node, parent, depth, _ in shown:
        widths[depth] = max(widths[depth], sizes[node][0])
        children[parent].append(node)
    lefts = _GAP_DOWN + np.append(0, np.cumsum(widths + _GAP_ACROSS))

    # Each node has a band of its own, high enough for it and for its children's.
    bands: dict[int, float] = {}
    for node, *_ in reversed(shown):
        below = sum(bands[child] for child in children[node])
        bands[node] = max(sizes[node][1] + _GAP_DOWN, below)
    tops, places = {0: float(_PAD)}, {}
    for node, _, depth, _ in shown:
        middle = tops[node] + bands[node] / 2
        places[node] = lefts[depth], middle
        top = middle - sum(bands[child] for child in children[node]) / 2
        for child in children[node]:
            tops[child], top = top, top + bands[child]
    return places, lefts[-1] - _GAP_DOWN, bands[0] + 2 * _PAD
