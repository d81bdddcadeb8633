"""What all boosters share: validation, and predictions after each round."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

from .._data.features import Features
from .._data.scale_check import PIPELINE_ADVICE, require_same_scale
from .._data.targets import warn_of_other_order
from .._data.training_data import TrainingData, weigh_rows
from .._engine.common.thread_pool import ThreadPool
from .._metrics import positive_code
from .._model.additive_model import AdditiveModel, StagedScores
from .._model.first_rounds import Model, first_rounds
from .._model.members import StagedPredictor
from .._training.early_stopping import (
    EarlyStopping,
    ValidationSet,
    given_rows,
    hold_out,
    means_loss,
    rare_row_shortfall,
    scorer_on,
)
from .._training.gradient_step import GradientStep
from .._training.losses import Loss
from .._training.round_scores import RoundReporter, named_scorers
from .._typing import Floats
from .base_ensemble import BaseEnsemble
from .decorators import parameters
from .mixins import ClassificationMixin

HoldOut = Callable[[Any, Any, Any, int], ValidationSet]  # like `hold_out`
_OF_VALIDATION = (
    "validation_score_",
    "validation_scores_",
    "best_iteration_",
    "holdout_",
)
_OF_EACH_ROUND = "train_score_", "oob_scores_", "oob_improvement_", "validation_score_"


@parameters
class BaseBoosting(BaseEnsemble[Model]):
    """The base of all boosters. A subclass implements `_boost`."""

    _families: ClassVar[tuple[str, ...]] = ("boosting",)
    _takes_several_targets = False
    _error_name: ClassVar[str] = "train_loss"  # of the rule's error, for a callback
    _n_start_scores: ClassVar[int] = 0  # that are recorded before the first round
    _attributes = """
        validation_score_ : ndarray
            With validation rows, the first score of `scoring` after each round that was
            run.
        validation_scores_ : dict of ndarray
            The same for all scores, by name.
        best_iteration_ : int
            With early stopping, the number of rounds that were kept: those up to the
            best score. See `n_iter_no_change` for the minimum.
        holdout_ : str
            How the validation rows, if any, were chosen, and why.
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
        callback: Any = None,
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
            Rows to score after each round. Early stopping uses them in place of
            `validation_fraction`. They must be transformed as X is.
        groups : array-like of shape (n_samples,), default=None
            Early stopping holds out whole groups, or gives them to its splitter.
        callback : callable, default=None
            Called after each round as `callback(n_rounds, scores)`. `scores` is a dict
            of the validation scores, and of "train_loss" or in the AdaBoost family
            "estimator_error". Returning True ends the fit.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight, groups=groups) as data:
            given = X_val, y_val, sample_weight_val
            self._fit(data, given, groups, callback=callback)
        return self

    def _fit(
        self,
        data: TrainingData,
        given: tuple[Any, Any, Any] = (None, None, None),
        groups: Any = None,
        hold_out: HoldOut = hold_out,
        callback: Any = None,
        **options: Any,
    ) -> None:
        """`given` is (X_val, y_val, sample_weight_val). `options` go to `_boost`."""
        if not (callback is None or callable(callback)):
            raise TypeError(
                "callback must be None or one function, callback(n_rounds, scores). "
                f"Got {callback!r}."
            )
        seed = self._draw_seed()
        for name in _OF_VALIDATION:
            self.__dict__.pop(name, None)
        validation = self._validation(data, given, groups, seed, hold_out)
        if validation:  # Its own rows may be balanced, as a sample of partitions is.
            positive = positive_code(data.classes, data.class_sizes)
            validation = validation._replace(positive=positive)
        scores = validation.scores if validation else {}
        reporter = RoundReporter(callback, scores, self._error_name)
        self._boost(data, seed, validation, reporter=reporter, **options)
        if validation:
            self.validation_scores_ = {n: np.array(each) for n, each in scores.items()}
            self.validation_score_ = next(iter(self.validation_scores_.values()))
            self.holdout_ = validation.description
        if self._patience() is not None:
            self.best_iteration_ = len(self)

    def _patience(self) -> int | None:
        """After how many rounds without progress the fit stops, if it does."""
        return self.n_iter_no_change

    def _scoring(self) -> Any:
        return self.scoring

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        *,
        reporter: RoundReporter,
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
        """The rows to score: the user's, or for early stopping some out of `data`."""
        X, y, weights = given
        is_given = any(part is not None for part in given)
        if is_given and (X is None or y is None):
            raise ValueError("Validation rows need X_val and y_val. Give both.")
        if not is_given and self._patience() is None:
            return None
        if self._engine_member(self._member()) is not None:
            data.learn_schema()  # The training and validation rows must share it.
        if not is_given:
            return hold_out(data, self.validation_fraction, groups, seed)
        features = self._validation_features(data, X)
        rows = TrainingData(features, y, weights, data.classes is not None)
        self._check_targets(rows)
        warn_of_other_order(X_val=X, y_val=y, sample_weight_val=weights)
        if not isinstance(X, Features):  # An ensemble's own split is on one scale.
            require_same_scale(data.X, rows.X)
        return given_rows(data.classes, rows, "y_val")

    def _validation_features(self, data: TrainingData, X: Any) -> Features:
        try:
            features = X if isinstance(X, Features) else data.X.like(X)
            features.has_new_as_missing = False
            if not self._has_the_fitted_columns(features.given):
                self._check_columns(features.given, reset=False)
            if features.known_schema is not None:
                _ = features.values
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(
                f"X_val cannot be read as X was. {str(error).strip()} {PIPELINE_ADVICE}"
            ) from None
        return features

    def _early_stopping(
        self,
        rows: ValidationSet,
        staged: StagedPredictor,
        score: Callable[[], float] | None = None,
    ) -> EarlyStopping:
        """`score` returns the negative loss, and is the default of `scoring`."""
        default = "r2" if rows.classes is None else "roc_auc"
        scorers = named_scorers(self._scoring(), "neg_loss" if score else default)
        first = next(iter(scorers.values()))
        start = score() if score and means_loss(first, True) else None
        least = self._least_rounds(rows, is_loss=start is not None)
        scores, patience = scorer_on(rows, staged, scorers, score), self._patience()
        return EarlyStopping(rows, staged, scores, patience, self.tol, least, start)

    def _least_rounds(self, rows: ValidationSet, is_loss: bool) -> int:
        """With few rare validation rows, an early best score may be luck.

        So a part of the default number of rounds is kept, adjusted for the rate.
        """
        cls = type(self)
        usual = cls.n_estimators * cls.learning_rate / self.learning_rate
        return max(round(usual * rare_row_shortfall(rows, is_loss)), 1)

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
            return -step.measure() / loss.deviance_factor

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

    def first_rounds(self, n_rounds: int) -> Self:
        """Return a fitted copy of the model that has only its first rounds.

        The copy predicts, exports, explains and pickles like any other model. It shares
        its members with this one, so it takes almost no time or memory.

        Parameters
        ----------
        n_rounds : int
            From 1 to `len(model)`.

        Returns
        -------
        estimator
        """
        model = self._fitted()
        if not (isinstance(n_rounds, Integral) and 1 <= n_rounds <= len(self)):
            raise ValueError(
                f"n_rounds must be an int from 1 to {len(self)}, the number of rounds "
                f"that this model has. Got {n_rounds!r}."
            )
        n, short = int(n_rounds), clone(self)
        state, own = vars(short), self.get_params(deep=False)
        state.update({k: part for k, part in vars(self).items() if k not in own})
        short._model, short.n_estimators = first_rounds(model, n), n
        kept = slice(n + self._n_start_scores)
        state.update({k: state[k][kept] for k in _OF_EACH_ROUND if k in state})
        if scores := state.get("validation_scores_"):
            short.validation_scores_ = {name: own[kept] for name, own in scores.items()}
        if "oob_score_" in state:
            state["oob_score_"] = state["oob_scores_"][-1]
        if "best_iteration_" in state:
            short.best_iteration_ = min(self.best_iteration_, n)
        if history := state.get("_history"):
            state["_history"] = replace(history, indices=history.indices[:n])
        return short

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
