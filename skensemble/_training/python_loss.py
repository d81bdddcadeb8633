"""A loss that the user gives as a Python function of gradients and Hessians."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._engine.common.thread_pool import ThreadPool
from .._engine.gbdt.loss_gradients import add_leaf_values, integrate_gradients
from .._model.links import LOGIT, SOFTMAX
from .._typing import Floats
from .best_constant import LOGIT_REACH, best_score
from .losses import LogLoss, Loss, Softmax, classification_loss

_LARGEST_LOG = 63.0
_HOW_IT_IS_CALLED = (
    "A function given as loss is called as loss(y_true, raw_score) with two arrays, "
    "and returns (gradient, hessian). It may get any subset of the rows, so it cannot "
    "use other arrays of one value for each row. Sample weights are applied afterwards."
)


@dataclass(eq=False)
class PythonLoss(Loss):
    """A regression loss. The function does not tell its link, so there is none.

    Nor does it tell the loss itself. That is found, up to a constant, by integrating
    the gradients along the steps that the rows' scores take.
    """

    kernel, starts_from_mean = None, False

    function: Any = None
    # The state of the integration, which `replace` does not copy.
    mean_loss: float | None = field(default=None, init=False)
    targets: Floats | None = field(default=None, init=False)

    def gradients(
        self, pool: ThreadPool, targets: np.ndarray, scores: Floats
    ) -> tuple[Floats, Floats]:
        gradients, hessians = self._call(targets, scores)
        return np.negative(gradients, order="C"), np.maximum(hessians, 0, order="C")

    def evaluate(
        self,
        pool: ThreadPool,
        targets: Floats,
        weights: Floats | None,
        scores: Floats,
        negative_gradients: Floats,
        hessians: Floats,
        row_losses: Floats | None,
        *step: Any,
    ) -> float:
        if step:
            add_leaf_values(scores, *step)
        gradients, given_hessians = self._call(targets, scores)
        np.maximum(given_hessians, 0, out=hessians)
        if targets is self.targets:
            state = self.last_scores, negative_gradients, self.row_losses
            integrate_gradients(gradients, scores, weights, *state)
        else:
            np.negative(gradients, out=negative_gradients)
            self._use_rows(targets, weights, scores, gradients, hessians)
        if row_losses is not None:
            row_losses[:] = self.row_losses
        total = float(self.row_losses.sum())
        self.mean_loss = total / self.total_weight
        return total

    def _use_rows(
        self,
        targets: Floats,
        weights: Floats | None,
        scores: Floats,
        gradients: Floats,
        hessians: Floats,
    ) -> None:
        """Go on from the present mean loss on other rows, such as a new working set."""
        weights = np.ones(len(targets)) if weights is None else weights
        self.total_weight = float(weights.sum())
        if self.mean_loss is None:
            rows = targets, weights, scores, gradients
            hessian = _row_mean(hessians, weights)
            self.mean_loss = self._first_loss(*rows, hessian) if hessian else 1.0
        self.targets = targets
        self.last_scores: Floats = scores.copy()
        self.row_losses: Floats = self.mean_loss * weights

    def _first_loss(
        self,
        targets: Floats,
        weights: Floats,
        scores: Floats,
        gradients: Floats,
        hessian: float,
    ) -> float:
        """A guess at the mean loss before any round, since `tol` is a share of it.

        The first term is exact for the squared error. Where few rows have a large
        gradient, as with rare counts, it is far too large, and the second is close.
        """
        squares = _row_mean(np.square(gradients), weights)
        size = _row_mean(np.abs(gradients), weights)
        return min(squares / 2, 2 * size**2) / hessian

    def resume(self, mean_loss: float) -> None:
        self.mean_loss = mean_loss

    def start(self, targets: Floats, weights: Floats | None) -> Floats:
        return self.start_with(np.zeros((len(targets), 1)), targets, weights)

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        # The best score lies among the targets, or among their logarithms.
        reach = np.abs(targets).max() + np.ptp(offset) + _LARGEST_LOG
        guess = -np.average(offset[:, 0], weights=weights)
        return self._search(offset, targets, weights, guess, reach)

    def remove_offset(
        self, offset: Floats, targets: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats | None]:
        return targets, weights  # How the scores relate to the targets is not known.

    def _search(
        self,
        offset: Floats,
        targets: np.ndarray,
        weights: Floats | None,
        guess: float,
        reach: float,
    ) -> Floats:
        targets = targets.astype(np.float64)
        best = best_score(
            lambda score: -self._call(targets, offset.T + score)[0],
            weights,
            guess,
            reach,
        )
        self._check_signs(targets, weights, offset.T + best)
        return np.array([best])

    def _check_signs(
        self, targets: np.ndarray, weights: Floats | None, scores: Floats
    ) -> None:
        """Refuse two mistakes that would train without any other error."""
        gradients, hessians = self._call(targets, scores)
        if self._is_reversed(targets, weights, scores, gradients):
            raise ValueError(
                "The gradient that loss returned has the wrong sign. Return the "
                "derivative of the loss to minimise, such as raw_score - y_true for "
                "the squared error, and not its negative."
            )
        if hessians.max() <= 0 and gradients.any():
            raise ValueError(
                "The hessian that loss returned is positive for no row. If the loss "
                "has no curvature, return np.ones_like(raw_score)."
            )

    def _is_reversed(
        self, targets: Any, weights: Floats | None, scores: Floats, gradients: Floats
    ) -> bool:
        """Whether the mean gradient falls as the scores rise from their start."""
        higher, _ = self._call(targets, scores + 1e-3 * (1 + np.abs(scores).mean()))
        rise = np.average(higher[0] - gradients[0], weights=weights)
        return rise < -1e-6 * np.average(np.abs(gradients[0]), weights=weights)

    def _call(self, targets: np.ndarray, scores: Floats) -> tuple[Floats, Floats]:
        """The function's checked results, with a row for each score."""
        y = targets.astype(np.float64, copy=False).view()
        y.flags.writeable = False
        given = scores.copy().T if len(scores) > 1 else scores[0].copy()
        try:
            result = self.function(y, given)
        except Exception as error:
            error.add_note(_HOW_IT_IS_CALLED)
            raise
        if not isinstance(result, tuple | list) or len(result) != 2:
            size = f" of {len(result)}" if isinstance(result, tuple | list) else ""
            raise TypeError(
                "loss must return the pair (gradient, hessian), but it returned a "
                f"{type(result).__name__}{size}."
            )
        return (
            _checked("gradient", result[0], y, scores),
            _checked("hessian", result[1], y, scores),
        )


