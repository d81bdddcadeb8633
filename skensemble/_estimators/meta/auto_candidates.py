"""The candidates of AutoEnsembleClassifier."""

import math
from typing import Any, NamedTuple

from ..._data.training_data import TrainingData
from ..forests import (
    BalancedRandomForestClassifier,
    ExtraTreesClassifier,
)
from ..gradient_boosting import GradientBoostingClassifier
from ..sequential import SelfPacedEnsembleClassifier

LARGE_TABLE = 20_000  # rows
_MAX_ROUNDS = 900
_MAX_RARE_FOR_SELF_PACED, _RARE_ROWS_OF_A_COLUMN = 5000, 30


class PortfolioEntry(NamedTuple):
    template: Any  # None for the linear model
    effort: float  # the usual time of one fit, relative to the other entries


def large_portfolio(data: TrainingData) -> dict[str, PortfolioEntry]:
    """`portfolio` for a large table. A booster's effort is that of 100 rounds."""

    def booster(rate: float, depth: int, share: float, **more: Any) -> Any:
        return GradientBoostingClassifier(
            n_estimators=_MAX_ROUNDS // min(max(data.n_outputs - 1, 1), 3),
            n_iter_no_change=20,
            learning_rate=rate,
            max_depth=depth,
            max_features=max(share, min(2 / data.X.n_columns, 1.0)),
            combine_categories=True,
            **more,
        )

    n_rare = data.n_rows - int(data.class_sizes.max())
    # The leaves grow with the bags, which bounds the size of a forest.
    forest = BalancedRandomForestClassifier(60, min_samples_leaf=1 + n_rare // 800)
    entries = {
        "gradient_boosting": PortfolioEntry(booster(0.06, 6, 0.2), 1),
        "shallow_boosting": PortfolioEntry(booster(0.12, 3, 0.3), 0.7),
        "deep_boosting": PortfolioEntry(
            booster(0.06, 10, 0.15, max_leaf_nodes=80, l2_regularization=20), 1.5
        ),
        "balanced_forest": PortfolioEntry(forest, 1.5),
    }
    if n_rare <= _MAX_RARE_FOR_SELF_PACED:
        entries["self_paced"] = PortfolioEntry(SelfPacedEnsembleClassifier(), 3)
    # With few rows behind each column, a linear model can beat all trees.
    if n_rare < _RARE_ROWS_OF_A_COLUMN * data.X.n_columns or data.X.is_sparse:
        entries["linear"] = PortfolioEntry(None, 5)
    return entries


def portfolio(data: TrainingData) -> dict[str, PortfolioEntry]:
    """The candidates by name, in the order in which a time budget is spent."""
    if data.n_rows >= LARGE_TABLE:
        return large_portfolio(data)
    n_columns, n_scores = data.X.n_columns, 1 if data.n_outputs == 2 else data.n_outputs
    n_tried = max(min(n_columns // 2, 4 * math.isqrt(n_columns)), 1)
    extra_trees = ExtraTreesClassifier(
        150, criterion="entropy", bootstrap=True, max_features=n_tried
    )
    return {
        "balanced_forest": PortfolioEntry(BalancedRandomForestClassifier(100), 1),
        "gradient_boosting": PortfolioEntry(GradientBoostingClassifier(), n_scores),
        "linear": PortfolioEntry(None, n_scores / 2),
        "extra_trees": PortfolioEntry(extra_trees, 4.5),
        "self_paced": PortfolioEntry(SelfPacedEnsembleClassifier(n_estimators=35), 1.2),
    }


def constrain(template: Any, signs: list[int]) -> bool:
    """Constrain a candidate, or else its members. Return whether either could be."""
    parameters = template.get_params(deep=False)
    if "monotonic_cst" in parameters:
        template.set_params(monotonic_cst=signs)
        return True
    if "estimator" in parameters and constrain(member := template._member(), signs):
        template.set_params(estimator=member)
        return True
    return False
