"""Thresholds for shap's explainer with background rows.

That explainer rounds each threshold to float32, and compares float64 values with it.
Without background rows, shap keeps float64.
"""

from typing import Any

import numpy as np

from .._typing import Floats

_SHORT, _LONG = 7, 11  # digits; float32 tells the short decimals apart
_BITS = 28  # enough for the mean of two nearby float32 values
_NUDGE = 2e-14  # relative: a threshold lies this little above its midpoint
_FEW, _USUAL_RANGE = 8, 1e3  # so few thresholds say little of a column's range


def for_rows(thresholds: Floats, values: Floats) -> tuple[Floats, bool]:
    """One column's thresholds as float32, and whether they split `values` the same."""
    values = np.sort(values)
    below, above = _float32_around(thresholds)
    wanted, by_below, by_above = values.searchsorted(
        [thresholds, below, above], side="right"
    )
    is_exact = ((by_below == wanted) | (by_above == wanted)).all()
    return np.where(by_below == wanted, below, above), bool(is_exact)


def for_any_rows(thresholds: Floats) -> tuple[Floats, bool]:
    """One column's thresholds as float32, and whether that is fine enough for it.

    A threshold is the midpoint of two values, and new rows often hold just that: 0.3
    between 0.29 and 0.31. Rounding up keeps such rows on the left. In a column of
    float32 values, rounding down changes no row's side.
    """
    below, above = _float32_around(thresholds)
    steps = above - below

    def is_at(values: Any) -> np.ndarray:
        return np.isclose(thresholds, values, rtol=_NUDGE, atol=0)

    mantissas, exponents = np.frexp(thresholds)
    is_binary = is_at(np.ldexp(np.rint(np.ldexp(mantissas, _BITS)), exponents - _BITS))
    is_short, is_decimal = (
        is_at([float(f"{each:.{digits}g}") for each in thresholds])
        for digits in (_SHORT, _LONG)
    )
    is_float32 = is_binary.mean() > 0.5 and is_binary.sum() >= is_decimal.sum()
    if is_float32 and steps.max() < 1:
        return below, True

    extent = max(float(np.ptp(thresholds)), _USUAL_RANGE * (len(thresholds) < _FEW))
    # A step must be a tiny share of the range, above all if it merges whole numbers.
    is_fine = np.where(
        steps < 1, is_short | (steps <= 1e-5 * extent), steps <= 1e-6 * extent
    )
    # On a rescaled grid, rounding errors put values just above the midpoints too. It
    # shows in long decimals, or in thresholds that differ only by such errors.
    is_twin = np.diff(thresholds) < 1e-13 * np.ptp(thresholds)
    is_rescaled = (is_decimal & ~is_short).mean() > 0.5 or (
        is_short.mean() < 0.5 and is_twin.any()
    )
    rounded = np.where(is_at(below), below, above)
    return rounded, bool(is_fine.all() and not is_rescaled)


def _float32_around(thresholds: Floats) -> tuple[Floats, Floats]:
    """The greatest float32 that is at most each threshold, and the next one."""
    up = np.float32(np.inf)
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        below = np.where(nearest > thresholds, np.nextafter(nearest, -up), nearest)
        return below.astype(np.float64), np.nextafter(below, up).astype(np.float64)


class NodeWeights(np.ndarray):
    """Node weights that switch their tree to float32 thresholds when shap resets them.

    With background rows, shap clears the weights before it reads the thresholds. That
    is the only sign of which kind of explainer it is building.
    """

    thresholds: Floats
    rounded: Floats
    refusal = ""

    def fill(self, value: Any) -> None:
        if self.refusal:
            raise ValueError(self.refusal)
        if "rounded" in vars(self):  # A copy belongs to no tree.
            self.thresholds[:] = self.rounded
        super().fill(value)
