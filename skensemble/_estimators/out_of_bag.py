"""Checks that enough rows are out of bag for an estimate to be trusted."""

from typing import Any

import numpy as np

from .._data.training_data import TrainingData
from .._sampling.class_sampler import ClassSampler
from .._typing import Indices

_MIN_UNSEEN_SHARE = 0.05  # of each class, that a member must never see
# A mean of fewer members is much noisier than the model that it stands in for.
_MIN_UNSEEN_MEMBERS = 10
# A bootstrap draws by weight, so a heavy row is in nearly every bag. These are the
# shares of a class's weight that may be in rows which few members miss, or none.
_MAX_THIN_WEIGHT, _MAX_LOST_WEIGHT = 0.01, 0.05


def rarely_unseen_rows(
    sampler: ClassSampler, n_members: int, data: TrainingData
) -> np.ndarray | None:
    """A mask of the rows that few members miss, or None if there are too many such."""
    chances = sampler.unseen_chances()
    share = min(chances[pool].mean() for pool in data.pools)
    if share < max(_MIN_UNSEEN_SHARE, _MIN_UNSEEN_MEMBERS / n_members):
        return None
    is_thin = chances * n_members < _MIN_UNSEEN_MEMBERS / 2
    if _largest_share(is_thin, sampler.weights, data.pools) > _MAX_THIN_WEIGHT:
        return None
    return is_thin


def require_unseen_rows(
    shares: list[float], classes: Any, use: str, advice: str
) -> None:
    """Refuse if members see nearly all rows of some class.

    `shares` holds the share of each class that a member never sees. `use` and `advice`
    begin and end the message.
    """
    for code, share in enumerate(shares):
        if share < _MIN_UNSEEN_SHARE:
            rows = "rows"
            if classes is not None:
                rows += f" of class {classes.tolist()[code]!r}"
            raise ValueError(
                f"{use} is not available: a member sees {1 - share:.0%} of the {rows}, "
                f"which leaves too few out of bag. {advice}"
            )


def require_heavy_rows(
    sampler: ClassSampler, n_members: int, data: TrainingData, use: str, advice: str
) -> None:
    """Refuse if the rows that are in every bag hold much of the sample weight."""
    if data.weights is None:
        return
    # Assume at least 100 members, so that only the weights can cause a refusal.
    lost = (1 - sampler.unseen_chances()) ** max(n_members, 100)
    share = _largest_share(lost, data.weights, data.pools)
    if share > _MAX_LOST_WEIGHT:
        whole = "the weight" if data.classes is None else "a class's weight"
        raise ValueError(
            f"{use} is not available: the heaviest rows are in every bag, so it would "
            f"leave out {share:.0%} of {whole}. {advice}"
        )


def _largest_share(parts: np.ndarray, weights: Any, pools: list[Indices]) -> float:
    """The largest, over the classes, of the weighted mean of `parts`."""
    return max(
        np.average(parts[pool], weights=None if weights is None else weights[pool])
        for pool in pools
        if weights is None or weights[pool].any()
    )