class _PythonClassLoss(PythonLoss):
    kernel, max_step = None, LogLoss.max_step

    def _first_loss(
        self,
        targets: Floats,
        weights: Floats,
        scores: Floats,
        gradients: Floats,
        hessian: float,
    ) -> float:
        """The log loss, scaled to the function's mean Hessian."""
        usual = classification_loss("log_loss", max(len(scores), 2), 0.0)
        found = np.empty_like(scores), np.empty_like(scores)
        total = usual.evaluate(ThreadPool(), targets, weights, scores, *found, None)
        usual_hessian = _row_mean(found[1], weights)
        scale = hessian / usual_hessian if usual_hessian else 1.0
        return scale * total / self.total_weight


class PythonBinaryLoss(_PythonClassLoss):
    kernel, link = None, LOGIT

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        (log_odds,) = LogLoss().start(targets, weights)
        guess = log_odds - np.average(offset[:, 0], weights=weights)
        reach = LOGIT_REACH + np.ptp(offset)
        return self._search(offset, targets, weights, guess, reach)

    def _is_reversed(
        self, targets: Any, weights: Floats | None, scores: Floats, gradients: Floats
    ) -> bool:
        """Whether the loss rises with the score of a row's own class."""
        return np.mean(gradients[0] * (2 * targets - 1)) > 0


class PythonMulticlassLoss(_PythonClassLoss):
    """It starts where the log loss does."""

    kernel, link = None, SOFTMAX

    def start(self, targets: np.ndarray, weights: Floats | None) -> Floats:
        start = Softmax().start(targets, weights)
        self._check_signs(targets, weights, start[:, None].repeat(len(targets), axis=1))
        return start

    def start_with(
        self, offset: Floats, targets: np.ndarray, weights: Floats | None
    ) -> Floats:
        start = Softmax().start_with(offset, targets, weights)
        self._check_signs(targets, weights, (offset + start).T)
        return start

    def _is_reversed(
        self, targets: Any, weights: Floats | None, scores: Floats, gradients: Floats
    ) -> bool:
        """Whether the loss rises with the score of a row's own class."""
        return np.take_along_axis(gradients, targets[None], axis=0).mean() > 0


def python_loss(function: Any, n_classes: int = 0) -> Loss:
    if not n_classes:
        return PythonLoss(function=function)
    cls = PythonBinaryLoss if n_classes == 2 else PythonMulticlassLoss
    return cls(function=function)


def _row_mean(values: Floats, weights: Floats) -> float:
    return float(np.average(values.sum(axis=0), weights=weights))


def _checked(name: str, returned: Any, targets: Floats, scores: Floats) -> Floats:
    values = np.asarray(returned)
    if values.dtype.kind not in "biuf":
        raise TypeError(
            f"The {name} that loss returned must hold real numbers, but has the dtype "
            f"{values.dtype}."
        )
    shape = scores.T.shape if len(scores) > 1 else targets.shape
    if values.shape not in (shape, scores.T.shape):
        raise ValueError(
            f"The {name} that loss returned has shape {values.shape}, but must have "
            f"that of raw_score, {shape}. {_HOW_IT_IS_CALLED}"
        )
    values = np.require(values, np.float64, "A").reshape(scores.T.shape).T
    if not np.isfinite(values).all():
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        raise ValueError(
            f"The {name} that loss returned is {values[place]} for y_true="
            f"{targets[place[1]]:g} and raw_score={scores[place]:g}. It must be finite "
            "at any score. If the scores have diverged, lower learning_rate."
        )
    return values
