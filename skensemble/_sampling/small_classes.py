"""Setting imbalanced-learn's samplers up for classes with few rows."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._typing import Indices

_DEFAULT_NEIGHBORS = 5  # of the SMOTE that SMOTETomek and SMOTEENN make for themselves
# These strategies give the same target sizes after copies of a row have been added.
_STEADY_STRATEGIES = ("auto", "all", "not majority")


def samplers_in(estimator: Any) -> list[Any]:
    """A sampler, or those among a pipeline's steps, and the samplers inside them."""
    if isinstance(estimator, Pipeline):
        return [found for _, step in estimator.steps for found in samplers_in(step)]
    if not hasattr(estimator, "fit_resample"):
        return []
    parts = estimator.get_params(deep=False).values()
    return [estimator, *(found for part in parts for found in samplers_in(part))]


def adapt_to_small_classes(estimator: Any, y: np.ndarray) -> Indices | None:
    """Lower, in place, the samplers' numbers of neighbours to what y's classes allow.

    A class of one row has no neighbour, so its synthetic rows would all be copies. If
    there is such a class, return the indices of the rows to fit on, with those copies.
    """
    if not (samplers := samplers_in(estimator)):
        return None
    labels, firsts, sizes = np.unique(y, return_index=True, return_counts=True)
    if sizes.min() <= _DEFAULT_NEIGHBORS:
        for sampler in samplers:
            _expose_smote(sampler)
    smallest = min(sizes[sizes > 1], default=2)
    copies = np.zeros_like(sizes)
    for sampler in samplers_in(estimator):
        if _is_a(sampler, "NearMiss"):  # It measures distances to the smallest class.
            _cap(sampler, "n_neighbors", sizes.min())
        name = "n_neighbors" if _is_a(sampler, "ADASYN") else "k_neighbors"
        if hasattr(sampler, name):
            _cap(sampler, name, smallest, finds_itself=True)
            _cap(sampler, "m_neighbors", len(y), finds_itself=True)
            if sizes.min() == 1 and not copies.any():
                copies = _count_new_rows(sampler, y, labels, sizes) * (sizes == 1)
    if not copies.any():
        return None
    return np.concatenate([np.arange(len(y)), firsts.repeat(copies)], dtype=np.int32)


def _is_a(sampler: Any, name: str) -> bool:
    """Test the class by its name, since imbalanced-learn need not be installed."""
    return any(cls.__name__ == name for cls in type(sampler).__mro__)


def _expose_smote(sampler: Any) -> None:
    """Give a combined sampler the SMOTE that it would make inside `fit_resample`."""
    if getattr(sampler, "smote", "absent") is None:
        from imblearn.over_sampling import SMOTE

        sampler.smote = SMOTE(
            sampling_strategy=sampler.sampling_strategy,
            random_state=sampler.random_state,
        )


def _cap(sampler: Any, name: str, n_rows: int, finds_itself: bool = False) -> None:
    """Limit a parameter that is a number of neighbours, or a neighbour search."""
    value = getattr(sampler, name, None)
    if isinstance(value, Integral):
        setattr(sampler, name, int(min(int(value), n_rows - finds_itself)))
    elif getattr(value, "n_neighbors", 0) > n_rows:
        setattr(sampler, name, clone(value).set_params(n_neighbors=int(n_rows)))


def _count_new_rows(
    sampler: Any, y: np.ndarray, labels: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The rows that the sampler would add to each class. Also fix its target sizes."""
    from imblearn.utils import check_sampling_strategy

    strategy = getattr(sampler, "sampling_strategy", "auto")
    wanted = check_sampling_strategy(strategy, y, "over-sampling")
    n_new = np.array([wanted.get(label, 0) for label in labels])
    if strategy not in _STEADY_STRATEGIES:
        totals = (sizes + n_new).tolist()
        sampler.sampling_strategy = dict(zip(labels.tolist(), totals, strict=True))
    return n_new
