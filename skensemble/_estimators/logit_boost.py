"""The base of boosters that add up scores, and LogitBoost."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np

from .._data.features import Features
from .._data.training_data import TrainingData
from .._engine.common.thread_pool import Team
from .._model.additive_model import AdditiveModel, StagedScores, to_decision, to_outputs
from .._parallel import count_jobs
from .._sampling.plans import all_rows
from .._sampling.strategy import require_two_classes
from .._training.boosting_loop import boost
from .._training.early_stopping import EarlyStopping, ValidationSet
from .._training.gradient_step import GradientStep, LogitBoostTrainer
from .._training.learners.generic_learner import GenericLearner
from .._training.losses import LogLoss, Loss, Softmax
from .._typing import Floats
from .base import public
from .base_boosting import BaseBoosting, BaseBoostingClassifier
from .decision_tree import DecisionTreeRegressor


def weigh_rows(
    weights: Floats | None, labels: np.ndarray, class_factors: Floats | None
) -> Floats | None:
    if class_factors is None:
        return weights
    return class_factors[labels] * (1 if weights is None else weights)


class AdditiveEnsemble(BaseBoosting):
    _families = ("gradient",)
    _has_regressors = True
    _attributes = """
        train_score_ : ndarray
            The mean loss after each round, on the training rows or their `subsample`.
        """

    def _early_stopping_on_loss(
        self,
        rows: ValidationSet,
        model: AdditiveModel,
        loss: Loss,
        class_factors: Floats | None,
    ) -> EarlyStopping:
        """The loss weighs the classes as training does, or it would resist the fit."""
        staged = StagedScores(rows.X, model)
        weights = weigh_rows(rows.weights, rows.targets, class_factors)
        targets = rows.targets.ravel().astype(np.float64)
        step = GradientStep(replace(loss), targets, weights, staged.scores, 0.0, Team())

        def score() -> float:
            step.scores[:] = staged.scores.T
            return -step.measure() / loss.report_scale

        return self._early_stopping(rows, staged, score)

    def _scores(self, X: Features) -> Floats:
        n_threads = 1 if X.n_rows < 100 else count_jobs(getattr(self, "n_jobs", 1))
        return self._model.scores(X, n_threads)

    def _outputs(self, X: Features) -> Floats:
        return to_outputs(self._model.link, self._scores(X))

    def _stages(self, X: Features) -> Iterator[Any]:
        return self._model.stages(X)

    @property  # type: ignore[misc]
    def estimators_(self) -> Any:
        members = super().estimators_
        table = np.empty(len(members), dtype=object)
        for place, member in enumerate(members):
            table[place] = member
        table.flags.writeable = False  # An edit would not reach the model.
        return table.reshape(len(self), -1)

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().importances()


class AdditiveClassifier(BaseBoostingClassifier, AdditiveEnsemble):
    def decision_function(self, X: Any) -> Floats:
        """The summed score of each class; of two classes, of the second."""
        return to_decision(self._scores(self._features(X)))


@public
class LogitBoostClassifier(AdditiveClassifier):
    """Additive logistic regression: each member is a regressor of a Newton step.

    The default member is a tree of depth 6, with 10 rows or more in a leaf, that tries
    30% of the columns at each split. With two classes a round has one member, and the
    score is the log odds; with more, a round has one for each class.

    References
    ----------
    Friedman, Hastie and Tibshirani, "Additive Logistic Regression", 2000.
    """

    _families = ("logit",)
    _attributes = """
        estimators_ : ndarray of shape (n_rounds, n_scores)
            The fitted regressors.
        """

    estimator: Any = None
    _: KW_ONLY
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_response: float = 4.0

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=6, min_samples_leaf=10, max_features=0.3)

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(member, rescales_weights=True)

    def _boost(
        self, data: TrainingData, seed: int, validation: ValidationSet | None
    ) -> None:
        require_two_classes(data)
        member, n_classes, factors = self._choose_member(), data.n_outputs, None
        data.drop_constant_weights()
        if self.class_weight is not None:
            factors = data.class_factors(self.class_weight)
            data.weigh_classes(self.class_weight)
        loss, n_scores, rate = LogLoss(), 1, self.learning_rate
        if n_classes > 2:
            # The published centring of a round's members changes no probability.
            loss, n_scores, rate = Softmax(1.0), n_classes, rate * (1 - 1 / n_classes)
        model = AdditiveModel(None, np.empty(0), loss.link, np.zeros(n_scores))
        targets = data.targets.astype(np.float64)
        rule = GradientStep(
            loss, targets, data.weights, model.start(data.X), rate, Team()
        )
        trainer = LogitBoostTrainer(rule, data, member, self.max_response)
        sampler, callbacks = all_rows(data.n_rows, data.weights), []
        if validation:
            callbacks.append(
                self._early_stopping_on_loss(validation, model, loss, factors)
            )
        with self._progress(self.n_estimators) as on_round:
            rounds, _, _ = boost(
                trainer, rule, sampler, self.n_estimators, seed, on_round, callbacks
            )
        self._model = replace(model, members=rounds.members, weights=rounds.weights)
        self.train_score_ = rounds.errors
