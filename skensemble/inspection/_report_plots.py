"""The two plots of an evaluation, and the few points that they need."""

from typing import Any, NamedTuple, Self

import numpy as np

from .._typing import Floats
from ._figures import ScoredRows, positive_rate

_MAX_BINS, _POSITIVES_A_BIN = 10, 8
_MAX_POINTS = 400


class Curves(NamedTuple):
    calibration: Floats  # for each bin: mean probability, positive rate, low, high
    ranking: Floats  # for each threshold: alerts, precision, recall
    n_alerts: float  # under the model's own rule

    @classmethod
    def of(cls, rows: ScoredRows) -> Self:
        can_rank = rows.scores is not None and rows.is_positive.any()
        return cls(
            _calibration(rows) if rows.are_probabilities else np.empty((0, 4)),
            _ranking(rows) if can_rank else np.empty((0, 3)),
            float(rows.design.weights @ rows.is_alert),
        )


def _calibration(rows: ScoredRows) -> Floats:
    assert rows.scores is not None
    n_bins = np.clip(rows.is_positive.sum() // _POSITIVES_A_BIN, 4, _MAX_BINS)
    # Bins of equal size would put nearly all rare rows in the first. These are halfway
    # between equal in size and equal in expected positives. Ties stay together.
    weights = rows.design.weights
    sizes = np.bincount(rows.ranks, weights)
    expected = np.bincount(rows.ranks, weights * rows.scores)
    shares = sizes / sizes.sum() + expected / (expected.sum() or 1)
    bins = ((shares.cumsum() - shares / 2) / shares.sum() * n_bins).astype(int)
    starts = np.flatnonzero(np.diff(bins.clip(max=n_bins - 1)[rows.ranks])) + 1
    points = []
    for part in np.split(np.arange(len(weights)), starts):
        predicted = np.average(rows.scores[part], weights=weights[part])
        points.append([predicted, *positive_rate(rows.take(part))])
    return np.array(points)


def _ranking(rows: ScoredRows) -> Floats:
    own, other = rows.weights_by_rank
    found, alerts = own.cumsum(), (own + other).cumsum()
    wanted = np.geomspace(alerts[0], alerts[-1], _MAX_POINTS)
    places = np.unique(np.searchsorted(alerts, wanted).clip(max=len(alerts) - 1))
    return np.column_stack([alerts, found / alerts, found / found[-1]])[places]


def draw_calibration(ax: Any, curves: Curves) -> None:
    ax.set_title("Calibration")
    if not len(curves.calibration):
        return _explain(ax, "The model gives no probabilities.")
    predicted, observed, low, high = curves.calibration.T
    top = min(1.0, 1.15 * max(predicted.max(), high.max()))
    ax.plot([0, top], [0, top], ":", color="gray", label="Perfect calibration")
    ax.errorbar(
        predicted,
        observed,
        [observed - low, high - observed],
        fmt="o-",
        markersize=4,
        linewidth=1,
        clip_on=False,
        label="Bins of rows, with 95% intervals",
    )
    # Square roots spread out small probabilities and, unlike logarithms, can show 0.
    roots = (lambda x: np.sign(x) * np.sqrt(np.abs(x)), lambda x: x * np.abs(x))
    ax.set_xscale("function", functions=roots)
    ax.set_yscale("function", functions=roots)
    ticks = [float(f"{top * (step / 5.3) ** 2:.1g}") for step in range(6)]
    ticks = sorted({tick for tick in ticks if tick <= top})
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(xlim=(0, top), ylim=(0, top), ylabel="Share of positives")
    ax.set_xlabel("Predicted probability (square-root scales)")
    _legend(ax)


def draw_ranking(ax: Any, curves: Curves, is_weighted: bool) -> None:
    ax.set_title("Precision and recall")
    if not len(curves.ranking):
        return _explain(ax, "These need scores, and positive rows.")
    alerts, precision, recall = curves.ranking.T
    marker = "o" if len(alerts) < 20 else ""
    ax.plot(alerts, precision, marker=marker, label="Precision")
    ax.plot(alerts, recall, marker=marker, label="Recall")
    if curves.n_alerts:
        ax.axvline(curves.n_alerts, color="gray", linestyle=":", label="Model's rule")
    name = "Weight" if is_weighted else "Number"
    ax.set(xscale="log", ylim=(-0.02, 1.02))
    ax.set_xlabel(f"{name} of alerts, highest scores first")
    ax.xaxis.set_major_formatter("{x:,.10g}")
    _legend(ax)


def _legend(ax: Any) -> None:
    """Below the plot, where it hides nothing."""
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}
    ax.legend(**place, ncols=3, fontsize="small", frameon=False)


def _explain(ax: Any, reason: str) -> None:
    ax.text(0.5, 0.5, reason, ha="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
