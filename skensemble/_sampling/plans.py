"""Functions that build the sampler of each method.

With `n_scheduled`, the class sizes move from those of the data to the target over that
many members.
"""

from numbers import Integral
from typing import Any

import numpy as np

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream, tally
from .._typing import Floats
from .bag import Bag, Sampler
from .class_sampler import ClassSampler, DrawStep
from .group_samplers import GroupClassSampler, RoughGroupSampler, WholeGroupSampler
from .groups import Groups
from .rough import RoughSampler
from .schedule import Schedule
from .smote import prepare_smote
from .strategy import target_sizes


def bag_size(max_samples: Any, n_rows: int, replace: bool) -> int:
    if max_samples is None:
        return n_rows
    size: Any = (
        max_samples if isinstance(max_samples, Integral) else max_samples * n_rows
    )
    if size > (2**31 - 1 if replace else n_rows):
        raise ValueError(
            f"max_samples must be <= n_samples ({n_rows}) without replacement, and "
            f"below 2**31 with it. Got {max_samples}."
        )
    return max(int(size), 1)


def all_rows(n_rows: int, weights: Floats | None) -> ClassSampler:
    return ClassSampler(n_rows, None, weights, [[]])


def random_rows(
    n_rows: int, weights: Floats | None, max_samples: Any, replace: bool
) -> ClassSampler:
    """A bootstrap sample, or without replacement a random subset."""
    size = bag_size(max_samples, n_rows, replace)
    return ClassSampler(n_rows, None, weights, [_steps(n_rows, size, replace)])


def plain_bags(data: TrainingData, max_samples: Any, replace: bool) -> ClassSampler:
    """`random_rows`, or the same share of the groups if the data has any."""
    sampler = random_rows(data.n_rows, data.weights, max_samples, replace)
    if data.groups is None:
        return sampler
    return WholeGroupSampler(
        data.n_rows, None, data.weights, sampler.steps, groups=Groups.of(data)
    )


def _steps(available: int, size: int, replace: bool) -> list[DrawStep]:
    return [(size, replace)] if replace or size < available else []


def _shares(sizes: list[int], max_samples: Any, replace: bool) -> list[int]:
    """Split a bag's size among the classes, with at least one row for each."""
    total = bag_size(max_samples, sum(sizes), replace)
    ends = np.round(np.cumsum(sizes) * (total / sum(sizes))).astype(np.int64)
    parts = np.diff(ends, prepend=0)
    return np.clip(parts, 1, None if replace else sizes).tolist()


def _by_class(
    data: TrainingData, steps: list[list[DrawStep]], is_rough: bool = False
) -> ClassSampler:
    labels = data.targets.astype(np.min_scalar_type(data.n_outputs))
    parts = data.n_rows, labels, data.weights, steps
    if data.groups is None:
        sampler = (RoughSampler if is_rough else ClassSampler)(*parts)
    else:
        kind = RoughGroupSampler if is_rough else GroupClassSampler
        sampler = kind(*parts, groups=Groups.of(data))
    sampler.pools = data.pools
    return sampler


def stratified_rows(
    data: TrainingData, max_samples: Any, replace: bool
) -> ClassSampler:
    sizes = data.class_sizes.tolist()
    shares = _shares(sizes, max_samples, replace)
    return _by_class(
        data, [_steps(*pair, replace) for pair in zip(sizes, shares, strict=True)]
    )


def undersampling(
    data: TrainingData,
    strategy: Any,
    replace: bool,
    before: ClassSampler | None = None,
    n_scheduled: int | None = None,
) -> ClassSampler:
    """Under-sample the classes, from all rows or from what `before` draws."""
    sampler = before or _by_class(data, [[] for _ in data.pools])
    sizes = sampler.drawn_sizes()
    for code, wanted in target_sizes(strategy, data, sizes, down=True).items():
        sampler.steps[code] += _steps(sizes[code], min(wanted, sizes[code]), replace)
    return _scheduled(sampler, sizes, n_scheduled)


