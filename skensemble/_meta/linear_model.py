"""The linear member of AutoEnsemble: a logistic regression on any table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import log_softmax, softmax

from .._data.derived_levels import table_indices
from .._data.design_matrix import DesignMatrixBuilder
from .._data.features import Features
from .._data.level_statistics import identifying_levels
from .._data.level_use import LevelUse, without_unused
from .._data.schema import Schema
from .._data.training_data import TrainingData
from .._engine.common.cancellation import raise_if_cancelled
from .._model.forest import to_shares
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .named_members import Candidate, NamedMember

_MAX_STEPS = 100
# The solver magnifies rounding errors, which depend on the units of X and of the
# weights. So its inputs are rounded to this grid.
_GRID = 2.0**-16


@stored_as("linear")
@dataclass(eq=False)
class LinearModel:
    """The softmax of `terms @ slopes + intercepts`."""

    classes_: np.ndarray
    schema: Schema
    design: DesignMatrixBuilder
    slopes: Floats  # a row for each term, and a column for each class
    intercepts: Floats
    # The mean and the variance, in training, of what each column of X adds to each
    # class's score. Formats 1 to 3 have neither.
    means: Floats | None = None
    variances: Floats | None = None

    def check(self) -> None:
        require(
            np.array_equal(self.schema.n_levels, self.design.n_levels)
            and self.slopes.shape == (self.design.starts[-1], len(self.classes_))
            and self.intercepts.shape == self.classes_.shape
            and all(
                part is None
                or part.shape == (len(self.design.n_levels), len(self.classes_))
                for part in (self.means, self.variances)
            ),
            "the slopes of a linear model do not fit its columns",
        )

    def _level_use(self) -> LevelUse:
        starts, use = self.design.starts, {}
        for column, kind in self.schema.categories.items():
            has_slope = self.slopes[starts[column] + 1 : starts[column + 1]].any(axis=1)
            use[column] = np.resize(has_slope, len(kind.levels))
        return use

    def predict_proba(self, X: Any) -> Floats:
        features = X if isinstance(X, Features) else Features(X, self.schema)
        scores = self.design(features.values) @ self.slopes + self.intercepts
        return softmax(scores, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_.take(self.predict_proba(X).argmax(axis=1))

    def column_scores(self, X: Features) -> tuple[Floats, Floats]:
        """The SHAP values by row, column and score, and each score's base value.

        Of two classes only the second has a score, which is its log odds.
        """
        terms, first = self.design(X.values).tocoo(), int(len(self.classes_) == 2)
        columns = np.searchsorted(self.design.starts, terms.col, side="right") - 1
        slopes = self.slopes[:, first:]  # Of two classes, the first's are all 0.
        base = np.diff(self.intercepts) if first else self.intercepts
        values = np.zeros((X.n_rows, X.n_columns, len(base)))
        values[terms.row, columns] = terms.data[:, None] * slopes[terms.col]
        if self.means is None:
            return values, base
        return values - self.means[:, first:], base + self.means[:, first:].sum(axis=0)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the variances that the columns add to the scores."""
        variances, starts = self.variances, self.design.starts
        if variances is None:  # As if a column's terms were equally common.
            variances = np.add.reduceat(self.slopes**2, starts[:-1])
            variances /= np.diff(starts)[:, None] - 1
        return to_shares(variances.sum(axis=1))


class LinearCandidate(Candidate):
    """Fits a `LinearModel`, and so has no template."""

    signs: np.ndarray | None = (
        None  # monotonic constraints on the second of two classes
    )

    def fit(
        self,
        data: TrainingData,
        rows: Indices | None = None,
        part: TrainingData | None = None,
    ) -> NamedMember:
        kept = slice(None) if rows is None else rows
        values, schema = data.X.values[kept], data.X.schema
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        places, labels = np.unique(data.targets[kept], return_inverse=True)
        values = _without_identifiers(values, schema.n_levels)
        design = DesignMatrixBuilder.learn(values, schema.n_levels)
        terms, weights, starts = design(values), weights[kept], design.starts
        signs = np.zeros(starts[-1])
        if self.signs is not None:
            signs[starts[:-1] + 1] = self.signs  # A number's second term rises with it.
        slopes, intercepts = _logistic(terms, labels, weights, signs)
        known = data.classes[places]
        model = LinearModel(known, schema, design, slopes, intercepts)
        model.means, model.variances = _moments(terms, weights, slopes, starts)
        model.schema = without_unused(schema, model._level_use())
        return NamedMember(self.name, model, self.method, data.n_outputs, known, places)


