"""AdaBoost for errors that differ in cost."""

import warnings
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from .._data.training_data import TrainingData, moderate
from .._model.boosted_model import Booster
from .._sampling import plans
from .._sampling.bag import Sampler
from .._training.adaboost_rules import BoostingRule
from .._training.cost_rules import COST_RULES
from .._training.early_stopping import ValidationSet
from .._typing import Floats, Indices
from .adaboost import BaseWeightBoosting
from .base_boosting import BaseBoostingClassifier
from .decision_tree import DecisionTreeClassifier
from .decorators import public
from .parameters.validation import ParameterError


@public
class CostSensitiveBoostClassifier(BaseBoostingClassifier[Booster], BaseWeightBoosting):
    """AdaBoost that gives more weight to the rows whose errors cost more.

    Give costs for each class in `class_cost`, or for each row as `sample_cost` in
    `fit`. Only their ratios matter. The default member is a tree of depth 3.

    `predict_proba` favours the costly classes, so it is not calibrated. If no member
    beats chance at these costs, `fit` warns. `estimator_weights_` are on SAMME's scale,
    which is twice that of the papers.

    References
    ----------
    Sun, Kamel, Wong and Wang, "Cost-sensitive boosting for classification of imbalanced
    data", 2007 (AdaC2). Fan, Stolfo, Zhang and Chan, 1999 (AdaCost). Karakoulas and
    Shawe-Taylor, 1999 (AdaUBoost). Viola and Jones, 2002 (AsymBoost).
    """

    _families = ("costs",)

    _: KW_ONLY
    rule: str = "adauboost"
    class_cost: Any = "auto"

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=3)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sample_cost: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
        callback: Any = None,
    ) -> Self:
        """Fit the model. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row, and 0 drops the row.
        sample_cost : array-like of shape (n_samples,), default=None
            The cost of an error on each row. It multiplies a `class_cost` that is
            not "auto".
        X_val, y_val, sample_weight_val, groups, callback : default=None
            For watching the fit and stopping early, as in `AdaBoostClassifier.fit`.

        Returns
        -------
        self
        """
        per_row = {"sample_cost": sample_cost, "groups": groups}
        with self._training(X, y, sample_weight, **per_row) as data:
            costs = _check_costs(sample_cost, data)
            given = X_val, y_val, sample_weight_val
            self._fit(data, given, groups, callback=callback, sample_cost=costs)
        return self

    def _levels_and_costs(
        self, data: TrainingData, sample_cost: Floats | None
    ) -> tuple[Indices, Floats]:
        """The distinct costs, and for each row the index of its cost among them."""
        by_class = self.class_cost
        if by_class == "auto":
            # Balance the classes only if neither row costs nor class_weight do so.
            has_correction = sample_cost is not None or self.class_weight == "balanced"
            by_class = (
                dict.fromkeys(data.classes.tolist(), 1)
                if has_correction
                else "balanced"
            )
        elif by_class == self.class_weight == "balanced":
            raise ParameterError(
                "class_cost and class_weight are both 'balanced', which would correct "
                "the imbalance twice. Set class_weight=None."
            )
        costs = data.class_factors(by_class, "class_cost")
        if sample_cost is None:
            return data.targets, moderate(costs)
        by_row = sample_cost if data.kept is None else sample_cost[data.kept]
        by_row = by_row * costs[data.targets]
        if not by_row.any():
            raise ValueError(
                "sample_cost is zero for all rows of positive weight and class_cost. "
                "Give the loss that an error on each row causes."
            )
        costs = moderate(by_row)
        costs, levels = np.unique(costs, return_inverse=True)
        return levels.astype(np.int32), costs

    def _rule_and_sampler(
        self, data: TrainingData, sample_cost: Floats | None = None
    ) -> tuple[BoostingRule, Sampler]:
        if self.class_weight is not None:
            data.weigh_classes(self.class_weight, in_leaves=False)
        rule = COST_RULES[self.rule](
            data.targets,
            data.weights,
            self.learning_rate,
            data.n_outputs,
            *self._levels_and_costs(data, sample_cost),
            self.n_estimators,
        )
        return rule, plans.all_rows(data.n_rows, None)

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        **options: Any,
    ) -> None:
        if self.n_iter_no_change is not None and self.rule == "asymboost":
            raise ParameterError(
                "rule='asymboost' spreads the costs over all n_estimators rounds, so "
                "it cannot stop early. Set n_iter_no_change=None, or another rule."
            )
        super()._boost(data, seed, validation, **options)
        if not self._model.weights.any():
            warnings.warn(
                f"{type(self).__name__} kept no round: no further member beat chance "
                "at these costs. Give it a stronger one, such as a deeper tree.",
                stacklevel=4,
            )


def _check_costs(sample_cost: Any, data: TrainingData) -> Floats | None:
    if sample_cost is None:
        return None
    n_rows = data.given_X.n_rows
    if np.shape(sample_cost) != (n_rows,):
        raise ValueError(
            f"sample_cost has shape {np.shape(sample_cost)}, expected ({n_rows},): "
            "give one cost for each row."
        )
    costs = check_array(
        sample_cost, ensure_2d=False, dtype=np.float64, input_name="sample_cost"
    )
    if costs.min() < 0:
        raise ValueError("sample_cost is negative. Use 0 for an error that is free.")
    return costs
