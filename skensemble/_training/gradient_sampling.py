"""Drawing the rows of each boosting round by their gradients.

Where a class is rare, almost all rows of the others have a gradient near 0. A draw with
chances in proportion to the gradients, weighted by the inverse chances, gives nearly
the same sums from far fewer rows (Ibragimov and Gusev, "Minimal variance sampling in
stochastic gradient boosting", 2019).
"""

from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.gbdt.importance_sampling import (
    IMPORTANCE_LEVELS,
    count_importances,
    draw_by_importance,
    write_importances,
)
from .._engine.sampling.random_draws import RandomStream
from .._sampling.bag import Bag, Sampler
from .._sampling.plans import all_rows
from .._typing import Floats
from .gradient_step import GradientStep
from .learners.tree_settings import TreeSettings

_MIN_ROWS = 50_000  # of a table; smaller ones fit in a moment anyway
# Above this share of the rows, a draw saves too little. Many classes share its set-up.
_MAX_SHARE, _MAX_SHARE_OF_MANY = 0.25, 0.5
_ROWS_PER_LEAST_LEAF = 200  # since `min_samples_leaf` counts drawn rows only
_EVEN_SHARE = 0.1  # of a draw, that ignores the gradients; it bounds the weights
_COUNTED_ROWS = 8192
_LEAST_SIZE = 10_000  # or half of it, for each of many classes
# A draw has at most so many rows for each rare row, and for each unit of importance.
_ROWS_PER_RARE_ROW, _ROWS_PER_IMPORTANCE = 3.0, 1.5
_LARGE_SIZE = 30_000


class DrawSizes(NamedTuple):
    """The number of rows to draw for each score's tree, on average."""

    least: Floats
    most: Floats

    @classmethod
    def of(
        cls, class_sizes: np.ndarray, max_samples: Any, settings: TreeSettings
    ) -> Self | None:
        """None if all rows should be used."""
        n_rows = int(class_sizes.sum())
        rare = np.minimum(class_sizes, n_rows - class_sizes)[len(class_sizes) == 2 :]
        if max_samples is not None:
            sizes = np.full(len(rare), _count(max_samples, n_rows))
            return cls(sizes, sizes) if sizes[0] < n_rows else None
        leaf = max(
            _count(settings.min_samples_leaf, n_rows),
            _count(settings.min_samples_split, n_rows) / 2,
        )
        least = np.full(
            len(rare), max(_LEAST_SIZE / min(len(rare), 2), _ROWS_PER_LEAST_LEAF * leaf)
        )
        most = np.maximum(_tapered(_ROWS_PER_RARE_ROW * rare), least).clip(max=n_rows)
        share = _MAX_SHARE if len(rare) == 1 else _MAX_SHARE_OF_MANY
        is_worthwhile = n_rows >= _MIN_ROWS and most.mean() <= share * n_rows
        return cls(least, most) if is_worthwhile else None


def _tapered(size: Any) -> Any:
    """A large draw has little noise left to lose, so it need not grow in proportion."""
    return np.minimum(size, _LARGE_SIZE * np.cbrt(size / _LARGE_SIZE) ** 2).round()


def _count(size: float, n_rows: int) -> float:
    return float(size if isinstance(size, Integral) else size * n_rows)


def chances_for(counts: np.ndarray, size: float) -> tuple[float, float]:
    """The scale and the least chance that draw `size` of these rows, on average.

    `counts` has the number of rows at each of IMPORTANCE_LEVELS.
    """
    (present,) = counts[:0:-1].nonzero()
    levels, sizes = IMPORTANCE_LEVELS[:0:-1][present], counts[:0:-1][present]
    share = size / counts.sum()
    if share >= 1 or not len(levels):
        return 0.0, share
    # Try each number of levels as the ones that are always drawn.
    n_certain = sizes.cumsum() - sizes
    masses = (levels * sizes)[::-1].cumsum()[::-1]
    rest = size - n_certain - _EVEN_SHARE * share * (counts.sum() - n_certain)
    return float((rest / masses).max()), _EVEN_SHARE * share


class GradientSampler(Sampler):
    """Draws a bag for each score from the rule's rows, by their present gradients."""

    def __init__(self, rule: GradientStep, sizes: DrawSizes, unit: float) -> None:
        """`unit` is the mean weight of the table's rows."""
        super().__init__(all_rows(len(rule.targets), None))
        self.rule, self.sizes, self.unit = rule, sizes, unit

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        bags = [self._draw_for(score, stream) for score in range(len(self.rule.scores))]
        return bags[0]._replace(by_score=bags)

    def _draw_for(self, score: int, stream: RandomStream) -> Bag:
        rule, own, factor = self.rule, slice(score, score + 1), 1 / self.unit
        importances = np.empty(len(rule.targets), dtype=np.float32)
        gradients = rule.negative_gradients[own], rule.hessians[own], rule.row_weights
        write_importances(rule.pool, *gradients, factor, factor, importances)
        step = len(importances) // _COUNTED_ROWS | 1  # odd, as rows may alternate
        counts = count_importances(importances[::step]) * step
        # As the model improves, fewer rows have a gradient.
        size = _tapered(_ROWS_PER_IMPORTANCE * (counts * IMPORTANCE_LEVELS).sum())
        size = min(max(size, self.sizes.least[score]), self.sizes.most[score])
        chances, key = chances_for(counts, size), stream.seed()
        rows, weights = draw_by_importance(rule.pool, importances, *chances, key)
        if not len(rows):  # A tiny `max_samples` may draw none.
            rows, weights = draw_by_importance(rule.pool, importances, 0, 1, key)
        if rule.row_weights is not None:
            weights *= rule.row_weights.take(rows)
        return Bag(rows, weights, len(rows), is_weighted=True, is_by_gradient=True)