def _without_identifiers(values: Any, n_levels: Indices) -> Any:
    """Treat levels that identify a row as unseen, so that they get no slope."""
    given = values
    for column in np.flatnonzero(n_levels).tolist():
        places = table_indices(values[:, column], n_levels[column])
        counts = np.bincount(places, minlength=n_levels[column] + 2)
        if (is_single := identifying_levels(counts)).any():
            values = values.copy() if values is given else values
            values[is_single[places], column] = n_levels[column]
    return values


def _moments(
    terms: Any, weights: Floats, slopes: Floats, starts: np.ndarray
) -> tuple[Floats, Floats]:
    """The means and variances of `LinearModel`. A value sets at most one term."""
    shares = to_shares(weights)
    means = np.add.reduceat((shares @ terms)[:, None] * slopes, starts[:-1])
    squares = (shares @ terms.power(2))[:, None] * slopes**2
    return means, (np.add.reduceat(squares, starts[:-1]) - means**2).clip(0)


def _logistic(
    terms: Any, labels: np.ndarray, weights: Floats, signs: Floats
) -> tuple[Floats, Floats]:
    """Fit an L2-penalised logistic regression, and return its slopes and intercepts.

    The objective is that of scikit-learn's `LogisticRegression(C=1)`, with weights of
    mean 1. That class cannot precondition its solver, and so takes up to ten times as
    long on tables with rare levels. It also cannot be cancelled in a worker thread.

    A term's slope keeps to its sign, unless that is 0. Signs need two classes.
    """
    terms.data = _rounded(terms.data)
    weights = _rounded(weights / weights.mean()).clip(_GRID)
    n_rows, n_terms = terms.shape
    totals = np.bincount(labels, weights)
    truth = (labels == np.arange(len(totals))[:, None]) * weights
    # Precondition L-BFGS: centre the terms, and scale them to similar Hessians.
    means = weights @ terms / n_rows
    hessian = 1 - ((totals / totals.sum()) ** 2).sum()
    squares = (weights @ terms.power(2) - n_rows * means**2).clip(0)
    units = 1 / np.sqrt(1 + hessian / 4 * np.append(squares, n_rows))[:, None]
    # Of two classes, the first keeps the score 0.
    first = int(len(totals) == 2)

    def unpack(point: Floats) -> tuple[Floats, Floats]:
        table = np.zeros((n_terms + 1, len(totals)))
        table[:, first:] = units * point.reshape(n_terms + 1, -1)
        slopes = table[:-1]
        return slopes, np.log(totals) + table[-1] - np.einsum("i,ij", means, slopes)

    def loss(point: Floats) -> tuple[float, Floats]:
        raise_if_cancelled()
        slopes, intercepts = unpack(point)
        scores = np.repeat(intercepts[:, None], n_rows, axis=1)
        scores[first:] += (terms @ slopes[:, first:]).T
        logs = log_softmax(scores, axis=0)
        errors = np.exp(logs[first:]) * weights - truth[first:]
        sums = errors.sum(axis=1)
        gradient = terms.T @ errors.T - np.outer(means, sums) + slopes[:, first:]
        value = (slopes**2).sum() / 2 - (truth * logs).sum()
        return value, (units * np.vstack([gradient, sums])).ravel()

    start = np.zeros((n_terms + 1) * (len(totals) - first))
    options = {"maxiter": _MAX_STEPS, "ftol": 1e-6}
    bounds = None
    if first and signs.any():
        signs = np.append(signs, 0)
        bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return unpack(found.x)


def _rounded(values: Floats) -> Floats:
    return np.rint(values / _GRID) * _GRID
