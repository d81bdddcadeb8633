"""AdaBoost, and the base of the boosters that reweigh rows."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

from .._data.features import Features
from .._data.training_data import TrainingData
from .._training.adaboost_rules import BoostingRule
from .._training.boosting_loop import (
    StagedMedian,
    StagedVotes,
    boost,
    to_decision,
    to_probabilities,
)
from .._training.early_stopping import ValidationSet
from .._training.learners.adaboost_learner import AdaBoostLearner, adaboost_parts
from .._training.learners.generic_learner import GenericLearner
from .._typing import Floats
from .base import ClassificationMixin, parameters, public
from .base_boosting import BaseBoosting, BaseBoostingClassifier, RoundsRegressor
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor


@parameters
class BaseWeightBoosting(BaseBoosting):
    _attributes = """
        estimator_weights_ : ndarray
            The weight of each member in the ensemble's answer.
        estimator_errors_ : ndarray
            Each member's weighted error on the training rows.
        """

    estimator: Any = None

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(member, rescales_weights=True)

    def _learner(self) -> AdaBoostLearner:
        self._check_parameters()
        loss = getattr(self, "loss", None)
        return AdaBoostLearner(
            self._choose_member(), self.n_estimators, self.learning_rate, loss
        )

    def _rule_and_sampler(self, data: TrainingData) -> tuple[BoostingRule, Any]:
        loss = getattr(self, "loss", None)
        return adaboost_parts(
            loss, self.learning_rate, data.targets, data.weights, data.n_outputs
        )

    def _boost(
        self, data: TrainingData, seed: int, validation: ValidationSet | None
    ) -> None:
        member = self._choose_member()
        data.drop_constant_weights()
        rule, sampler = self._rule_and_sampler(data)
        trainer, callbacks = member.trainer(data, data.X.n_columns), []
        if validation:
            X, of_classes = validation.X, isinstance(self, ClassificationMixin)
            staged = StagedVotes(X, rule.votes) if of_classes else StagedMedian(X)
            callbacks.append(self._early_stopping(validation, staged))
        with self._progress(self.n_estimators) as on_round:
            self._model, indices, adaptive = boost(
                trainer, rule, sampler, self.n_estimators, seed, on_round, callbacks
            )
        self._note_draws(data, sampler, seed, indices, adaptive)

    def _note_draws(self, *draws: Any) -> None:
        """For boosters that show `estimators_samples_`."""

    def _adopt(self, model: Any, ensemble: Any, columns: Any, seed: int) -> Self:
        self.estimator_ = self._member()
        return super()._adopt(model, ensemble, columns, seed)

    @property
    def estimator_weights_(self) -> Floats:
        return self._fitted().weights

    @property
    def estimator_errors_(self) -> Floats:
        return self._fitted().errors

    @property
    def feature_importances_(self) -> Floats:
        model = self._fitted()
        return model.members.importances(model.weights)

    def _stages(self, X: Features) -> Iterator[Any]:
        return self._model.stages(X, isinstance(self, ClassificationMixin))


@parameters
class BoostingClassifier(BaseBoostingClassifier, BaseWeightBoosting):
    def _outputs(self, X: Features) -> Floats:
        return to_probabilities(*self._model.scores(X))

    def decision_function(self, X: Any) -> Floats:
        """The weighted vote for each class; of two classes, for the second."""
        return to_decision(*self._fitted().scores(self._features(X)))


@public
class AdaBoostClassifier(BoostingClassifier):
    """A weighted vote of members that each stress the errors of the earlier ones.

    The rule is SAMME, and the default member a tree of one split. Boosting ends early
    at a perfect member, or when no member beats chance.

    References
    ----------
    Zhu, Zou, Rosset and Hastie, "Multi-class AdaBoost", 2009.
    """

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _boost(
        self, data: TrainingData, seed: int, validation: ValidationSet | None
    ) -> None:
        if self.class_weight is not None:
            data.weigh_classes(self.class_weight, in_leaves=False)
        super()._boost(data, seed, validation)
        if not self._model.weights.any():
            raise ValueError(
                "The estimator is worse than random, or no better, on the first round. "
                "Give AdaBoostClassifier a stronger one, such as a deeper tree."
            )


@public
class AdaBoostRegressor(RoundsRegressor, BaseWeightBoosting):
    """A weighted median of members that each stress the errors of the earlier ones.

    The rule is AdaBoost.R2, and the default member a tree of depth 3. After a round
    with an error of 1/2 or more, the row weights start afresh.

    References
    ----------
    Drucker, "Improving Regressors using Boosting Techniques", 1997.
    """

    _: KW_ONLY
    loss: str = "linear"

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _outputs(self, X: Features) -> Floats:
        return self._model.median(X)
