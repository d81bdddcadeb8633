"""Reading y and the weights into blocks that match the partitions of X."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import dask
import numpy as np

from .._data.targets import check_labels, check_targets, check_weights, encode_labels
from .._data.training_data import moderate
from .._typing import Floats
from ._collections import Sized, blocks, compute, persist, task


@dataclass(eq=False)
class Labels(Sized):
    """The targets and weights of the rows that are kept of one partition."""

    targets: np.ndarray  # class codes, or numbers
    weights: Floats | None
    is_kept: np.ndarray | None = None  # for each row of the partition; None keeps all

    def codes(self) -> np.ndarray:
        """The class of each row. In regression, all rows form one class."""
        is_number = self.targets.dtype.kind == "f"
        return np.zeros(len(self.targets), np.uint8) if is_number else self.targets

    def origins(self, places: np.ndarray) -> np.ndarray:
        """Where some of the kept rows are in the partition."""
        return places if self.is_kept is None else np.flatnonzero(self.is_kept)[places]

    def weights_of(self, places: np.ndarray) -> Floats:
        return np.ones(len(places)) if self.weights is None else self.weights[places]

    def where(self, mask: np.ndarray) -> Self:
        if mask.all():
            return self
        is_kept = mask
        if self.is_kept is not None:
            is_kept = self.is_kept.copy()
            is_kept[self.is_kept] = mask
        weights = None if self.weights is None else self.weights[mask]
        return type(self)(self.targets[mask], weights, is_kept)


@dataclass(eq=False)
class _Block(Sized):
    """Checked values, in the user's own partitioning."""

    values: np.ndarray
    # The classes that `values` are codes of, or else the least and largest value.
    known: np.ndarray


class _Column(NamedTuple):
    blocks: list[Any]
    starts: np.ndarray
    known: list[np.ndarray]

    @classmethod
    def read(cls, given: Any, check: Callable[[Any], _Block], bounds: Any) -> Self:
        """Values that are in this process are cut at the `bounds` of X."""
        if dask.is_dask_collection(given):
            parts = persist([task(_checked, check)(block) for block in blocks(given)])
        else:
            whole = check(given)
            pieces = np.split(whole.values, bounds[1:-1])
            parts = persist([task(_Block, piece, whole.known)() for piece in pieces])
        found = compute([task(_outline)(part) for part in parts])
        places = [place for place, (size, _) in enumerate(found) if size]
        return cls(
            [parts[place] for place in places],
            np.cumsum([0, *(found[place][0] for place in places)]),
            [found[place][1] for place in places],
        )

    def cut(self, start: int, end: int, recode: list[Any] | None = None) -> Any:
        """The delayed values of a run of rows. `recode` maps each block's codes."""
        first = int(self.starts.searchsorted(start, side="right")) - 1
        places = range(first, int(self.starts.searchsorted(end)))
        cuts = [
            (
                slice(max(start - self.starts[place], 0), end - self.starts[place]),
                recode and recode[place],
            )
            for place in places
        ]
        return task(_join, cuts)(*(self.blocks[place] for place in places))


class ReadLabels(NamedTuple):
    labels: list[Any]  # delayed, for each partition of X
    classes: Any  # None in regression
    largest_target: float  # in magnitude
    heaviest: float


def read_labels(
    y: Any, sample_weight: Any, classify: bool, bounds: np.ndarray
) -> ReadLabels:
    """`bounds` are the first rows of the partitions of X, and then its length."""
    n_rows, runs = int(bounds[-1]), list(pairwise(bounds))
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    column = _Column.read(y, _of_labels if classify else _of_targets, bounds)
    if column.starts[-1] != n_rows:
        raise ValueError(
            "X and y have inconsistent numbers of samples: "
            f"{n_rows} and {column.starts[-1]}."
        )
    known, classes, recode = np.concatenate(column.known), None, None
    if classify:
        classes, codes = encode_labels(check_labels(known))
        ends = np.cumsum([len(own) for own in column.known])[:-1]
        recode = np.split(codes.astype(np.min_scalar_type(len(classes))), ends)
    targets = [column.cut(*run, recode) for run in runs]

    weights: list[Any] = [sample_weight] * len(runs)
    heaviest = 1.0
    if np.isscalar(sample_weight):
        heaviest = _of_weights([sample_weight]).known[1]
    elif sample_weight is not None:
        column = _Column.read(sample_weight, _of_weights, bounds)
        if column.starts[-1] != n_rows:
            raise ValueError(
                f"sample_weight.shape == ({column.starts[-1]},), expected ({n_rows},): "
                "give one weight for each row."
            )
        weights, heaviest = [column.cut(*run) for run in runs], np.max(column.known)
    check_weights(heaviest, 1)
    pairs = zip(targets, weights, strict=True)
    return ReadLabels(
        [task(_labels, heaviest)(*pair) for pair in pairs],
        classes,
        0.0 if classify else float(np.abs(known).max()),
        float(moderate(np.array([heaviest]))[0]),
    )


def _checked(check: Callable[[Any], _Block], block: Any) -> _Block:
    return check(block) if len(block) else _Block(np.empty(0), np.empty(0))


def _of_labels(block: Any) -> _Block:
    classes, codes = encode_labels(check_labels(block))
    return _Block(codes.astype(np.min_scalar_type(len(classes))), classes)


def _of_targets(block: Any) -> _Block:
    values = check_targets(block)
    if values.ndim > 1:
        raise ValueError(
            f"y has {values.shape[1]} columns, but gradient boosting takes one. Fit a "
            "model for each."
        )
    return _Block(values, np.array([values.min(), values.max()]))


def _of_weights(block: Any) -> _Block:
    values = np.asarray(block)
    # One block may be all zeros, which is refused only of the whole table.
    padded = np.append(values, 1) if values.ndim == 1 else values
    values = np.asarray(check_weights(padded, len(padded)))[:-1]
    return _Block(values, np.array([values.min(), values.max()]))


def _outline(block: _Block) -> tuple[int, np.ndarray]:
    return len(block.values), block.known


def _join(cuts: list[tuple[slice, Any]], *parts: _Block) -> np.ndarray:
    return np.concatenate(
        [
            part.values[cut] if recode is None else recode.take(part.values[cut])
            for (cut, recode), part in zip(cuts, parts, strict=True)
        ]
    )


def _labels(heaviest: float, targets: np.ndarray, weights: Any) -> Labels:
    if weights is None:
        return Labels(targets, None)
    weights = np.broadcast_to(np.asarray(weights, dtype=np.float64), targets.shape)
    scaled = moderate(np.append(weights, heaviest))[:-1]
    return Labels(targets, scaled).where(weights > 0)
