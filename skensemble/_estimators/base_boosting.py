"""What all boosters share: early stopping, and predictions after each round."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._data.features import Features
from .._data.targets import warn_of_other_order
from .._data.training_data import TrainingData, weigh_rows
from .._engine.common.thread_pool import ThreadPool
from .._model.additive_model import AdditiveModel, StagedScores
from .._model.boosted_model import Booster
from .._model.members import StagedPredictor
from .._training.early_stopping import (
    EarlyStopping,
    ValidationSet,
    given_rows,
    hold_out,
    rare_row_shortfall,
    scorer_on,
)
from .._training.gradient_step import GradientStep
from .._training.losses import Loss
from .._typing import Floats
from .base_ensemble import BaseEnsemble
from .decorators import parameters
from .mixins import ClassificationMixin

Model = TypeVar("Model", bound=Booster | AdditiveModel)
HoldOut = Callable[[Any, Any, Any, int], ValidationSet]  # like `hold_out`


@parameters
class BaseBoosting(BaseEnsemble[Model]):
    """The base of all boosters. A subclass implements `_boost`."""

    _families: ClassVar[tuple[str, ...]] = ("boosting",)
    _takes_several_targets = False
    _attributes = """
        validation_score_ : ndarray
            With early stopping, the validation score after each round that was run.
        best_iteration_ : int
            With early stopping, the number of rounds that were kept: those up to the
            best score. See `n_iter_no_change` for the minimum.
        holdout_ : str
            With early stopping, how the validation rows were chosen, and why.
        """

    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    n_iter_no_change: int | None = None
    tol: float = 1e-4
    validation_fraction: Any = 0.1
    scoring: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            NaN marks a missing value.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row, and 0 drops the row.
        X_val, y_val, sample_weight_val : default=None
            The rows that early stopping scores, in place of `validation_fraction`.
        groups : array-like of shape (n_samples,), default=None
            Early stopping holds out whole groups, or gives them to its splitter.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight, groups=groups) as data:
            self._fit(data, (X_val, y_val, sample_weight_val), groups)
        return self

    def _fit(
        self,
        data: TrainingData,
        given: tuple[Any, Any, Any] = (None, None, None),
        groups: Any = None,
        hold_out: HoldOut = hold_out,
        **options: Any,
    ) -> None:
        """`given` is (X_val, y_val, sample_weight_val). `options` go to `_boost`."""
        seed = self._draw_seed()
        for name in ("validation_score_", "best_iteration_", "holdout_"):
            self.__dict__.pop(name, None)
        validation = self._validation(data, given, groups, seed, hold_out)
        self._boost(data, seed, validation, **options)
        if validation:
            self.validation_score_ = np.array(validation.scores)
            self.best_iteration_, self.holdout_ = len(self), validation.description

    def _boost(
        self, data: TrainingData, seed: int, validation: ValidationSet | None
    ) -> None:
        """Run the boosting loop, and set `_model`."""
        raise NotImplementedError

    def _validation(
        self,
        data: TrainingData,
        given: tuple[Any, Any, Any],
        groups: Any,
        seed: int,
        hold_out: HoldOut,
    ) -> ValidationSet | None:
        """The rows for early stopping: the user's, or some taken out of `data`."""
        X, y, weights = given
        is_given = any(part is not None for part in given)
        if is_given and (X is None or y is None or self.n_iter_no_change is None):
            raise ValueError(
                "X_val and y_val serve early stopping. Give both, and set "
                "n_iter_no_change."
            )
        if self.n_iter_no_change is None:
            return None
        if self._engine_member(self._member()) is not None:
            data.learn_schema()  # The training and validation rows must share it.
        if not is_given:
            return hold_out(data, self.validation_fraction, groups, seed)
        features = X if isinstance(X, Features) else data.X.like(X)
        features.has_new_as_missing = False
        if not self._has_the_fitted_columns(features.given):
            self._check_columns(features.given, reset=False)
        rows = TrainingData(features, y, weights, data.classes is not None)
        self._check_targets(rows)
        warn_of_other_order(X_val=X, y_val=y, sample_weight_val=weights)
        return given_rows(data.classes, rows, "y_val")

    def _early_stopping(
        self,
        rows: ValidationSet,
        staged: StagedPredictor,
        score: Callable[[], float] | None = None,
    ) -> EarlyStopping:
        """`score` returns the negative loss, and is used if `scoring` is None."""
        if self.scoring is not None or score is None:
            score, start = scorer_on(rows, staged, self.scoring), None
        else:
            start = score()
        # With few rare validation rows, an early best score may be luck. So keep a part
        # of the default number of rounds, adjusted for the learning rate.
        cls, patience = type(self), self.n_iter_no_change
        usual = cls.n_estimators * cls.learning_rate / self.learning_rate
        least = max(
            round(usual * rare_row_shortfall(rows, is_loss=start is not None)), 1
        )
        assert patience is not None
        return EarlyStopping(
            staged, score, patience, self.tol, rows.scores, least, start
        )

    def _early_stopping_on_loss(
        self,
        rows: ValidationSet,
        model: AdditiveModel,
        loss: Loss,
        class_factors: Floats | None,
    ) -> EarlyStopping:
        """Early stopping for an additive model.

        The validation loss weighs the classes as training does. Otherwise it would rise
        as soon as the model starts to favour the rare class.
        """
        staged = StagedScores(rows.X, model)
        weights = weigh_rows(rows.weights, rows.targets, class_factors)
        targets = rows.targets.ravel().astype(np.float64)
        step = GradientStep(replace(loss), 0.0, ThreadPool())
        step.use_rows(targets, weights, staged.scores.T)

        def score() -> float:
            step.scores[:] = staged.scores.T
            return -step.measure() / loss.report_scale

        return self._early_stopping(rows, staged, score)

    def _conflict_with_schedule(self) -> str | None:
        return None if self.n_iter_no_change is None else "n_iter_no_change=None"

    def _prediction_threads(self, X: Features) -> int:
        return 1

    def _outputs(self, X: Features) -> Floats:
        of_classes = isinstance(self, ClassificationMixin)
        return self._model.outputs(X, of_classes, self._prediction_threads(X))

    def _stages(self, X: Features) -> Iterator[StagedPredictor]:
        return self._model.stages(X, isinstance(self, ClassificationMixin))

    def _staged_outputs(self, X: Features) -> Iterator[Floats]:
        return (staged.outputs() for staged in self._stages(X))

    def _public_members(self) -> Any:
        """An additive model shows a table, with a row for each round."""
        members = super()._public_members()
        if not isinstance(self._model, AdditiveModel):
            return members
        table = np.empty(len(members), dtype=object)
        for place, member in enumerate(members):
            table[place] = member
        table.flags.writeable = False  # An edit would not reach the model.
        return table.reshape(len(self), -1)

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().importances()

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the result of `predict` after each round."""
        for outputs in self._staged_outputs(self._features(X)):
            yield outputs[:, 0]

    def __len__(self) -> int:
        return len(self._fitted().weights)

    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[float]:
        """Yield the result of `score` after each round."""
        metric = accuracy_score if isinstance(self, ClassificationMixin) else r2_score
        for predicted in self.staged_predict(X):
            yield metric(y, predicted, sample_weight=sample_weight)


@parameters
class BaseBoostingClassifier(ClassificationMixin, BaseBoosting[Model]):
    _: KW_ONLY
    class_weight: Any = None

    def decision_function(self, X: Any) -> Floats:
        """Return the raw score of each class; of two classes, only the second's.

        It is the weighted vote in the AdaBoost family, and the sum of the members in
        gradient boosting and LogitBoost.
        """
        features = self._features(X)
        return self._model.decision(features, self._prediction_threads(features))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """Yield the result of `decision_function` after each round."""
        for staged in self._stages(self._features(X)):
            yield staged.decision()

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """Yield the result of `predict_proba` after each round."""
        for staged in self._stages(self._features(X)):
            yield staged.outputs()

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the result of `predict` after each round."""
        yield from map(self._labels, self.staged_predict_proba(X))
