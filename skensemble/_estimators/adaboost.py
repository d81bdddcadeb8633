"""AdaBoost, and the base of the boosters that reweigh rows."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

from sklearn.base import clone

from .._data.training_data import TrainingData
from .._model.boosted_model import Booster, StagedMedian, StagedVotes
from .._sampling.bag import Sampler
from .._sampling.history import DrawHistory
from .._training.adaboost_rules import BoostingRule
from .._training.boosting_loop import boost
from .._training.early_stopping import ValidationSet
from .._training.learners.adaboost_learner import AdaBoostLearner, adaboost_parts
from .._training.learners.generic_learner import GenericLearner
from .._training.round_scores import RoundReporter
from .._typing import Floats
from .base_boosting import BaseBoosting, BaseBoostingClassifier
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .decorators import parameters, public
from .engine_trees import engine_tree, marks_categories
from .mixins import ClassificationMixin, RegressionMixin


@parameters
class BaseWeightBoosting(BaseBoosting[Booster]):
    """The base of the AdaBoost family, whose members get reweighted rows."""

    _constrains_members = True
    _records_rows: ClassVar[bool] = False  # True if it has `estimators_samples_`
    _error_name = "estimator_error"
    _attributes = """
        estimator_weights_ : ndarray
            The weight of each member in the ensemble's vote or median. An error
            below 1e-10 counts as 1e-10, so that a weight is finite.
        estimator_errors_ : ndarray
            Each member's weighted error on the training rows, before `class_weight`
            adds any pseudo-counts to its leaves.
        """

    estimator: Any = None
    _: KW_ONLY
    monotonic_cst: Any = None

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(member, rescales_weights=True)

    def _regression_loss(self) -> str | None:
        """The loss of AdaBoost.R2, or None in a classifier."""
        return None

    def _learner(self) -> AdaBoostLearner:
        """This booster as a member of a bagger, on the bagger's bins."""
        self._check_parameters()
        loss = self._regression_loss()
        return AdaBoostLearner(
            self._choose_member(), self.n_estimators, self.learning_rate, loss
        )

    def _rule_and_sampler(self, data: TrainingData) -> tuple[BoostingRule, Sampler]:
        loss = self._regression_loss()
        return adaboost_parts(
            loss, self.learning_rate, data.targets, data.weights, data.n_outputs
        )

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        *,
        reporter: RoundReporter,
        remote: Callable[..., Any] | None = None,
        **options: Any,
    ) -> None:
        """`options` are a subclass's own arguments of `fit`, for its rule.

        If the rows are on other machines, `remote` makes the object that is the loop's
        trainer, rule and sampler.
        """
        member = self._choose_member()
        data.drop_constant_weights()
        rule, sampler = self._rule_and_sampler(data, **options)
        if remote is None:
            trainer = member.trainer(data, data.X.n_columns)
        else:
            trainer = rule = sampler = remote(data, member, rule, sampler, seed)
        callbacks = []
        if validation:
            X, of_classes = validation.X, isinstance(self, ClassificationMixin)
            staged = StagedVotes(X, rule.votes) if of_classes else StagedMedian(X)
            callbacks.append(self._early_stopping(validation, staged))
        with self._progress(self.n_estimators) as on_round:
            self._model, indices, adaptive = boost(
                trainer,
                rule,
                sampler,
                self.n_estimators,
                seed,
                on_round,
                callbacks,
                records_rows=self._records_rows,
                reporter=reporter,
            )
        if self._records_rows:
            self._history = DrawHistory.of(data, sampler, seed, indices, adaptive)

    def _adopt(self, model: Any, ensemble: Any, columns: Any, seed: int) -> Self:
        self.estimator_ = self._constrained(self._member())
        return super()._adopt(model, ensemble, columns, seed)

    @property
    def estimator_weights_(self) -> Floats:
        return self._fitted().weights

    @property
    def estimator_errors_(self) -> Floats:
        return self._fitted().errors


@public
class AdaBoostClassifier(BaseBoostingClassifier[Booster], BaseWeightBoosting):
    """An AdaBoost classifier, with the SAMME algorithm.

    Each member is fitted with more weight on the rows that the earlier ones got wrong,
    and the prediction is their weighted vote. The default member is a tree of one
    split.

    `predict_proba` is the softmax of the votes, scaled so that no two logits differ by
    more than 20.

    Boosting ends early at a perfect member, or when no member beats chance. If not even
    the first member does, `fit` raises a ValueError.

    References
    ----------
    Zhu, Zou, Rosset and Hastie, "Multi-class AdaBoost", 2009.
    """

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        **options: Any,
    ) -> None:
        if self.class_weight is not None:
            data.weigh_classes(self.class_weight, in_leaves=False)
        super()._boost(data, seed, validation, **options)
        if not self._model.weights.any():
            raise ValueError(
                "The estimator is worse than random, or no better, on the first round. "
                "Give AdaBoostClassifier a stronger one, such as a deeper tree."
            )


@public
class AdaBoostRegressor(RegressionMixin, BaseWeightBoosting):
    """An AdaBoost regressor, with the AdaBoost.R2 algorithm.

    Each member is fitted on a sample that favours the rows with large errors so far,
    and the prediction is their weighted median. The default member is a tree of depth
    3.

    A round with an error of 1/2 or more is discarded, and the row weights are reset.

    References
    ----------
    Drucker, "Improving Regressors using Boosting Techniques", 1997.
    """

    _: KW_ONLY
    loss: str = "linear"

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _regression_loss(self) -> str | None:
        return self.loss


def engine_tree_or_adaboost(member: Any) -> Any:
    """`engine_tree`, for ensembles that can also run our AdaBoost on their bins."""
    if type(member) not in (AdaBoostClassifier, AdaBoostRegressor):
        return engine_tree(member)
    is_plain = (
        member._class_weight() is None
        and member.n_iter_no_change is None
        and not marks_categories(member)
        and engine_tree(member._member()) is not None
    )
    return clone(member) if is_plain else None
