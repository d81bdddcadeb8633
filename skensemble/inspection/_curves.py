"""Plots of the score against the number of members, and of cost against threshold."""

from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from .._data.features import Features
from .._estimators.interface import DecisionMixin, decision_threshold
from .._meta.cost_matrix import as_matrix
from .._meta.thresholds import Costs, ScoreHistogram, ThresholdCurve
from .._metrics import positive_code
from .._model.forest import to_shares
from ._arguments import check_arguments, labelled_rows
from ._axes import Display, label, tick_probabilities
from ._scores import SCORING, score_name, scores_by_size

_EDGE = 1e-9  # a scale of log odds has no place for 0 and 1


class EnsembleSizeDisplay(Display):
    """The score of an ensemble's first members, against their number.

    Parameters
    ----------
    sizes, scores : array-like of shape (n_points,)
    score_name : str, default="score"
    name : str, default=None
        For the legend.

    Attributes
    ----------
    line_, ax_, figure_ : matplotlib objects
    """

    def __init__(
        self, sizes: Any, scores: Any, score_name: str = "score", name: Any = None
    ) -> None:
        self.sizes, self.scores = sizes, scores
        self.score_name, self.name = score_name, name

    @classmethod
    def from_estimator(
        cls,
        ensemble: Any,
        X: Any,
        y: Any,
        *,
        scoring: Any = None,
        out_of_bag: bool = False,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Self:
        """Score a fitted ensemble at up to 100 sizes, without a refit.

        Parameters
        ----------
        ensemble : estimator
            A fitted forest, bagger or booster of this package.
        X, y : the rows to score
        scoring : str or callable, default=None
            As for `oob_permutation_importance`.
        out_of_bag : bool, default=False
            X and y are the training rows, and each is predicted by the members that
            never saw it.
        sample_weight : array-like of shape (n_samples,), default=None
        name : str, default=None
            For the legend. None is the name of the class.
        ax : matplotlib Axes, default=None
        **style
            For matplotlib's `plot`.
        """
        check_arguments(scoring=(scoring, SCORING))
        scores = scores_by_size(ensemble, X, y, scoring, sample_weight, out_of_bag)
        name = name or type(ensemble).__name__ + ", out of bag" * out_of_bag
        sizes, values = np.array(list(scores)), np.array(list(scores.values()))
        return cls(sizes, values, score_name(scoring, ensemble), name).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the curve. `style` goes to matplotlib's `plot`."""
        ax = self._axes(ax)
        own = {"marker": "o" if len(self.sizes) == 1 else ""}
        if self.name:
            own["label"] = label(self.name)
        (self.line_,) = ax.plot(self.sizes, self.scores, **own | style)
        ax.set_xlabel("Number of members")
        ax.set_ylabel(self.score_name[:1].upper() + self.score_name[1:])
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        if self.name:
            ax.legend(loc="best")
        return self


class CostCurveDisplay(Display):
    """The mean cost of a decision between two classes, against its threshold.

    Thresholds are spaced by their log odds, so that small ones can be told apart. The
    axes hold the part that costs less, or little more, than one answer for all rows.

    Parameters
    ----------
    thresholds : array-like of shape (n_points,)
        Rising. The positive class is predicted from a threshold up.
    costs : array-like of shape (n_points,)
        `costs[i]` holds above `thresholds[i - 1]`, up to `thresholds[i]`.
    threshold : float, default=None
        The one in use, which is marked.
    pos_label : label, default=None
    name : str, default=None
        For the legend.

    Attributes
    ----------
    best_threshold_, best_cost_ : float
        The lowest point. It is chosen on these rows, so its cost is optimistic.
    line_, ax_, figure_ : matplotlib objects
    """

    def __init__(
        self,
        thresholds: Any,
        costs: Any,
        threshold: float | None = None,
        pos_label: Any = None,
        name: str | None = None,
    ) -> None:
        self.thresholds, self.costs, self.threshold = thresholds, costs, threshold
        self.pos_label, self.name = pos_label, name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        cost_matrix: Any = None,
        pos_label: Any = None,
        sample_weight: Any = None,
        name: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Self:
        """Plot the cost of each threshold on `predict_proba`.

        Parameters
        ----------
        estimator : estimator
            Any fitted classifier of two classes that has `predict_proba`.
        X, y : rows that it was not fitted on
        cost_matrix : "balanced", dict or array-like of shape (2, 2), default=None
            As in `CalibratedEnsembleClassifier`. None is the estimator's `cost_matrix`
            if it has one, or else "balanced", under which the cost is the sum of the
            two classes' rates of error.
        pos_label : label, default=None
            None is the estimator's `pos_label_` if it has one. Otherwise it is 1 if the
            other label is 0 or -1, and else the rarer class.
        sample_weight : array-like of shape (n_samples,), default=None
        name : str, default=None
            For the legend. None is the name of the class.
        ax : matplotlib Axes, default=None
        **style
            For matplotlib's `plot`.
        """
        if not hasattr(estimator, "predict_proba"):
            raise TypeError(f"estimator needs predict_proba. Got {type(estimator)}.")
        probabilities, classes = estimator.predict_proba(X), estimator.classes_
        rows = labelled_rows(Features(probabilities), y, sample_weight, classes)
        if len(classes) != 2 or not np.ptp(rows.targets):
            raise ValueError(
                "A threshold needs an estimator of two classes, and rows of both. It "
                f"has {len(classes)}, and y has {len(np.unique(rows.targets))}."
            )
        shares = to_shares(np.bincount(rows.targets, rows.weights))
        positive, in_use, given = positive_code(classes, shares), None, "balanced"
        if isinstance(estimator, DecisionMixin):
            rule = decision_threshold(estimator)
            positive, in_use = rule.positive, rule.cut
            given = as_matrix(estimator.cost_matrix, classes, positive)
        if pos_label is not None:
            own, positive = positive, positive_code(classes, shares, pos_label)
            if in_use is not None and positive != own:
                in_use = 1 - in_use

        if cost_matrix is not None:
            given = as_matrix(cost_matrix, classes, positive)
        order = [1 - positive, positive]
        matrix = Costs.of(given, shares).matrix[np.ix_(order, order)]
        histogram = ScoreHistogram.of(rows.X.given[:, 1], rows.targets, rows.weights)
        curve = ThresholdCurve(histogram, positive)
        tp, fp = curve.tp[::-1], curve.fp[::-1]
        costs = matrix.ravel() @ [fp[0] - fp, fp, tp[0] - tp, tp] / (tp[0] + fp[0])
        # The last threshold lies above every score, and so alerts on no row.
        last = max(1.0, np.nextafter(curve.scores[0], 2))
        thresholds = np.append(curve.scores[::-1], last)
        name = name or type(estimator).__name__
        return cls(thresholds, costs, in_use, classes[positive], name).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the curve. `style` goes to matplotlib's `plot`."""
        thresholds, costs = np.asarray(self.thresholds), np.asarray(self.costs)
        best = costs.argmin()
        self.best_threshold_, self.best_cost_ = map(
            float, (thresholds[best], costs[best])
        )
        least = f"lowest cost {self.best_cost_:.3g} at {self.best_threshold_:.3g}"
        text = f"{label(self.name)}\n{least}" if self.name else least

        ax = self._axes(ax)
        span, heights = _useful_part(thresholds, costs, self.threshold)
        left, right, bottom, top = np.inf, -np.inf, np.inf, -np.inf
        if ax.get_xscale() == "logit":
            left, right, bottom, top = ax.axis()
        (self.line_,) = ax.plot(
            np.append(0, thresholds),
            np.append(costs[0], costs),
            **{"drawstyle": "steps-pre", "label": text} | style,
        )
        color = self.line_.get_color()
        ax.plot(np.clip(self.best_threshold_, *span), self.best_cost_, "o", color=color)
        if self.threshold is not None:
            text = f"threshold in use, {self.threshold:.3g}"
            place = np.clip(self.threshold, *span)
            ax.axvline(place, color=color, linestyle=":", label=text)
        # The limits grow to hold the useful part of each curve on these axes.
        ax.set_xscale("logit", nonpositive="clip")
        ax.set_xlim(
            min(left, expit(logit(span[0]) - 0.2)),
            max(right, expit(logit(span[1]) + 0.2)),
        )
        ax.set_ylim(min(bottom, heights[0]), max(top, heights[1]))
        tick_probabilities(ax)
        of_class = (
            "" if self.pos_label is None else f" of class {label(self.pos_label)}"
        )
        ax.set(xlabel=f"Threshold on the probability{of_class}", ylabel="Cost per row")
        ax.legend(loc="best", fontsize="small")
        return self


def _useful_part(
    thresholds: np.ndarray, costs: np.ndarray, in_use: float | None
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The range of thresholds and the range of costs that are worth showing."""
    best, without_model = costs.argmin(), min(costs[0], costs[-1])
    marked, top = [thresholds[best]], without_model
    if in_use is not None:
        marked.append(in_use)
        top = max(top, costs[np.searchsorted(thresholds[:-1], in_use)])
    depth = max(top - costs[best], 0.1 * min(abs(top), np.ptp(costs))) or 1.0
    top += 0.5 * depth
    # Leave out the flat ends, where a threshold alerts on nearly all rows or none.
    is_flat = np.abs(costs - costs[[0, -1], None]) < 0.02 * depth
    is_shown = (costs <= top) & ~is_flat[0].cumprod().astype(bool)
    is_shown &= ~is_flat[1, ::-1].cumprod()[::-1].astype(bool)
    # Each step starts at the threshold before its own.
    is_shown[:-1] |= is_shown[1:].copy()
    points = np.append(thresholds[is_shown], marked)
    points = points[(points > 0) & (points < 1)].clip(_EDGE, 1 - _EDGE)
    log_odds = logit(points) if len(points) else np.zeros(1)
    margin = max(0.3, 1.5 - np.ptp(log_odds) / 2)
    span = expit(log_odds.min() - margin), expit(log_odds.max() + margin)
    return span, (costs[best] - 0.1 * depth, top)
