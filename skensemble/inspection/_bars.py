"""Plots of importances, of bias and variance, and of the members' classes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._estimators.interface import BaseAveraging
from .._estimators.parameters.validation import NONE, instance, integer
from ._arguments import check_arguments, checked_names, draw_seed
from ._axes import Display, class_colors, height_for, label
from ._bias_variance import bias_variance
from ._contributions import contributions
from ._importance import held_out_importances, oob_permutation_importance
from ._scores import score_name
from ._training_rows import class_counts

_LEGEND_ROWS = 20


class ImportanceDisplay(Display):
    """The most important columns as bars, with the spread over the repeats.

    Parameters
    ----------
    importances : array-like of shape (n_features,) or (n_features, n_repeats)
        By any measure, such as `feature_importances_`.
    feature_names : sequence of str, default=None
    measure : str, default="Importance"
        The label of the axis.

    Attributes
    ----------
    bars_, ax_, figure_ : matplotlib objects
    """

    def __init__(
        self, importances: Any, feature_names: Any = None, measure: str = "Importance"
    ) -> None:
        self.importances, self.feature_names = importances, feature_names
        self.measure = measure

    @classmethod
    def from_estimator(
        cls,
        ensemble: Any,
        X: Any,
        y: Any = None,
        *,
        max_features: int | None = 20,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Plot how far the score falls when a column is shuffled.

        For a forest or bagger that is `oob_permutation_importance`, so give its
        training rows. For any other model, such as a booster or an automatic ensemble,
        give rows that it has not seen. `options` are those of that function either way.

        Without y, plot the mean size of `contributions(ensemble, X, **options)`.
        """
        name = score_name(options.get("scoring"), ensemble)
        if y is None:
            found = contributions(ensemble, X, **options)
            sizes = np.atleast_3d(np.abs(found.values)).mean(axis=(0, 2))
            measure = f"Mean absolute contribution to the {found.output}"
            display = cls(sizes, found.feature_names, measure)
        elif isinstance(ensemble, BaseAveraging):
            result = oob_permutation_importance(ensemble, X, y, **options)
            measure = f"Fall in out-of-bag {name}"
            display = cls(result.importances, result.feature_names, measure)
        else:
            falls = held_out_importances(ensemble, X, y, **options)
            names = getattr(ensemble, "feature_names_in_", None)
            display = cls(falls, names, f"Fall in {name}")
        return display.plot(ax, max_features=max_features)

    def plot(
        self, ax: Any = None, *, max_features: int | None = 20, **style: Any
    ) -> Self:
        """Draw at most `max_features` columns. `style` goes to matplotlib's `barh`."""
        check_arguments(max_features=(max_features, integer(1) | NONE))
        values = np.asarray(self.importances, dtype=np.float64)
        values, names = values.reshape(len(values), -1), self.feature_names
        if names is None:
            names = [f"x{column}" for column in range(len(values))]
        names = checked_names("feature_names", names, len(values))
        order = np.argsort(-values.mean(axis=1), kind="stable")[:max_features]
        labels, places = [label(names[column]) for column in order], range(len(order))

        ax = self._axes(ax, 7, height_for(labels))
        spread = values[order].std(axis=1) if values.shape[1] > 1 else None
        self.bars_ = ax.barh(places, values[order].mean(axis=1), xerr=spread, **style)
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_yticks(places, labels)
        ax.set(xlabel=self.measure, ylim=(len(order) - 0.4, -0.6))
        ax.locator_params(axis="x", nbins=6)
        if len(order) < len(values):
            ax.set_title(f"The top {len(order)} of {len(values)} columns")
        return self


