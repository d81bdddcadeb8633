"""What the plots share. matplotlib is imported only when one is drawn."""

import textwrap
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import logit

_LABEL_WIDTH = 44  # characters


def matplotlib_module(name: str) -> Any:
    try:
        return import_module(f"matplotlib.{name}")
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib: pip install 'skensemble[plot]'."
        ) from error


def pyplot() -> Any:
    return matplotlib_module("pyplot")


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


def tick_probabilities(ax: Any) -> None:
    """Mark an x axis of log odds with round probabilities, written plainly."""
    left, right = ax.get_xlim()
    width = logit(right) - logit(left)
    digits = (1, 2, 5) if width < 8 else (1,)
    powers = range(1, 10, 1 + int(width / 16))
    small = [digit / 10**power for power in powers for digit in digits]
    ticks = {round(t, 9) for tick in [*small, 0.5] for t in (tick, 1 - tick)}
    shown = sorted(tick for tick in ticks if left <= tick <= right)
    ax.set_xticks(shown, [f"{tick:.9g}" for tick in shown])
    ax.set_xticks([], minor=True)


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
