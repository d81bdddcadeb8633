"""Permutation importance on out-of-bag or held-out rows."""

import math
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._data.containers import without_views
from .._data.encoder import Encoder
from .._data.features import Features
from .._engine.common.cancellation import raise_if_cancelled
from .._engine.common.matrix import Matrix
from .._engine.explain.permutation import PermutationPredictor
from .._estimators.interface import column_names
from .._estimators.parameters.validation import JOBS, NONE, SEED, integer
from .._metrics import Score
from .._model.forest import Forest
from .._parallel import count_jobs, map_threads
from .._training.out_of_fold_features import target_encoders
from .._typing import Floats, Indices
from ._arguments import check_arguments, draw_seed, labelled_rows
from ._scores import SCORING, score_on
from ._training_rows import OutOfBag

_CELLS_AT_ONCE = 2**24  # of permuted outputs: 128 MB
_BLOCK_ROWS = 16_384
_SHARE_UNIT = 2.0**-32


def oob_permutation_importance(
    ensemble: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Bunch:
    """Measure how far the out-of-bag score falls when one column is shuffled.

    Each row is predicted by the members that never saw it, so no rows need be held
    out, and a column that was only memorised gets about 0. If rows are related, fit
    the ensemble with `groups`.

    Parameters
    ----------
    ensemble : estimator
        A fitted forest or bagger of this package. It needs no `oob_score`.
    X, y : the rows that it was fitted on, in the same order
    scoring : str or callable, default=None
        The name of a scikit-learn score, or the result of `make_scorer`. None is the
        ROC AUC (of each class against the rest, averaged), or R squared.
    n_repeats : int, default=5
        How many times each column is shuffled.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in the score.
    n_jobs : int, default=None
        The number of threads.
    random_state : int, RandomState or None, default=None

    Returns
    -------
    Bunch
        With the following fields.
    importances : ndarray of shape (n_features, n_repeats)
    importances_mean, importances_std : ndarray of shape (n_features,)
        Over the repeats.
    baseline_score : float
        With no column shuffled.
    feature_names : list of str

    References
    ----------
    Breiman, "Random Forests", Machine Learning 45, 2001.
    """
    _check_options(scoring, n_repeats, n_jobs, random_state)
    bags = OutOfBag(ensemble, X, y, sample_weight)
    known = np.flatnonzero(bags.counts)
    score, counts = score_on(bags.data, scoring, known), bags.counts[known, None]
    donors = _shuffles(bags.data.n_rows, n_repeats, random_state)
    members = bags.model.members

    def score_totals(totals: Floats) -> float:
        means = totals.take(known, axis=0) / counts
        if isinstance(members, Forest):
            return score(members.widen(means))
        return score(bags.from_means(means))

    measure = _on_trees if isinstance(members, Forest) else _on_any
    baseline, falls = measure(bags, donors, score_totals, count_jobs(n_jobs))
    return Bunch(
        importances=falls,
        importances_mean=falls.mean(axis=1),
        importances_std=falls.std(axis=1),
        baseline_score=baseline,
        feature_names=column_names(ensemble),
    )


def held_out_importances(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Floats:
    """The falls in any model's score on the given rows, by column and repeat.

    scikit-learn's `permutation_importance` cannot shuffle sparse matrices, polars
    frames or Arrow tables, and its scores take the second label for the positive one.
    """
    _check_options(scoring, n_repeats, n_jobs, random_state)
    check_is_fitted(model)
    classes = getattr(model, "classes_", None)
    rows = labelled_rows(Features(X), y, sample_weight, classes)
    score, X = score_on(rows, scoring), rows.X
    predict = model.predict if classes is None else model.predict_proba
    donors = _shuffles(X.n_rows, n_repeats, random_state)

    def score_table(table: Any) -> float:
        raise_if_cancelled()
        return score(predict(table).reshape(X.n_rows, -1))

    def scores_of(column: int) -> list[float]:
        return [score_table(_shuffled(X.given, column, order)) for order in donors.T]

    baseline = score_table(X.given)
    scores = map_threads(scores_of, zip(range(X.n_columns)), count_jobs(n_jobs))
    return baseline - np.array(list(scores))


def _check_options(scoring: Any, n_repeats: Any, n_jobs: Any, seed: Any) -> None:
    check_arguments(
        scoring=(scoring, SCORING),
        n_repeats=(n_repeats, integer(1)),
        n_jobs=(n_jobs, JOBS | NONE),
        random_state=(seed, SEED),
    )


def _shuffles(n_rows: int, n_repeats: int, random_state: Any) -> Indices:
    random = np.random.default_rng(draw_seed(random_state))
    shuffles = [random.permutation(n_rows) for _ in range(n_repeats)]
    return np.column_stack(shuffles).astype(np.int32)


def _on_trees(
    bags: OutOfBag, donors: Indices, score: Score, n_threads: int
) -> tuple[float, Floats]:
    """The baseline score and its decreases, for engine trees. `donors` are shuffles."""
    forest = bags.model.members
    assert isinstance(forest, Forest)
    X, encoder = (
        forest.encoded(bags.X),
        forest.encoder or Encoder.identity(forest.n_columns),
    )
    values = forest.values
    # Exact sums, so that rounding neither breaks a tie nor takes a share below 0.
    if forest.n_classes:
        values = np.rint(values / _SHARE_UNIT) * _SHARE_UNIT
    # A node reads one column, for many rows.
    matrix = X.matrix if X.is_sparse else Matrix(np.asarray(X.values, "f8", "F"))
    n_repeats, width = donors.shape[1], values.shape[1]
    step = 8 * math.ceil(min(X.n_rows / n_threads, _BLOCK_ROWS) / 8)

    def falls_of(columns: Indices) -> tuple[float, Floats]:
        slots = np.full(forest.n_inputs, -1, dtype=np.int32)
        slots[columns] = np.arange(len(columns))
        slots = slots[encoder.sources]
        totals = np.zeros((X.n_rows, width))
        changes = np.zeros((len(columns) * n_repeats, X.n_rows, width))

        def add_block(start: int) -> None:
            permuter = PermutationPredictor(
                forest.predictor, values, matrix, donors, slots, changes
            )
            for tree in range(len(forest)):
                raise_if_cancelled()
                rows = bags.rows_of(tree, start, start + step)
                leaves = forest.leaves(tree, bags.X, rows)
                totals[rows] += values[forest.starts[tree] + tree :].take(leaves, 0)
                permuter.add_tree(tree, rows, leaves)

        list(map_threads(add_block, zip(range(0, X.n_rows, step)), n_threads))
        scores = list(map_threads(lambda c: score(totals + c), zip(changes), n_threads))
        baseline = score(totals)
        return baseline, baseline - np.reshape(scores, (len(columns), n_repeats))

    used, falls = np.unique(forest.inputs), np.zeros((forest.n_inputs, n_repeats))
    at_once = max(_CELLS_AT_ONCE // (donors.size * width), 1)
    for columns in np.split(used, range(at_once, len(used), at_once)):
        baseline, falls[columns] = falls_of(columns)
    return baseline, falls


def _on_any(
    bags: OutOfBag, donors: Indices, score: Score, n_threads: int
) -> tuple[float, Floats]:
    """The same for any other members, which predict whole shuffled tables."""
    X, encoders = bags.X, target_encoders(bags.model)

    def score_table(table: Features) -> float:
        raise_if_cancelled()
        return score(bags.model.out_of_bag_total(table, bags.seen))

    def shuffled(column: int, order: Indices) -> Features:
        table = X.like(_shuffled(X.given, column, order))
        for encoder in encoders:  # The out-of-fold statistics move with their levels.
            own = encoder.transform(X).values[:, encoder.statistics]
            moves = encoder.sources[encoder.statistics] == column
            table = encoder.with_statistics(table, np.where(moves, own[order], own))
        return table

    def scores_of(column: int) -> list[float]:
        return [score_table(shuffled(column, order)) for order in donors.T]

    baseline = score_table(X)
    scores = list(map_threads(scores_of, zip(range(X.n_columns)), n_threads))
    return baseline, baseline - np.array(scores)


def _shuffled(X: Any, column: int, order: Indices) -> Any:
    """A copy in the user's container with one column shuffled."""
    X = without_views(X)
    if sparse.issparse(X):
        parts = [X[:, :column], X[:, [column]][order], X[:, column + 1 :]]
        return sparse.hstack(parts, format="csr")
    if isinstance(X, np.ndarray):
        table = X.copy()
        table[:, column] = X[order, column]
        return table
    if dependencies.is_pandas_dataframe(X):
        table = X.copy()
        table.isetitem(column, X.iloc[order, column].set_axis(X.index))
        return table
    frame = nw.from_native(X)
    return frame.with_columns(frame[:, column][order]).to_native()