def _scheduled(
    sampler: ClassSampler, first_sizes: list[int], n_scheduled: int | None
) -> ClassSampler:
    """Add a schedule under which the first member's classes have `first_sizes`."""
    if n_scheduled is not None:
        pairs = zip(first_sizes, sampler.steps, strict=True)
        starts = [[size] * len(steps) for size, steps in pairs]
        sampler.schedule = Schedule(n_scheduled, starts)
    return sampler


def rough_undersampling(
    data: TrainingData, strategy: Any, replace: bool, n_scheduled: int | None
) -> ClassSampler:
    sizes = undersampling(data, strategy, replace).drawn_sizes()
    sampler = _by_class(data, [[(size, replace)] for size in sizes], is_rough=True)
    return _scheduled(sampler, data.class_sizes.tolist(), n_scheduled)


def then_bootstrap(sampler: ClassSampler, max_samples: Any) -> ClassSampler:
    shares = _shares(sampler.drawn_sizes(), max_samples, replace=True)
    for steps, share in zip(sampler.steps, shares, strict=True):
        steps.append((share, True))
    if sampler.schedule:
        shares = _shares(list(map(len, sampler.pools)), max_samples, replace=True)
        for starts, share in zip(sampler.schedule.starts, shares, strict=True):
            starts.append(share)
    return sampler


def _oversampled_sizes(data: TrainingData, strategy: Any) -> list[int]:
    sizes = data.class_sizes.tolist()
    targets = target_sizes(strategy, data, sizes, down=False)
    return [targets.get(code, size) for code, size in enumerate(sizes)]


def oversampling(
    data: TrainingData,
    strategy: Any,
    bootstrap: bool,
    n_scheduled: int | None,
    k_neighbors: int | None = None,
) -> ClassSampler:
    """OverBagging; with `k_neighbors`, SMOTEBagging."""
    sizes = _oversampled_sizes(data, strategy)
    sampler = _by_class(data, [[(size, True)] for size in sizes])
    grown = np.flatnonzero(sizes > data.class_sizes).tolist()
    if bootstrap:
        for code in grown:
            sampler.steps[code].insert(0, (len(data.pools[code]), True))
    if k_neighbors is not None:
        sampler.smote = prepare_smote(data, grown, k_neighbors)
    return _scheduled(sampler, data.class_sizes.tolist(), n_scheduled)


def repeating_small_classes(
    data: TrainingData, strategy: Any, n_scheduled: int | None
) -> ClassSampler:
    """Classes that are to grow are drawn with replacement, and the rest kept whole."""
    own = data.class_sizes.tolist()
    pairs = zip(_oversampled_sizes(data, strategy), own, strict=True)
    steps = [[(size, True)] if size > had else [] for size, had in pairs]
    return _scheduled(_by_class(data, steps), own, n_scheduled)


def all_rows_and_smote(
    data: TrainingData,
    strategy: Any,
    n_scheduled: int | None,
    k_neighbors: int,
    ranking: tuple[int, float] | None = None,
) -> ClassSampler:
    """SMOTEBoost; with `ranking`, RAMOBoost."""
    added = _oversampled_sizes(data, strategy) - data.class_sizes
    sampler = _by_class(data, [[] for _ in data.pools])
    sampler.n_synthetic = added.tolist()
    sampler.smote = prepare_smote(
        data, np.flatnonzero(added).tolist(), k_neighbors, ranking
    )
    return _scheduled(sampler, data.class_sizes.tolist(), n_scheduled)


class BoostedBootstrap(Sampler):
    """AdaBoost.R2's draw: as many rows as there are, by their boosting weights."""

    def __init__(self, n_rows: int) -> None:
        super().__init__(all_rows(n_rows, None))

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        assert row_weights is not None
        n_rows = len(row_weights)
        drawn = stream.draw(
            self.class_sampler.pools[0], n_rows, True, np.cumsum(row_weights)
        )
        rows, counts = tally([drawn], n_rows)
        return Bag(rows, counts, n_rows, counts)
