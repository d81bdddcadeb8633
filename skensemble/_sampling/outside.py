"""Samplers from imbalanced-learn, or anything else with `fit_resample`."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.training import TrainingData
from .._engine.draws import Stream, tally
from .._typing import Floats
from .bag import Bag
from .by_class import ClassSampler
from .plans import all_rows


def seeded_clone(template: Any, stream: Stream) -> Any:
    """A copy in which every `random_state`, nested ones too, has its own seed."""
    copy = clone(template)
    names = sorted(copy.get_params(deep=True))
    seeds = {name: stream.seed() for name in names if _leaf(name) == "random_state"}
    return copy.set_params(**seeds) if seeds else copy


def _leaf(name: str) -> str:
    return name.rpartition("__")[2]


@dataclass(eq=False)
class OutsideSampler:
    """Hands the rows that `first` drew to a copy of the user's sampler."""

    data: TrainingData
    first: ClassSampler
    template: Any

    def draw(self, stream: Stream, index: int, boosted: Floats | None = None) -> Bag:
        try:
            return self._resample(self.first.draw(stream, index, boosted), stream)
        except (RuntimeError, ValueError):
            if not any(self.first.steps):
                raise
        # A sampler may fail on an unlucky draw, such as copies of one rare row.
        whole = all_rows(self.data.n_rows, self.data.weights).draw(
            stream, index, boosted
        )
        return self._resample(whole, stream)._replace(is_adaptive=True)

    def _resample(self, bag: Bag, stream: Stream) -> Bag:
        repeats = bag.repeats()
        rows = np.repeat(bag.rows, repeats)
        sampler = seeded_clone(self.template, stream)
        self._cap_neighbors(sampler, rows)
        X, y = sampler.fit_resample(self.data.X.select(rows), self.data.y[rows])

        if hasattr(sampler, "sample_indices_") and len(sampler.sample_indices_) == len(
            y
        ):
            chosen, counts = tally([rows[sampler.sample_indices_]], self.data.n_rows)
            each = (bag.weights / repeats)[np.searchsorted(bag.rows, chosen)]
            return Bag(
                chosen, counts * each, len(y), counts, bag.is_weighted, is_adaptive=True
            )
        if bag.is_weighted:
            raise ValueError(
                f"{type(sampler).__name__} makes new rows, which have no sample_weight."
                " Set bootstrap=True to draw rows by their weights first."
            )
        return bag._replace(replacement=self.data.resampled(X, y))

    def _cap_neighbors(self, sampler: Any, rows: np.ndarray) -> None:
        """An over-sampler looks for neighbours within a class, however small."""
        most = max(np.bincount(self.data.targets[rows]).min() - 1, 1)
        for name, value in sampler.get_params(deep=True).items():
            within_class = _leaf(name) == "k_neighbors" or (
                _leaf(name) == "n_neighbors" and type(sampler).__name__ == "ADASYN"
            )
            if within_class and isinstance(value, Integral) and int(value) > most:
                sampler.set_params(**{name: int(most)})
