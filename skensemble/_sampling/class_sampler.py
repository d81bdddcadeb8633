"""The sampler behind every built-in method: random draws, class by class."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._data.training_data import rows_by_class
from .._engine.sampling.random_draws import RandomStream, tally
from .._storage import require, stored_as
from .._typing import Floats, Indices
from .bag import Bag, Sampler, SyntheticRows
from .schedule import Schedule
from .smote import Smote

DrawStep = tuple[int, bool]  # how many rows to draw, and whether with replacement
# For one class: its steps, and how many synthetic rows to make.
ClassPlan = tuple[Sequence[DrawStep], int]


@stored_as("class sampler")
@dataclass(eq=False)
class ClassSampler(Sampler):
    """Draws each class through a chain of steps, and adds synthetic rows.

    If the first step is with replacement, it draws in proportion to the sample weights,
    and the bag's weights are the counts. Other draws are uniform, and the bag keeps the
    sample weights.
    """

    n_rows: int
    labels: np.ndarray | None  # None draws from all rows as one class
    weights: Floats | None
    # For each class. Each step draws from the one before; an empty list keeps all rows.
    steps: list[list[DrawStep]]
    smote: list[Smote | None] = field(default_factory=list)
    # If this is None, a class with a Smote gets the mix of rows of SMOTEBagging.
    n_synthetic: list[int] | None = None
    schedule: Schedule | None = None
    is_replayable = True
    has_random_sizes = False  # True if the class sizes differ from bag to bag by chance

    @property
    def class_sampler(self) -> "ClassSampler":
        return self

    @property
    def is_random(self) -> bool:
        """False if every bag holds each real row once."""
        return any(self.steps)

    @property
    def group_codes(self) -> Indices | None:
        """The group of each row, if it draws by groups."""
        return None

    def check(self) -> None:
        for per_row in (self.labels, self.weights):
            require(per_row is None or per_row.shape == (self.n_rows,), "rows differ")
        n_classes = 1 if self.labels is None else int(self.labels.max()) + 1
        require(n_classes == len(self.steps), "classes do not match the draws")
        for smote in filter(None, self.smote):
            smote.check_rows(self.n_rows)

    @cached_property
    def pools(self) -> list[Indices]:
        return rows_by_class(self.labels, self.n_rows)

    @cached_property
    def _cumulative(self) -> list[Floats | None]:
        """The cumulative weights of each class that is drawn by weight."""
        return [
            np.cumsum(self.weights[pool])
            if self.weights is not None and steps and steps[0][1]
            else None
            for pool, steps in zip(self.pools, self.steps, strict=True)
        ]

    @cached_property
    def _draws_by_weight(self) -> bool:
        return any(cumulative is not None for cumulative in self._cumulative)

    @cached_property
    def _passed_weights(self) -> Floats | None:
        """The row weights that a bag keeps, or None if the draw has used them all."""
        by_weight = [cumulative is not None for cumulative in self._cumulative]
        if self.weights is None or all(by_weight):
            return None
        if not any(by_weight):
            return self.weights
        # Other classes are weighted by their counts, so bring these weights to a mean
        # of 1.
        passed = np.ones(self.n_rows)
        for pool, drawn_by_weight in zip(self.pools, by_weight, strict=True):
            if not drawn_by_weight:
                passed[pool] = self.weights[pool] / self.weights[pool].mean()
        return passed

    @cached_property
    def _all_rows(self) -> Indices:
        return np.arange(self.n_rows, dtype=np.int32)

    @cached_property
    def _ones(self) -> Floats:
        return np.ones(self.n_rows)

    def drawn_sizes(self) -> list[int]:
        return [
            steps[-1][0] if steps else len(pool)
            for steps, pool in zip(self.steps, self.pools, strict=True)
        ]

    def bag_sizes(self) -> np.ndarray:
        """The rows of each class in a bag, synthetic ones too, after any schedule."""
        return np.array(self.drawn_sizes()) + (self.n_synthetic or 0)

    def plan(self, code: int, index: int) -> ClassPlan:
        """The steps and the number of synthetic rows for one class of one member."""
        steps = self.steps[code]
        n_synthetic = self.n_synthetic[code] if self.n_synthetic else 0
        if schedule := self.schedule:
            n_synthetic = schedule.size(0, n_synthetic, index)
            steps = [
                (schedule.size(start, end, index), replace)
                for start, (end, replace) in zip(
                    schedule.starts[code], steps, strict=True
                )
            ]
        if self.n_synthetic or not self.smote or self.smote[code] is None:
            return steps, n_synthetic
        *earlier, (size, _) = steps
        n_real = max(round(size * (1 + index % 10) / 10), 1)
        return [*earlier, (n_real, True)], size - n_real

    def _plans(self, stream: RandomStream, index: int) -> list[ClassPlan]:
        if self.schedule or self.smote:
            return [self.plan(code, index) for code in range(len(self.steps))]
        return [(steps, 0) for steps in self.steps]

    def _draw_rows(
        self, stream: RandomStream, index: int, row_weights: Floats | None
    ) -> tuple[list[Indices], list[SyntheticRows]]:
        """The real rows of each class, with repeats, and any synthetic ones."""
        drawn, made = [], []
        for code, (steps, n_synthetic) in enumerate(self._plans(stream, index)):
            # Boosting weights include the user's, so the draw is uniform and the bag
            # keeps them.
            cumulative = self._cumulative[code] if row_weights is None else None
            source = rows = self.pools[code]
            for size, replace in steps:
                source, rows = rows, stream.draw(rows, size, replace, cumulative)
                cumulative = None
            drawn.append(rows)
            if n_synthetic and (smote := self.smote[code]):
                # Seeds come from the same rows as the last step's draw.
                chances = self.weights
                if len(steps) > 1:
                    chances = np.bincount(source, minlength=self.n_rows).astype(float)
                made.append(smote.draw(stream, n_synthetic, chances, row_weights))
        return drawn, made

    def draw(
        self, stream: RandomStream, index: int, row_weights: Floats | None = None
    ) -> Bag:
        passed = self._passed_weights if row_weights is None else row_weights
        if not (is_random := self.is_random):
            rows, counts = self._all_rows, None
            weights = self._ones if passed is None else passed
            if not self.smote:  # as in each round of AdaBoost
                return Bag(rows, weights, self.n_rows, None, passed is not None)
        drawn, made = self._draw_rows(stream, index, row_weights)
        if is_random:
            rows, counts = tally(drawn, self.n_rows)
            weights = counts if passed is None else counts * passed.take(rows)
        size, synthetic = sum(map(len, drawn)), None
        if made:
            synthetic = SyntheticRows.join(made)
            # A synthetic row weighs as much as the mean real one.
            added = np.full(len(synthetic.steps), weights.sum() / size)
            weights, size = np.concatenate([weights, added]), size + len(added)
        # Without the boosting weights, the same seed would draw by the user's weights,
        # and give other rows.
        is_adaptive = row_weights is not None and self._draws_by_weight
        return Bag(
            rows, weights, size, counts, passed is not None, synthetic, is_adaptive
        )

    def unseen_shares(self, pools: list[Indices]) -> list[float]:
        """For each of the given sets of rows, about what share a member never sees."""
        chances = self.unseen_chances()
        return [float(chances[pool].mean()) for pool in pools]

    def unseen_chances(self) -> Floats:
        """For each row, about what share of the members never see it."""
        chances = np.zeros(self.n_rows)
        indices = range(10 if self.smote else 1)
        if self.schedule:
            indices = range(self.schedule.n_members)
        for code, pool in enumerate(self.pools):
            for index in indices:
                chances[pool] += self._unseen_chances(code, index) / len(indices)
        return chances

    def _unseen_chances(self, code: int, index: int) -> Floats:
        pool, cumulative = self.pools[code], self._cumulative[code]
        steps, n_synthetic = self.plan(code, index)
        shares = np.full(len(pool), 1 / len(pool))
        if cumulative is not None:
            shares = np.diff(cumulative, prepend=0) / cumulative[-1]
        chances, available = np.zeros(len(pool)), len(pool)
        for size, replace in steps:
            missed = (1 - shares) ** size if replace else 1 - size / available
            chances, available = np.maximum(chances, missed), size
        return chances * (1 - shares) ** (2 * n_synthetic)
