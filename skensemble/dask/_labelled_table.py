"""A partitioned table whose targets and weights stay on the workers.

This process knows only totals for each class and partition. All sums are of integers,
and rows are chosen by their rank in the whole table, so nothing depends on where the
partitions end.
"""

import math
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .._data.features import select
from .._sampling.hardness import apportion
from .._typing import Floats, Indices
from ._collections import compute, persist, rows_of, stack, task
from ._labels import Labels, ReadLabels, read_labels
from ._partitions import Partitions

_BITS = 31  # of an integer that any number of rows can be summed in
_BYTES_OF_A_CELL = 8


class Sample(NamedTuple):
    """Distinct rows in ascending order, whose weights stand for the whole table."""

    rows: np.ndarray
    counts: np.ndarray  # how often each was drawn
    targets: np.ndarray
    weights: Floats
    X: Any


class _Totals(NamedTuple):
    """Of one partition. The first three have an entry for each class."""

    sizes: np.ndarray
    units: np.ndarray  # of weight; without weights, the rows
    weights: np.ndarray  # as `_exact_sums`
    moment: Any  # likewise, of the weighted targets in regression
    weight_range: tuple[float, float]
    target_range: tuple[float, float]


class LabelledTable:
    """The rows of positive weight, or some of them.

    Attributes
    ----------
    X : Partitions
    labels : list of delayed Labels
    offsets : ndarray
        Where each partition begins in the user's X.
    sizes, units : ndarray of shape (n_partitions, n_classes)
        The rows, and their weight in whole units. Regression has one class.
    """

    def __init__(self, X: Partitions, y: Any, weights: Any, classify: bool) -> None:
        read = read_labels(y, weights, classify, X.starts)
        self.X, self.n_given, self.given = X, X.n_rows, X.blocks
        self.offsets, self.classes = X.starts[:-1], read.classes
        self._weight_bound, self._moment_bound = _bounds(read)
        self.use_labels(read.labels)
        if self.n_rows < self.n_given:  # Rows of weight 0 must not shape the schema.
            self.X = Partitions(self.X.blocks)

    def use_labels(self, labels: list[Any]) -> None:
        """Go on with these labels, and without the partitions and classes they lack."""
        labels, classes = persist(labels), self.classes
        bounds = self._weight_bound, self._moment_bound
        count = task(_totals, 1 if classes is None else len(classes), *bounds)
        found = compute([count(own) for own in labels])
        used = [place for place, totals in enumerate(found) if totals.sizes.any()]
        self.labels, self.given = (
            [all[i] for i in used] for all in (labels, self.given)
        )
        self.offsets = self.offsets[used]
        by_field: Any = map(np.array, zip(*(found[i] for i in used), strict=True))
        totals = _Totals(*by_field)
        is_present = totals.sizes.any(axis=0)
        if not is_present.all():
            recode = task(_recoded, is_present.cumsum() - 1)
            self.labels = persist([recode(own) for own in self.labels])
            self.classes = classes[is_present]

        self.sizes, self.units = (
            totals.sizes[:, is_present],
            totals.units[:, is_present],
        )
        self.class_sizes, self.n_rows = self.sizes.sum(axis=0), int(self.sizes.sum())
        self.class_totals = _joined(totals.weights, self._weight_bound)[is_present]
        moment = _joined(totals.moment, self._moment_bound)[0]
        self.mean_target = moment / self.class_totals.sum()
        self.weight_range, self.target_range = (
            np.array([np.min(each), np.max(each)]) for each in totals[-2:]
        )
        self.cut_blocks()

    def cut_blocks(self) -> None:
        kept = self.given
        if self.n_rows < self.n_given:
            pairs = zip(self.labels, self.given, strict=True)
            kept = [task(_kept_rows)(*pair) for pair in pairs]
        self.X = self.X.with_blocks(kept, self.sizes.sum(axis=1))

    @property
    def is_weighted(self) -> bool:
        return bool((self.weight_range != 1).any())

    def where(self, masks: list[Any]) -> Self:
        """The rows that a delayed mask for each partition marks."""
        other, pairs = copy(self), zip(self.labels, masks, strict=True)
        other.use_labels([task(Labels.where)(*pair) for pair in pairs])
        return other

    def at(self, rows: Indices) -> Self:
        """The given ascending rows."""
        pairs = zip(self.X.split(rows), self.sizes.sum(axis=1), strict=True)
        return self.where([task(_mask, *pair)() for pair in pairs])

    def map_blocks(self, function: Any) -> Self:
        """The same rows, with a delayed function applied to each partition of X."""
        other = copy(self)
        other.given = [function(block) for block in self.given]
        other.cut_blocks()
        return other

    def fetch(self) -> tuple[np.ndarray, Floats | None]:
        """All of y and of the weights."""
        parts = compute(self.labels)
        y = self.y_of(np.concatenate([part.targets for part in parts]))
        if not self.is_weighted:
            return y, None
        return y, np.concatenate([part.weights for part in parts])

    def y_of(self, targets: np.ndarray) -> np.ndarray:
        return targets if self.classes is None else self.classes[targets]

    def sample_within(self, max_bytes: int) -> Sample:
        """`sample`, with as many rows of X as fit in these bytes."""
        row_bytes = _BYTES_OF_A_CELL * self.X.sample.shape[1]
        if sparse.issparse(self.X.sample):  # rounded, as it varies with the partitions
            row_bytes = 2 ** math.ceil(math.log2(self.X.row_bytes))
        return self.sample(max_bytes // row_bytes)

    def sample(self, size: int, with_X: bool = True) -> Sample:
        """Equally many rows of each class, or all that it has.

        They are drawn in proportion to their weights, so no heavy row is left out.
        """
        limits, n_classes = self.class_sizes.tolist(), len(self.class_sizes)
        size = min(max(size, 2 * n_classes), self.n_rows)
        sizes = limits
        if size < self.n_rows:
            sizes = apportion(size, [1.0] * n_classes, limits)
        triples = zip(sizes, limits, self.units.sum(axis=0), strict=True)
        ranks = [None if n == most else spread(end, n) for n, most, end in triples]
        return self.take(ranks, with_X)

    def take(self, ranks: list[Any], with_X: bool = True) -> Sample:
        """For each class, the rows at these ascending units of weight, or all."""
        totals = self.units.sum(axis=0)
        steps = [r if r is None else totals[c] / len(r) for c, r in enumerate(ranks)]
        tasks = [
            task(_sample, own, steps, self._weight_bound, self.X.starts[place])(
                self.labels[place], self.given[place] if with_X else None
            )
            for place, own in enumerate(split_ranks(ranks, self.units))
            if own
        ]
        *arrays, pieces = zip(*compute(tasks), strict=True)
        X = stack([rows_of(self.X.sample)[:0], *pieces]) if with_X else None
        rows, counts, targets, weights = map(np.concatenate, arrays)
        return Sample(rows, counts, targets, weights, X)

    def note_on(self, sample: Sample) -> str:
        """A sentence for `holdout_`, if the held-out rows are only a sample."""
        if len(sample.rows) == self.n_rows:
            return ""
        return (
            f" Only those in a weighted sample of {len(sample.rows):,} of the "
            f"{self.n_rows:,} rows are scored."
        )


def spread(end: int, size: int) -> np.ndarray:
    """One random number from each of `size` equal parts of a range."""
    steps = (np.arange(size) + np.random.RandomState(0).random_sample(size)) / size
    return np.minimum((steps * end).astype(np.int64), end - 1)


def split_ranks(ranks: list[Any], sizes: np.ndarray) -> list[dict[int, Any]]:
    """For each partition, the ranks in each group that it has any of.

    `ranks` are ascending in each group of the whole table, or None for all its rows.
    `sizes` has a row for each partition and a column for each group.
    """
    found: list[dict[int, Any]] = [{} for _ in sizes]
    for group, (own, counts) in enumerate(zip(ranks, sizes.T, strict=True)):
        starts = counts.cumsum() - counts
        parts = None if own is None else np.split(own, own.searchsorted(starts[1:]))
        for place in np.flatnonzero(counts).tolist():
            if parts is None:
                found[place][group] = None
            elif len(parts[place]):
                found[place][group] = parts[place] - starts[place]
    return found


def find_ranks(
    groups: np.ndarray, ranks: dict[int, Any], units: np.ndarray | None = None
) -> tuple[Indices, np.ndarray]:
    """The rows at one partition's `split_ranks`, and how often each is named.

    A row counts once, or as its `units`.
    """
    found = [np.empty(0, dtype=np.intp)]
    for group, own in ranks.items():
        pool = np.flatnonzero(groups == group)
        if own is not None and units is not None:
            own = units[pool].cumsum().searchsorted(own, side="right")
        found.append(pool if own is None else pool[own])
    places, counts = np.unique(np.concatenate(found), return_counts=True)
    return places.astype(np.int32), counts.astype(np.int32)


def _bounds(read: ReadLabels) -> tuple[float, float]:
    """Powers of two, of at least any weight and any weighted target."""
    sizes = read.heaviest, read.heaviest * read.largest_target
    weight, moment = (2.0 ** math.frexp(size)[1] for size in sizes)
    return weight, moment


def _units(weights: Floats | None, bound: float) -> Any:
    if weights is None:
        return None
    return np.ceil(weights * (2.0**_BITS / bound)).astype(np.int64)


def _class_sums(values: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    sums = np.zeros(n_classes, dtype=np.int64)
    np.add.at(sums, codes, values)
    return sums


def _exact_sums(values: Floats, bound: float, *classes: Any) -> np.ndarray:
    """For each class, the sums of the high and of the low bits in fixed point."""
    fixed = np.ceil(values / bound * 4.0**_BITS).astype(np.int64)
    return np.array([_class_sums(bits, *classes) for bits in divmod(fixed, 2**_BITS)])


def _joined(sums: np.ndarray, bound: float) -> Floats:
    high, low = sums.sum(axis=0)
    return (high * 2.0**_BITS + low) / 4.0**_BITS * bound


def _totals(
    n_classes: int, weight_bound: float, moment_bound: float, labels: Labels
) -> _Totals:
    codes, targets, weights = labels.codes(), labels.targets, labels.weights
    sizes = units = np.bincount(codes, minlength=n_classes)
    totals = np.outer([int(2**_BITS / weight_bound), 0], sizes)
    moment, weight_range, target_range = np.zeros((2, 1), np.int64), (1, 1), (0, 0)
    if weights is not None and len(weights):
        units = _class_sums(_units(weights, weight_bound), codes, n_classes)
        totals = _exact_sums(weights, weight_bound, codes, n_classes)
        weight_range = weights.min(), weights.max()
    if targets.dtype.kind == "f" and len(targets):
        weighted = targets if weights is None else targets * weights
        moment = _exact_sums(weighted, moment_bound, codes, 1)
        target_range = targets.min(), targets.max()
    return _Totals(sizes, units, totals, moment, weight_range, target_range)


def _recoded(codes: np.ndarray, labels: Labels) -> Labels:
    return replace(labels, targets=codes.astype(labels.targets.dtype)[labels.targets])


def _kept_rows(labels: Labels, block: Any) -> Any:
    if labels.is_kept is None:
        return block
    return select(block, np.flatnonzero(labels.is_kept).astype(np.int32), None)


def _mask(places: Indices, size: int) -> np.ndarray:
    mask = np.zeros(size, dtype=bool)
    mask[places] = True
    return mask


def _sample(
    ranks: dict[int, Any],
    steps: list[float | None],
    weight_bound: float,
    first_row: int,
    labels: Labels,
    block: Any,
) -> Sample:
    """`steps` are the units that one draw stands for, in each class that is drawn."""
    codes, units = labels.codes(), _units(labels.weights, weight_bound)
    places, counts = find_ranks(codes, ranks, units)
    factors = np.array(steps, dtype=np.float64)[codes[places]] * counts
    factors /= 1 if units is None else units[places]
    return Sample(
        places + first_row,
        counts,
        labels.targets[places],
        labels.weights_of(places) * np.nan_to_num(factors, nan=1.0),
        None if block is None else select(block, labels.origins(places), None),
    )
