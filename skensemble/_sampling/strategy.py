"""The forms of `sampling_strategy`, as imbalanced-learn defines them."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .._data.training_data import TrainingData


def require_two_classes(data: TrainingData) -> None:
    if data.n_outputs < 2:
        raise ValueError(
            f"y has only one class, {data.classes.tolist()[0]!r}, among the rows of "
            "positive weight. This method needs at least two classes."
        )


def target_sizes(
    strategy: Any, data: TrainingData, available: list[int], down: bool
) -> dict[int, int]:
    """The wanted number of rows for each class code that is to be resampled."""
    require_two_classes(data)
    sizes = np.array(available)
    if callable(strategy):
        strategy = strategy(data.y)
        if not isinstance(strategy, Mapping):
            raise TypeError(
                f"A callable sampling_strategy must return a dict. Got {strategy!r}."
            )
    if isinstance(strategy, Mapping):
        return _given_sizes(strategy, data, down)
    if isinstance(strategy, str):
        wanted = int(sizes.min() if down else sizes.max())
        return dict.fromkeys(_named_classes(strategy, sizes, down), wanted)
    # A ratio of the smallest class to the largest. Classes that meet it are left alone.
    wanted = int(sizes.min() / strategy if down else sizes.max() * strategy)
    beyond = sizes > wanted if down else sizes < wanted
    return dict.fromkeys(np.flatnonzero(beyond).tolist(), wanted)


def _named_classes(name: str, sizes: np.ndarray, down: bool) -> list[int]:
    minority, majority = int(sizes.argmin()), int(sizes.argmax())
    if name == "auto":
        name = "not minority" if down else "not majority"
    if name == ("minority" if down else "majority"):
        raise ValueError(
            f"sampling_strategy={name!r} would change nothing when "
            f"{'under' if down else 'over'}-sampling. Use 'auto'."
        )
    if name in ("minority", "majority"):
        return [majority if down else minority]
    spared = {"not minority": minority, "not majority": majority, "all": None}[name]
    return [code for code in range(len(sizes)) if code != spared]


def _given_sizes(
    strategy: Mapping[Any, Any], data: TrainingData, down: bool
) -> dict[int, int]:
    targets = {}
    for label, wanted in strategy.items():
        code = data.class_index(label, "sampling_strategy")
        size = data.class_sizes[code]
        if not isinstance(wanted, Integral) or not (
            1 <= int(wanted) <= size if down else int(wanted) >= size
        ):
            allowed = f"from 1 to {size}" if down else f"of at least {size}"
            raise ValueError(
                f"sampling_strategy asks for {wanted!r} rows of class {label!r}, which "
                f"has {size}. Give a whole number {allowed}."
            )
        targets[code] = int(wanted)
    return targets
