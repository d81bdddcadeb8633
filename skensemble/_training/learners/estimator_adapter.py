"""Fitting an estimator of any library on some of the training rows.

Baggers, boosters and meta-estimators all fit such members through this module.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ..._data.features import select
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream, tally
from ..._sampling.bag import Bag
from ..._sampling.small_classes import adapt_to_small_classes
from ..._typing import Indices
from .fit_params import cut_to_rows


@dataclass(eq=False)
class EstimatorAdapter:
    """Hands rows, labels, weights and metadata to an estimator in a form it accepts."""

    data: TrainingData  # all training rows
    params: dict[str, Any]  # metadata for `fit`; values by row follow the user's X

    def keywords(self, rows: Indices | None) -> dict[str, Any]:
        """The metadata for a fit on these rows of `data`, or on all."""
        return cut_to_rows(self.params, self.data, rows)

    def fit(
        self,
        estimator: Any,
        X: Any,
        source: TrainingData,
        rows: Indices,
        keywords: dict[str, Any],
        columns: Indices | None = None,
    ) -> bool:
        """Fit on X, whose targets are those of `rows` in `source`.

        Return True if the estimator refused the user's labels, as XGBoost does, and
        was fitted on the class codes of `source` instead.
        """
        owner = source if X is source.X.given else self.data
        X = owner.X.for_member(estimator, X, columns)
        if source.labels is not None and isinstance(estimator, Pipeline):
            places = adapt_to_small_classes(estimator, source.y[rows])
            if places is not None:
                X, rows = select(X, places, None), rows[places]
        try:
            estimator.fit(X, source.y[rows], **keywords)
        except ValueError as refusal:
            if source.labels is None or np.array_equal(source.labels, source.y):
                raise
            try:
                estimator.fit(X, source.labels[rows], **keywords)
            except ValueError:
                raise refusal from None
            return True
        return False


def draw_by_weight(bag: Bag, stream: RandomStream, n_rows: int) -> Bag:
    """Resample a bag in proportion to its weights, for a member that takes none."""
    n_real = len(bag.rows)
    pool = np.arange(len(bag.weights), dtype=np.int32)
    drawn = stream.draw(pool, bag.size, True, np.cumsum(bag.weights))
    rows, counts = tally([bag.rows[drawn[drawn < n_real]]], n_rows)
    made = drawn[drawn >= n_real] - n_real
    synthetic = None
    if bag.synthetic is not None and len(made):
        synthetic = bag.synthetic.take(made)
    weights = np.concatenate([counts, np.ones(len(made))])
    return Bag(rows, weights, bag.size, counts, False, synthetic, is_adaptive=True)
