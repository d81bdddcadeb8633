"""The candidates of AutoEnsembleClassifier."""

import math
from typing import Any, NamedTuple

from ..forests import (
    BalancedRandomForestClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from ..gradient_boosting import GradientBoostingClassifier
from ..sequential import SelfPacedEnsembleClassifier

_MAX_DRAWN_ROWS = 100_000  # for one unpruned tree, which bounds the model's size


class PortfolioEntry(NamedTuple):
    template: Any  # None for the linear model
    effort: float  # the usual time of one fit, relative to the other entries


def portfolio(n_rows: int, n_columns: int, n_classes: int) -> dict[str, PortfolioEntry]:
    """The candidates by name, in the order in which a time budget is spent."""
    n_trees = min(max(5_000_000 // n_rows, 100), 300)
    forest: dict[str, Any] = {
        "n_estimators": n_trees,
        "criterion": "entropy",
        "bootstrap": True,
        "max_samples": _MAX_DRAWN_ROWS if n_rows > _MAX_DRAWN_ROWS else None,
    }
    n_tried = max(min(n_columns // 2, 4 * math.isqrt(n_columns)), 1)
    n_scores = 1 if n_classes == 2 else n_classes
    return {
        "balanced_forest": PortfolioEntry(BalancedRandomForestClassifier(n_trees), 3),
        "gradient_boosting": PortfolioEntry(GradientBoostingClassifier(), n_scores),
        "linear": PortfolioEntry(None, n_scores / 2),
        "extra_trees": PortfolioEntry(
            ExtraTreesClassifier(max_features=n_tried, **forest), 10
        ),
        "random_forest": PortfolioEntry(RandomForestClassifier(**forest), 6),
        "self_paced": PortfolioEntry(SelfPacedEnsembleClassifier(), 1.5),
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
