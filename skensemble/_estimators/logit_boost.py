"""LogitBoost."""

from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np

from .._data.training_data import TrainingData
from .._engine.common.thread_pool import ThreadPool
from .._model.additive_model import AdditiveModel
from .._sampling.plans import all_rows
from .._sampling.strategy import require_two_classes
from .._training.auto_settings import resolve_auto
from .._training.boosting_loop import boost
from .._training.early_stopping import ValidationSet
from .._training.gradient_step import GradientStep, LogitBoostTrainer
from .._training.learners.generic_learner import GenericLearner
from .._training.losses import LogLoss, Softmax
from .._training.round_scores import RoundReporter
from .base_boosting import BaseBoostingClassifier
from .decision_tree import DecisionTreeRegressor
from .decorators import public

_L2 = 3.0
_MANY_ROWS = 1000  # of each class, from which a penalty would only slow the learning


@public
class LogitBoostClassifier(BaseBoostingClassifier[AdditiveModel]):
    """LogitBoost: additive logistic regression with any regressor as the member.

    Each member is fitted to the rows' Newton steps on the log loss. With two classes a
    round has one member, and the score is the log odds. With more, a round has one
    member for each class.

    The default member is a tree of depth 6, with at least 10 rows in a leaf, that tries
    30% of the columns at each split. The last two adapt to tiny tables and classes, as
    "auto" does in `GradientBoostingClassifier`. If a class has under 1,000 rows, the
    leaves are shrunk by an L2 penalty of up to 3. A given `estimator` gets no penalty.

    References
    ----------
    Friedman, Hastie and Tibshirani, "Additive Logistic Regression", 2000.
    """

    _families = ("logit", "gradient")
    _has_regressors = True
    _attributes = """
        estimators_ : ndarray of shape (n_rounds, n_scores)
            The fitted regressors.
        train_score_ : ndarray
            The mean training loss after each round.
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
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        *,
        reporter: RoundReporter,
    ) -> None:
        require_two_classes(data)
        member, n_classes, factors = self._choose_member(), data.n_outputs, None
        data.drop_constant_weights()
        if self.class_weight is not None:
            factors = data.class_factors(self.class_weight)
            data.weigh_classes(self.class_weight)
        loss, n_scores, rate = LogLoss(), 1, self.learning_rate
        if n_classes > 2:
            # The paper also centres a round's members, which changes no probability.
            loss, n_scores, rate = Softmax(1.0), n_classes, rate * (1 - 1 / n_classes)
        l2, reporter.error_factor = 0.0, loss.deviance_factor
        if self.estimator is None:
            auto = {"min_samples_leaf": "auto", "max_features": "auto"}
            sizes = data.class_sizes.tolist()
            tree, l2, _ = resolve_auto(auto, "auto", loss, data, sizes)
            l2 = min(l2, _L2) if min(sizes) < _MANY_ROWS else 0.0
            member = self.estimator_.set_params(**tree)._learner()
        model = AdditiveModel.without_rounds(loss.link, np.zeros(n_scores))
        targets = data.targets.astype(np.float64)
        rule = GradientStep(loss, rate, ThreadPool())
        rule.use_rows(targets, data.weights, model.start(data.X).T)
        trainer = LogitBoostTrainer(rule, data, member, self.max_response, l2)
        sampler, callbacks = all_rows(data.n_rows, data.weights), []
        if validation:
            callbacks.append(
                self._early_stopping_on_loss(validation, model, loss, factors)
            )
        with self._progress(self.n_estimators) as on_round:
            rounds, _, _ = boost(
                trainer,
                rule,
                sampler,
                self.n_estimators,
                seed,
                on_round,
                callbacks,
                reporter=reporter,
            )
        self._model = replace(model, members=rounds.members, weights=rounds.weights)
        self.train_score_ = rounds.errors