class BiasVarianceDisplay(Display):
    """The loss of each estimator, beside the bias and net variance that add up to it.

    Parameters
    ----------
    results : dict
        A result of `bias_variance` for each name.

    Attributes
    ----------
    bars_ : list of matplotlib BarContainer
        For loss, bias and net variance.
    ax_, figure_ : matplotlib objects
    """

    def __init__(self, results: Mapping[str, Any]) -> None:
        self.results = results

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_train: Any,
        y_train: Any,
        X_test: Any,
        y_test: Any,
        *,
        random_state: Any = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Plot `bias_variance` of an estimator, or of a dict of them by name.

        All get the same training sets. `options` go to `bias_variance`.
        """
        named = estimator
        if not isinstance(estimator, Mapping):
            named = {type(estimator).__name__: estimator}
        if not isinstance(random_state, int | np.integer):
            random_state = draw_seed(random_state)
        rows = X_train, y_train, X_test, y_test
        results = {
            name: bias_variance(each, *rows, random_state=random_state, **options)
            for name, each in named.items()
        }
        return cls(results).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the bars."""
        check_arguments(results=(self.results, instance("a dict", Mapping)))
        losses = {result.loss_name for result in self.results.values()}
        if len(losses) != 1:
            raise ValueError("results must hold one result or more, all of one loss.")
        labels, places = list(map(label, self.results)), np.arange(len(self.results))
        ax = self._axes(ax, 7, height_for(labels, 4))
        parts = {"loss": "0.6", "bias": "C0", "net_variance": "C1"}
        self.bars_ = []
        for shift, (part, color) in enumerate(parts.items(), -1):
            values = [result[part] for result in self.results.values()]
            bars = ax.barh(places + 0.27 * shift, values, 0.27, color=color)
            ax.bar_label(bars, fmt="%.3g", padding=2, fontsize="small")
            self.bars_.append(bars)
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.set_yticks(places, labels)
        ax.margins(x=0.18)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.set_xlabel("Squared loss" if losses == {"squared"} else "0-1 loss")
        ax.legend(
            self.bars_,
            ["Loss", "Bias and noise", "Net variance"],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3,
            frameon=False,
        )
        return self


class ClassBalanceDisplay(Display):
    """The rows of each class that each member was fitted on.

    Repeated and synthetic rows count. Weights do not.

    Parameters
    ----------
    counts : array-like of shape (n_members, n_classes)
    classes : sequence of labels

    Attributes
    ----------
    areas_ : list of matplotlib StepPatch
        One for each class.
    ax_, figure_ : matplotlib objects
    """

    def __init__(self, counts: Any, classes: Any) -> None:
        self.counts, self.classes = counts, classes

    @classmethod
    def from_estimator(
        cls, ensemble: Any, X: Any, y: Any, *, normalize: bool = False, ax: Any = None
    ) -> Self:
        """Plot a classifier that has `estimators_samples_`, given its training rows."""
        display = cls(class_counts(ensemble, X, y), ensemble.classes_)
        return display.plot(ax, normalize=normalize)

    def plot(self, ax: Any = None, *, normalize: bool = False) -> Self:
        """Draw the counts, or with `normalize` the shares, stacked."""
        counts = np.asarray(self.counts, dtype=np.float64)
        n_members, n_classes = counts.shape
        labels = list(map(label, checked_names("classes", self.classes, n_classes)))
        tops = counts.cumsum(axis=1)
        if normalize:
            counts, tops = counts / tops[:, -1:], tops / tops[:, -1:]
        n_columns = -(-n_classes // _LEGEND_ROWS)
        longest = max(len(line) for text in labels for line in text.split("\n"))
        n_lines = sum(text.count("\n") + 1.4 for text in labels) / n_columns
        width = 6 + n_columns * (0.7 + 0.075 * longest)
        ax = self._axes(ax, width, max(4.2, 1 + 0.16 * n_lines))

        edges = np.arange(n_members + 1) - 0.5
        self.areas_ = [
            ax.stairs(top, edges, baseline=top - own, fill=True, color=color)
            for top, own, color in zip(
                tops.T, counts.T, class_colors(n_classes), strict=True
            )
        ]
        ax.set(
            xlabel="Member",
            ylabel="Share of rows" if normalize else "Rows",
        )
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1 if normalize else None))
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.legend(
            self.areas_[::-1],
            labels[::-1],
            title="Class",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=n_columns,
            fontsize="small",
            frameon=False,
        )
        return self
