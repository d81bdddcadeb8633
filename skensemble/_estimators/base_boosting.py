"""What all boosters share: early stopping, and answers round by round."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._data.features import Features
from .._data.targets import warn_of_other_order
from .._data.training_data import TrainingData
from .._training.boosting_loop import StagedPredictor
from .._training.early_stopping import (
    EarlyStopping,
    ValidationSet,
    given_rows,
    hold_out,
    rare_row_shortfall,
    scorer_on,
)
from .._typing import Floats
from .base import ClassificationMixin, RegressionMixin, parameters
from .base_ensemble import BaseEnsemble


@parameters
class BaseBoosting(BaseEnsemble):
    _families = ("rounds",)
    _attributes = """
        validation_score_ : ndarray
            With early stopping, the validation score after each round that was run.
        best_iteration_ : int
            With early stopping, the number of rounds up to the best, which are kept.
            With few rare validation rows, the first rounds cannot be the best.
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
        """Fit the model. If that fails, an earlier fit stays as it was.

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
        **options: Any,
    ) -> None:
        seed = self._draw_seed()
        for name in ("validation_score_", "best_iteration_"):
            self.__dict__.pop(name, None)
        validation = self._validation(data, given, groups, seed)
        self._boost(data, seed, validation, **options)
        if validation:
            self.validation_score_ = np.array(validation.scores)
            self.best_iteration_ = len(self)

    def _boost(
        self, data: TrainingData, seed: int, validation: ValidationSet | None
    ) -> None:
        raise NotImplementedError

    def _validation(
        self, data: TrainingData, given: tuple[Any, Any, Any], groups: Any, seed: int
    ) -> ValidationSet | None:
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
            data.X.schema  # noqa: B018  Learnt now, so that both sides share it.
        if not is_given:
            return hold_out(data, self.validation_fraction, groups, seed)
        features = data.X.like(X)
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
        """`score` is minus the family's own loss, for when `scoring` names none."""
        if self.scoring is not None or score is None:
            score, start = scorer_on(rows, staged, self.scoring), None
        else:
            start = score()
        # The best score of a few rare rows is luck, so the defaults have a say too.
        cls, patience = type(self), self.n_iter_no_change
        usual = cls.n_estimators * cls.learning_rate / self.learning_rate
        least = max(
            round(usual * rare_row_shortfall(rows, is_loss=start is not None)), 1
        )
        assert patience is not None
        return EarlyStopping(
            staged, score, patience, self.tol, rows.scores, least, start
        )

    def _stages(self, X: Features) -> Iterator[Any]:
        """A Tally after each round."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._fitted().weights)

    def staged_score(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[float]:
        """`score` after each round."""
        metric = accuracy_score if isinstance(self, ClassificationMixin) else r2_score
        for predicted in self.staged_predict(X):
            yield metric(y, predicted, sample_weight=sample_weight)


@parameters
class BaseBoostingClassifier(ClassificationMixin, BaseBoosting):
    _: KW_ONLY
    class_weight: Any = None

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        for staged in self._stages(self._features(X)):
            yield staged.decision()

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        for staged in self._stages(self._features(X)):
            yield staged.outputs()

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` after each round."""
        yield from map(self._labels, self.staged_predict_proba(X))


class RoundsRegressor(RegressionMixin, BaseBoosting):
    _takes_several_targets = False

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """`predict` after each round."""
        for staged in self._stages(self._features(X)):
            yield staged.outputs()[:, 0]
