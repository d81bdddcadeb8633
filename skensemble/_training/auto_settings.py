"""The values that "auto" stands for in gradient boosting and LogitBoost."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.features import Features
from .._data.training_data import TrainingData
from .._typing import Floats, Indices
from .losses import Gamma, Loss, Quantile, Tweedie

_LEAF_ROWS, _L2 = 10, 5.0  # unless the table is tiny or a class has few rows
_LEAVES = 10  # that even a tiny table has room for
LARGE_TABLE = 20_000  # rows, from which a classifier's settings are fixed
_FEW_ROWS = 50  # of a class
_CLASSIFIER_SHARE, _REGRESSOR_SHARE = 0.3, 0.5  # of the columns
_LEAST_COLUMNS = 5  # that a regressor tries
# A target has a heavy tail if this share of the rows holds that share of its variance.
_TAIL_SHARE, _TAIL_VARIANCE = 0.02, 0.8
# A leaf should expect this many rows beyond its quantile, if enough leaves remain.
_ROWS_BEYOND_QUANTILE, _QUANTILE_LEAVES = 4, 6
# Amounts such as claims are mostly noise. So their penalty is as many rows as hold this
# many positive targets, up to this share of all rows.
_PENALTY_AMOUNTS, _MAX_PENALTY_SHARE = 30, 0.25


def resolve_auto(
    tree: dict[str, Any],
    l2: Any,
    loss: Loss,
    data: TrainingData,
    drawn_sizes: list[int],
) -> tuple[dict[str, Any], float, Loss]:
    """Return the tree's parameters, the L2 penalty and the loss, with no "auto" left.

    `drawn_sizes` has the number of rows of each class that a tree is grown on.
    """
    tree, n_drawn = dict(tree), sum(drawn_sizes)
    has_auto_leaf, has_auto_columns = (
        tree[name] == "auto" for name in ("min_samples_leaf", "max_features")
    )
    if data.classes is None:
        leaf, columns, penalty = _for_regressor(data, loss, n_drawn)
    else:
        leaf, columns, penalty = _for_classifier(data, drawn_sizes)
    if has_auto_leaf:
        tree["min_samples_leaf"] = leaf
        if type(loss) is Quantile:
            loss = replace(loss, margin=_margin(loss, n_drawn))
    if has_auto_columns:
        tree["max_features"] = columns
    return tree, penalty if l2 == "auto" else l2, loss


def _tail(loss: Quantile) -> float:
    return min(loss.parameter, 1 - loss.parameter)


def _margin(loss: Quantile, n_rows: int) -> float:
    """An empirical rule, tuned for the coverage of new rows.

    Trees overfit more for each leaf where the leaves are smaller, as in a wider tail,
    and where more rows give them more splits to choose from.
    """
    return (3.5 + 8 * _tail(loss)) * min((n_rows / 1000) ** 0.15, 1.25)


def _leaf_rows(n_drawn: int, n_rare: int) -> int:
    """A leaf that is larger than the rare class could never hold that class alone."""
    return max(min(_LEAF_ROWS, n_drawn // _LEAVES, n_rare), 1)


def _for_classifier(
    data: TrainingData, drawn_sizes: list[int]
) -> tuple[int, float | None, float]:
    if data.n_rows >= LARGE_TABLE:
        return _LEAF_ROWS, _CLASSIFIER_SHARE, _L2
    sizes = data.class_sizes
    if len(sizes) > 2:  # A stray label must not loosen the trees of all other classes.
        sizes = np.where(sizes > 2, sizes, data.n_rows)
    rarest = int(sizes.argmin())
    rows, n_rare = data.pools[rarest], max(int(drawn_sizes[rarest]), 1)
    # Trees that are denied the deciding column learn a few rows by heart from the other
    # columns, and leave too little for the trees that get it.
    needs_all = len(rows) < _FEW_ROWS and _one_column_separates(data.X, rows)
    return (
        _leaf_rows(sum(drawn_sizes), n_rare),
        None if needs_all else _CLASSIFIER_SHARE,
        min(_L2, float(n_rare)),
    )


def _one_column_separates(X: Features, rows: Indices) -> bool:
    """Whether, in some column, no other row lies within the range of these rows."""
    values = X.values
    low, high = values[rows].min(axis=0), values[rows].max(axis=0)
    if X.is_sparse:
        low, high = low.toarray().ravel(), high.toarray().ravel()
        columns, stored = values.indices, values.data
        is_inside = (low[columns] <= stored) & (stored <= high[columns])
        n_zeros = X.n_rows - np.bincount(columns, minlength=X.n_columns)
        n_inside = np.bincount(columns[is_inside], minlength=X.n_columns)
        n_inside += n_zeros * ((low <= 0) & (high >= 0))
    else:
        # A sample of the rows rules out nearly all columns.
        sample = values[:: X.n_rows // (4 * _FEW_ROWS) + 1]
        left = ((low <= sample) & (sample <= high)).sum(axis=0) <= len(rows)
        values = values[:, left]
        n_inside = ((low[left] <= values) & (values <= high[left])).sum(axis=0)
    return bool((n_inside == len(rows)).any())


def _for_regressor(
    data: TrainingData, loss: Loss, n_drawn: int
) -> tuple[int, float | None, float]:
    targets, n_columns = data.targets.ravel(), data.X.n_columns
    middle = np.partition(targets, len(targets) // 2)[len(targets) // 2]
    n_rare = int(np.count_nonzero(targets != middle))
    leaf = _leaf_rows(n_drawn, n_rare)
    if type(loss) is Quantile:
        wanted = min(_ROWS_BEYOND_QUANTILE / _tail(loss), n_drawn // _QUANTILE_LEAVES)
        leaf = max(leaf, round(wanted)) if wanted > _LEAF_ROWS else leaf
    # A tree that is denied the deciding column spreads the residuals of extreme rows
    # over their chance neighbours in other columns.
    is_skewed = not loss.refits_leaves and (
        n_rare < _LEAF_ROWS or _has_heavy_tail(targets / 2 - middle / 2)
    )
    columns: float | None = _REGRESSOR_SHARE
    if is_skewed or n_columns <= _LEAST_COLUMNS:
        columns = None
    elif n_columns * _REGRESSOR_SHARE < _LEAST_COLUMNS:
        columns = _LEAST_COLUMNS
    penalty = _L2
    if type(loss) in (Gamma, Tweedie):
        rows = _PENALTY_AMOUNTS * len(targets) / max(int(np.count_nonzero(targets)), 1)
        penalty = max(min(rows, _MAX_PENALTY_SHARE * n_drawn), _L2)
    return leaf, columns, penalty


def _has_heavy_tail(deviations: Floats) -> bool:
    squares = np.square(deviations / np.abs(deviations).max())
    first = int(len(squares) * (1 - _TAIL_SHARE))
    squares.partition(first)
    return bool(squares[first:].sum() > _TAIL_VARIANCE * squares.sum())
