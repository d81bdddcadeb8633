"""Searching for the constant score that minimises a loss, where no formula gives it."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import log_softmax

from .._typing import Floats

_ROUNDING = 1e-12  # a sum of gradients below this share of their sizes counts as 0
# How far to search in log odds. A loss that falls for ever would otherwise start where
# all gradients have vanished.
LOGIT_REACH = 15.0


def best_score(
    negative_gradients: Callable[[float], Floats],
    weights: Floats | None,
    guess: float,
    reach: float,
) -> float:
    """The score at which the rows' gradients sum to 0.

    The search goes downhill from `guess` in growing steps, since Newton steps overshoot
    on an exponential. It returns `guess` if the loss still falls `reach` away from it.
    """

    @cache
    def slope(score: float) -> float:
        rows = negative_gradients(score).ravel()
        mean = np.average(rows, weights=weights)
        is_flat = abs(mean) <= _ROUNDING * np.average(np.abs(rows), weights=weights)
        return 0.0 if is_flat else mean

    if not (direction := np.sign(slope(guess))):
        return guess
    near, step = guess, 1.0
    while slope(far := guess + direction * step) * direction > 0:
        if step > reach:
            return guess
        near, step = far, 4 * step
    return brentq(slope, near, far, xtol=_ROUNDING, disp=False)


def best_softmax_scores(
    guess: Floats, offset: Floats, targets: np.ndarray, weights: Floats | None
) -> Floats:
    """The scores that, with `offset`, give each class its share as mean probability."""
    shares = np.bincount(targets, weights)
    shares = shares / shares.sum()
    # In these units, rare and common classes have similar Hessians.
    units, rows = np.maximum(shares, _ROUNDING) ** -0.5, np.arange(len(targets))

    def loss_and_gradient(steps: Floats) -> tuple[float, Floats]:
        logs = log_softmax(offset + (guess + units * steps), axis=1)
        means = np.average(np.exp(logs), axis=0, weights=weights)
        loss = -np.average(logs[rows, targets], weights=weights)
        return loss, units * (means - shares)

    found = minimize(
        loss_and_gradient,
        np.zeros(len(guess)),
        method="L-BFGS-B",
        jac=True,
        options={"ftol": 0, "gtol": 1e-7},
    )
    return guess + units * found.x
