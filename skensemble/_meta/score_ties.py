"""Giving held-out scores the ties that the final model's scores have.

The final model gives one score to all copies of a row, or to all rows of a leaf. Their
held-out scores come from different fits, and differ by chance. A threshold chosen
between those would separate rows that the final model cannot separate.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from .._typing import Floats, Indices

_PROBED_ROWS = 300  # of each class
# Small ties are ignored: they barely move a threshold, and their score mostly reflects
# their own labels.
_MIN_SHARE, _MIN_SIZES = 1 / 40, (5, 30)  # of the rows, within these bounds
_MIN_PURE_SHARE = 0.2  # of its class, needed by a tie of one class
_MIN_PURE_AUC = 0.9  # of such a tie's held-out scores against the other class's
_LARGEST_GAP = 0.4  # in log odds


def with_final_ties(
    scores: Floats,
    is_true: np.ndarray,
    weights: Floats | None,
    final_scores: Callable[[Indices], Floats],
    to_rates: Callable[[Floats], Floats] = np.asarray,
) -> Floats:
    """Move the held-out `scores` to the values at which the final model has ties.

    `final_scores` gives the final model's scores for some of these rows. That model has
    seen their labels, so it only sets the value and the size of each tie. The rows are
    assigned to the ties in the order of their held-out scores. `to_rates` turns scores
    into probabilities.
    """
    shuffled = np.random.default_rng(0).permutation(len(scores)).astype(np.int32)
    # Most models have no such ties, which a sample shows at little cost.
    sample = [shuffled[is_true[shuffled] == side][:_PROBED_ROWS] for side in (0, 1)]
    for rows in (np.concatenate(sample), shuffled):
        final = final_scores(rows)
        is_tied = _is_tied(scores[rows], final, is_true[rows], to_rates)
        if not is_tied.any():
            return scores

    rows, final = rows[is_tied], final[is_tied]
    sizes = np.ones(len(rows)) if weights is None else weights[rows]
    by_final, by_held = (np.argsort(s, kind="stable") for s in (final, scores[rows]))
    middles = sizes[by_held].cumsum() - sizes[by_held] / 2
    places = np.searchsorted(sizes[by_final].cumsum()[:-1], middles)
    moved = scores.copy()
    moved[rows[by_held]] = final[by_final[places]]
    return moved


def _is_tied(
    held: Floats,
    final: Floats,
    is_true: np.ndarray,
    to_rates: Callable[[Floats], Floats],
) -> np.ndarray:
    """Mark the rows in a tie that `held` lacks, and that new rows will also fall in.

    Deep trees also tie rows by memorising their labels. Such a tie is left out: it
    holds one class only, which the held-out scores do not separate, or its positive
    rows have lower held-out scores than its negative ones.
    """
    values, ties, sizes = np.unique(final, return_inverse=True, return_counts=True)
    cells = 2 * ties + is_true
    counts = np.bincount(cells, minlength=2 * len(values)).reshape(-1, 2)
    totals = np.bincount(cells, to_rates(held), 2 * len(values)).reshape(-1, 2)
    means = np.where(counts, totals / counts.clip(1), to_rates(values)[:, None])
    others, true = logit(means.clip(1e-15, 1 - 1e-15)).T
    n_kept = np.bincount(ties, np.isin(held, values), len(values))
    is_large = (counts > _MIN_PURE_SHARE * counts.sum(axis=0)).any(axis=1)
    is_separated = np.bincount(ties, _share_outranked(held, is_true)) > (
        _MIN_PURE_AUC * sizes
    )
    is_real = (
        (sizes >= np.clip(_MIN_SHARE * len(final), *_MIN_SIZES))
        & (counts.all(axis=1) | (is_large & is_separated))
        & (others - true < _LARGEST_GAP)
        & (n_kept < sizes / 2)
    )
    return is_real[ties]


def _share_outranked(scores: Floats, is_true: np.ndarray) -> Floats:
    """For each row, the share of the other class that its score outranks."""
    shares = np.zeros(len(scores))
    for is_own, signed in (is_true, scores), (~is_true, -scores):
        others = np.sort(signed[~is_own])
        shares[is_own] = np.searchsorted(others, signed[is_own]) / max(len(others), 1)
    return shares
