"""How far weighted gradient boosting trusts a category of many levels, at the least.

The engine compares the spread between levels with the variance of a node's gradients. A
few heavy rows make that variance so large that even a decisive category looks like
chance. Whether the rows of a level agree does not depend on their weights, so here it
is measured without them.
"""

import numpy as np

from .._data.layout import _FEW_LEVELS
from .._data.training import TrainingData
from .._typing import Floats


def least_trusts(data: TrainingData, n_scores: int) -> Floats:
    """For each score and column, the least share of a split's gain that counts."""
    trusts = np.zeros((n_scores, data.X.n_columns))
    for column in np.flatnonzero(data.bins.n_levels > _FEW_LEVELS):
        n_levels = int(data.bins.n_levels[column])
        thirds = _thirds(data.X.values[:, column], n_levels)
        for score in range(n_scores):
            if data.classes is None:
                target = data.targets[:, 0]
            else:
                target = data.targets == score + (n_scores == 1)
            # Squared, as among many levels a split can part a heavy class from the rest
            # by chance, so that even a little trust would let a weak column win.
            trusts[score, column] = _correlation(target, thirds, n_levels) ** 2
    return trusts


def _thirds(values: Floats, n_levels: int) -> np.ndarray:
    """3 times each row's level, plus its third of that level's rows. NaN comes last."""
    levels = np.nan_to_num(values, nan=n_levels).astype(np.min_scalar_type(n_levels))
    sizes = np.bincount(levels)
    ranks = np.empty(len(levels), dtype=np.intp)
    ranks[np.argsort(levels, kind="stable")] = np.arange(len(levels))
    ranks -= (np.cumsum(sizes) - sizes)[levels]
    return 3 * levels.astype(np.intp) + (6 * ranks + 3) // (2 * sizes[levels])


def _correlation(target: np.ndarray, thirds: np.ndarray, n_levels: int) -> float:
    """Between a level's early and late rows, less three standard errors.

    A level that is bad only for a while, as a terminal is, shows none.
    """
    residuals = target - target.mean()
    residuals /= np.abs(residuals).max() or 1.0
    sizes, sums = (
        np.bincount(thirds, amounts, 3 * n_levels + 3).reshape(-1, 3)[:-1]
        for amounts in (None, residuals)
    )
    is_repeated = sizes[:, 0] > 0
    sizes, sums = sizes[is_repeated], sums[is_repeated]
    factors = sizes.sum(axis=1) / (sizes[:, 0] * sizes[:, 2])
    products = (factors * sums[:, 0] * sums[:, 2]).sum()
    error = np.sqrt((factors * sizes.sum(axis=1)).sum()) / len(target)
    squares = (residuals * residuals).sum() or 1.0
    return float(np.clip(products / squares - 3 * error, 0, 1))
