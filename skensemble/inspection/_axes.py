"""What the plots share. matplotlib is imported only when one is drawn."""

import textwrap
from typing import Any

import numpy as np

_LABEL_WIDTH = 44  # characters


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib: pip install 'skensemble[plot]'."
        ) from error
    return plt


class Display:
    ax_: Any
    figure_: Any

    def _axes(self, ax: Any, width: float = 6.4, height: float = 4.2) -> Any:
        if ax is None:
            _, ax = pyplot().subplots(figsize=(width, height), layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def label(name: Any) -> str:
    """Wrap a label, and escape the dollar signs that matplotlib reads as math."""
    return textwrap.fill(str(name), _LABEL_WIDTH).replace("$", r"\$")


def height_for(labels: list[str], least_lines: float = 1) -> float:
    """The inches that a column of evenly spaced labels needs."""
    n_lines = max(least_lines, *(text.count("\n") + 1 for text in labels))
    return 1.2 + len(labels) * (0.17 * n_lines + 0.08)


def class_colors(n_classes: int) -> np.ndarray:
    maps = pyplot().colormaps
    if n_classes <= 20:
        paired = np.array(maps["tab20"].colors)
        return np.concatenate([paired[::2], paired[1::2]])[:n_classes]
    # Steps of the golden ratio keep neighbours apart.
    return maps["turbo"](0.05 + 0.9 * (np.arange(n_classes) * 0.618 % 1))[:, :3]
